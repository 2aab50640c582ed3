//! Failures of background work. They are logged, and fail the health check until the same work succeeds.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tenon_base::StoreError;

use crate::lock;

/// Background work is tried several times a second, so a lasting failure is logged only this often.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum UpkeepTask {
    Renew,
    Release,
    FetchSignals,
    /// Finding the runs of this tenant that are due.
    TakeOver(Arc<str>),
}

#[derive(Default)]
pub struct Upkeep(Mutex<UpkeepState>);

#[derive(Default)]
struct UpkeepState {
    failing: BTreeMap<UpkeepTask, StoreError>,
    /// When each kind of task was last logged. All tenants count as one, since there may be hundreds.
    logged: BTreeMap<&'static str, Instant>,
}

impl Upkeep {
    /// Records how a task went, and returns whether it succeeded.
    pub fn record<T>(&self, task: UpkeepTask, outcome: &Result<T, StoreError>) -> bool {
        let mut state = lock(&self.0);
        let Err(error) = outcome else {
            if state.failing.remove(&task).is_some() {
                tracing::debug!("{task} no longer fails");
            }
            return true;
        };
        if state.logged.get(task.label()).is_none_or(|logged| logged.elapsed() > LOG_INTERVAL) {
            state.logged.insert(task.label(), Instant::now());
            match error {
                StoreError::Outage(_) => tracing::warn!("{task} failed, and will be tried again: {error}"),
                _ => tracing::error!("{task} failed, and will be tried again: {error}"),
            }
        }
        state.failing.insert(task, error.clone());
        false
    }

    pub fn failing(&self) -> Vec<(UpkeepTask, StoreError)> {
        lock(&self.0).failing.clone().into_iter().collect()
    }
}

impl UpkeepTask {
    fn label(&self) -> &'static str {
        match self {
            Self::Renew => "renewing leases",
            Self::Release => "releasing runs",
            Self::FetchSignals => "fetching signals",
            Self::TakeOver(_) => "taking over runs",
        }
    }
}

impl fmt::Display for UpkeepTask {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.label())
    }
}
