//! Taking this server's share of a shared store's runs that nobody advances.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;

use super::{Health, Service};

const ROUND: Duration = Duration::from_millis(250);
/// A tenant that had nothing due is asked only in every so many rounds, since there may be hundreds.
const ROUNDS_A_QUIET_LOOK: u64 = 4;
/// In one round a server fills one part in so many of its free places, so emptier servers take more.
const PARTS: usize = 16;
const LEAST_SHARE: usize = 8;

impl Service {
    pub(super) fn takes_due_runs(&self) -> bool {
        self.0.common.takes_due_runs.load(Ordering::Relaxed)
    }

    /// Never returns.
    pub(super) async fn take_due_runs(&self) {
        let mut busy_tenants = HashSet::new();
        for round in 0_u64.. {
            if self.health() == Health::Ok {
                self.take_share().await;
                for name in self.tenant_names() {
                    if (busy_tenants.remove(&name) || round % ROUNDS_A_QUIET_LOOK == 0)
                        && let Some(tenant) = self.tenant_to_recover(&name)
                        && tenant.take_share().await
                    {
                        busy_tenants.insert(name);
                    }
                }
            }
            // Uneven, or a server that cannot take a run would be first each time that it is offered again.
            let spread = (tenon_journal::now_us() % 100) as u32;
            tokio::time::sleep(ROUND / 2 + ROUND * spread / 100).await;
        }
    }

    /// Returns whether any run was due.
    async fn take_share(&self) -> bool {
        let (project, free) = (self.project(), self.project().internals().free_permits());
        let share = (free / PARTS).max(LEAST_SHARE).min(free);
        if share == 0 {
            return false;
        }
        let due = project.internals().workspace.store.due(share).await.unwrap_or_else(|error| {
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
        // One that is not taken up here is offered again, perhaps to a server that can.
        join_all(due.into_iter().map(|run_id| self.take_over(run_id))).await;
        true
    }
}
