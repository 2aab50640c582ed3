//! The files that callers send ahead of a run.

use serde_json::Value;
use tenon_base::{Result, refused};
use tenon_journal::Attachment;

use crate::project::Uploads;

impl Uploads<'_> {
    /// Stores a file, and returns its entry as the state lists it, with its `storage_key`.
    pub async fn save(self, attachment: Attachment) -> Result<Value> {
        self.project.make_own_folder()?;
        let mut listed = Attachment::list(std::slice::from_ref(&attachment));
        Attachment::save(vec![attachment], &*self.workspace.store).await?;
        Ok(listed[0].take())
    }

    /// The content of a file that was uploaded or attached.
    pub async fn get(self, storage_key: &str) -> Result<Vec<u8>> {
        Attachment::load(storage_key, &*self.workspace.store).await?.ok_or_else(
            || refused!(Missing, "no file has this `storage_key`, or it has been pruned"; "upload it"),
        )
    }
}
