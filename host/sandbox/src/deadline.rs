//! Holding work to a time limit.

use std::time::Duration;

use futures_util::future::{Either, select};
use tenon_access::DeadlineFuture;
use tokio::task::coop::unconstrained;

/// What `work` gives, unless `deadline` comes first or, without one, `limit` passes.
pub async fn with_deadline<Work: Future + Unpin>(
    limit: Duration,
    deadline: Option<DeadlineFuture>,
    work: Work,
) -> Option<Work::Output> {
    let Some(deadline) = deadline else { return tokio::time::timeout(limit, work).await.ok() };
    // Work that uses up its task's budget at every poll must not keep the deadline from being seen.
    match select(work, unconstrained(deadline)).await {
        Either::Left((output, _)) => Some(output),
        Either::Right(_) => None,
    }
}
