//! Files as values. An [`Entry`] stands for a stored file in an input, a result or the state.
//!
//! ```no_run
//! use tenon_sdk::files::{self, Entry};
//!
//! fn shout(letter: Entry) -> tenon_sdk::Result<Entry> {
//!     let content = files::read(&letter)?.to_ascii_uppercase();
//!     Ok(files::store("loud.txt", "text/plain", &content)?)
//! }
//! ```

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::bindings::imports::files;
use crate::{Error, json_text};

/// A stored file. As a tool's argument, it is a file that an agent's model chooses by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// `image`, `audio`, `video` or `document`.
    #[serde(default, rename = "type")]
    pub kind: String,
    /// The key under which the host keeps the content.
    pub storage_key: String,
    /// The media type, such as `image/png`.
    pub mime_type: String,
    /// The file's name.
    #[serde(default)]
    pub name: String,
}

impl JsonSchema for Entry {
    fn schema_name() -> Cow<'static, str> {
        "File".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "object", "format": "file" })
    }
}

/// The content behind an entry that this call was handed. The entry is an [`Entry`] or a JSON value.
pub fn read(entry: &impl Serialize) -> Result<Vec<u8>, Error> {
    Ok(files::read(&json_text::encode(entry)?)?)
}

/// Stores a file. An empty `mime_type` is guessed from the name.
pub fn store(name: &str, mime_type: &str, content: &[u8]) -> Result<Entry, Error> {
    json_text::decode(&files::store(name, mime_type, content)?, "the file's entry")
}
