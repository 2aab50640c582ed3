//! Tells when a tree of tasks has nothing to do but wait for long timers.
//!
//! Each piece of work holds a [`Busy`] guard. A wait that needs no memory lends its guard out through
//! [`IdleTracker::idle`], and gets the guard back at the moment that it is woken. So the count is never zero
//! while work passes from one task to another.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use tokio::sync::Notify;

use crate::lock;

/// Counts the busy work of one run. It begins with one guard, which is the main task's.
#[derive(Clone, Default)]
pub struct IdleTracker(Arc<IdleState>);

#[derive(Default)]
struct IdleState {
    counts: Mutex<IdleCounts>,
    became_idle: Notify,
}

#[derive(Default)]
struct IdleCounts {
    /// The guards that are held, less one. The tree is idle when this is negative.
    busy: isize,
    /// The end of each timer, with a number that tells equal times apart.
    timers: BTreeSet<(u64, u64)>,
    timers_begun: u64,
}

/// Keeps the tree from being idle until it is dropped.
pub struct Busy(IdleTracker);

/// Lists the end of a timer until it is dropped.
pub struct Timer(IdleTracker, (u64, u64));

/// The waker of one poll of an idle wait.
struct IdleWaker {
    tracker: IdleTracker,
    task: Waker,
    state: Mutex<WaitState>,
}

#[derive(PartialEq)]
enum WaitState {
    Polling,
    Idle,
    Woken,
}

/// Takes a wait's guard back before its next poll, or when it is dropped.
struct Lent(Arc<IdleWaker>);

impl IdleTracker {
    /// A tracker that begins with no guard.
    pub fn without_main_task() -> Self {
        let tracker = Self::default();
        tracker.add(-1);
        tracker
    }

    /// Whether nothing is busy.
    pub fn is_idle(&self) -> bool {
        lock(&self.0.counts).busy < 0
    }

    /// A guard for more work.
    pub fn busy(&self) -> Busy {
        self.add(1);
        Busy(self.clone())
    }

    /// Notes a timer that ends at this time.
    pub fn timer(&self, ends: u64) -> Timer {
        let mut counts = lock(&self.0.counts);
        counts.timers_begun += 1;
        let timer = (ends, counts.timers_begun);
        counts.timers.insert(timer);
        Timer(self.clone(), timer)
    }

    /// Awaits `wait`, and does not count the caller as busy while it is pending.
    pub async fn idle<T>(&self, wait: impl Future<Output = T>) -> T {
        // Tokio delays the wake of a task that has used its budget, which would look like idleness.
        let (mut wait, mut lent) = (pin!(tokio::task::coop::unconstrained(wait)), None);
        poll_fn(|context| {
            drop(lent.take());
            let (task, state) = (context.waker().clone(), WaitState::Polling.into());
            let waker = Arc::new(IdleWaker { tracker: self.clone(), task, state });
            let polled = wait.as_mut().poll(&mut Context::from_waker(&waker.clone().into()));
            if polled.is_pending() {
                waker.lend();
                lent = Some(Lent(waker));
            }
            polled
        })
        .await
    }

    /// The end of the first timer, if nothing is busy.
    pub fn idle_until(&self) -> Option<u64> {
        let counts = lock(&self.0.counts);
        counts.timers.first().filter(|_| counts.busy < 0).map(|(ends, _)| *ends)
    }

    /// Returns if the tree has been idle with a timer since the last call. It may be busy again.
    pub async fn became_idle(&self) {
        self.0.became_idle.notified().await;
    }

    fn add(&self, guards: isize) {
        let mut counts = lock(&self.0.counts);
        counts.busy += guards;
        if counts.busy < 0 && !counts.timers.is_empty() {
            self.0.became_idle.notify_one();
        }
    }
}

impl IdleWaker {
    fn lend(&self) {
        let mut state = lock(&self.state);
        if *state == WaitState::Polling {
            *state = WaitState::Idle;
            self.tracker.add(-1);
        }
    }

    fn take_back(&self) {
        let mut state = lock(&self.state);
        if std::mem::replace(&mut *state, WaitState::Woken) == WaitState::Idle {
            self.tracker.add(1);
        }
    }
}

impl Wake for IdleWaker {
    fn wake(self: Arc<Self>) {
        self.take_back();
        self.task.wake_by_ref();
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        self.0.take_back();
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.add(-1);
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        lock(&self.0.0.counts).timers.remove(&self.1);
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[test]
    fn a_wait_is_busy_from_its_wake_and_not_from_its_next_poll() {
        let (tracker, (sender, receiver)) = (IdleTracker::default(), oneshot::channel());
        let (_timers, mut wait) = ([9, 7].map(|ends| tracker.timer(ends)), Box::pin(tracker.idle(receiver)));
        assert_eq!(tracker.idle_until(), None);
        assert!(wait.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        assert_eq!(tracker.idle_until(), Some(7));

        let other = tracker.busy();
        assert_eq!(tracker.idle_until(), None);
        drop(other);
        assert_eq!(tracker.idle_until(), Some(7));

        sender.send(()).unwrap();
        assert_eq!(tracker.idle_until(), None);
        drop(wait);
        assert_eq!(lock(&tracker.0.counts).busy, 0);
    }
}
