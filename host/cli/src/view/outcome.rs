//! Why a run stopped, and how to go on.

use tenon::{Difference, Failure, Outcome, Pause, PauseKind, PendingTool, Status};

use super::{ERROR, STRONG, brief, diagnose, escape_controls, note, quoted, warning};

const MAX_SHOWN_CHARS: usize = 2000;
const MAX_SHOWN_PAUSES: usize = 50;

/// `tenon` is how to call the command for this project.
pub fn explain(outcome: &Outcome, tenon: &str) {
    let resume = format!("{tenon} resume {}", quoted(&outcome.run_id));
    if outcome.is_outdated {
        warning(format_args!(
            "the definitions have been edited since run {} began, and it keeps its own; to run the new ones, choose another --id",
            outcome.run_id
        ));
    }
    outcome.error.iter().for_each(show_failure);
    match outcome.status {
        Status::Completed => {}
        Status::Cancelled => note("The run was cancelled."),
        Status::Failed => note(format_args!(
            "To go on from that node, with --latest if you correct a definition:\n  {resume}"
        )),
        Status::Running | Status::Interrupted => note(format_args!("Stopped. To go on:\n  {resume}")),
        Status::Paused => {
            for pause in outcome.pauses.iter().take(MAX_SHOWN_PAUSES) {
                show_pause(&outcome.run_id, pause, outcome.pauses.len() > 1, tenon);
            }
            if let more @ 1.. = outcome.pauses.len().saturating_sub(MAX_SHOWN_PAUSES) {
                note(format_args!("And {more} more. To list them all:\n  {resume} --json"));
            }
        }
    }
}

/// Shows a pause, and the command that ends it. That command names the pause if the run may have others.
pub fn show_pause(run_id: &str, pause: &Pause, may_have_others: bool, tenon: &str) {
    let resume = format!("{tenon} resume {}", quoted(run_id));
    let choice = if may_have_others { format!(" --pause {}", pause.id) } else { String::new() };
    note(format_args!("Paused at `{}`: {}", pause.node_id, pause.prompt));
    show_request(pause);
    pause.pending_tools.iter().for_each(show_call);
    match (pause.kind, &pause.event) {
        (_, Some(event)) => {
            note(format_args!("  {tenon} send {} {} [JSON]", quoted(&event.name), quoted(&event.key)))
        }
        (PauseKind::Approval, _) => {
            note(format_args!("  {resume}{choice} --approve | --reject [WHY]"));
            if pause.pending_tools.len() > 1 {
                note("  To treat one call differently, add --except CALL or --edit CALL=JSON.");
            }
        }
        (PauseKind::UnknownOutcome, _) => {
            note(format_args!("  {resume}{choice} --retry | --done RESULT | --fail"));
            note("  If it arrived, RESULT is the body that the server answered with.");
        }
        _ => note(format_args!("  {resume}{choice} ANSWER")),
    }
    if let Some(deadline_ms) = pause.deadline_ms {
        let time = super::local_time(deadline_ms * 1000);
        note(format_args!(
            "  It expires at {time}. With no server, `{resume}` continues the run after that."
        ));
    }
}

pub fn show_failure(Failure { kind, message, node_id }: &Failure) {
    let place = node_id.as_ref().map(|id| format!(" in `{}`", escape_controls(id))).unwrap_or_default();
    diagnose(&format!("{ERROR}error[{kind}]{ERROR:#}{place}: {}", escape_controls(message)));
}

pub fn show_question(pause: &Pause) {
    diagnose(&format!("{STRONG}{}{STRONG:#}", escape_controls(pause.prompt.trim())));
    show_request(pause);
}

/// Shows a tool call in full, since the person is asked to approve it.
pub fn show_call(PendingTool { name, arguments, call_id, .. }: &PendingTool) {
    note(format_args!("  {call_id}: {name} {arguments}"));
}

fn show_request(pause: &Pause) {
    if let Some(request) = &pause.request {
        diagnose(&format!("  sent: {}", brief(&request.to_string(), MAX_SHOWN_CHARS)));
    }
}

pub fn show_difference(Difference { step, node_id, recorded, replayed }: &Difference) {
    let [recorded, replayed] = [recorded, replayed].map(|value| brief(&value.to_string(), MAX_SHOWN_CHARS));
    super::error(format_args!(
        "step {step}, `{node_id}`, differs from the journal\n  recorded: {recorded}\n  replayed: {replayed}"
    ));
}
