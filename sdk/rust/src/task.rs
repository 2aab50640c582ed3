use std::cell::RefCell;
use std::collections::BTreeMap;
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

    /// Waits until any of `pending` is complete, and returns the position of the one that completed first.
    /// Returns `None` if the list is empty.
    pub fn first(pending: &[Self]) -> Option<usize> {
        thread_local! {
            /// The order in which tasks completed. The host reports each task only once.
            static COMPLETED: RefCell<BTreeMap<Task, usize>> = const { RefCell::new(BTreeMap::new()) };
        }
        pending.first()?;
        COMPLETED.with_borrow_mut(|completed| {
            loop {
                let ranks =
                    pending.iter().zip(0..).filter_map(|(it, at)| Some((completed.get(&it.task)?, at)));
                if let Some((_, at)) = ranks.min() {
                    return Some(at);
                }
                completed.insert(tasks::next()?, completed.len());
            }
        })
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
