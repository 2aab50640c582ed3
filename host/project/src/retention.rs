//! Applies `[retention]`, and decides how long the ids of pruned runs are remembered.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tenon_base::{Result, StoreError};
use tenon_journal::now_us;
use tenon_link::config::Retention;
use tenon_store::{Durability, KvWrite, Pruned, Pruning, RunFilter, Status};
use tenon_trigger::{REPLAY_WINDOW, earlier_triggers, is_replayable};

use crate::backend::stored_name;
use crate::project::StoreAdmin;

/// The scope and the key of the time at which a profile's servers last began to prune, in Unix milliseconds.
const LAST_ROUND: (&str, &str) = ("retention", "last-round");

impl StoreAdmin<'_> {
    /// Prunes the project and all its tenants as `[retention]` says. Without that setting, nothing is deleted.
    pub async fn apply_retention(self) -> Result<Pruned> {
        self.project.check_operator("apply the retention setting")?;
        let Some(retention) = self.workspace.config.current()?.retention else {
            return Ok(Pruned::default());
        };
        let older_than = |age: Option<Duration>, statuses: &[Status]| {
            let updated_before_ms = Some(now_ms().saturating_sub(age?.as_millis() as u64));
            Some(RunFilter { statuses: statuses.to_vec(), updated_before_ms, ..RunFilter::default() })
        };
        let filters = [
            older_than(Some(retention.runs.0), &[Status::Completed, Status::Cancelled]),
            older_than(retention.failed_runs.map(|age| age.0), &[Status::Failed]),
        ];
        let filters: Vec<_> = filters.into_iter().flatten().collect();
        let mut projects = vec![self.project.clone()];
        for name in self.project.tenants()? {
            projects.push(self.project.tenant(&name)?);
        }
        let mut prunings = Vec::new();
        for project in &projects {
            // Each profile has its own setting, so development's must not delete production's runs.
            let spared = project.journals().runs_of_other_profiles(&filters).await?;
            prunings.push(Pruning { spared, ..project.store().pruning(filters.clone()) });
        }
        let pruned = self.project.shared.backend.maintenance()?.prune_tenants(prunings).await?;
        let mut swept = Ok(());
        for project in &projects {
            swept = swept.and(project.journals().sweep().await);
        }
        swept.map(|()| pruned)
    }

    /// Takes the next round of `[retention]` for this process if it is due. Otherwise returns how long it is until
    /// then. The time is stored, so that servers share the rounds and a restart neither skips nor adds one.
    pub(crate) async fn take_retention_round(self, interval: Duration) -> Result<Option<Duration>> {
        let (store, (scope, key), now_ms) = (&*self.workspace.store, LAST_ROUND, now_ms());
        let key = &self.project.profile().map_or(key.to_owned(), |profile| format!("{key}-{profile}"));
        let stored = store.kv_get_lossy(scope, key).await?;
        let last_ms = stored.as_deref().and_then(|json| serde_json::from_slice::<u64>(json).ok());
        // A time in the future counts too, so that a clock which was set back far delays nothing for long.
        let since = last_ms.map(|last_ms| Duration::from_millis(last_ms.abs_diff(now_ms)));
        if let Some(since) = since.filter(|since| *since < interval) {
            return Ok(Some(interval - since));
        }
        self.project.make_own_folder()?;
        let expected = (last_ms.is_some() || stored.is_none()).then_some(stored);
        let write = KvWrite { expected, ..KvWrite::new(scope, key, Some(now_ms.to_string().into())) };
        match store.kv_put(write, Durability::Process).await {
            Err(StoreError::KvConflict) => Ok(Some(interval)),
            taken => Ok(taken.map(|()| None)?),
        }
    }

    pub(crate) fn pruning(self, filters: Vec<RunFilter>) -> Pruning {
        let config = self.workspace.config.current().unwrap_or_else(|_| self.workspace.config.recent());
        let (tenant, now_ms) = (self.project.tenant_name(), now_ms());
        let has_triggers = tenant.is_none();
        let remember_until = move |run_id: &str| {
            let ids = config.retention.map(|retention| retention.ids);
            let time = if !has_triggers || earlier_triggers(run_id).is_empty() {
                ids?.0
            } else if is_replayable(run_id) {
                return Some(u64::MAX);
            } else {
                ids.unwrap_or(Retention::IDS).0.max(REPLAY_WINDOW)
            };
            Some(now_ms.saturating_add(time.as_millis() as u64))
        };
        Pruning {
            tenant: stored_name(tenant),
            filters,
            spared: HashSet::new(),
            remember_until: Arc::new(remember_until),
        }
    }
}

fn now_ms() -> u64 {
    now_us() / 1000
}
