//! Reads files with a size limit, and replaces files atomically.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tenon_base::{message, refused};

use crate::{Error, Result, too_large};

/// An exclusive lock on editing a project's settings, held until it is dropped.
pub struct ProjectLock(#[allow(dead_code, reason = "closing the file releases the lock")] File);

impl ProjectLock {
    /// Waits for the lock. The project's folder itself is locked, so no lock file is left behind.
    pub fn acquire(root: &Path) -> Result<Self> {
        let folder = File::open(root).and_then(|folder| folder.lock().map(|()| folder));
        folder.map(Self).map_err(|cause| unwritable(root, &cause))
    }
}

/// Opens a regular file of at most `limit` bytes. Opening a pipe would wait for ever.
pub(crate) fn open(path: &Path, limit: u64) -> io::Result<(File, u64)> {
    let metadata = fs::metadata(path)?;
    match metadata.len() {
        _ if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        size if size > limit => Err(io::Error::other(format!("it is {}", too_large(limit)))),
        size => Ok((File::open(path)?, size)),
    }
}

pub(crate) fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let (file, size) = open(path, limit)?;
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes).map(|_| bytes)
}

/// Reads a UTF-8 file, or returns `None` if the file does not exist.
pub(crate) fn text(path: &Path, limit: u64) -> Result<Option<String>> {
    match read(path, limit).and_then(|bytes| String::from_utf8(bytes).map_err(io::Error::other)) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).map_err(|cause| {
            refused!(Invalid, "cannot read {}: {cause}", path.display(); "make it a readable file in UTF-8")
        }),
    }
}

/// Replaces a file's content atomically and durably. Permissions are kept, and a symlink is followed.
pub fn replace(path: &Path, content: &[u8]) -> Result<()> {
    replace_with_mode(path, content, 0o666)
}

/// Like [`replace`], but a new file can be read only by its owner.
pub fn replace_privately(path: &Path, content: &[u8]) -> Result<()> {
    replace_with_mode(path, content, 0o600)
}

fn replace_with_mode(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    let write = || {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let old = fs::metadata(&path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file() && !old.is_dir()) {
            return fs::write(&path, content);
        }
        let mut temporary =
            tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        old.map_or(Ok(()), |old| temporary.as_file().set_permissions(old.permissions()))?;
        temporary.write_all(content)?;
        temporary.as_file().sync_all()?;
        temporary.persist(&path)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(|cause| unwritable(path, &cause))
}

pub(crate) fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::System(message!("cannot write {}: {cause}", path.display(); "check its permissions and the disk"))
}
