//! Anthropic's Messages API.

use std::mem;

use serde_json::Value;
use tenon_graph::Fault;

use super::{Call, Protocol};
use crate::history::{File, PastCall, Turn, is_blank};
use crate::json::{Json, Lenient, into_text, object};
use crate::reply::{Fragment, Reply, opaque};
use crate::schema::Subset;
use crate::{Finish, ProviderTool};

/// The API requires a limit, and thinking counts against it.
const DEFAULT_MAX_TOKENS: u64 = 16_384;
const OUTPUT: Subset = Subset { keywords: &["title"], max_optional: Some(24) };

pub(crate) struct Anthropic;

impl Protocol for Anthropic {
    fn name(&self) -> &'static str {
        "Anthropic Messages"
    }

    fn path(&self, _: &Call) -> Result<String, Fault> {
        Ok("/messages".into())
    }

    fn accepts_file(&self, mime_type: &str) -> bool {
        matches!(mime_type, "image/jpeg" | "image/png" | "image/gif" | "image/webp" | "application/pdf")
    }

    fn body<'a>(&self, call: &Call<'a>) -> Result<Json<'a>, Fault> {
        let (request, parameters) = (call.request, call.request.parameters);
        let schema = request.output_schema.as_ref().and_then(|schema| OUTPUT.output(schema));
        let declare = |tool| Json::Object(call.declare(tool, "input_schema", Subset::LENIENT));
        let tools = request.tools.iter().map(declare).chain(request.provider_tools.iter().map(hosted_tool));
        let mut messages = Vec::new();
        for turn in call.turns {
            push_turn(turn, &mut messages);
        }
        if !call.paused.is_empty() {
            messages.push(object! {"role": "assistant", "content": Json::list(call.paused)});
        }
        Ok(object! {
            "model": &request.model,
            "system": call.system(schema.is_some() && request.model.contains("claude")),
            "messages": messages,
            "tools": Json::list(tools),
            "output_config": schema.map(|schema| object! {
                "format": object! {"type": "json_schema", "schema": schema},
            }),
            "max_tokens": parameters.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
            "temperature": parameters.temperature,
            "top_p": parameters.top_p,
            "stream": call.stream,
        })
    }

    fn read(&self, mut event: Value, reply: &mut Reply) -> Result<(), String> {
        count(&event["usage"], reply);
        match event["type"].text() {
            "message_start" => count(&event["message"]["usage"], reply),
            "content_block_start" => start_block(event.remove("content_block"), reply),
            "content_block_delta" => extend_block(event["index"].as_u64(), event.remove("delta"), reply),
            "message_delta" => return stop(&event["delta"], reply),
            "message_stop" => reply.finish = reply.finish.or(Some(Finish::Stop)),
            "message" | "" if event["content"].is_array() => {
                event.remove("content").into_items().into_iter().for_each(|block| start_block(block, reply));
                reply.finish = Some(Finish::Stop);
                return stop(&event, reply);
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&self, reply: &mut Reply) {
        for mut block in mem::take(&mut reply.items) {
            let streamed_input =
                Some(into_text(block.remove("partial_json"))).filter(|input| !input.is_empty());
            match block["type"].text() {
                "tool_use" => {
                    let mut call = Fragment::take(&mut block, "id", "input");
                    call.arguments = streamed_input.unwrap_or(call.arguments);
                    reply.calls.push(call);
                    // The turn cannot go on without the call's result.
                    reply.paused = false;
                    block = opaque::call(block);
                }
                // The API writes blank blocks that it refuses to read.
                "text" if is_blank(block["text"].text()) => continue,
                "text" => {}
                _ => {
                    if let Some(input) = streamed_input.and_then(|input| serde_json::from_str(&input).ok()) {
                        block.append("input", input);
                    }
                    reply.keeps_items = true;
                }
            }
            reply.items.push(block);
        }
    }
}

fn count(usage: &Value, reply: &mut Reply) {
    let prompt = usage.count(&["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]);
    reply.count(prompt, usage["output_tokens"].as_u64());
}

fn start_block(block: Value, reply: &mut Reply) {
    reply.write(block["text"].text());
    reply.items.push(block);
}

fn extend_block(index: Option<u64>, mut delta: Value, reply: &mut Reply) {
    reply.write(delta["text"].text());
    let position = index.and_then(|index| usize::try_from(index).ok());
    let Some(block) = position.and_then(|position| reply.items.get_mut(position)) else { return };
    for key in ["text", "thinking", "signature", "partial_json"] {
        block.append(key, delta.remove(key));
    }
    if let Some(citation) = delta.get_mut("citation") {
        block.append("citations", Value::Array(vec![citation.take()]));
    }
}

fn stop(message: &Value, reply: &mut Reply) -> Result<(), String> {
    let Some(reason) = message["stop_reason"].as_str() else { return Ok(()) };
    reply.paused = reason == "pause_turn";
    reply.finish = Some(match reason {
        "max_tokens" | "model_context_window_exceeded" => Finish::Length,
        "tool_use" => Finish::ToolCalls,
        "refusal" => {
            reply.refusal = message["stop_details"]["explanation"].text().to_owned();
            Finish::Refusal
        }
        "schema_enforcement_failed" => return Err("the model's output did not follow the schema".into()),
        _ => Finish::Stop,
    });
    Ok(())
}

fn push_turn<'a>(turn: &'a Turn, messages: &mut Vec<Json<'a>>) {
    let text = |text: &'a str| object! {"type": "text", "text": text};
    if let Some(answer) = &turn.answer {
        let call = |call: &'a PastCall| {
            object! {"type": "tool_use", "id": &*call.id, "name": &*call.name, "input": call.arguments_object()}
        };
        messages.push(object! {"role": "assistant", "content": answer.items(text, call)});
    }
    let result = |call: &'a PastCall| {
        object! {
            "type": "tool_result",
            "tool_use_id": &*call.id,
            // A failure without any text is refused.
            "content": if is_blank(call.result()) { call.marked_result() } else { call.result().into() },
            "is_error": call.failed().then_some(true),
        }
    };
    let content =
        turn.calls().iter().map(result).chain(turn.text().map(text)).chain(turn.files.iter().map(file));
    messages.push(object! {"role": "user", "content": Json::list(content)});
}

fn file<'a>(file: &File<'a>) -> Json<'a> {
    let source = object! {"type": "base64", "media_type": file.mime_type, "data": Json::Base64(file.bytes)};
    object! {"type": if file.mime_type.starts_with("image/") { "image" } else { "document" }, "source": source}
}

/// A hosted tool's type is its name and a version's date, which the kind or the options may give.
fn hosted_tool(tool: &ProviderTool) -> Json<'_> {
    let versioned = match tool.kind.as_str() {
        "web_search" => "web_search_20250305",
        "web_fetch" => "web_fetch_20250910",
        "code_execution" => "code_execution_20250825",
        kind => kind,
    };
    let name = versioned.trim_end_matches(|last: char| last.is_ascii_digit()).trim_end_matches('_');
    object! {"type": versioned, "name": name}.with(&tool.options)
}
