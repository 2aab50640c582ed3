//! The file names in a store's folder, and helpers for handling the files.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::os;

pub const BLOBS: &str = "blobs";
pub const CLAIMED: &str = "claimed";
pub const HOLDERS: &str = "holders";
pub const LEASES: &str = "leases";
pub const LOG: &str = "log";
pub const LOG_LOCK: &str = "log.lock";
pub const MAINTENANCE_LOCK: &str = "maintenance.lock";
pub const SEEN: &str = "seen";
pub const SIGNALS: &str = "signals";
pub const SLED: &str = "sled";
pub const SLED_LOCK: &str = "sled.lock";
pub const SLED_WANTED: &str = "sled.wanted";
pub const SYNCED: &str = "synced";
pub const TEMPORARY: &str = "tmp";

/// The prefix of the temporary files that are written under the maintenance lock.
pub const REWRITE_PREFIX: &str = "rewrite-";

/// Creates those of the store's folders that are missing.
pub fn create_layout(dir: &Path) -> io::Result<()> {
    for name in [BLOBS, HOLDERS, SIGNALS, TEMPORARY] {
        fs::create_dir_all(dir.join(name))?;
    }
    Ok(())
}

/// Creates a folder and its missing parents so that they survive a loss of power.
pub fn create_dir_durably(dir: &Path) -> io::Result<()> {
    let missing: Vec<_> = dir.ancestors().take_while(|path| !path.exists()).collect();
    fs::create_dir_all(dir)?;
    missing.iter().filter_map(|path| path.parent()).try_for_each(os::sync_dir)
}

/// Opens a file that is read and written in place, creating it if need be.
pub fn open_or_create(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Writes a temporary file, to be moved into the store at `dir`. Dropping the result deletes the file.
pub fn write_temp(dir: &Path, bytes: &[u8]) -> io::Result<NamedTempFile> {
    let mut temp = NamedTempFile::new_in(dir.join(TEMPORARY))?;
    temp.as_file_mut().write_all(bytes)?;
    Ok(temp)
}

/// Moves a temporary file into place, atomically and durably.
pub fn publish(temp: NamedTempFile, path: &Path) -> io::Result<()> {
    temp.as_file().sync_all()?;
    temp.persist(path)?;
    path.parent().map_or(Ok(()), os::sync_dir)
}

/// Turns "not found" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Reads a file. A missing file reads as empty.
pub fn read_or_empty(path: &Path) -> io::Result<Vec<u8>> {
    Ok(if_present(fs::read(path))?.unwrap_or_default())
}

/// Lists a folder. A missing folder is empty.
pub fn children(dir: &Path) -> io::Result<Vec<PathBuf>> {
    if_present(fs::read_dir(dir))?.into_iter().flatten().map(|entry| Ok(entry?.path())).collect()
}

/// The bytes of all files at or under a path.
pub fn size(path: &Path) -> io::Result<u64> {
    match if_present(fs::symlink_metadata(path))? {
        Some(metadata) if metadata.is_dir() => children(path)?.iter().map(|child| size(child)).sum(),
        Some(metadata) => Ok(metadata.len()),
        None => Ok(0),
    }
}
