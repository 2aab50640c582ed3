//! Recovers the runs that no process is advancing.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tenon_base::{Error, Refusal, Result, StoreError, lock, refused};
use tenon_engine::{CrashLoopGuard, StartReason, drive};
use tenon_journal::{History, Journal, Outcome};
use tenon_project::Project;
use tenon_project::internals::{Reopened, cancel_claimed};
use tenon_store::{RunFilter, Status};

use super::Service;
use super::load_crashes::LoadCrashCount;

/// How long to wait before trying again to recover a run.
const RETRY_DELAY: Duration = Duration::from_secs(60);
/// The wait after an outage of the store, which is usually short.
const RETRY_DELAY_AFTER_OUTAGE: Duration = Duration::from_secs(3);

/// The time of the next try for each run that could not be recovered.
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
            // The remaining runs wait for the next round.
            if !self.take_over(run.run_id).await {
                return;
            }
        }
    }

    /// Tries to continue one run in the background. Returns false if the server has no capacity for it.
    pub(super) async fn take_over(&self, run_id: String) -> bool {
        lock(&self.0.unrecovered).retain(|_, until| Instant::now() < *until);
        if lock(&self.0.unrecovered).contains_key(&run_id) {
            return true;
        }
        let id = run_id.clone();
        match self.launch(|task| async move { continue_run(&task.project(), &id).await }).await {
            Ok(handle) => lock(&self.0.process.activity).recovered += u64::from(handle.is_under_way()),
            Err(Error::Store(StoreError::Busy { .. } | StoreError::Fenced(_))) => {}
            Err(Error::Refused(Refusal::Busy | Refusal::TenantBusy, _)) => return false,
            Err(error) => {
                tracing::warn!(run_id, "cannot continue run {run_id}: {error}");
                let delay = if self.is_outage(&error) { RETRY_DELAY_AFTER_OUTAGE } else { RETRY_DELAY };
                lock(&self.0.unrecovered).insert(run_id, Instant::now() + delay);
            }
        }
        true
    }
}

/// What is to become of a run that has been claimed.
enum LoadedRun {
    Ready(Box<History>, Reopened, StartReason),
    Stopped(Box<Outcome>),
    CrashLoop,
}

/// Unlike [`Project::resume`], this leaves alone a run that has failed since it was listed.
async fn continue_run(project: &Project, run_id: &str) -> Result<Outcome> {
    let guard = CrashLoopGuard::begin().await;
    let journal = Journal::claim(project.internals().workspace.store.clone(), run_id).await?;
    let summary = project.journals().summary(run_id).await?;
    if !summary.status.is_unfinished() {
        return Err(StoreError::Fenced(summary.run_id).into());
    }
    let crashes = LoadCrashCount::increment(&*project.internals().workspace.store, &summary).await?;
    let loaded = load_claimed(project, &journal, guard, crashes.crash_count).await;
    crashes.settle(loaded.is_ok()).await;
    match loaded? {
        LoadedRun::Ready(history, Reopened { program, permit: _permit }, reason) => {
            drive(project.internals().runner, program, *history, journal, reason).await
        }
        LoadedRun::Stopped(outcome) => Ok(*outcome),
        LoadedRun::CrashLoop => {
            let config = project.internals().workspace.config.recent();
            Err(refused!(Conflict, CrashLoopGuard::fail(&journal, &summary, &config).await?))
        }
    }
}

/// Reads and links a claimed run. `crash_count` is how often a server has crashed while doing so.
async fn load_claimed(
    project: &Project,
    journal: &Journal,
    guard: CrashLoopGuard,
    crash_count: u32,
) -> Result<LoadedRun> {
    if CrashLoopGuard::is_exhausted(crash_count) {
        return Ok(LoadedRun::CrashLoop);
    }
    let mut history = project.internals().environment.history_of(journal).await?;
    let crash_count = crash_count + history.crash_count;
    Ok(match history.status() {
        // The run was being cancelled when its process died.
        Status::Interrupted if history.is_cancelling => {
            LoadedRun::Stopped(cancel_claimed(journal, history).await?.into())
        }
        Status::Interrupted if CrashLoopGuard::is_exhausted(crash_count) => LoadedRun::CrashLoop,
        Status::Interrupted => {
            let guard = guard.after(crash_count);
            let reopened = project.internals().recover(&mut history, journal).await?;
            LoadedRun::Ready(history.into(), reopened, StartReason::Recovered(guard))
        }
        _ => LoadedRun::Stopped(history.outcome(journal.run_id()).into()),
    })
}
