//! Deleting a thread, with all that holds what was said in it.

use tenon_store::{Status, StoreError};

use super::agents::no_thread;
use crate::{Error, Project, Result};

impl Project {
    /// Deletes a thread with its runs, whatever their status, and the files that nothing else names.
    /// A run that is under way is cancelled first. Returns the number of turns.
    ///
    /// Like pruning, this reads the whole store. If it fails part way, calling it again does the rest.
    pub async fn delete_thread(&self, thread: &str) -> Result<usize> {
        let (store, runs) = (&*self.shared.store, self.runs_of_thread(thread).await?);
        for run_id in &runs {
            if store.summary(run_id).await?.is_some_and(|summary| summary.status == Status::Running) {
                match self.cancel(run_id).await {
                    // It has completed or been pruned meanwhile.
                    Ok(_) | Err(Error::Request(_) | Error::Missing(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        let turns = crate::thread::delete(store, thread).await?;
        if turns == 0 && runs.is_empty() {
            return Err(no_thread(thread));
        }
        let deleted = store.delete_runs(&runs).await?;
        super::service::forget_pruned_chats(store).await?;
        if deleted.runs < runs.len() as u64 && !self.runs_of_thread(thread).await?.is_empty() {
            return Err(Error::Conflict(format!(
                "the thread `{thread}` is in use, so some of its runs are left; delete it again"
            )));
        }
        Ok(turns)
    }

    async fn runs_of_thread(&self, thread: &str) -> Result<Vec<String>> {
        let (field, mut runs) = (format!(r#""thread":{}"#, serde_json::json!(thread)), Vec::new());
        for run_id in self.shared.store.find_runs(field.as_bytes()).await? {
            // Another run may have the same text in its state.
            let is_of_thread = match self.history(&run_id).await {
                Ok(history) => history.start.thread.as_deref() == Some(thread),
                Err(Error::Store(StoreError::Damaged(_))) => true,
                Err(error) => return Err(error),
            };
            runs.extend(is_of_thread.then_some(run_id));
        }
        Ok(runs)
    }
}
