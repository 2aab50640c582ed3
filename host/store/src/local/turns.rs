//! sled admits one process, so processes take turns with it.
//!
//! A process keeps sled open until it has been idle for a while or another asks for it, which that
//! one does by creating a file. Nothing is lost with a turn: the next process reads the same log.

use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use super::fault::{Fault, Result};
use super::files;
use super::index::Index;
use super::lock::{LockFile, Locked};
use super::log_file::View;

/// How long a busy process keeps its turn while others wait, so that reopening is not all they do.
const SLICE: Duration = Duration::from_millis(25);
/// How long an idle process keeps it while others wait.
const LULL: Duration = Duration::from_millis(2);
/// How long an idle process keeps it otherwise. After that, suspending the process hinders nobody.
const IDLE: Duration = Duration::from_secs(1);
/// How long a process that gave way stays away: longer than waiters sleep.
const COURTESY: Duration = Duration::from_millis(5);
/// Applying more of the log than this is long work.
pub const LONG_BACKLOG: u64 = 1 << 20;

pub struct Turns {
    dir: PathBuf,
    wanted: PathBuf,
    lock_file: LockFile,
    turn: Option<Turn>,
    gave_way: Option<Instant>,
}

/// The right to open sled.
pub struct Turn {
    // Dropped before the lock.
    index: Option<Index>,
    pub locked: Locked,
    dir: PathBuf,
    began: Instant,
    used: Instant,
}

impl Turns {
    pub fn new(dir: &Path) -> Self {
        let lock_file = LockFile::new(dir.join(files::SLED_LOCK));
        Self {
            dir: dir.to_owned(),
            wanted: dir.join(files::SLED_WANTED),
            lock_file,
            turn: None,
            gave_way: None,
        }
    }

    /// Waits for a turn and does the work. If sled proves damaged, it is rebuilt and the work is
    /// done again, so the work must ask sled its questions before it changes anything.
    pub fn run<T>(&mut self, mut work: impl FnMut(&mut Turn) -> Result<T>) -> Result<T> {
        self.give_way();
        let mut turn = match self.turn.take().filter(|_| self.lock_file.is_in_place()) {
            Some(turn) => turn,
            None => self.wait()?,
        };
        let mut result = turn.attempt(&mut work);
        if let Err(Fault::Index(_)) = result {
            result = turn.discard().and_then(|()| turn.attempt(&mut work));
        }
        // sled refuses all work after an I/O error, until it is reopened.
        if matches!(result, Ok(_) | Err(Fault::Refused(_))) {
            turn.used = Instant::now();
            self.turn = Some(turn);
        }
        result
    }

    /// Whether this process has the turn, which it takes if it is free.
    pub fn try_take(&mut self) -> Result<bool> {
        if self.turn.is_none() {
            self.lock_file.forget();
            self.turn = self.lock_file.try_acquire()?.map(|locked| self.begin(locked));
        }
        Ok(self.turn.is_some())
    }

    /// Ends the turn if it is wanted or has long been unused. Returns whether it goes on.
    pub fn review(&mut self) -> bool {
        self.give_way();
        self.turn.take_if(|turn| turn.used.elapsed() >= IDLE);
        self.turn.is_some()
    }

    pub fn end(&mut self) {
        self.turn = None;
    }

    fn give_way(&mut self) {
        let is_due = |turn: &Turn| turn.began.elapsed() >= SLICE || turn.used.elapsed() >= LULL;
        if self.turn.as_ref().is_some_and(is_due) && self.wanted.exists() {
            self.end();
            self.gave_way = Some(Instant::now());
        }
    }

    fn wait(&mut self) -> Result<Turn> {
        if let Some(gave_way) = self.gave_way.take() {
            thread::sleep(COURTESY.saturating_sub(gave_way.elapsed()));
        }
        self.lock_file.forget();
        let locked = self.lock_file.acquire(|| drop(File::create_new(&self.wanted)))?;
        Ok(self.begin(locked))
    }

    fn begin(&self, locked: Locked) -> Turn {
        // Those who still wait will ask again.
        let _ = fs::remove_file(&self.wanted);
        Turn { index: None, locked, dir: self.dir.clone(), began: Instant::now(), used: Instant::now() }
    }
}

impl Turn {
    /// sled as of a view, which must have been taken during this turn.
    pub fn index(&mut self, view: &View) -> Result<&Index> {
        let index = match self.index.take() {
            Some(index) => index,
            None => {
                let index = Index::open(&self.dir, view)?;
                self.began = Instant::now();
                index
            }
        };
        let index = self.index.insert(index);
        let _alive = (index.backlog(view) > LONG_BACKLOG).then(|| self.locked.heartbeat()).transpose()?;
        index.catch_up(view)?;
        Ok(index)
    }

    /// Closes sled and deletes its files, so that it is next built from the whole log.
    pub fn discard(&mut self) -> Result<()> {
        self.index = None;
        Index::discard(&self.dir)
    }

    fn attempt<T>(&mut self, work: &mut impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        // sled meets some kinds of damage with a panic.
        catch_unwind(AssertUnwindSafe(|| work(self)))
            .unwrap_or_else(|_| Err(Fault::Index("it panicked".into())))
    }
}
