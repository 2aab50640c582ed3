//! OpenAI's Responses API, used without its server-side storage.

use std::mem;

use serde_json::Value;
use tenon_graph::Fault;

use super::{Call, Protocol, error_text, openai};
use crate::history::{File, PastCall, Turn};
use crate::json::{Json, Lenient, object};
use crate::reply::{Fragment, Reply, opaque};
use crate::schema::Subset;
use crate::{Finish, ProviderTool};

pub(crate) struct Responses;

impl Protocol for Responses {
    fn name(&self) -> &'static str {
        "Responses"
    }

    fn path(&self, _: &Call) -> Result<String, Fault> {
        Ok("/responses".into())
    }

    fn accepts_file(&self, mime_type: &str) -> bool {
        mime_type.starts_with("image/") || mime_type == "application/pdf"
    }

    fn body<'a>(&self, call: &Call<'a>) -> Result<Json<'a>, Fault> {
        let (request, parameters) = (call.request, call.request.parameters);
        let is_own_model = openai::is_own_model(call);
        let format = openai::output_format(call, is_own_model);
        let function = |tool| {
            let mut members = call.declare(tool, "parameters", Subset::LENIENT);
            // Left unsaid, `strict` would make every argument required.
            members.extend([("type", "function".into()), ("strict", false.into())]);
            Json::Object(members)
        };
        let tools = request.tools.iter().map(function).chain(request.provider_tools.iter().map(hosted_tool));
        let mut input = Vec::new();
        for turn in call.turns {
            push_turn(turn, &mut input);
        }
        Ok(object! {
            "model": &request.model,
            "instructions": call.system(is_own_model && format.is_some()),
            "input": input,
            "tools": Json::list(tools),
            "text": format.map(|mut members| {
                members.push(("type", "json_schema".into()));
                object! {"format": Json::Object(members)}
            }),
            "temperature": parameters.temperature,
            "top_p": parameters.top_p,
            "max_output_tokens": parameters.max_tokens,
            // Unstored, reasoning items come encrypted, and are sent back with the history.
            "store": false,
            "stream": call.stream,
        })
    }

    fn read(&self, mut event: Value, reply: &mut Reply) -> Result<(), String> {
        match event["type"].text() {
            "response.output_text.delta" => reply.write(event["delta"].text()),
            "response.output_item.done" => reply.items.push(event.remove("item")),
            "response.completed" | "response.incomplete" | "response.failed" => {
                return read_response(event.remove("response"), reply);
            }
            "" if event["output"].is_array() => return read_response(event, reply),
            _ => {}
        }
        Ok(())
    }

    fn close(&self, reply: &mut Reply) {
        let was_streamed = !reply.text.is_empty();
        for mut item in mem::take(&mut reply.items) {
            match item["type"].text() {
                "function_call" => {
                    reply.calls.push(Fragment::take(&mut item, "call_id", "arguments"));
                    item = opaque::call(item);
                }
                "message" => {
                    for part in item["content"].items() {
                        reply.refusal.push_str(part["refusal"].text());
                        reply.write(if was_streamed { "" } else { part["text"].text() });
                    }
                    reply.keeps_items |= item["phase"].is_string();
                }
                _ => reply.keeps_items = true,
            }
            reply.items.push(item);
        }
    }
}

fn read_response(mut response: Value, reply: &mut Reply) -> Result<(), String> {
    let output_tokens = response["usage"]["output_tokens"].as_u64();
    reply.count(response["usage"]["input_tokens"].as_u64(), output_tokens);
    let max_tokens = reply.request.parameters.max_tokens;
    let used_all_tokens = output_tokens.zip(max_tokens).is_some_and(|(used, most)| used >= most);
    reply.finish = Some(match response["status"].text() {
        "failed" => return Err(error_text(&response["error"])),
        "cancelled" => return Err("the response was cancelled".into()),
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

fn push_turn<'a>(turn: &'a Turn, input: &mut Vec<Json<'a>>) {
    if let Some(answer) = &turn.answer {
        let call = |call: &'a PastCall| {
            object! {
                "type": "function_call",
                "call_id": &*call.id,
                "name": &*call.name,
                "arguments": call.arguments(),
            }
        };
        input.extend(answer.items(|text| object! {"role": "assistant", "content": text}, call));
    }
    for call in turn.calls() {
        input.push(
            object! {"type": "function_call_output", "call_id": &*call.id, "output": call.marked_result()},
        );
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
