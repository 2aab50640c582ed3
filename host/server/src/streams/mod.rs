//! The streaming protocols of chat front ends. Each translates a [`tenon::Chat`] into its own events.

pub mod ag_ui;
pub mod ai_sdk;

use axum::response::Response;
use axum::response::sse::Event;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tenon::{Attachment, Chat, ChatPart, ChatStream, Citation, Outcome, Runnable};

use crate::auth::{Caller, READS_RUNS};
use crate::error::{ApiError, ApiResult};
use crate::routes::files::{check_attachment_count, key_in};
use crate::sse;

/// How one protocol writes a response.
trait ChatProtocol: Send + 'static {
    /// The data of the stream's last event, if that is fixed.
    const LAST_EVENT: Option<&'static str> = None;

    fn begin(&self, chat_stream: &ChatStream) -> Vec<Value>;
    fn chat_part(&mut self, chat_part: ChatPart) -> Vec<Value>;
    fn error(&self, kind: &str, message: &str) -> Value;
}

/// The chat decides which of the two scopes each request needs.
fn chat_of(caller: &Caller, kind: &str, name: String, thread: String) -> ApiResult<Chat> {
    let service = &caller.needs(READS_RUNS)?.service;
    match kind {
        "agents" => Ok(service.chat(Runnable::Agent(name), thread)),
        "workflows" => Ok(service.chat(Runnable::Workflow(name), thread)),
        _ => Err(ApiError::not_found("only `agents` and `workflows` can be talked to")),
    }
}

fn respond<D: ChatProtocol>(caller: Caller, chat_stream: ChatStream, mut protocol: D) -> Response {
    let opening = protocol.begin(&chat_stream);
    let rest = chat_stream.into_stream().flat_map(move |chat_part| {
        stream::iter(match chat_part {
            Ok(chat_part) => protocol.chat_part(chat_part),
            Err(error) => vec![protocol.error(error.kind(), &error.to_string())],
        })
    });
    let data = stream::iter(opening).chain(rest).map(|event| event.to_string());
    let data = data.chain(stream::iter(D::LAST_EVENT.map(str::to_owned)));
    sse::respond(caller, data.map(|data| Event::default().data(data)))
}

/// The state is left out, since the reader may be the customer and not the operator.
fn summary_of(Outcome { run_id, status, reply, usage, .. }: &Outcome) -> Value {
    json!({ "run_id": run_id, "status": status, "reply": reply, "usage": usage })
}

/// Returns a source's URL only if it is HTTP or HTTPS, since a front end makes a link of it.
fn web_address(Citation { url, .. }: &Citation) -> Option<&str> {
    (url.starts_with("https://") || url.starts_with("http://")).then_some(url.as_str())
}

/// Returns the error's kind and message for a run that has failed or was interrupted.
fn error_of(outcome: &Outcome) -> (String, String) {
    match &outcome.error {
        Some(failure) => (failure.kind.to_string(), failure.message.clone()),
        None => ("interrupted".to_owned(), "the server stopped; the run goes on when it is back".to_owned()),
    }
}

/// Only the message that is read is parsed, since parsed JSON may be forty times its text.
fn parsed<T: DeserializeOwned>(content: &RawValue) -> ApiResult<T> {
    serde_json::from_str(content.get())
        .map_err(|cause| ApiError::invalid(format!("the last message cannot be read: {cause}")))
}

/// A file within a message.
struct InlineFile<'a> {
    name: Option<&'a str>,
    mime_type: &'a str,
    base64: Option<&'a str>,
    /// A URL is never fetched. It can only name a file that was uploaded to this server.
    url: Option<&'a str>,
}

fn attachments(files: Vec<InlineFile>) -> ApiResult<Vec<Attachment>> {
    check_attachment_count(files.len())?;
    let attach = |InlineFile { name, mime_type, base64, url }| {
        let name = name.unwrap_or_default();
        if let Some(key) = url.filter(|_| base64.is_none()).and_then(key_in) {
            return Ok(Attachment::uploaded(key.to_owned(), name, mime_type)?);
        }
        let content = base64.and_then(|base64| STANDARD.decode(base64).ok());
        let content = content.ok_or_else(|| {
            ApiError::invalid("a file must be in its message as base64, or be uploaded to /api/attachments")
        })?;
        Ok(Attachment::from_vec(mime_type, name, content)?)
    };
    files.into_iter().map(attach).collect()
}

/// The `text` of the parts whose `type` is `text`.
fn text_of(parts: &[Value]) -> String {
    let texts = parts.iter().filter(|part| part["type"] == "text").filter_map(|part| part["text"].as_str());
    texts.collect::<Vec<_>>().join("\n")
}
