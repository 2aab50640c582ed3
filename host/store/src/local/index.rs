//! The sled database, and how the log's records are applied to it.
//!
//! sled is never relied on for durability: it notes, atomically with each change, how much of the log
//! it reflects, so whatever a crash takes from it is applied again.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::fault::{Fault, Result};
use super::files;
use super::lock::{PATIENCE, was_free};
use super::log_file::{START, View};
use super::packed::{self, Changes};
use super::record::{Record, Summary};
use super::rows::{self, KvRow, MAX_INLINE_VALUE, RunRow};

const CACHE_BYTES: u64 = 8 << 20;
/// Bounds the memory that a long stretch of the log takes while it is applied.
const ROWS_PER_COMMIT: usize = 50_000;
/// Sorts before every chunk of rows.
const PROGRESS_KEY: &[u8] = &[0];

pub struct Index {
    pub tree: sled::Db,
    progress: Progress,
}

/// How much of which log has been applied.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Progress {
    log_id: u64,
    end: u64,
    /// The offset and checksum of the last record.
    last: Option<(u64, u32)>,
}

impl Index {
    /// Opens sled, and checks that it reflects a beginning of this log. The caller holds sled's lock.
    pub fn open(dir: &Path, view: &View) -> Result<Self> {
        let path = dir.join(files::SLED);
        await_previous_handle(&path)?;
        // A kill during an earlier open leaves these half written, and sled would take one for its snapshot.
        for file in files::children(&path)? {
            if file.extension().is_some_and(|extension| extension == "generating") {
                fs::remove_file(file)?;
            }
        }
        let tree = sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None).open()?;
        let progress = match tree.get(PROGRESS_KEY)? {
            Some(bytes) => rows::decode(&bytes)?,
            None if tree.first()?.is_some() => {
                return Err(Fault::Index("it has lost its place in the log".into()));
            }
            None => Progress { log_id: view.log.id, end: START, last: None },
        };
        // After a loss of power, sled may know of records that the log had not synced.
        let is_ahead = |(offset, checksum)| view.checksum_at(offset).map(|found| found != Some(checksum));
        if progress.log_id != view.log.id || progress.last.map_or(Ok(false), is_ahead)? {
            return Err(Fault::Index("it does not match the log".into()));
        }
        Ok(Self { tree, progress })
    }

    /// Builds the database of a log that is yet to be installed, in a temporary folder of the store.
    pub fn draft(dir: &Path, view: &View) -> Result<TempDir> {
        let draft = TempDir::with_prefix_in(files::REWRITE_PREFIX, dir.join(files::TEMPORARY))?;
        let mut index = Self::open(draft.path(), view)?;
        index.catch_up(view)?;
        index.tree.flush()?;
        drop(index);
        await_previous_handle(&draft.path().join(files::SLED))?;
        Ok(draft)
    }

    /// Deletes sled's files. The caller holds sled's lock and has closed it.
    pub fn discard(dir: &Path) -> Result<()> {
        // Moved first, so that a kill cannot leave half a database in place.
        let bin = tempfile::tempdir_in(dir.join(files::TEMPORARY))?;
        files::if_present(fs::rename(dir.join(files::SLED), bin.path().join(files::SLED)))?;
        Ok(bin.close()?)
    }

    /// How many bytes of the view are yet to be applied.
    pub fn backlog(&self, view: &View) -> u64 {
        view.end.saturating_sub(self.progress.end)
    }

    /// Applies the records that sled has not seen.
    pub fn catch_up(&mut self, view: &View) -> Result<()> {
        if self.progress.log_id != view.log.id {
            return Err(Fault::Index("it does not match the log".into()));
        }
        if self.backlog(view) == 0 {
            return Ok(());
        }
        let mut update = Update::default();
        let mut progress = self.progress;
        view.scan(progress.end, |offset, frame, record| {
            if update.changes.len() >= ROWS_PER_COMMIT {
                self.commit(std::mem::take(&mut update), progress)?;
            }
            progress.end = offset + frame.bytes.len() as u64;
            progress.last = Some((offset, frame.checksum()));
            update.add(self, offset, record)
        })?;
        self.commit(update, progress)
    }

    fn commit(&mut self, update: Update, progress: Progress) -> Result<()> {
        let mut batch = packed::rewrite(&self.tree, update.into_changes())?;
        batch.insert(PROGRESS_KEY, rows::encode(&progress));
        self.tree.apply_batch(batch)?;
        self.progress = progress;
        Ok(())
    }
}

/// sled's threads can hold its own file lock for a moment after the database is dropped.
fn await_previous_handle(path: &Path) -> Result<()> {
    let Some(file) = files::if_present(File::open(path.join("db")))? else { return Ok(()) };
    for _ in 0..PATIENCE.as_millis() {
        if was_free(file.try_lock())? {
            return Ok(file.unlock()?);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Err(Fault::refused(format!("another program has {} open; end it and try again", path.display())))
}

/// The effect of several records. A run's rows are written once, however many of them it has.
#[derive(Default)]
struct Update {
    changes: Changes,
    runs: HashMap<Vec<u8>, RunUpdate>,
}

struct RunUpdate {
    tenant: String,
    run: String,
    listed_as: Option<Summary>,
    row: RunRow,
}

impl Update {
    fn add(&mut self, index: &Index, offset: u64, record: Record) -> Result<()> {
        let Record { tenant, step, kv, is_damaged } = record;
        if let Some(change) = kv {
            let inline = change.value.filter(|value| value.0.len() <= MAX_INLINE_VALUE && !is_damaged);
            let row = change.value.map(|_| rows::encode(&KvRow { offset, inline }));
            self.changes.insert(rows::kv_key(tenant, change.scope, change.key), row);
        }
        let Some(step) = step else { return Ok(()) };
        let out_of_order = || Fault::Index(format!("batch {} of run {} is out of order", step.seq, step.run));
        let key = rows::run_key(tenant, step.run);
        self.changes.insert(rows::batch_key(&key, step.seq), Some(rows::encode(&offset)));
        let update = match self.runs.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let stored = if step.seq == 0 { None } else { index.run(tenant, step.run)? };
                let listed_as = stored.as_ref().map(|row| row.summary.clone());
                let new = || Some(RunRow { summary: step.summary.clone()?, batches: 0 });
                let row = stored.or_else(new).ok_or_else(out_of_order)?;
                entry.insert(RunUpdate { tenant: tenant.into(), run: step.run.into(), listed_as, row })
            }
        };
        if update.row.batches != step.seq {
            return Err(out_of_order());
        }
        update.row.batches += 1;
        if let Some(summary) = step.summary {
            update.row.summary = Summary { started_ms: update.row.summary.started_ms, ..summary };
        }
        Ok(())
    }

    fn into_changes(mut self) -> Changes {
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
