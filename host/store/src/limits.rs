//! The limits that all stores share, so that data can move from one store to another.

use std::time::{Duration, SystemTime};

use tenon_base::StoreError;

use crate::{Batch, KvWrite};

const MAX_RUN_ID: usize = 200;
/// The limit on scopes, keys and workflow names, which keeps index entries small.
const MAX_NAME: usize = 1024;
/// The most that one batch, value or blob may hold. A store may take less.
pub const MAX_BYTES: usize = 1 << 30;
/// The most that one signal may hold.
pub const MAX_SIGNAL_BYTES: usize = 64 << 10;

/// How long a blob that nothing names yet is kept.
const BLOB_LEASE: Duration = Duration::from_secs(24 * 3600);

/// Leases that began at or before this time, in milliseconds since the Unix epoch, have expired.
pub fn lease_cutoff_ms() -> u64 {
    unix_ms(SystemTime::now() - BLOB_LEASE)
}

/// Converts a time to milliseconds since the Unix epoch.
pub fn unix_ms(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// Refuses names under which no run can be stored.
pub fn check_run(tenant: &str, run: &str) -> Result<(), StoreError> {
    check_length("a tenant's name", tenant.len(), MAX_RUN_ID)?;
    check_length("a run id", run.len(), MAX_RUN_ID)
}

/// Refuses a batch that cannot be number `seq` of this run.
pub fn check_batch(run: &str, seq: u64, batch: &Batch) -> Result<(), StoreError> {
    let refuse = |message| Err(StoreError::Unavailable(message));
    check_length("a batch", batch.entries.len(), MAX_BYTES)?;
    match &batch.summary {
        None if seq == 0 => return refuse(format!("the first batch of run {run} needs a summary")),
        Some(summary) if summary.run_id != run => {
            return refuse(format!("run {run} cannot take the summary of run {}", summary.run_id));
        }
        Some(summary) => check_length("a workflow's name", summary.workflow.len(), MAX_NAME)?,
        None => {}
    }
    batch.kv.as_ref().map_or(Ok(()), check_write)
}

/// Refuses a scope, a key or a value that is too long.
pub fn check_write(KvWrite { scope, key, value, .. }: &KvWrite) -> Result<(), StoreError> {
    check_length("a key-value scope", scope.len(), MAX_NAME)?;
    check_length("a key", key.len(), MAX_NAME)?;
    check_length("a value", value.as_ref().map_or(0, Vec::len), MAX_BYTES)
}

/// Refuses `what` if it has more bytes than the limit.
pub fn check_length(what: &str, length: usize, limit: usize) -> Result<(), StoreError> {
    if length > limit {
        let message = format!("{what} may have up to {limit} bytes, and this one has {length}");
        return Err(StoreError::Unavailable(message));
    }
    Ok(())
}

/// The error for a filter whose `after` names no run.
pub fn no_run_to_list_after(run: &str) -> StoreError {
    StoreError::Unavailable(format!("there is no run {run} to list after; list from the start"))
}
