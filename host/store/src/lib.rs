//! Tenon's store of runs, journals and key-value data.
//!
//! [`Store`] is what the runtime uses. [`LocalStore`] implements it in a folder that any number of
//! processes may share, and the crate `tenon-postgres` in a database.

mod interface;
pub mod limits;
mod local;
mod lossy;
mod notices;

pub use interface::*;
pub use local::{LocalStore, TenantInventory};
pub use notices::Backoff;
