//! Waits for a run that another process is advancing.

use std::time::{Duration, Instant};

use tenon_base::{Error, Result, StoreError};
use tenon_journal::Outcome;
use tenon_project::internals::poll_interval;

use super::Service;

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(100);

impl Service {
    /// Where a run stands once it has ended or paused, or this service is interrupted.
    pub(super) async fn until_remote_run_stops(&self, run_id: &str) -> Result<Outcome> {
        let (project, began) = (self.project(), Instant::now());
        let poll = || async {
            if project.journals().summary(run_id).await?.status.is_unfinished() {
                return Ok(None);
            }
            // The run may have been resumed since its summary was read.
            let outcome = project.internals().history(run_id).await?.outcome(run_id);
            Ok::<_, Error>(Some(outcome).filter(|outcome| !outcome.status.is_unfinished()))
        };
        loop {
            match poll().await {
                Ok(Some(outcome)) => return Ok(outcome),
                Err(error) if !self.is_outage(&error) => return Err(error),
                _ if self.wait_before_poll(began).await => {}
                _ => return project.outcome(run_id).await,
            }
        }
    }

    /// Waits before the next poll of a run that has had no news `since`. Returns false if the service has
    /// been interrupted.
    pub(super) async fn wait_before_poll(&self, since: Instant) -> bool {
        tokio::select! {
            () = tokio::time::sleep(poll_interval(since, MIN_POLL_INTERVAL)) => true,
            () = self.until_interrupted() => false,
        }
    }

    /// Whether an error is an outage of the store, which runs and their callers wait through.
    pub(super) fn is_outage(&self, error: &Error) -> bool {
        match error {
            Error::Store(StoreError::Outage(_)) => true,
            Error::Store(StoreError::Unavailable(_) | StoreError::Interrupted(_)) => {
                self.store().has_transient_outages()
            }
            _ => false,
        }
    }
}
