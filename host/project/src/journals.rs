//! Reading one run's journal.

use tenon_base::{Error, Remedy, Result, StoreError, refused};
use tenon_journal::{Decision, History, Mailbox, PendingTool, Purpose};
use tenon_link::Pin;
use tenon_store::{RunSummary, Status};

use crate::project::Journals;

impl Journals<'_> {
    /// Deletes the chat records of deleted runs, and expired events. A full disk is no
    /// error here, because the next sweep catches up.
    pub(crate) async fn sweep(self) -> Result<()> {
        let store = &*self.workspace.store;
        let chats = crate::chat_records::forget_pruned_chats(store).await;
        let events = Mailbox::sweep(store).await.map_err(Error::from);
        match chats.and(events) {
            Err(Error::Store(StoreError::Outage(_))) => Ok(()),
            swept => swept,
        }
    }

    /// The row that `Project::runs` lists for one run.
    pub async fn summary(self, run_id: &str) -> Result<RunSummary> {
        if let Some(summary) = self.workspace.store.summary(run_id).await? {
            return Ok(summary);
        }
        let unmoved = Box::pin(self.project.store().unmoved_run(run_id)).await;
        let help = unmoved.map_or(Remedy::ListRuns, Remedy::Advice);
        Err(refused!(Missing, "there is no run `{run_id}`"; help))
    }

    pub(crate) async fn history(self, run_id: &str) -> Result<History> {
        self.read(run_id, Purpose::Resume).await
    }

    pub(crate) async fn read(self, run_id: &str, purpose: Purpose) -> Result<History> {
        let copies = if matches!(purpose, Purpose::Replay) { 2 } else { 1 };
        let read = self
            .project
            .environment()
            .read_journal(run_id, copies, |batches| History::read(batches, purpose));
        read.await.map(History::holding)
    }

    /// The calls that a decision would allow, each with the arguments that it would be given. `pause`
    /// is needed only if several are open. A decision that would be refused is an error.
    pub async fn allowed_calls(
        self,
        run_id: &str,
        pause: Option<&str>,
        decision: &Decision,
    ) -> Result<Vec<PendingTool>> {
        self.summary(run_id).await?;
        self.history(run_id).await?.pauses.allowed_calls(pause, decision)
    }

    /// The history of a run that has one of `statuses`. Another process may have claimed such a run, but
    /// only to read it.
    pub(crate) async fn history_if_stopped(
        self,
        run_id: &str,
        statuses: &[Status],
    ) -> Result<Option<History>> {
        let summary = self.workspace.store.summary(run_id).await?;
        if summary.is_none_or(|summary| !statuses.contains(&summary.status)) {
            return Ok(None);
        }
        Ok(Some(self.history(run_id).await?).filter(|history| statuses.contains(&history.status())))
    }

    pub(crate) async fn pin_of(self, history: &History) -> Result<Pin> {
        if history.is_erased() {
            let run_id = &history.start.run_id;
            return Err(refused!(Invalid, "run {run_id} was emptied when its thread was deleted"));
        }
        Pin::load(&*self.workspace.store, &history.pin).await
    }
}
