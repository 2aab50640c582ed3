//! OpenAI's Responses API, used without its server-side storage.

use std::mem;

use serde_json::Value;
use tenon_base::Fault;

use super::{Protocol, ReplyError, RequestContext, error_text, openai};
use crate::history::{Exchange, File, PastCall, is_blank};
use crate::json::{Json, LenientJson, object};
use crate::reply::{Fragment, PartialReply, PauseCause, opaque};
use crate::settings::{Restriction, SentSettings};
use crate::{Finish, ProviderTool};

/// The API refuses a lower limit.
const LEAST_MAX_TOKENS: u64 = 16;

pub(crate) struct Responses;

impl Protocol for Responses {
    fn name(&self) -> &'static str {
        "Responses"
    }

    fn path(&self, _: &RequestContext) -> Result<String, Fault> {
        Ok("/responses".into())
    }

    fn accepts_file(&self, mime_type: &str) -> bool {
        super::is_common_image(mime_type) || mime_type == "application/pdf"
    }

    fn accepts_file_in_result(&self, _: &str, _: &str) -> bool {
        true
    }

    fn adjust(&self, settings: &mut SentSettings) {
        openai::adjust(settings);
    }

    fn body<'a>(&self, call: &RequestContext<'a>) -> Result<Json<'a>, Fault> {
        let (request, parameters) = (call.request, call.settings.parameters);
        let is_own_model = openai::is_own_model(call);
        let format = openai::output_format(call, is_own_model);
        let function = |tool| {
            let mut members = call.declare(tool, "parameters", openai::LENIENT);
            // Left unsaid, `strict` would make every argument required.
            members.extend([("type", "function".into()), ("strict", false.into())]);
            Json::Object(members)
        };
        let tools = request.tools.iter().map(function).chain(request.provider_tools.iter().map(hosted_tool));
        let mut input = Vec::new();
        for turn in call.turns {
            push_turn(turn, &mut input);
        }
        input.extend(call.paused.iter().map(Json::from));
        let has_summary = call.settings.reasons() && !call.settings.refuses(Restriction::ReasoningSummary);
        Ok(object! {
            "model": &request.model,
            "instructions": call.system(is_own_model && format.is_some()),
            "input": input,
            "tools": Json::list(tools),
            "tool_choice": openai::tool_choice(call, |name| object! {"type": "function", "name": name}),
            "reasoning": parameters.reasoning.map(|level| object! {
                "effort": level.name(),
                "summary": has_summary.then_some("auto"),
            }),
            "text": format.map(|mut members| {
                members.push(("type", "json_schema".into()));
                object! {"format": Json::Object(members)}
            }),
            "temperature": parameters.temperature,
            "top_p": parameters.top_p,
            "max_output_tokens": parameters.max_tokens.map(|most| most.max(LEAST_MAX_TOKENS)),
            // Unstored, reasoning items come encrypted, and are sent back with the history.
            "store": false,
            "stream": call.stream,
        })
    }

    fn read(&self, mut event: Value, reply: &mut PartialReply) -> Result<(), ReplyError> {
        match event["type"].text() {
            "response.output_item.added" => {
                reply.is_commentary = is_commentary(&event["item"]);
                if reply.is_commentary {
                    reply.begin_thought();
                }
            }
            "response.output_text.delta" if !reply.is_commentary => reply.write(event["delta"].text()),
            "response.reasoning_summary_part.added" => reply.begin_thought(),
            "response.output_text.delta"
            | "response.reasoning_summary_text.delta"
            | "response.reasoning_text.delta" => {
                reply.think(event["delta"].text());
            }
            "response.output_item.done" => reply.items.push(event.remove("item")),
            "response.completed" | "response.incomplete" | "response.failed" => {
                return read_response(event.remove("response"), reply);
            }
            "" if event["output"].is_array() => return read_response(event, reply),
            _ => {}
        }
        Ok(())
    }

    fn close(&self, _: &RequestContext, reply: &mut PartialReply) -> Result<(), ReplyError> {
        let items = mem::take(&mut reply.items);
        read_words(&items, reply);
        let ends_in_commentary = items.iter().any(is_commentary) && is_blank(&reply.text);
        for mut item in items {
            match item["type"].text() {
                "function_call" => {
                    reply.calls.push(Fragment::take(&mut item, "call_id", "arguments"));
                    item = opaque::call(item);
                }
                "message" => reply.keeps_items |= item["phase"].is_string(),
                _ => reply.keeps_items = true,
            }
            reply.items.push(item);
        }
        // The model has said what it will do, and has not yet done it.
        let is_paused = ends_in_commentary
            && reply.calls.is_empty()
            && reply.refusal.is_empty()
            && reply.finish == Some(Finish::Stop);
        reply.paused = is_paused.then_some(PauseCause::Unfinished);
        Ok(())
    }
}

/// Whether a message is a remark on the way to the answer. Tenon counts those as reasoning.
fn is_commentary(item: &Value) -> bool {
    item["phase"] == "commentary"
}

/// Takes from the finished items whatever a stream has not already given.
fn read_words(items: &[Value], reply: &mut PartialReply) {
    let (mut answer, has_reasoning) = (String::new(), !reply.reasoning.is_empty());
    for item in items {
        let is_answer = item["type"] == "message" && !is_commentary(item);
        let parts = item["summary"].items().iter().chain(item["content"].items());
        for part in parts.filter(|_| item["type"] == "message" || item["type"] == "reasoning") {
            reply.refusal.push_str(part["refusal"].text());
            if is_answer {
                answer.push_str(part["text"].text());
                openai::cite(&part["annotations"], reply);
            } else if !has_reasoning {
                reply.begin_thought();
                reply.think(part["text"].text());
            }
        }
    }
    if reply.text.is_empty() {
        reply.write(&answer);
    } else if reply.text != answer && items.iter().any(is_commentary) {
        // The stream named a message's phase only at its end, when its words had gone out.
        reply.replace_text(answer);
    }
}

fn read_response(mut response: Value, reply: &mut PartialReply) -> Result<(), ReplyError> {
    let usage = &response["usage"];
    let output_tokens = usage["output_tokens"].as_u64();
    reply.counts.update(openai::counts(
        &usage["input_tokens"],
        &usage["input_tokens_details"],
        &usage["output_tokens"],
    ));
    let max_tokens = reply.request.parameters.max_tokens;
    let used_all_tokens = output_tokens.zip(max_tokens).is_some_and(|(used, most)| used >= most);
    reply.finish = Some(match response["status"].text() {
        "failed" => return Err(ReplyError::Reported(error_text(&response["error"]))),
        "cancelled" => return Err(ReplyError::Reported("the response was cancelled".into())),
        "incomplete" if response["incomplete_details"]["reason"] == "content_filter" => Finish::Refusal,
        "incomplete" => Finish::Length,
        // Ollama calls a reply that it cut short `completed`.
        _ if used_all_tokens => Finish::Length,
        _ => Finish::Stop,
    });
    if reply.items.is_empty() {
        reply.items = response.remove("output").into_items();
    }
    Ok(())
}

fn push_turn<'a>(turn: &'a Exchange, input: &mut Vec<Json<'a>>) {
    if let Some(answer) = &turn.answer {
        let call = |call: &'a PastCall| {
            object! {
                "type": "function_call",
                "call_id": &*call.id,
                "name": &*call.name,
                "arguments": call.arguments(),
            }
        };
        input.extend(
            answer.items(|text| object! {"type": "message", "role": "assistant", "content": text}, call),
        );
    }
    for call in turn.calls() {
        let mut output = Json::from(call.marked_result());
        if !call.files.is_empty() {
            let text = object! {"type": "input_text", "text": output};
            output = Json::list([text].into_iter().chain(call.files.iter().map(file)));
        }
        input.push(object! {"type": "function_call_output", "call_id": &*call.id, "output": output});
    }
    if turn.has_user_content() {
        let text = turn.text().map(|text| object! {"type": "input_text", "text": text});
        let content = Json::list(text.into_iter().chain(turn.files.iter().map(file)));
        input.push(object! {"role": "user", "content": content});
    }
}

fn file<'a>(file: &File<'a>) -> Json<'a> {
    let url = Json::DataUrl(file.mime_type, file.bytes);
    if file.mime_type.starts_with("image/") {
        object! {"type": "input_image", "image_url": url, "detail": "auto"}
    } else {
        object! {"type": "input_file", "filename": file.name, "file_data": url}
    }
}

fn hosted_tool(tool: &ProviderTool) -> Json<'_> {
    let declared = match tool.kind.as_str() {
        "code_execution" | "code_interpreter" => {
            object! {"type": "code_interpreter", "container": object! {"type": "auto"}}
        }
        kind => object! {"type": kind},
    };
    declared.with(&tool.options)
}
