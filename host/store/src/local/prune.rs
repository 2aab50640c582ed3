//! Pruning rewrites the log without the pruned runs and dead values, and rebuilds sled from the new log.
//! Neither the log nor sled frees space in any other way.
//!
//! Other processes keep using the store, and wait only while their new records are added to the copy.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

use super::blob_gc::BlobCollector;
use super::blobs::BlobName;
use super::claims::ClaimedRuns;
use super::error::{LocalError, Result, is_full_disk};
use super::index::SledIndex;
use super::log_file::{LogView, NewLog, START};
use super::record::LogRecord;
use super::scan::LogScan;
use super::sled_lock::{LONG_BACKLOG, SledSession};
use super::tenant::TenantStore;
use super::{files, os, queries, rows};
use crate::{Pruned, RunFilter, RunSummary, limits};

/// A temporary file this old was left by a killed process.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);
/// The space that a rewrite needs besides the new log, for small files and concurrent commits.
const SPARE_BYTES: u64 = 500_000;
/// This much space, plus twice the new log's size, is ample for a second sled database.
const SPACE_FOR_SLED: u64 = 64 << 20;

/// Which runs to delete.
pub enum RunSelection {
    Matching(RunFilter),
    Named(Vec<String>),
}

pub fn prune(tenant: &TenantStore, selection: &RunSelection) -> Result<Pruned> {
    let folder = &tenant.folder;
    if !folder.is_present()? {
        return Ok(Pruned::default());
    }
    let maintenance = folder.lock_maintenance()?;
    let _alive = maintenance.heartbeat()?;
    let size_before = files::size(&folder.dir)?;
    remove_abandoned_files(&folder.dir)?;
    let (view, claimed) = tenant.snapshot(|log| ClaimedRuns::read(&folder.dir, log))?;
    let mut prepared = Some(Rewrite::prepare(tenant, selection, view, &claimed)?);
    let runs = folder.with_sled(|session| {
        let _sled_alive = session.locked.heartbeat()?;
        let log = folder.log.lock()?;
        let _log_alive = log.locked.heartbeat()?;
        let (view, claimed) = (log.view(), ClaimedRuns::read(&folder.dir, &log)?);
        let rewrite = match prepared.take() {
            Some(rewrite) if rewrite.plan.is_current(&view, &claimed)? => rewrite,
            // The plan is outdated, so it is made again under the lock, where nobody can resume a run.
            outdated => {
                drop(outdated);
                Rewrite::prepare(tenant, selection, view.clone(), &claimed)?
            }
        };
        rewrite.finish(session, &view)
    })?;
    match folder.rebuild() {
        // The next read builds sled. By then, other processes have let go of the old log's space.
        Err(LocalError::Io(error)) if is_full_disk(&error) => {}
        rebuilt => rebuilt?,
    }
    Ok(Pruned { runs, bytes: size_before.saturating_sub(files::size(&folder.dir)?) })
}

/// What to delete and what to keep, as of one moment.
struct Plan<'a> {
    tenant: &'a TenantStore,
    scan: LogScan,
    /// The runs to delete, each with the time of its last update.
    to_delete: HashMap<String, u64>,
}

struct Rewrite<'a> {
    plan: Plan<'a>,
    collector: BlobCollector<'a>,
    /// The rewritten log, or `None` if the log has nothing to remove.
    new_log: Option<NewLog>,
    /// The rebuilt sled. It is also `None` if rebuilding is quick, or the disk has no space for a second
    /// copy.
    new_index: Option<TempDir>,
}

impl<'a> Rewrite<'a> {
    fn prepare(
        tenant: &'a TenantStore,
        selection: &RunSelection,
        view: LogView,
        claimed: &ClaimedRuns,
    ) -> Result<Self> {
        let plan = Plan::new(tenant, selection, view, claimed)?;
        let dir = &tenant.folder.dir;
        let mut collector = BlobCollector::new(dir, BlobName::all_of(dir, &tenant.name)?);
        let mut new_log = plan.copy(&mut collector).map_err(|fault| plan.explain(fault))?;
        let copied =
            new_log.as_mut().map(NewLog::sync).transpose().map_err(|error| plan.explain(error.into()))?;
        let new_index = match copied {
            Some(view) if view.end > LONG_BACKLOG && os::free_space(dir)? > 2 * view.end + SPACE_FOR_SLED => {
                Some(SledIndex::build_temp(dir, &view)?)
            }
            _ => None,
        };
        // The blobs are read now, so that little is left to do under the log's lock.
        collector.unowned()?;
        Ok(Self { plan, collector, new_log, new_index })
    }

    /// Returns how many runs were deleted. The caller holds the log's lock.
    fn finish(self, session: &mut SledSession, view: &LogView) -> Result<u64> {
        let Self { plan, mut collector, mut new_log, new_index } = self;
        let dir = &plan.tenant.folder.dir;
        let caught_up =
            view.scan(plan.scan.view.end, |_, _, record| keep(&record, &mut collector, &mut new_log));
        caught_up.map_err(|fault| plan.explain(fault))?;
        if let Some(new_log) = new_log {
            new_log.install(dir).map_err(|error| plan.explain(error.into()))?;
            files::if_present(fs::remove_file(dir.join(files::SEEN)))?;
            session.discard()?;
        }
        if let Some(new_index) = new_index {
            fs::rename(new_index.path().join(files::SLED), dir.join(files::SLED))?;
        }
        collector.sweep()?;
        Ok(plan.to_delete.len() as u64)
    }
}

impl<'a> Plan<'a> {
    fn new(
        tenant: &'a TenantStore,
        selection: &RunSelection,
        view: LogView,
        claimed: &ClaimedRuns,
    ) -> Result<Self> {
        let mut scan = LogScan::take(view, Some(&tenant.name))?;
        let is_claimed = |run: &str| claimed.contains(&tenant.name, run);
        let runs = scan.runs.drain().map(|(run, summary)| (run.clone(), summary.report(run, is_claimed)));
        let selected = selection.apply(runs.collect())?.into_iter();
        let to_delete =
            selected.filter(|run| !is_claimed(&run.run_id)).map(|run| (run.run_id, run.updated_ms));
        Ok(Self { tenant, to_delete: to_delete.collect(), scan })
    }

    /// Whether none of the runs to delete has been claimed or changed since the scan.
    fn is_current(&self, view: &LogView, claimed: &ClaimedRuns) -> Result<bool> {
        let is_claimed = |run: &String| claimed.contains(&self.tenant.name, run);
        if view.log.id != self.scan.view.log.id || self.to_delete.keys().any(is_claimed) {
            return Ok(false);
        }
        let mut holds = true;
        view.scan(self.scan.view.end, |_, _, record| {
            holds &= self.deleted_run(&record).is_none();
            Ok(())
        })?;
        Ok(holds)
    }

    /// When the record's run was last updated, if that run is to be deleted.
    fn deleted_run(&self, record: &LogRecord) -> Option<u64> {
        let batch = record.batch.as_ref().filter(|_| record.tenant == self.tenant.name)?;
        self.to_delete.get(batch.run).copied()
    }

    fn copy(&self, collector: &mut BlobCollector) -> Result<Option<NewLog>> {
        let shrinks = !self.to_delete.is_empty() || self.scan.has_dead_values;
        let mut new_log = shrinks.then(|| NewLog::new(&self.tenant.folder.dir)).transpose()?;
        self.scan.each_record(|mut record| {
            if let Some(updated_ms) = self.deleted_run(&record)
                && let Some(batch) = record.batch.take()
            {
                collector.release(record.tenant, &batch, updated_ms);
            }
            keep(&record, collector, &mut new_log)
        })?;
        Ok(new_log)
    }

    /// Adds to a full-disk error how much space the copy needs.
    fn explain(&self, fault: LocalError) -> LocalError {
        let LocalError::Io(error) = &fault else { return fault };
        if !is_full_disk(error) {
            return fault;
        }
        let mut needed = START + SPARE_BYTES;
        let measured = self.scan.each_record(|mut record| {
            if self.deleted_run(&record).is_some() {
                record.batch = None;
            }
            needed += if record.is_empty() { 0 } else { record.encode().len() as u64 };
            Ok(())
        });
        measured.err().unwrap_or_else(|| {
            LocalError::unavailable(format!(
                "cannot shrink the store at {}: {error}; copying what stays needs {} MB of free space, \
                 so free some disk space or prune more runs at once",
                self.tenant.folder.dir.display(),
                needed.div_ceil(1_000_000)
            ))
        })
    }
}

impl RunSelection {
    fn apply(&self, mut runs: HashMap<String, RunSummary>) -> Result<Vec<RunSummary>> {
        let filter = match self {
            Self::Named(names) => return Ok(names.iter().filter_map(|run| runs.remove(run)).collect()),
            Self::Matching(filter) => filter,
        };
        let rank = |run: &RunSummary| rows::listing_rank(run.started_ms, &run.run_id);
        let rank_of = |run: &String| runs.get(run).map(rank).ok_or_else(|| limits::no_run_to_list_after(run));
        let after = filter.after.as_ref().map(rank_of).transpose()?.unwrap_or_default();
        let mut matching: Vec<_> =
            runs.into_values().filter(|run| queries::matches(filter, run) && rank(run) > after).collect();
        matching.sort_by_cached_key(rank);
        matching.truncate(filter.limit.unwrap_or(usize::MAX));
        Ok(matching)
    }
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
