//! Searching runs by their message, their thread and their error.
//!
//! There is no index, so a search costs runs nothing as they go. It reads the first batch of each listed run, and
//! whole journals only of runs that failed.

use futures_util::{FutureExt, StreamExt, stream};
use tenon_base::{Error, Refusal, Result, StoreError, refused};
use tenon_graph::text_of;
use tenon_store::{RunFilter, RunSummary, Status};

use crate::details::Beginning;
use crate::project::Journals;

const PAGE: usize = 500;
const READS_AT_ONCE: usize = 8;
const MAX_TEXT_BYTES: usize = 1000;

/// What a run must have, beyond what a [`RunFilter`] asks. The default matches every run.
#[derive(Clone, Debug, Default)]
pub struct RunQuery {
    /// Text in the message that the run began with, in any case.
    pub message: Option<String>,
    /// The id of the run's thread.
    pub thread: Option<String>,
    /// Text in the kind, the message or the node of the error that the run failed with, in any case.
    pub error: Option<String>,
}

impl Journals<'_> {
    /// One page of the runs that match both `filter` and `query`, newest first. A damaged run matches no query.
    pub async fn search(self, filter: &RunFilter, query: &RunQuery) -> Result<Vec<RunSummary>> {
        let texts = Vec::from_iter([&query.message, &query.thread, &query.error].into_iter().flatten());
        if texts.is_empty() {
            return self.project.runs(filter).await;
        }
        if texts.iter().any(|text| text.is_empty() || text.len() > MAX_TEXT_BYTES) {
            return Err(refused!(Invalid, "a search takes texts of 1 to {MAX_TEXT_BYTES} bytes"));
        }
        let (limit, mut found) = (filter.limit.unwrap_or(usize::MAX), Vec::new());
        let mut filter = RunFilter { limit: Some(PAGE), ..filter.clone() };
        if query.error.is_some() {
            if !filter.statuses.is_empty() && !filter.statuses.contains(&Status::Failed) {
                return Ok(found);
            }
            filter.statuses = vec![Status::Failed];
        }
        loop {
            let page = self.project.runs(&filter).await?;
            filter.after = page.get(PAGE - 1).map(|last| last.run_id.clone());
            let mut tested = stream::iter(page)
                .map(|run| async move { (self.matches(&run.run_id, query).await, run) }.boxed())
                .buffered(READS_AT_ONCE);
            while found.len() < limit
                && let Some((is_match, run)) = tested.next().await
            {
                match is_match {
                    // A journal that is empty or cannot be parsed is refused as invalid.
                    Err(Error::Store(StoreError::Damaged(_)) | Error::Refused(Refusal::Invalid, _)) => {}
                    is_match => found.extend(is_match?.then_some(run)),
                }
            }
            if found.len() == limit || filter.after.is_none() {
                return Ok(found);
            }
        }
    }

    async fn matches(self, run_id: &str, query: &RunQuery) -> Result<bool> {
        if (query.message.is_some() || query.thread.is_some())
            && self.read_beginning(run_id, |start| query.matches_start(&start)).await? != Some(true)
        {
            return Ok(false);
        }
        let Some(wanted) = &query.error else { return Ok(true) };
        let error = self.history(run_id).await?.end.and_then(|end| end.error);
        Ok(error.is_some_and(|error| {
            let parts = [error.kind.to_string(), error.message, error.node_id.unwrap_or_default()];
            parts.iter().any(|part| contains(part, wanted))
        }))
    }
}

impl RunQuery {
    fn matches_start(&self, start: &Beginning) -> bool {
        (self.thread.is_none() || self.thread == start.thread)
            && self.message.as_ref().is_none_or(|wanted| contains(&text_of(&start.state.input), wanted))
    }
}

fn contains(text: &str, wanted: &str) -> bool {
    text.to_lowercase().contains(&wanted.to_lowercase())
}
