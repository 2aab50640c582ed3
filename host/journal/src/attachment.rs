//! Files in the store. The state and the journal hold only their entries.

use std::sync::Arc;

use serde_json::Value;
use tenon_base::{Error, Result, StoreError, digest, is_digest, refused};
use tenon_graph::FileEntry;
use tenon_store::Store;

/// The prefix of each stored file, so that a key in the state can name a file and no other blob.
const PREFIX: &[u8] = b"tenon attachment\n";

/// A file to send with a message.
#[derive(Clone, Debug)]
pub struct Attachment {
    entry: FileEntry,
    /// The prefix and the content, or `None` if the store has them already. They are shared, because a request
    /// is copied on its way to its run.
    blob: Option<Arc<Vec<u8>>>,
}

impl Attachment {
    /// The largest size of a file.
    pub const MAX_BYTES: usize = 100 << 20;

    /// Makes an attachment of any type, of up to 100 MB. The extension of `name` gives the type.
    pub fn new(name: &str, content: &[u8]) -> Result<Self> {
        Self::of_type("", Some(name), content)
    }

    /// Makes an attachment with a known media type. Without a name, it gets one that fits the type.
    pub fn of_type(mime_type: &str, name: Option<&str>, content: &[u8]) -> Result<Self> {
        let mut owned = Self::buffer(content.len());
        owned.extend_from_slice(content);
        Self::from_vec(mime_type, name.unwrap_or_default(), owned)
    }

    /// Like [`Attachment::of_type`], without a copy of the content. The type or the name may be empty.
    pub fn from_vec(mime_type: &str, name: &str, mut content: Vec<u8>) -> Result<Self> {
        Self::check_size(name, content.len())?;
        content.reserve_exact(PREFIX.len());
        content.splice(..0, PREFIX.iter().copied());
        let uploaded = Self::uploaded(digest(&content), name, mime_type)?;
        Ok(Self { blob: Some(content.into()), ..uploaded })
    }

    /// Attaches a file that is stored already. If it is not, the run is refused.
    pub fn uploaded(storage_key: String, name: &str, mime_type: &str) -> Result<Self> {
        let entry =
            FileEntry::new(storage_key, name, mime_type).map_err(|fault| refused!(Invalid, fault.message))?;
        Ok(Self { entry, blob: None })
    }

    /// An empty buffer for a file of this size, which [`Attachment::from_vec`] need not move.
    pub fn buffer(size: usize) -> Vec<u8> {
        Vec::with_capacity(size.min(Self::MAX_BYTES) + PREFIX.len())
    }

    /// Refuses a file that is too large.
    pub fn check_size(name: &str, size: usize) -> Result<()> {
        if size > Self::MAX_BYTES {
            return Err(refused!(Invalid, "{name:.200} is larger than 100 MB"; "use a smaller file"));
        }
        Ok(())
    }

    /// The entry that stands for the file in the state.
    pub fn entry(&self) -> &FileEntry {
        &self.entry
    }

    /// The bytes that saving the file adds to a store.
    pub fn unstored_bytes(&self) -> usize {
        self.blob.as_ref().map_or(0, |blob| blob.len())
    }

    /// The memory that the files take, including the copies that storing them makes.
    pub fn held_bytes(attachments: &[Self]) -> usize {
        attachments.iter().flat_map(|attachment| &attachment.blob).map(|blob| 3 * blob.len()).sum()
    }

    /// The value of `attachments` in the state.
    pub fn list(attachments: &[Self]) -> Value {
        attachments.iter().map(|attachment| serde_json::json!(attachment.entry)).collect()
    }

    /// Stores the files, and returns the digests of their blobs.
    pub async fn save(attachments: Vec<Self>, store: &dyn Store) -> Result<Vec<String>> {
        let mut digests = Vec::new();
        for attachment in attachments {
            digests.push(attachment.entry.storage_key.clone());
            if attachment.blob.is_none() {
                Self::size(&attachment.entry.storage_key, store).await?.ok_or_else(Self::missing)?;
            }
            attachment.put(store).await?;
        }
        Ok(digests)
    }

    /// Stores the content, if the attachment has any.
    pub async fn put(self, store: &dyn Store) -> Result<(), StoreError> {
        let Some(blob) = self.blob else { return Ok(()) };
        store.put_blob(Arc::unwrap_or_clone(blob)).await.map(drop)
    }

    /// A file's size, which is known without reading the file. Returns `None` where [`Attachment::load`] does.
    pub async fn size(storage_key: &str, store: &dyn Store) -> Result<Option<usize>, StoreError> {
        let head =
            if is_digest(storage_key) { store.blob_head(storage_key, PREFIX.len()).await? } else { None };
        match head {
            Some(head) if head.start == PREFIX => Ok(Some(head.size - PREFIX.len())),
            // The blob is no file, unless damage has changed its prefix. Reading it reports any damage.
            Some(_) => store.blob(storage_key).await.map(|_| None),
            None => Ok(None),
        }
    }

    /// Loads a file. Returns `None` if there is no such file, or if it has been pruned.
    pub async fn load(storage_key: &str, store: &dyn Store) -> Result<Option<Vec<u8>>, StoreError> {
        let blob = if is_digest(storage_key) { store.blob(storage_key).await? } else { None };
        let mut blob = blob.filter(|blob| blob.starts_with(PREFIX));
        blob.iter_mut().for_each(|blob| _ = blob.drain(..PREFIX.len()));
        Ok(blob)
    }

    /// The refusal of a key that names no stored file.
    pub fn missing() -> Error {
        refused!(Missing, "no file has this `storage_key`, or it has been pruned"; "upload it")
    }
}
