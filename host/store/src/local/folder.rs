//! What one process knows of one store's folder, and the thread that looks after it.
//!
//! Locks are taken in this order: maintenance, sled, log.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tenon_graph::lock;

use super::fault::{Fault, Result};
use super::index::Index;
use super::lock::{LockFile, Locked};
use super::log::Log;
use super::log_file::View;
use super::seen::Seen;
use super::turns::{Turn, Turns};
use super::{files, os};
use crate::StoreError;

/// How long a commit that did not ask for the disk may wait for it.
const SYNC_DELAY: Duration = Duration::from_millis(200);
/// How often a process that has sled open looks for others that want it.
const REVIEW_INTERVAL: Duration = Duration::from_millis(2);
/// How long an outage counts after an operation has met it. Those who wait try again sooner.
const OUTAGE_MEMORY: Duration = Duration::from_secs(2);
/// A disk that cannot take this much is full.
const PROBE_BYTES: usize = 64 << 10;

pub struct Folder {
    pub dir: PathBuf,
    pub log: Log,
    turns: Mutex<Turns>,
    seen: Mutex<Seen>,
    /// This process's latest commit, and when the earliest that is not settled was made.
    unsettled: Mutex<Option<(View, Instant)>>,
    /// Held while settling, so that closing waits for the keeper.
    settling: Mutex<()>,
    keeper: OnceLock<Thread>,
    last_outage: Mutex<Option<(StoreError, Instant)>>,
    /// Held by the one task that waits for the disk on behalf of all.
    pub syncing: tokio::sync::Mutex<()>,
}

impl Folder {
    /// Stores on one path share a `Folder`, so that tenants do not take turns with sled.
    pub fn at(dir: PathBuf) -> Arc<Self> {
        static OPEN: Mutex<BTreeMap<PathBuf, Weak<Folder>>> = Mutex::new(BTreeMap::new());
        let mut open = lock(&OPEN);
        if let Some(folder) = open.get(&dir).and_then(Weak::upgrade) {
            return folder;
        }
        let folder = Arc::new(Self {
            log: Log::new(&dir),
            turns: Mutex::new(Turns::new(&dir)),
            seen: Mutex::default(),
            unsettled: Mutex::default(),
            settling: Mutex::default(),
            keeper: OnceLock::new(),
            last_outage: Mutex::default(),
            syncing: tokio::sync::Mutex::default(),
            dir: dir.clone(),
        });
        open.retain(|_, folder| folder.strong_count() > 0);
        open.insert(dir, Arc::downgrade(&folder));
        folder
    }

    /// Whether there is a store. One that this version cannot use is an error.
    pub fn is_present(&self) -> Result<bool> {
        Ok(self.log.exists()? && self.log.lock().map(|_| true)?)
    }

    /// Puts a fault in the caller's words, and remembers an outage for `probe`.
    pub fn explain(&self, fault: Fault) -> StoreError {
        let is_outage = fault.is_outage();
        let error = fault.explain(&self.dir);
        if is_outage {
            *lock(&self.last_outage) = Some((error.clone(), Instant::now()));
        }
        error
    }

    /// Fails if the log cannot be locked, the disk is full, or an operation has just met an outage.
    pub fn probe(&self) -> Result<()> {
        if let Some((outage, _)) =
            lock(&self.last_outage).as_ref().filter(|(_, at)| at.elapsed() < OUTAGE_MEMORY)
        {
            return Err(outage.clone().into());
        }
        if self.is_present()? {
            self.log.view()?.check_syncs()?;
        }
        // Root may have room that others lack, and only a write shows that.
        if self.is_present()? && os::free_space(&self.dir)? < PROBE_BYTES as u64 {
            files::draft(&self.dir, &vec![1; PROBE_BYTES])?;
        }
        Ok(())
    }

    /// Does work that needs sled; see [`Turns::run`].
    pub fn with_turn<T>(self: &Arc<Self>, work: impl FnMut(&mut Turn) -> Result<T>) -> Result<T> {
        let result = lock(&self.turns).run(work);
        self.wake_keeper();
        result
    }

    /// Asks sled about all that is committed by now. A store that does not exist gives the default.
    pub fn query<T: Default>(self: &Arc<Self>, ask: impl Fn(&Index, &View) -> Result<T>) -> Result<T> {
        if !self.is_present()? {
            return Ok(T::default());
        }
        self.with_turn(|turn| {
            let view = self.log.view()?;
            ask(turn.index(&view)?, &view)
        })
    }

    /// False only if the view certainly holds no such run.
    pub fn may_hold(&self, view: &View, tenant: &str, run: &str) -> Result<bool> {
        lock(&self.seen).may_hold(&self.dir, view, tenant, run)
    }

    /// Whether the view certainly holds no such run, if finding out means no waiting.
    pub fn quickly_rules_out(&self, view: &View, tenant: &str, run: &str) -> bool {
        self.seen.try_lock().is_ok_and(|mut seen| seen.quickly_rules_out(&self.dir, view, tenant, run))
    }

    /// Keeps out other backups, restores and prunes.
    pub fn lock_maintenance(&self) -> Result<Locked> {
        LockFile::new(self.dir.join(files::MAINTENANCE_LOCK)).acquire(|| ())
    }

    /// Has a commit synced, and applied to sled, in due course. Called under the log's lock.
    pub fn note_commit(self: &Arc<Self>, view: View) {
        let mut unsettled = lock(&self.unsettled);
        match &mut *unsettled {
            Some((latest, _)) => *latest = view,
            None => {
                *unsettled = Some((view, Instant::now()));
                self.wake_keeper();
            }
        }
    }

    /// Builds what is derived from the log anew, after the log was replaced.
    pub fn rebuild(self: &Arc<Self>) -> Result<()> {
        self.query(|index, view| {
            index.tree.flush()?;
            lock(&self.seen).save_if_due(&self.dir, view).map(drop)
        })
    }

    /// Syncs this process's commits and closes sled. The next operation opens what it needs again.
    pub fn close(&self) {
        self.settle();
        lock(&self.turns).end();
    }

    /// Syncs the log and, if enough has gathered there, applies it to sled, so that no later
    /// process has much to catch up on. What fails here fails the next operation that depends on it.
    fn settle(&self) {
        let _settling = lock(&self.settling);
        let Some((view, _)) = lock(&self.unsettled).take() else { return };
        if let Err(error) = view.sync().and_then(|()| self.checkpoint(&view)) {
            let error = error.explain(&self.dir);
            tenon_graph::throttled!(tracing::warn!(
                "cannot sync the store's log and update its index: {error}"
            ));
        }
    }

    fn checkpoint(&self, view: &View) -> Result<()> {
        if !lock(&self.seen).save_if_due(&self.dir, view)? {
            return Ok(());
        }
        // Whoever else has sled open has applied the log lately.
        let Ok(mut turns) = self.turns.try_lock() else { return Ok(()) };
        if turns.try_take()? {
            turns.run(|turn| turn.index(&self.log.view()?).map(drop))?;
        }
        Ok(())
    }

    fn wake_keeper(self: &Arc<Self>) {
        let spawn = || {
            let folder = Arc::downgrade(self);
            let keeper = thread::Builder::new().name("tenon-store".into()).spawn(move || keep(&folder));
            keeper.expect("the system can start a thread").thread().clone()
        };
        self.keeper.get_or_init(spawn).unpark();
    }

    /// Does what is due, and returns how soon to look again.
    fn tend(&self) -> Option<Duration> {
        let until_sync =
            || lock(&self.unsettled).as_ref().map(|(_, since)| SYNC_DELAY.saturating_sub(since.elapsed()));
        if until_sync() == Some(Duration::ZERO) {
            self.settle();
        }
        let has_turn = self.turns.try_lock().map_or(true, |mut turns| turns.review());
        if has_turn { Some(REVIEW_INTERVAL) } else { until_sync() }
    }
}

/// The keeper thread. It sleeps while nothing is pending, and ends with the folder.
fn keep(folder: &Weak<Folder>) {
    while let Some(pause) = folder.upgrade().map(|folder| folder.tend()) {
        pause.map_or_else(thread::park, thread::park_timeout);
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Some((view, _)) = lock(&self.unsettled).take()
            && let Err(error) = view.sync()
        {
            let error = error.explain(&self.dir);
            tracing::error!(
                "cannot sync the store's log, so a power failure may lose its last entries: {error}"
            );
        }
        if let Some(keeper) = self.keeper.get() {
            keeper.unpark();
        }
    }
}
