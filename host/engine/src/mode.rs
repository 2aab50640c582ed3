//! Every way in which a replay or a rehearsal differs from a live run. No other file asks for a run's mode.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use tenon_access::EffectResult;
use tenon_base::lock;
use tenon_journal::{CallKey, History, Journal};
use tenon_link::Program;

use crate::Stop;
use crate::frame::Frame;
use crate::rehearsal::{Conflict, Rehearsal};
use crate::replay::{ReplayComparison, is_unreproducible};
use crate::visit::Visit;

pub(crate) enum Mode {
    /// The run performs effects and records them.
    Live(Box<Journal>),
    /// The run reads every outcome from a journal, and compares each step with the recorded step.
    Replay(Arc<ReplayComparison>),
    /// Like a replay, for only the steps that have not finished.
    Rehearsal(Arc<Mutex<Rehearsal>>),
}

impl Mode {
    /// The journal to which the run adds entries. A replay records nothing.
    pub fn journal(&self) -> Option<&Journal> {
        if let Self::Live(journal) = self { Some(journal) } else { None }
    }

    /// Whether an effect without a recorded outcome is performed. A replay stops at such an effect.
    pub fn performs_effects(&self) -> bool {
        matches!(self, Self::Live(_))
    }

    /// Whether today's grants, approval lists, step limit and node timeouts apply. A replay follows
    /// the decisions in the journal instead.
    pub fn applies_current_policy(&self) -> bool {
        matches!(self, Self::Live(_))
    }

    /// Whether the run uses other definitions than those that wrote some of its journal.
    pub fn is_edited(&self, history: &History, program: &Program) -> bool {
        match self {
            Self::Live(_) => history.pin != history.start.pin,
            Self::Replay(_) | Self::Rehearsal(_) => history.pin != program.pin.digest(),
        }
    }

    /// Whether the run carries on across an edit of its definitions. A replay reports the difference.
    pub fn adapts_to_edits(&self) -> bool {
        !matches!(self, Self::Replay(_))
    }

    /// The number of the last recorded step that is applied without being run. A replay applies only
    /// the steps that a fork inherited.
    pub fn last_settled_step(&self) -> u64 {
        if let Self::Replay(comparison) = self { comparison.inherited_steps } else { u64::MAX }
    }

    /// Whether a nested call runs again whatever its recorded outcome. A replay runs the call so that
    /// an edit to the tool shows, unless a limit had ended the call.
    pub fn reruns_nested_call(&self, outcome: Option<&EffectResult>, is_repeatable: bool) -> bool {
        match self {
            Self::Live(_) => false,
            Self::Replay(_) => {
                is_repeatable && !matches!(outcome, Some(Err(it)) if is_unreproducible(it.kind))
            }
            Self::Rehearsal(_) => outcome.is_none(),
        }
    }

    /// Notes how many effects a call has asked for, so that a replay notices extra and missing effects.
    pub fn note_effects_reached(&self, visit: &Visit, call: &CallKey, count: usize) {
        match self {
            Self::Live(_) => {}
            Self::Replay(_) => lock(&visit.log).note_replayed(call, count),
            Self::Rehearsal(rehearsal) => drop(lock(rehearsal).reached.insert(call.clone(), count)),
        }
    }

    /// Notes today's hash of a request that format 1 recorded in other words.
    pub fn note_reserialised(&self, call: &CallKey, index: usize, hash: Arc<str>) {
        if let Self::Rehearsal(rehearsal) = self {
            lock(rehearsal).reserialised.insert((call.clone(), index), hash);
        }
    }

    /// A rehearsal keeps the first conflict, since a guest or an `error` handle could hide it.
    pub fn note_conflict(&self, conflict: impl FnOnce() -> Conflict) {
        if let Self::Rehearsal(rehearsal) = self {
            lock(rehearsal).conflict.get_or_insert_with(conflict);
        }
    }

    /// Stops a replay whose frame has ended before its last recorded step.
    pub fn check_frame_end(&self, frame: &Frame) -> Result<(), Stop> {
        if let Self::Replay(comparison) = self { comparison.check_end(frame) } else { Ok(()) }
    }
}

impl Frame {
    /// Runs the node, applies its change, and returns the handle by which the path leaves the node.
    pub(crate) async fn run_step(&mut self, visit: &Arc<Visit>) -> Result<Cow<'static, str>, Stop> {
        match &visit.run.mode {
            Mode::Live(_) => self.live_step(visit).await,
            Mode::Replay(comparison) => Box::pin(self.replay_step(visit, comparison)).await,
            Mode::Rehearsal(rehearsal) => {
                if let Some(failure) = Box::pin(self.rehearse_step(visit)).await {
                    lock(rehearsal).failure.get_or_insert(failure);
                }
                Err(Stop::Suspended)
            }
        }
    }
}
