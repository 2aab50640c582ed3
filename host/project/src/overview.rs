//! Queries over many runs: open questions and usage.

use std::collections::BTreeMap;

use serde::Serialize;
use tenon_base::{Error, Refusal, Result};
use tenon_journal::{History, Pause, Usage};
use tenon_store::{RunFilter, RunSummary, Status};

use crate::project::Journals;

const PAGE: usize = 200;
const MAX_RUNS_SUMMED: usize = 10_000;

/// A run with questions that wait for an answer.
#[derive(Clone, Debug, Serialize)]
pub struct Waiting {
    /// The run.
    #[serde(flatten)]
    pub run: RunSummary,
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

/// What runs have used, in all and by workflow.
#[derive(Clone, Debug, Serialize)]
pub struct UsageReport {
    /// The total of all workflows.
    #[serde(flatten)]
    pub total: Used,
    /// The total of each workflow.
    pub workflows: BTreeMap<String, Used>,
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
                let (pauses, unreadable) = match self.history_if_readable(&run.run_id).await? {
                    Some(Ok(history)) => {
                        (history.pauses.list().into_iter().filter(Pause::is_question).collect(), None)
                    }
                    Some(Err(message)) => (Vec::new(), Some(message)),
                    None => continue,
                };
                if !pauses.is_empty() || unreadable.is_some() {
                    waiting.push(Waiting { run, pauses, unreadable });
                }
            }
            if filter.after.is_none() {
                return Ok(waiting);
            }
        }
    }

    /// Sums the newest 10,000 runs that match and began at `since_ms` or later.
    pub async fn usage(self, filter: RunFilter, since_ms: u64) -> Result<UsageReport> {
        let mut runs = self.project.runs(&RunFilter { limit: Some(MAX_RUNS_SUMMED + 1), ..filter }).await?;
        runs.retain(|run| run.started_ms >= since_ms);
        let next = (runs.len() > MAX_RUNS_SUMMED).then(|| runs[MAX_RUNS_SUMMED - 1].run_id.clone());
        let (mut total, mut workflows, mut unreadable) = (Default::default(), BTreeMap::new(), Vec::new());
        for run in runs.into_iter().take(MAX_RUNS_SUMMED) {
            let usage = match self.history_if_readable(&run.run_id).await? {
                Some(Ok(history)) => history.usage,
                Some(Err(message)) => {
                    unreadable.push(Unreadable { run_id: run.run_id, message });
                    continue;
                }
                None => continue,
            };
            let sums: [&mut (u64, tenon_model::TokenUsage); 2] =
                [&mut total, workflows.entry(run.workflow).or_default()];
            for (runs, sum) in sums {
                *runs += 1;
                *sum += usage;
            }
        }
        let used = |(runs, usage): (u64, tenon_model::TokenUsage)| Used { runs, usage: usage.into() };
        let workflows = workflows.into_iter().map(|(name, sum)| (name, used(sum))).collect();
        Ok(UsageReport { total: used(total), workflows, next, unreadable })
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
