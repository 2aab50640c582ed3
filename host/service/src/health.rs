//! Whether a service should be sent work.

use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::Serialize;
use tenon_base::{Result, refused};

use super::Service;

const PROBE_INTERVAL: Duration = Duration::from_millis(500);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a service that is stopping waits for a store that it cannot reach.
const PARTING_PATIENCE: Duration = Duration::from_secs(5);

/// What a load balancer needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// It takes runs.
    Ok,
    /// It is stopping, and finishes what it can.
    Draining,
    /// Its store does not answer, is locked or is full. Its runs wait for it.
    StoreUnreachable,
}

impl Service {
    /// As of the last look at the store, which [`Service::keep_up`] takes twice a second.
    pub fn health(&self) -> Health {
        if *self.0.common.is_stopping.borrow() {
            Health::Draining
        } else if self.0.common.is_store_lost.load(Ordering::Relaxed) {
            Health::StoreUnreachable
        } else {
            Health::Ok
        }
    }

    /// A server that drains leaves new work to the others.
    pub(super) fn check_takes_runs(&self) -> Result<()> {
        if self.health() == Health::Draining && self.project().store().is_shared() {
            return Err(refused!(Busy,"this server is stopping";"try another"));
        }
        Ok(())
    }

    /// Never returns.
    pub(super) async fn watch_store(&self) {
        loop {
            let problem = self.probe().await.err();
            let was_lost = self.0.common.is_store_lost.swap(problem.is_some(), Ordering::Relaxed);
            match problem {
                Some(problem) if !was_lost => tracing::warn!("runs wait for the store: {problem}"),
                None if was_lost => tracing::warn!("the store answers again"),
                _ => {}
            }
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    }

    /// Ends once the store has not answered for a while.
    pub(super) async fn until_store_is_given_up(&self) {
        let until_answered = || async {
            while self.probe().await.is_err() {
                tokio::time::sleep(PROBE_INTERVAL).await;
            }
        };
        while tokio::time::timeout(PARTING_PATIENCE, until_answered()).await.is_ok() {
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
        tracing::error!("the store does not answer; the runs that wait for it are left interrupted");
    }

    async fn probe(&self) -> Result<(), String> {
        match tokio::time::timeout(PROBE_TIMEOUT, self.project().internals().workspace.store.probe()).await {
            Ok(probed) => probed.map_err(|error| error.to_string()),
            Err(_) => Err(format!("it has not answered for {} seconds", PROBE_TIMEOUT.as_secs())),
        }
    }
}
