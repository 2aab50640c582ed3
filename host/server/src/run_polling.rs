//! Noticing the runs that other processes advance, such as the command line beside the studio.

use std::collections::HashSet;
use std::future::ready;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use tenon::{Change, Project, RunFilter};

const INTERVAL: Duration = Duration::from_millis(300);
/// How many of the newest runs are watched.
const WATCHED: usize = 100;

/// Adds the changes that polling the store finds, until `changes` ends. A change may appear twice.
pub fn with_stored_runs(
    project: Project,
    changes: impl Stream<Item = Change> + Send,
) -> impl Stream<Item = Change> + Send {
    let polled = stream::unfold((project, None::<HashSet<_>>), |(project, before)| async move {
        if before.is_some() {
            tokio::time::sleep(INTERVAL).await;
        }
        // A failing store is only logged here, since listing the runs reports it to the client.
        let filter = RunFilter { limit: Some(WATCHED), ..RunFilter::default() };
        let runs = project.runs(&filter).await.unwrap_or_else(|error| {
            tenon_base::throttled!(tracing::warn!("cannot look for changed runs: {error}"));
            Vec::new()
        });
        let now: HashSet<_> = runs.into_iter().map(|run| (run.run_id, run.status, run.updated_ms)).collect();
        let changed: Vec<_> = now
            .difference(before.as_ref().unwrap_or(&now))
            .map(|(run_id, status, _)| Some(Change::Run { run_id: run_id.clone(), status: *status }))
            .collect();
        Some((stream::iter(changed), (project, Some(now))))
    });
    let until_end = changes.map(Some).chain(stream::iter([None]));
    stream::select(until_end, polled.flatten()).scan((), |(), change| ready(change))
}
