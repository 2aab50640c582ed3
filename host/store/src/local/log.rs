//! Shares the log between threads and processes, each of which locks it for one append at a time.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use tenon_graph::lock;

use super::fault::Result;
use super::files;
use super::lock::{LockFile, Locked};
use super::log_file::{LogFile, View};

/// How many bytes an async task may read or write without leaving its thread.
pub const QUICK_BYTES: usize = 64 << 10;

/// How long an async task waits for another thread's commit. Going to a thread that may block costs
/// more, and that thread then keeps further tasks waiting.
const QUICK_WAIT: Duration = Duration::from_micros(200);

pub struct Log {
    dir: PathBuf,
    path: PathBuf,
    handles: Mutex<Handles>,
}

struct Handles {
    lock_file: LockFile,
    log: Option<Arc<LogFile>>,
}

impl Log {
    pub fn new(dir: &Path) -> Self {
        let handles = Handles { lock_file: LockFile::new(dir.join(files::LOG_LOCK)), log: None };
        Self { dir: dir.to_owned(), path: dir.join(files::LOG), handles: Mutex::new(handles) }
    }

    /// Whether the store has been created.
    pub fn exists(&self) -> io::Result<bool> {
        Ok(self.path.try_exists()? || self.dir.join(files::SYNCED).try_exists()?)
    }

    /// All that is committed by now.
    pub fn view(&self) -> Result<View> {
        Ok(self.lock()?.view())
    }

    /// Waits for the log, creating the store if need be.
    pub fn lock(&self) -> Result<LockedLog<'_>> {
        let mut handles = lock(&self.handles);
        loop {
            if handles.log.is_none() {
                handles.lock_file.forget();
                files::create_dir_durably(&self.dir)?;
            }
            let locked = handles.lock_file.acquire(|| ())?;
            let log = match &handles.log {
                Some(log) => log.clone(),
                None => handles.log.insert(Arc::new(LogFile::open(&self.dir)?)).clone(),
            };
            if let Some(length) = log.file_id.length_at(&self.path)? {
                log.catch_up(length)?;
                return Ok(LockedLog { locked, log, _handles: handles });
            }
            handles.log = None;
        }
    }

    /// Takes the log only if that means little waiting and little reading.
    pub fn try_lock(&self) -> Option<LockedLog<'_>> {
        let began = Instant::now();
        let mut handles = loop {
            match self.handles.try_lock() {
                Ok(handles) => break handles,
                Err(_) if began.elapsed() < QUICK_WAIT => thread::yield_now(),
                Err(_) => return None,
            }
        };
        let log = handles.log.clone()?;
        let locked = handles.lock_file.try_acquire().ok()??;
        let length = log.file_id.length_at(&self.path).ok()??;
        log.catch_up_quickly(length).ok()?.then_some(LockedLog { locked, log, _handles: handles })
    }
}

/// While this lives, nobody else commits or claims.
pub struct LockedLog<'a> {
    // Dropped first: the threads of a process share one open file, and so one file lock.
    pub locked: Locked,
    pub log: Arc<LogFile>,
    _handles: MutexGuard<'a, Handles>,
}

impl LockedLog<'_> {
    pub fn view(&self) -> View {
        View { log: self.log.clone(), end: self.log.end() }
    }
}
