//! The memory that the states of a run's frames take.
//!
//! Each state has a limit of its own, which a thousand branches would multiply, and a thousand runs again.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tenon_base::{Fault, FaultKind};
use tenon_graph::{MAX_GROWTH_BYTES, Write, size_of_value};
use tenon_journal::Progress;

use super::Run;

/// What a frame takes beside its state.
const FRAME_BYTES: usize = 2 << 10;

/// One frame's part, which it gives back when it is dropped.
pub(super) struct FrameMemory {
    run: Arc<Run>,
    is_branch: bool,
    /// Of what the run's branches have added. The main path has none.
    added: usize,
    /// Of what the run holds.
    held: usize,
}

impl FrameMemory {
    pub fn new(run: &Arc<Run>, is_branch: bool, progress: &Progress) -> Self {
        let mut holding = Self { run: run.clone(), is_branch, added: 0, held: 0 };
        holding.count(progress);
        holding
    }

    /// Makes the writes if there is room for them.
    pub fn apply(&mut self, progress: &mut Progress, writes: &[Write]) -> Result<(), Fault> {
        if writes.is_empty() {
            return Ok(());
        }
        if self.is_branch && self.run.branch_bytes.load(Ordering::Relaxed) > MAX_GROWTH_BYTES {
            let message =
                "the run's branches hold more than 512 MB of state; keep less in each, or run fewer";
            return Err(Fault::new(FaultKind::OutputLimit, message));
        }
        if self.run.memory.counts() {
            let bytes = writes.iter().map(|Write(_, value)| size_of_value(value)).sum();
            self.run.check_journal(bytes)?;
            self.run.memory.grow(bytes)?;
            self.held += bytes;
        }
        let applied = progress.apply(writes);
        self.count(progress);
        applied
    }

    pub fn count(&mut self, progress: &Progress) {
        self.set(progress.state.added_bytes(), FRAME_BYTES + progress.held_bytes());
    }

    fn set(&mut self, added: usize, held: usize) {
        if self.is_branch {
            let before = std::mem::replace(&mut self.added, added);
            self.run.branch_bytes.fetch_add(added.wrapping_sub(before), Ordering::Relaxed);
        }
        match std::mem::replace(&mut self.held, held) {
            before if before < held => self.run.memory.force_reserve(held - before),
            before => self.run.memory.release(before - held),
        }
    }
}

impl Drop for FrameMemory {
    fn drop(&mut self) {
        self.set(0, 0);
    }
}
