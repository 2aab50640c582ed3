//! Files that go to a model with a message. The state lists them, and the store holds them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_base::{Result, StoreError, refused};
use tenon_store::Store;

/// The prefix of each stored file, so that a key in the state can name an upload and no other blob.
const PREFIX: &[u8] = b"tenon attachment\n";

const MAX_NAME_BYTES: usize = 1024;

const TYPES: &[(&str, &[&str])] = &[
    ("image/jpeg", &["jpg", "jpeg"]),
    ("image/png", &["png"]),
    ("image/gif", &["gif"]),
    ("image/webp", &["webp"]),
    ("audio/mpeg", &["mp3"]),
    ("audio/wav", &["wav"]),
    ("audio/ogg", &["ogg"]),
    ("video/mp4", &["mp4"]),
    ("video/webm", &["webm"]),
    ("application/pdf", &["pdf"]),
    ("text/plain", &["txt", "md", "csv", "tsv", "log", "json", "yaml", "yml", "xml", "html"]),
];

/// A file to send with a message.
#[derive(Clone, Debug)]
pub struct Attachment {
    entry: AttachmentEntry,
    /// The prefix and the content. They are shared, because a request is copied on its way to its run.
    stored: Arc<Vec<u8>>,
}

/// An entry of `attachments` in the state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttachmentEntry {
    #[serde(default, rename = "type")]
    kind: String,
    pub storage_key: String,
    pub mime_type: String,
    #[serde(default)]
    pub name: String,
}

impl Attachment {
    /// The largest size of a file.
    pub const MAX_BYTES: usize = 10 << 20;

    /// The memory that the files take, including the copies that storing them makes.
    pub fn held_bytes(attachments: &[Self]) -> usize {
        attachments.iter().map(|attachment| 3 * attachment.stored.len()).sum()
    }

    /// Makes an attachment of up to 10 MB. The extension of `name` says whether it is an image, a sound, a
    /// video, a PDF or text.
    pub fn new(name: &str, content: &[u8]) -> Result<Self> {
        if name.len() > MAX_NAME_BYTES {
            return Err(refused!(Invalid, "a file's name takes at most {MAX_NAME_BYTES} bytes"));
        }
        let extension = extension_of(name);
        let Some((mime_type, _)) =
            TYPES.iter().find(|(_, extensions)| extensions.contains(&extension.as_str()))
        else {
            let known: Vec<_> = TYPES.iter().flat_map(|(_, extensions)| *extensions).copied().collect();
            return Err(refused!(
                Invalid, "{name} cannot be attached"; "its name must end in one of {}", known.join(", ")
            ));
        };
        if content.len() > Self::MAX_BYTES {
            return Err(refused!(Invalid, "{name} is larger than 10 MB"; "attach a smaller file"));
        }
        if *mime_type == "text/plain" && encoding_rs::UTF_8.decode(content).2 {
            return Err(refused!(Invalid, "{name} is not UTF-8 text"; "save it as UTF-8"));
        }
        let kind = mime_type
            .split('/')
            .next()
            .filter(|kind| matches!(*kind, "image" | "audio" | "video"))
            .unwrap_or("document");
        let stored = [PREFIX, content].concat();
        let entry = AttachmentEntry {
            kind: kind.to_owned(),
            storage_key: tenon_base::digest(&stored),
            mime_type: (*mime_type).to_owned(),
            name: name.to_owned(),
        };
        Ok(Self { entry, stored: stored.into() })
    }

    /// Makes an attachment from a file with a known type. The name gets a new extension if its own does not
    /// fit the type.
    pub fn of_type(mime_type: &str, name: Option<&str>, content: &[u8]) -> Result<Self> {
        let is_text = mime_type.starts_with("text/") || mime_type == "application/json";
        let wanted = if is_text { "text/plain" } else { mime_type };
        let (_, extensions) = TYPES.iter().find(|(known, _)| *known == wanted).ok_or_else(|| {
            let known: Vec<_> = TYPES.iter().map(|(known, _)| *known).collect();
            refused!(Invalid, "`{mime_type:.80}` cannot be attached"; "send one of {}", known.join(", "))
        })?;
        match name.unwrap_or("file") {
            name if extensions.contains(&extension_of(name).as_str()) => Self::new(name, content),
            name => Self::new(&format!("{name}.{}", extensions[0]), content),
        }
    }

    /// The value of `attachments` in the state.
    pub fn list(attachments: &[Self]) -> Value {
        attachments.iter().map(|attachment| serde_json::json!(attachment.entry)).collect()
    }

    /// Stores the files, and returns the digests of their blobs.
    pub async fn save(attachments: Vec<Self>, store: &dyn Store) -> Result<Vec<String>> {
        let mut digests = Vec::new();
        for attachment in attachments {
            digests.push(store.put_blob(Arc::unwrap_or_clone(attachment.stored)).await?);
        }
        Ok(digests)
    }

    /// Loads a file. Returns `None` if there is no such upload, or if it has been pruned.
    pub async fn load(storage_key: &str, store: &dyn Store) -> Result<Option<Vec<u8>>, StoreError> {
        let is_digest = storage_key.len() == 64 && storage_key.bytes().all(|byte| byte.is_ascii_hexdigit());
        let blob = if is_digest { store.blob(storage_key).await? } else { None };
        let mut blob = blob.filter(|blob| blob.starts_with(PREFIX));
        blob.iter_mut().for_each(|blob| _ = blob.drain(..PREFIX.len()));
        Ok(blob)
    }
}

fn extension_of(name: &str) -> String {
    name.rsplit('.').next().unwrap_or_default().to_lowercase()
}
