//! The project's files: noticing that one has changed, and reading one only when it is whole.

mod lease;
mod reader;

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

pub use self::reader::{FileReader, Version};
use crate::Problem;

/// A file system's clock is coarse, so a file this new may change again and keep its stamp.
pub const RACY: Duration = Duration::from_millis(20);

/// A file's identity and version. It changes when the file is written or replaced, or a folder's entries
/// change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    length: u64,
    /// When the inode last changed. Unlike the modification time, no program can set it.
    pub changed_us: u64,
}

impl Stamp {
    /// Returns `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::from)
    }

    /// Whether the next change is sure to give another stamp.
    pub fn is_reliable(self) -> bool {
        self.age() > RACY
    }

    /// A time in the future comes from another clock, and counts as equally far in the past.
    fn age(self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().abs_diff(Duration::from_micros(self.changed_us))
    }
}

impl From<&fs::Metadata> for Stamp {
    fn from(file: &fs::Metadata) -> Self {
        let changed_us = (file.ctime() * 1_000_000 + file.ctime_nsec() / 1000).cast_unsigned();
        Self { inode: file.ino(), length: file.len(), changed_us }
    }
}

/// Why one of the project's files could not be read.
pub fn unreadable(file: &str, cause: io::Error) -> Problem {
    let help = match cause.kind() {
        io::ErrorKind::ResourceBusy => "let that program finish, or close the file there",
        _ => "make it a readable file in UTF-8",
    };
    Problem::in_file(file, cause, help)
}
