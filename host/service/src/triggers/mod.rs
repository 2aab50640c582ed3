//! Starts the runs of triggers, each exactly once.
//!
//! An occasion gives its run's id, so a second start joins the first. Pruning remembers the id, so a
//! later start is refused. Only once the run is on the disk is the occasion marked as done, or its sender answered.

mod delivery;
mod schedules;
mod stopped_runs;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use tenon_base::{Error, Refusal, Result};
use tenon_link::config::Config;
use tenon_project::internals::Firing;

pub use self::webhooks::{Delivered, Hook};
use super::{RunHandle, Runnable, Service};

const ROUND: Duration = Duration::from_millis(200);
/// How long a trigger rests after its run could not start.
const RETRY_DELAY: Duration = Duration::from_secs(3);

impl Service {
    /// Fires the schedules of `tenon.toml`, and the triggers that follow other runs, until [`Service::stop`].
    pub fn run_triggers(&self) {
        let (scheduler, follower) = (self.clone(), self.clone());
        self.spawn_until_stopping(async move { scheduler.fire_schedules().await });
        self.spawn_until_stopping(async move { follower.follow_stopped_runs().await });
    }

    /// Like [`Triggers::fire`](tenon_project::Triggers::fire), but returns the run's id as soon as it is stored.
    pub async fn fire_trigger(&self, name: &str, overrides: Map<String, Value>) -> Result<String> {
        let firing = Firing { may_repeat: false, ..self.project().triggers().sample(name, overrides)? };
        let run_id = firing.input.id.clone().expect("a firing has an id");
        self.fire_durably(firing).await.map(|()| run_id)
    }

    /// A mistake in an edit of the settings does not stop the triggers.
    fn trigger_settings(&self) -> Arc<Config> {
        let config = &self.internals().workspace.config;
        config.current().unwrap_or_else(|_| config.recent())
    }

    /// Adds the profile to an occasion, so that servers of two profiles on one store do not take each other's.
    fn under_profile(&self, occasion: &str) -> String {
        self.project().profile().map_or(occasion.to_owned(), |profile| format!("{occasion}-{profile}"))
    }

    /// Returns once the run is on the disk.
    async fn fire_durably(&self, firing: Firing) -> Result<()> {
        self.fire(firing).await?;
        Ok(self.store().sync_starts().await?)
    }

    /// Returns once the run is stored, or with `None` if it was started before. The run may not be on the disk yet.
    async fn fire(
        &self,
        Firing { workflow, input, trigger, may_repeat }: Firing,
    ) -> Result<Option<RunHandle>> {
        let run_id = input.id.clone().expect("a firing has an id");
        match self.start_with(Runnable::Workflow(workflow), input, Some(trigger), may_repeat).await {
            Ok(handle) => Ok(handle.is_new().then_some(handle)),
            // The run has been pruned, or began with other headers or settings.
            Err(Error::Refused(Refusal::Conflict, _)) => Ok(None),
            // An edit has broken the workflow since the run began.
            Err(_) if may_repeat && matches!(self.store().summary(&run_id).await, Ok(Some(_))) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// The part of a run's id that stands for a digest.
fn occasion(digest: &str) -> &str {
    &digest[..32]
}
