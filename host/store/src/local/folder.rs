//! One process's state for one store's folder, and the background thread that syncs it.
//!
//! Locks are taken in this order: maintenance, sled, log.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tenon_base::{StoreError, lock};

use super::bloom::RunIdFilter;
use super::error::{LocalError, Result};
use super::index::SledIndex;
use super::lock::{LockFile, LockGuard};
use super::log::Log;
use super::log_file::LogView;
use super::sizes::TenantSizes;
use super::sled_lock::{SledLock, SledSession};
use super::{files, os};

/// The longest that a commit without `Durability::Disk` stays unsynced.
const SYNC_DELAY: Duration = Duration::from_millis(200);
/// How often a process that has sled open checks whether another process wants it.
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// The same while a large store is idle, since a server then keeps sled open all the time.
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(40);
/// How long `probe` reports an outage after an operation met it. Waiting operations retry sooner.
const OUTAGE_MEMORY: Duration = Duration::from_secs(2);
/// A disk that cannot take this much is full.
const PROBE_BYTES: usize = 64 << 10;

pub struct StoreDir {
    pub dir: PathBuf,
    pub log: Log,
    sled: Mutex<SledLock>,
    run_ids: Mutex<RunIdFilter>,
    pub sizes: Mutex<TenantSizes>,
    /// This process's latest commit, and the time of its earliest commit that is not flushed.
    unflushed: Mutex<Option<(LogView, Instant)>>,
    /// This lock is held during a flush, so that closing waits for the background thread.
    flushing: Mutex<()>,
    flusher: OnceLock<Thread>,
    last_outage: Mutex<Option<(StoreError, Instant)>>,
    /// This lock is held by the one task that syncs the log on behalf of all waiting tasks.
    pub syncing: tokio::sync::Mutex<()>,
}

impl StoreDir {
    /// Stores on one path share a `StoreDir`, so that tenants share one open sled database.
    pub fn at(dir: PathBuf) -> Arc<Self> {
        static OPEN: Mutex<BTreeMap<PathBuf, Weak<StoreDir>>> = Mutex::new(BTreeMap::new());
        let mut open = lock(&OPEN);
        if let Some(folder) = open.get(&dir).and_then(Weak::upgrade) {
            return folder;
        }
        let folder = Arc::new(Self {
            log: Log::new(&dir),
            sled: Mutex::new(SledLock::new(&dir)),
            run_ids: Mutex::default(),
            sizes: Mutex::default(),
            unflushed: Mutex::default(),
            flushing: Mutex::default(),
            flusher: OnceLock::new(),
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

    /// Words a fault for the caller, and remembers an outage for `probe`.
    pub fn explain(&self, fault: LocalError) -> StoreError {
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
        if !self.is_present()? {
            return Ok(());
        }
        self.log.view()?.check_syncs()?;
        // Root may use space that other users cannot, so only a write shows whether the disk is full.
        if os::free_space(&self.dir)? < PROBE_BYTES as u64 {
            files::write_temp(&self.dir, &vec![1; PROBE_BYTES])?;
        }
        Ok(())
    }

    /// Does work that needs sled; see [`SledLock::run`].
    pub fn with_sled<T>(self: &Arc<Self>, work: impl FnMut(&mut SledSession) -> Result<T>) -> Result<T> {
        let result = lock(&self.sled).run(work);
        self.wake_flusher();
        result
    }

    /// Queries sled, after applying all commits so far. A store that does not exist gives the default.
    pub fn query<T: Default>(
        self: &Arc<Self>,
        read: impl Fn(&SledIndex, &LogView) -> Result<T>,
    ) -> Result<T> {
        if !self.is_present()? {
            return Ok(T::default());
        }
        self.with_sled(|session| {
            let view = self.log.view()?;
            read(session.index(&view)?, &view)
        })
    }

    /// Returns false only if the view certainly holds no such run.
    pub fn may_hold(&self, view: &LogView, tenant: &str, run: &str) -> Result<bool> {
        lock(&self.run_ids).may_hold(&self.dir, view, tenant, run)
    }

    /// Returns true only if the view certainly holds no such run, and that is known without waiting.
    pub fn quickly_rules_out(&self, view: &LogView, tenant: &str, run: &str) -> bool {
        self.run_ids.try_lock().is_ok_and(|mut ids| ids.quickly_rules_out(&self.dir, view, tenant, run))
    }

    /// Keeps out other backups, restores and prunes.
    pub fn lock_maintenance(&self) -> Result<LockGuard> {
        LockFile::new(self.dir.join(files::MAINTENANCE_LOCK)).acquire(|| ())
    }

    /// Schedules a commit to be synced and applied to sled. The caller holds the log's lock.
    pub fn note_commit(self: &Arc<Self>, view: LogView) {
        let mut unflushed = lock(&self.unflushed);
        match &mut *unflushed {
            Some((latest, _)) => *latest = view,
            None => {
                *unflushed = Some((view, Instant::now()));
                self.wake_flusher();
            }
        }
    }

    /// Rebuilds sled and the Bloom filter, after the log was replaced.
    pub fn rebuild(self: &Arc<Self>) -> Result<()> {
        self.query(|index, view| {
            index.tree.flush()?;
            lock(&self.run_ids).save_if_due(&self.dir, view).map(drop)
        })
    }

    /// Syncs this process's commits and closes sled. The next operation opens what it needs again.
    pub fn close(&self) {
        self.flush_commits();
        lock(&self.sled).end();
    }

    /// Syncs the log and, if it has grown enough, applies it to sled, so that later processes have little to
    /// catch up on. A failure is only logged, since the next dependent operation fails too.
    fn flush_commits(&self) {
        let _flushing = lock(&self.flushing);
        let Some((view, _)) = lock(&self.unflushed).take() else { return };
        if let Err(error) = view.sync().and_then(|()| self.checkpoint(&view)) {
            let error = error.explain(&self.dir);
            tenon_base::throttled!(tracing::warn!(
                "cannot sync the store's log and update its index: {error}"
            ));
        }
    }

    fn checkpoint(&self, view: &LogView) -> Result<()> {
        if !lock(&self.run_ids).save_if_due(&self.dir, view)? {
            return Ok(());
        }
        // Skipping is safe, since whoever has sled open has applied the log recently.
        let Ok(mut sled) = self.sled.try_lock() else { return Ok(()) };
        if sled.try_take()? {
            sled.run(|session| session.index(&self.log.view()?).map(drop))?;
        }
        Ok(())
    }

    fn wake_flusher(self: &Arc<Self>) {
        let spawn = || {
            let folder = Arc::downgrade(self);
            let flusher =
                thread::Builder::new().name("tenon-store".into()).spawn(move || run_flusher(&folder));
            flusher.expect("the system can start a thread").thread().clone()
        };
        self.flusher.get_or_init(spawn).unpark();
    }

    /// Does what is due, and returns how soon to look again.
    fn run_due_work(&self) -> Option<Duration> {
        let until_sync =
            || lock(&self.unflushed).as_ref().map(|(_, since)| SYNC_DELAY.saturating_sub(since.elapsed()));
        if until_sync() == Some(Duration::ZERO) {
            self.flush_commits();
        }
        let Ok(mut sled) = self.sled.try_lock() else { return Some(POLL_INTERVAL) };
        if sled.close_if_due() {
            return Some(if sled.is_lingering() { IDLE_POLL_INTERVAL } else { POLL_INTERVAL });
        }
        drop(sled);
        until_sync()
    }
}

/// The background thread. It sleeps while nothing is pending, and ends when the folder is dropped.
fn run_flusher(folder: &Weak<StoreDir>) {
    while let Some(pause) = folder.upgrade().map(|folder| folder.run_due_work()) {
        pause.map_or_else(thread::park, thread::park_timeout);
    }
}

impl Drop for StoreDir {
    fn drop(&mut self) {
        if let Some((view, _)) = lock(&self.unflushed).take()
            && let Err(error) = view.sync()
        {
            let error = error.explain(&self.dir);
            tracing::error!(
                "cannot sync the store's log, so a power failure may lose its last entries: {error}"
            );
        }
        if let Some(flusher) = self.flusher.get() {
            flusher.unpark();
        }
    }
}
