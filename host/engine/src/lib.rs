//! A run in progress: a tree of frames that share one journal.
//!
//! Nothing waits in place for a person. A pause unwinds to the top, and the run goes on by running
//! again, with what the journal holds standing in for what was already done.

#![allow(missing_docs, reason = "most of these items are public only to the crates above")]

mod agent;
mod branches;
mod call;
mod checkpoint;
mod children;
mod drive;
mod environment;
mod frame;
mod guests;
mod holding;
mod kv_quota;
mod nodes;
mod pace;
mod probation;
mod reading;
mod replay;
mod stalls;
mod state_view;
mod step;
mod tools;
mod unrecorded;
mod visit;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use indexmap::IndexSet;
use serde_json::{Map, Value};
use tenon_access::Halt;
use tenon_base::{Fault, FaultKind, MemoryReservation, QualifiedName, StoreError, lock};
use tenon_journal::{
    Entry, Event, EventKind, Failure, FrameLog, History, Journal, Listener, OpenPauses, Start, Step,
    TrialWrites, Warning,
};
use tenon_link::config::{Config, Loan};
use tenon_link::{Bundled, Program};
use tenon_store::{Durability, StoreFuture};
use tokio::sync::{RwLock, watch};

pub use self::drive::{Occasion, Signal, drive};
pub use self::environment::{Environment, Runner};
pub use self::probation::CrashLoopGuard;
pub use self::replay::{Difference, replay};
pub use self::unrecorded::call_unrecorded;

const MAX_WARNINGS: usize = 1000;

pub struct Run {
    id: String,
    environment: Arc<Environment>,
    listener: Option<Listener>,
    program: Arc<Program>,
    /// Without its state, which the main frame takes from `first_state`.
    start: Start,
    first_state: Mutex<Map<String, Value>>,
    mode: Mode,
    resumes: u32,
    /// Whether its definitions are other than those that made some of its journal.
    is_edited: bool,
    /// Whether it came from a backup, and so may have made any unsafe request already.
    is_restored: bool,
    /// `None` unless it is a trial with canned replies, which changes nothing real.
    trial_writes: Option<Box<Mutex<TrialWrites>>>,
    max_steps: u64,
    steps: AtomicU64,
    branch_bytes: AtomicUsize,
    held: MemoryReservation,
    pace: pace::Pace,
    probation: Mutex<Option<CrashLoopGuard>>,
    usage: Mutex<tenon_model::Usage>,
    /// What the journal holds of frames that have not been taken up yet.
    recorded: Mutex<HashMap<String, FrameLog>>,
    pauses: Mutex<OpenPauses>,
    /// The entries of answers that came while the run was live, until their calls run again.
    live_answers: Mutex<HashMap<String, Vec<Entry<'static>>>>,
    answered: watch::Sender<()>,
    warnings: Mutex<IndexSet<Warning>>,
    checkpoints: Mutex<HashMap<String, Step<'static>>>,
    /// Held for reading by each effect that must not be cut short.
    in_flight: RwLock<()>,
    stalls: watch::Sender<stalls::Stalls>,
    uses_timers: bool,
    /// When the store is to offer it again, once it has left a `delay` to a timer.
    wakes_ms: OnceLock<u64>,
}

/// What stands around a frame or a call.
#[derive(Clone, Default)]
struct CallContext {
    frames: usize,
    workflows: usize,
    /// How many guests wait for it.
    guests: usize,
    /// Where agents keep their conversations; `None` keeps them in the frame's state.
    thread: Option<String>,
    /// The labels of the fork branches that it is in, each of which has conversations of its own.
    branches: String,
    /// The tools that the agents around it want approved.
    gated: Vec<String>,
    /// The tools and nodes around it that were let through without approval.
    unapproved: Vec<tools::Callee>,
}

impl CallContext {
    fn within_frame(&self) -> Self {
        Self { frames: self.frames + 1, ..self.clone() }
    }
}

enum Mode {
    Live(Box<Journal>),
    Replay(Box<replay::Comparison>),
}

/// Why a frame or a step did not reach its end.
#[derive(Clone, Debug)]
pub enum Stop {
    Failed(Failure),
    /// It waits for an answer, or the run is being stopped.
    Suspended,
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault.into())
    }
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Failed(fault) => fault.into(),
            Halt::Suspended => Self::Suspended,
        }
    }
}

/// Whether a failure ends the whole run, whatever handles or guests would catch it.
fn is_fatal(kind: FaultKind) -> bool {
    matches!(kind, FaultKind::StepLimit | FaultKind::Budget | FaultKind::Strict | FaultKind::HostMemory)
}

/// For a recorded result that is not what its effect gives.
fn unreadable(cause: serde_json::Error) -> Fault {
    Fault::new(FaultKind::Diverged, format!("the journal holds a result that cannot be read: {cause}"))
}

impl Run {
    fn new(
        runner: &Runner,
        id: &str,
        program: Arc<Program>,
        mut history: History,
        mode: Mode,
        probation: Option<CrashLoopGuard>,
    ) -> Arc<Self> {
        let held = history.held.take().unwrap_or_else(|| runner.environment.hold());
        if let Mode::Live(journal) = &mode {
            if !held.counts() {
                journal.stop_sizing();
            }
            // Frames count what they take up of the rest.
            history.forget_finished_frames();
            held.clear();
        }
        let is_edited = match mode {
            Mode::Live(_) => history.pin != history.start.pin,
            Mode::Replay(_) => history.pin != program.pin.digest(),
        };
        Arc::new(Self {
            id: id.to_owned(),
            max_steps: runner.environment.config.recent().max_steps(),
            environment: runner.environment.clone(),
            listener: runner.listener.clone(),
            program,
            first_state: std::mem::take(&mut history.start.state).into(),
            is_restored: history.is_restored,
            trial_writes: history.start.canned_http.is_some().then(|| Box::new(history.trial_writes.into())),
            start: history.start,
            mode,
            resumes: history.resumes,
            is_edited,
            steps: history.steps.into(),
            branch_bytes: 0.into(),
            held,
            pace: pace::Pace::new(&runner.environment),
            probation: probation.into(),
            usage: history.usage.into(),
            recorded: history.frames.into(),
            pauses: history.pauses.into(),
            live_answers: Mutex::default(),
            answered: watch::Sender::new(()),
            warnings: history.warnings.into(),
            checkpoints: history.checkpoints.into(),
            in_flight: RwLock::new(()),
            stalls: watch::Sender::default(),
            uses_timers: runner.uses_timers,
            wakes_ms: OnceLock::new(),
        })
    }

    fn journal(&self) -> Option<&Journal> {
        if let Mode::Live(journal) = &self.mode { Some(journal) } else { None }
    }

    fn comparison(&self) -> Option<&replay::Comparison> {
        if let Mode::Replay(comparison) = &self.mode { Some(comparison) } else { None }
    }

    /// Returns whether it is time to commit.
    fn record(&self, entries: &[Entry]) -> bool {
        self.journal().is_some_and(|journal| journal.add(entries))
    }

    /// If the store fails, the run stops where it is; the journal keeps the reason.
    async fn commit(self: &Arc<Self>, durability: Durability) -> Result<(), Halt> {
        self.ask_store(self.committing(durability)).await
    }

    fn committing(self: &Arc<Self>, durability: Durability) -> StoreFuture<'static, ()> {
        let run = self.clone();
        Box::pin(async move {
            let Some(journal) = run.journal() else { return Ok(()) };
            run.commit_to(journal, durability).await
        })
    }

    /// Whoever commits stores what every branch has gathered, which may be much.
    async fn commit_to(&self, journal: &Journal, durability: Durability) -> Result<(), StoreError> {
        if !journal.has_gathered_much() {
            return journal.commit(durability).await;
        }
        self.held.compute_each_poll(Box::pin(journal.commit(durability)).as_mut()).await
    }

    fn emit<'a>(&'a self, frame: &'a str, kind: EventKind<'a>) {
        if let Some(listener) = &self.listener {
            listener(&Event { kind, run_id: &self.id, frame });
        }
    }

    fn warn(&self, frame: &str, node_id: &str, message: String) -> Result<(), Fault> {
        if self.start.strict {
            return Err(Fault::new(FaultKind::Strict, message));
        }
        let warning = Warning { node_id: node_id.to_owned(), message };
        let mut warnings = lock(&self.warnings);
        if warnings.len() < MAX_WARNINGS && warnings.insert(warning.clone()) {
            drop(warnings);
            self.emit(frame, EventKind::Warning(&warning));
            self.record(&[Entry::Warning(warning)]);
        }
        Ok(())
    }

    /// A revoked grant stops the very next effect, and so does a file that cannot be read.
    fn current_config(&self) -> Result<Arc<Config>, Fault> {
        self.environment
            .config
            .current()
            .map_err(|problem| Fault::new(FaultKind::Config, problem.to_string()))
    }

    /// Refuses a trial what no canned reply can stand in for. `action` follows "may not".
    fn check_is_no_trial(&self, action: &str) -> Result<(), Fault> {
        if self.trial_writes.is_none() {
            return Ok(());
        }
        let message = format!(
            "a call with canned replies may not {action}, since that would be real; to allow it, leave out `--http`"
        );
        Err(Fault::new(FaultKind::Denied, message))
    }

    fn bundle(&self) -> Option<&Bundled> {
        self.program.pin.bundle.as_ref()
    }

    /// Refuses a bundle what the operator has not lent it.
    fn borrow(&self, loan: Loan) -> Result<(), Fault> {
        self.bundle().map_or(Ok(()), |bundle| self.current_config()?.check_loan(bundle, loan))
    }

    /// The name that something of this program's is granted or kept under.
    fn own_name(&self, name: String) -> QualifiedName {
        match self.bundle() {
            Some(bundle) => QualifiedName::in_bundle(&bundle.key, &name),
            None => QualifiedName::parse(name),
        }
    }

    /// Refuses a further call of a model once the run has used what it may.
    fn check_spending(&self, config: &Config) -> Result<(), Fault> {
        let (usage, (max_tokens, max_cost)) = (*lock(&self.usage), config.max_spending());
        let (cause, remedy) = match (usage.cost, max_cost) {
            _ if max_tokens.is_some_and(|most| usage.total_tokens() >= most) => {
                (format!("has used {} tokens", usage.total_tokens()), "raise `max_tokens` under [limits]")
            }
            (Some(cost), Some(most)) if cost >= most => {
                (format!("has cost ${cost:.6}"), "raise `max_cost` under [limits]")
            }
            (None, Some(_)) => (
                "has used a model of unknown price, so `max_cost` cannot hold".to_owned(),
                "before the next run, give the provider its `prices`",
            ),
            _ => return Ok(()),
        };
        Err(Fault::new(FaultKind::Budget, format!("the run {cause}; {remedy} in tenon.toml")))
    }

    /// Refuses further work to a run that holds, or has recorded, more than it may.
    fn check_room(&self) -> Result<(), Fault> {
        self.check_journal(0)?;
        self.held.grow(0)
    }

    /// Refuses to record values of this size if the journal could then not be read.
    fn check_journal(&self, more: usize) -> Result<(), Fault> {
        self.journal().map_or(Ok(()), |journal| {
            // Their text is seldom longer than they are.
            self.held.check_journal(journal.length() + more, journal.parsed_size() + more)
        })
    }

    /// Comes before work that goes through what the run holds, at most this often.
    fn give_way(&self, passes: usize) -> impl Future<Output = ()> {
        self.pace.give_way(self.held.bytes().saturating_mul(passes))
    }

    /// A step is counted when it begins, so that branches cannot overshoot together.
    fn count_step(&self) -> Result<(), Fault> {
        if self.steps.fetch_add(1, Ordering::Relaxed) < self.max_steps || self.comparison().is_some() {
            return Ok(());
        }
        let message = format!(
            "the run took more than {} steps; to allow more, raise `max_steps` under [limits] in tenon.toml",
            self.max_steps
        );
        Err(Fault::new(FaultKind::StepLimit, message))
    }
}
