//! The submissions of one workspace. The store holds them, and this module keeps a recent copy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use serde::de::IgnoredAny;
use tenon_access::TenantGrant;
use tenon_base::{StoreError, digest, lock};
use tenon_quota::{DefinitionAccount, RateLimiter, Turns};
use tenon_store::{Durability, KvWrite, Store};

/// The folders of submitted components and of a tenant's grants.
pub const COMPONENTS: &str = "components";
pub const GRANTS: &str = "grants";
/// The folder of a tenant's connections.
pub const CONNECTIONS: &str = "connections";

/// The store's scope for submissions. Its keys, `FOLDER/NAME` and `VERSION`, are a stored format.
const SCOPE: &str = "submissions";
/// The key that gets a new value after each change.
const VERSION: &str = "version";
/// How long another process's change may go unseen.
pub(crate) const FRESH_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct SubmissionStore {
    snapshot: Mutex<Arc<Snapshot>>,
    /// When the store was last read.
    checked: Mutex<Option<Instant>>,
    /// A lock that is held while the store is read or written.
    access: Arc<tokio::sync::Mutex<()>>,
    /// A lock that is held while a submission is checked and stored, so that a workspace compiles one thing at
    /// a time.
    pub write_lock: tokio::sync::Mutex<()>,
    pub rate: RateLimiter,
    pub memory: Arc<DefinitionAccount>,
    pub turns: Turns,
}

/// All submissions at one moment.
#[derive(Clone, Default)]
pub struct Snapshot {
    version: Option<Vec<u8>>,
    /// The files, by `FOLDER/NAME`.
    items: BTreeMap<String, SubmittedFile>,
}

#[derive(Clone)]
pub struct SubmittedFile {
    pub bytes: Arc<[u8]>,
    pub digest: String,
    pub extension: &'static str,
    /// Looking for an unknown name needs the aliases of all files, so each file is parsed for them only once.
    pub(crate) aliases: Arc<OnceLock<Vec<String>>>,
}

impl SubmittedFile {
    pub fn new(bytes: Arc<[u8]>) -> Self {
        let extension = match &*bytes {
            [b'\0', b'a', b's', b'm', ..] => "wasm",
            text if serde_json::from_slice::<IgnoredAny>(text).is_ok() => "json",
            _ => "yaml",
        };
        Self { digest: digest(&bytes), extension, bytes, aliases: Arc::default() }
    }

    /// The version, which equals the version of a project's file with the same content.
    pub fn version(&self) -> &str {
        &self.digest[..32]
    }
}

impl Snapshot {
    pub fn get(&self, folder: &str, name: &str) -> Option<&SubmittedFile> {
        self.items.get(&key_of(folder, name))
    }

    /// The names in a folder, in order.
    pub fn list(&self, folder: &str) -> impl Iterator<Item = (&str, &SubmittedFile)> {
        let prefix = key_of(folder, "");
        let from_there = self.items.range(prefix.clone()..);
        from_there.map_while(move |(key, item)| Some((key.strip_prefix(&prefix)?, item)))
    }

    /// The tenant's grants. A grant that this release cannot read grants nothing.
    pub fn grants(&self) -> impl Iterator<Item = (&str, TenantGrant)> {
        self.list(GRANTS).filter_map(|(name, item)| {
            let grant =
                serde_json::from_slice(&item.bytes).ok().and_then(|json| TenantGrant::read(&json).ok());
            if grant.is_none() {
                tenon_base::throttled!(tracing::warn!(
                    grant = name,
                    "a tenant's grant cannot be read, so it grants nothing"
                ));
            }
            Some((name, grant?))
        })
    }

    /// The number of files, and their total bytes.
    pub fn size(&self) -> (usize, usize) {
        (self.items.len(), self.items.values().map(|item| item.bytes.len()).sum())
    }

    /// The `FOLDER/NAME` of each file that differs between the two snapshots.
    pub fn differences(&self, other: &Self) -> BTreeSet<String> {
        let differs = |key: &&String| {
            self.items.get(*key).map(|item| &item.digest) != other.items.get(*key).map(|item| &item.digest)
        };
        self.items.keys().chain(other.items.keys()).filter(differs).cloned().collect()
    }

    /// The snapshot as it would be after one file is replaced or removed.
    pub fn with(&self, folder: &str, name: &str, item: Option<SubmittedFile>) -> Self {
        let mut changed = self.clone();
        changed.items.remove(&key_of(folder, name));
        changed.items.extend(item.map(|item| (key_of(folder, name), item)));
        changed
    }
}

impl SubmissionStore {
    pub fn snapshot(&self) -> Arc<Snapshot> {
        lock(&self.snapshot).clone()
    }

    /// Does work that may read submitted definitions, in [`Turns`] if there are any.
    pub async fn in_turn<T>(&self, work: BoxFuture<'_, T>) -> T {
        if self.snapshot().items.is_empty() { work.await } else { self.turns.run(work).await }
    }

    /// A copy that is half as old as it may be is renewed in the background, so that steady requests never wait.
    pub async fn refresh(self: &Arc<Self>, store: &Arc<dyn Store>) -> Result<(), StoreError> {
        let is_older_than = |age| lock(&self.checked).is_none_or(|checked| checked.elapsed() > age);
        if is_older_than(FRESH_FOR) {
            let _reading = self.access.lock().await;
            if is_older_than(FRESH_FOR) {
                self.renew(&**store).await?;
            }
        } else if is_older_than(FRESH_FOR / 2)
            && let Ok(reading) = self.access.clone().try_lock_owned()
        {
            let (submissions, store) = (self.clone(), store.clone());
            // After a failure the copy grows old, and a caller then meets the error itself.
            tokio::spawn(async move { drop((submissions.renew(&*store).await, reading)) });
        }
        Ok(())
    }

    async fn renew(&self, store: &dyn Store) -> Result<(), StoreError> {
        self.read(store).await.map(|()| *lock(&self.checked) = Some(Instant::now()))
    }

    /// Reads the snapshot from the store, however recent the cached copy is.
    pub async fn reload(&self, store: &dyn Store) -> Result<Arc<Snapshot>, StoreError> {
        let _reading = self.access.lock().await;
        self.read(store).await.map(|()| self.snapshot())
    }

    /// Replaces or removes one file, and returns once the change is on the disk.
    pub async fn change(
        &self,
        store: &dyn Store,
        folder: &str,
        name: &str,
        item: Option<SubmittedFile>,
    ) -> Result<(), StoreError> {
        let (_writing, before) = (self.access.lock().await, self.snapshot());
        let write = |key: String, expected, value| KvWrite { scope: SCOPE.to_owned(), key, expected, value };
        let value = item.as_ref().map(|item| item.bytes.to_vec());
        store.kv_put(write(key_of(folder, name), None, value), Durability::Process).await?;
        let version = Some(tenon_base::new_id().into_bytes());
        let publish =
            |expected| store.kv_put(write(VERSION.to_owned(), expected, version.clone()), Durability::Disk);
        match publish(Some(before.version.clone())).await {
            Ok(()) => *lock(&self.snapshot) = Snapshot { version, ..before.with(folder, name, item) }.into(),
            // Another process has changed something too.
            Err(StoreError::KvConflict | StoreError::Damaged(_)) => {
                publish(None).await?;
                self.read(store).await?;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// The version is read first, so that a copy is never taken for newer than it is.
    async fn read(&self, store: &dyn Store) -> Result<(), StoreError> {
        let version = store.kv_get_lossy(SCOPE, VERSION).await?;
        if version != self.snapshot().version {
            // The read is lossy, so that a damaged submission fails alone and can be replaced.
            let entries = store.kv_entries_lossy(SCOPE, "", None, usize::MAX).await?.into_iter();
            let items = entries.filter(|(key, _)| key != VERSION);
            let items = items.map(|(key, bytes)| (key, SubmittedFile::new(bytes.into()))).collect();
            *lock(&self.snapshot) = Snapshot { version, items }.into();
        }
        Ok(())
    }
}

fn key_of(folder: &str, name: &str) -> String {
    format!("{folder}/{name}")
}
