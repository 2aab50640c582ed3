//! Files as values, which need no grant because a guest reads only the files that it was handed.

use serde_json::Value;
use tenon_graph::text_of;

/// An operation on a file in the store.
pub enum StoredFileRequest {
    /// Returns the content behind this entry, as [`Reply::Bytes`](crate::Reply::Bytes).
    Read(Value),
    /// Returns the entry of a new file.
    Store {
        /// The file's name, or nothing.
        name: String,
        /// The file's media type, or nothing.
        mime_type: String,
        /// The file's bytes.
        content: Vec<u8>,
    },
}

pub(super) fn label(request: &Value) -> String {
    format!("files.{} {}", text_of(&request["action"]), request["name"])
}
