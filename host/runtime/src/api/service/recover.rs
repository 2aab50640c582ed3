//! Taking up the runs that no process is advancing.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tenon_store::{RunFilter, Status, StoreError};

use super::Service;
use super::tally::Tally;
use crate::api::resume::{Reopened, cancel_read};
use crate::journal::{History, Journal};
use crate::run::{Occasion, Probation, drive};
use crate::{Error, Outcome, Project, Refusal, Result, lock};

/// How long a run that could not be taken up is left alone.
const RESPITE: Duration = Duration::from_secs(60);
/// The same if a shared store failed, which is mostly over soon.
const RESPITE_AFTER_OUTAGE: Duration = Duration::from_secs(3);

/// Until when each run is left alone.
pub(super) type Failures = Mutex<HashMap<String, Instant>>;

impl Service {
    /// Continues every interrupted run in the background, oldest first.
    pub async fn recover(&self) {
        let filter = RunFilter { statuses: vec![Status::Interrupted], ..RunFilter::default() };
        let interrupted = match self.project().runs(&filter).await {
            Ok(interrupted) => interrupted,
            Err(error) => {
                return tenon_graph::throttled!(tracing::warn!("cannot look for interrupted runs: {error}"));
            }
        };
        for run in interrupted.into_iter().rev() {
            // The rest wait for the next round.
            if !self.take_over(run.run_id).await {
                return;
            }
        }
    }

    /// Continues one run in the background, if it can. False if there is no room for it.
    pub(super) async fn take_over(&self, run_id: String) -> bool {
        lock(&self.0.unrecovered).retain(|_, until| Instant::now() < *until);
        if lock(&self.0.unrecovered).contains_key(&run_id) {
            return true;
        }
        let id = run_id.clone();
        match self.launch(|launch| async move { launch.project().go_on(&id).await }).await {
            Ok(launched) => lock(&self.0.common.activity).recovered += u64::from(launched.is_under_way()),
            Err(Error::Store(StoreError::Busy { .. } | StoreError::Fenced(_))) => {}
            Err(Error::Refused(Refusal::Busy | Refusal::TenantBusy, _)) => return false,
            Err(error) => {
                tracing::warn!(run_id, "cannot continue run {run_id}: {error}");
                let respite = if self.is_outage(&error) { RESPITE_AFTER_OUTAGE } else { RESPITE };
                lock(&self.0.unrecovered).insert(run_id, Instant::now() + respite);
            }
        }
        true
    }
}

/// What is to become of a run that has been claimed.
enum Loaded {
    Ready(Box<History>, Reopened, Occasion),
    Stopped(Box<Outcome>),
    DiedTooOften,
}

impl Project {
    /// Unlike [`Project::resume`], this leaves alone a run that has failed since it was listed.
    async fn go_on(&self, run_id: &str) -> Result<Outcome> {
        let probation = Probation::begin().await;
        let journal = Journal::claim(self.shared.store.clone(), run_id).await?;
        let summary = self.summary(run_id).await?;
        if !summary.status.is_unfinished() {
            return Err(StoreError::Fenced(summary.run_id).into());
        }
        let tally = Tally::raise(&*self.shared.store, &summary).await?;
        let loaded = self.load_claimed(&journal, probation, tally.deaths).await;
        tally.settle(loaded.is_ok()).await;
        match loaded? {
            Loaded::Ready(history, Reopened { program, place: _place }, occasion) => {
                drive(self, program, *history, journal, occasion).await
            }
            Loaded::Stopped(outcome) => Ok(*outcome),
            Loaded::DiedTooOften => Err(Error::Conflict(Probation::fail(&journal, &summary).await?)),
        }
    }

    /// All that comes before the journal counts deaths. `deaths` are those within this stretch.
    async fn load_claimed(&self, journal: &Journal, probation: Probation, deaths: u32) -> Result<Loaded> {
        if Probation::is_exhausted(deaths) {
            return Ok(Loaded::DiedTooOften);
        }
        let mut history = self.history_of(journal).await?;
        let deaths = deaths + history.deaths;
        Ok(match history.status() {
            // It had been told to stop for good when its process died.
            Status::Interrupted if history.is_cancelling => {
                Loaded::Stopped(cancel_read(journal, history).await?.into())
            }
            Status::Interrupted if Probation::is_exhausted(deaths) => Loaded::DiedTooOften,
            Status::Interrupted => {
                let occasion = Occasion::Recovered(probation.after(deaths));
                let reopened = self.reopen(&mut history, journal, None, None, &occasion).await?;
                Loaded::Ready(history.into(), reopened, occasion)
            }
            _ => Loaded::Stopped(history.outcome(journal.run_id()).into()),
        })
    }
}
