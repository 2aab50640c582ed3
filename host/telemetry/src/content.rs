//! Prompts, replies and results in the JSON forms of the GenAI conventions, each of a bounded size.
//!
//! They come from the journal, which holds no credential.

use serde_json::{Value, json};
use tenon_graph::text_of;

const MAX_TEXT_BYTES: usize = 16 << 10;
/// For each list of messages, tool calls or documents.
const MAX_ITEMS: usize = 32;

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn clipped(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    match text.len() - kept.len() {
        0 => text.to_owned(),
        more => format!("{kept}… ({more} more bytes)"),
    }
}

/// A text as it is, and any other value as JSON.
pub(super) fn of_value(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| clipped(&text_of(value)))
}

/// The value itself, or the start of its text if it is too long.
fn bounded(value: &Value) -> Value {
    let text = text_of(value);
    if text.len() > MAX_TEXT_BYTES { clipped(&text).into() } else { value.clone() }
}

fn part(kind: &str, content: &Value) -> Option<Value> {
    Some(json!({ "type": kind, "content": of_value(content)? }))
}

pub(super) fn instructions(request: &Value) -> Option<String> {
    Some(json!([part("text", &request["system"])?]).to_string())
}

/// What is new in a request: a user's messages, or the results of tools with the ids of their calls.
/// Repeating the history in each span would make a trace grow with the square of a conversation.
pub(super) fn input_messages<'a>(
    request: &Value,
    results: impl Iterator<Item = (Option<&'a str>, &'a Value)>,
) -> Option<String> {
    let of_tools = results.map(|(id, response)| {
        let part = json!({ "type": "tool_call_response", "id": id, "response": bounded(response) });
        json!({ "role": "tool", "parts": [part] })
    });
    let of_user = list(&request["new_messages"])
        .iter()
        .map(|message| json!({ "role": "user", "parts": Vec::from_iter(part("text", &message["text"])) }));
    let messages: Vec<_> = of_tools.chain(of_user).take(MAX_ITEMS).collect();
    (!messages.is_empty()).then(|| Value::from(messages).to_string())
}

pub(super) fn output_messages(result: &Value, finish_reason: &str) -> String {
    let calls = list(&result["tool_calls"]).iter().take(MAX_ITEMS).map(|call| {
        let parsed = tenon_graph::parse_json(&text_of(&call["arguments"]));
        let arguments = bounded(parsed.as_ref().unwrap_or(&call["arguments"]));
        json!({ "type": "tool_call", "id": bounded(&call["id"]), "name": bounded(&call["name"]), "arguments": arguments })
    });
    let words = [part("reasoning", &result["reasoning"]), part("text", &result["text"])];
    let parts: Vec<_> = words.into_iter().flatten().chain(calls).collect();
    json!([{ "role": "assistant", "parts": parts, "finish_reason": finish_reason }]).to_string()
}

pub(super) fn documents(result: &Value) -> Option<String> {
    let hits = result["hits"].as_array()?.iter().take(MAX_ITEMS);
    let document =
        |hit: &Value| json!({ "id": hit["id"], "score": hit["score"], "content": bounded(&hit["content"]) });
    Some(hits.map(document).collect::<Value>().to_string())
}
