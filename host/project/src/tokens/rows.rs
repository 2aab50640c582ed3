//! Tokens in a shared store. Nothing is cached, so a change holds on every server at once.
//!
//! A token is listed before it works, and stops working before it leaves the list.

use tenon_base::{Error, Result, StoreError, message};
use tenon_store::{Durability, KvWrite, Store};

use super::{StoredToken, TokenDigest};

/// These two scopes are stored formats. Both hold each token as JSON, one by name and one by digest.
const BY_NAME: &str = "tokens";
const BY_DIGEST: &str = "token-digests";

pub(super) struct TokenRows<'a>(pub &'a dyn Store);

impl TokenRows<'_> {
    /// Returns false if another token has its name.
    pub async fn add(&self, new: &StoredToken) -> Result<bool> {
        let [by_name, by_digest] = rows_of(new);
        match self.put(KvWrite { expected: Some(None), ..by_name }).await {
            Err(StoreError::KvConflict) => return Ok(false),
            listed => listed?,
        }
        self.put(by_digest).await?;
        Ok(true)
    }

    /// Returns false if there is no such token.
    pub async fn remove(&self, name: &str) -> Result<bool> {
        let Some(json) = self.0.kv_get(BY_NAME, name).await? else { return Ok(false) };
        let [by_name, by_digest] = rows_of(&decode(&json)?);
        self.put(KvWrite { value: None, ..by_digest }).await?;
        match self.put(KvWrite { expected: Some(Some(json)), value: None, ..by_name }).await {
            Ok(()) | Err(StoreError::KvConflict) => Ok(true),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn find(&self, digest: &TokenDigest) -> Result<Option<StoredToken>> {
        let Some(json) = self.0.kv_get(BY_DIGEST, &digest.0).await? else { return Ok(None) };
        let found = decode(&json)?;
        // The token may have been removed between the two writes that added it.
        Ok((self.0.kv_get(BY_NAME, &found.token.name).await? == Some(json)).then_some(found))
    }

    pub async fn list(&self) -> Result<Vec<StoredToken>> {
        let rows = self.0.kv_entries(BY_NAME, "", None, usize::MAX).await?;
        let mut stored = rows.iter().map(|(_, json)| decode(json)).collect::<Result<Vec<_>>>()?;
        stored.sort_by_key(|stored| stored.token.created_ms);
        Ok(stored)
    }

    async fn put(&self, write: KvWrite) -> Result<(), StoreError> {
        self.0.kv_put(write, Durability::Disk).await
    }
}

/// A token's two rows: the row keyed by name, and then the row keyed by digest.
pub(super) fn rows_of(stored: &StoredToken) -> [KvWrite; 2] {
    [(BY_NAME, &stored.token.name), (BY_DIGEST, &stored.sha256.0)].map(|(scope, key)| KvWrite {
        scope: scope.to_owned(),
        key: key.clone(),
        expected: None,
        value: serde_json::to_vec(stored).ok(),
    })
}

fn decode(json: &[u8]) -> Result<StoredToken> {
    serde_json::from_slice(json).map_err(|cause| {
        Error::System(message!("a stored token cannot be read ({cause})"; "a newer Tenon may"))
    })
}
