//! Pruning several tenants, and measuring and erasing one.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use tenon_base::StoreError;
use tenon_store::maintenance::{BLOCK_BYTES, ROW_BYTES};
use tenon_store::{Maintenance, Pruned, Pruning, RunFilter, StoreFuture, TenantInventory};

use crate::runs::forget_ids;
use crate::{PostgresStore, bigint, text};

impl Maintenance for PostgresStore {
    /// A failure for one tenant does not keep the others from being pruned.
    fn prune_tenants(&self, prunings: Vec<Pruning>) -> StoreFuture<'_, Pruned> {
        self.pending(async move {
            let (mut total, mut failure) = (Pruned::default(), None);
            for Pruning { tenant, filters, spared, remember_until } in prunings {
                match self.database.store(&tenant).remove_matching(&filters, &spared, &remember_until).await {
                    Ok(Pruned { runs, bytes }) => {
                        total = Pruned { runs: total.runs + runs, bytes: total.bytes + bytes };
                    }
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
            failure.map_or(Ok(total), Err)
        })
    }

    fn erase(&self) -> StoreFuture<'_, Pruned> {
        self.pending(async move {
            let statement = self.statement(
                "WITH gone AS (DELETE FROM tenon.kv WHERE tenant = $1 RETURNING octet_length(value) AS size),
                 released AS (UPDATE tenon.blobs SET leased_ms = NULL WHERE tenant = $1)
                 SELECT coalesce(sum(size), 0)::bigint FROM gone",
            );
            let of_values: i64 = self.database.pool.value(statement.scanning()).await?;
            let pruned =
                self.remove_matching(&[RunFilter::default()], &Default::default(), &forget_ids()).await?;
            Ok(Pruned { bytes: pruned.bytes + of_values.cast_unsigned(), ..pruned })
        })
    }

    fn contents(&self) -> StoreFuture<'_, TenantInventory> {
        self.pending(async move {
            let scopes = self.names("SELECT DISTINCT scope FROM tenon.kv WHERE tenant = $1").await?;
            let blobs = self.names("SELECT digest FROM tenon.blobs WHERE tenant = $1").await?;
            Ok(TenantInventory { scopes, blobs, ..TenantInventory::default() })
        })
    }

    /// `octet_length` reads only a value's header, and gives its size before compression.
    fn stored_bytes(&self) -> StoreFuture<'_, u64> {
        self.pending(async move {
            let statement = self.statement(
                "SELECT coalesce(sum(size), 0)::bigint FROM (
                     SELECT octet_length(entries) + $2 FROM tenon.runs JOIN tenon.batches ON batches.run = id
                     WHERE tenant = $1
                     UNION ALL SELECT octet_length(key) + octet_length(value) + $2 FROM tenon.kv WHERE tenant = $1
                     UNION ALL SELECT greatest(octet_length(content), $3) FROM tenon.blobs WHERE tenant = $1
                 ) AS sizes (size)",
            );
            let statement = statement.bind(bigint(ROW_BYTES)).bind(bigint(BLOCK_BYTES)).in_bulk();
            Ok(self.database.pool.value::<i64>(statement).await?.cast_unsigned())
        })
    }

    fn written_bytes(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }
}

impl PostgresStore {
    async fn names(&self, sql: &'static str) -> Result<BTreeSet<String>, StoreError> {
        let rows = self.database.pool.rows(self.statement(sql).scanning()).await?;
        Ok(rows.into_iter().map(|(name,)| text(name)).collect())
    }
}
