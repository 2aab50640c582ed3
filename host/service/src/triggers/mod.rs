//! Starts the runs of triggers, each exactly once.
//!
//! An occasion gives its run's id, so a second start joins the first. A receipt then records the id, and outlives
//! the run. Only after that is the occasion marked as done, or its sender answered.

mod delivery;
mod schedules;
mod stopped_runs;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_base::{Error, Refusal, Result};
use tenon_link::config::Config;
use tenon_project::internals::{Firing, RECEIPTS};
use tenon_store::{Durability, KvWrite};

pub use self::webhooks::{Delivered, Hook};
use super::{RunHandle, Runnable, Service};

const ROUND: Duration = Duration::from_millis(200);
/// How long a trigger rests after its run could not start.
const RETRY_DELAY: Duration = Duration::from_secs(3);
/// Stripe can send an event again for 30 days.
const RECEIPT_SECONDS: i64 = 31 * 24 * 3600;

impl Service {
    /// Fires the schedules of `tenon.toml`, and the triggers that follow other runs, until [`Service::stop`].
    pub fn run_triggers(&self) {
        let (scheduler, follower) = (self.clone(), self.clone());
        self.spawn_until_stopping(async move { scheduler.fire_schedules().await });
        self.spawn_until_stopping(async move { follower.follow_stopped_runs().await });
    }

    /// A mistake in an edit of the settings does not stop the triggers.
    fn trigger_settings(&self) -> Arc<Config> {
        let config = &self.internals().workspace.config;
        config.current().unwrap_or_else(|_| config.recent())
    }

    /// Returns once the run is on the disk, or with `None` if it was started before.
    async fn fire(&self, firing: Firing, keeps_receipt: bool) -> Result<Option<RunHandle>> {
        let Firing { workflow, input, trigger } = firing;
        let run_id = input.id.clone().expect("a firing has an id");
        if self.store().kv_get(RECEIPTS, &run_id).await?.is_some() {
            return Ok(None);
        }
        let handle = match self.start_with(Runnable::Workflow(workflow), input, Some(trigger)).await {
            // The run exists, and began under other settings.
            Err(Error::Refused(Refusal::Conflict, _)) => None,
            started => Some(started?),
        };
        let expiry = (Timestamp::now().as_second() + RECEIPT_SECONDS).to_string();
        let receipt =
            KvWrite::new(RECEIPTS, &run_id, Some(if keeps_receipt { Vec::new() } else { expiry.into() }));
        self.store().kv_put(receipt, Durability::Disk).await?;
        Ok(handle)
    }
}

/// The part of a run's id that stands for a digest.
fn occasion(digest: &str) -> &str {
    &digest[..32]
}
