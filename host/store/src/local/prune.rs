//! Pruning rewrites the log without the pruned runs and dead values, and rebuilds sled from the new log.
//! Neither the log nor sled frees space in any other way.
//!
//! Commits go on meanwhile. They wait only while the last few records are added to the copy and the copy is swapped in.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tempfile::{NamedTempFile, TempDir};

use super::blob_gc::BlobCollector;
use super::blobs::BlobName;
use super::bloom::RunIdFilter;
use super::claims::{ClaimedRuns, RunKey, run_key};
use super::error::{LocalError, Result, is_full_disk};
use super::folder::StoreDir;
use super::frame::Bytes;
use super::index::SledIndex;
use super::log::QUICK_BYTES;
use super::log_file::{LogView, NewLog, START};
use super::record::{KvChange, LogRecord};
use super::scan::LogScan;
use super::sled_lock::LONG_BACKLOG;
use super::{files, os, queries, rows};
use crate::maintenance::{REMEMBERED_IDS, encode_expiry};
use crate::{IdPolicy, Pruned, RunFilter, RunSummary, limits};

/// A temporary file this old was left by a killed process.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);
/// The space that a rewrite needs besides the new log, for small files and concurrent commits.
const SPARE_BYTES: u64 = 500_000;
/// This much space, plus twice the new log's size, is ample for a second sled database.
const SPACE_FOR_SLED: u64 = 64 << 20;
/// How often the copy tries to catch up with new commits before it makes them wait.
const MAX_CATCH_UPS: usize = 8;

/// What to prune of one tenant.
pub struct PruneJob {
    pub tenant: String,
    pub selection: RunSelection,
    pub spared: std::collections::HashSet<String>,
    pub remember_until: IdPolicy,
}

/// Which runs to delete.
pub enum RunSelection {
    Matching(Vec<RunFilter>),
    Named(Vec<String>),
    /// All runs, and with them the key-value data and the leases. This must be the only job.
    Everything,
}

pub fn prune(folder: &Arc<StoreDir>, jobs: &[PruneJob]) -> Result<Pruned> {
    if !folder.is_present()? {
        return Ok(Pruned::default());
    }
    let dir = &folder.dir;
    let maintenance = folder.lock_maintenance()?;
    let _alive = maintenance.heartbeat()?;
    let size_before = files::size(dir)?;
    remove_abandoned_files(dir)?;
    let (view, claimed) =
        folder.log.lock().and_then(|log| Ok((log.view(), ClaimedRuns::read(dir, &log)?)))?;
    let mut rewrite = Rewrite::prepare(dir, jobs, view, &claimed)?;
    let large_blobs = rewrite.collector.open_large();
    for _ in 0..MAX_CATCH_UPS {
        let view = folder.log.view()?;
        if view.end.saturating_sub(rewrite.copied) <= QUICK_BYTES as u64 {
            break;
        }
        rewrite.catch_up(&view).and_then(|()| rewrite.sync()).map_err(|fault| rewrite.explain(fault))?;
    }
    let replaces_log = rewrite.new_log.is_some();
    folder.with_sled(|session| {
        let _sled_alive = session.locked.heartbeat()?;
        {
            let log = folder.log.lock()?;
            let _log_alive = log.locked.heartbeat()?;
            rewrite.finish(&log.view(), &ClaimedRuns::read(dir, &log)?)?;
        }
        // A kill from here on leaves an index that does not match the log, and so is rebuilt.
        if replaces_log {
            session.discard()?;
        }
        if let Some(new_index) = rewrite.new_index.take() {
            fs::rename(new_index.path().join(files::SLED), dir.join(files::SLED))?;
        }
        Ok(())
    })?;
    // The process moves to the new log first, so that this thread closes the old one, and no commit does.
    folder.log.view()?;
    let runs = rewrite.doomed.len() as u64;
    drop((rewrite, large_blobs));
    match folder.rebuild() {
        // The next read builds sled. By then, other processes have let go of the old log's space.
        Err(LocalError::Io(error)) if is_full_disk(&error) => {}
        rebuilt => rebuilt?,
    }
    Ok(Pruned { runs, bytes: size_before.saturating_sub(files::size(dir)?) })
}

/// A run that is to be deleted.
struct DoomedRun<'a> {
    tenant: &'a str,
    id: String,
    updated_ms: u64,
    remember_until_ms: Option<u64>,
    /// Where its batches are in the old log, in case it must be kept after all.
    offsets: Vec<u64>,
}

struct Rewrite<'a> {
    dir: &'a Path,
    scan: LogScan,
    doomed: HashMap<RunKey, DoomedRun<'a>>,
    /// The tenant that loses its key-value data.
    erased: Option<&'a str>,
    collector: BlobCollector<'a>,
    /// How much of the old log has been copied.
    copied: u64,
    /// The rewritten log, or `None` if the log has nothing to remove.
    new_log: Option<NewLog>,
    /// The rebuilt sled. It is also `None` if rebuilding is quick, or the disk has no space for a second
    /// copy.
    new_index: Option<TempDir>,
    /// The rebuilt Bloom filter, under the same conditions.
    new_filter: Option<NamedTempFile>,
}

impl<'a> Rewrite<'a> {
    fn prepare(dir: &'a Path, jobs: &'a [PruneJob], view: LogView, claimed: &ClaimedRuns) -> Result<Self> {
        let tenants: Vec<_> = jobs.iter().map(|job| job.tenant.as_str()).collect();
        let (copied, mut scan, mut doomed) = (view.end, LogScan::take(view, &tenants)?, HashMap::new());
        for PruneJob { tenant, selection, spared, remember_until } in jobs {
            let is_claimed = |run: &str| claimed.contains(tenant, run);
            let runs = scan.runs.remove(tenant).into_iter().flatten();
            let runs = runs.map(|(run, summary)| (run.clone(), summary.report(run, is_claimed))).collect();
            for run in selection
                .apply(&runs)?
                .into_iter()
                .filter(|run| !is_claimed(&run.run_id) && !spared.contains(&run.run_id))
            {
                let (id, updated_ms, offsets) = (run.run_id.clone(), run.updated_ms, Vec::new());
                let (key, remember_until_ms) = (run_key(tenant, &id), remember_until(&id));
                doomed.insert(key, DoomedRun { tenant, id, updated_ms, remember_until_ms, offsets });
            }
        }
        let erased = jobs.iter().find(|job| matches!(job.selection, RunSelection::Everything));
        let mut rewrite = Self {
            dir,
            scan,
            doomed,
            erased: erased.map(|job| job.tenant.as_str()),
            collector: BlobCollector::new(dir, BlobName::all_of_any(dir, &tenants)?),
            copied,
            new_log: None,
            new_index: None,
            new_filter: None,
        };
        let copy = rewrite.copy().and_then(|()| rewrite.sync()).map_err(|fault| rewrite.explain(fault))?;
        if let Some(view) = copy
            && view.end > LONG_BACKLOG
            && os::free_space(dir)? > 2 * view.end + SPACE_FOR_SLED
        {
            rewrite.new_index = Some(SledIndex::build_temp(dir, &view)?);
            rewrite.new_filter = Some(RunIdFilter::build_temp(dir, &view)?);
        }
        // The blobs are read now, so that little is left to do under the log's lock.
        rewrite.collector.unowned()?;
        Ok(rewrite)
    }

    fn copy(&mut self) -> Result<()> {
        let Self { dir, scan, doomed, erased, collector, new_log, .. } = self;
        if erased.is_some() {
            collector.release_all();
        }
        let shrinks = !doomed.is_empty() || scan.has_dead_values || erased.is_some();
        *new_log = shrinks.then(|| NewLog::new(dir)).transpose()?;
        scan.each_record(|offset, mut record| {
            if let Some(run) = key_of(&record).and_then(|key| doomed.get_mut(&key))
                && let Some(batch) = record.batch.take()
            {
                run.offsets.push(offset);
                collector.release(record.tenant, &batch, run.updated_ms);
            }
            record.kv.take_if(|_| *erased == Some(record.tenant));
            keep(&record, collector, new_log)
        })?;
        for run in doomed.values() {
            if let Some(expiry) = run.remember_until_ms.map(encode_expiry) {
                keep(&run.marker(Some(&expiry)), collector, new_log)?;
            }
        }
        Ok(())
    }

    fn sync(&mut self) -> Result<Option<LogView>> {
        Ok(self.new_log.as_mut().map(NewLog::sync).transpose()?)
    }

    /// Copies the records that have been committed since the last call.
    fn catch_up(&mut self, view: &LogView) -> Result<()> {
        if view.log.id != self.scan.view.log.id {
            return Err(LocalError::unavailable(
                "the store was replaced as it was pruned; prune again".into(),
            ));
        }
        view.scan(self.copied, |_, _, record| {
            key_of(&record).map_or(Ok(()), |key| self.spare(&key))?;
            keep(&record, &mut self.collector, &mut self.new_log)
        })?;
        self.copied = view.end;
        Ok(())
    }

    /// Puts a doomed run back, because it has been claimed or changed since it was chosen.
    fn spare(&mut self, key: &RunKey) -> Result<()> {
        let Self { scan, doomed, collector, new_log, .. } = self;
        let Some(run) = doomed.remove(key) else { return Ok(()) };
        for offset in &run.offsets {
            scan.view
                .read(*offset, |record| Some(keep(&LogRecord { kv: None, ..record }, collector, new_log)))?;
        }
        run.remember_until_ms.map_or(Ok(()), |_| keep(&run.marker(None), collector, new_log))
    }

    /// The caller holds the log's lock.
    fn finish(&mut self, view: &LogView, claimed: &ClaimedRuns) -> Result<()> {
        let caught_up = self.catch_up(view).and_then(|()| claimed.keys().try_for_each(|key| self.spare(key)));
        caught_up.map_err(|fault| self.explain(fault))?;
        if let Some(new_log) = self.new_log.take() {
            new_log.install(self.dir).map_err(|error| self.explain(error.into()))?;
            let seen = self.dir.join(files::SEEN);
            match self.new_filter.take() {
                Some(filter) => drop(filter.persist(seen).map_err(|failure| failure.error)?),
                None => drop(files::if_present(fs::remove_file(seen))?),
            }
        }
        self.collector.sweep()
    }

    /// Adds to a full-disk error how much space the copy needs.
    fn explain(&self, fault: LocalError) -> LocalError {
        let LocalError::Io(error) = &fault else { return fault };
        if !is_full_disk(error) {
            return fault;
        }
        let mut needed = START + SPARE_BYTES;
        let measured = self.scan.each_record(|_, mut record| {
            if key_of(&record).is_some_and(|key| self.doomed.contains_key(&key)) {
                record.batch = None;
            }
            needed += if record.is_empty() { 0 } else { record.encode().len() as u64 };
            Ok(())
        });
        measured.err().unwrap_or_else(|| {
            LocalError::unavailable(format!(
                "cannot shrink the store at {}: {error}; copying what stays needs {} MB of free space, \
                 so free some disk space or prune more runs at once",
                self.dir.display(),
                needed.div_ceil(1_000_000)
            ))
        })
    }
}

impl DoomedRun<'_> {
    /// The record that remembers the run's id until `expiry`, or else forgets it.
    fn marker<'r>(&'r self, expiry: Option<&'r [u8]>) -> LogRecord<'r> {
        let kv = Some(KvChange { scope: REMEMBERED_IDS, key: &self.id, value: expiry.map(Bytes) });
        LogRecord { tenant: self.tenant, batch: None, kv, is_damaged: false }
    }
}

impl RunSelection {
    fn apply<'r>(&self, runs: &'r HashMap<String, RunSummary>) -> Result<Vec<&'r RunSummary>> {
        match self {
            Self::Everything => Ok(runs.values().collect()),
            Self::Named(names) => Ok(names.iter().filter_map(|run| runs.get(run)).collect()),
            Self::Matching(filters) => {
                Ok(filters.iter().map(|filter| matching(filter, runs)).collect::<Result<Vec<_>>>()?.concat())
            }
        }
    }
}

fn matching<'r>(filter: &RunFilter, runs: &'r HashMap<String, RunSummary>) -> Result<Vec<&'r RunSummary>> {
    let rank = |run: &RunSummary| rows::listing_rank(run.started_ms, &run.run_id);
    let rank_of = |run: &String| runs.get(run).map(rank).ok_or_else(|| limits::no_run_to_list_after(run));
    let after = filter.after.as_ref().map(rank_of).transpose()?.unwrap_or_default();
    let mut matching: Vec<_> =
        runs.values().filter(|run| queries::matches(filter, run) && rank(run) > after).collect();
    matching.sort_by_cached_key(|run| rank(run));
    matching.truncate(filter.limit.unwrap_or(usize::MAX));
    Ok(matching)
}

fn key_of(record: &LogRecord) -> Option<RunKey> {
    record.batch.as_ref().map(|batch| run_key(record.tenant, batch.run))
}

fn keep(record: &LogRecord, collector: &mut BlobCollector, new_log: &mut Option<NewLog>) -> Result<()> {
    collector.keep(record);
    match new_log {
        Some(new_log) if !record.is_empty() => Ok(new_log.push(&record.encode())?),
        _ => Ok(()),
    }
}

/// The caller holds the maintenance lock, so no other rewrite is under way.
fn remove_abandoned_files(dir: &Path) -> Result<()> {
    for path in files::children(&dir.join(files::TEMPORARY))? {
        let Some(metadata) = files::if_present(fs::metadata(&path))? else { continue };
        let is_of_rewrite =
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(files::REWRITE_PREFIX));
        if is_of_rewrite || metadata.modified()?.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
            if metadata.is_dir() { fs::remove_dir_all(path)? } else { fs::remove_file(path)? }
        }
    }
    Ok(())
}
