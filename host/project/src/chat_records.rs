//! The records that chats keep in the store, which are deleted when their runs are pruned.

use serde_json::Value;
use tenon_base::{Result, StoreError};
use tenon_store::{Durability, KvWrite, Store};

use crate::question_id::QuestionId;

/// The scope with a JSON object for each chat, whose `run_id` names its latest run.
pub const CHATS: &str = "chats";
/// The scope that maps each message that was sent as an answer to the id of its question.
pub const ANSWERS: &str = "chat-answers";
const RECORDS_A_PAGE: usize = 500;

/// Deletes the records of runs that have been pruned, which already read as absent, and damaged ones.
pub(crate) async fn forget_pruned_chats(store: &dyn Store) -> Result<()> {
    sweep(store, CHATS, |stored| {
        Some(serde_json::from_slice::<Value>(stored).ok()?["run_id"].as_str()?.to_owned())
    })
    .await?;
    sweep(store, ANSWERS, |stored| Some(str::from_utf8(stored).ok()?.parse::<QuestionId>().ok()?.run_id))
        .await
}

async fn sweep(store: &dyn Store, scope: &str, run_of: fn(&[u8]) -> Option<String>) -> Result<()> {
    let mut pages = store.kv_pages(scope, "", RECORDS_A_PAGE);
    while let Some(page) = pages.next().await? {
        for (key, stored) in page {
            let expected = match run_of(&stored) {
                Some(run_id) if store.summary(&run_id).await?.is_none() => Some(Some(stored)),
                None if stored.is_empty() => None,
                _ => continue,
            };
            let write = KvWrite { scope: scope.to_owned(), key, expected, value: None };
            match store.kv_put(write, Durability::Process).await {
                // A conflict means that the chat has continued meanwhile, so its record stays.
                Ok(()) | Err(StoreError::KvConflict) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(())
}
