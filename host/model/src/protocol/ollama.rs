//! Ollama's own chat API.

use serde_json::Value;
use tenon_graph::Fault;

use super::{Call, Protocol};
use crate::Finish;
use crate::history::{PastCall, Turn};
use crate::json::{Json, Lenient, into_text, object};
use crate::reply::{Fragment, Reply};
use crate::schema::Subset;

/// What becomes a grammar without fail. A `pattern` may not.
const OUTPUT: Subset = Subset {
    keywords: &["minimum", "maximum", "minItems", "additionalProperties", "prefixItems"],
    max_optional: None,
};
/// The server drops any other keyword of a tool's schema.
const ARGUMENTS: Subset = Subset { keywords: &[], max_optional: None };

pub(crate) struct Ollama;

impl Protocol for Ollama {
    fn name(&self) -> &'static str {
        "Ollama"
    }

    fn path(&self, _: &Call) -> Result<String, Fault> {
        Ok("/chat".into())
    }

    fn accepts_file(&self, mime_type: &str) -> bool {
        mime_type.starts_with("image/")
    }

    fn streams_lines(&self) -> bool {
        true
    }

    fn body<'a>(&self, call: &Call<'a>) -> Result<Json<'a>, Fault> {
        let (request, parameters) = (call.request, call.request.parameters);
        if let Some(tool) = request.provider_tools.first() {
            return Err(call.unsupported(tool));
        }
        // A format holds from the first token, which leaves a model no way to call a tool.
        let schema = request.output_schema.as_ref().filter(|_| request.tools.is_empty());
        let mut messages =
            Vec::from_iter(call.system(false).map(|text| object! {"role": "system", "content": text}));
        for turn in call.turns {
            push_turn(turn, &mut messages);
        }
        Ok(object! {
            "model": &request.model,
            "messages": messages,
            "tools": call.functions(ARGUMENTS),
            "format": schema.map(|schema| OUTPUT.output(schema).unwrap_or_else(|| "json".into())),
            "options": object! {
                "temperature": parameters.temperature,
                "top_p": parameters.top_p,
                "num_predict": parameters.max_tokens,
            },
            "stream": call.stream,
        })
    }

    fn read(&self, mut event: Value, reply: &mut Reply) -> Result<(), String> {
        reply.count(event["prompt_eval_count"].as_u64(), event["eval_count"].as_u64());
        let mut message = event.remove("message");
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

fn push_turn<'a>(turn: &'a Turn, messages: &mut Vec<Json<'a>>) {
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
