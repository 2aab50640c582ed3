//! Continues this server's share of the runs in a shared store that no server is advancing.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;

use super::{Health, Service};

const ROUND: Duration = Duration::from_millis(250);
/// A tenant that had no run due is polled only once in this many rounds, since there may be hundreds of
/// tenants.
const IDLE_TENANT_ROUNDS: u64 = 4;
/// In one round a server fills its free capacity divided by this number, so that emptier servers take more
/// runs.
const SHARE_DIVISOR: usize = 16;
const MIN_SHARE: usize = 8;

impl Service {
    pub(super) fn takes_due_runs(&self) -> bool {
        self.0.process.takes_due_runs.load(Ordering::Relaxed)
    }

    /// Polls for due runs, and never returns.
    pub(super) async fn take_due_runs(&self) {
        let mut busy_tenants = HashSet::new();
        for round in 0_u64.. {
            if self.health() == Health::Ok {
                self.take_share(round).await;
                for name in self.tenant_names() {
                    if (busy_tenants.remove(&name) || round % IDLE_TENANT_ROUNDS == 0)
                        && let Some(tenant) = self.tenant_to_recover(&name)
                        && tenant.take_share(round).await
                    {
                        busy_tenants.insert(name);
                    }
                }
            }
            // Without jitter, a server that cannot take a run would be first each time that the run is
            // offered again.
            let jitter = (tenon_journal::now_us() % 100) as u32;
            tokio::time::sleep(ROUND / 2 + ROUND * jitter / 100).await;
        }
    }

    /// Returns whether any run was due.
    async fn take_share(&self, round: u64) -> bool {
        if round.is_multiple_of(IDLE_TENANT_ROUNDS) {
            self.check_alarms();
        }
        let (project, free) = (self.project(), self.internals().free_permits());
        let share = (free / SHARE_DIVISOR).max(MIN_SHARE).min(free);
        if share == 0 {
            return false;
        }
        let due = self.store().due(share).await.unwrap_or_else(|error| {
            tenon_base::throttled!(tracing::warn!("cannot look for runs that are due: {error}"));
            Vec::new()
        });
        if due.is_empty() {
            return false;
        }
        if let Err(error) = project.store().catch_up().await {
            tenon_base::throttled!(tracing::warn!(
                "cannot read the variables and submissions again: {error}"
            ));
        }
        // The store offers a run again if this server fails to continue it, perhaps to a server that can.
        join_all(due.into_iter().map(|run_id| self.take_over(run_id))).await;
        true
    }
}
