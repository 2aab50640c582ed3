//! Filling tables in bulk, and proving afterwards that they hold what was read.

use sha2::{Digest, Sha256};
use sqlx::PgConnection;

use crate::failure::PgError;

const ROWS_AT_ONCE: usize = 2000;
const BYTES_AT_ONCE: usize = 8 << 20;

/// Every column travels as bytes, and a number as its digits.
pub struct Table {
    name: &'static str,
    /// The statement that inserts rows. It takes one array for each column.
    insert: &'static str,
    /// The query that returns each stored row as an array of the same columns.
    read_back: &'static str,
}

pub const RUNS: Table = Table {
    name: "runs",
    insert: "INSERT INTO tenon.runs (tenant, run, workflow, status, started_ms, updated_ms, batches)
        SELECT tenant, run, workflow, encode(status, 'escape'), encode(started, 'escape')::bigint,
            encode(updated, 'escape')::bigint, encode(batches, 'escape')::bigint
        FROM unnest($1, $2, $3, $4, $5, $6, $7) AS new (tenant, run, workflow, status, started, updated, batches)",
    read_back: "SELECT ARRAY[tenant, run, workflow, status::bytea, started_ms::text::bytea,
        updated_ms::text::bytea, batches::text::bytea] FROM tenon.runs",
};

pub const BATCHES: Table = Table {
    name: "journals",
    insert: "INSERT INTO tenon.batches
        SELECT (SELECT id FROM tenon.runs WHERE (run, tenant) = (new.run, new.tenant)),
            encode(seq, 'escape')::bigint, entries
        FROM unnest($1, $2, $3, $4) AS new (tenant, run, seq, entries)",
    read_back: "SELECT ARRAY[tenant, runs.run, seq::text::bytea, entries]
        FROM tenon.batches JOIN tenon.runs ON id = batches.run",
};

pub const KV: Table = Table {
    name: "key-value data",
    insert: "INSERT INTO tenon.kv SELECT * FROM unnest($1, $2, $3, $4)",
    read_back: "SELECT ARRAY[tenant, scope, key, value] FROM tenon.kv",
};

pub const BLOBS: Table = Table {
    name: "blobs",
    insert: "INSERT INTO tenon.blobs (tenant, digest, content) SELECT * FROM unnest($1, $2, $3)",
    read_back: "SELECT ARRAY[tenant, digest, content] FROM tenon.blobs",
};

pub const NEEDS: Table = Table {
    name: "runs' blobs",
    insert: "INSERT INTO tenon.needs
        SELECT (SELECT id FROM tenon.runs WHERE (run, tenant) = (new.run, new.tenant)),
            (SELECT id FROM tenon.blobs WHERE (digest, tenant) = (new.digest, new.tenant))
        FROM unnest($1, $2, $3) AS new (tenant, run, digest)",
    read_back: "SELECT ARRAY[runs.tenant, runs.run, digest]
        FROM tenon.needs JOIN tenon.runs ON runs.id = needs.run JOIN tenon.blobs ON blobs.id = blob",
};

pub struct BulkLoader {
    table: Table,
    columns: Vec<Vec<Vec<u8>>>,
    bytes: usize,
    pub rows: u64,
    /// The sum of 64 bits of each row's hash, which does not depend on their order.
    checksum: i128,
}

impl BulkLoader {
    pub fn new(table: Table) -> Self {
        Self { table, columns: Vec::new(), bytes: 0, rows: 0, checksum: 0 }
    }

    /// Buffers a row, and returns whether the buffer is full.
    pub fn add(&mut self, row: &[&[u8]]) -> bool {
        self.columns.resize(row.len(), Vec::new());
        let mut hash = Sha256::new();
        for (column, value) in self.columns.iter_mut().zip(row) {
            hash.update(Sha256::digest(value));
            column.push(value.to_vec());
            self.bytes += value.len();
        }
        let first = *hash.finalize().first_chunk().expect("a digest has 32 bytes");
        self.checksum += i128::from(i64::from_be_bytes(first));
        self.rows += 1;
        self.bytes >= BYTES_AT_ONCE || self.columns[0].len() >= ROWS_AT_ONCE
    }

    pub async fn send(&mut self, connection: &mut PgConnection) -> Result<(), PgError> {
        if !self.columns.is_empty() {
            let insert = self
                .columns
                .drain(..)
                .fold(sqlx::query(self.table.insert), |query, column| query.bind(column));
            insert.execute(connection).await?;
            self.bytes = 0;
        }
        Ok(())
    }

    /// Compares the table's count and hash of rows with those of the rows that were sent.
    pub async fn verify(&self, connection: &mut PgConnection) -> Result<(), PgError> {
        let sql = format!(
            "SELECT count(*), coalesce(sum(('x' || left(encode(hash, 'hex'), 16))::bit(64)::bigint), 0)::text
             FROM ({}) AS stored (columns), LATERAL (
                 SELECT sha256(string_agg(sha256(value), '' ORDER BY place)) AS hash
                 FROM unnest(columns) WITH ORDINALITY AS parts (value, place)) AS hashed",
            self.table.read_back
        );
        let stored: (i64, String) = sqlx::query_as(&sql).fetch_one(connection).await?;
        if stored != (self.rows.cast_signed(), self.checksum.to_string()) {
            let cause = format!("its copy of the {} differs from the local store", self.table.name);
            return Err(PgError::permanent(cause, "nothing was moved, so try again"));
        }
        Ok(())
    }
}
