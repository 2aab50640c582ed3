//! A [`Store`] in memory, for `tenon test`. The engine's own tests also make it crash at a chosen commit.
//!
//! The store keeps journals, key-value data and blobs. It cannot list, search or prune runs.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use tenon_base::{StoreError, digest, lock};

use crate::{Batch, Claim, Durability, Fence, KvWrite, Pruned, RunFilter, RunSummary, Store, StoreFuture};

/// A store that ends with its process.
#[derive(Default)]
pub struct MemoryStore(Mutex<MemoryContents>);

/// The moment at which the process dies. Commits are numbered from 0, over the store's whole life.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Crash {
    /// The commit is lost.
    BeforeCommit(usize),
    /// The commit is stored, but the process does not live to act on it.
    AfterCommit(usize),
}

#[derive(Default)]
struct MemoryContents {
    runs: HashMap<String, MemoryRun>,
    kv: BTreeMap<(String, String), Vec<u8>>,
    blobs: HashMap<String, Arc<[u8]>>,
    last_fence: u64,
    commits: usize,
    planned_crash: Option<Crash>,
    has_crashed: bool,
}

#[derive(Default)]
struct MemoryRun {
    batches: Vec<Vec<u8>>,
    /// The number of batches that would survive a power failure.
    synced: usize,
    summary: Option<RunSummary>,
    /// The present claim, with the signals that wait for its holder.
    claim: Option<(Fence, Vec<Vec<u8>>)>,
}

impl MemoryStore {
    /// A store that has this one's blobs, without a copy of their bytes, and nothing else.
    pub fn with_same_blobs(&self) -> Self {
        Self(MemoryContents { blobs: lock(&self.0).blobs.clone(), ..MemoryContents::default() }.into())
    }

    /// Makes the store crash at this moment.
    pub fn plan_crash(&self, crash: Crash) {
        lock(&self.0).planned_crash = Some(crash);
    }

    /// Makes every operation fail until [`MemoryStore::restart`], so that nothing more is stored.
    pub fn crash(&self) {
        lock(&self.0).has_crashed = true;
    }

    /// Whether the store has crashed, and not been restarted.
    pub fn has_crashed(&self) -> bool {
        lock(&self.0).has_crashed
    }

    /// Ends a crash, and with it every claim.
    pub fn restart(&self) {
        let mut contents = lock(&self.0);
        contents.has_crashed = false;
        contents.runs.values_mut().for_each(|run| run.claim = None);
    }

    /// Drops the batches that no sync has covered, as a power failure may.
    pub fn lose_unsynced_batches(&self) {
        lock(&self.0).runs.values_mut().for_each(|run| run.batches.truncate(run.synced));
    }

    fn with<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&mut MemoryContents) -> Result<T, StoreError>,
    ) -> StoreFuture<'_, T> {
        let contents = &mut *lock(&self.0);
        Box::pin(std::future::ready(contents.check_alive().and_then(|()| operation(contents))))
    }
}

impl MemoryContents {
    fn check_alive(&self) -> Result<(), StoreError> {
        if self.has_crashed { Err(StoreError::Unavailable("the process has died".into())) } else { Ok(()) }
    }

    fn reach(&mut self, moment: Crash) -> Result<(), StoreError> {
        self.has_crashed = self.planned_crash.take_if(|planned| *planned == moment).is_some();
        self.check_alive()
    }

    fn claimed(&mut self, id: &str, fence: Fence) -> Result<&mut MemoryRun, StoreError> {
        let is_held = |run: &&mut MemoryRun| run.claim.as_ref().is_some_and(|(held, _)| *held == fence);
        self.runs.get_mut(id).filter(is_held).ok_or_else(|| StoreError::Fenced(id.into()))
    }

    fn write(&mut self, KvWrite { scope, key, expected, value }: KvWrite) -> Result<(), StoreError> {
        let key = (scope, key);
        if expected.is_some_and(|expected| expected.as_ref() != self.kv.get(&key)) {
            return Err(StoreError::KvConflict);
        }
        match value {
            Some(value) => self.kv.insert(key, value),
            None => self.kv.remove(&key),
        };
        Ok(())
    }
}

impl Store for MemoryStore {
    fn claim<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Claim> {
        self.with(|contents| {
            contents.last_fence += 1;
            let (fence, run) = (Fence(contents.last_fence), contents.runs.entry(id.into()).or_default());
            if run.claim.is_some() {
                return Err(StoreError::Busy { run: id.into(), holder: "this process".into() });
            }
            run.claim = Some((fence, Vec::new()));
            Ok(Claim { fence, next_seq: run.batches.len() as u64, is_remembered: false })
        })
    }

    fn renew<'a>(&'a self, id: &'a str, fence: Fence) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.with(|contents| {
            let claim = contents.claimed(id, fence)?.claim.as_mut();
            Ok(claim.map(|(_, signals)| std::mem::take(signals)).unwrap_or_default())
        })
    }

    fn append<'a>(&'a self, id: &'a str, fence: Fence, seq: u64, batch: Batch) -> StoreFuture<'a, ()> {
        self.with(|contents| {
            let batches = &contents.claimed(id, fence)?.batches;
            if seq != batches.len() as u64 {
                let is_repeat = seq + 1 == batches.len() as u64 && batches.last() == Some(&batch.entries);
                return if is_repeat { Ok(()) } else { Err(StoreError::Fenced(id.into())) };
            }
            let commit = contents.commits;
            contents.commits += 1;
            contents.reach(Crash::BeforeCommit(commit))?;
            batch.kv.map_or(Ok(()), |write| contents.write(write))?;
            let run = contents.claimed(id, fence)?;
            run.batches.push(batch.entries);
            run.summary = batch.summary.or(run.summary.take());
            if batch.durability == Durability::Disk {
                run.synced = run.batches.len();
            }
            contents.reach(Crash::AfterCommit(commit))
        })
    }

    fn release(&self, id: &str, fence: Fence) {
        if let Ok(run) = lock(&self.0).claimed(id, fence) {
            run.claim = None;
        }
    }

    fn signal<'a>(&'a self, id: &'a str, message: Vec<u8>) -> StoreFuture<'a, bool> {
        self.with(|contents| {
            let claim = contents.runs.get_mut(id).and_then(|run| run.claim.as_mut());
            Ok(claim.map(|(_, signals)| signals.push(message)).is_some())
        })
    }

    fn journal_from<'a>(&'a self, id: &'a str, first_seq: u64) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.with(|contents| {
            let batches = contents.runs.get(id).into_iter().flat_map(|run| &run.batches);
            Ok(batches.skip(first_seq as usize).cloned().collect())
        })
    }

    fn summary<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<RunSummary>> {
        self.with(|contents| Ok(contents.runs.get(id).and_then(|run| run.summary.clone())))
    }

    fn kv_get<'a>(&'a self, scope: &'a str, key: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        self.with(|contents| Ok(contents.kv.get(&(scope.into(), key.into())).cloned()))
    }

    fn kv_keys<'a>(
        &'a self,
        scope: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        let entries = self.kv_entries(scope, prefix, after, limit);
        Box::pin(async { Ok(entries.await?.into_iter().map(|(key, _)| key).collect()) })
    }

    fn kv_entries<'a>(
        &'a self,
        scope: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, Vec<u8>)>> {
        self.with(|contents| {
            let matching = contents.kv.iter().filter(|((own_scope, key), _)| {
                own_scope == scope && key.starts_with(prefix) && Some(key.as_str()) > after
            });
            Ok(matching.take(limit).map(|((_, key), value)| (key.clone(), value.clone())).collect())
        })
    }

    fn kv_put(&self, write: KvWrite, _: Durability) -> StoreFuture<'_, ()> {
        self.with(|contents| contents.write(write))
    }

    fn has_blob<'a>(&'a self, digest: &'a str) -> StoreFuture<'a, bool> {
        self.with(|contents| Ok(contents.blobs.contains_key(digest)))
    }

    fn put_blob(&self, bytes: Vec<u8>) -> StoreFuture<'_, String> {
        self.with(|contents| {
            let digest = digest(&bytes);
            contents.blobs.insert(digest.clone(), bytes.into());
            Ok(digest)
        })
    }

    fn blob<'a>(&'a self, digest: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        self.with(|contents| Ok(contents.blobs.get(digest).map(|bytes| bytes.to_vec())))
    }

    fn list<'a>(&'a self, _: &'a RunFilter) -> StoreFuture<'a, Vec<RunSummary>> {
        unsupported()
    }

    fn prune<'a>(&'a self, _: &'a RunFilter) -> StoreFuture<'a, Pruned> {
        unsupported()
    }

    fn delete_runs<'a>(&'a self, _: &'a [String]) -> StoreFuture<'a, Pruned> {
        unsupported()
    }

    fn find_runs<'a>(&'a self, _: &'a [u8]) -> StoreFuture<'a, Vec<String>> {
        unsupported()
    }
}

fn unsupported<T: Send + 'static>() -> StoreFuture<'static, T> {
    let error = StoreError::Unavailable("a store in memory finds runs only by their ids".into());
    Box::pin(std::future::ready(Err(error)))
}
