//! Taking up the runs that no process is advancing.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tenon_store::{RunFilter, Status, StoreError};

use super::Service;
use crate::journal::Journal;
use crate::run::Probation;
use crate::{Error, Outcome, Project, Refusal, Result, lock};

/// How long a run that could not be taken up is left alone.
const RESPITE: Duration = Duration::from_secs(60);

/// When each run last could not be taken up.
pub(super) type Failures = Mutex<HashMap<String, Instant>>;

impl Service {
    /// Continues every interrupted run in the background, oldest first.
    pub async fn recover(&self) {
        let filter = RunFilter { statuses: vec![Status::Interrupted], ..RunFilter::default() };
        let interrupted = match self.project().runs(&filter).await {
            Ok(interrupted) => interrupted,
            Err(error) => return self.warn(&format!("cannot look for interrupted runs: {error}")),
        };
        lock(&self.0.unrecovered).retain(|_, failed| failed.elapsed() < RESPITE);
        for run_id in interrupted.into_iter().rev().map(|run| run.run_id) {
            if lock(&self.0.unrecovered).contains_key(&run_id) {
                continue;
            }
            let id = run_id.clone();
            match self.launch(|launch| async move { launch.project().go_on(&id).await }).await {
                Ok(launched) => lock(&self.0.common.activity).recovered += u64::from(launched.is_under_way()),
                Err(Error::Store(StoreError::Busy { .. })) => {}
                // The rest wait for the next round.
                Err(Error::Refused(Refusal::Busy | Refusal::TenantBusy, _)) => return,
                Err(error) => {
                    self.warn(&format!("cannot continue run {run_id}: {error}"));
                    lock(&self.0.unrecovered).insert(run_id, Instant::now());
                }
            }
        }
    }
}

impl Project {
    /// Unlike [`Project::resume`], this leaves alone a run that has failed since it was listed.
    async fn go_on(&self, run_id: &str) -> Result<Outcome> {
        let probation = Probation::begin().await;
        let journal = Journal::claim(self.shared.store.clone(), run_id).await?;
        let history = self.history_of(&journal).await?;
        match history.status() {
            // It had been told to stop for good when its process died.
            Status::Interrupted if history.is_cancelling => {
                drop(journal);
                self.cancel(run_id).await
            }
            Status::Interrupted => self.take_up_on(probation, history, journal).await,
            _ => Ok(history.outcome(run_id)),
        }
    }
}
