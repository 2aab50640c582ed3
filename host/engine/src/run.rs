//! The state that all the frames of one run share, and its journal, events and warnings.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use indexmap::IndexSet;
use tenon_access::Halt;
use tenon_base::{Fault, IdleTracker, MemoryReservation, StoreError, fault, lock};
use tenon_environment::StepScheduler;
use tenon_journal::{
    Entry, Event, EventKind, FrameLog, History, Journal, Listener, OpenPauses, RunFiles, Start, Step,
    TrialWrites, Warning,
};
use tenon_link::Program;
use tenon_store::{Durability, StoreFuture};
use tokio::sync::{RwLock, watch};

use crate::mode::Mode;
use crate::store_wait::OutageClock;
use crate::{ARGUMENTS, CrashLoopGuard, Environment, Runner, WaitingGuest};

const MAX_WARNINGS: usize = 1000;

pub(crate) struct Run {
    pub id: Arc<str>,
    pub environment: Arc<Environment>,
    pub listener: Option<Listener>,
    pub program: Arc<Program>,
    /// The start entry, without the state, which the main frame takes from `first_state`.
    pub start: Start,
    pub first_state: Mutex<tenon_graph::SharedMap>,
    pub mode: Mode,
    /// Whether the run stores a call of a tool from outside any run.
    pub is_direct_call: bool,
    /// The guest that began before the run did, until the tool's node continues it.
    pub waiting_guest: Mutex<Option<WaitingGuest>>,
    pub resumes: u32,
    /// Whether the run uses other definitions than those that wrote some of its journal.
    pub is_edited: bool,
    /// Whether the run came from a backup, and so may already have sent any unsafe request.
    pub is_restored: bool,
    /// The writes of a trial with canned replies, which changes nothing real. Other runs have `None`.
    pub trial_writes: Option<Box<Mutex<TrialWrites>>>,
    pub max_steps: u64,
    pub steps: AtomicU64,
    pub branch_bytes: AtomicUsize,
    pub memory: MemoryReservation,
    pub scheduler: StepScheduler,
    pub crash_guard: Mutex<Option<CrashLoopGuard>>,
    pub usage: Mutex<tenon_model::TokenUsage>,
    /// The recorded steps and visits of each frame that has not been opened yet, by path.
    pub recorded: Mutex<HashMap<String, FrameLog>>,
    pub pauses: Mutex<OpenPauses>,
    pub files: Mutex<RunFiles>,
    /// Answers that arrived while the run was advancing, by pause. Each stays until its call runs again.
    pub live_answers: Mutex<HashMap<String, Vec<Entry<'static>>>>,
    pub answered: watch::Sender<()>,
    pub warnings: Mutex<IndexSet<Warning>>,
    pub checkpoints: Mutex<HashMap<String, Step<'static>>>,
    /// Each unsafe request holds this lock for reading, so that stopping the run waits for its response.
    pub in_flight: RwLock<()>,
    pub outage_clock: watch::Sender<OutageClock>,
    pub uses_timers: bool,
    pub activity: IdleTracker,
    /// Held while waits are listed, so that the run does not stop in the middle of taking an event.
    pub listing: tokio::sync::Mutex<()>,
    /// The time at which a server is to continue the run, if the run is unloaded to sleep.
    pub wakes_ms: OnceLock<u64>,
}

impl Run {
    pub(crate) fn new(
        runner: &Runner,
        id: &str,
        program: Arc<Program>,
        mut history: History,
        mode: Mode,
    ) -> Arc<Self> {
        let memory = history.held.take().unwrap_or_else(|| runner.environment.hold());
        if let Some(journal) = mode.journal() {
            journal.count_in(runner.environment.hold());
            // Each frame counts its own memory when it opens.
            history.forget_finished_frames();
            memory.clear();
        }
        let is_edited = mode.is_edited(&history, &program);
        Arc::new(Self {
            id: id.into(),
            max_steps: runner.environment.config.recent().max_steps(),
            environment: runner.environment.clone(),
            listener: runner.listener.clone(),
            program,
            is_direct_call: history.start.state.contains_key(ARGUMENTS),
            waiting_guest: Mutex::default(),
            first_state: std::mem::take(&mut history.start.state).into(),
            is_restored: history.is_restored,
            trial_writes: history.start.canned_http.is_some().then(|| Box::new(history.trial_writes.into())),
            start: history.start,
            mode,
            resumes: history.resumes,
            is_edited,
            steps: history.steps.into(),
            branch_bytes: 0.into(),
            memory,
            scheduler: StepScheduler::new(&runner.environment),
            crash_guard: Mutex::default(),
            usage: history.usage.into(),
            recorded: history.frames.into(),
            pauses: history.pauses.into(),
            files: history.files.into(),
            live_answers: Mutex::default(),
            answered: watch::Sender::new(()),
            warnings: history.warnings.into(),
            checkpoints: history.checkpoints.into(),
            in_flight: RwLock::new(()),
            outage_clock: watch::Sender::default(),
            uses_timers: runner.uses_timers,
            activity: IdleTracker::default(),
            listing: Default::default(),
            wakes_ms: OnceLock::new(),
        })
    }

    /// Adds entries to the journal, and returns whether enough have gathered for a commit.
    pub(crate) fn record(&self, entries: &[Entry]) -> bool {
        self.mode.journal().is_some_and(|journal| journal.add(entries))
    }

    /// Commits the gathered entries. If the store fails, the run stops and the journal keeps the reason.
    pub(crate) async fn commit(self: &Arc<Self>, durability: Durability) -> Result<(), Halt> {
        self.ask_store(self.committing(durability)).await
    }

    pub(crate) fn committing(self: &Arc<Self>, durability: Durability) -> StoreFuture<'static, ()> {
        let run = self.clone();
        Box::pin(async move {
            let Some(journal) = run.mode.journal() else { return Ok(()) };
            run.commit_to(journal, durability).await
        })
    }

    /// A commit stores the entries of every branch, so a large commit counts as heavy computation.
    pub(crate) async fn commit_to(
        &self,
        journal: &Journal,
        durability: Durability,
    ) -> Result<(), StoreError> {
        if !journal.is_buffer_full() {
            return journal.commit(durability).await;
        }
        self.memory.compute_each_poll(Box::pin(journal.commit(durability)).as_mut()).await
    }

    pub(crate) fn emit(&self, frame: &str, kind: impl FnOnce() -> EventKind) {
        if let Some(listener) = &self.listener {
            listener(&Event::new(self.id.clone(), frame, kind()));
        }
    }

    pub(crate) fn warn(&self, frame: &str, node_id: &str, message: String) -> Result<(), Fault> {
        if self.start.strict {
            return Err(fault!(Strict, message));
        }
        let warning = Warning { node_id: node_id.to_owned(), message };
        let mut warnings = lock(&self.warnings);
        if warnings.len() < MAX_WARNINGS && warnings.insert(warning.clone()) {
            drop(warnings);
            self.emit(frame, || EventKind::Warning(warning.clone()));
            self.record(&[Entry::Warning(warning)]);
        }
        Ok(())
    }
}
