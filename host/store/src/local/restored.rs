//! Marking the runs of a backup that may have gone on after it was taken.

use std::collections::BTreeMap;

use super::frame::Bytes;
use super::record::{Record, STORED_STATUSES, Step};
use crate::{Fence, RESTORED_ENTRY, Status};

/// The length of the journal of each run that can still go on, by tenant and run.
#[derive(Default)]
pub struct ResumableRuns(BTreeMap<(String, String), u64>);

impl ResumableRuns {
    /// Takes a backup's records in order.
    pub fn note(&mut self, record: &Record) {
        let Some(step) = &record.step else { return };
        let run = (record.tenant.to_owned(), step.run.to_owned());
        let status = step.summary.as_ref().map(|summary| STORED_STATUSES.get(usize::from(summary.status)));
        if matches!(status, Some(Some(Status::Completed | Status::Cancelled))) {
            self.0.remove(&run);
        } else if status.is_some() || self.0.contains_key(&run) {
            self.0.insert(run, step.seq + 1);
        }
    }

    /// The records that add [`RESTORED_ENTRY`] to their journals.
    pub fn marks(&self) -> impl Iterator<Item = Record<'_>> {
        self.0.iter().map(|((tenant, run), &seq)| {
            let (fence, entries) = (Fence(super::random()), Bytes(RESTORED_ENTRY));
            let step = Step { run, seq, fence, summary: None, blobs: Vec::new(), entries };
            Record { tenant, step: Some(step), kv: None, is_damaged: false }
        })
    }
}
