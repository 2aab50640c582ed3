//! What a listing can say about a run beyond its summary: who asked for what, and why it failed.

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_base::{Error, Refusal, Result};
use tenon_graph::text_of;
use tenon_journal::{Actor, Failure, History, now_us};
use tenon_store::{RunSummary, Status};

use crate::project::Journals;

const MAX_TEXT_CHARS: usize = 500;
const READS_AT_ONCE: usize = 8;

/// The parts of a run's journal by which a person recognises the run.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RunDetails {
    /// The first 500 characters of the message that the run began with.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The run's thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<String>,
    /// Whether the run is a fork, which reads its thread and adds nothing to it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub forks_thread: bool,
    /// Who started the run, if that was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_by: Option<Actor>,
    /// Why the run failed, with the first 500 characters of the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

/// A run's summary with its details.
#[derive(Clone, Debug, Serialize)]
pub struct DetailedRun {
    /// The run.
    #[serde(flatten)]
    pub run: RunSummary,
    /// The details, which are empty if the journal cannot be read.
    #[serde(flatten)]
    pub details: RunDetails,
}

/// The parts of a journal's first entry that searches and listings read.
#[derive(Deserialize)]
pub(crate) struct Beginning {
    pub state: FirstState,
    pub thread: Option<String>,
    fork_point: Option<IgnoredAny>,
    started_by: Option<Actor>,
}

#[derive(Deserialize)]
pub(crate) struct FirstState {
    #[serde(default)]
    pub input: Value,
}

impl Journals<'_> {
    /// Adds their details to listed runs. This reads the first batch of each run, and the whole journal of each
    /// that failed.
    pub async fn with_details(self, runs: Vec<RunSummary>) -> Result<Vec<DetailedRun>> {
        let detailed = |run| async move { Ok(DetailedRun { details: self.details(&run).await?, run }) };
        stream::iter(runs).map(|run| detailed(run).boxed()).buffered(READS_AT_ONCE).try_collect().await
    }

    async fn details(self, run: &RunSummary) -> Result<RunDetails> {
        let (cache, read_ms) = (&self.project.shared.run_details, now_us() / 1000);
        if let Some(details) = cache.get(run) {
            return Ok(details);
        }
        let read = match run.status {
            Status::Failed => self.history(&run.run_id).await.map(|history| RunDetails::of(&history)),
            _ => self.read_beginning(&run.run_id, RunDetails::from).await.map(Option::unwrap_or_default),
        };
        let details = match read {
            Err(busy @ Error::Refused(Refusal::Busy | Refusal::TenantBusy, _)) => return Err(busy),
            // One run that is damaged, too large or just pruned must not hide the others.
            Err(_) => return Ok(RunDetails::default()),
            Ok(details) => details,
        };
        cache.insert(run, read_ms, &details);
        Ok(details)
    }

    /// `None` if the journal has no start that can be read.
    pub(crate) async fn read_beginning<T: Send>(
        self,
        run_id: &str,
        read: impl Fn(Beginning) -> T + Send + Sync,
    ) -> Result<Option<T>> {
        #[derive(Deserialize)]
        struct FirstEntry {
            start: Beginning,
        }
        let fetch = self.workspace.store.first_batch(run_id).map(|batch| batch.map(Vec::from_iter));
        let parse = |batches: &[Vec<u8>]| {
            let entries = batches.first().map(|batch| serde_json::Deserializer::from_slice(batch));
            let first = entries.and_then(|entries| entries.into_iter::<FirstEntry>().next()?.ok());
            Ok(first.map(|first| read(first.start)))
        };
        Ok(self.project.environment().read_fetched(fetch, 1, parse).await?.0)
    }
}

impl RunDetails {
    pub(crate) fn of(History { start, end, .. }: &History) -> Self {
        let error = end.as_ref().and_then(|end| end.error.clone());
        Self {
            message: start.state.get("input").map(|input| shortened(&text_of(input))).unwrap_or_default(),
            thread_id: start.thread.clone(),
            forks_thread: start.fork_point.is_some(),
            started_by: start.started_by.clone(),
            error: error.map(|error| Failure { message: shortened(&error.message), ..error }),
        }
    }
}

impl From<Beginning> for RunDetails {
    fn from(Beginning { state, thread, fork_point, started_by }: Beginning) -> Self {
        let message = shortened(&text_of(&state.input));
        Self { message, thread_id: thread, forks_thread: fork_point.is_some(), started_by, error: None }
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_TEXT_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
