//! OpenAI's Chat Completions, and the dialects of those who copy it.

use serde_json::Value;
use tenon_base::Fault;
use tenon_graph::Reasoning;

use super::{Protocol, ReplyError, RequestContext, openai};
use crate::Finish;
use crate::history::{Exchange, File, PastCall, PastReply};
use crate::json::{Json, LenientJson, into_text, object};
use crate::names::fingerprint;
use crate::reply::{Fragment, PartialReply, opaque};
use crate::settings::{Restriction, SentSettings};

/// Members of a message that DeepSeek, OpenRouter and Gemini's compatible endpoint want back.
const KEPT_MEMBERS: [&str; 3] = ["reasoning_content", "reasoning_details", "extra_content"];

/// Whose dialect is spoken.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ChatDialect {
    /// For any vendor that needs no special case.
    Compatible,
    /// Takes every model at its preset's own address for one of OpenAI's.
    OpenAi,
    Mistral,
    DeepSeek,
    Cohere,
    OpenRouter,
    Groq,
}

impl Protocol for ChatDialect {
    fn name(&self) -> &'static str {
        "Chat Completions"
    }

    fn path(&self, _: &RequestContext) -> Result<String, Fault> {
        Ok("/chat/completions".into())
    }

    fn accepts_file(&self, mime_type: &str) -> bool {
        let is_document_or_audio = mime_type == "application/pdf" || audio_format(mime_type).is_some();
        super::is_common_image(mime_type) || (is_document_or_audio && *self != Self::Groq)
    }

    fn accepts_call_id(&self, id: &str) -> bool {
        match self {
            Self::Mistral => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            _ => id.len() <= 40,
        }
    }

    fn adjust(&self, settings: &mut SentSettings) {
        openai::adjust(settings);
    }

    fn body<'a>(&self, call: &RequestContext<'a>) -> Result<Json<'a>, Fault> {
        let (request, parameters) = (call.request, call.settings.parameters);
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
        // Mistral refuses `stream_options`. It and Groq report usage unasked.
        let asks_for_usage = call.stream
            && !matches!(self, Self::Mistral | Self::Groq)
            && !call.settings.refuses(Restriction::StreamOptions);
        // OpenAI's reasoning models refuse the older name, and Ollama ignores the newer.
        let has_newer_name =
            (is_own_model || *self == Self::Groq) != call.settings.refuses(Restriction::MaxTokensName);
        let mut body = object! {
            "model": &request.model,
            "messages": messages,
            "tools": call.functions(|tool| call.declare(tool, "parameters", openai::LENIENT)),
            "tool_choice": (!request.tools.is_empty()).then(|| {
                openai::tool_choice(call, |name| object! {"type": "function", "function": object! {"name": name}})
            }),
            "web_search_options": web_search,
            "response_format": format,
            "temperature": parameters.temperature,
            "top_p": parameters.top_p,
            "max_completion_tokens": parameters.max_tokens.filter(|_| has_newer_name),
            "max_tokens": parameters.max_tokens.filter(|_| !has_newer_name),
            "stream": call.stream,
            "stream_options": asks_for_usage.then(|| object! {"include_usage": true}),
        };
        self.ask_for_reasoning(call, &mut body);
        self.ask_for_caching(call, &mut body);
        Ok(body)
    }

    fn read(&self, mut event: Value, reply: &mut PartialReply) -> Result<(), ReplyError> {
        self.count(&event, reply);
        let Some(choice) = event.get_mut("choices").and_then(|choices| choices.get_mut(0)) else {
            return Ok(());
        };
        let is_whole = !choice["delta"].is_object() && choice["message"].is_object();
        let mut message = choice.remove(if is_whole { "message" } else { "delta" });

        // Some servers give the same reasoning under both names.
        reply.think(message["reasoning_content"].as_str().unwrap_or(message["reasoning"].text()));
        reply.write(message["content"].text());
        // Mistral's reasoning models write a list of parts.
        for part in message["content"].items() {
            part["thinking"].items().iter().for_each(|thought| reply.think(thought["text"].text()));
            reply.write(if part["type"] == "text" { part["text"].text() } else { "" });
        }
        openai::cite(&message["annotations"], reply);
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
                return Err(ReplyError::Reported(format!("its finish reason was `{reason}`")));
            }
            _ => Some(Finish::Stop),
        };
        Ok(())
    }

    fn close(&self, _: &RequestContext, reply: &mut PartialReply) -> Result<(), ReplyError> {
        let mut kept = reply.items.iter().chain(reply.calls.iter().map(|call| &call.kept));
        reply.keeps_items = kept.any(|members| !members.is_null());
        reply.items.extend(reply.calls.iter_mut().map(|call| opaque::call(call.kept.take())));
        Ok(())
    }
}

impl ChatDialect {
    fn ask_for_reasoning(self, call: &RequestContext, body: &mut Json) {
        let level = call.settings.parameters.reasoning;
        if self == Self::DeepSeek {
            let switch = if call.settings.reasons() { "enabled" } else { "disabled" };
            body.insert("thinking", level.map(|_| object! {"type": switch}));
        }
        // Unless it is told otherwise, Groq puts a Qwen model's reasoning into the answer.
        if self == Self::Groq && call.request.model.contains("qwen") {
            body.insert("reasoning_format", "parsed");
        }
        let effort = level.filter(|level| self != Self::DeepSeek || *level != Reasoning::None);
        body.insert("reasoning_effort", effort.map(Reasoning::name));
    }

    /// The other providers cache unasked.
    fn ask_for_caching(self, call: &RequestContext, body: &mut Json) {
        let request = call.request;
        match self {
            _ if !call.caches_prompts => {}
            Self::OpenRouter if request.model.contains("claude") && call.is_conversation() => {
                body.insert("cache_control", object! {"type": "ephemeral"});
            }
            Self::Mistral if call.is_official => {
                let beginning = request.system.iter().chain(request.tools.iter().map(|tool| &tool.name));
                body.insert(
                    "prompt_cache_key",
                    format!("{:016x}", fingerprint(beginning.map(String::as_str))),
                );
            }
            _ => {}
        }
    }

    fn count(self, event: &Value, reply: &mut PartialReply) {
        let usage = if event["usage"].is_object() { &event["usage"] } else { &event["x_groq"]["usage"] };
        let mut counts = openai::counts(
            &usage["prompt_tokens"],
            &usage["prompt_tokens_details"],
            &usage["completion_tokens"],
        );
        // DeepSeek has its own name for cached tokens.
        counts.cache_read = counts.cache_read.or(usage["prompt_cache_hit_tokens"].as_u64());
        counts.cost = usage["cost"].as_f64().filter(|_| self == Self::OpenRouter);
        reply.counts.update(counts);
    }

    fn response_format<'a>(self, mut members: Vec<(&'a str, Json<'a>)>) -> Json<'a> {
        match self {
            Self::DeepSeek => object! {"type": "json_object"},
            Self::Cohere => {
                object! {"type": "json_object", "schema": members.pop().map(|(_, schema)| schema)}
            }
            _ => object! {"type": "json_schema", "json_schema": Json::Object(members)},
        }
    }

    fn push_turn<'a>(self, turn: &'a Exchange, messages: &mut Vec<Json<'a>>) {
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

    fn assistant<'a>(self, answer: &'a PastReply) -> Json<'a> {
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
            let audio = if self == Self::Mistral {
                Json::Base64(file.bytes)
            } else {
                object! {"data": Json::Base64(file.bytes), "format": format}
            };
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
