//! What every other crate builds on: errors, digests, owners, and the account of the host's memory.

#![allow(missing_docs, reason = "most of these items are public only to the crates above")]

mod clock;
mod digest;
mod error;
mod fault;
pub mod files;
mod idle;
mod memory;
mod message;
mod owner;
mod problem;
mod store_error;
mod sync;
mod throttle;

pub use self::clock::VirtualClock;
pub use self::digest::{digest, digests_in, is_digest, is_hex_digit};
pub use self::error::{Error, Refusal, Result};
pub use self::fault::{Fault, FaultKind};
pub use self::idle::{Busy, IdleTracker, Timer};
pub use self::memory::{MemoryAccount, MemoryReservation};
pub use self::message::{ErrorMessage, MissingGrant, Remedy};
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

/// Runs work that blocks or computes for long on a thread for such work. A panic passes on to the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels blocking work, and it drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// The value of an environment variable. An empty value counts as none.
pub fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
