//! Tools and their results, as MCP writes them.

use rmcp::model::{CallToolResult, ContentBlock, Tool, ToolAnnotations};
use serde::Deserialize;
use serde_json::{Value, json};
use tenon::{Called, Outcome, Pause, PauseKind, Remedy, Status, ToolSpec};

use super::RESUME;

pub fn declaration(spec: ToolSpec) -> Tool {
    let mut schema = spec.input_schema.source().as_object().cloned().unwrap_or_default();
    // Clients refuse the whole list if one schema, or that of one property, is not an object's.
    schema.insert("type".to_owned(), "object".into());
    let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
    for property in properties.into_iter().flat_map(|properties| properties.values_mut()) {
        if let Some(is_allowed) = property.as_bool() {
            *property = if is_allowed { json!({}) } else { json!({ "not": {} }) };
        }
    }
    let mut tool = Tool::new(spec.name, spec.description, schema);
    tool.annotations = spec.idempotent.then(|| ToolAnnotations::new().idempotent(true));
    tool
}

pub fn of(called: Called) -> CallToolResult {
    match called {
        Called::Returned(Value::String(text)) => CallToolResult::success(vec![ContentBlock::text(text)]),
        Called::Returned(value) => blocks_of(&value).map_or_else(|| json(value), CallToolResult::success),
        Called::Failed(failure) => {
            let mut result = error(failure.message.clone());
            result.structured_content = Some(json!({ "error": failure }));
            result
        }
        Called::Unfinished(outcome) => unfinished(*outcome),
    }
}

/// Words a remedy for a model, which can call the resume tool but can neither approve nor settle a call.
pub fn remedy(remedy: &Remedy) -> Option<String> {
    Some(match remedy {
        Remedy::Resume(run_id) => format!("call `{RESUME}` with the `run_id` {run_id}"),
        Remedy::ListRuns => "give the `run_id` that a tool returned".into(),
        Remedy::ChoosePause(ids) => format!("choose one of {ids} with `pause`"),
        Remedy::Decide | Remedy::Settle => "a person's decision, given with `tenon resume`".into(),
        _ => return None,
    })
}

pub fn error(message: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(message)])
}

/// A tool gives images, sounds and files as `{"content": [BLOCK, …]}`.
fn blocks_of(value: &Value) -> Option<Vec<ContentBlock>> {
    let content = value.as_object().filter(|object| object.len() == 1)?.get("content")?;
    Vec::deserialize(content).ok().filter(|blocks: &Vec<ContentBlock>| !blocks.is_empty())
}

fn json(value: Value) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(value.to_string())]);
    result.structured_content = value.is_object().then_some(value);
    result
}

/// Reports a run that has not finished as an error, so that no caller takes the work for done.
fn unfinished(Outcome { run_id, status, pauses, .. }: Outcome) -> CallToolResult {
    let mut lines = vec![format!("This call has no result: its run, {run_id}, is {status}.")];
    let explain = |Pause { id, kind, prompt, needs_approver, .. }: &Pause| match kind {
        PauseKind::Event => format!("{prompt}."),
        PauseKind::Input if *needs_approver => {
            format!(
                "It waits for a person: {prompt} You cannot answer. They can, with `tenon resume {run_id} --pause {id} ANSWER`."
            )
        }
        PauseKind::Input => format!("It asks the user: {prompt}"),
        PauseKind::Approval => format!(
            "It waits for a person: {prompt} You cannot approve it. They can, with `tenon resume {run_id} --pause {id} --approve`."
        ),
        PauseKind::UnknownOutcome => {
            format!("It waits for a person to settle this with `tenon resume`: {prompt}")
        }
    };
    lines.extend(pauses.iter().map(explain));
    if status != Status::Cancelled {
        let question = pauses.iter().find(|pause| pause.kind == PauseKind::Input && !pause.needs_approver);
        let answer = question.map_or_else(String::new, |Pause { id, .. }| {
            format!(", the user's `answer` to the first question, and `{id}` as `pause`")
        });
        lines.push(format!(
            "Do not repeat the call. For its result, call `{RESUME}` with this `run_id`{answer}."
        ));
    }
    let mut result = error(lines.join("\n"));
    result.structured_content = Some(json!({ "run_id": run_id, "status": status, "pauses": pauses }));
    result
}
