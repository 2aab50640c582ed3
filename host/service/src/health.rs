//! Whether a service should be sent work.

use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::Serialize;
use tenon_base::{Result, refused};

use super::Service;

const PROBE_INTERVAL: Duration = Duration::from_millis(500);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a stopping service waits for a store that it cannot reach.
const SHUTDOWN_STORE_TIMEOUT: Duration = Duration::from_secs(5);

/// What a load balancer needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// The service accepts runs.
    Ok,
    /// The service is stopping, and finishes the runs that it can.
    Draining,
    /// The store does not answer, is locked or is full. Runs wait for the store.
    StoreUnreachable,
}

impl Service {
    /// The health as of the last probe of the store. [`Service::keep_up`] probes twice a second.
    pub fn health(&self) -> Health {
        if *self.0.process.is_stopping.borrow() {
            Health::Draining
        } else if self.0.process.is_store_lost.load(Ordering::Relaxed) {
            Health::StoreUnreachable
        } else {
            Health::Ok
        }
    }

    /// A server that drains leaves new work to the others.
    pub(super) fn check_takes_runs(&self) -> Result<()> {
        if self.health() == Health::Draining && self.project().store().is_shared() {
            return Err(refused!(Busy, "this server is stopping"; "try another"));
        }
        Ok(())
    }

    /// Probes the store, and never returns.
    pub(super) async fn watch_store(&self) {
        loop {
            let problem = self.probe().await.err();
            let was_lost = self.0.process.is_store_lost.swap(problem.is_some(), Ordering::Relaxed);
            match problem {
                Some(problem) if !was_lost => tracing::warn!("runs wait for the store: {problem}"),
                None if was_lost => tracing::warn!("the store answers again"),
                _ => {}
            }
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    }

    /// Ends once the store has not answered for a while.
    pub(super) async fn until_store_times_out(&self) {
        let until_answered = || async {
            while self.probe().await.is_err() {
                tokio::time::sleep(PROBE_INTERVAL).await;
            }
        };
        while tokio::time::timeout(SHUTDOWN_STORE_TIMEOUT, until_answered()).await.is_ok() {
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
        tracing::error!("the store does not answer; the runs that wait for it are left interrupted");
    }

    async fn probe(&self) -> Result<(), String> {
        match tokio::time::timeout(PROBE_TIMEOUT, self.store().probe()).await {
            Ok(probed) => probed.map_err(|error| error.to_string()),
            Err(_) => Err(format!("it has not answered for {} seconds", PROBE_TIMEOUT.as_secs())),
        }
    }
}
