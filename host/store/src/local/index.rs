//! The sled database, and how the log's records are applied to it.
//!
//! Durability never depends on sled. Each change to sled also records how much of the log has been applied,
//! so whatever a crash takes from sled is applied again.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::error::{LocalError, Result};
use super::files;
use super::lock::{STALL_TIMEOUT, acquired};
use super::log_file::{LogView, START};
use super::packed::{self, RowChanges};
use super::record::{LogRecord, StoredSummary};
use super::rows::{self, KvRow, MAX_INLINE_VALUE, RunRow};

const CACHE_BYTES: u64 = 8 << 20;
/// Bounds the memory that a long stretch of the log takes while it is applied.
const ROWS_PER_COMMIT: usize = 50_000;
/// This key sorts before every chunk of rows.
const PROGRESS_KEY: &[u8] = &[0];

pub struct SledIndex {
    pub tree: sled::Db,
    applied: LogPosition,
}

/// How much of which log has been applied.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct LogPosition {
    log_id: u64,
    end: u64,
    /// The offset and checksum of the last record.
    last: Option<(u64, u32)>,
}

impl SledIndex {
    /// Opens sled, and checks that it reflects a prefix of this log. The caller holds sled's lock.
    pub fn open(dir: &Path, view: &LogView) -> Result<Self> {
        let path = dir.join(files::SLED);
        await_previous_handle(&path)?;
        // A kill during an earlier open leaves these half written, and sled would load one as its snapshot.
        for file in files::children(&path)? {
            if file.extension().is_some_and(|extension| extension == "generating") {
                fs::remove_file(file)?;
            }
        }
        let tree = sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None).open()?;
        let applied = match tree.get(PROGRESS_KEY)? {
            Some(bytes) => rows::decode(&bytes)?,
            None if tree.first()?.is_some() => {
                return Err(LocalError::Index("it does not say how much of the log it holds".into()));
            }
            None => LogPosition { log_id: view.log.id, end: START, last: None },
        };
        // After a loss of power, sled may know of records that the log had not synced.
        let is_ahead = |(offset, checksum)| view.checksum_at(offset).map(|found| found != Some(checksum));
        if applied.log_id != view.log.id || applied.last.map_or(Ok(false), is_ahead)? {
            return Err(LocalError::Index("it does not match the log".into()));
        }
        Ok(Self { tree, applied })
    }

    /// Builds the database of a log that is yet to be installed, in a temporary folder of the store.
    pub fn build_temp(dir: &Path, view: &LogView) -> Result<TempDir> {
        let temp = TempDir::with_prefix_in(files::REWRITE_PREFIX, dir.join(files::TEMPORARY))?;
        let mut index = Self::open(temp.path(), view)?;
        index.catch_up(view)?;
        index.tree.flush()?;
        drop(index);
        await_previous_handle(&temp.path().join(files::SLED))?;
        Ok(temp)
    }

    /// Deletes sled's files. The caller holds sled's lock and has closed it.
    pub fn discard(dir: &Path) -> Result<()> {
        // The folder is moved first, so that a kill cannot leave half a database in place.
        let trash = tempfile::tempdir_in(dir.join(files::TEMPORARY))?;
        files::if_present(fs::rename(dir.join(files::SLED), trash.path().join(files::SLED)))?;
        Ok(trash.close()?)
    }

    /// How many bytes of the view are yet to be applied.
    pub fn backlog(&self, view: &LogView) -> u64 {
        view.end.saturating_sub(self.applied.end)
    }

    /// Applies the records that sled has not seen.
    pub fn catch_up(&mut self, view: &LogView) -> Result<()> {
        if self.applied.log_id != view.log.id {
            return Err(LocalError::Index("it does not match the log".into()));
        }
        if self.backlog(view) == 0 {
            return Ok(());
        }
        let mut update = Update::default();
        let mut applied = self.applied;
        view.scan(applied.end, |offset, frame, record| {
            if update.changes.len() >= ROWS_PER_COMMIT {
                self.commit(std::mem::take(&mut update), applied)?;
            }
            applied.end = offset + frame.bytes.len() as u64;
            applied.last = Some((offset, frame.checksum()));
            update.add(self, offset, record)
        })?;
        self.commit(update, applied)
    }

    fn commit(&mut self, update: Update, applied: LogPosition) -> Result<()> {
        let mut batch = packed::rewrite(&self.tree, update.into_changes())?;
        batch.insert(PROGRESS_KEY, rows::encode(&applied));
        self.tree.apply_batch(batch)?;
        self.applied = applied;
        Ok(())
    }
}

/// sled's threads can hold its own file lock for a moment after the database is dropped.
fn await_previous_handle(path: &Path) -> Result<()> {
    let Some(file) = files::if_present(File::open(path.join("db")))? else { return Ok(()) };
    for _ in 0..STALL_TIMEOUT.as_millis() {
        if acquired(file.try_lock())? {
            return Ok(file.unlock()?);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Err(LocalError::unavailable(format!("another program has {} open; end it and try again", path.display())))
}

/// The combined changes of several records. Each run's rows are written once.
#[derive(Default)]
struct Update {
    changes: RowChanges,
    runs: HashMap<Vec<u8>, RunUpdate>,
}

struct RunUpdate {
    tenant: String,
    run: String,
    listed_as: Option<StoredSummary>,
    row: RunRow,
}

impl Update {
    fn add(&mut self, index: &SledIndex, offset: u64, record: LogRecord) -> Result<()> {
        let LogRecord { tenant, batch, kv, is_damaged } = record;
        if let Some(change) = kv {
            let inline = change.value.filter(|value| value.0.len() <= MAX_INLINE_VALUE && !is_damaged);
            let row = change.value.map(|_| rows::encode(&KvRow { offset, inline }));
            self.changes.insert(rows::kv_key(tenant, change.scope, change.key), row);
        }
        let Some(batch) = batch else { return Ok(()) };
        let out_of_order =
            || LocalError::Index(format!("batch {} of run {} is out of order", batch.seq, batch.run));
        let key = rows::run_key(tenant, batch.run);
        self.changes.insert(rows::batch_key(&key, batch.seq), Some(rows::encode(&offset)));
        let update = match self.runs.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let stored = if batch.seq == 0 { None } else { index.run(tenant, batch.run)? };
                let listed_as = stored.as_ref().map(|row| row.summary.clone());
                let new = || Some(RunRow { summary: batch.summary.clone()?, batches: 0 });
                let row = stored.or_else(new).ok_or_else(out_of_order)?;
                entry.insert(RunUpdate { tenant: tenant.into(), run: batch.run.into(), listed_as, row })
            }
        };
        if update.row.batches != batch.seq {
            return Err(out_of_order());
        }
        update.row.batches += 1;
        if let Some(summary) = batch.summary {
            update.row.summary = StoredSummary { started_ms: update.row.summary.started_ms, ..summary };
        }
        Ok(())
    }

    fn into_changes(mut self) -> RowChanges {
        for (key, RunUpdate { tenant, run, listed_as, row }) in self.runs {
            self.changes.insert(key, Some(rows::encode(&row)));
            if listed_as.as_ref() == Some(&row.summary) {
                continue;
            }
            if let Some(previous) = listed_as {
                self.changes.insert(rows::listing_key(&tenant, &run, &previous), None);
            }
            let listed = rows::listing_value(&row.summary);
            self.changes.insert(rows::listing_key(&tenant, &run, &row.summary), Some(listed));
        }
        self.changes
    }
}
