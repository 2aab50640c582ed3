//! Moving unfinished runs to the present definitions.
//!
//! A run is checked without a claim, so that a dry run or a run that does not fit disturbs nothing. It is claimed
//! only for its one commit, which is made if the journal is still the one that was checked.

mod approvals;
mod fit;
mod footprint;
mod programs;

use std::collections::HashSet;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use serde::{Deserialize, Deserializer, Serialize, de};
use tenon_base::{Error, Result, StoreError, refused};
use tenon_engine::Runner;
use tenon_journal::{Entry, History, Journal, Purpose, now_us};
use tenon_store::{RunFilter, RunSummary, Status};

use self::fit::FitCheck;
use self::footprint::Footprint;
use self::programs::ProgramCache;
use crate::Project;
use crate::profiles::check_same_profile;

/// These runs share the syncs of their commits.
const RUNS_AT_ONCE: usize = 32;
/// A run that is being advanced is tried this often, since most stop within moments.
const TRIES: u32 = 5;
const RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_NAMED_RUNS: usize = 100_000;

/// Which runs to upgrade, and how. The default is every unfinished run.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Upgrade {
    /// Only the runs with these ids, if there are any.
    #[serde(deserialize_with = "some_ids")]
    pub runs: Vec<String>,
    /// Only the runs of this workflow.
    pub workflow: Option<String>,
    /// Whether to report what would happen, and change nothing.
    pub dry_run: bool,
    /// Whether a run that still waits for approval may move although the tool has changed. A run whose call has
    /// been approved never does.
    pub allow_changed_tools: bool,
}

/// A client whose own filter has matched nothing does not mean every run.
fn some_ids<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let ids = Some(Vec::deserialize(deserializer)?).filter(|ids| !ids.is_empty());
    ids.ok_or_else(|| de::Error::custom("the list is empty; name a run, or leave `runs` out to upgrade all"))
}

/// What an upgrade did, or in a dry run would do.
#[derive(Clone, Debug, Default, Serialize)]
pub struct UpgradeReport {
    /// Whether nothing was changed.
    pub dry_run: bool,
    /// The ids of the runs that moved.
    pub upgraded: Vec<String>,
    /// How many runs had the present definitions already.
    pub current: u64,
    /// The runs that keep their definitions.
    pub left: Vec<Left>,
}

/// A run that an upgrade has left as it was.
#[derive(Clone, Debug, Serialize)]
pub struct Left {
    /// The run's id.
    pub run_id: String,
    /// The name of its workflow.
    pub workflow: String,
    /// Why it did not move.
    pub reason: String,
}

enum UpgradeOutcome {
    Upgraded,
    Current,
    /// The run has ended since it was listed.
    Ended(Status),
    /// A process is advancing the run, or has just done so.
    Busy,
    /// The run was named together with another workflow than its own.
    OtherWorkflow,
}

struct Upgrader<'a> {
    project: &'a Project,
    options: &'a Upgrade,
    programs: ProgramCache<'a>,
    /// It has no listener, because a check is no part of a run.
    runner: Runner,
}

pub(crate) async fn upgrade(project: &Project, options: &Upgrade) -> Result<UpgradeReport> {
    project.submissions().refresh().await?;
    let (runs, _permit) = (select(project, options).await?, project.capacity().admit().await?);
    let runner = Runner::new(project.runner.environment.clone());
    let upgrader = &Upgrader { project, options, programs: ProgramCache::new(project), runner };
    let mut verdicts = stream::iter(runs)
        .map(|run| async move { (upgrader.upgrade(&run).await, run) }.boxed())
        .buffer_unordered(RUNS_AT_ONCE);
    let mut report = UpgradeReport { dry_run: options.dry_run, ..UpgradeReport::default() };
    while let Some((verdict, RunSummary { run_id, workflow, .. })) = verdicts.next().await {
        let mut leave = |reason: &str| {
            report.left.push(Left {
                run_id: run_id.clone(),
                workflow: workflow.clone(),
                reason: reason.to_owned(),
            })
        };
        match verdict {
            Ok(UpgradeOutcome::Upgraded) => report.upgraded.push(run_id),
            Ok(UpgradeOutcome::Current) => report.current += 1,
            Ok(UpgradeOutcome::Ended(_)) if options.runs.is_empty() => {}
            Ok(UpgradeOutcome::Ended(Status::Failed)) => {
                leave("it has failed; resume it with the latest definitions")
            }
            Ok(UpgradeOutcome::Ended(_)) => leave("it has ended"),
            Ok(UpgradeOutcome::OtherWorkflow) => leave("it is not a run of the workflow that was named"),
            Ok(UpgradeOutcome::Busy) => leave("a process is advancing it; upgrade again once it has paused"),
            // Every other run would wait for the same outage.
            Err(error @ Error::Store(StoreError::Outage(_))) => return Err(error),
            Err(error) => leave(&error.to_string()),
        }
    }
    report.upgraded.sort();
    report.left.sort_by(|left, right| left.run_id.cmp(&right.run_id));
    Ok(report)
}

/// Fails before anything is changed if a named run or workflow does not exist.
async fn select(project: &Project, Upgrade { runs, workflow, .. }: &Upgrade) -> Result<Vec<RunSummary>> {
    if let Some(name) = workflow {
        // A run's workflow need not have a definition, as that of a chat has none.
        let any = RunFilter { workflow: workflow.clone(), limit: Some(1), ..RunFilter::default() };
        if project.runs(&any).await?.is_empty() {
            project.workflow(name).boxed().await?;
        }
    }
    if runs.is_empty() {
        let statuses = vec![Status::Paused, Status::Running, Status::Interrupted];
        return project
            .runs(&RunFilter { statuses, workflow: workflow.clone(), ..RunFilter::default() })
            .await;
    }
    if runs.len() > MAX_NAMED_RUNS {
        return Err(
            refused!(TooLarge, "an upgrade names at most {MAX_NAMED_RUNS} runs"; "name a workflow instead"),
        );
    }
    let mut selected = Vec::new();
    for run_id in HashSet::<&String>::from_iter(runs) {
        selected.push(project.journals().summary(run_id).await?);
    }
    Ok(selected)
}

impl Upgrader<'_> {
    async fn upgrade(&self, RunSummary { run_id, workflow, .. }: &RunSummary) -> Result<UpgradeOutcome> {
        if self.options.workflow.as_ref().is_some_and(|named| named != workflow) {
            return Ok(UpgradeOutcome::OtherWorkflow);
        }
        for _ in 1..TRIES {
            match self.try_once(run_id).await? {
                UpgradeOutcome::Busy => tokio::time::sleep(RETRY_DELAY).await,
                verdict => return Ok(verdict),
            }
        }
        self.try_once(run_id).await
    }

    async fn try_once(&self, run_id: &str) -> Result<UpgradeOutcome> {
        let store = &self.project.workspace().store;
        let read = self.project.environment().read_journal(run_id, 2, |batches| {
            // The run may have ended and been pruned since it was listed.
            if batches.is_empty() {
                return Ok(None);
            }
            let mut history = History::read(batches, Purpose::Resume)?;
            history.forget_finished_frames();
            Ok(Some((Footprint::of(&history, batches), history, batches.len() as u64)))
        });
        let (Some((footprint, history, batch_count)), _memory) = read.await? else {
            return Ok(UpgradeOutcome::Ended(Status::Completed));
        };
        let (status, wakes_ms) = (history.status(), history.wakes_ms);
        if history.is_cancelling || !matches!(status, Status::Paused | Status::Interrupted) {
            return Ok(UpgradeOutcome::Ended(status));
        }
        check_same_profile(self.project, &history.start)?;
        let programs = self.programs.of(&history).await?;
        let present = programs.present()?;
        if present.pin.digest() == history.pin {
            return Ok(UpgradeOutcome::Current);
        }
        if status == Status::Interrupted
            && wakes_ms.is_none()
            && self.project.journals().summary(run_id).await?.status == Status::Running
        {
            return Ok(UpgradeOutcome::Busy);
        }
        let allows_changed_tools = self.options.allow_changed_tools;
        let check = FitCheck { project: self.project, runner: &self.runner, programs: &programs, footprint };
        let defaults = check.run(history, allows_changed_tools).await?;
        if self.options.dry_run {
            return Ok(UpgradeOutcome::Upgraded);
        }
        let blobs = programs.save(self.project).await?;
        let journal = match Journal::claim(store.clone(), run_id).await {
            Err(StoreError::Busy { .. }) => return Ok(UpgradeOutcome::Busy),
            claimed => claimed?,
        };
        if journal.batch_count().await != batch_count {
            return Ok(UpgradeOutcome::Busy);
        }
        blobs.iter().for_each(|blob| journal.adopt(blob.clone()));
        let entry = Entry::Upgraded { pin: present.pin.digest().to_owned(), defaults, time: now_us() };
        // The claim has cancelled the timer of a sleeping run.
        journal.close_until(Some(&entry), wakes_ms).await?;
        Ok(UpgradeOutcome::Upgraded)
    }
}
