//! All that the store needs from Unix.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;

use super::files::if_present;

/// Lets only the user into a folder.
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

/// Tells a file from another that has, or had, the same name.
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

/// Asks for no times: once they were seen, Linux changes them at the next write, and a sync then
/// has the inode to write as well.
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

/// Reads without moving the file's cursor, so that threads can share the file.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    file.read_at(buffer, offset)
}

/// The same, of all that the buffer takes.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Writes without moving the file's cursor.
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}
