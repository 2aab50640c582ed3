//! Letting a guest go on while a shared store commits the result that it was waiting for.
//!
//! The commit leaves as early as it otherwise would, so a crash loses no more. No effect overtakes it,
//! since each has a commit before it, and the guest's own result waits for it.

use tenon_access::Halt;
use tenon_store::Durability;

use super::Call;
use crate::lock;
use crate::run::stalls::Asked;

#[derive(Default)]
pub(super) struct Overlap {
    is_allowed: bool,
    /// The latest, which covers the results before it too.
    commit: Option<Asked<()>>,
}

impl Call {
    /// The caller must then [`Call::end_overlap`] before it uses what the call gave.
    pub(super) fn allow_overlap(&self) {
        lock(&self.overlap).is_allowed = true;
    }

    pub(super) async fn end_overlap(&self) -> Result<(), Halt> {
        let Some(commit) = std::mem::take(&mut *lock(&self.overlap)).commit else { return Ok(()) };
        self.visit().run.answer_to(commit).await
    }

    pub(super) async fn commit_result(&self) -> Result<(), Halt> {
        let (run, is_allowed) = (&self.visit().run, lock(&self.overlap).is_allowed);
        let Some(waiter) = is_allowed.then(|| run.waiter()).flatten() else {
            return run.commit(Durability::Process).await;
        };
        lock(&self.overlap).commit = Some(waiter.ask(run.committing(Durability::Process)));
        // Lets the statement leave before the guest has the thread again.
        tokio::task::yield_now().await;
        Ok(())
    }
}
