//! What keeps a store from growing for ever: pruning that remembers ids, and measuring and erasing a tenant.

use std::collections::HashSet;
use std::sync::Arc;

use crate::{KvWrite, Pruned, RunFilter, Store, StoreFuture, TenantInventory};

/// The scope whose keys are the ids of pruned runs. A value is the time after which pruning forgets the id, as
/// 20 digits of Unix milliseconds, so that values sort by time. This is a stored format.
pub const REMEMBERED_IDS: &str = "remembered-ids";

/// Gives the time, in Unix milliseconds, until which a pruned run's id is remembered. `None` forgets it at once.
pub type IdPolicy = Arc<dyn Fn(&str) -> Option<u64> + Send + Sync>;

/// What to prune of one tenant.
#[derive(Clone)]
pub struct Pruning {
    /// The tenant's name in the store.
    pub tenant: String,
    /// A run is deleted if any of these selects it.
    pub filters: Vec<RunFilter>,
    /// The ids of runs that stay even so.
    pub spared: HashSet<String>,
    /// Decides which ids [`Claim::is_remembered`](crate::Claim::is_remembered) reports afterwards.
    pub remember_until: IdPolicy,
}

/// The operations of a lasting store that no run needs.
pub trait Maintenance: Store {
    /// Does what [`Store::prune`] does, for any tenants of the same store. An id is remembered in the commit that
    /// deletes its run.
    fn prune_tenants(&self, prunings: Vec<Pruning>) -> StoreFuture<'_, Pruned>;

    /// Deletes all of this tenant's runs that are not claimed, all its key-value data, and the blobs that no
    /// remaining run owns.
    fn erase(&self) -> StoreFuture<'_, Pruned>;

    /// The tenant's key-value scopes and blobs.
    fn contents(&self) -> StoreFuture<'_, TenantInventory>;

    /// About how much of the disk the tenant takes. This may read the whole store.
    fn stored_bytes(&self) -> StoreFuture<'_, u64>;

    /// About how much this handle has added to [`Maintenance::stored_bytes`] so far. This costs nothing.
    fn written_bytes(&self) -> u64;
}

/// A value of [`REMEMBERED_IDS`].
pub fn encode_expiry(time_ms: u64) -> Vec<u8> {
    format!("{time_ms:020}").into_bytes()
}

/// What a store needs for a commit or a row, beside the content.
pub const ROW_BYTES: u64 = 100;
/// The least that a blob counts as, since a file takes a whole block.
pub const BLOCK_BYTES: u64 = 4096;

/// About what a commit adds to [`Maintenance::stored_bytes`].
pub fn commit_bytes(entries: &[u8], write: Option<&KvWrite>) -> u64 {
    let of_write = write.map_or(0, |write| write.key.len() + write.value.as_ref().map_or(0, Vec::len));
    ROW_BYTES + (entries.len() + of_write) as u64
}
