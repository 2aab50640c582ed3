//! AG-UI 1.0, in which a pause is an interrupt.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use tenon::{
    Answering, CallEnd, ChatMessage, ChatPart, ChatReply, ChatRequest, ChatStream, OpenQuestion, PauseKind,
    Status,
};

use super::{
    ChatProtocol, InlineFile, attachments, chat_of, error_of, parsed, respond, summary_of, text_of,
    web_address,
};
use crate::auth::Caller;
use crate::body::{JsonBody, Path};
use crate::error::{ApiError, ApiResult};
use crate::routes::files::path_of;

/// A client's `tools`, `context` and `forwardedProps` are not read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunAgentInput {
    thread_id: String,
    run_id: String,
    messages: Vec<AgUiMessage>,
    state: Option<Map<String, Value>>,
    resume: Option<Vec<ResumeEntry>>,
}

#[derive(Deserialize)]
struct AgUiMessage {
    #[serde(default)]
    id: String,
    role: String,
    content: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResumeEntry {
    interrupt_id: String,
    status: ResumeStatus,
    #[serde(default)]
    payload: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum ResumeStatus {
    Resolved,
    Cancelled,
}

/// A field that is not understood may have been meant to narrow the approval.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ApprovalReply {
    approved: bool,
    edits: Option<Map<String, Value>>,
    reason: Option<String>,
}

struct AgUi {
    thread_id: String,
    run_id: String,
}

pub async fn run(
    caller: Caller,
    Path((kind, name)): Path<(String, String)>,
    JsonBody(input): JsonBody<RunAgentInput>,
) -> ApiResult {
    let chat = chat_of(&caller, &kind, name, input.thread_id.clone())?;
    let protocol = AgUi { thread_id: input.thread_id.clone(), run_id: input.run_id.clone() };
    let chat_stream = chat.send(input.into_request()?, &caller.scopes).await?;
    Ok(respond(caller, chat_stream, protocol))
}

impl RunAgentInput {
    fn into_request(self) -> ApiResult<ChatRequest> {
        let Self { run_id, messages, state, resume, .. } = self;
        let is_users = |message: &&AgUiMessage| message.role == "user";
        let message = match messages.last() {
            None if resume.as_ref().is_none_or(Vec::is_empty) => {
                Some(ChatMessage { answering: Answering::Nothing, ..ChatMessage::default() })
            }
            last => last.filter(is_users).map(AgUiMessage::said).transpose()?,
        };
        // The stock client takes a new `runId` for each try, so only a message's own id tells a retry.
        let identity = match messages.iter().rfind(is_users) {
            Some(AgUiMessage { id, content, .. }) => {
                let id = if id.is_empty() { &run_id } else { id };
                json!([id, content.as_deref().map(RawValue::get)]).to_string()
            }
            None => run_id.clone(),
        };
        Ok(ChatRequest {
            identity,
            attempt: run_id,
            message: message.map(|message| ChatMessage { state: state.unwrap_or_default(), ..message }),
            replies: resume.into_iter().flatten().map(ResumeEntry::reply).collect::<ApiResult<_>>()?,
        })
    }
}

impl AgUiMessage {
    fn said(&self) -> ApiResult<ChatMessage> {
        let content: Value = self.content.as_deref().map(parsed).transpose()?.unwrap_or_default();
        let parts = match &content {
            Value::String(text) => return Ok(ChatMessage { text: text.clone(), ..ChatMessage::default() }),
            Value::Array(parts) => parts,
            _ => {
                return Err(ApiError::invalid(
                    "the `content` of a user's message is text, or a list of parts",
                ));
            }
        };
        let files = parts.iter().filter(|part| part["type"] != "text").map(|part| InlineFile {
            name: part["metadata"]["filename"].as_str(),
            mime_type: part["source"]["mimeType"].as_str().unwrap_or_default(),
            base64: part["source"]["value"].as_str().filter(|_| part["source"]["type"] == "data"),
            url: part["source"]["value"].as_str(),
        });
        Ok(ChatMessage {
            text: text_of(parts),
            attachments: attachments(files.collect())?,
            ..ChatMessage::default()
        })
    }
}

impl ResumeEntry {
    fn reply(self) -> ApiResult<(String, ChatReply)> {
        let reply = match (self.status, self.payload) {
            (ResumeStatus::Cancelled, _) => ChatReply::Cancel,
            (_, Value::Null) => ChatReply::Pass,
            (_, Value::String(text)) => ChatReply::Text(text),
            (_, payload) => {
                let ApprovalReply { approved, edits, reason } =
                    serde_json::from_value(payload).map_err(|cause| {
                        ApiError::invalid(format!("a `payload` does not fit its `responseSchema`: {cause}"))
                    })?;
                ChatReply::Verdict { approved, edits, reason }
            }
        };
        Ok((self.interrupt_id, reply))
    }
}

impl ChatProtocol for AgUi {
    fn begin(&self, chat_stream: &ChatStream) -> Vec<Value> {
        vec![json!({
            "type": "RUN_STARTED", "threadId": self.thread_id, "runId": self.run_id,
            "protocolVersion": "1.0", "metadata": { "run_id": chat_stream.run_id() },
        })]
    }

    fn chat_part(&mut self, chat_part: ChatPart) -> Vec<Value> {
        vec![match chat_part {
            ChatPart::TextStart { id } => {
                json!({ "type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant" })
            }
            ChatPart::Text { id, delta } => {
                json!({ "type": "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": delta })
            }
            ChatPart::TextEnd { id } => json!({ "type": "TEXT_MESSAGE_END", "messageId": id }),
            ChatPart::ReasoningStart { id } => {
                return vec![
                    json!({ "type": "REASONING_START", "messageId": id }),
                    json!({ "type": "REASONING_MESSAGE_START", "messageId": id, "role": "reasoning" }),
                ];
            }
            ChatPart::Reasoning { id, delta } => {
                json!({ "type": "REASONING_MESSAGE_CONTENT", "messageId": id, "delta": delta })
            }
            ChatPart::ReasoningEnd { id } => {
                return vec![
                    json!({ "type": "REASONING_MESSAGE_END", "messageId": id }),
                    json!({ "type": "REASONING_END", "messageId": id }),
                ];
            }
            // AG-UI has no event for a source.
            ChatPart::Source { id, citation } => {
                let (url, title, quote) = (web_address(&citation), &citation.title, &citation.quote);
                let value = json!({ "id": id, "url": url, "title": title, "quote": quote });
                json!({ "type": "CUSTOM", "name": "source", "value": value })
            }
            // It has none for a file either.
            ChatPart::File { entry } => {
                let mut value = json!(entry);
                value["url"] = path_of(&entry).into();
                json!({ "type": "CUSTOM", "name": "file", "value": value })
            }
            ChatPart::Call { id, parent, name, arguments, .. } => {
                let mut start = json!({ "type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": name });
                if let Some(parent) = parent {
                    start["metadata"] = json!({ "parentToolCallId": parent });
                }
                return vec![
                    start,
                    json!({ "type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": arguments.get() }),
                    json!({ "type": "TOOL_CALL_END", "toolCallId": id }),
                ];
            }
            ChatPart::CallEnd { id, end } => {
                let (status, content) = match end {
                    CallEnd::Returned(result) => ("returned", result.text().into_owned()),
                    CallEnd::Failed(message) => ("failed", message),
                    CallEnd::Rejected => ("rejected", "A person rejected this call.".to_owned()),
                };
                json!({
                    "type": "TOOL_CALL_RESULT", "messageId": format!("{id}:result"), "toolCallId": id,
                    "role": "tool", "content": content, "metadata": { "status": status },
                })
            }
            ChatPart::End { outcome, asked } => {
                let mut end =
                    json!({ "type": "RUN_FINISHED", "threadId": self.thread_id, "runId": self.run_id });
                end["outcome"] = match outcome.status {
                    Status::Completed => {
                        end["result"] = summary_of(&outcome);
                        json!({ "type": "success" })
                    }
                    Status::Cancelled => json!({ "type": "cancelled" }),
                    Status::Paused => {
                        json!({ "type": "interrupt", "interrupts": asked.into_iter().map(interrupt).collect::<Value>() })
                    }
                    _ => {
                        let (kind, message) = error_of(&outcome);
                        return vec![self.error(&kind, &message)];
                    }
                };
                end
            }
        }]
    }

    fn error(&self, kind: &str, message: &str) -> Value {
        json!({ "type": "RUN_ERROR", "code": kind, "message": message })
    }
}

fn interrupt(OpenQuestion { id, kind, prompt, call }: OpenQuestion) -> Value {
    let mut interrupt = match kind {
        PauseKind::Input => json!({ "reason": "input_required", "responseSchema": { "type": "string" } }),
        PauseKind::Event => json!({ "reason": "event" }),
        PauseKind::UnknownOutcome => json!({ "reason": "unknown_outcome" }),
        PauseKind::Approval => {
            let properties = json!({ "approved": { "type": "boolean" }, "edits": { "type": "object" }, "reason": { "type": "string" } });
            let schema = json!({
                "type": "object", "properties": properties, "required": ["approved"], "additionalProperties": false,
            });
            json!({ "reason": "tool_call", "toolCallId": call, "responseSchema": schema })
        }
    };
    interrupt["id"] = id.into();
    interrupt["message"] = prompt.into();
    interrupt
}
