//! The Unix calls that the store needs.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use super::files::if_present;

/// Makes a folder accessible only to its owner.
pub fn make_private(dir: &Path) -> io::Result<()> {
    fs::set_permissions(dir, Permissions::from_mode(0o700))
}

/// Makes the names in a folder survive a loss of power.
pub fn sync_dir(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}

/// The bytes that any user may still write to the file system of a folder.
pub fn free_space(dir: &Path) -> io::Result<u64> {
    let found = rustix::fs::statvfs(dir)?;
    Ok(found.f_bavail.saturating_mul(found.f_frsize))
}

/// The device and inode, which distinguish a file from another that has or had the same path.
#[derive(Clone, Copy, PartialEq)]
pub struct FileId(u64, u64);

impl FileId {
    pub fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(|metadata| Self(metadata.dev(), metadata.ino()))
    }

    /// The file's length, if it still has this name.
    pub fn length_at(self, path: &Path) -> io::Result<Option<u64>> {
        Ok(if_present(identify(path))?.filter(|(id, _)| *id == self).map(|(_, length)| length))
    }
}

/// Requests no timestamps. Once they are read, Linux updates them at the next write, and a sync must then
/// write the inode as well.
#[cfg(target_os = "linux")]
fn identify(path: &Path) -> io::Result<(FileId, u64)> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, makedev, statx};

    let found = statx(CWD, path, AtFlags::empty(), StatxFlags::INO | StatxFlags::SIZE)?;
    Ok((FileId(makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino), found.stx_size))
}

#[cfg(not(target_os = "linux"))]
fn identify(path: &Path) -> io::Result<(FileId, u64)> {
    fs::metadata(path).map(|metadata| (FileId(metadata.dev(), metadata.ino()), metadata.len()))
}
