//! What the log holds. A record names no position, so it can be copied to another log as it is.

use serde::{Deserialize, Serialize};

use super::fault::Result;
use super::frame::Bytes;
use crate::{Batch, Fence, KvWrite, RunSummary, Status, limits};

/// One commit. Pruning may later drop either half.
#[derive(Serialize, Deserialize)]
pub struct Record<'a> {
    pub tenant: &'a str,
    #[serde(borrow)]
    pub step: Option<Step<'a>>,
    #[serde(borrow)]
    pub kv: Option<KvChange<'a>>,
}

/// One batch of a run's journal.
#[derive(Serialize, Deserialize)]
pub struct Step<'a> {
    pub run: &'a str,
    pub seq: u64,
    /// Being random, it sets this record apart from one that a loss of power took from the same place.
    pub fence: Fence,
    pub summary: Option<Summary>,
    pub blobs: Vec<&'a str>,
    pub entries: Bytes<'a>,
}

#[derive(Serialize, Deserialize)]
pub struct KvChange<'a> {
    pub scope: &'a str,
    pub key: &'a str,
    pub value: Option<Bytes<'a>>,
}

/// A [`RunSummary`] as it is stored, apart from the public type so that either can change alone.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub workflow: String,
    /// A position in [`STORED_STATUSES`].
    pub status: u8,
    pub started_ms: u64,
    pub updated_ms: u64,
}

/// The order is part of the format.
pub const STORED_STATUSES: [Status; 5] =
    [Status::Running, Status::Paused, Status::Completed, Status::Failed, Status::Cancelled];

impl Summary {
    fn new(summary: &RunSummary) -> Self {
        // `Interrupted` is derived from `Running`, and stored as that.
        let status = STORED_STATUSES.iter().position(|status| *status == summary.status).unwrap_or(0);
        let RunSummary { started_ms, updated_ms, .. } = *summary;
        Self { workflow: summary.workflow.clone(), status: status as u8, started_ms, updated_ms }
    }

    /// The summary that callers see, given whether the run is claimed.
    pub fn report(self, run_id: String, is_claimed: impl FnOnce(&str) -> bool) -> RunSummary {
        let status = match STORED_STATUSES.get(usize::from(self.status)) {
            Some(Status::Running) if is_claimed(&run_id) => Status::Running,
            Some(Status::Running) | None => Status::Interrupted,
            Some(status) => *status,
        };
        let Self { workflow, started_ms, updated_ms, .. } = self;
        RunSummary { run_id, workflow, status, started_ms, updated_ms }
    }
}

impl<'a> Record<'a> {
    /// The record of a batch, if the batch is one that the store can keep.
    pub fn new(tenant: &'a str, run: &'a str, fence: Fence, seq: u64, batch: &'a Batch) -> Result<Self> {
        limits::check_batch(run, seq, batch)?;
        let step = Step {
            run,
            seq,
            fence,
            summary: batch.summary.as_ref().map(Summary::new),
            blobs: batch.blobs.iter().map(String::as_str).collect(),
            entries: Bytes(&batch.entries),
        };
        Ok(Self { tenant, step: Some(step), kv: batch.kv.as_ref().map(KvChange::new).transpose()? })
    }
}

impl<'a> KvChange<'a> {
    pub fn new(write: &'a KvWrite) -> Result<Self> {
        limits::check_write(write)?;
        let KvWrite { scope, key, value, .. } = write;
        Ok(Self { scope, key, value: value.as_deref().map(Bytes) })
    }
}
