//! Waiting for a run that this process is not advancing.

use std::time::{Duration, Instant};

use tenon_base::{Error, Result, StoreError};
use tenon_journal::Outcome;
use tenon_project::internals::poll_interval;

use super::Service;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

impl Service {
    /// Where a run stands once it has ended or paused, or this service is interrupted.
    pub(super) async fn until_stopped_elsewhere(&self, run_id: &str) -> Result<Outcome> {
        let (project, began) = (self.project(), Instant::now());
        let look = || async {
            if project.journals().summary(run_id).await?.status.is_unfinished() {
                return Ok(None);
            }
            // It may have been resumed since.
            let outcome = project.internals().history(run_id).await?.outcome(run_id);
            Ok::<_, Error>(Some(outcome).filter(|outcome| !outcome.status.is_unfinished()))
        };
        loop {
            match look().await {
                Ok(Some(outcome)) => return Ok(outcome),
                Err(error) if !self.is_outage(&error) => return Err(error),
                _ if self.pause_after_silence(began).await => {}
                _ => return project.outcome(run_id).await,
            }
        }
    }

    /// Waits before the next look at a run that has had no news `since`. False if the service has
    /// been interrupted.
    pub(super) async fn pause_after_silence(&self, since: Instant) -> bool {
        tokio::select! {
            () = tokio::time::sleep(poll_interval(since, SHORTEST_PAUSE)) => true,
            () = self.until_interrupted() => false,
        }
    }

    /// Runs outlast an outage of the store, and so do those who wait for them.
    pub(super) fn is_outage(&self, error: &Error) -> bool {
        match error {
            Error::Store(StoreError::Outage(_)) => true,
            Error::Store(StoreError::Unavailable(_) | StoreError::Interrupted(_)) => {
                self.project().internals().workspace.store.has_transient_outages()
            }
            _ => false,
        }
    }
}
