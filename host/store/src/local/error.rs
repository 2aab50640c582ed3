//! The local store's internal errors, and their wording for users.

use std::io::{self, ErrorKind};
use std::path::Path;

use tenon_base::StoreError;

use super::FORMAT_VERSION;

pub type Result<T> = std::result::Result<T, LocalError>;

#[derive(Debug)]
pub enum LocalError {
    Io(io::Error),
    /// The log is damaged, and the affected data is unknown. The text describes the damage.
    Damaged(String),
    /// sled's files cannot be trusted, and must be rebuilt from the log.
    Index(String),
    /// The store has this format version, which this release cannot read.
    Format(u32),
    /// The process with this id holds a lock and shows no sign of life.
    Stalled(u32),
    /// An error that is already worded for the caller.
    Public(StoreError),
}

impl LocalError {
    pub fn unavailable(message: String) -> Self {
        Self::Public(StoreError::Unavailable(message))
    }

    /// Names the store, the cause and the remedy.
    pub fn explain(self, dir: &Path) -> StoreError {
        let (dir, is_outage) = (dir.display(), self.is_outage());
        let message = match self {
            Self::Public(error) => return error,
            Self::Io(error) => format!("cannot use the store at {dir}: {error}; {}", remedy(&error)),
            Self::Damaged(what) => format!(
                "the store at {dir} is damaged: {what}; move the folder aside, then restore a backup or start afresh"
            ),
            Self::Index(what) => format!(
                "the sled database of the store at {dir} failed and could not be rebuilt: {what}; \
                 check the disk, or move the folder aside and restore a backup"
            ),
            Self::Format(version) => format!(
                "the store at {dir} has format version {version}, and this Tenon reads version {FORMAT_VERSION}; \
                 use a newer Tenon"
            ),
            // The holder stopped before it wrote its id. `kill 0` would signal the user's own processes.
            Self::Stalled(0) => format!(
                "the store at {dir} is held by a process that is suspended or stuck; continue it or end it"
            ),
            Self::Stalled(pid) => format!(
                "the store at {dir} is held by process {pid}, which is suspended or stuck; \
                 continue it (`kill -CONT {pid}`) or end it"
            ),
        };
        if is_outage { StoreError::Outage(message) } else { StoreError::Unavailable(message) }
    }

    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Stalled(_)) || matches!(self, Self::Io(error) if is_full_disk(error))
    }
}

/// What the user can do about a failed read or write.
pub fn remedy(error: &io::Error) -> &'static str {
    if is_full_disk(error) {
        "free some disk space and try again; what was stored is intact"
    } else {
        "check the path, its permissions and its disk"
    }
}

pub fn is_full_disk(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge)
}

impl From<io::Error> for LocalError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<StoreError> for LocalError {
    fn from(error: StoreError) -> Self {
        Self::Public(error)
    }
}

impl From<sled::Error> for LocalError {
    fn from(error: sled::Error) -> Self {
        match error {
            // sled also reports damaged files as I/O errors, but those are not faults of the disk. When sled
            // copies an error, the message becomes a debug dump, so only the kind is kept.
            sled::Error::Io(error) if !is_about_content(&error) => {
                Self::Io(if error.raw_os_error().is_some() { error } else { error.kind().into() })
            }
            other => Self::Index(other.to_string()),
        }
    }
}

fn is_about_content(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::InvalidData | ErrorKind::NotFound)
}
