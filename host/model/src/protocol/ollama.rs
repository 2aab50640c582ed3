//! Ollama's own chat API.

use serde_json::Value;
use tenon_base::Fault;
use tenon_graph::ToolChoice;

use super::{Protocol, ReplyError, RequestContext};
use crate::history::{Exchange, PastCall};
use crate::json::{Json, LenientJson, into_text, object};
use crate::reply::{Counts, Fragment, PartialReply};
use crate::schema::Subset;
use crate::settings::{Restriction, SentSettings};
use crate::{Finish, ToolDeclaration};

/// What becomes a grammar without fail. A `pattern` may not.
const OUTPUT: Subset = Subset {
    keywords: &["minimum", "maximum", "minItems", "additionalProperties", "prefixItems"],
    ..Subset::SHAPE
};

pub(crate) struct Ollama;

impl Protocol for Ollama {
    fn name(&self) -> &'static str {
        "Ollama"
    }

    fn path(&self, _: &RequestContext) -> Result<String, Fault> {
        Ok("/chat".into())
    }

    fn accepts_file(&self, mime_type: &str) -> bool {
        super::is_common_image(mime_type)
    }

    fn streams_lines(&self) -> bool {
        true
    }

    fn adjust(&self, settings: &mut SentSettings) {
        settings.avoid(Restriction::ForcedTool);
    }

    fn body<'a>(&self, call: &RequestContext<'a>) -> Result<Json<'a>, Fault> {
        let (request, parameters) = (call.request, call.settings.parameters);
        if let Some(tool) = request.provider_tools.first() {
            return Err(call.unsupported(tool));
        }
        // The API has no `tool_choice`, so a model that may call no tool is shown none.
        let has_tools = !request.tools.is_empty() && request.tool_choice != ToolChoice::None;
        // A format holds from the first token, which leaves a model no way to call a tool.
        let schema = call.output_schema().filter(|_| !has_tools);
        // Only gpt-oss has levels of reasoning. The other models have a switch.
        let has_levels = call.settings.reasons() && request.model.contains("gpt-oss");
        let think = parameters
            .reasoning
            .map(|level| if has_levels { level.name().into() } else { Json::from(call.settings.reasons()) });
        let mut messages =
            Vec::from_iter(call.system(false).map(|text| object! {"role": "system", "content": text}));
        for turn in call.turns {
            push_turn(turn, &mut messages);
        }
        Ok(object! {
            "model": &request.model,
            "messages": messages,
            "tools": has_tools.then(|| call.functions(|tool| declare(call, tool))),
            "think": think,
            // By default the server cuts a prompt to fit its window, and does not say so.
            "truncate": false,
            "shift": false,
            "format": schema.map(|schema| OUTPUT.output(schema).unwrap_or_else(|| "json".into())),
            "options": object! {
                "temperature": parameters.temperature,
                "top_p": parameters.top_p,
                "num_predict": parameters.max_tokens,
                "num_ctx": call.window.map(|tokens| tokens as u64),
            },
            "stream": call.stream,
        })
    }

    fn read(&self, mut event: Value, reply: &mut PartialReply) -> Result<(), ReplyError> {
        let (prompt, completion) = (event["prompt_eval_count"].as_u64(), event["eval_count"].as_u64());
        reply.counts.update(Counts { prompt, completion, ..Counts::default() });
        let mut message = event.remove("message");
        reply.think(message["thinking"].text());
        reply.write(message["content"].text());
        if !message["thinking"].text().is_empty() {
            reply.items.resize(1, Value::Null);
            reply.items[0].append("thinking", message.remove("thinking"));
            reply.keeps_items = true;
        }
        for mut call in message.remove("tool_calls").into_items() {
            let function = Fragment::take(&mut call.remove("function"), "id", "arguments");
            reply.calls.push(Fragment { id: into_text(call.remove("id")), ..function });
        }
        if event["done"] == true {
            reply.finish = Some(if event["done_reason"] == "length" { Finish::Length } else { Finish::Stop });
        }
        Ok(())
    }
}

/// The server keeps only the shape of a tool's schema, and drops the description at its top.
fn declare<'a>(call: &RequestContext<'a>, tool: &'a ToolDeclaration) -> Vec<(&'a str, Json<'a>)> {
    let mut members = call.declare(tool, "parameters", Subset::SHAPE);
    if let [_, (_, description), (_, Json::Object(schema))] = &mut members[..]
        && let Some((_, Json::Text(note))) = schema.extract_if(.., |(key, _)| *key == "description").next()
    {
        *description = format!("{} {note}", tool.description).trim_start().to_owned().into();
    }
    members
}

fn push_turn<'a>(turn: &'a Exchange, messages: &mut Vec<Json<'a>>) {
    if let Some(answer) = &turn.answer {
        let call = |call: &'a PastCall| {
            let function = object! {"name": &*call.name, "arguments": call.arguments_object()};
            object! {"id": &*call.id, "function": function}
        };
        let message = object! {
            "role": "assistant",
            "content": answer.text().unwrap_or_default(),
            "tool_calls": Json::list(answer.calls.iter().map(call)),
        };
        messages.push(message.with(answer.kept.first()));
    }
    for call in turn.calls() {
        messages.push(object! {
            "role": "tool",
            "tool_call_id": &*call.id,
            "tool_name": &*call.name,
            "content": call.marked_result(),
        });
    }
    if turn.has_user_content() {
        let images = Json::list(turn.files.iter().map(|file| Json::Base64(file.bytes)));
        messages.push(object! {"role": "user", "content": turn.text().unwrap_or_default(), "images": images});
    }
}
