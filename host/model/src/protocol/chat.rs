//! OpenAI's Chat Completions, and the dialects of those who copy it.

use serde_json::Value;
use tenon_graph::Fault;

use super::{Call, Protocol, openai};
use crate::Finish;
use crate::history::{Answer, File, PastCall, Turn};
use crate::json::{Json, Lenient, into_text, object};
use crate::reply::{Fragment, Reply, opaque};
use crate::schema::Subset;

/// Members of a message that DeepSeek, OpenRouter and Gemini's compatible endpoint want back.
const KEPT_MEMBERS: [&str; 3] = ["reasoning_content", "reasoning_details", "extra_content"];

/// Whose dialect is spoken.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Chat {
    /// For any vendor that needs no special case.
    Compatible,
    /// Takes every model at its preset's own address for one of OpenAI's.
    OpenAi,
    Mistral,
    DeepSeek,
    Cohere,
}

impl Protocol for Chat {
    fn name(&self) -> &'static str {
        "Chat Completions"
    }

    fn path(&self, _: &Call) -> Result<String, Fault> {
        Ok("/chat/completions".into())
    }

    fn accepts_file(&self, mime_type: &str) -> bool {
        mime_type.starts_with("image/") || mime_type == "application/pdf" || audio_format(mime_type).is_some()
    }

    fn accepts_call_id(&self, id: &str) -> bool {
        match self {
            Self::Mistral => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            _ => id.len() <= 40,
        }
    }

    fn body<'a>(&self, call: &Call<'a>) -> Result<Json<'a>, Fault> {
        let (request, parameters) = (call.request, call.request.parameters);
        let is_own_model = *self == Self::OpenAi && openai::is_own_model(call);
        let mut web_search = None;
        for tool in &request.provider_tools {
            if *self != Self::OpenAi || tool.kind != "web_search" {
                return Err(call.unsupported(tool));
            }
            web_search = Some(object! {}.with(&tool.options));
        }
        let format = openai::output_format(call, is_own_model).map(|members| self.response_format(members));

        let system = call.system(is_own_model && format.is_some());
        let mut messages = Vec::from_iter(system.map(|text| object! {"role": "system", "content": text}));
        for turn in call.turns {
            self.push_turn(turn, &mut messages);
        }
        // Mistral refuses `stream_options`, and reports usage unasked.
        let asks_for_usage = call.stream && *self != Self::Mistral;
        Ok(object! {
            "model": &request.model,
            "messages": messages,
            "tools": call.functions(Subset::LENIENT),
            "web_search_options": web_search,
            "response_format": format,
            "temperature": parameters.temperature,
            "top_p": parameters.top_p,
            // OpenAI's reasoning models refuse the older name, and Ollama ignores the newer.
            "max_completion_tokens": parameters.max_tokens.filter(|_| is_own_model),
            "max_tokens": parameters.max_tokens.filter(|_| !is_own_model),
            "stream": call.stream,
            "stream_options": asks_for_usage.then(|| object! {"include_usage": true}),
        })
    }

    fn read(&self, mut event: Value, reply: &mut Reply) -> Result<(), String> {
        reply.count(event["usage"]["prompt_tokens"].as_u64(), event["usage"]["completion_tokens"].as_u64());
        let Some(choice) = event.get_mut("choices").and_then(|choices| choices.get_mut(0)) else {
            return Ok(());
        };
        let is_whole = !choice["delta"].is_object() && choice["message"].is_object();
        let mut message = choice.remove(if is_whole { "message" } else { "delta" });

        reply.write(message["content"].text());
        // Mistral's reasoning models write a list of parts.
        for part in message["content"].items().iter().filter(|part| part["type"] == "text") {
            reply.write(part["text"].text());
        }
        reply.refusal.push_str(message["refusal"].text());
        // The first item gathers the message's kept members.
        reply.items.resize(1, Value::Null);
        for key in KEPT_MEMBERS {
            reply.items[0].append(key, message.remove(key));
        }
        for mut call in message.remove("tool_calls").into_items() {
            let mut fragment = Fragment::take(&mut call.remove("function"), "id", "arguments");
            fragment.id = into_text(call.remove("id"));
            fragment.index = call["index"].as_u64();
            fragment.kept.append("extra_content", call.remove("extra_content"));
            if is_whole { reply.calls.push(fragment) } else { fragment.join(&mut reply.calls) }
        }

        reply.finish = match choice["finish_reason"].text() {
            "" if !is_whole => reply.finish,
            "length" | "model_length" => Some(Finish::Length),
            "content_filter" => Some(Finish::Refusal),
            "tool_calls" => Some(Finish::ToolCalls),
            reason @ ("error" | "abort" | "insufficient_system_resource") => {
                return Err(format!("its finish reason was `{reason}`"));
            }
            _ => Some(Finish::Stop),
        };
        Ok(())
    }

    fn close(&self, reply: &mut Reply) {
        let mut kept = reply.items.iter().chain(reply.calls.iter().map(|call| &call.kept));
        reply.keeps_items = kept.any(|members| !members.is_null());
        reply.items.extend(reply.calls.iter_mut().map(|call| opaque::call(call.kept.take())));
    }
}

impl Chat {
    fn response_format<'a>(self, mut members: Vec<(&'a str, Json<'a>)>) -> Json<'a> {
        match self {
            Self::DeepSeek => object! {"type": "json_object"},
            Self::Cohere => {
                object! {"type": "json_object", "schema": members.pop().map(|(_, schema)| schema)}
            }
            _ => object! {"type": "json_schema", "json_schema": Json::Object(members)},
        }
    }

    fn push_turn<'a>(self, turn: &'a Turn, messages: &mut Vec<Json<'a>>) {
        messages.extend(turn.answer.as_ref().map(|answer| self.assistant(answer)));
        for call in turn.calls() {
            messages
                .push(object! {"role": "tool", "tool_call_id": &*call.id, "content": call.marked_result()});
        }
        if !turn.has_user_content() {
            return;
        }
        // Mistral refuses a user's message straight after a tool's.
        if self == Self::Mistral && !turn.calls().is_empty() {
            messages.push(object! {"role": "assistant", "content": "Noted."});
        }
        let content = if turn.files.is_empty() {
            turn.text().into()
        } else {
            let text = turn.text().map(|text| object! {"type": "text", "text": text});
            Json::list(text.into_iter().chain(turn.files.iter().map(|file| self.file(file))))
        };
        messages.push(object! {"role": "user", "content": content});
    }

    fn assistant<'a>(self, answer: &'a Answer) -> Json<'a> {
        let call = |call: &'a PastCall| {
            let function = object! {"name": &*call.name, "arguments": call.arguments()};
            object! {"id": &*call.id, "type": "function", "function": function}.with(call.kept)
        };
        let message = object! {
            "role": "assistant",
            "content": answer.text().map_or(Value::Null.into(), Json::from),
            // DeepSeek's thinking models require the member, even in another model's message.
            "reasoning_content": (self == Self::DeepSeek).then_some(" "),
            "tool_calls": Json::list(answer.calls.iter().map(call)),
        };
        message.with(answer.kept.first())
    }

    fn file<'a>(self, file: &File<'a>) -> Json<'a> {
        let url = Json::DataUrl(file.mime_type, file.bytes);
        if let Some(format) = audio_format(file.mime_type) {
            let audio = object! {"data": Json::Base64(file.bytes), "format": format};
            object! {"type": "input_audio", "input_audio": audio}
        } else if file.mime_type.starts_with("image/") {
            object! {"type": "image_url", "image_url": object! {"url": url}}
        } else if self == Self::Mistral {
            object! {"type": "document_url", "document_url": url, "document_name": file.name}
        } else {
            object! {"type": "file", "file": object! {"filename": file.name, "file_data": url}}
        }
    }
}

fn audio_format(mime_type: &str) -> Option<&'static str> {
    match mime_type {
        "audio/mpeg" | "audio/mp3" => Some("mp3"),
        "audio/wav" | "audio/x-wav" => Some("wav"),
        _ => None,
    }
}
