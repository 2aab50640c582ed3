//! Locks between processes. They die with their holder, and a waiter can tell busy from suspended.

use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::fault::{Fault, Result};
use super::os::FileId;
use super::{files, os};

/// How long a holder may show no sign of life.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// The same for a holder that has already outlasted it, so that queued operations fail promptly.
const SECOND_CHANCE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(4);

/// The holder's process id and a counter. Any change is a sign of life.
type Stamp = [u8; 12];

/// A lock, not yet taken.
pub struct LockFile {
    path: PathBuf,
    file: Option<Arc<File>>,
    stalled_at: Option<Stamp>,
}

impl LockFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, stalled_at: None }
    }

    /// Closes the file, so that the next attempt uses whichever one then has the name.
    pub fn forget(&mut self) {
        self.file = None;
    }

    /// Whether the open file still has the name, which it loses if the store is deleted or moved.
    pub fn is_in_place(&self) -> bool {
        self.file.as_ref().and_then(|file| FileId::of(file).ok()?.length_at(&self.path).ok()?).is_some()
    }

    pub fn try_acquire(&mut self) -> io::Result<Option<Locked>> {
        let file = self.file()?;
        Ok(was_free(file.try_lock())?.then(|| {
            stamp(&file);
            Locked(file)
        }))
    }

    /// Waits for as long as the holders show signs of life, calling `ask` before each pause.
    pub fn acquire(&mut self, ask: impl Fn()) -> Result<Locked> {
        let mut last_seen = Stamp::default();
        // Pauses are added up instead of reading a clock, which would run while we are suspended too.
        let (mut pause, mut waited) = (Duration::from_micros(50), Duration::ZERO);
        loop {
            if let Some(locked) = self.try_acquire()? {
                return Ok(locked);
            }
            let mut seen = Stamp::default();
            os::read_at(&*self.file()?, &mut seen, 0)?;
            if seen != last_seen {
                (last_seen, waited) = (seen, Duration::ZERO);
            }
            if waited >= if self.stalled_at == Some(seen) { SECOND_CHANCE } else { PATIENCE } {
                self.stalled_at = Some(seen);
                return Err(Fault::Stalled(u32::from_le_bytes([seen[0], seen[1], seen[2], seen[3]])));
            }
            ask();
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
pub fn was_free(attempt: std::result::Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn stamp(file: &File) {
    static COUNTER: AtomicU64 = AtomicU64::new(0);
    let mut stamp = Stamp::default();
    stamp[..4].copy_from_slice(&std::process::id().to_le_bytes());
    stamp[4..].copy_from_slice(&COUNTER.fetch_add(1, Ordering::Relaxed).to_le_bytes());
    // The stamp only informs waiters; a full disk must not keep readers out.
    if let Err(error) = os::write_at(file, &stamp, 0) {
        tenon_graph::throttled!(tracing::debug!("cannot stamp the store's lock: {error}"));
    }
}

/// A lock, held until this is dropped.
pub struct Locked(Arc<File>);

impl Locked {
    /// Shows signs of life until the result is dropped, for work that may outlast [`PATIENCE`].
    pub fn heartbeat(&self) -> io::Result<Heartbeat> {
        let (stop, stopped) = mpsc::channel();
        let file = self.0.clone();
        let thread = thread::Builder::new().name("tenon-store-heartbeat".into()).spawn(move || {
            while stopped.recv_timeout(PATIENCE / 10) == Err(RecvTimeoutError::Timeout) {
                stamp(&file);
            }
        })?;
        Ok(Heartbeat { stop, thread: Some(thread) })
    }
}

impl Drop for Locked {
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
