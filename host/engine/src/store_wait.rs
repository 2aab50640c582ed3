//! Waiting for the store, without counting an outage against the run's time limits.
//!
//! A timeout during an outage could leave a request in doubt that was never sent or was already answered.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tenon_access::{DeadlineFuture, Halt};
use tenon_base::{Fault, StoreError, fault};
use tenon_store::Store;
use tokio::sync::watch;

use super::Run;

/// A silent database or a held lock reports no error, so any wait of this length counts as an outage.
const MIN_OUTAGE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Default)]
pub(super) struct OutageClock {
    waiters: usize,
    /// The time since which no waiter has had an answer.
    since: Option<Instant>,
    /// The total length of the outages that have ended.
    lost: Duration,
}

/// A guard that counts as a wait for the store until it is dropped.
pub(super) struct StoreWait(watch::Sender<OutageClock>);

impl Run {
    /// Reads from the store, and retries if the run waits through outages. Damaged data fails only the reader.
    pub(super) async fn read_store<T: Send + 'static, F>(
        self: &Arc<Self>,
        read: impl FnOnce(Arc<dyn Store>) -> F + Clone + Send + Sync + 'static,
    ) -> Result<T, Halt>
    where
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        let run = self.clone();
        let reading = async move {
            match run.retrying(|| read.clone()(run.environment.store.clone())).await {
                Err(StoreError::Damaged(damage)) => Ok(Err(damaged(damage).into())),
                read => read.map(Ok),
            }
        };
        self.ask_store(reading).await?
    }

    /// See [`Journal::retrying`](tenon_journal::Journal::retrying).
    pub(super) async fn retrying<T, F>(&self, operation: impl Fn() -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        match self.mode.journal() {
            Some(journal) => journal.retrying(operation).await,
            None => operation().await,
        }
    }

    /// Waits for the store, and stops the run if it fails.
    pub(super) async fn ask_store<T: Send + 'static>(
        &self,
        asking: impl Future<Output = Result<T, StoreError>> + Send + 'static,
    ) -> Result<T, Halt> {
        let mut asking = Box::pin(asking);
        // A store that answers promptly is spared the cost of a task.
        if let Some(latency) = self.environment.store.usual_latency()
            && let Ok(answer) = tokio::time::timeout(latency, &mut asking).await
        {
            return answer.map_err(|error| self.stop_for(error));
        }
        let waiter = self.begin_store_wait();
        let asking = tokio::spawn(async move {
            let _waiter = waiter;
            asking.await
        });
        let answer = asking.await.unwrap_or_else(|cause| Err(StoreError::Unavailable(cause.to_string())));
        answer.map_err(|error| self.stop_for(error))
    }

    /// The caller must poll its operation promptly. A wait that a busy guest leaves unpolled looks like an outage.
    pub(super) fn begin_store_wait(&self) -> StoreWait {
        self.outage_clock.send_modify(|outage_clock| {
            outage_clock.waiters += 1;
            outage_clock.since.get_or_insert_with(Instant::now);
        });
        StoreWait(self.outage_clock.clone())
    }

    /// Returns a future that ends after `limit`, plus the length of any outages in that time.
    pub(super) fn deadline(&self, limit: Duration) -> DeadlineFuture {
        let mut outage_clock = self.outage_clock.subscribe();
        let (began, first) = (Instant::now(), *outage_clock.borrow());
        let lost_before = first.lost + first.since.map_or(Duration::ZERO, |since| since.elapsed());
        Box::pin(async move {
            loop {
                let OutageClock { since, lost, .. } = *outage_clock.borrow();
                let left =
                    limit.saturating_add(lost.saturating_sub(lost_before)).saturating_sub(began.elapsed());
                if !left.is_zero() {
                    tokio::time::sleep(left).await;
                    continue;
                }
                // Whether the present wait is an outage is known only when the wait ends.
                let ended = outage_clock.wait_for(|now| since.is_none() || now.since != since).await;
                if !ended.is_ok_and(|now| now.lost > lost) {
                    return;
                }
            }
        })
    }
}

/// The fault that a guest or a node gets for a damaged value or file.
pub(super) fn damaged(damage: String) -> Fault {
    fault!(Config, damage)
}

impl Drop for StoreWait {
    fn drop(&mut self) {
        self.0.send_modify(|outage_clock| {
            let waited = outage_clock.since.map(|since| since.elapsed());
            outage_clock.lost += waited.filter(|waited| *waited >= MIN_OUTAGE).unwrap_or_default();
            outage_clock.waiters -= 1;
            outage_clock.since = (outage_clock.waiters > 0).then(Instant::now);
        });
    }
}
