//! Noticing that a file has changed.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Differs whenever a file has been written or replaced, or a folder's entries have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    inode: u64,
    length: u64,
    /// When the inode last changed, which unlike the time of modification cannot be set.
    pub changed_us: u64,
}

impl Stamp {
    /// `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        let changed_us = (file.ctime() * 1_000_000 + file.ctime_nsec() / 1000).cast_unsigned();
        Some(Self { inode: file.ino(), length: file.len(), changed_us })
    }
}
