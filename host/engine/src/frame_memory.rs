//! Counting the memory of each frame's state.
//!
//! The limit on one state is not enough, because many branches and many runs would multiply it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tenon_base::{Fault, fault};
use tenon_graph::{MAX_GROWTH_BYTES, Write};
use tenon_journal::Progress;

use super::Run;

/// The size of a frame without its state.
const FRAME_BYTES: usize = 2 << 10;

/// One frame's share of the run's memory, which is released when the frame is dropped.
pub(super) struct FrameMemory {
    run: Arc<Run>,
    is_branch: bool,
    /// The frame's share of `Run::branch_bytes`. The main path has no share.
    added: usize,
    /// The frame's share of `Run::memory`.
    reserved: usize,
}

impl FrameMemory {
    pub fn new(run: &Arc<Run>, is_branch: bool, progress: &Progress) -> Self {
        let mut memory = Self { run: run.clone(), is_branch, added: 0, reserved: 0 };
        memory.count(progress);
        memory
    }

    /// Applies the writes if they fit within the memory limits.
    pub fn apply(&mut self, progress: &mut Progress, writes: &[Write]) -> Result<(), Fault> {
        if writes.is_empty() {
            return Ok(());
        }
        if self.is_branch && self.run.branch_bytes.load(Ordering::Relaxed) > MAX_GROWTH_BYTES {
            let message =
                "the run's branches hold more than 512 MB of state; keep less in each, or run fewer";
            return Err(fault!(OutputLimit, message));
        }
        if self.run.memory.counts() {
            let bytes = writes.iter().map(|Write(_, value)| value.size()).sum();
            self.run.check_journal(bytes)?;
            self.run.memory.grow(bytes)?;
            self.reserved += bytes;
        }
        let applied = progress.apply(writes);
        self.count(progress);
        applied
    }

    pub fn count(&mut self, progress: &Progress) {
        self.set(progress.state.added_bytes(), FRAME_BYTES + progress.held_bytes());
    }

    fn set(&mut self, added: usize, reserved: usize) {
        if self.is_branch {
            let before = std::mem::replace(&mut self.added, added);
            self.run.branch_bytes.fetch_add(added.wrapping_sub(before), Ordering::Relaxed);
        }
        match std::mem::replace(&mut self.reserved, reserved) {
            before if before < reserved => self.run.memory.force_reserve(reserved - before),
            before => self.run.memory.release(before - reserved),
        }
    }
}

impl Drop for FrameMemory {
    fn drop(&mut self) {
        self.set(0, 0);
    }
}
