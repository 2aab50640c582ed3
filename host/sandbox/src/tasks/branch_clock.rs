//! The time for which a guest has waited while its branches ran, which its time limit leaves out.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tenon_base::lock;

#[derive(Clone, Default)]
pub(crate) struct BranchClock(Arc<Mutex<Reading>>);

#[derive(Default)]
struct Reading {
    waited: Duration,
    /// The start of the wait that is under way.
    since: Option<Instant>,
}

/// A guard that counts as a wait until it is dropped.
pub(crate) struct BranchWait(BranchClock);

impl BranchClock {
    pub fn start(&self) -> BranchWait {
        lock(&self.0).since = Some(Instant::now());
        BranchWait(self.clone())
    }

    /// Returns the time waited since this was last called.
    pub fn take(&self) -> Duration {
        let (reading, now) = (&mut *lock(&self.0), Instant::now());
        let under_way = reading.since.as_mut().map(|since| now - std::mem::replace(since, now));
        std::mem::take(&mut reading.waited) + under_way.unwrap_or_default()
    }
}

impl Drop for BranchWait {
    fn drop(&mut self) {
        let reading = &mut *lock(&self.0.0);
        reading.waited += reading.since.take().map(|since| since.elapsed()).unwrap_or_default();
    }
}
