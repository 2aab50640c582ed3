//! The UI message stream of the Vercel AI SDK, which `useChat` reads.

use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use tenon::{Answering, CallEnd, ChatMessage, ChatPart, ChatReply, ChatRequest, ChatStream, Status};

use super::{
    ChatProtocol, InlineFile, attachments, chat_of, error_of, parsed, respond, summary_of, text_of,
    web_address,
};
use crate::auth::Caller;
use crate::body::{JsonBody, Path};
use crate::error::{ApiError, ApiResult};
use crate::routes::files::path_of;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AiSdkRequest {
    id: String,
    messages: Vec<UiMessage>,
    trigger: Option<String>,
    /// The message that is edited or sent again, or whose approvals are answered.
    message_id: Option<String>,
    state: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct UiMessage {
    #[serde(default)]
    id: String,
    role: String,
    parts: Box<RawValue>,
}

#[derive(Deserialize)]
struct Approval {
    id: String,
    approved: bool,
    reason: Option<String>,
}

/// The client decides whether to send by itself from the calls of the last step alone. So each stream
/// begins a step, and the calls that wait for approval have one to themselves.
#[derive(Default)]
struct AiSdk {
    is_asking: bool,
}

pub async fn send(
    caller: Caller,
    Path((kind, name)): Path<(String, String)>,
    JsonBody(submission): JsonBody<AiSdkRequest>,
) -> ApiResult {
    let chat = chat_of(&caller, &kind, name, submission.id.clone())?;
    let chat_stream = chat.send(submission.into_request()?, &caller.scopes).await?;
    Ok(stream(caller, chat_stream))
}

impl AiSdkRequest {
    fn into_request(self) -> ApiResult<ChatRequest> {
        let Self { messages, trigger, message_id, state, .. } = self;
        let named = messages.iter().rposition(|message| Some(&message.id) == message_id.as_ref());
        let position = named.or(messages.len().checked_sub(1));
        let position = position.ok_or_else(|| ApiError::invalid("`messages` is empty; add one"))?;
        let UiMessage { id, role, parts } = &messages[position];
        let regenerates = trigger.is_some_and(|trigger| trigger == "regenerate-message");
        let mut request = ChatRequest {
            identity: json!([id, id.is_empty().then_some(position), parts.get()]).to_string(),
            attempt: if regenerates { tenon::new_id() } else { String::new() },
            ..ChatRequest::default()
        };
        let parts: Vec<Value> = parsed(parts)?;
        match &**role {
            "user" => {
                // A message that is edited or sent again may be anywhere in the conversation.
                let answering = match messages[..position].last() {
                    _ if !regenerates && named.is_none() => Answering::Latest,
                    Some(before) => Answering::Response(before.id.clone()),
                    None => Answering::Nothing,
                };
                let files = parts.iter().filter(|part| part["type"] == "file").map(file_of);
                request.message = Some(ChatMessage {
                    text: text_of(&parts),
                    attachments: attachments(files.collect())?,
                    state: state.unwrap_or_default(),
                    answering,
                });
            }
            "assistant" => {
                let answered = parts.iter().filter(|part| part["state"] == "approval-responded");
                request.replies = answered.map(reply_of).collect::<ApiResult<_>>()?;
            }
            _ => {}
        }
        Ok(request)
    }
}

pub async fn rejoin(caller: Caller, Path((kind, name, id)): Path<(String, String, String)>) -> ApiResult {
    let chat = chat_of(&caller, &kind, name, id)?;
    Ok(match chat.rejoin().await? {
        Some(chat_stream) => stream(caller, chat_stream),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

fn stream(caller: Caller, chat_stream: ChatStream) -> Response {
    let mut response = respond(caller, chat_stream, AiSdk::default());
    response.headers_mut().insert("x-vercel-ai-ui-message-stream", HeaderValue::from_static("v1"));
    response
}

fn file_of(part: &Value) -> InlineFile<'_> {
    let data = part["url"].as_str().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,"));
    InlineFile {
        name: part["filename"].as_str(),
        mime_type: part["mediaType"].as_str().unwrap_or_default(),
        base64: data.map(|(_, base64)| base64),
        url: part["url"].as_str(),
    }
}

/// The part's `input` is the client's copy, and is not read.
fn reply_of(part: &Value) -> ApiResult<(String, ChatReply)> {
    let Approval { id, approved, reason } = Approval::deserialize(&part["approval"])
        .map_err(|cause| ApiError::invalid(format!("an `approval` is wrong: {cause}")))?;
    Ok((id, ChatReply::Verdict { approved, edits: None, reason }))
}

impl ChatProtocol for AiSdk {
    const LAST_EVENT: Option<&'static str> = Some("[DONE]");

    fn begin(&self, chat_stream: &ChatStream) -> Vec<Value> {
        let mut start = json!({ "type": "start", "messageMetadata": { "run_id": chat_stream.run_id() } });
        chat_stream.message_id().into_iter().for_each(|id| start["messageId"] = id.into());
        vec![start, json!({ "type": "start-step" })]
    }

    fn chat_part(&mut self, chat_part: ChatPart) -> Vec<Value> {
        let mut chunks = Vec::new();
        let last = match chat_part {
            ChatPart::TextStart { id } => json!({ "type": "text-start", "id": id }),
            ChatPart::Text { id, delta } => json!({ "type": "text-delta", "id": id, "delta": delta }),
            ChatPart::TextEnd { id } => json!({ "type": "text-end", "id": id }),
            ChatPart::ReasoningStart { id } => json!({ "type": "reasoning-start", "id": id }),
            ChatPart::Reasoning { id, delta } => {
                json!({ "type": "reasoning-delta", "id": id, "delta": delta })
            }
            ChatPart::ReasoningEnd { id } => json!({ "type": "reasoning-end", "id": id }),
            ChatPart::Source { id, citation } => {
                let title = if citation.title.is_empty() { &citation.url } else { &citation.title };
                match web_address(&citation) {
                    Some(url) => json!({ "type": "source-url", "sourceId": id, "url": url, "title": title }),
                    None => {
                        json!({ "type": "source-document", "sourceId": id, "mediaType": "text/plain", "title": title })
                    }
                }
            }
            ChatPart::File { entry } => json!({
                "type": "file", "url": path_of(&entry), "mediaType": entry.mime_type,
                "providerMetadata": { "tenon": entry },
            }),
            ChatPart::Call { id, parent, name, arguments, awaits_approval } => {
                if awaits_approval && !std::mem::replace(&mut self.is_asking, true) {
                    chunks.extend([json!({ "type": "finish-step" }), json!({ "type": "start-step" })]);
                }
                let mut chunk = json!({
                    "type": "tool-input-available", "toolCallId": id, "toolName": name, "input": arguments,
                    "providerExecuted": true,
                });
                if let Some(parent) = parent {
                    chunk["providerMetadata"] = json!({ "tenon": { "parentToolCallId": parent } });
                }
                chunk
            }
            ChatPart::CallEnd { id, end } => match end {
                CallEnd::Returned(output) => {
                    json!({ "type": "tool-output-available", "toolCallId": id, "output": output })
                }
                CallEnd::Failed(text) => {
                    json!({ "type": "tool-output-error", "toolCallId": id, "errorText": text })
                }
                CallEnd::Rejected => json!({ "type": "tool-output-denied", "toolCallId": id }),
            },
            ChatPart::End { outcome, asked } => {
                chunks.extend(asked.into_iter().filter_map(|asked| {
                    Some(json!({ "type": "tool-approval-request", "approvalId": asked.id, "toolCallId": asked.call? }))
                }));
                let reason = if chunks.is_empty() { "stop" } else { "tool-calls" };
                chunks.push(json!({ "type": "finish-step" }));
                chunks.push(json!({ "type": "message-metadata", "messageMetadata": summary_of(&outcome) }));
                match outcome.status {
                    Status::Completed | Status::Paused => json!({ "type": "finish", "finishReason": reason }),
                    Status::Cancelled => json!({ "type": "abort", "reason": "the run was cancelled" }),
                    _ => {
                        let (kind, message) = error_of(&outcome);
                        self.error(&kind, &message)
                    }
                }
            }
        };
        chunks.push(last);
        chunks
    }

    fn error(&self, _: &str, message: &str) -> Value {
        json!({ "type": "error", "errorText": message })
    }
}
