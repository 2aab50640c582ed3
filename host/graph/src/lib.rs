//! Tenon's definitions, validation, state, templates and rules.

mod fault;

pub use fault::{Fault, FaultKind};
