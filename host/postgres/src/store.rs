//! One tenant's part of the database.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use tenon_base::{StoreError, digest};
use tenon_store::maintenance::{BLOCK_BYTES, commit_bytes};
use tenon_store::{
    Batch, BlobHead, Claim, Durability, Fence, KvWrite, Pruned, RunFilter, RunSummary, Store, StoreFuture,
    limits,
};

use crate::append::{MAX_BYTES, bind_write, bytes_in};
use crate::runs::forget_ids;
use crate::statement::{Statement, TIMEOUT};
use crate::upkeep::UpkeepTask;
use crate::{Database, bigint, text};

/// How long an offered run is hidden from other processes, unless the lease is shorter.
const OFFER_SECONDS: i32 = 5;
/// Live processes lose their leases in an outage too, so they get this long to renew them afterwards.
const GRACE: Duration = Duration::from_secs(2);

/// One tenant's runs, journals, key-value data and blobs in a [`Database`].
///
/// Operations need a tokio runtime. During an outage `append` waits, and the others fail.
pub struct PostgresStore {
    pub(crate) database: Database,
    pub(crate) tenant: Arc<str>,
    hides_details: bool,
    pub(crate) written: AtomicU64,
}

impl PostgresStore {
    pub(crate) fn new(database: Database, tenant: &str) -> Self {
        Self { database, tenant: tenant.into(), hides_details: false, written: 0.into() }
    }

    /// Hides the database's address and the names of processes in errors, for untrusted callers.
    pub fn discreet(mut self) -> Self {
        self.hides_details = true;
        self
    }

    /// The database that holds this store.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Releases all of the store's claims, and waits until the database knows.
    ///
    /// Call it before exiting, or runs look busy until their leases end. The store may be used again.
    pub async fn close(&self) {
        self.database.claims.release_all(&self.tenant);
        if let Err(error) = self.database.claims.flush_releases().await {
            tracing::warn!("runs stay claimed until their leases end: {error}");
        }
        self.database.pool.close().await;
    }

    /// Begins a statement with the tenant as `$1`.
    pub(crate) fn statement(&self, sql: &'static str) -> Statement {
        Statement::new(sql).name(&self.tenant)
    }

    pub(crate) fn pending<'a, T>(
        &'a self,
        work: impl Future<Output = Result<T, StoreError>> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        Box::pin(async move {
            let hide = |message: String| message.replace(self.database.place(), "of this server");
            work.await.map_err(|error| match error {
                StoreError::Busy { run, .. } if self.hides_details => {
                    StoreError::Busy { run, holder: "another request".into() }
                }
                StoreError::Unavailable(message) if self.hides_details => {
                    StoreError::Unavailable(hide(message))
                }
                StoreError::Outage(message) if self.hides_details => StoreError::Outage(hide(message)),
                other => other,
            })
        })
    }

    /// Retries failed background work. Nothing else would, since an unhealthy server gets no runs.
    async fn check_upkeep(&self) -> Result<(), StoreError> {
        let Database { pool, claims } = &self.database;
        for (task, error) in claims.upkeep.failing() {
            let outcome = match &task {
                UpkeepTask::Renew => claims.renew(TIMEOUT).await,
                // A run that is offered here is offered again a few seconds later.
                UpkeepTask::TakeOver(tenant) => {
                    self.offers(tenant, (!pool.had_outage(GRACE)).into()).await.map(drop)
                }
                UpkeepTask::Release | UpkeepTask::FetchSignals => return Err(error),
            };
            claims.upkeep.record(task, &outcome);
            outcome?;
        }
        Ok(())
    }

    async fn offers(&self, tenant: &str, limit: usize) -> Result<Vec<String>, StoreError> {
        let Database { pool, claims } = &self.database;
        let statement = Statement::new("SELECT tenon.due($1, $2, $3)").name(tenant);
        let statement = statement.bind(i32::try_from(limit).unwrap_or(i32::MAX));
        let runs = pool.rows(statement.bind(claims.lease_seconds.min(OFFER_SECONDS))).await?;
        Ok(runs.into_iter().map(|(run,)| text(run)).collect())
    }

    fn give_up(&self, run: &str, fence: Fence, wake_ms: Option<u64>) {
        if let Ok(proof) = self.database.claims.proof(&self.tenant, run, fence) {
            self.database.claims.release(proof.token, wake_ms);
        }
    }

    /// Binds the scope, the least key, a key past the last, and the limit.
    fn key_range(
        &self,
        sql: &'static str,
        scope: &str,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Statement {
        let successor = after.map(|after| format!("{after}\0")).unwrap_or_default();
        // UTF-8 never contains the byte 0xff.
        let end = [prefix.as_bytes(), &[0xff]].concat();
        self.statement(sql).name(scope).name(prefix.max(&successor)).bind(end).bind(bigint(limit))
    }
}

impl Drop for PostgresStore {
    fn drop(&mut self) {
        self.database.claims.release_all(&self.tenant);
    }
}

impl Store for PostgresStore {
    fn claim<'a>(&'a self, run: &'a str) -> StoreFuture<'a, Claim> {
        self.pending(async move {
            limits::check_run(&self.tenant, run)?;
            self.database.claims.claim(&self.tenant, run).await
        })
    }

    fn renew<'a>(&'a self, run: &'a str, fence: Fence) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.pending(async move { self.database.claims.take_signals(&self.tenant, run, fence) })
    }

    fn append<'a>(
        &'a self,
        run: &'a str,
        fence: Fence,
        expected_seq: u64,
        batch: Batch,
    ) -> StoreFuture<'a, ()> {
        self.written.fetch_add(commit_bytes(&batch.entries, batch.kv.as_ref()), Ordering::Relaxed);
        self.pending(self.commit(run, fence, expected_seq, batch))
    }

    fn release(&self, run: &str, fence: Fence) {
        self.give_up(run, fence, None);
    }

    fn released<'a>(&'a self, run: &'a str) -> StoreFuture<'a, ()> {
        self.pending(self.database.claims.flush_release_of(&self.tenant, run))
    }

    fn usual_latency(&self) -> Option<std::time::Duration> {
        None
    }

    fn has_transient_outages(&self) -> bool {
        true
    }

    fn has_timers(&self) -> bool {
        true
    }

    fn release_until(&self, run: &str, fence: Fence, wake_ms: u64) {
        self.give_up(run, fence, Some(wake_ms));
    }

    fn due(&self, limit: usize) -> StoreFuture<'_, Vec<String>> {
        self.pending(async move {
            let Database { pool, claims } = &self.database;
            claims.flush_releases().await?;
            // This also detects dead connections, before a run is taken from another process.
            pool.rows::<()>(Statement::new("SELECT")).await?;
            if pool.had_outage(GRACE) {
                return Ok(Vec::new());
            }
            let offers = self.offers(&self.tenant, limit).await;
            claims.upkeep.record(UpkeepTask::TakeOver(self.tenant.clone()), &offers);
            offers
        })
    }

    fn probe(&self) -> StoreFuture<'_, ()> {
        self.pending(async move {
            self.kv_get("health", "probe").await?;
            self.check_upkeep().await
        })
    }

    fn signal<'a>(&'a self, run: &'a str, message: Vec<u8>) -> StoreFuture<'a, bool> {
        self.pending(async move {
            limits::check_length("a signal", message.len(), limits::MAX_SIGNAL_BYTES)?;
            self.database.claims.signal(&self.tenant, run, message).await
        })
    }

    fn journal_from<'a>(&'a self, run: &'a str, first_seq: u64) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.pending(async move {
            let statement = self.statement(
                "SELECT entries FROM tenon.batches
                 WHERE run = (SELECT id FROM tenon.runs WHERE (tenant, run) = ($1, $2)) AND seq >= $3 ORDER BY seq",
            );
            let batches =
                self.database.pool.rows(statement.name(run).bind(bigint(first_seq)).in_bulk()).await?;
            Ok(batches.into_iter().map(|(entries,)| entries).collect())
        })
    }

    fn first_batch<'a>(&'a self, run: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        self.pending(async move {
            let statement = self.statement(
                "SELECT entries FROM tenon.batches
                 WHERE run = (SELECT id FROM tenon.runs WHERE (tenant, run) = ($1, $2)) AND seq = 0",
            );
            Ok(self.database.pool.row(statement.name(run).in_bulk()).await?.map(|(entries,)| entries))
        })
    }

    fn summary<'a>(&'a self, run: &'a str) -> StoreFuture<'a, Option<RunSummary>> {
        self.pending(self.read_summary(run))
    }

    fn list<'a>(&'a self, filter: &'a RunFilter) -> StoreFuture<'a, Vec<RunSummary>> {
        self.pending(self.read_list(filter))
    }

    fn kv_get<'a>(&'a self, scope: &'a str, key: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        let statement =
            self.statement("SELECT value FROM tenon.kv WHERE (tenant, scope, key) = ($1, $2, $3)");
        self.pending(self.database.pool.value(statement.name(scope).name(key)))
    }

    fn kv_keys<'a>(
        &'a self,
        scope: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        self.pending(async move {
            let sql = "SELECT key FROM tenon.kv
                       WHERE (tenant, scope) = ($1, $2) AND key >= $3 AND key < $4 ORDER BY key LIMIT $5";
            let keys = self.database.pool.rows(self.key_range(sql, scope, prefix, after, limit)).await?;
            Ok(keys.into_iter().map(|(key,)| text(key)).collect())
        })
    }

    fn kv_entries<'a>(
        &'a self,
        scope: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, Vec<u8>)>> {
        self.pending(async move {
            let sql = "SELECT key, value FROM tenon.kv
                       WHERE (tenant, scope) = ($1, $2) AND key >= $3 AND key < $4 ORDER BY key LIMIT $5";
            let statement = self.key_range(sql, scope, prefix, after, limit).in_bulk();
            let entries = self.database.pool.rows(statement).await?;
            Ok(entries.into_iter().map(|(key, value)| (text(key), value)).collect())
        })
    }

    /// The write is always flushed, since no gap in a journal would tell the caller of a crash.
    fn kv_put(&self, write: KvWrite, _: Durability) -> StoreFuture<'_, ()> {
        self.pending(async move {
            limits::check_write(&write)?;
            limits::check_length("a value", bytes_in(&write), MAX_BYTES)?;
            self.written.fetch_add(commit_bytes(&[], Some(&write)), Ordering::Relaxed);
            let statement = self.statement("SELECT tenon.put($1, $2, $3, $4, $5, $6), tenon.flush(true)");
            let statement = bind_write(statement, Some(&write));
            // A swap that is sent again would conflict with itself.
            let statement = if write.expected.is_some() { statement.once() } else { statement };
            if self.database.pool.value(statement).await? { Ok(()) } else { Err(StoreError::KvConflict) }
        })
    }

    fn has_blob<'a>(&'a self, digest: &'a str) -> StoreFuture<'a, bool> {
        let statement = self.statement("SELECT true FROM tenon.blobs WHERE (tenant, digest) = ($1, $2)");
        self.pending(self.database.pool.value(statement.name(digest)))
    }

    fn put_blob(&self, bytes: Vec<u8>) -> StoreFuture<'_, String> {
        self.pending(async move {
            limits::check_length("a blob", bytes.len(), MAX_BYTES)?;
            let digest = digest(&bytes);
            self.written.fetch_add(BLOCK_BYTES.max(bytes.len() as u64), Ordering::Relaxed);
            let statement = self.statement(
                "WITH stored AS (
                     INSERT INTO tenon.blobs (tenant, digest, content, leased_ms) VALUES ($1, $2, $3, $4)
                     ON CONFLICT (digest, tenant) DO UPDATE
                     SET leased_ms = $4, content = CASE WHEN blobs.content = $3 THEN blobs.content ELSE $3 END)
                 SELECT tenon.flush(true)",
            );
            let now_ms = bigint(limits::unix_ms(SystemTime::now()));
            self.database.pool.rows::<()>(statement.name(&digest).bytes(Some(&bytes)).bind(now_ms)).await?;
            Ok(digest)
        })
    }

    fn blob<'a>(&'a self, digest: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        self.pending(async move {
            let pool = &self.database.pool;
            let statement =
                self.statement("SELECT content FROM tenon.blobs WHERE (tenant, digest) = ($1, $2)");
            match pool.value::<Option<Vec<u8>>>(statement.name(digest).in_bulk()).await? {
                Some(bytes) if tenon_base::digest(&bytes) != digest => Err(StoreError::Damaged(format!(
                    "the stored file {digest} is damaged: it does not match its digest; restore a backup"
                ))),
                found => Ok(found),
            }
        })
    }

    fn blob_head<'a>(&'a self, digest: &'a str, length: usize) -> StoreFuture<'a, Option<BlobHead>> {
        self.pending(async move {
            let statement = self.statement(
                "SELECT octet_length(content), substring(content FOR $3) FROM tenon.blobs
                 WHERE (tenant, digest) = ($1, $2)",
            );
            let statement = statement.name(digest).bind(i32::try_from(length).unwrap_or(i32::MAX));
            let found = self.database.pool.rows::<(i32, Vec<u8>)>(statement).await?.pop();
            Ok(found.map(|(size, start)| BlobHead { size: size as usize, start }))
        })
    }

    fn prune<'a>(&'a self, filter: &'a RunFilter) -> StoreFuture<'a, Pruned> {
        self.pending(async {
            self.remove_matching(std::slice::from_ref(filter), &Default::default(), &forget_ids()).await
        })
    }

    fn delete_runs<'a>(&'a self, runs: &'a [String]) -> StoreFuture<'a, Pruned> {
        self.pending(self.remove_named(runs))
    }

    fn find_runs<'a>(&'a self, bytes: &'a [u8]) -> StoreFuture<'a, Vec<String>> {
        self.pending(async move {
            let statement = self.statement(
                "SELECT runs.run FROM tenon.runs JOIN tenon.batches ON (batches.run, seq) = (id, 0)
                 WHERE tenant = $1 AND position($2 IN entries) > 0",
            );
            let runs = self.database.pool.rows(statement.bind(bytes).scanning()).await?;
            Ok(runs.into_iter().map(|(run,)| text(run)).collect())
        })
    }
}
