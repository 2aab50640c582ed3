//! The index folder: a manifest, the immutable segments that it names, and the vectors.
//!
//! Readers take no lock. Every record has a checksum, so an unfinished write reads as damage and never as a
//! wrong answer.

pub mod manifest;
mod records;
pub mod segment;
pub mod vectors;

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tenon_base::{Fault, fault};

const LOCK_POLL: Duration = Duration::from_millis(10);

/// Why the index could not be used.
#[derive(Debug)]
pub enum IndexError {
    /// A file is missing, corrupt, or made by another version or with other settings.
    Damaged,
    /// Some chunk has no vector.
    VectorsMissing,
    Io(io::Error),
    Fault(Fault),
}

impl IndexError {
    /// Classifies a read error. A missing or short file means that the index is damaged.
    fn from_read_error(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::UnexpectedEof => Self::Damaged,
            _ => Self::Io(error),
        }
    }

    pub fn into_fault(self, index_dir: &Path) -> Fault {
        let folder = index_dir.display();
        let message = match self {
            Self::Fault(fault) => return fault,
            Self::Io(error) => format!("cannot use the index in {folder}: {error}"),
            Self::Damaged | Self::VectorsMissing => {
                format!(
                    "the index in {folder} is damaged even after a rebuild; check the disk and delete the folder"
                )
            }
        };
        fault!(Config, message)
    }
}

impl From<io::Error> for IndexError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Fault> for IndexError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// The exclusive lock on writing to an index folder, across all tasks and processes.
#[derive(Clone)]
pub struct WriteLock {
    _file: Arc<File>,
    index_dir: Arc<PathBuf>,
}

impl WriteLock {
    /// Polls for the lock, because blocked waiters could occupy every thread that the holder needs.
    pub async fn acquire(index_dir: &Arc<PathBuf>) -> Result<Self, Fault> {
        let fault = |error| IndexError::Io(error).into_fault(index_dir);
        let folder = index_dir.clone();
        let open = move || fs::create_dir_all(&*folder).and_then(|()| File::create(folder.join("lock")));
        let file = crate::blocking(open).await.map_err(fault)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _file: Arc::new(file), index_dir: index_dir.clone() }),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(error)) => return Err(fault(error)),
            }
        }
    }

    /// Runs `work` on the index folder, and keeps the lock until it ends even if the caller is cancelled.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce(&Path) -> T + Send + 'static) -> T {
        let lock = self.clone();
        crate::blocking(move || {
            let outcome = work(&lock.index_dir);
            drop(lock);
            outcome
        })
        .await
    }
}

/// A temporary file to rename into place. [`manifest::IndexManifest::publish`] deletes abandoned ones.
fn temp_file(index_dir: &Path) -> io::Result<tempfile::NamedTempFile> {
    tempfile::Builder::new().prefix("").suffix(".draft").tempfile_in(index_dir)
}
