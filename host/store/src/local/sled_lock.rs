//! sled allows only one process at a time, so processes take turns to open it.
//!
//! A process keeps sled open until it has been idle for a while, or another process asks for sled by creating
//! a file. Closing sled loses nothing, because the next process reads the same log.

use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use super::error::{LocalError, Result};
use super::files;
use super::index::SledIndex;
use super::lock::{LockFile, LockGuard};
use super::log_file::LogView;

/// How long a busy process keeps sled while others wait, so that they do not spend all their time reopening.
const SLICE: Duration = Duration::from_millis(25);
/// How long an idle process keeps sled while others wait.
const CONTENDED_IDLE: Duration = Duration::from_millis(2);
/// How long an idle process keeps sled if nobody waits. After that, suspending it blocks nobody.
const IDLE: Duration = Duration::from_secs(1);
/// Opening sled for a longer log is slow, so sled then stays open between a server's rounds of recovery.
const LONG_LOG: u64 = 32 << 20;
const IDLE_WITH_LONG_LOG: Duration = Duration::from_secs(5);
/// How long a process waits after yielding sled. This is longer than waiters sleep, so one of them wins.
const YIELD_DELAY: Duration = Duration::from_millis(5);
/// Applying more of the log than this takes long enough to need a heartbeat.
pub const LONG_BACKLOG: u64 = 1 << 20;

pub struct SledLock {
    dir: PathBuf,
    wanted: PathBuf,
    lock_file: LockFile,
    session: Option<SledSession>,
    yielded_at: Option<Instant>,
}

/// A period during which this process holds sled's lock.
pub struct SledSession {
    // sled must be closed before the lock is released, so this field comes first.
    index: Option<SledIndex>,
    pub locked: LockGuard,
    dir: PathBuf,
    began: Instant,
    used: Instant,
    max_idle: Duration,
}

impl SledLock {
    pub fn new(dir: &Path) -> Self {
        let lock_file = LockFile::new(dir.join(files::SLED_LOCK));
        let wanted = dir.join(files::SLED_WANTED);
        Self { dir: dir.to_owned(), wanted, lock_file, session: None, yielded_at: None }
    }

    /// Waits for sled and does the work. If sled proves damaged, it is rebuilt and the work runs again, so
    /// the work must make its queries before it changes anything.
    pub fn run<T>(&mut self, mut work: impl FnMut(&mut SledSession) -> Result<T>) -> Result<T> {
        self.yield_if_wanted();
        let mut session = match self.session.take().filter(|_| self.lock_file.is_in_place()) {
            Some(session) => session,
            None => self.wait()?,
        };
        let mut result = session.attempt(&mut work);
        if let Err(LocalError::Index(_)) = result {
            result = session.discard().and_then(|()| session.attempt(&mut work));
        }
        // sled refuses all work after an I/O error, until it is reopened.
        if matches!(result, Ok(_) | Err(LocalError::Public(_))) {
            session.used = Instant::now();
            self.session = Some(session);
        }
        result
    }

    /// Takes sled's lock if it is free, and returns whether this process holds it.
    pub fn try_take(&mut self) -> Result<bool> {
        if self.session.is_none() {
            self.lock_file.forget();
            self.session = self.lock_file.try_acquire()?.map(|locked| self.begin(locked));
        }
        Ok(self.session.is_some())
    }

    /// Closes sled if another process wants it or it has long been unused. Returns whether it stays open.
    pub fn close_if_due(&mut self) -> bool {
        self.yield_if_wanted();
        self.session.take_if(|session| session.used.elapsed() >= session.max_idle);
        self.session.is_some()
    }

    /// Whether sled is open only because a long log makes it slow to open again.
    pub fn is_lingering(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.max_idle > IDLE && session.used.elapsed() > SLICE)
    }

    pub fn end(&mut self) {
        self.session = None;
    }

    fn yield_if_wanted(&mut self) {
        let is_due = |session: &SledSession| {
            session.began.elapsed() >= SLICE || session.used.elapsed() >= CONTENDED_IDLE
        };
        if self.session.as_ref().is_some_and(is_due) && self.wanted.exists() {
            self.end();
            self.yielded_at = Some(Instant::now());
        }
    }

    fn wait(&mut self) -> Result<SledSession> {
        if let Some(yielded_at) = self.yielded_at.take() {
            thread::sleep(YIELD_DELAY.saturating_sub(yielded_at.elapsed()));
        }
        self.lock_file.forget();
        let locked = self.lock_file.acquire(|| drop(File::create_new(&self.wanted)))?;
        Ok(self.begin(locked))
    }

    fn begin(&self, locked: LockGuard) -> SledSession {
        // Processes that are still waiting will create the file again.
        let _ = fs::remove_file(&self.wanted);
        let now = Instant::now();
        SledSession { index: None, locked, dir: self.dir.clone(), began: now, used: now, max_idle: IDLE }
    }
}

impl SledSession {
    /// Opens sled and updates it to a view, which must have been taken during this session.
    pub fn index(&mut self, view: &LogView) -> Result<&SledIndex> {
        let index = match self.index.take() {
            Some(index) => index,
            None => {
                let index = SledIndex::open(&self.dir, view)?;
                self.began = Instant::now();
                index
            }
        };
        self.max_idle = if view.end > LONG_LOG { IDLE_WITH_LONG_LOG } else { IDLE };
        let index = self.index.insert(index);
        let _alive = (index.backlog(view) > LONG_BACKLOG).then(|| self.locked.heartbeat()).transpose()?;
        index.catch_up(view)?;
        Ok(index)
    }

    /// Closes sled and deletes its files, so that it is next built from the whole log.
    pub fn discard(&mut self) -> Result<()> {
        self.index = None;
        SledIndex::discard(&self.dir)
    }

    fn attempt<T>(&mut self, work: &mut impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        // sled panics on some kinds of damage.
        catch_unwind(AssertUnwindSafe(|| work(self)))
            .unwrap_or_else(|_| Err(LocalError::Index("it panicked".into())))
    }
}
