//! Tenon's grants, secrets and the one egress path.

mod effect;
mod message;

pub use effect::{Completion, Effect, Halt, Host, LogLevel, Reply, Started};
pub use message::{HttpRequest, HttpResponse};
