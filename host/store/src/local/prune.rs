//! Pruning writes the log anew without the pruned runs, and builds sled anew from that: neither
//! gives space back in any other way.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use super::blobs::BlobName;
use super::claims::Claimed;
use super::fault::Result;
use super::index::Index;
use super::log_file::{NewLog, START, View};
use super::tenant::Tenant;
use super::turns::Turn;
use super::{files, frame};
use crate::{Pruned, RunFilter};

/// A draft this old was left by a killed process.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub fn prune(tenant: &Tenant, filter: &RunFilter) -> Result<Pruned> {
    let folder = &tenant.folder;
    if !folder.is_present()? {
        return Ok(Pruned::default());
    }
    let maintenance = folder.lock_maintenance()?;
    let _alive = maintenance.heartbeat()?;
    remove_abandoned_drafts(&folder.dir)?;
    folder.rebuild()?;
    let size_before = files::size(&folder.dir)?;
    let runs = folder.with_turn(|turn| remove_runs(tenant, turn, filter))?;
    if runs == 0 {
        return Ok(Pruned::default());
    }
    folder.rebuild()?;
    Ok(Pruned { runs, bytes: size_before.saturating_sub(files::size(&folder.dir)?) })
}

fn remove_runs(tenant: &Tenant, turn: &mut Turn, filter: &RunFilter) -> Result<u64> {
    let dir = &tenant.folder.dir;
    let _sled_alive = turn.locked.heartbeat()?;
    let log = tenant.folder.log.lock()?;
    let _log_alive = log.locked.heartbeat()?;
    let view = log.view();
    let index = turn.index(&view)?;
    let claimed = Claimed::read(dir, &log)?;
    let is_claimed = |run: &str| claimed.contains(&tenant.name, run);
    let matching = index.list(&tenant.name, filter, is_claimed)?;
    let doomed: HashSet<_> =
        matching.into_iter().map(|run| run.run_id).filter(|run| !is_claimed(run)).collect();
    if doomed.is_empty() {
        return Ok(0);
    }
    let (new_log, orphans) =
        copy_survivors(dir, &view, index, |owner, run| owner == tenant.name && doomed.contains(run))?;
    new_log.install(dir)?;
    for blob in orphans {
        files::if_present(fs::remove_file(blob.path(dir)))?;
    }
    files::if_present(fs::remove_file(dir.join(files::SEEN)))?;
    turn.discard()?;
    Ok(doomed.len() as u64)
}

/// Copies the batches of surviving runs and the present value of every key. Also returns the
/// blobs that only doomed runs need.
fn copy_survivors(
    dir: &Path,
    view: &View,
    index: &Index,
    is_doomed: impl Fn(&str, &str) -> bool,
) -> Result<(NewLog, Vec<BlobName>)> {
    let mut new_log = NewLog::new(dir)?;
    let (mut released, mut needed) = (HashSet::new(), HashSet::new());
    view.scan(START, |offset, _, mut record| {
        let tenant = record.tenant;
        let dropped = record.step.take_if(|step| is_doomed(tenant, step.run));
        for (step, blobs) in [(&dropped, &mut released), (&record.step, &mut needed)] {
            blobs.extend(
                step.iter().flat_map(|step| &step.blobs).filter_map(|digest| BlobName::new(tenant, digest)),
            );
        }
        if let Some(change) = &record.kv
            && index.kv_offset(tenant, change.scope, change.key)? != Some(offset)
        {
            record.kv = None;
        }
        if record.step.is_some() || record.kv.is_some() {
            new_log.push(&frame::encode(&record))?;
        }
        Ok(())
    })?;
    Ok((new_log, released.difference(&needed).cloned().collect()))
}

fn remove_abandoned_drafts(dir: &Path) -> Result<()> {
    for path in files::children(&dir.join(files::TEMPORARY))? {
        let Some(metadata) = files::if_present(fs::metadata(&path))? else { continue };
        if metadata.modified()?.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
            if metadata.is_dir() { fs::remove_dir_all(path)? } else { fs::remove_file(path)? }
        }
    }
    Ok(())
}
