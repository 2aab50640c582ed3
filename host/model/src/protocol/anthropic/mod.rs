//! Anthropic's Messages API.

mod prompt;
mod thinking;

use std::mem;

use serde_json::Value;
use tenon_base::Fault;
use tenon_graph::ToolChoice;

use self::prompt::{MessagesPrompt, is_thinking};
use self::thinking::Thinking;
use super::{Protocol, ReplyError, RequestContext};
use crate::history::is_blank;
use crate::json::{Json, LenientJson, into_text, object};
use crate::reply::{Counts, Fragment, PartialReply, PauseCause, opaque};
use crate::schema::Subset;
use crate::settings::{Restriction, SentSettings};
use crate::{Finish, Request};

const OUTPUT: Subset =
    Subset { keywords: &["title"], max_optional: Some(24), max_unions: 16, ..Subset::SHAPE };

pub(crate) struct Anthropic;

impl Protocol for Anthropic {
    fn name(&self) -> &'static str {
        "Anthropic Messages"
    }

    fn path(&self, _: &RequestContext) -> Result<String, Fault> {
        Ok("/messages".into())
    }

    fn accepts_file(&self, mime_type: &str) -> bool {
        super::is_common_image(mime_type) || mime_type == "application/pdf"
    }

    fn accepts_file_in_result(&self, _: &str, _: &str) -> bool {
        true
    }

    fn adjust(&self, settings: &mut SentSettings) {
        if !is_claude(settings.request) {
            return;
        }
        if Thinking::of(settings).conflicts(settings) {
            settings.avoid(Restriction::Reasoning);
        }
        if settings.reasons() {
            settings.avoid(Restriction::Temperature);
        }
        if settings.reasons() || settings.parameters.temperature.is_some() {
            settings.avoid(Restriction::TopP);
        }
    }

    fn body<'a>(&self, call: &RequestContext<'a>) -> Result<Json<'a>, Fault> {
        let (request, settings) = (call.request, call.settings);
        let mut prompt = MessagesPrompt::of(call);
        let schema = prompt.schema.take();
        if schema.is_none() && request.output_schema.is_some() {
            settings.warn_schema_in_prompt();
        }
        let thinking = match Thinking::of(settings) {
            // A model with a budget cannot begin to think in the middle of its turn.
            Thinking::Budget(_) if prompt.is_in_unthinking_round && is_claude(request) => Thinking::Unset,
            thinking => thinking,
        };
        if call.caches_prompts && is_claude(request) {
            prompt.mark_for_caching(call.is_conversation());
        }
        let mut body = object! {
            "model": &request.model,
            "tool_choice": match settings.tool_choice() {
                ToolChoice::Auto => Json::Absent,
                ToolChoice::None => object! {"type": "none"},
                ToolChoice::Required => object! {"type": "any"},
                ToolChoice::Tool(name) => object! {"type": "tool", "name": call.tool_name(name)},
            },
            "thinking": thinking.config(),
            "output_config": (schema.is_some() || thinking.effort().is_some()).then(|| object! {
                "format": schema.map(|schema| object! {"type": "json_schema", "schema": schema}),
                "effort": thinking.effort(),
            }),
            "max_tokens": thinking::max_tokens(settings),
            "temperature": settings.parameters.temperature,
            "top_p": settings.parameters.top_p,
            "stream": call.stream,
        };
        prompt.write(call.paused, &mut body);
        Ok(body)
    }

    fn read(&self, mut event: Value, reply: &mut PartialReply) -> Result<(), ReplyError> {
        count(&event["usage"], reply);
        match event["type"].text() {
            "message_start" => count(&event["message"]["usage"], reply),
            "content_block_start" => start_block(event.remove("content_block"), reply),
            "content_block_delta" => extend_block(event["index"].as_u64(), event.remove("delta"), reply),
            "message_delta" => return stop(&event["delta"], reply),
            "message_stop" => reply.finish = reply.finish.or(Some(Finish::Stop)),
            // Ollama gives an empty reply `null` as its content.
            "message" | "" if event["content"].is_array() || event["stop_reason"].is_string() => {
                event.remove("content").into_items().into_iter().for_each(|block| start_block(block, reply));
                reply.finish = Some(Finish::Stop);
                return stop(&event, reply);
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&self, call: &RequestContext, reply: &mut PartialReply) -> Result<(), ReplyError> {
        for mut block in mem::take(&mut reply.items) {
            let streamed_input =
                Some(into_text(block.remove("partial_json"))).filter(|input| !input.is_empty());
            match block["type"].text() {
                "tool_use" => {
                    let mut call = Fragment::take(&mut block, "id", "input");
                    call.arguments = streamed_input.unwrap_or(call.arguments);
                    reply.calls.push(call);
                    // The turn cannot go on without the call's result.
                    reply.paused = None;
                    block = opaque::call(block);
                }
                // The API writes blank blocks that it refuses to read.
                "text" if is_blank(block["text"].text()) => continue,
                "text" => block["citations"].items().iter().for_each(|citation| cite(citation, reply)),
                _ => {
                    if let Some(input) = streamed_input.and_then(|input| serde_json::from_str(&input).ok()) {
                        block.append("input", input);
                    }
                    reply.keeps_items = true;
                }
            }
            reply.items.push(block);
        }
        if reply.items.iter().any(is_thinking) {
            reply.items.push(MessagesPrompt::of(call).binding());
        }
        Ok(())
    }
}

/// Other servers speak this protocol too, without Claude's features and limits.
fn is_claude(request: &Request) -> bool {
    request.model.contains("claude")
}

fn cite(citation: &Value, reply: &mut PartialReply) {
    let first = |keys: [&str; 2]| keys.iter().find_map(|key| citation[key].as_str()).unwrap_or_default();
    reply.cite(first(["url", "source"]), first(["title", "document_title"]), citation["cited_text"].text());
}

fn count(usage: &Value, reply: &mut PartialReply) {
    // A stream's last event may repeat `input_tokens` alone, which leaves out the cached ones.
    let cache_read = usage["cache_read_input_tokens"].as_u64().or(reply.counts.cache_read);
    let cache_write = usage["cache_creation_input_tokens"].as_u64().or(reply.counts.cache_write);
    let with_cached = |fresh| cache_read.into_iter().chain(cache_write).fold(fresh, u64::saturating_add);
    let (prompt, completion) =
        (usage["input_tokens"].as_u64().map(with_cached), usage["output_tokens"].as_u64());
    reply.counts.update(Counts { prompt, cache_read, cache_write, completion, cost: None });
}

fn start_block(block: Value, reply: &mut PartialReply) {
    if block["type"] == "thinking" {
        reply.begin_thought();
        reply.think(block["thinking"].text());
    }
    reply.write(block["text"].text());
    reply.items.push(block);
}

fn extend_block(index: Option<u64>, mut delta: Value, reply: &mut PartialReply) {
    reply.think(delta["thinking"].text());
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

fn stop(message: &Value, reply: &mut PartialReply) -> Result<(), ReplyError> {
    let Some(reason) = message["stop_reason"].as_str() else { return Ok(()) };
    reply.paused = (reason == "pause_turn").then_some(PauseCause::HostedTools);
    reply.finish = Some(match reason {
        "max_tokens" | "model_context_window_exceeded" => Finish::Length,
        "tool_use" => Finish::ToolCalls,
        "refusal" => {
            reply.refusal = message["stop_details"]["explanation"].text().to_owned();
            Finish::Refusal
        }
        "schema_enforcement_failed" => {
            return Err(ReplyError::Unusable("its output did not follow the schema".into()));
        }
        _ => Finish::Stop,
    });
    Ok(())
}
