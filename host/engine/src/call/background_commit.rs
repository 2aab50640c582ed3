//! Letting a guest continue while a slow store commits the result of the guest's last effect.
//!
//! The next effect and the guest's own result both wait for the commit. A crash before the commit ends
//! leaves the effect in doubt, as a crash just before the response would. The commit is polled beside
//! the guest, because a separate task would wake a second thread.

use std::future::poll_fn;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use tenon_access::Halt;
use tenon_base::lock;
use tenon_store::{Durability, StoreFuture};

use super::Call;
use crate::store_wait::StoreWait;

#[derive(Default)]
pub(super) struct BackgroundCommit {
    is_allowed: bool,
    commit: Option<(StoreFuture<'static, ()>, StoreWait)>,
}

impl Call {
    /// Runs a guest, and then waits for the commit of its last result.
    pub(super) async fn run_beside_commits<T>(
        &self,
        mut guest: impl Future<Output = Result<T, Halt>> + Unpin,
    ) -> Result<T, Halt> {
        // A nested guest is not polled while its caller computes, and its commit would hold up all others.
        if self.visit().run.environment.store.usual_latency().is_some() || self.call_context.guests > 0 {
            return guest.await;
        }
        lock(&self.background_commit).is_allowed = true;
        let _reset = ResetOnDrop(self);
        let result = poll_fn(|context| {
            let polled = guest.poll_unpin(context);
            if let Poll::Ready(Err(halt)) = self.poll_commit(context) {
                return Poll::Ready(Err(halt));
            }
            polled
        })
        .await;
        poll_fn(|context| self.poll_commit(context)).await.and(result)
    }

    pub(super) async fn commit_result(&self) -> Result<(), Halt> {
        let run = &self.visit().run;
        let is_in_background = {
            let BackgroundCommit { is_allowed, commit } = &mut *lock(&self.background_commit);
            let is_free = *is_allowed && commit.is_none();
            if is_free {
                *commit = Some((run.committing(Durability::Process), run.begin_store_wait()));
            }
            is_free
        };
        if !is_in_background {
            return run.commit(Durability::Process).await;
        }
        // One poll sends the statement, unless it must wait for another commit or for a connection.
        poll_fn(|context| match self.poll_commit(context) {
            Poll::Pending => Poll::Ready(Ok(())),
            ended => ended,
        })
        .await
    }

    fn poll_commit(&self, context: &mut Context) -> Poll<Result<(), Halt>> {
        let slot = &mut lock(&self.background_commit).commit;
        let Some((commit, _)) = slot else { return Poll::Ready(Ok(())) };
        let committed = ready!(commit.poll_unpin(context));
        *slot = None;
        Poll::Ready(committed.map_err(|error| self.visit().run.stop_for(error)))
    }
}

/// Abandons the commit when the call is dropped. The journal repeats that commit before the next commit.
struct ResetOnDrop<'a>(&'a Call);

impl Drop for ResetOnDrop<'_> {
    fn drop(&mut self) {
        *lock(&self.0.background_commit) = BackgroundCommit::default();
    }
}
