//! Listing and pruning runs.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use strum::VariantArray;
use tenon_base::StoreError;
use tenon_store::maintenance::{REMEMBERED_IDS, encode_expiry};
use tenon_store::{IdPolicy, Pruned, RunFilter, RunSummary, Status, limits};

use crate::{PostgresStore, bigint, text};

/// The size of a page of pruned runs, which bounds how long their rows stay locked.
const PRUNED_AT_ONCE: usize = 500;

type SummaryRow = (Vec<u8>, Vec<u8>, String, i64, i64);

impl PostgresStore {
    pub(crate) async fn read_summary(&self, run: &str) -> Result<Option<RunSummary>, StoreError> {
        self.database.claims.flush_release_of(&self.tenant, run).await?;
        let statement = self.statement(
            "SELECT run, workflow, status, started_ms, updated_ms FROM tenon.summaries
             WHERE (tenant, run) = ($1, $2)",
        );
        Ok(self.database.pool.row(statement.name(run)).await?.map(summary_of))
    }

    pub(crate) async fn read_list(&self, filter: &RunFilter) -> Result<Vec<RunSummary>, StoreError> {
        let after = self.cursor(filter).await?;
        self.page(filter, after.as_ref(), filter.limit.unwrap_or(usize::MAX)).await
    }

    pub(crate) async fn remove_matching(
        &self,
        filters: &[RunFilter],
        spared: &HashSet<String>,
        remember_until: &IdPolicy,
    ) -> Result<Pruned, StoreError> {
        let mut pruned = Pruned::default();
        for filter in filters {
            let (mut after, mut left) = (self.cursor(filter).await?, filter.limit.unwrap_or(usize::MAX));
            loop {
                let mut page = self.page(filter, after.as_ref(), left.min(PRUNED_AT_ONCE)).await?;
                if page.is_empty() {
                    break;
                }
                left -= page.len();
                after = page.last().cloned();
                page.retain(|run| !spared.contains(&run.run_id));
                self.remove(&page, remember_until, &mut pruned).await?;
            }
        }
        let expired = self.statement("DELETE FROM tenon.kv WHERE (tenant, scope) = ($1, $2) AND value < $3");
        let now = encode_expiry(limits::unix_ms(SystemTime::now()));
        self.database.pool.rows::<()>(expired.name(REMEMBERED_IDS).bind(now).scanning()).await?;
        self.sweep_blobs(pruned).await
    }

    pub(crate) async fn remove_named(&self, runs: &[String]) -> Result<Pruned, StoreError> {
        let mut pruned = Pruned::default();
        for runs in runs.chunks(PRUNED_AT_ONCE) {
            let mut page = Vec::new();
            for run in runs {
                page.extend(self.read_summary(run).await?);
            }
            self.remove(&page, &forget_ids(), &mut pruned).await?;
        }
        self.sweep_blobs(pruned).await
    }

    async fn remove(
        &self,
        page: &[RunSummary],
        remember_until: &IdPolicy,
        pruned: &mut Pruned,
    ) -> Result<(), StoreError> {
        let (runs, statuses, times): (Vec<_>, Vec<_>, Vec<_>) = page
            .iter()
            .map(|run| (run.run_id.as_bytes(), stored_status(run.status), bigint(run.updated_ms)))
            .collect();
        let expiries: Vec<_> =
            page.iter().map(|run| remember_until(&run.run_id).map(encode_expiry)).collect();
        // A run that is spared gets a row too, which counts for nothing while the run exists.
        let statement = self.statement(
            "WITH remembered AS (
                 INSERT INTO tenon.kv SELECT $1, $6, run, expiry FROM unnest($2, $7) AS listed (run, expiry)
                 WHERE expiry IS NOT NULL
                 ON CONFLICT (tenant, scope, key) DO UPDATE SET value = excluded.value)
             SELECT * FROM tenon.prune($1, $2, $3, $4, $5)",
        );
        let statement =
            statement.bind(runs).bind(statuses).bind(times).bind(bigint(limits::lease_cutoff_ms()));
        let statement = statement.name(REMEMBERED_IDS).bind(expiries);
        let (runs, bytes): (i64, i64) =
            self.database.pool.row(statement.in_bulk()).await?.unwrap_or_default();
        pruned.runs += runs.cast_unsigned();
        pruned.bytes += bytes.cast_unsigned();
        Ok(())
    }

    /// Deletes the blobs that have no owner, and adds their size.
    async fn sweep_blobs(&self, pruned: Pruned) -> Result<Pruned, StoreError> {
        let statement = self.statement("SELECT tenon.delete_blobs($1, tenon.unowned_blobs($1, $2), $2)");
        let statement = statement.bind(bigint(limits::lease_cutoff_ms())).scanning();
        let bytes: i64 = self.database.pool.value(statement).await?;
        Ok(Pruned { bytes: pruned.bytes + bytes.cast_unsigned(), ..pruned })
    }

    async fn cursor(&self, filter: &RunFilter) -> Result<Option<RunSummary>, StoreError> {
        let Some(run) = &filter.after else { return Ok(None) };
        self.read_summary(run).await?.ok_or_else(|| limits::no_run_to_list_after(run)).map(Some)
    }

    /// Reads a page for each status and merges them, so that one index serves every filter.
    async fn page(
        &self,
        filter: &RunFilter,
        after: Option<&RunSummary>,
        limit: usize,
    ) -> Result<Vec<RunSummary>, StoreError> {
        self.database.claims.flush_releases().await?;
        let wanted = Status::VARIANTS
            .iter()
            .copied()
            .filter(|status| filter.statuses.is_empty() || filter.statuses.contains(status));
        let (stored, shown): (Vec<_>, Vec<_>) =
            wanted.map(|status| (stored_status(status), status.to_string())).unzip();
        let statement = self
            .statement(
                "SELECT page.* FROM unnest($2, $3) AS wanted (stored, shown), LATERAL (
                     SELECT run, workflow, status, started_ms, updated_ms FROM tenon.summaries
                     WHERE (stored_status, tenant) = (wanted.stored, $1) AND (started_ms, run) < ($4, $5)
                         AND status = wanted.shown AND ($6 IS NULL OR workflow = $6) AND updated_ms < $7
                     ORDER BY started_ms DESC, run DESC LIMIT $8) AS page
                 ORDER BY started_ms DESC, run DESC LIMIT $8",
            )
            .bind(stored)
            .bind(shown)
            .bind(after.map_or(i64::MAX, |run| bigint(run.started_ms)))
            .name(after.map_or("", |run| &run.run_id))
            .bind(filter.workflow.as_deref().map(str::as_bytes))
            .bind(filter.updated_before_ms.map_or(i64::MAX, bigint))
            .bind(bigint(limit));
        Ok(self.database.pool.rows(statement).await?.into_iter().map(summary_of).collect())
    }
}

pub fn forget_ids() -> IdPolicy {
    Arc::new(|_| None)
}

/// `Interrupted` is derived from `Running`, and stored as that.
pub fn stored_status(status: Status) -> String {
    if status == Status::Interrupted { Status::Running } else { status }.to_string()
}

fn summary_of((run, workflow, status, started_ms, updated_ms): SummaryRow) -> RunSummary {
    RunSummary {
        run_id: text(run),
        workflow: text(workflow),
        status: Status::VARIANTS
            .iter()
            .copied()
            .find(|known| known.to_string() == status)
            .unwrap_or(Status::Interrupted),
        started_ms: started_ms.cast_unsigned(),
        updated_ms: updated_ms.cast_unsigned(),
    }
}
