//! Stores in temporary folders, and short ways to fill them.

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tenon_base::StoreError;
use tenon_postgres::{Database, Options};
use tenon_store::{Batch, KvWrite, LocalStore, RunFilter, RunSummary, Status, Store};

pub const TENANT: &str = "acme";
pub const SCOPE: &str = "tool";

/// A temporary folder for a store, which does not exist until it is written to.
pub struct TempStore {
    pub root: TempDir,
    pub dir: PathBuf,
}

impl TempStore {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        Self { dir: root.path().join("store"), root }
    }

    pub fn open(&self) -> LocalStore {
        LocalStore::open(&self.dir, TENANT)
    }

    /// Copies the files to another path, for which this process has no cached state.
    pub fn copy(&self) -> Self {
        let copy = Self::new();
        for file in files_under(&self.dir) {
            let target = copy.dir.join(file.strip_prefix(&self.dir).unwrap());
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::copy(file, target).unwrap();
        }
        copy
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.dir.join(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.dir.join(name), bytes).unwrap();
    }

    pub fn size(&self) -> u64 {
        files_under(&self.dir).iter().map(|file| file.metadata().unwrap().len()).sum()
    }
}

/// Opens a database as a separate process would, with its own connections and claims.
pub fn process(url: &str, lease_seconds: u16) -> Database {
    Database::open(url, Options { lease_seconds, ..Options::default() }).unwrap()
}

pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

pub fn summary(run: &str, status: Status, time_ms: u64) -> RunSummary {
    RunSummary {
        run_id: run.into(),
        workflow: "triage".into(),
        status,
        started_ms: time_ms,
        updated_ms: time_ms,
    }
}

pub fn now_ms() -> u64 {
    tenon_store::limits::unix_ms(std::time::SystemTime::now())
}

pub fn entries(bytes: impl Into<Vec<u8>>) -> Batch {
    Batch { entries: bytes.into(), ..Batch::default() }
}

/// A batch that sets the run's status, and whose entries are the run's id.
pub fn status_batch(run: &str, status: Status) -> Batch {
    status_batch_with(run, status, run)
}

pub fn status_batch_with(run: &str, status: Status, bytes: impl Into<Vec<u8>>) -> Batch {
    Batch { summary: Some(summary(run, status, 1)), ..entries(bytes) }
}

pub fn set(key: &str, value: impl Into<Vec<u8>>) -> KvWrite {
    KvWrite { scope: SCOPE.into(), key: key.into(), expected: None, value: Some(value.into()) }
}

/// Claims a run, appends one batch and releases it.
pub async fn commit(store: &dyn Store, run: &str, batch: Batch) -> Result<(), StoreError> {
    let claim = store.claim(run).await?;
    let outcome = store.append(run, claim.fence, claim.next_seq, batch).await;
    store.release(run, claim.fence);
    outcome
}

pub async fn listed(store: &dyn Store, filter: RunFilter) -> Vec<String> {
    store.list(&filter).await.unwrap().into_iter().map(|run| run.run_id).collect()
}

pub async fn status(store: &dyn Store, run: &str) -> Option<Status> {
    store.summary(run).await.unwrap().map(|summary| summary.status)
}

pub fn only(status: Status) -> RunFilter {
    RunFilter { statuses: vec![status], ..RunFilter::default() }
}

#[track_caller]
pub fn assert_fails<T: Debug>(outcome: Result<T, StoreError>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "expected {words:?} in {message:?}");
}
