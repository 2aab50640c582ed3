//! Reading and tidying the store.

use tenon_base::{Error, Remedy, Result, StoreError, refused};
use tenon_journal::{History, Outcome, Purpose, Trace};
use tenon_store::{Pruned, RunFilter, RunSummary, Status};

use crate::Project;

impl Project {
    /// One page of runs, newest first.
    pub async fn runs(&self, filter: &RunFilter) -> Result<Vec<RunSummary>> {
        if let Some(run_id) = &filter.after {
            self.summary(run_id).await?;
        }
        Ok(self.shared.store.list(filter).await?)
    }

    /// Where a run stands.
    pub async fn outcome(&self, run_id: &str) -> Result<Outcome> {
        let status = self.summary(run_id).await?.status;
        let read = self
            .shared
            .environment
            .read_journal(run_id, 1, |batches| Ok(History::read(batches, Purpose::Resume)?.outcome(run_id)));
        Ok(Outcome { status, ..read.await?.0 })
    }

    /// All that a run has done.
    pub async fn trace(&self, run_id: &str) -> Result<Trace> {
        let status = self.summary(run_id).await?.status;
        Ok(self
            .shared
            .environment
            .read_journal(run_id, 2, |batches| Trace::read(run_id, status, batches))
            .await?
            .0)
    }

    /// Deletes the runs that match, and frees their space and that of all data without an owner. If the
    /// filter names no status, only runs that completed or were cancelled go,
    /// since the others can still be resumed.
    pub async fn prune(&self, mut filter: RunFilter) -> Result<Pruned> {
        if filter.statuses.is_empty() {
            filter.statuses = vec![Status::Completed, Status::Cancelled];
        }
        let pruned = self.shared.store.prune(&filter).await?;
        self.sweep_chats().await?;
        Ok(pruned)
    }

    /// The disk may stay full until other processes let go of the old log, and the next sweep does as well.
    pub(super) async fn sweep_chats(&self) -> Result<()> {
        match crate::chat_records::forget_pruned_chats(&*self.shared.store).await {
            Err(Error::Store(StoreError::Outage(_))) => Ok(()),
            swept => swept,
        }
    }

    #[doc(hidden)]
    pub async fn summary(&self, run_id: &str) -> Result<RunSummary> {
        if let Some(summary) = self.shared.store.summary(run_id).await? {
            return Ok(summary);
        }
        let unmoved = Box::pin(self.unmoved_run(run_id)).await;
        let help = unmoved.map_or(Remedy::ListRuns, Remedy::Advice);
        Err(refused!(Missing, "there is no run `{run_id}`"; help))
    }

    #[doc(hidden)]
    pub async fn history(&self, run_id: &str) -> Result<History> {
        self.shared
            .environment
            .read_journal(run_id, 1, |batches| History::read(batches, Purpose::Resume))
            .await
            .map(History::holding)
    }
}
