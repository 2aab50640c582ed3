//! A rehearsal replays only the steps that a run has not finished, to see whether it could go on with a program.

use std::collections::HashMap;
use std::sync::Arc;

use tenon_base::lock;
use tenon_journal::{CallKey, EffectClass, EffectKind, Failure, History};
use tenon_link::Program;

use crate::frame::Frame;
use crate::mode::Mode;
use crate::visit::{Attempt, Visit};
use crate::{Run, Runner, Stop};

/// How far the program followed the journal.
#[derive(Default)]
pub struct Rehearsal {
    pub conflict: Option<Conflict>,
    /// The first failure of a step, which may say why an effect was not reached.
    pub failure: Option<Failure>,
    /// How many effects each call asked for.
    pub reached: HashMap<CallKey, usize>,
    /// The present hash of each request that matched one of format 1 only by its target.
    pub reserialised: HashMap<(CallKey, usize), Arc<str>>,
    /// The paths of the recorded frames that no step opened.
    pub unopened: Vec<String>,
}

/// A point at which the program contradicts the journal.
pub enum Conflict {
    /// The run went to the node `taken`, where the program leads elsewhere or ends.
    Path { taken: String, instead: Option<String> },
    /// The run is at a node that the program lacks.
    Gone(String),
    /// The node asked for an effect of this kind, in place of a recorded one of this class.
    Request { node: String, asked: EffectKind, recorded: EffectClass },
}

/// Sends nothing and stores nothing.
pub async fn rehearse(
    runner: &Runner,
    program: Arc<Program>,
    history: History,
) -> tenon_base::Result<Rehearsal> {
    let (id, rehearsal) = (history.start.run_id.clone(), Arc::default());
    let run = Run::new(runner, &id, program, history, Mode::Rehearsal(Arc::clone(&rehearsal)));
    let _ = Frame::main(&run).run_in_turns().await;
    run.memory.first_refusal().map_or(Ok(()), Err)?;
    let unopened = lock(&run.recorded).keys().cloned().collect();
    Ok(Rehearsal { unopened, ..std::mem::take(&mut *lock(&rehearsal)) })
}

impl Frame {
    /// Runs the last attempt of a step that has begun, and returns its failure if it has one.
    pub(crate) async fn rehearse_step(&mut self, visit: &Arc<Visit>) -> Option<Failure> {
        let number =
            Some(lock(&visit.log)).filter(|log| log.node.is_some())?.attempts.len().saturating_sub(1);
        let ended = self.attempt(&Attempt { visit: visit.clone(), number, round: self.round }, None).await;
        if let Err(Stop::Failed(failure)) = ended { Some(failure) } else { None }
    }
}
