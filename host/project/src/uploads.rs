//! The files that callers send ahead of a run, and that runs make.

use serde_json::{Value, json};
use tenon_base::Result;
use tenon_journal::Attachment;

use crate::project::Uploads;

impl Uploads<'_> {
    /// Stores a file, and returns its entry as the state lists it, with its `storage_key`.
    pub async fn save(self, attachment: Attachment) -> Result<Value> {
        self.project.quotas().check_disk(attachment.unstored_bytes()).await?;
        self.project.make_own_folder()?;
        let entry = json!(attachment.entry());
        Attachment::save(vec![attachment], &*self.workspace.store).await?;
        Ok(entry)
    }

    /// The size of a stored file, in bytes.
    pub async fn size(self, storage_key: &str) -> Result<usize> {
        Attachment::size(storage_key, &*self.workspace.store).await?.ok_or_else(Attachment::missing)
    }

    /// The content of a file that was uploaded or attached, or that a run made.
    pub async fn get(self, storage_key: &str) -> Result<Vec<u8>> {
        Attachment::load(storage_key, &*self.workspace.store).await?.ok_or_else(Attachment::missing)
    }
}
