//! Pruning writes the log anew without the pruned runs and dead values, and builds sled anew from
//! that: neither gives space back in any other way.
//!
//! Others go on using the store meanwhile, and wait only while their new records are added to the copy.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

use super::blobs::BlobName;
use super::claims::Claimed;
use super::fault::{Fault, Result, is_full_disk};
use super::index::Index;
use super::log_file::{NewLog, START, View};
use super::owners::Owners;
use super::record::Record;
use super::survey::Survey;
use super::tenant::Tenant;
use super::turns::{LONG_BACKLOG, Turn};
use super::{files, os, queries, rows};
use crate::{Pruned, RunFilter, RunSummary, limits};

/// A draft this old was left by a killed process.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);
/// The room that a rewrite needs beside the new log: for small files, and for commits meanwhile.
const SPARE_BYTES: u64 = 500_000;
/// With twice the new log's size, this is ample for a second sled database.
const ROOM_FOR_SLED: u64 = 64 << 20;

/// Which runs to delete.
pub enum Selection {
    Matching(RunFilter),
    Named(Vec<String>),
}

pub fn prune(tenant: &Tenant, selection: &Selection) -> Result<Pruned> {
    let folder = &tenant.folder;
    if !folder.is_present()? {
        return Ok(Pruned::default());
    }
    let maintenance = folder.lock_maintenance()?;
    let _alive = maintenance.heartbeat()?;
    let size_before = files::size(&folder.dir)?;
    remove_abandoned_drafts(&folder.dir)?;
    let (view, claimed) = tenant.snapshot(|log| Claimed::read(&folder.dir, log))?;
    let mut prepared = Some(Rewrite::prepare(tenant, selection, view, &claimed)?);
    let runs = folder.with_turn(|turn| {
        let _sled_alive = turn.locked.heartbeat()?;
        let log = folder.log.lock()?;
        let _log_alive = log.locked.heartbeat()?;
        let (view, claimed) = (log.view(), Claimed::read(&folder.dir, &log)?);
        let rewrite = match prepared.take() {
            Some(rewrite) if rewrite.plan.still_holds(&view, &claimed)? => rewrite,
            // This time nobody can take a doomed run up meanwhile.
            outdated => {
                drop(outdated);
                Rewrite::prepare(tenant, selection, view.clone(), &claimed)?
            }
        };
        rewrite.finish(turn, &view)
    })?;
    match folder.rebuild() {
        // The next read builds sled. By then, other processes have let go of the old log's space.
        Err(Fault::Io(error)) if is_full_disk(&error) => {}
        rebuilt => rebuilt?,
    }
    Ok(Pruned { runs, bytes: size_before.saturating_sub(files::size(&folder.dir)?) })
}

/// What goes and what stays, as of one moment.
struct Plan<'a> {
    tenant: &'a Tenant,
    survey: Survey,
    /// When each run that goes was last updated.
    doomed: HashMap<String, u64>,
}

struct Rewrite<'a> {
    plan: Plan<'a>,
    owners: Owners<'a>,
    /// `None` if the log has nothing to lose.
    new_log: Option<NewLog>,
    /// `None` also if it is quickly built, or the disk has no room for it beside the old one.
    new_index: Option<TempDir>,
}

impl<'a> Rewrite<'a> {
    fn prepare(tenant: &'a Tenant, selection: &Selection, view: View, claimed: &Claimed) -> Result<Self> {
        let plan = Plan::new(tenant, selection, view, claimed)?;
        let dir = &tenant.folder.dir;
        let mut owners = Owners::new(dir, BlobName::all_of(dir, &tenant.name)?);
        let mut new_log = plan.copy(&mut owners).map_err(|fault| plan.explain(fault))?;
        let copied =
            new_log.as_mut().map(NewLog::sync).transpose().map_err(|error| plan.explain(error.into()))?;
        let new_index = match copied {
            Some(view) if view.end > LONG_BACKLOG && os::free_space(dir)? > 2 * view.end + ROOM_FOR_SLED => {
                Some(Index::draft(dir, &view)?)
            }
            _ => None,
        };
        // Reads the blobs now, so that little is left to do under the log's lock.
        owners.unowned()?;
        Ok(Self { plan, owners, new_log, new_index })
    }

    /// Returns how many runs were deleted. The caller holds the log's lock.
    fn finish(self, turn: &mut Turn, view: &View) -> Result<u64> {
        let Self { plan, mut owners, mut new_log, new_index } = self;
        let dir = &plan.tenant.folder.dir;
        let caught_up =
            view.scan(plan.survey.view.end, |_, _, record| keep(&record, &mut owners, &mut new_log));
        caught_up.map_err(|fault| plan.explain(fault))?;
        if let Some(new_log) = new_log {
            new_log.install(dir).map_err(|error| plan.explain(error.into()))?;
            files::if_present(fs::remove_file(dir.join(files::SEEN)))?;
            turn.discard()?;
        }
        if let Some(new_index) = new_index {
            fs::rename(new_index.path().join(files::SLED), dir.join(files::SLED))?;
        }
        owners.sweep()?;
        Ok(plan.doomed.len() as u64)
    }
}

impl<'a> Plan<'a> {
    fn new(tenant: &'a Tenant, selection: &Selection, view: View, claimed: &Claimed) -> Result<Self> {
        let mut survey = Survey::take(view, Some(&tenant.name))?;
        let is_claimed = |run: &str| claimed.contains(&tenant.name, run);
        let runs = survey.runs.drain().map(|(run, summary)| (run.clone(), summary.report(run, is_claimed)));
        let selected = selection.apply(runs.collect())?.into_iter();
        let doomed = selected.filter(|run| !is_claimed(&run.run_id)).map(|run| (run.run_id, run.updated_ms));
        Ok(Self { tenant, doomed: doomed.collect(), survey })
    }

    /// Whether nobody has taken up a doomed run since the survey.
    fn still_holds(&self, view: &View, claimed: &Claimed) -> Result<bool> {
        let is_claimed = |run: &String| claimed.contains(&self.tenant.name, run);
        if view.log.id != self.survey.view.log.id || self.doomed.keys().any(is_claimed) {
            return Ok(false);
        }
        let mut holds = true;
        view.scan(self.survey.view.end, |_, _, record| {
            holds &= self.doomed_run(&record).is_none();
            Ok(())
        })?;
        Ok(holds)
    }

    /// When the record's run was last updated, if that run goes.
    fn doomed_run(&self, record: &Record) -> Option<u64> {
        let step = record.step.as_ref().filter(|_| record.tenant == self.tenant.name)?;
        self.doomed.get(step.run).copied()
    }

    fn copy(&self, owners: &mut Owners) -> Result<Option<NewLog>> {
        let shrinks = !self.doomed.is_empty() || self.survey.has_dead_values;
        let mut new_log = shrinks.then(|| NewLog::new(&self.tenant.folder.dir)).transpose()?;
        self.survey.each_record(|mut record| {
            if let Some(updated_ms) = self.doomed_run(&record)
                && let Some(step) = record.step.take()
            {
                owners.release(record.tenant, &step, updated_ms);
            }
            keep(&record, owners, &mut new_log)
        })?;
        Ok(new_log)
    }

    /// On a full disk, says how much room the copy needs.
    fn explain(&self, fault: Fault) -> Fault {
        let Fault::Io(error) = &fault else { return fault };
        if !is_full_disk(error) {
            return fault;
        }
        let mut needed = START + SPARE_BYTES;
        let measured = self.survey.each_record(|mut record| {
            if self.doomed_run(&record).is_some() {
                record.step = None;
            }
            needed += if record.is_empty() { 0 } else { record.encode().len() as u64 };
            Ok(())
        });
        measured.err().unwrap_or_else(|| {
            Fault::refused(format!(
                "cannot shrink the store at {}: {error}; copying what stays needs {} MB of free space, \
                 so free some disk space or prune more runs at once",
                self.tenant.folder.dir.display(),
                needed.div_ceil(1_000_000)
            ))
        })
    }
}

impl Selection {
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

fn keep(record: &Record, owners: &mut Owners, new_log: &mut Option<NewLog>) -> Result<()> {
    owners.keep(record);
    match new_log {
        Some(new_log) if !record.is_empty() => Ok(new_log.push(&record.encode())?),
        _ => Ok(()),
    }
}

/// The caller holds the maintenance lock, so no other rewrite is under way.
fn remove_abandoned_drafts(dir: &Path) -> Result<()> {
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
