//! The records of the log. A record holds no offsets, so it can be copied to another log unchanged.

use serde::{Deserialize, Serialize};
use tenon_base::StoreError;

use super::error::{LocalError, Result};
use super::frame::{self, Bytes, DiskFrame};
use crate::notices::report_damage;
use crate::{Batch, Fence, KvWrite, RunSummary, Status, limits};

/// One commit. Pruning may later drop either its batch or its key-value change.
#[derive(Serialize, Deserialize)]
pub struct LogRecord<'a> {
    pub tenant: &'a str,
    #[serde(borrow)]
    pub batch: Option<BatchRecord<'a>>,
    #[serde(borrow)]
    pub kv: Option<KvChange<'a>>,
    /// Whether the record failed its checksum, here or in a log that it was copied from. It then stays as a
    /// placeholder, so that a shorter journal or an older value is not read by mistake.
    #[serde(skip)]
    pub is_damaged: bool,
}

/// The byte that follows a damaged record in its frame.
const DAMAGED: u8 = 1;

/// One batch of a run's journal.
#[derive(Serialize, Deserialize)]
pub struct BatchRecord<'a> {
    pub run: &'a str,
    pub seq: u64,
    /// The fence is random, so this record differs from any that a power failure lost at the same offset.
    pub fence: Fence,
    pub summary: Option<StoredSummary>,
    pub blobs: Vec<&'a str>,
    pub entries: Bytes<'a>,
}

#[derive(Serialize, Deserialize)]
pub struct KvChange<'a> {
    pub scope: &'a str,
    pub key: &'a str,
    pub value: Option<Bytes<'a>>,
}

/// A [`RunSummary`] as it is stored. The types are separate so that either can change alone.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredSummary {
    pub workflow: String,
    /// A position in [`STORED_STATUSES`].
    pub status: u8,
    pub started_ms: u64,
    pub updated_ms: u64,
}

/// The order is part of the format. The last is [`ASLEEP`].
pub const STORED_STATUSES: [Status; 6] =
    [Status::Running, Status::Paused, Status::Completed, Status::Failed, Status::Cancelled, Status::Running];
/// The status of a run that counts as running without a claim, because an alarm will wake it.
pub const ASLEEP: u8 = 5;

impl StoredSummary {
    fn new(summary: &RunSummary, is_asleep: bool) -> Self {
        // `Interrupted` is derived from `Running`, and stored as that.
        let status = STORED_STATUSES.iter().position(|status| *status == summary.status).unwrap_or(0);
        let status = if is_asleep { ASLEEP } else { status as u8 };
        let RunSummary { started_ms, updated_ms, .. } = *summary;
        Self { workflow: summary.workflow.clone(), status, started_ms, updated_ms }
    }

    /// The summary that callers see, given whether the run is claimed.
    pub fn report(self, run_id: String, is_claimed: impl FnOnce(&str) -> bool) -> RunSummary {
        let status = match STORED_STATUSES.get(usize::from(self.status)) {
            Some(Status::Running) if self.status == ASLEEP || is_claimed(&run_id) => Status::Running,
            Some(Status::Running) | None => Status::Interrupted,
            Some(status) => *status,
        };
        let Self { workflow, started_ms, updated_ms, .. } = self;
        RunSummary { run_id, workflow, status, started_ms, updated_ms }
    }
}

impl<'a> LogRecord<'a> {
    /// Makes the record of a batch. Fails if the batch exceeds the store's limits.
    pub fn new(tenant: &'a str, run: &'a str, fence: Fence, seq: u64, batch: &'a Batch) -> Result<Self> {
        limits::check_batch(run, seq, batch)?;
        let record = BatchRecord {
            run,
            seq,
            fence,
            summary: batch.summary.as_ref().map(|summary| StoredSummary::new(summary, batch.is_asleep)),
            blobs: batch.blobs.iter().map(String::as_str).collect(),
            entries: Bytes(&batch.entries),
        };
        let kv = batch.kv.as_ref().map(KvChange::new).transpose()?;
        Ok(Self { tenant, batch: Some(record), kv, is_damaged: false })
    }

    pub fn decode(frame: DiskFrame<'a>, was_repaired: bool) -> Option<Self> {
        let (record, rest) = frame.decode_start::<Self>()?;
        Some(Self { is_damaged: was_repaired || rest == [DAMAGED], ..record })
    }

    pub fn encode(&self) -> Vec<u8> {
        if self.is_damaged { frame::encode(&(self, DAMAGED)) } else { frame::encode(self) }
    }

    pub fn is_empty(&self) -> bool {
        self.batch.is_none() && self.kv.is_none()
    }

    /// Logs what was lost, if the record is damaged.
    pub fn report_damage(&self) {
        if self.is_damaged {
            let losses =
                self.batch.iter().map(BatchRecord::damage).chain(self.kv.iter().map(KvChange::damage));
            losses.for_each(|loss| report_damage(format!("In the store's tenant `{}`, {loss}", self.tenant)));
        }
    }

    /// The journal entries of the record's batch.
    pub fn entries(self) -> Option<Result<Vec<u8>>> {
        let batch = self.batch?;
        Some(if self.is_damaged { Err(damaged(batch.damage())) } else { Ok(batch.entries.0.to_vec()) })
    }

    /// The value that the record writes to its key.
    pub fn value(self) -> Option<Result<Vec<u8>>> {
        let change = self.kv?;
        Some(if self.is_damaged { Err(damaged(change.damage())) } else { Ok(change.value?.0.to_vec()) })
    }
}

impl BatchRecord<'_> {
    fn damage(&self) -> String {
        format!(
            "run {} is damaged: a record of its journal fails its checksum, so it cannot be read or resumed; \
             cancel it if it has not ended and then prune it, or restore a backup",
            self.run
        )
    }
}

impl<'a> KvChange<'a> {
    pub fn new(write: &'a KvWrite) -> Result<Self> {
        limits::check_write(write)?;
        let KvWrite { scope, key, value, .. } = write;
        Ok(Self { scope, key, value: value.as_deref().map(Bytes) })
    }

    fn damage(&self) -> String {
        format!(
            "the value of the key {:?} in {:?} is damaged: its record fails its checksum; \
             set or delete the key, or restore a backup",
            self.key, self.scope
        )
    }
}

fn damaged(message: String) -> LocalError {
    StoreError::Damaged(message).into()
}
