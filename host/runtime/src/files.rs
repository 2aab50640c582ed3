//! Noticing that a file has changed, and replacing one whole.

use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::{fs, fs::Permissions};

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

/// Readers and crashes find the old content or the new. `mode` is for a file that is new.
pub(crate) fn replace(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    // A link stays a link.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    if let Ok(old) = fs::metadata(&path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    fs::File::open(folder)?.sync_all()
}
