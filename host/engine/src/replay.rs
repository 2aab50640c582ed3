//! Replay: running every step again with recorded outcomes, and comparing the step with the journal.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_json::{Value, json};
use tenon_base::{FaultKind, lock};
use tenon_graph::Write;
use tenon_journal::{Failure, History, Outcome, RecordedStep};
use tenon_link::Program;
use tenon_store::Status;

use super::frame::Frame;
use super::step::NodeOutput;
use super::visit::{Attempt, Visit};
use crate::mode::Mode;
use crate::{Run, Runner, Stop};

/// The first step at which a replay departs from its journal.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// The step's number, as traces show it.
    pub step: u64,
    /// The step's node.
    pub node_id: String,
    /// What the journal holds.
    pub recorded: Value,
    /// What happened instead.
    pub replayed: Value,
}

pub(super) struct ReplayComparison {
    pub inherited_steps: u64,
    recorded_steps: u64,
    status: Status,
    first: Mutex<Option<Difference>>,
}

/// Whether a failure came from the machine or the operator, so that a replay cannot reproduce it.
pub(super) fn is_unreproducible(kind: FaultKind) -> bool {
    use FaultKind::{Budget, Config, Denied, Diverged, HostMemory, Memory, OutputLimit, StepLimit, Timeout};
    matches!(
        kind,
        Timeout | Memory | HostMemory | OutputLimit | StepLimit | Budget | Config | Diverged | Denied
    )
}

pub async fn replay(
    runner: &Runner,
    id: &str,
    program: Arc<Program>,
    history: History,
) -> tenon_base::Result<(Outcome, Option<Difference>)> {
    let recorded = history.outcome(id);
    let comparison = Arc::new(ReplayComparison {
        inherited_steps: history.inherited_steps,
        recorded_steps: history.steps,
        status: recorded.status,
        first: Mutex::default(),
    });
    let run = Run::new(runner, id, program, history, Mode::Replay(comparison.clone()));
    let mut main = Frame::main(&run);
    let _ = main.run_in_turns().await;
    // A replay that ran out of memory is an error, and not a difference.
    run.memory.first_refusal().map_or(Ok(()), Err)?;
    let difference = lock(&comparison.first).take();
    let state = run.memory.compute(|| main.progress.state.into_map());
    let outcome = match &difference {
        None => Outcome { state, ..recorded },
        Some(Difference { step, node_id, .. }) => {
            let message = format!("step {step}, `{node_id}`, differs from the journal");
            let error = Some(Failure { kind: FaultKind::Diverged, message, node_id: Some(node_id.clone()) });
            Outcome {
                status: Status::Failed,
                reply: String::new(),
                state,
                pauses: Vec::new(),
                error,
                ..recorded
            }
        }
    };
    Ok((outcome, difference))
}

impl ReplayComparison {
    fn note(&self, difference: Difference) -> Stop {
        let mut first = lock(&self.first);
        if first.as_ref().is_none_or(|first| difference.step < first.step) {
            *first = Some(difference);
        }
        Stop::Suspended
    }

    pub fn check_end(&self, frame: &Frame) -> Result<(), Stop> {
        let Some(RecordedStep { number, step }) = frame.recorded.steps.front() else { return Ok(()) };
        let (node_id, recorded) =
            (step.node.to_string(), step_as_json(&step.node, &step.handle, &step.writes));
        Err(self.note(Difference {
            step: *number,
            node_id,
            recorded,
            replayed: "the path ended before it".into(),
        }))
    }
}

impl Frame {
    pub(super) async fn replay_step(
        &mut self,
        visit: &Arc<Visit>,
        comparison: &ReplayComparison,
    ) -> Result<Cow<'static, str>, Stop> {
        let node_id = &visit.node().id;
        let recorded = self.recorded.steps.pop_front();
        // Each attempt's log stands on its own, so only the last is run.
        let (number, recorded_failure) = {
            let log = lock(&visit.log);
            let is_caught =
                |handle: &str| handle == "error" || (handle == "timeout" && visit.node().catches_timeout());
            let went_on = recorded.as_ref().is_some_and(|recorded| !is_caught(&recorded.step.handle));
            match log.attempts.last().and_then(|last| last.failed.clone()).filter(|_| !went_on) {
                Some(failed) => (log.attempts.len() - 1, Some(failed.failure)),
                None => (log.open_attempt(), None),
            }
        };
        let cached =
            recorded.as_ref().filter(|recorded| recorded.step.cached).map(|RecordedStep { step, .. }| {
                NodeOutput { handle: step.handle.to_string().into(), writes: step.writes.to_vec() }
            });
        let state_before = self.progress.state.clone();
        let imposed = recorded_failure.clone().filter(|failure| is_unreproducible(failure.kind));
        let was_run = imposed.is_none();
        let replayed = match imposed {
            Some(failure) => Err(Stop::Failed(failure)),
            None => {
                self.attempt(&Attempt { visit: visit.clone(), number, round: self.round }, cached.as_ref())
                    .await
            }
        };
        let replayed = replayed.or_else(|stop| self.take_error_handle(visit, stop));
        let (surplus, had_begun) = {
            let log = lock(&visit.log);
            (if was_run { log.replayed_surplus(number) } else { 0 }, log.node.is_some())
        };
        let mut replayed_value = match &replayed {
            Ok(change) => step_as_json(node_id, &change.handle, &change.writes),
            Err(Stop::Failed(failure)) => json!({ "node": node_id, "error": failure }),
            Err(Stop::Suspended) => json!({ "node": node_id, "error": "it did not reach its end" }),
        };
        match surplus {
            0 => {}
            1.. => replayed_value["effects"] = "it asked for more than the journal holds".into(),
            _ => {
                replayed_value["effects"] = format!("it left out {} that the journal holds", -surplus).into()
            }
        }
        let differs = |step, recorded| {
            comparison.note(Difference {
                step,
                node_id: node_id.clone(),
                recorded,
                replayed: replayed_value.clone(),
            })
        };
        let (beyond, is_complete) = (comparison.recorded_steps + 1, comparison.status == Status::Completed);
        match (recorded, recorded_failure, replayed) {
            (Some(RecordedStep { number, step }), _, replayed) => {
                match (step_as_json(&step.node, &step.handle, &step.writes), replayed) {
                    (expected, Ok(change)) if tenon_graph::is_same_value(&expected, &replayed_value) => {
                        Ok(change.handle)
                    }
                    (expected, _) => Err(differs(number, expected)),
                }
            }
            (None, Some(expected), Err(Stop::Failed(failure)))
                if failure.kind == expected.kind && surplus == 0 =>
            {
                Err(Stop::Failed(failure))
            }
            // A branch that failed may have kept its siblings from ever starting.
            (None, Some(_), Err(Stop::Suspended)) if surplus == 0 && visit.has_children() && !is_complete => {
                Err(Stop::Suspended)
            }
            (None, Some(expected), _) => Err(differs(beyond, json!({ "node": node_id, "error": expected }))),
            (None, None, _) if is_complete && self.path.is_empty() => {
                Err(differs(beyond, "the run had ended".into()))
            }
            (None, None, Err(Stop::Failed(failure))) if failure.kind == FaultKind::Diverged => {
                Err(differs(beyond, "other requests".into()))
            }
            // A run that was cut short may have stopped anywhere; a paused one stopped at its questions.
            (None, None, replayed)
                if comparison.status == Status::Paused
                    && had_begun
                    && (surplus != 0 || !matches!(replayed, Err(Stop::Suspended))) =>
            {
                Err(differs(beyond, "it paused".into()))
            }
            (None, None, _) => {
                self.progress.state = state_before;
                Err(Stop::Suspended)
            }
        }
    }
}

fn step_as_json(node: &str, handle: &str, writes: &[Write]) -> Value {
    let changes = tenon_journal::as_object(writes, serde_json::value::Serializer).unwrap_or_default();
    json!({ "node": node, "handle": handle, "changes": changes })
}
