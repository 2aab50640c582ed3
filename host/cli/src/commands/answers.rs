//! A person's answer to a pause, from the options of `resume` or from the terminal.

use std::collections::BTreeMap;

use serde_json::Map;
use tenon::{Answer, Decision, Pause, PauseKind, Project, Result};
use tenon_base::refused;

use crate::{args, input, view};

pub(super) fn answer_of(args: &args::ResumeArgs) -> Result<Option<Answer>> {
    let (mut edits, mut arguments) = (BTreeMap::<_, Map<_, _>>::new(), BTreeMap::new());
    for edit in &args.edit {
        let (call_id, json) = call_and_json("--edit", edit)?;
        edits.entry(call_id.to_owned()).or_default().extend(input::object(json, "an edit")?);
    }
    for whole in &args.arguments {
        let (call_id, json) = call_and_json("--arguments", whole)?;
        if arguments.insert(call_id.to_owned(), input::object(json, "the arguments")?.into()).is_some() {
            return Err(refused!(Invalid, "--arguments names `{call_id}` twice"; "give it once"));
        }
    }
    Ok(match args {
        args::ResumeArgs { retry: true, .. } => Some(Answer::Retry),
        args::ResumeArgs { fail: true, .. } => Some(Answer::Fail),
        args::ResumeArgs { done: Some(result), .. } => Some(Answer::Done(result.clone())),
        args::ResumeArgs { approve: false, reject: false, .. } => args.message.clone().map(Answer::Text),
        _ => Some(Answer::Decide(Decision {
            approved: args.approve,
            except: args.except.iter().cloned().collect(),
            edits,
            arguments,
            feedback: args.message.clone(),
        })),
    })
}

fn call_and_json<'a>(option: &str, text: &'a str) -> Result<(&'a str, &'a str)> {
    text.split_once('=').ok_or_else(|| {
        refused!(Invalid, "`{text}` is not CALL=JSON"; "write it as in {option} 'call_1={{\"amount\": 5}}'")
    })
}

/// Prints each call that a decision changes as it will be sent.
pub(super) async fn show_changed_calls(
    project: &Project,
    run_id: &str,
    pause: Option<&str>,
    decision: &Decision,
) -> Result<()> {
    if decision.edits.is_empty() && decision.arguments.is_empty() {
        return Ok(());
    }
    let allowed = project.journals().allowed_calls(run_id, pause, decision).await?;
    for call in allowed.iter().filter(|call| decision.changes(&call.call_id)) {
        view::note("As edited:");
        view::outcome::show_call(call);
    }
    Ok(())
}

pub(super) async fn ask(project: &Project, run_id: &str, pause: &Pause) -> Option<Answer> {
    view::outcome::show_question(pause);
    match pause.kind {
        PauseKind::Input => input::line("> ").await.map(Answer::Text),
        PauseKind::Approval => decide(project, run_id, pause).await.map(Answer::Decide),
        PauseKind::Event => None,
        PauseKind::UnknownOutcome => settle().await,
    }
}

async fn decide(project: &Project, run_id: &str, pause: &Pause) -> Option<Decision> {
    let mut decision = Decision { approved: true, ..Decision::default() };
    for call in &pause.pending_tools {
        view::outcome::show_call(call);
        loop {
            match input::line("[y]es, [n]o or [e]dit? ").await?.trim() {
                "y" | "yes" => {}
                "n" | "no" => decision.except.extend([call.call_id.clone()]),
                "e" | "edit" => {
                    let json = input::line("The arguments to replace, as JSON: ").await?;
                    let checked = async {
                        let edits = [(call.call_id.clone(), input::object(&json, "an edit")?)].into();
                        let alone = Decision { approved: true, edits, ..Decision::default() };
                        show_changed_calls(project, run_id, Some(&pause.id), &alone)
                            .await
                            .map(|()| alone.edits)
                    };
                    match checked.await {
                        Ok(edits) => decision.edits.extend(edits),
                        Err(error) => {
                            view::error(error);
                            continue;
                        }
                    }
                }
                _ => continue,
            }
            break;
        }
    }
    if !decision.except.is_empty() {
        decision.feedback =
            Some(input::line("Why, if you care to say: ").await?).filter(|why| !why.trim().is_empty());
    }
    Some(decision)
}

async fn settle() -> Option<Answer> {
    loop {
        match input::line("[r]etry, [d]one or [f]ail? ").await?.trim() {
            "r" | "retry" => return Some(Answer::Retry),
            "f" | "fail" => return Some(Answer::Fail),
            "d" | "done" => return input::line("The body of its response: ").await.map(Answer::Done),
            _ => {}
        }
    }
}
