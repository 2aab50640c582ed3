//! Why a store could not do what it was asked.

use serde::{Deserialize, Serialize};

use crate::ErrorMessage;

/// Why a store operation failed. Each message names the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// Another claim on the run is held.
    #[error("run {run} is being advanced by {holder}; wait for it, or cancel the run")]
    Busy {
        /// The run's id.
        run: String,
        /// The holder of the claim, such as "process 4121".
        holder: String,
    },
    /// The fence or the sequence number is stale.
    #[error("this process no longer holds run {0}")]
    Fenced(String),
    /// A key does not hold the expected value. Nothing was committed.
    #[error("the key has changed")]
    KvConflict,
    /// A batch names a blob that is not there. Nothing was committed.
    #[error("the run needs blob {0}, which is not stored and may just have been pruned; try again")]
    BlobMissing(String),
    /// The store cannot be used for now, as on a full disk. The same operation may succeed later.
    #[error("{0}")]
    Outage(String),
    /// One run, value or blob fails its check. The rest of the store is usable.
    #[error("{0}")]
    Damaged(String),
    /// The store failed while a run advanced, so the run must be resumed.
    #[error("{0}")]
    Interrupted(ErrorMessage),
    /// The store cannot be reached, read or written.
    #[error("{0}")]
    Unavailable(String),
}
