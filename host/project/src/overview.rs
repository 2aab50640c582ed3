//! Queries over many runs: open questions and usage.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use tenon_base::{Error, Refusal, Result};
use tenon_journal::{History, Pause, Usage, now_us};
use tenon_model::TokenUsage;
use tenon_store::{RunFilter, RunSummary, Status};

use crate::RunDetails;
use crate::project::Journals;
use crate::summary_cache::SummaryCache;

const PAGE: usize = 200;
const MAX_RUNS_SUMMED: usize = 10_000;
/// The name of the model in journals that do not say which it was.
const UNKNOWN_MODEL: &str = "unknown";

/// What the inbox found in stopped runs, which get a new summary before their pauses change. `None` is a run that
/// waits only for events and timers.
pub(crate) type InboxCache = SummaryCache<Option<Box<Waiting>>>;

/// A number of runs, and their usage.
type Sum = (u64, TokenUsage);

/// A run with questions that wait for an answer.
#[derive(Clone, Debug, Serialize)]
pub struct Waiting {
    /// The run.
    #[serde(flatten)]
    pub run: RunSummary,
    /// Who asked for what, and in which thread.
    #[serde(flatten)]
    pub details: RunDetails,
    /// The run's open pauses.
    pub pauses: Vec<Pause>,
    /// The reason why the journal cannot be read, if it cannot. The run may then have questions that are
    /// not listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
}

/// A run whose journal cannot be read.
#[derive(Clone, Debug, Serialize)]
pub struct Unreadable {
    /// The run.
    pub run_id: String,
    /// The reason.
    pub message: String,
}

/// What some runs have used.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Used {
    /// The number of runs.
    pub runs: u64,
    /// The total usage of those runs.
    pub usage: Usage,
}

/// What runs have used, in all and by workflow, model and day.
#[derive(Clone, Debug, Serialize)]
pub struct UsageReport {
    /// The total of all workflows.
    #[serde(flatten)]
    pub total: Used,
    /// The total of each workflow.
    pub workflows: BTreeMap<String, Used>,
    /// The total of each `PROVIDER/MODEL`. A run counts under each model that it used.
    pub models: BTreeMap<String, Used>,
    /// The total of each day in UTC, as in `2027-01-04`. A run counts under each day on which it used a model.
    pub days: BTreeMap<String, Used>,
    /// If runs were left out, the value of `after` that selects them.
    pub next: Option<String>,
    /// The runs that could not be counted.
    pub unreadable: Vec<Unreadable>,
}

impl Journals<'_> {
    /// Up to `limit` runs that wait for a person, newest first. Other branches of such a run may be running.
    pub async fn inbox(self, after: Option<String>, limit: usize) -> Result<Vec<Waiting>> {
        let statuses = vec![Status::Paused, Status::Running, Status::Interrupted];
        let mut filter = RunFilter { statuses, after, limit: Some(PAGE), ..RunFilter::default() };
        let mut waiting = Vec::new();
        loop {
            let runs = self.project.runs(&filter).await?;
            filter.after = runs.get(PAGE - 1).map(|last| last.run_id.clone());
            for run in runs {
                if waiting.len() == limit {
                    return Ok(waiting);
                }
                waiting.extend(self.waiting(run).await?.map(|run| *run));
            }
            if filter.after.is_none() {
                return Ok(waiting);
            }
        }
    }

    async fn waiting(self, run: RunSummary) -> Result<Option<Box<Waiting>>> {
        let (cache, read_ms) = (&self.project.shared.inbox, now_us() / 1000);
        if let Some(known) = cache.get(&run) {
            return Ok(known);
        }
        let entry =
            |details, pauses, unreadable| Box::new(Waiting { run: run.clone(), details, pauses, unreadable });
        let history = match self.history_if_readable(&run.run_id).await? {
            Some(Ok(history)) => history,
            Some(Err(message)) => return Ok(Some(entry(RunDetails::default(), Vec::new(), Some(message)))),
            None => return Ok(None),
        };
        let questions = Vec::from_iter(history.pauses.list().into_iter().filter(Pause::is_question));
        let waiting = (!questions.is_empty()).then(|| entry(RunDetails::of(&history), questions, None));
        if history.status() == Status::Paused || history.wakes_ms.is_some() {
            cache.insert(&run, read_ms, &waiting);
        }
        Ok(waiting)
    }

    /// Sums the newest 10,000 runs that match and began at `since_ms` or later.
    pub async fn usage(self, filter: RunFilter, since_ms: u64) -> Result<UsageReport> {
        self.usage_of_newest(MAX_RUNS_SUMMED, filter, since_ms).await
    }

    /// Like [`Journals::usage`], for any number of runs.
    pub async fn total_usage(self, filter: RunFilter, since_ms: u64) -> Result<UsageReport> {
        self.usage_of_newest(usize::MAX, filter, since_ms).await
    }

    async fn usage_of_newest(self, most: usize, filter: RunFilter, since_ms: u64) -> Result<UsageReport> {
        let mut runs = self.project.runs(&RunFilter { limit: most.checked_add(1), ..filter }).await?;
        runs.retain(|run| run.started_ms >= since_ms);
        let next = (runs.len() > most).then(|| runs[most - 1].run_id.clone());
        let (mut total, mut unreadable) = (Sum::default(), Vec::new());
        let [mut workflows, mut models, mut days] = <[BTreeMap<String, Sum>; 3]>::default();
        for run in runs.into_iter().take(most) {
            let History { usage, spending, .. } = match self.history_if_readable(&run.run_id).await? {
                Some(Ok(history)) => history,
                Some(Err(message)) => {
                    unreadable.push(Unreadable { run_id: run.run_id, message });
                    continue;
                }
                None => continue,
            };
            total.0 += 1;
            total.1 += usage;
            add_run(&mut workflows, [(run.workflow, usage)]);
            let model = |model: &Option<String>| model.as_deref().unwrap_or(UNKNOWN_MODEL).to_owned();
            add_run(&mut models, spending.iter().map(|((_, name), usage)| (model(name), *usage)));
            add_run(&mut days, spending.iter().map(|((day, _), usage)| (date_of(*day), *usage)));
        }
        let used = |(runs, usage): Sum| Used { runs, usage: usage.into() };
        let [workflows, models, days] = [workflows, models, days]
            .map(|sums| sums.into_iter().map(|(name, sum)| (name, used(sum))).collect());
        Ok(UsageReport { total: used(total), workflows, models, days, next, unreadable })
    }

    /// `None` if the run has just been pruned. An error is one that concerns more than this run.
    async fn history_if_readable(self, run_id: &str) -> Result<Option<Result<History, String>>> {
        match self.history(run_id).await {
            Ok(history) => Ok(Some(Ok(history))),
            Err(busy @ Error::Refused(Refusal::Busy | Refusal::TenantBusy, _)) => Err(busy),
            Err(error) => Ok(self.workspace.store.summary(run_id).await?.map(|_| Err(error.to_string()))),
        }
    }
}

/// Adds the parts of one run's usage, and counts the run once under each name.
fn add_run(sums: &mut BTreeMap<String, Sum>, parts: impl IntoIterator<Item = (String, TokenUsage)>) {
    let mut counted = HashSet::new();
    for (name, usage) in parts {
        let sum = sums.entry(name.clone()).or_default();
        sum.0 += u64::from(counted.insert(name));
        sum.1 += usage;
    }
}

fn date_of(time_us: u64) -> String {
    jiff::Timestamp::from_microsecond(time_us.cast_signed())
        .unwrap_or_default()
        .strftime("%Y-%m-%d")
        .to_string()
}
