//! The store in a local folder.
//!
//! A commit appends one checksummed record to a log, which any process may do. sled indexes the runs and the
//! key-value data, and applies the log's new records before it answers a query. Claims and blobs are in
//! files. `docs/store.md` describes the design.

mod backup;
mod blob_gc;
mod blobs;
mod bloom;
mod claims;
mod error;
mod files;
mod folder;
mod frame;
mod index;
mod inventory;
mod lock;
mod log;
mod log_file;
mod os;
mod packed;
mod prune;
mod queries;
mod record;
mod repair;
mod restored;
mod rows;
mod scan;
mod sizes;
mod sled_lock;
mod tenant;

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};
use tenon_base::{StoreError, lock};

use self::claims::HeldClaim;
use self::error::LocalError;
use self::folder::StoreDir;
pub use self::inventory::TenantInventory;
use self::log_file::LogView;
use self::prune::{PruneJob, RunSelection};
use self::tenant::TenantStore;
use crate::maintenance::{BLOCK_BYTES, Maintenance, Pruning, commit_bytes};
use crate::{
    Batch, BlobHead, Claim, Durability, Fence, KvWrite, Pruned, RunFilter, RunSummary, Store, StoreFuture,
};

/// The version of everything in the folder, and of backups.
const FORMAT_VERSION: u32 = 2;

/// One tenant's part of a store in a local folder, which any number of processes may share.
///
/// Operations need a tokio runtime of either flavour. Those that may wait run on its blocking threads.
pub struct LocalStore {
    tenant: Arc<TenantStore>,
    /// The claims that this handle holds, by fence.
    claims: Mutex<HashMap<u64, Arc<HeldClaim>>>,
    written: AtomicU64,
}

impl LocalStore {
    /// Does no I/O. The first claim, blob or restore creates the folder, which is private to the user. Until
    /// then, reads find nothing.
    pub fn open(dir: impl Into<PathBuf>, tenant: &str) -> Self {
        let dir = dir.into();
        let folder = StoreDir::at(std::path::absolute(&dir).unwrap_or(dir));
        Self {
            tenant: Arc::new(TenantStore::new(folder, tenant)),
            claims: Mutex::default(),
            written: 0.into(),
        }
    }

    /// Releases all claims, syncs what is not yet on the disk, and lets other processes have sled.
    ///
    /// Call this before exiting. Skipping it loses no commit, but later processes have more of the log to
    /// catch up on. The store may be used again afterwards.
    pub async fn close(&self) {
        lock(&self.claims).clear();
        let tenant = self.tenant.clone();
        let _ = tokio::task::spawn_blocking(move || tenant.close()).await;
    }

    /// Writes the whole store, with all its tenants and as of one moment, to a file, which is
    /// replaced only once the backup is complete. Others may use the store meanwhile. Overwritten and
    /// deleted values are left out, as are blobs without an owner.
    pub async fn backup(&self, file: &Path) -> Result<(), StoreError> {
        let file = file.to_owned();
        self.blocking(move |tenant| backup::backup(&tenant.folder, &file)).await
    }

    /// Fills the store from a backup, which is checked whole before anything is changed. Refuses a store in
    /// which any tenant has runs, claims or key-value data. Each run that can still be resumed gains
    /// [`RESTORED_ENTRY`](crate::RESTORED_ENTRY).
    pub async fn restore(&self, file: &Path) -> Result<(), StoreError> {
        let file = file.to_owned();
        self.blocking(move |tenant| backup::restore(&tenant.folder, &file)).await
    }

    /// Another tenant's part of the same store.
    pub fn of_tenant(&self, tenant: &str) -> Self {
        Self::open(&self.tenant.folder.dir, tenant)
    }

    /// A text that changes with any tenant's commit or pruning, or `None` if there is no store.
    pub async fn revision(&self) -> Result<Option<String>, StoreError> {
        self.blocking(|tenant| inventory::revision(&tenant.folder)).await
    }

    /// What each tenant holds. A tenant that has only blobs is found only if it is in `known`.
    pub async fn inventory(&self, known: &[String]) -> Result<BTreeMap<String, TenantInventory>, StoreError> {
        let known = [known, std::slice::from_ref(&self.tenant.name)].concat();
        self.blocking(move |tenant| inventory::inventory(&tenant.folder, known)).await
    }

    fn held(&self, run: &str, fence: Fence) -> Result<Arc<HeldClaim>, StoreError> {
        let held = lock(&self.claims).get(&fence.0).filter(|held| held.run == run).cloned();
        held.ok_or_else(|| StoreError::Fenced(run.to_owned()))
    }

    fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&TenantStore) -> error::Result<T> + Send + 'static,
    ) -> StoreFuture<'_, T> {
        Box::pin(async move {
            let tenant = self.tenant.clone();
            let joined = tokio::task::spawn_blocking(move || work(&tenant)).await;
            let outcome = joined.unwrap_or_else(|error| Err(LocalError::Io(error.into())));
            outcome.map_err(|fault| self.explain(fault))
        })
    }

    fn prune_own(&self, selection: RunSelection) -> StoreFuture<'_, Pruned> {
        let job = PruneJob {
            tenant: self.tenant.name.clone(),
            selection,
            spared: Default::default(),
            remember_until: Arc::new(|_| None),
        };
        self.blocking(move |tenant| prune::prune(&tenant.folder, &[job]))
    }

    /// Queued tasks hold no thread, and usually find that the previous sync covered them too.
    async fn sync_in_turn(&self, view: LogView) -> Result<(), StoreError> {
        let _guard = self.tenant.folder.syncing.lock().await;
        if view.is_synced() { Ok(()) } else { self.blocking(move |_| view.sync()).await }
    }

    fn explain(&self, fault: LocalError) -> StoreError {
        self.tenant.folder.explain(fault)
    }
}

impl Store for LocalStore {
    fn claim<'a>(&'a self, run: &'a str) -> StoreFuture<'a, Claim> {
        let run = run.to_owned();
        Box::pin(async move {
            // If this future is dropped, so is `held`, which releases the claim.
            let mut held = match self.tenant.try_claim(&run).map_err(|fault| self.explain(fault))? {
                Some(held) => held,
                None => self.blocking(move |tenant| tenant.claim(&run)).await?,
            };
            let claim = Claim {
                fence: held.fence,
                next_seq: *held.next_seq.get_mut(),
                is_remembered: held.is_remembered,
            };
            lock(&self.claims).insert(claim.fence.0, Arc::new(held));
            Ok(claim)
        })
    }

    fn renew<'a>(&'a self, run: &'a str, fence: Fence) -> StoreFuture<'a, Vec<Vec<u8>>> {
        Box::pin(async move { self.held(run, fence)?.messages().map_err(|fault| self.explain(fault)) })
    }

    fn append<'a>(
        &'a self,
        run: &'a str,
        fence: Fence,
        expected_seq: u64,
        batch: Batch,
    ) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let held = self.held(run, fence)?;
            let durability = batch.durability;
            self.written.fetch_add(commit_bytes(&batch.entries, batch.kv.as_ref()), Ordering::Relaxed);
            let quick =
                self.tenant.try_append(&held, expected_seq, &batch).map_err(|fault| self.explain(fault))?;
            let view = match quick {
                Some(view) => {
                    drop(held);
                    view
                }
                None => self.blocking(move |tenant| tenant.append(&held, expected_seq, &batch)).await?,
            };
            match durability {
                Durability::Process => Ok(()),
                // Switching threads takes as long as a sync on a fast disk, so a single run syncs in place.
                // Several runs still switch, since they then share their syncs.
                Durability::Disk if view.log.syncs_quickly() && lock(&self.claims).len() == 1 => {
                    view.sync().map_err(|fault| self.explain(fault))
                }
                Durability::Disk => self.sync_in_turn(view).await,
            }
        })
    }

    fn release(&self, run: &str, fence: Fence) {
        if let Ok(_last_reference) = self.held(run, fence) {
            lock(&self.claims).remove(&fence.0);
        }
    }

    fn sync_starts(&self) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let quick = self.tenant.folder.log.try_lock().map(|log| log.view());
            let view = match quick {
                Some(view) => view,
                None => self.blocking(|tenant| tenant.folder.log.view()).await?,
            };
            if view.is_synced() { Ok(()) } else { self.sync_in_turn(view).await }
        })
    }

    fn signal<'a>(&'a self, run: &'a str, message: Vec<u8>) -> StoreFuture<'a, bool> {
        let run = run.to_owned();
        self.blocking(move |tenant| tenant.signal(&run, &message))
    }

    fn journal_from<'a>(&'a self, run: &'a str, first_seq: u64) -> StoreFuture<'a, Vec<Vec<u8>>> {
        let run = run.to_owned();
        self.blocking(move |tenant| tenant.journal(&run, first_seq))
    }

    fn first_batch<'a>(&'a self, run: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        let run = run.to_owned();
        self.blocking(move |tenant| tenant.first_batch(&run))
    }

    fn summary<'a>(&'a self, run: &'a str) -> StoreFuture<'a, Option<RunSummary>> {
        let run = run.to_owned();
        self.blocking(move |tenant| tenant.summary(&run))
    }

    fn list<'a>(&'a self, filter: &'a RunFilter) -> StoreFuture<'a, Vec<RunSummary>> {
        let filter = filter.clone();
        self.blocking(move |tenant| tenant.list(&filter))
    }

    fn kv_get<'a>(&'a self, scope: &'a str, key: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        let (scope, key) = (scope.to_owned(), key.to_owned());
        self.blocking(move |tenant| {
            tenant.folder.query(|index, view| index.kv_get(view, &tenant.name, &scope, &key))
        })
    }

    fn kv_keys<'a>(
        &'a self,
        scope: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        let (scope, prefix, after) = (scope.to_owned(), prefix.to_owned(), after.map(str::to_owned));
        self.blocking(move |tenant| {
            tenant.folder.query(|index, _| {
                index.kv_scan(&tenant.name, &scope, (&prefix, after.as_deref(), limit), |key, _| Ok(key))
            })
        })
    }

    fn kv_entries<'a>(
        &'a self,
        scope: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, Vec<u8>)>> {
        let (scope, prefix, after) = (scope.to_owned(), prefix.to_owned(), after.map(str::to_owned));
        self.blocking(move |tenant| {
            tenant.folder.query(|index, view| {
                let entry = |key, row: &[u8]| Ok((key, queries::kv_value(view, row)?));
                index.kv_scan(&tenant.name, &scope, (&prefix, after.as_deref(), limit), entry)
            })
        })
    }

    fn kv_put(&self, write: KvWrite, durability: Durability) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            self.written.fetch_add(commit_bytes(&[], Some(&write)), Ordering::Relaxed);
            let view = self.blocking(move |tenant| tenant.kv_put(&write)).await?;
            if durability == Durability::Disk { self.sync_in_turn(view).await } else { Ok(()) }
        })
    }

    fn has_blob<'a>(&'a self, digest: &'a str) -> StoreFuture<'a, bool> {
        // While this handle holds a claim, the store's version is known to be readable.
        let is_in_use = !lock(&self.claims).is_empty();
        if is_in_use && self.tenant.blob_exists(digest).unwrap_or(false) {
            return Box::pin(std::future::ready(Ok(true)));
        }
        let digest = digest.to_owned();
        self.blocking(move |tenant| tenant.has_blob(&digest))
    }

    fn put_blob(&self, bytes: Vec<u8>) -> StoreFuture<'_, String> {
        self.written.fetch_add(BLOCK_BYTES.max(bytes.len() as u64), Ordering::Relaxed);
        self.blocking(move |tenant| tenant.put_blob(&bytes))
    }

    fn blob<'a>(&'a self, digest: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        let digest = digest.to_owned();
        self.blocking(move |tenant| tenant.blob(&digest))
    }

    fn blob_head<'a>(&'a self, digest: &'a str, length: usize) -> StoreFuture<'a, Option<BlobHead>> {
        let digest = digest.to_owned();
        self.blocking(move |tenant| tenant.blob_head(&digest, length))
    }

    fn prune<'a>(&'a self, filter: &'a RunFilter) -> StoreFuture<'a, Pruned> {
        self.prune_own(RunSelection::Matching(vec![filter.clone()]))
    }

    fn delete_runs<'a>(&'a self, runs: &'a [String]) -> StoreFuture<'a, Pruned> {
        self.prune_own(RunSelection::Named(runs.to_vec()))
    }

    fn find_runs<'a>(&'a self, bytes: &'a [u8]) -> StoreFuture<'a, Vec<String>> {
        let bytes = bytes.to_vec();
        self.blocking(move |tenant| tenant.find_runs(&bytes))
    }

    fn probe(&self) -> StoreFuture<'_, ()> {
        self.blocking(|tenant| tenant.folder.probe())
    }
}

impl Maintenance for LocalStore {
    /// One rewrite of the log serves all the tenants.
    fn prune_tenants(&self, prunings: Vec<Pruning>) -> StoreFuture<'_, Pruned> {
        let job = |Pruning { tenant, filters, spared, remember_until }| PruneJob {
            tenant,
            selection: RunSelection::Matching(filters),
            spared,
            remember_until,
        };
        let jobs: Vec<_> = prunings.into_iter().map(job).collect();
        self.blocking(move |tenant| prune::prune(&tenant.folder, &jobs))
    }

    fn erase(&self) -> StoreFuture<'_, Pruned> {
        self.prune_own(RunSelection::Everything)
    }

    fn contents(&self) -> StoreFuture<'_, TenantInventory> {
        Box::pin(async { Ok(self.inventory(&[]).await?.remove(&self.tenant.name).unwrap_or_default()) })
    }

    fn stored_bytes(&self) -> StoreFuture<'_, u64> {
        self.blocking(TenantStore::stored_bytes)
    }

    fn written_bytes(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }
}

/// Identifies a run by a fixed number of bytes, whatever text its id is.
fn run_digest(tenant: &str, run: &str) -> [u8; 32] {
    Sha256::digest(rows::run_key(tenant, run)).into()
}

/// A number that no other call, in any process, is likely to give.
fn random() -> u64 {
    RandomState::new().hash_one(())
}
