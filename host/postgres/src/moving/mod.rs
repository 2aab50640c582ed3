//! Copying a local store into the database. It is one transaction, so an interruption leaves nothing.

mod tables;

use serde::Serialize;
use sqlx::{Executor, PgConnection};
use tenon_base::StoreError;
use tenon_store::{LocalStore, RunFilter, Status, Store, TenantInventory, limits};

use self::tables::{BATCHES, BLOBS, BulkLoader, KV, NEEDS, RUNS};
use crate::append::MAX_BYTES;
use crate::failure::PgError;
use crate::pool::close;
use crate::runs::stored_status;
use crate::statement::Statement;
use crate::{Database, bigint};

const RUNS_A_PAGE: usize = 1000;
const KEYS_A_PAGE: usize = 64;

/// Begins the transaction. Other processes may still read during the move.
const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10min';
    SET LOCAL statement_timeout = 0; SELECT tenon.flush(true);
    LOCK tenon.store, tenon.runs, tenon.batches, tenon.kv, tenon.blobs, tenon.needs IN EXCLUSIVE MODE";

/// What a move copied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Moved {
    /// Whether an earlier move had already copied everything, so that this move copied nothing.
    pub was_done: bool,
    /// The number of runs, each with its journal.
    pub runs: u64,
    /// The number of keys: key-value data, the turns of threads, submissions, tokens and vaults.
    pub keys: u64,
    /// The number of blobs: pinned definitions, components and attachments.
    pub blobs: u64,
}

/// A value that a local project keeps in a file, and that the database keeps under a key.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "they are the columns of key-value data")]
pub struct MovedEntry {
    pub tenant: String,
    pub scope: String,
    pub key: String,
    pub value: Vec<u8>,
}

impl MovedEntry {
    fn row(&self) -> [&[u8]; 4] {
        [self.tenant.as_bytes(), self.scope.as_bytes(), self.key.as_bytes(), &self.value]
    }
}

enum MoveError {
    Database(PgError),
    Local(StoreError),
}

impl<T: Into<PgError>> From<T> for MoveError {
    fn from(failure: T) -> Self {
        Self::Database(failure.into())
    }
}

impl Database {
    /// Copies all tenants of a local store into this database, which must be empty, and verifies the
    /// copy. `known` are tenants that may have blobs and nothing else. The keys `beside` are copied
    /// too, and the database may hold those already.
    pub async fn take_over(
        &self,
        local: &LocalStore,
        known: &[String],
        beside: &[MovedEntry],
    ) -> Result<Moved, StoreError> {
        self.copy(local, known, beside).await.map_err(|error| match error {
            MoveError::Database(failure) => failure.explain(&self.pool.address),
            MoveError::Local(error) => error,
        })
    }

    /// Whether a local store has been moved into this database.
    pub async fn has_taken_over(&self) -> Result<bool, StoreError> {
        self.pool.value(Statement::new("SELECT moved_from IS NOT NULL FROM tenon.store")).await
    }

    async fn copy(
        &self,
        local: &LocalStore,
        known: &[String],
        beside: &[MovedEntry],
    ) -> Result<Moved, MoveError> {
        let before = local.revision().await.map_err(MoveError::Local)?;
        let revision = before.clone().or((!beside.is_empty()).then(String::new)).ok_or_else(|| {
            refusal("there is no local store to move; the database is ready for use as it is")
        })?;
        let inventory = local.inventory(known).await.map_err(MoveError::Local)?;
        let mut transfer = Transfer::new(self.pool.connect().await?);
        transfer.connection.execute(BEGIN).await?;
        for key in beside {
            transfer.replace(key).await?;
        }
        if transfer.was_done(&revision).await? {
            return Ok(Moved { was_done: true, ..Moved::default() });
        }
        for (tenant, holdings) in &inventory {
            let store = local.of_tenant(tenant);
            transfer.data(tenant.as_bytes(), &store, holdings).await?;
            transfer.runs(tenant.as_bytes(), &store, holdings).await?;
        }
        transfer.verify().await?;
        if local.revision().await.map_err(MoveError::Local)? != before {
            return Err(in_use());
        }
        transfer.commit(&revision).await
    }
}

struct Transfer {
    connection: PgConnection,
    blobs: BulkLoader,
    kv: BulkLoader,
    runs: BulkLoader,
    batches: BulkLoader,
    needs: BulkLoader,
}

impl Transfer {
    fn new(connection: PgConnection) -> Self {
        let [blobs, kv, runs, batches, needs] = [BLOBS, KV, RUNS, BATCHES, NEEDS].map(BulkLoader::new);
        Self { connection, blobs, kv, runs, batches, needs }
    }

    async fn replace(&mut self, key: &MovedEntry) -> Result<(), MoveError> {
        let same = sqlx::query("DELETE FROM tenon.kv WHERE (tenant, scope, key, value) = ($1, $2, $3, $4)");
        key.row()
            .into_iter()
            .fold(same, |query, column| query.bind(column))
            .execute(&mut self.connection)
            .await?;
        self.kv.add(&key.row());
        Ok(())
    }

    /// Refuses a database that holds anything else.
    async fn was_done(&mut self, revision: &str) -> Result<bool, MoveError> {
        let state = "SELECT moved_from, EXISTS (SELECT FROM tenon.runs) OR EXISTS (SELECT FROM tenon.kv)
            OR EXISTS (SELECT FROM tenon.blobs) FROM tenon.store";
        let (moved_from, has_data): (Option<String>, bool) =
            sqlx::query_as(state).fetch_one(&mut self.connection).await?;
        let cause = match moved_from {
            Some(moved) if moved == revision => return Ok(true),
            Some(_) => "a store was moved into it before, which was another one or has changed since",
            None if has_data => "it has runs or data already",
            None => return Ok(false),
        };
        Err(PgError::permanent(cause, "stores are not merged, so move to an empty database").into())
    }

    async fn data(
        &mut self,
        tenant: &[u8],
        store: &LocalStore,
        holdings: &TenantInventory,
    ) -> Result<(), MoveError> {
        for digest in &holdings.blobs {
            let content = store.blob(digest).await.map_err(MoveError::Local)?.ok_or_else(in_use)?;
            if self.blobs.add(&[tenant, digest.as_bytes(), check_size("a blob", &content)?]) {
                self.send().await?;
            }
        }
        for scope in &holdings.scopes {
            let mut after = None;
            loop {
                let page = store.kv_entries(scope, "", after.as_deref(), KEYS_A_PAGE).await;
                let mut page = page.map_err(MoveError::Local)?;
                for (key, value) in &page {
                    if self.kv.add(&[tenant, scope.as_bytes(), key.as_bytes(), check_size("a value", value)?])
                    {
                        self.send().await?;
                    }
                }
                let Some((last, _)) = page.pop() else { break };
                after = Some(last);
            }
        }
        Ok(())
    }

    async fn runs(
        &mut self,
        tenant: &[u8],
        store: &LocalStore,
        holdings: &TenantInventory,
    ) -> Result<(), MoveError> {
        let mut filter = RunFilter { limit: Some(RUNS_A_PAGE), ..RunFilter::default() };
        loop {
            let mut page = store.list(&filter).await.map_err(MoveError::Local)?;
            for summary in &page {
                // A run that sleeps is listed as running too, but nobody has claimed it.
                if summary.status == Status::Running {
                    let claim = store.claim(&summary.run_id).await.map_err(|_| in_use())?;
                    store.release(&summary.run_id, claim.fence);
                }
                let journal = store.journal(&summary.run_id).await.map_err(MoveError::Local)?;
                let (run, status) = (summary.run_id.as_bytes(), stored_status(summary.status));
                let [started, updated, batches] =
                    [summary.started_ms, summary.updated_ms, journal.len() as u64]
                        .map(|number| bigint(number).to_string().into_bytes());
                let workflow = summary.workflow.as_bytes();
                self.runs.add(&[tenant, run, workflow, status.as_bytes(), &started, &updated, &batches]);
                // A blob that the local store has lost is lost here too.
                let needs = holdings.needs.get(&summary.run_id).into_iter().flatten();
                for digest in needs.filter(|digest| holdings.blobs.contains(*digest)) {
                    self.needs.add(&[tenant, run, digest.as_bytes()]);
                }
                for (seq, entries) in journal.iter().enumerate() {
                    if self.batches.add(&[
                        tenant,
                        run,
                        seq.to_string().as_bytes(),
                        check_size("a batch", entries)?,
                    ]) {
                        self.send().await?;
                    }
                }
            }
            let Some(last) = page.pop() else { return Ok(()) };
            filter.after = Some(last.run_id);
        }
    }

    /// Sends the buffered rows. A row is sent before the rows that refer to it.
    async fn send(&mut self) -> Result<(), PgError> {
        for filler in [&mut self.blobs, &mut self.kv, &mut self.runs, &mut self.batches, &mut self.needs] {
            filler.send(&mut self.connection).await?;
        }
        Ok(())
    }

    async fn verify(&mut self) -> Result<(), PgError> {
        self.send().await?;
        let plan = "SET LOCAL enable_seqscan = on; ANALYZE tenon.runs, tenon.batches, tenon.kv, tenon.blobs, tenon.needs";
        self.connection.execute(plan).await?;
        for filler in [&self.blobs, &self.kv, &self.runs, &self.batches, &self.needs] {
            filler.verify(&mut self.connection).await?;
        }
        Ok(())
    }

    /// Interrupted runs join the queue, oldest first.
    async fn commit(mut self, revision: &str) -> Result<Moved, MoveError> {
        let enqueue = "UPDATE tenon.runs SET message = queued.message FROM (
                SELECT id, tenon.enqueue(tenant, id, 0) AS message FROM tenon.runs
                WHERE status = 'running' ORDER BY started_ms, run) AS queued
            WHERE runs.id = queued.id";
        self.connection.execute(enqueue).await?;
        self.connection.execute(sqlx::query("UPDATE tenon.store SET moved_from = $1").bind(revision)).await?;
        self.connection.execute("COMMIT").await?;
        close(self.connection).await;
        Ok(Moved { was_done: false, runs: self.runs.rows, keys: self.kv.rows, blobs: self.blobs.rows })
    }
}

fn check_size<'a>(what: &str, bytes: &'a [u8]) -> Result<&'a [u8], MoveError> {
    limits::check_length(what, bytes.len(), MAX_BYTES).map(|()| bytes).map_err(MoveError::Local)
}

fn in_use() -> MoveError {
    refusal("the local store is in use, so nothing was moved; stop its servers and runs, then try again")
}

fn refusal(message: &str) -> MoveError {
    MoveError::Local(StoreError::Unavailable(message.to_owned()))
}
