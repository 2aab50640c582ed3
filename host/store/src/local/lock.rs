//! Locks between processes. A lock ends with its holder, and a waiter can tell a busy holder from a stalled
//! one.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::error::{LocalError, Result};
use super::files;
use super::os::FileId;

/// How long a holder may go without a heartbeat before it counts as stalled.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(5);
/// The timeout for a holder that has already stalled, so that queued operations fail promptly.
const REPEAT_STALL_TIMEOUT: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(4);

/// The holder's process id and a counter. Any change counts as a heartbeat.
type LockStamp = [u8; 12];

/// A lock, not yet taken.
pub struct LockFile {
    path: PathBuf,
    file: Option<Arc<File>>,
    stalled_at: Option<LockStamp>,
}

impl LockFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, stalled_at: None }
    }

    /// Closes the file, so that the next attempt opens whichever file then has that path.
    pub fn forget(&mut self) {
        self.file = None;
    }

    /// Whether the open file still has its path, which it loses if the store is deleted or moved.
    pub fn is_in_place(&self) -> bool {
        self.file.as_ref().and_then(|file| FileId::of(file).ok()?.length_at(&self.path).ok()?).is_some()
    }

    pub fn try_acquire(&mut self) -> io::Result<Option<LockGuard>> {
        let file = self.file()?;
        Ok(acquired(file.try_lock())?.then(|| {
            stamp(&file);
            LockGuard(file)
        }))
    }

    /// Waits for the lock while its holders keep sending heartbeats. Calls `on_wait` before each sleep.
    pub fn acquire(&mut self, on_wait: impl Fn()) -> Result<LockGuard> {
        let mut last_seen = LockStamp::default();
        // The sleeps are summed, because a clock would also run while this process is suspended.
        let (mut pause, mut waited) = (Duration::from_micros(50), Duration::ZERO);
        loop {
            if let Some(locked) = self.try_acquire()? {
                return Ok(locked);
            }
            let mut seen = LockStamp::default();
            self.file()?.read_at(&mut seen, 0)?;
            if seen != last_seen {
                (last_seen, waited) = (seen, Duration::ZERO);
            }
            if waited >= if self.stalled_at == Some(seen) { REPEAT_STALL_TIMEOUT } else { STALL_TIMEOUT } {
                self.stalled_at = Some(seen);
                return Err(LocalError::Stalled(u32::from_le_bytes([seen[0], seen[1], seen[2], seen[3]])));
            }
            on_wait();
            thread::sleep(pause);
            waited += pause;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn file(&mut self) -> io::Result<Arc<File>> {
        Ok(match &self.file {
            Some(file) => file.clone(),
            None => self.file.insert(Arc::new(files::open_or_create(&self.path)?)).clone(),
        })
    }
}

/// Reads the outcome of an attempt to lock a file.
pub fn acquired(attempt: std::result::Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn stamp(file: &File) {
    static COUNTER: AtomicU64 = AtomicU64::new(0);
    let mut stamp = LockStamp::default();
    stamp[..4].copy_from_slice(&std::process::id().to_le_bytes());
    stamp[4..].copy_from_slice(&COUNTER.fetch_add(1, Ordering::Relaxed).to_le_bytes());
    // The stamp only informs waiters; a full disk must not keep readers out.
    if let Err(error) = file.write_all_at(&stamp, 0) {
        tenon_base::throttled!(tracing::debug!("cannot stamp the store's lock: {error}"));
    }
}

/// A lock, held until this is dropped.
pub struct LockGuard(Arc<File>);

impl LockGuard {
    /// Sends heartbeats until the result is dropped, for work that may outlast [`STALL_TIMEOUT`].
    pub fn heartbeat(&self) -> io::Result<Heartbeat> {
        let (stop, stopped) = mpsc::channel();
        let file = self.0.clone();
        let thread = thread::Builder::new().name("tenon-store-heartbeat".into()).spawn(move || {
            while stopped.recv_timeout(STALL_TIMEOUT / 10) == Err(RecvTimeoutError::Timeout) {
                stamp(&file);
            }
        })?;
        Ok(Heartbeat { stop, thread: Some(thread) })
    }
}

impl Drop for LockGuard {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

pub struct Heartbeat {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
