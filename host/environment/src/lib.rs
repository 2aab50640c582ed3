//! What the runs of a project or a tenant share: settings, the store, egress, and budgets of memory, data and time.
//!
//! The engine reaches the project only through [`Environment`].

#![allow(missing_docs, reason = "most of these items are public only to the crates above")]

mod environment;
mod journal_reader;
mod kv_quota;
mod step_scheduler;

pub use self::environment::{Environment, Runner};
pub use self::step_scheduler::StepScheduler;
