//! A clock for tests, which jumps to the first timer whenever a run has nothing else to do.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};

use crate::{Busy, IdleTracker, lock};

/// How long a run must stay idle. This covers the moments in which work passes between tasks.
const SETTLE: Duration = Duration::from_millis(1);

/// The time of one run. It advances as real time does, and also by what is skipped.
pub struct VirtualClock {
    start_ms: u64,
    began: Instant,
    skipped: watch::Sender<Duration>,
    timers: Mutex<Timers>,
    sleep_began: Notify,
    activity: IdleTracker,
    polls: AtomicU64,
}

#[derive(Default)]
struct Timers {
    /// The skipped time at which each ends, a number that tells equal times apart, and the kind.
    open: BTreeSet<TimerKey>,
    begun: u64,
}

type TimerKey = (Duration, u64, TimerKind);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum TimerKind {
    Sleep,
    /// A time limit, which the clock stops at but never jumps for.
    Limit,
}

struct OpenTimer<'a>(&'a VirtualClock, TimerKey);

impl VirtualClock {
    /// `start_ms` is in milliseconds since the Unix epoch.
    pub fn starting_at(start_ms: u64) -> Self {
        Self {
            start_ms,
            began: Instant::now(),
            skipped: watch::Sender::default(),
            timers: Mutex::default(),
            sleep_began: Notify::new(),
            activity: IdleTracker::without_main_task(),
            polls: 0.into(),
        }
    }

    pub fn now_ms(&self) -> u64 {
        self.start_ms
            .saturating_add(self.began.elapsed().saturating_add(*self.skipped.borrow()).as_millis() as u64)
    }

    /// Ends when `length` has been skipped, or has really passed.
    pub async fn sleep(&self, length: Duration) {
        let _ = tokio::time::timeout(length, self.wait(length, TimerKind::Sleep)).await;
    }

    /// Ends when `limit` has been skipped for the sake of other timers.
    pub async fn limit(&self, limit: Duration) {
        self.wait(limit, TimerKind::Limit).await;
    }

    /// Keeps the clock from jumping while the run waits for something other than a timer.
    pub fn busy(&self) -> Busy {
        self.activity.busy()
    }

    /// Keeps the clock from jumping whenever `work` is running or is ready to run.
    pub async fn track<T>(&self, work: impl Future<Output = T>) -> T {
        let (_busy, mut work) = (self.busy(), pin!(work));
        let counted = poll_fn(|context| {
            self.polls.fetch_add(1, Ordering::Relaxed);
            work.as_mut().poll(context)
        });
        self.activity.idle(counted).await
    }

    /// Returns once something sleeps, and nothing else happens.
    pub async fn until_idle(&self) {
        loop {
            let polls = self.polls.load(Ordering::Relaxed);
            if !self.has_sleeper() {
                self.sleep_began.notified().await;
                continue;
            }
            tokio::time::sleep(SETTLE).await;
            // A task that has yielded is woken only when its thread has nothing else to do.
            tokio::task::yield_now().await;
            if self.activity.is_idle() && polls == self.polls.load(Ordering::Relaxed) && self.has_sleeper() {
                return;
            }
        }
    }

    /// Jumps to the end of the first timer.
    pub fn skip_to_first_timer(&self) {
        let first = lock(&self.timers).open.first().map(|(ends, ..)| *ends);
        self.skipped.send_modify(|skipped| *skipped = first.unwrap_or_default().max(*skipped));
    }

    pub fn skip(&self, length: Duration) {
        self.skipped.send_modify(|skipped| *skipped = skipped.saturating_add(length));
    }

    fn has_sleeper(&self) -> bool {
        lock(&self.timers).open.iter().any(|(.., kind)| *kind == TimerKind::Sleep)
    }

    async fn wait(&self, length: Duration, kind: TimerKind) {
        let mut skipped = self.skipped.subscribe();
        let ends = skipped.borrow().saturating_add(length);
        let _open = {
            let mut timers = lock(&self.timers);
            timers.begun += 1;
            let timer = (ends, timers.begun, kind);
            timers.open.insert(timer);
            OpenTimer(self, timer)
        };
        if kind == TimerKind::Sleep {
            self.sleep_began.notify_one();
        }
        let _ = skipped.wait_for(|skipped| *skipped >= ends).await;
    }
}

impl Drop for OpenTimer<'_> {
    fn drop(&mut self) {
        lock(&self.0.timers).open.remove(&self.1);
    }
}
