//! What every other crate builds on: errors, digests, owners, and the account of the host's memory.

#![allow(missing_docs, reason = "most of these items are public only to the crates above")]

mod digest;
mod error;
mod fault;
pub mod files;
mod memory;
mod message;
mod owner;
mod problem;
mod store_error;
mod sync;
mod throttle;

pub use self::digest::{digest, digests_in, is_digest, is_hex_digit};
pub use self::error::{Error, Refusal, Result};
pub use self::fault::{Fault, FaultKind};
pub use self::memory::{MemoryAccount, MemoryReservation};
pub use self::message::{ErrorMessage, Remedy};
pub use self::owner::{Owner, QualifiedName};
pub use self::problem::{Problem, ProblemKind, Severity, position_of};
pub use self::store_error::StoreError;
pub use self::sync::lock;
pub use self::throttle::Throttle;

/// A new id for a run or a thread. Later ones sort after earlier ones.
pub fn new_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// Hands this thread's other tasks to another for as long as `work` takes, where there is another.
pub fn block_in_place<T>(work: impl FnOnce() -> T) -> T {
    match tokio::runtime::Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(tokio::runtime::RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
