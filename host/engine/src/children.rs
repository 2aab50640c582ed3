//! Child workflows, which are frames of their parent's run.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use tenon_base::{Fault, fault};
use tenon_graph::{RunWorkflow, SharedValue, State, TemplateScope, Write, text_of};
use tenon_journal::Progress;

use super::frame::FrameStart;
use super::visit::Attempt;
use super::{CallContext, Stop};

const MAX_WORKFLOW_DEPTH: usize = 3;

pub(super) fn child_input(
    settings: &RunWorkflow,
    scope: &mut TemplateScope,
) -> Result<Map<String, Value>, Fault> {
    let mut input = State::default();
    for (key, value) in &settings.state_map {
        input.apply(&Write::new(key, value.render(scope)?))?;
    }
    let message = match &settings.message {
        Some(message) => message.render(scope)?,
        None => text_of(&scope.state.get("input").unwrap_or_default()).into_owned(),
    };
    input.apply(&Write::new("input", message)).map(|()| input.to_map())
}

pub(super) fn child_output(settings: &RunWorkflow, state: &State) -> String {
    match state.get("reply").filter(|_| !settings.output_state) {
        Some(reply) => text_of(&reply).into_owned(),
        None => json!(state.visible()).to_string(),
    }
}

/// Runs the workflow in `file`, and returns its final state.
pub(super) async fn run_child(
    attempt: &Attempt,
    call_context: &CallContext,
    label: &str,
    file: &str,
    input: Map<String, Value>,
) -> Result<State, Stop> {
    let visit = &attempt.visit;
    // A corrected definition may name another workflow, which then begins afresh. A renamed one goes on.
    let graph = &visit.run.program.workflows[file].graph;
    let begun = graph.former_names.iter().find(|name| visit.has_child(&format!("{label}>{name}")));
    let child = visit.child(&format!("{label}>{}", begun.unwrap_or(&graph.name)), || {
        let flow = visit.run.program.workflows[file].clone();
        if call_context.workflows == MAX_WORKFLOW_DEPTH {
            return Err(fault!(DepthLimit,
                "`{}` would be a workflow more than {MAX_WORKFLOW_DEPTH} levels down", flow.graph.name;
                "look for a cycle"
            ));
        }
        let call_context = Arc::new(CallContext {
            workflows: call_context.workflows + 1,
            thread: None,
            ..call_context.within_frame()
        });
        let input = flow.admit(SharedValue::share_all(input))?;
        let state = State::new(input.into_iter().chain(Progress::own_keys(&visit.run.start)));
        Ok(FrameStart {
            first: flow.graph.first,
            flow,
            progress: Progress::new(state),
            call_context,
            ends_at: [].into(),
        })
    })?;
    let (_busy, mut frame) = (visit.run.activity.busy(), child.lock().await);
    frame.round = attempt.inner_round();
    frame.run().await?;
    Ok(frame.progress.state.clone())
}
