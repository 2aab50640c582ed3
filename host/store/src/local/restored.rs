//! Marks the restored runs that may have continued after the backup was taken.

use std::collections::BTreeMap;

use super::frame::Bytes;
use super::record::{BatchRecord, LogRecord, STORED_STATUSES};
use crate::{Fence, RESTORED_ENTRY, Status};

/// The journal length of each run that can still be resumed, by tenant and run.
#[derive(Default)]
pub struct ResumableRuns(BTreeMap<(String, String), u64>);

impl ResumableRuns {
    /// Tracks one record. Call this with a backup's records in order.
    pub fn note(&mut self, record: &LogRecord) {
        let Some(batch) = &record.batch else { return };
        let run = (record.tenant.to_owned(), batch.run.to_owned());
        let status = batch.summary.as_ref().map(|summary| STORED_STATUSES.get(usize::from(summary.status)));
        if matches!(status, Some(Some(Status::Completed | Status::Cancelled))) {
            self.0.remove(&run);
        } else if status.is_some() || self.0.contains_key(&run) {
            self.0.insert(run, batch.seq + 1);
        }
    }

    /// The records that add [`RESTORED_ENTRY`] to their journals.
    pub fn marks(&self) -> impl Iterator<Item = LogRecord<'_>> {
        self.0.iter().map(|((tenant, run), &seq)| {
            let (fence, entries) = (Fence(super::random()), Bytes(RESTORED_ENTRY));
            let batch = BatchRecord { run, seq, fence, summary: None, blobs: Vec::new(), entries };
            LogRecord { tenant, batch: Some(batch), kv: None, is_damaged: false }
        })
    }
}
