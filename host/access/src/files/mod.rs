//! File access as guests and the journal see it, and its one way to the disk.
//!
//! A file is read and written whole, so each request stands alone and no open file outlives it.
//! The JSON of these types is a stored format.

mod disk;
mod folders;
mod path;

use serde::{Deserialize, Serialize};
use tenon_graph::{Fault, FaultKind};

pub use self::folders::GuestFileSystem;
pub use self::path::GuestPath;
use crate::message::stored_body;

/// One thing to do with a file or a folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRequest {
    /// Where, among the guest's folders.
    pub path: GuestPath,
    /// What to do there.
    #[serde(flatten)]
    pub action: FileAction,
}

/// What can be done at a path. One that changes something has no reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum FileAction {
    /// Gives a [`FileInfo`]. What is not granted is simply not there.
    Stat,
    /// Gives a [`FileInfo`], if the guest may read what is there, or with `write` change it.
    Open { write: bool },
    /// Gives a folder's names, in order, each with its [`FileKind`].
    List,
    /// Gives a [`FileContent`].
    Read,
    /// Makes an empty file if there is none. With `exclusive`, there must be none.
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
    /// Whether it changes nothing.
    pub fn is_safe(&self) -> bool {
        matches!(self, Self::Stat | Self::Open { .. } | Self::List | Self::Read)
    }

    /// Whether doing it twice is the same as doing it once.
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

/// What is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileInfo {
    /// What sort of thing it is.
    pub kind: FileKind,
    /// A file's length in bytes.
    pub size: u64,
    /// Milliseconds since the Unix epoch.
    pub modified: u64,
}

impl FileInfo {
    /// A folder of which nothing else is told.
    pub const FOLDER: Self = Self { kind: FileKind::Folder, size: 0, modified: 0 };
}

/// Only files and folders can be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum FileKind {
    File,
    Folder,
    Link,
    Other,
}

/// An ordinary failure, which programs expect and handle. It travels as a [`Fault`]'s message.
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
    /// The failure that a fault stands for, unless it is a refusal or a limit.
    pub fn of(fault: &Fault) -> Option<Self> {
        serde_json::from_value(fault.message.as_str().into()).ok()
    }

    fn fault(self) -> Fault {
        Fault::new(FaultKind::ToolError, tenon_graph::text_of(&serde_json::json!(self)))
    }
}
