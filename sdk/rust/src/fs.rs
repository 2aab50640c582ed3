//! The folders that a `dirs` grant mounts, on every target. A file is read and written whole.
//!
//! An ordinary failure has a kind such as `not_found`, `already_exists` or `not_empty`.

use serde::Deserialize;

use crate::bindings::imports::files;
use crate::{Error, json_text};

/// What a path leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link, which is never followed.
    Link,
    /// A pipe, a socket or a device, which cannot be opened.
    #[serde(other)]
    Other,
}

/// The metadata of a file or a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Stat {
    /// What the path leads to.
    pub kind: Kind,
    /// A file's length in bytes.
    pub size: u64,
    /// The time of the last change, in milliseconds since the Unix epoch.
    pub modified: u64,
}

/// A file's content.
pub fn read(path: &str) -> Result<Vec<u8>, Error> {
    Ok(files::fs("read", path, &[])?)
}

/// Creates or replaces a file.
pub fn write(path: &str, content: impl AsRef<[u8]>) -> Result<(), Error> {
    change("write", path, content.as_ref())
}

/// Adds to the end of a file, which is created if it is missing.
pub fn append(path: &str, content: impl AsRef<[u8]>) -> Result<(), Error> {
    change("append", path, content.as_ref())
}

/// The metadata of a file or a folder. A path that is not granted is `not_found`.
pub fn stat(path: &str) -> Result<Stat, Error> {
    json_text::decode(&String::from_utf8_lossy(&files::fs("stat", path, &[])?), "the metadata")
}

/// The names in a folder, in order.
pub fn list(path: &str) -> Result<Vec<(String, Kind)>, Error> {
    json_text::decode(&String::from_utf8_lossy(&files::fs("list", path, &[])?), "the names")
}

/// Makes a folder within one that exists.
pub fn create_dir(path: &str) -> Result<(), Error> {
    change("mkdir", path, &[])
}

/// Removes a file.
pub fn remove_file(path: &str) -> Result<(), Error> {
    change("remove", path, &[])
}

/// Removes an empty folder.
pub fn remove_dir(path: &str) -> Result<(), Error> {
    change("rmdir", path, &[])
}

/// Moves a file or a folder.
pub fn rename(from: &str, to: &str) -> Result<(), Error> {
    change("rename", from, to.as_bytes())
}

fn change(action: &str, path: &str, argument: &[u8]) -> Result<(), Error> {
    Ok(files::fs(action, path, argument).map(drop)?)
}
