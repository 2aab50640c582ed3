//! Every way in which a replay differs from a live run. No other file asks which mode a run is in.

use std::borrow::Cow;
use std::sync::Arc;

use tenon_access::EffectResult;
use tenon_base::lock;
use tenon_journal::{CallKey, History, Journal};
use tenon_link::Program;

use crate::Stop;
use crate::frame::Frame;
use crate::replay::{Comparison, is_unreproducible};
use crate::visit::Visit;

pub(crate) enum Mode {
    /// The run performs effects and records them.
    Live(Box<Journal>),
    /// The run reads every outcome from a journal, and compares each step with the recorded step.
    Replay(Arc<Comparison>),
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
            Self::Replay(_) => history.pin != program.pin.digest(),
        }
    }

    /// Whether the run carries on across an edit of its definitions. A replay reports the difference.
    pub fn adapts_to_edits(&self) -> bool {
        matches!(self, Self::Live(_))
    }

    /// The number of the last recorded step that is applied without being run. A replay applies only
    /// the steps that a fork inherited.
    pub fn last_settled_step(&self) -> u64 {
        if let Self::Replay(comparison) = self { comparison.inherited_steps } else { u64::MAX }
    }

    /// Whether a nested call runs again whatever its recorded outcome. A replay runs the call so that
    /// an edit to the tool shows, unless a limit had ended the call.
    pub fn reruns_nested_call(&self, outcome: Option<&EffectResult>) -> bool {
        matches!(self, Self::Replay(_))
            && !matches!(outcome, Some(Err(fault)) if is_unreproducible(fault.kind))
    }

    /// Notes how many effects a call has asked for, so that a replay notices extra and missing effects.
    pub fn note_effects_reached(&self, visit: &Visit, call: &CallKey, count: usize) {
        if let Self::Replay(_) = self {
            lock(&visit.log).note_replayed(call, count);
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
        }
    }
}
