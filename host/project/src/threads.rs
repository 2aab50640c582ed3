//! Listing, reading and deleting conversations.

use std::borrow::Cow;

use tenon_base::{Error, Refusal, Result, StoreError, refused};
use tenon_journal::{Conversation, End, Entry, History, Journal, Start, Step, Thread, Warning, now_us};
use tenon_store::Status;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::project::Threads;

/// The name of the one step that replaces all the steps of an erased run.
const DELETED: &str = "deleted";
/// After a deletion, the next waits this many times as long as that one took.
const REST_FACTOR: u32 = 3;

/// What stays of an erased run, so that its id cannot start a new run and its usage is still counted.
struct Tombstone {
    start: Start,
    status: Status,
    spent: Vec<Entry<'static>>,
}

impl Threads<'_> {
    /// Deletes a thread, the contents of its runs, and the files that nothing else names. Unfinished
    /// runs are cancelled. Returns the number of turns.
    ///
    /// Like pruning, this reads the whole store. If it fails part way, calling it again does the rest.
    pub async fn delete(self, thread: &str) -> Result<usize> {
        /// When the next deletion may begin. Several at once would starve other work of the disk.
        static NEXT: Mutex<Option<Instant>> = Mutex::const_new(None);
        let (queued, mut next) =
            (self.project.shared.deletions.clone().lock_owned().await, NEXT.lock().await);
        if let Some(time) = *next {
            tokio::time::sleep_until(time).await;
        }
        // The work has a task of its own, so that a caller who leaves cannot skip the rest after it.
        let (project, thread, began) = (self.project.clone(), thread.to_owned(), Instant::now());
        let deleting = tokio::spawn(async move {
            let deleted = Box::pin(project.threads().delete_now(&thread)).await;
            *next = Some(Instant::now() + began.elapsed() * REST_FACTOR);
            drop(queued);
            deleted
        });
        deleting.await.map_err(|cause| Error::System(cause.to_string().into()))?
    }

    async fn delete_now(self, thread: &str) -> Result<usize> {
        let store = &*self.workspace.store;
        let mut runs = self.runs_of_thread(thread).await?;
        for (run_id, tombstone) in &mut runs {
            if store.summary(run_id).await?.is_some_and(|summary| summary.status == Status::Running) {
                match self.project.cancel(run_id).await {
                    // The run may have completed or been pruned meanwhile.
                    Ok(_) | Err(Error::Refused(Refusal::Invalid | Refusal::Missing, _)) => {}
                    Err(error) => return Err(error),
                }
                let history = self.project.journals().history(run_id).await;
                let log =
                    |error: &Error| tracing::info!(run_id, "cannot read a run of a deleted thread: {error}");
                *tombstone = history.inspect_err(log).ok().map(Tombstone::from);
            }
        }
        self.project.environment().kv.clear(store, &tenon_journal::thread::values_scope(thread)).await?;
        let turns = tenon_journal::thread::delete(store, thread).await?;
        if turns == 0 && runs.is_empty() {
            return Err(no_thread(thread));
        }
        let (ids, tombstones): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let deleted = store.delete_runs(&ids).await?;
        self.project.journals().sweep().await?;
        for tombstone in tombstones.into_iter().flatten() {
            self.write_tombstone(tombstone).await?;
        }
        if deleted.runs < ids.len() as u64 && !self.runs_of_thread(thread).await?.is_empty() {
            return Err(refused!(
                Conflict, "the thread `{thread}` is in use, so some of its runs are left"; "delete it again"
            ));
        }
        Ok(turns)
    }

    /// The thread's runs, each with its tombstone. A damaged run gets no tombstone.
    async fn runs_of_thread(self, thread: &str) -> Result<Vec<(String, Option<Tombstone>)>> {
        let (field, mut runs) = (format!(r#""thread":{}"#, serde_json::json!(thread)), Vec::new());
        for run_id in self.workspace.store.find_runs(field.as_bytes()).await? {
            match self.project.journals().history(&run_id).await {
                // Another run may have the same text in its state.
                Ok(history) if history.start.thread.as_deref() != Some(thread) => {}
                Ok(history) => runs.push((run_id, Some(history.into()))),
                Err(Error::Store(StoreError::Damaged(_))) => runs.push((run_id, None)),
                Err(error) => return Err(error),
            }
        }
        Ok(runs)
    }

    async fn write_tombstone(self, Tombstone { start, status, spent }: Tombstone) -> Result<()> {
        let journal = match Journal::claim(self.workspace.store.clone(), &start.run_id).await {
            Err(StoreError::Busy { .. }) => return Ok(()),
            claimed => claimed?,
        };
        if journal.is_new().await {
            let message = "its thread was deleted, and only its status and its usage are kept".to_owned();
            journal.add([&Entry::Start(Cow::Borrowed(&start))].into_iter().chain(&spent));
            journal.add(&[
                Entry::Step(Step {
                    frame: "".into(),
                    visit: 0,
                    node: DELETED.into(),
                    node_type: DELETED.into(),
                    handle: "default".into(),
                    writes: Cow::default(),
                    time: start.time,
                    duration: 0,
                    checkpoint: None,
                    cached: false,
                }),
                Entry::Warning(Warning { node_id: DELETED.to_owned(), message }),
            ]);
            journal.describe(&start.workflow, start.time, status, Vec::new());
            journal.close(Some(&Entry::End(End { status, error: None, time: now_us() }))).await?;
        }
        Ok(())
    }

    /// Up to `limit` threads whose ids sort after `after`.
    pub async fn list(self, after: Option<&str>, limit: usize) -> Result<Vec<Thread>> {
        Ok(tenon_journal::thread::list(&*self.workspace.store, after, limit).await?)
    }

    /// Everything that has been said in a thread, whatever has since been summarized or left out of prompts.
    pub async fn transcript(self, thread: &str) -> Result<Vec<Conversation>> {
        let memory = self.project.environment().hold();
        let conversations =
            tenon_journal::thread::conversations(&*self.workspace.store, thread, &memory).await?;
        if conversations.is_empty() { Err(no_thread(thread)) } else { Ok(conversations) }
    }
}

impl From<History> for Tombstone {
    fn from(history: History) -> Self {
        let status =
            if history.status() == Status::Completed { Status::Completed } else { Status::Cancelled };
        let start = Start {
            format: Default::default(),
            pin: String::new(),
            state: Default::default(),
            files: Vec::new(),
            thread: None,
            started_by: None,
            fork_point: None,
            canned_http: None,
            ..history.start
        };
        let spent = history.spending.into_iter().map(|((day, model), usage)| Entry::Spent {
            frame: "".into(),
            visit: 0,
            usage,
            model,
            time: Some(day),
        });
        Self { start, status, spent: spent.collect() }
    }
}

fn no_thread(thread: &str) -> Error {
    refused!(Missing, "no agent has answered in the thread `{thread}`"; "check its id")
}
