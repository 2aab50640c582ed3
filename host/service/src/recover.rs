//! Taking up the runs that no process is advancing.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tenon_base::{Error, Refusal, Result, StoreError, lock};
use tenon_engine::{CrashLoopGuard, StartReason, drive};
use tenon_journal::{History, Journal, Outcome};
use tenon_project::Project;
use tenon_project::internals::{Reopened, cancel_claimed};
use tenon_store::{RunFilter, Status};

use super::Service;
use super::tally::Tally;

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
                return tenon_base::throttled!(tracing::warn!("cannot look for interrupted runs: {error}"));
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
        match self.launch(|launch| async move { go_on(&launch.project(), &id).await }).await {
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
    Ready(Box<History>, Reopened, StartReason),
    Stopped(Box<Outcome>),
    DiedTooOften,
}

/// Unlike [`Project::resume`], this leaves alone a run that has failed since it was listed.
async fn go_on(project: &Project, run_id: &str) -> Result<Outcome> {
    let probation = CrashLoopGuard::begin().await;
    let journal = Journal::claim(project.internals().workspace.store.clone(), run_id).await?;
    let summary = project.journals().summary(run_id).await?;
    if !summary.status.is_unfinished() {
        return Err(StoreError::Fenced(summary.run_id).into());
    }
    let tally = Tally::raise(&*project.internals().workspace.store, &summary).await?;
    let loaded = load_claimed(project, &journal, probation, tally.deaths).await;
    tally.settle(loaded.is_ok()).await;
    match loaded? {
        Loaded::Ready(history, Reopened { program, permit: _permit }, reason) => {
            drive(project.internals().runner, program, *history, journal, reason).await
        }
        Loaded::Stopped(outcome) => Ok(*outcome),
        Loaded::DiedTooOften => Err(Error::Conflict(CrashLoopGuard::fail(&journal, &summary).await?)),
    }
}

/// All that comes before the journal counts deaths. `deaths` are those within this stretch.
async fn load_claimed(
    project: &Project,
    journal: &Journal,
    probation: CrashLoopGuard,
    deaths: u32,
) -> Result<Loaded> {
    if CrashLoopGuard::is_exhausted(deaths) {
        return Ok(Loaded::DiedTooOften);
    }
    let mut history = project.internals().environment.history_of(journal).await?;
    let deaths = deaths + history.crash_count;
    Ok(match history.status() {
        // It had been told to stop for good when its process died.
        Status::Interrupted if history.is_cancelling => {
            Loaded::Stopped(cancel_claimed(journal, history).await?.into())
        }
        Status::Interrupted if CrashLoopGuard::is_exhausted(deaths) => Loaded::DiedTooOften,
        Status::Interrupted => {
            let reason = StartReason::Recovered(probation.after(deaths));
            let reopened = project.internals().reopen(&mut history, journal, &reason).await?;
            Loaded::Ready(history.into(), reopened, reason)
        }
        _ => Loaded::Stopped(history.outcome(journal.run_id()).into()),
    })
}
