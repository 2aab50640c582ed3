//! Runs a future under a time limit.

use std::time::Duration;

use futures_util::future::{Either, select};
use tenon_access::DeadlineFuture;
use tokio::task::coop::unconstrained;

/// Runs `work` until `deadline`, or for `limit` if there is no deadline. Returns `None` on a timeout.
pub async fn with_deadline<Work: Future + Unpin>(
    limit: Duration,
    deadline: Option<DeadlineFuture>,
    work: Work,
) -> Option<Work::Output> {
    let Some(deadline) = deadline else { return tokio::time::timeout(limit, work).await.ok() };
    // Work that uses up tokio's budget at every poll must not hide the deadline.
    match select(work, unconstrained(deadline)).await {
        Either::Left((output, _)) => Some(output),
        Either::Right(_) => None,
    }
}
