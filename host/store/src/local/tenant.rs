//! One tenant's operations on a folder. All but those named `try_…` may block.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use tenon_base::{StoreError, lock};

use super::blobs::BlobName;
use super::claims::{self, ClaimedRuns, HeldClaim, ProcessLock};
use super::error::Result;
use super::files;
use super::folder::StoreDir;
use super::log::{LockedLog, QUICK_BYTES};
use super::log_file::{LogView, START};
use super::record::{KvChange, LogRecord};
use crate::limits::{self, MAX_BYTES, MAX_SIGNAL_BYTES};
use crate::maintenance::{BLOCK_BYTES, REMEMBERED_IDS};
use crate::{Batch, BlobHead, KvWrite, RunFilter, RunSummary};

pub struct TenantStore {
    pub folder: Arc<StoreDir>,
    pub name: String,
    holder: Mutex<Option<Arc<ProcessLock>>>,
}

impl TenantStore {
    pub fn new(folder: Arc<StoreDir>, name: &str) -> Self {
        Self { folder, name: name.to_owned(), holder: Mutex::default() }
    }

    pub fn close(&self) {
        lock(&self.holder).take();
        self.folder.close();
    }

    pub fn claim(&self, run: &str) -> Result<HeldClaim> {
        limits::check_run(&self.name, run)?;
        let log = self.folder.log.lock()?;
        let mut held = HeldClaim::take(&log, self.holder(&log)?, &self.name, run)?;
        let view = log.view();
        // From here on nobody else can add to the run or prune it.
        drop(log);
        if self.folder.may_hold(&view, &self.name, run)? {
            (*held.next_seq.get_mut(), held.is_remembered) = self.folder.query(|index, _| {
                Ok(match index.run(&self.name, run)? {
                    Some(row) => (row.batches, false),
                    None => (0, index.has_key(&self.name, REMEMBERED_IDS, run)?),
                })
            })?;
        }
        Ok(held)
    }

    /// Claims a run if it is new and no waiting is needed. On `None`, the caller must use `claim`.
    pub fn try_claim(&self, run: &str) -> Result<Option<HeldClaim>> {
        limits::check_run(&self.name, run)?;
        match self.folder.log.try_lock() {
            Some(log) if self.folder.quickly_rules_out(&log.view(), &self.name, run) => {
                HeldClaim::take(&log, self.holder(&log)?, &self.name, run).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Commits a batch if that takes only a short write. On `None`, the caller must use `append`.
    pub fn try_append(&self, held: &HeldClaim, seq: u64, batch: &Batch) -> Result<Option<LogView>> {
        let value_len = batch.kv.as_ref().and_then(|write| write.value.as_ref()).map_or(0, Vec::len);
        if condition(batch).is_some() || batch.entries.len() + value_len > QUICK_BYTES {
            return Ok(None);
        }
        let frame = self.encode(held, seq, batch)?;
        self.folder.log.try_lock().map_or(Ok(None), |log| self.commit(&log, held, seq, batch, &frame))
    }

    /// Commits a batch, and returns a view that holds it.
    pub fn append(&self, held: &HeldClaim, seq: u64, batch: &Batch) -> Result<LogView> {
        let frame = self.encode(held, seq, batch)?;
        let committed = match condition(batch) {
            None => self.commit(&self.folder.log.lock()?, held, seq, batch, &frame)?,
            Some((write, expected)) => self.with_value(write, |log, value| {
                if seq == held.next_seq.load(Ordering::Relaxed) && value != *expected {
                    return Err(StoreError::KvConflict.into());
                }
                self.commit(log, held, seq, batch, &frame)
            })?,
        };
        committed.map_or_else(|| self.confirm_repeat(held, seq, batch), Ok)
    }

    /// Commits a write that belongs to no run, and returns a view that holds it.
    pub fn kv_put(&self, write: &KvWrite) -> Result<LogView> {
        let kv = Some(KvChange::new(write)?);
        let frame = LogRecord { tenant: &self.name, batch: None, kv, is_damaged: false }.encode();
        let append = |log: &LockedLog| {
            log.log.append(&frame)?;
            self.folder.note_commit(log.view());
            Ok(log.view())
        };
        let Some(expected) = &write.expected else { return append(&self.folder.log.lock()?) };
        // Taking a view creates the store's folder, which holds sled's lock.
        self.folder.log.view()?;
        self.with_value(write, |log, value| {
            if value == *expected { append(log) } else { Err(StoreError::KvConflict.into()) }
        })
    }

    pub fn signal(&self, run: &str, message: &[u8]) -> Result<bool> {
        limits::check_length("a signal", message.len(), MAX_SIGNAL_BYTES)?;
        let StoreDir { dir, log, .. } = &*self.folder;
        Ok(log.exists()? && claims::signal(dir, &log.lock()?, &self.name, run, message)?)
    }

    pub fn journal(&self, run: &str, first_seq: u64) -> Result<Vec<Vec<u8>>> {
        let Some((view, offsets)) = self.locate(run)? else { return Ok(Vec::new()) };
        let later = offsets.into_iter().skip(first_seq.try_into().unwrap_or(usize::MAX));
        later.map(|offset| entries_at(&view, offset)).collect()
    }

    pub fn first_batch(&self, run: &str) -> Result<Option<Vec<u8>>> {
        let Some((view, offsets)) = self.locate(run)? else { return Ok(None) };
        offsets.first().map(|offset| entries_at(&view, *offset)).transpose()
    }

    pub fn summary(&self, run: &str) -> Result<Option<RunSummary>> {
        if !self.may_have(run)? {
            return Ok(None);
        }
        self.folder.with_sled(|session| {
            let (view, fence) =
                self.snapshot(|log| claims::live_fence(&self.folder.dir, log, &self.name, run))?;
            let row = session.index(&view)?.run(&self.name, run)?;
            Ok(row.map(|row| row.summary.report(run.to_owned(), |_| fence.is_some())))
        })
    }

    pub fn list(&self, filter: &RunFilter) -> Result<Vec<RunSummary>> {
        if !self.folder.is_present()? {
            return Ok(Vec::new());
        }
        self.folder.with_sled(|session| {
            let (view, claimed) = self.snapshot(|log| ClaimedRuns::read(&self.folder.dir, log))?;
            session.index(&view)?.list(&self.name, filter, |run| claimed.contains(&self.name, run))
        })
    }

    pub fn find_runs(&self, bytes: &[u8]) -> Result<Vec<String>> {
        let (finder, mut found) = (memchr::memmem::Finder::new(bytes), Vec::new());
        if self.folder.is_present()? {
            self.folder.log.view()?.scan(START, |_, _, LogRecord { tenant, batch, .. }| {
                let first = batch.filter(|batch| batch.seq == 0 && tenant == self.name);
                let matching = first.filter(|batch| finder.find(batch.entries.0).is_some());
                found.extend(matching.map(|batch| batch.run.into()));
                Ok(())
            })?;
        }
        Ok(found)
    }

    pub fn stored_bytes(&self) -> Result<u64> {
        let StoreDir { dir, log, sizes, .. } = &*self.folder;
        if !self.folder.is_present()? {
            return Ok(0);
        }
        // The view is taken under the lock, so that an older log never replaces the counts of a newer one.
        let mut bytes = lock(sizes).of(&log.view()?, &self.name)?;
        for name in BlobName::all_of(dir, &self.name)? {
            bytes += files::size(&name.path(dir))?.max(BLOCK_BYTES);
        }
        Ok(bytes)
    }

    pub fn has_blob(&self, digest: &str) -> Result<bool> {
        Ok(self.folder.is_present()? && self.blob_exists(digest)?)
    }

    pub fn put_blob(&self, bytes: &[u8]) -> Result<String> {
        limits::check_length("a blob", bytes.len(), MAX_BYTES)?;
        let name = BlobName::of(&self.name, bytes);
        self.folder.log.lock().and_then(|_no_sweep| name.begin_lease(&self.folder.dir))?;
        name.write(&self.folder.dir, bytes)?;
        Ok(name.digest().to_owned())
    }

    pub fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        match BlobName::new(&self.name, digest) {
            Some(name) if self.folder.is_present()? => name.read(&self.folder.dir),
            _ => Ok(None),
        }
    }

    pub fn blob_head(&self, digest: &str, length: usize) -> Result<Option<BlobHead>> {
        match BlobName::new(&self.name, digest) {
            Some(name) if self.folder.is_present()? => name.head(&self.folder.dir, length),
            _ => Ok(None),
        }
    }

    /// Does `work` with the key's present value, which nobody can change meanwhile.
    fn with_value<T>(
        &self,
        write: &KvWrite,
        work: impl Fn(&LockedLog, Option<Vec<u8>>) -> Result<T>,
    ) -> Result<T> {
        self.folder.with_sled(|session| {
            // Opening sled is slow, so that is done before other writers are kept waiting.
            session.index(&self.folder.log.view()?)?;
            let log = self.folder.log.lock()?;
            let view = log.view();
            work(&log, session.index(&view)?.kv_get(&view, &self.name, &write.scope, &write.key)?)
        })
    }

    fn holder(&self, log: &LockedLog) -> Result<Arc<ProcessLock>> {
        let mut holder = lock(&self.holder);
        Ok(match holder.as_ref().filter(|holder| holder.is_in_place()) {
            Some(holder) => holder.clone(),
            None => holder.insert(Arc::new(ProcessLock::new(&self.folder.dir, log)?)).clone(),
        })
    }

    fn encode(&self, held: &HeldClaim, seq: u64, batch: &Batch) -> Result<Vec<u8>> {
        Ok(LogRecord::new(&self.name, &held.run, held.fence, seq, batch)?.encode())
    }

    /// Appends the frame. Returns `None` if `seq` is not the journal's next number.
    fn commit(
        &self,
        log: &LockedLog,
        held: &HeldClaim,
        seq: u64,
        batch: &Batch,
        frame: &[u8],
    ) -> Result<Option<LogView>> {
        if log.log.id != held.log_id {
            held.confirm()?;
        }
        if seq != held.next_seq.load(Ordering::Relaxed) {
            return Ok(None);
        }
        // Pruning holds the log's lock too, so a blob that is here now stays as long as the run.
        for digest in &batch.blobs {
            if !self.blob_exists(digest)? {
                return Err(StoreError::BlobMissing(digest.clone()).into());
            }
        }
        log.log.append(frame)?;
        held.next_seq.store(seq + 1, Ordering::Relaxed);
        self.folder.note_commit(log.view());
        Ok(Some(log.view()))
    }

    /// Accepts a batch with an old number only if the journal already has the same batch there.
    fn confirm_repeat(&self, held: &HeldClaim, seq: u64, batch: &Batch) -> Result<LogView> {
        if let Some((view, offsets)) = self.locate(&held.run)?
            && let Some(offset) = usize::try_from(seq).ok().and_then(|seq| offsets.get(seq))
            && entries_at(&view, *offset)? == batch.entries
        {
            return Ok(view);
        }
        Err(held.fenced().into())
    }

    /// Where a run's batches are, so that they can be read without holding sled.
    fn locate(&self, run: &str) -> Result<Option<(LogView, Vec<u64>)>> {
        if !self.may_have(run)? {
            return Ok(None);
        }
        self.folder.query(|index, view| Ok(Some((view.clone(), index.batch_offsets(&self.name, run)?))))
    }

    fn may_have(&self, run: &str) -> Result<bool> {
        Ok(self.folder.log.exists()? && self.folder.may_hold(&self.folder.log.view()?, &self.name, run)?)
    }

    /// Reads the log and the claims together, so that a run that has just ended does not look interrupted.
    pub fn snapshot<T>(
        &self,
        read_claims: impl FnOnce(&LockedLog) -> std::io::Result<T>,
    ) -> Result<(LogView, T)> {
        let log = self.folder.log.lock()?;
        Ok((log.view(), read_claims(&log)?))
    }

    pub fn blob_exists(&self, digest: &str) -> std::io::Result<bool> {
        BlobName::new(&self.name, digest).map_or(Ok(false), |name| name.path(&self.folder.dir).try_exists())
    }
}

/// The batch's compare-and-swap, if it has one, and the value that it expects.
fn condition(batch: &Batch) -> Option<(&KvWrite, &Option<Vec<u8>>)> {
    let write = batch.kv.as_ref()?;
    Some((write, write.expected.as_ref()?))
}

fn entries_at(view: &LogView, offset: u64) -> Result<Vec<u8>> {
    view.read(offset, |record| record.entries())
}
