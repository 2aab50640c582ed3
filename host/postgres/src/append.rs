//! Committing a batch: one statement, sent until the database answers.

use std::sync::Arc;

use tenon_base::StoreError;
use tenon_store::{Backoff, Batch, Durability, Fence, KvWrite, limits};

use crate::claims::ClaimProof;
use crate::runs::stored_status;
use crate::statement::Statement;
use crate::{PostgresStore, bigint};

/// The size limit of one blob, or of one batch with its key-value write. PostgreSQL sends no value of 1 GB,
/// and `pg_dump` doubles these values by asking for hex.
pub const MAX_BYTES: usize = 500_000_000;

impl PostgresStore {
    pub(crate) async fn commit(
        &self,
        run: &str,
        fence: Fence,
        seq: u64,
        batch: Batch,
    ) -> Result<(), StoreError> {
        let (claims, pool) = (&self.database.claims, &self.database.pool);
        let proof = claims.proof(&self.tenant, run, fence)?;
        limits::check_batch(run, seq, &batch)?;
        limits::check_length(
            "a batch",
            batch.entries.len() + batch.kv.as_ref().map_or(0, bytes_in),
            MAX_BYTES,
        )?;
        let (statement, mut backoff) = (Arc::new(statement(proof, seq, &batch).inline()), Backoff::default());
        let verdict = loop {
            match pool.attempt::<(String,)>(statement.clone()).await {
                Ok(mut rows) => break rows.pop().unwrap_or_default().0,
                Err(failure) if !failure.is_outage => return Err(failure.explain(&pool.address)),
                Err(failure) => backoff.wait(&failure.explain(&pool.address)).await,
            }
            claims.proof(&self.tenant, run, fence)?;
        };
        if let Some(digest) = verdict.strip_prefix("missing ") {
            return Err(StoreError::BlobMissing(digest.to_owned()));
        }
        match verdict.as_str() {
            "done" => {
                claims.note_batches(proof.token, seq + 1);
                Ok(())
            }
            "conflict" => Err(StoreError::KvConflict),
            // The caller knows of steps that the journal does not, so only a new claim can go on.
            "gap" if seq <= proof.batches => {
                claims.release(proof.token, None);
                Err(StoreError::Unavailable(format!(
                    "PostgreSQL crashed, and lost what run {run} had done since its last flush"
                )))
            }
            "fenced" => {
                claims.release(proof.token, None);
                Err(StoreError::Fenced(run.to_owned()))
            }
            _ => Err(StoreError::Fenced(run.to_owned())),
        }
    }
}

fn statement(proof: ClaimProof, seq: u64, batch: &Batch) -> Statement {
    let Batch { entries, summary, blobs, kv, durability, is_asleep: _ } = batch;
    // A crash of the database must not undo an accepted start or answer, or a value that another run has
    // read. Only this run would notice the gap.
    let is_flushed = *durability == Durability::Disk || summary.is_some() || kv.is_some();
    let begin = |sql| {
        let statement = Statement::new(sql).bind(proof.id).bind(proof.fence).bind(proof.token);
        statement.bind(bigint(seq)).bytes(Some(entries)).bind(is_flushed)
    };
    if summary.is_none() && blobs.is_empty() && kv.is_none() {
        return begin("SELECT tenon.append($1, $2, $3, $4, $5, $6)");
    }
    let summary = summary.as_ref();
    let statement = begin(
        "SELECT tenon.append_with($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)",
    )
    .bind(summary.map(|summary| summary.workflow.as_bytes()))
    .bind(summary.map(|summary| stored_status(summary.status)))
    .bind(summary.map(|summary| bigint(summary.started_ms)))
    .bind(summary.map(|summary| bigint(summary.updated_ms)))
    .bind(blobs.iter().map(String::as_bytes).collect::<Vec<_>>());
    bind_write(statement, kv.as_ref())
}

/// The last five arguments of `tenon.put` and of `tenon.append_with`.
pub fn bind_write(statement: Statement, write: Option<&KvWrite>) -> Statement {
    statement
        .bind(write.map(|write| write.scope.as_bytes()))
        .bind(write.map(|write| write.key.as_bytes()))
        .bind(write.is_some_and(|write| write.expected.is_some()))
        .bytes(write.and_then(|write| write.expected.as_ref()?.as_deref()))
        .bytes(write.and_then(|write| write.value.as_deref()))
}

/// The bytes of the new value and of the expected one.
pub fn bytes_in(write: &KvWrite) -> usize {
    write.value.iter().chain(write.expected.iter().flatten()).map(Vec::len).sum()
}
