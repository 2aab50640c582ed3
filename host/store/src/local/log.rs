//! Shares the log between threads and processes, each of which locks it for one append at a time.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{io, thread};

use tenon_base::lock;

use super::error::Result;
use super::files;
use super::lock::{LockFile, LockGuard};
use super::log_file::{LogFile, LogView};

/// How many bytes an async task may read or write without leaving its thread.
pub const QUICK_BYTES: usize = 64 << 10;

/// How long an async task spins for another thread's commit. Moving to a blocking thread costs more, and that
/// thread would then keep further tasks waiting.
const QUICK_WAIT: Duration = Duration::from_micros(200);

pub struct Log {
    dir: PathBuf,
    path: PathBuf,
    handles: Mutex<LogHandles>,
}

struct LogHandles {
    lock_file: LockFile,
    log: Option<Arc<LogFile>>,
}

impl Log {
    pub fn new(dir: &Path) -> Self {
        let handles = LogHandles { lock_file: LockFile::new(dir.join(files::LOG_LOCK)), log: None };
        Self { dir: dir.to_owned(), path: dir.join(files::LOG), handles: Mutex::new(handles) }
    }

    /// Whether the store has been created.
    pub fn exists(&self) -> io::Result<bool> {
        Ok(self.path.try_exists()? || self.dir.join(files::SYNCED).try_exists()?)
    }

    /// A view of everything that is committed so far.
    pub fn view(&self) -> Result<LogView> {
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

    /// Locks the log only if that takes little waiting and little reading.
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

/// The locked log. While this value lives, nobody else commits or claims.
pub struct LockedLog<'a> {
    // This must drop before the mutex, since a process's threads share one file lock.
    pub locked: LockGuard,
    pub log: Arc<LogFile>,
    _handles: MutexGuard<'a, LogHandles>,
}

impl LockedLog<'_> {
    pub fn view(&self) -> LogView {
        LogView { log: self.log.clone(), end: self.log.end() }
    }
}
