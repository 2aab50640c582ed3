//! Keeping the time that a run loses to an outage of a shared store out of its time limits.
//!
//! Nothing is cut short, so a request that has not left, or whose response has come, is never in doubt.

use std::time::{Duration, Instant};

use tenon_access::{Deadline, Halt};
use tenon_store::StoreError;
use tokio::sync::watch;

use super::Run;

/// A database that has gone silent says nothing of it, so an outage is known by its length.
const SHORTEST_STALL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Default)]
pub(super) struct Stalls {
    waiters: usize,
    /// Since when they have had no answer at all.
    since: Option<Instant>,
    /// The length of the stalls that are over.
    lost: Duration,
}

/// A wait for the store, until it is dropped.
pub(super) struct Waiter(watch::Sender<Stalls>);

impl Run {
    /// Waits for the store, and stops the run if it fails.
    pub(super) async fn ask_store<T: Send + 'static>(
        &self,
        asking: impl Future<Output = Result<T, StoreError>> + Send + 'static,
    ) -> Result<T, Halt> {
        let answer = match self.waiter() {
            None => asking.await,
            Some(waiter) => {
                let asking = tokio::spawn(async move {
                    let _waiter = waiter;
                    asking.await
                });
                asking.await.unwrap_or_else(|cause| Err(StoreError::Unavailable(cause.to_string())))
            }
        };
        answer.map_err(|error| self.stop_for(error))
    }

    /// Only for what is polled as soon as it is woken: a wait that a busy guest leaves unpolled would pass for an outage.
    pub(super) fn waiter(&self) -> Option<Waiter> {
        self.stalls.as_ref().map(Waiter::new)
    }

    /// The end of a time limit that begins now. `None` on the local store, where the clock decides.
    pub(super) fn deadline(&self, limit: Duration) -> Option<Deadline> {
        let mut stalls = self.stalls.as_ref()?.subscribe();
        let (began, first) = (Instant::now(), *stalls.borrow());
        let lost_before = first.lost + first.since.map_or(Duration::ZERO, |since| since.elapsed());
        Some(Box::pin(async move {
            loop {
                let Stalls { since, lost, .. } = *stalls.borrow();
                let left =
                    limit.saturating_add(lost.saturating_sub(lost_before)).saturating_sub(began.elapsed());
                if !left.is_zero() {
                    tokio::time::sleep(left).await;
                    continue;
                }
                // Only its end shows whether the present wait is a stall.
                let ended = stalls.wait_for(|now| since.is_none() || now.since != since).await;
                if !ended.is_ok_and(|now| now.lost > lost) {
                    return;
                }
            }
        }))
    }
}

impl Waiter {
    fn new(stalls: &watch::Sender<Stalls>) -> Self {
        stalls.send_modify(|stalls| {
            stalls.waiters += 1;
            stalls.since.get_or_insert_with(Instant::now);
        });
        Self(stalls.clone())
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.0.send_modify(|stalls| {
            let waited = stalls.since.map(|since| since.elapsed());
            stalls.lost += waited.filter(|waited| *waited >= SHORTEST_STALL).unwrap_or_default();
            stalls.waiters -= 1;
            stalls.since = (stalls.waiters > 0).then(Instant::now);
        });
    }
}
