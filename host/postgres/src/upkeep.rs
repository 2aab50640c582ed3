//! Failures of background work. They are logged, and fail the health check until the same work succeeds.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tenon_base::{StoreError, Throttle};

use crate::lock;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::IntoStaticStr)]
pub enum UpkeepTask {
    #[strum(to_string = "renewing leases")]
    Renew,
    #[strum(to_string = "releasing runs")]
    Release,
    #[strum(to_string = "fetching signals")]
    FetchSignals,
    /// Finding the runs of this tenant that are due.
    #[strum(to_string = "taking over runs")]
    TakeOver(Arc<str>),
}

#[derive(Default)]
pub struct Upkeep(Mutex<UpkeepState>);

#[derive(Default)]
struct UpkeepState {
    failing: BTreeMap<UpkeepTask, StoreError>,
    /// When each kind of task was last logged. All tenants count as one, since there may be hundreds.
    logged: BTreeMap<&'static str, Throttle>,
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
        if state.logged.entry((&task).into()).or_default().try_acquire() {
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
