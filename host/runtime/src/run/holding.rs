//! The memory that the states of a run's branches and children take together.
//!
//! Each state has a limit of its own, which a thousand branches would multiply.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tenon_graph::{Fault, FaultKind, MAX_GROWTH_BYTES, State, Write};

pub(super) type Total = Arc<AtomicUsize>;

/// One frame's part of the total, which it gives back when it is dropped. The main path has none.
#[derive(Default)]
pub(super) struct Holding {
    total: Option<Total>,
    bytes: usize,
}

impl Holding {
    pub fn within(total: &Total) -> Self {
        Self { total: Some(total.clone()), bytes: 0 }
    }

    /// Refuses further writes once the total is past the limit.
    pub fn check(&self, writes: &[Write]) -> Result<(), Fault> {
        let has_room = |total: &Total| total.load(Ordering::Relaxed) <= MAX_GROWTH_BYTES;
        if writes.is_empty() || self.total.as_ref().is_none_or(has_room) {
            return Ok(());
        }
        let message = "the run's branches hold more than 512 MB of state; keep less in each, or run fewer";
        Err(Fault::new(FaultKind::OutputLimit, message))
    }

    pub fn count(&mut self, state: &State) {
        self.set(state.added_bytes());
    }

    fn set(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.bytes, bytes);
        if let Some(total) = &self.total {
            total.fetch_add(bytes.wrapping_sub(before), Ordering::Relaxed);
        }
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.set(0);
    }
}
