use std::mem::ManuallyDrop;
use std::time::Duration;

use crate::Error;
use crate::bindings::imports::tasks::{self, Task};

/// An operation that the host has started. All pending operations advance while the guest waits
/// for any one, so start several and then [`wait`](Self::wait) for each.
///
/// Dropping it discards the result. A request that was started is still sent.
#[derive(Debug)]
#[must_use = "call `wait` for the result"]
pub struct Pending<T> {
    task: Task,
    finish: fn(Task) -> Result<T, Error>,
}

impl<T> Pending<T> {
    pub(crate) fn new(task: Task, finish: fn(Task) -> Result<T, Error>) -> Self {
        Self { task, finish }
    }

    /// Waits for the result.
    pub fn wait(self) -> Result<T, Error> {
        // Finishing closes the task, and forgetting a closed task would trap.
        let this = ManuallyDrop::new(self);
        (this.finish)(this.task)
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        tasks::forget(self.task);
    }
}

/// Waits for `duration`, rounded up to a millisecond. It counts towards the call's time limit.
pub fn sleep(duration: Duration) {
    let milliseconds = duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX);
    tasks::wait(tasks::sleep(milliseconds));
}
