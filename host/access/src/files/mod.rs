//! File access as guests and the journal see it, and the code that performs it on the disk.
//!
//! A file is read and written whole, so each request stands alone and no open file outlives it.
//! The JSON of these types is a stored format.

mod disk;
mod file_system;
mod path;

use serde::{Deserialize, Serialize};
use tenon_base::{Fault, fault};

pub use self::file_system::GuestFileSystem;
pub use self::path::GuestPath;
use crate::message::stored_body;

/// An operation on a file or a folder, with its path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRequest {
    /// The path in the guest's file system.
    pub path: GuestPath,
    /// The operation on that path.
    #[serde(flatten)]
    pub action: FileAction,
}

/// An operation on a path. Operations that change something return no value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum FileAction {
    /// Returns a [`FileInfo`]. A path that is not granted is reported as not found.
    Stat,
    /// Returns a [`FileInfo`] if the guest may read the path or, with `write`, change it.
    Open { write: bool },
    /// Returns a folder's names in order, each with its [`FileKind`].
    List,
    /// Returns a [`FileContent`].
    Read,
    /// Creates an empty file if none exists. With `exclusive`, an existing file is an error.
    Create { exclusive: bool },
    /// Replaces a file, in one step.
    Write(FileContent),
    /// Adds to the end of a file.
    Append(FileContent),
    /// Makes a folder.
    MakeFolder,
    /// Removes a file, or with `folder` an empty folder.
    Remove { folder: bool },
    /// Moves a file or a folder.
    Rename { to: GuestPath },
}

impl FileAction {
    /// Whether the action changes nothing.
    pub fn is_safe(&self) -> bool {
        matches!(self, Self::Stat | Self::Open { .. } | Self::List | Self::Read)
    }

    /// Whether doing the action twice has the same effect as doing it once.
    pub fn is_idempotent(&self) -> bool {
        self.is_safe() || matches!(self, Self::Create { exclusive: false } | Self::Write(_))
    }
}

/// Bytes, stored as text or in base64.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileContent {
    /// The bytes.
    #[serde(
        serialize_with = "stored_body::serialize_compactly",
        deserialize_with = "stored_body::deserialize"
    )]
    pub content: Vec<u8>,
}

/// The metadata of a file or a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileInfo {
    /// The type of the file.
    pub kind: FileKind,
    /// A file's length in bytes.
    pub size: u64,
    /// The time of the last change, in milliseconds since the Unix epoch.
    pub modified: u64,
}

impl FileInfo {
    /// The metadata of a folder whose size and time are not shown.
    pub const FOLDER: Self = Self { kind: FileKind::Folder, size: 0, modified: 0 };
}

/// The type of a file. Only regular files and folders can be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum FileKind {
    File,
    Folder,
    Link,
    Other,
}

/// An ordinary file error, which programs expect and handle. It is carried as a [`Fault`]'s message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum FileError {
    NotFound,
    AlreadyExists,
    IsFolder,
    NotFolder,
    NotEmpty,
    NotPermitted,
    NoSpace,
    NameTooLong,
    CrossesDevices,
    Invalid,
    Io,
}

impl FileError {
    /// Returns the file error in a fault, or `None` if the fault is a denial or a limit.
    pub fn of(fault: &Fault) -> Option<Self> {
        serde_json::from_value(fault.to_string().into()).ok()
    }

    /// The fault that carries this error.
    pub fn fault(self) -> Fault {
        fault!(ToolError, tenon_graph::text_of(&serde_json::json!(self)).into_owned())
    }
}
