//! Reads for callers that must continue past a damaged value. The store logs the damage.

use tenon_base::StoreError;

use crate::Store;

impl dyn Store + '_ {
    /// Like [`Store::kv_get`], but a damaged value reads as empty.
    pub async fn kv_get_lossy(&self, scope: &str, key: &str) -> Result<Option<Vec<u8>>, StoreError> {
        match self.kv_get(scope, key).await {
            Err(StoreError::Damaged(_)) => Ok(Some(Vec::new())),
            read => read,
        }
    }

    /// Like [`Store::kv_entries`], but a damaged value reads as empty.
    pub async fn kv_entries_lossy(
        &self,
        scope: &str,
        prefix: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Vec<u8>)>, StoreError> {
        match self.kv_entries(scope, prefix, after, limit).await {
            Err(StoreError::Damaged(_)) => {}
            read => return read,
        }
        let mut entries = Vec::new();
        for key in self.kv_keys(scope, prefix, after, limit).await? {
            entries.extend(self.kv_get_lossy(scope, &key).await?.map(|value| (key, value)));
        }
        Ok(entries)
    }
}
