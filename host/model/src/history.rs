//! Any conversation, put in the shape that the strictest provider demands: prompts and answers by
//! turns, a prompt at each end, and every tool call followed by its one result.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tenon_base::{Fault, fault};

use crate::json::Json;
use crate::protocol::Protocol;
use crate::reply::opaque;
use crate::{Message, MessageFile, Request, ToolCall, names};

/// Stands in for a prompt that the conversation lacks.
const FILLER: &str = "Continue.";
const NO_RESULT: &str = "The tool was not run.";

/// A prompt, and the answer before it. Only the first has no answer.
#[derive(Default)]
pub(crate) struct Exchange<'a> {
    pub answer: Option<PastReply<'a>>,
    text: Cow<'a, str>,
    pub files: Vec<File<'a>>,
}

pub(crate) struct PastReply<'a> {
    text: &'a str,
    pub calls: Vec<PastCall<'a>>,
    /// The answer in the protocol's own items, if this very model wrote it and wants it back.
    pub kept: &'a [Value],
}

pub(crate) struct PastCall<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    /// The provider's own members of the call.
    pub kept: Option<&'a Value>,
    original: &'a ToolCall,
    result: Option<(&'a str, bool)>,
}

pub(crate) struct File<'a> {
    pub name: &'a str,
    pub mime_type: &'a str,
    pub bytes: &'a [u8],
}

/// Without `sends_opaque`, each answer is rebuilt from its text and its calls alone.
pub(crate) fn turns<'a>(
    request: &'a Request,
    protocol: &dyn Protocol,
    sends_opaque: bool,
) -> Result<Vec<Exchange<'a>>, Fault> {
    let newest_prompt = request.messages.iter().rposition(|message| matches!(message, Message::User { .. }));
    let mut turns = Vec::new();
    let mut turn = Exchange::default();
    let mut ids = CallIds::default();
    for (position, message) in request.messages.iter().enumerate() {
        match message {
            Message::User { text, attachments } => {
                turn.say(text.into());
                for attachment in attachments {
                    match turn.attach(attachment, request, protocol) {
                        Ok(()) => {}
                        Err(fault) if Some(position) == newest_prompt => return Err(fault),
                        // A thread outlives a change of provider.
                        Err(_) => turn.say(format!("[The file {} is left out.]", attachment.name).into()),
                    }
                }
            }
            Message::Assistant { text, tool_calls, .. } if is_blank(text) && tool_calls.is_empty() => {}
            Message::Assistant { text, tool_calls, opaque } => {
                let kept = opaque::open(
                    opaque.as_ref().filter(|_| sends_opaque),
                    request,
                    protocol,
                    text,
                    tool_calls.len(),
                );
                let mut kept_of_calls = kept.iter().filter_map(opaque::as_call);
                let past = |call: &'a ToolCall| PastCall {
                    id: ids.admit(&call.id, protocol),
                    name: names::outgoing(&call.name, &request.tools),
                    kept: kept_of_calls.next(),
                    original: call,
                    result: None,
                };
                let answer = PastReply { text, calls: tool_calls.iter().map(past).collect(), kept };
                turns.push(std::mem::replace(
                    &mut turn,
                    Exchange { answer: Some(answer), ..Exchange::default() },
                ));
            }
            Message::Tool { call_id, name, text, is_error } => {
                let mut calls = turn.answer.iter_mut().flat_map(|answer| &mut answer.calls);
                match calls.find(|call| call.original.id == *call_id && call.result.is_none()) {
                    Some(call) => call.result = Some((text, *is_error)),
                    None => turn.say(format!("The tool {name} returned: {text}").into()),
                }
            }
        }
    }
    turns.push(turn);
    Ok(turns)
}

impl<'a> Exchange<'a> {
    /// The calls whose results begin the prompt.
    pub fn calls(&self) -> &[PastCall<'a>] {
        self.answer.as_ref().map_or(&[], |answer| &answer.calls)
    }

    /// The prompt's words: never blank, and absent only if there are results or files.
    pub fn text(&self) -> Option<&str> {
        if !self.text.is_empty() {
            return Some(&self.text);
        }
        (self.calls().is_empty() && self.files.is_empty()).then_some(FILLER)
    }

    /// Whether the prompt is more than the results of tools.
    pub fn has_user_content(&self) -> bool {
        self.text().is_some() || !self.files.is_empty()
    }

    pub fn say(&mut self, text: Cow<'a, str>) {
        if is_blank(&text) {
            return;
        }
        if self.text.is_empty() {
            self.text = text;
        } else {
            self.text.to_mut().extend(["\n\n", &text]);
        }
    }

    fn attach(
        &mut self,
        file: &'a MessageFile,
        request: &Request,
        protocol: &dyn Protocol,
    ) -> Result<(), Fault> {
        let invalid = |problem: &str| fault!(InvalidInput, "the attachment {} {problem}", file.name);
        let bytes = file.bytes.as_deref().ok_or_else(|| invalid("has no content; attach it again"))?;
        let mime_type = file.bare_mime_type();
        if file.is_text() {
            self.say(
                format!("<file name={:?}>\n{}\n</file>", file.name, encoding_rs::UTF_8.decode(bytes).0)
                    .into(),
            );
        } else if protocol.accepts_file(mime_type) {
            self.files.push(File { name: &file.name, mime_type, bytes });
        } else {
            return Err(invalid(&format!(
                "is {mime_type}, which the provider `{}` does not take; convert it, or use another provider",
                request.provider
            )));
        }
        Ok(())
    }
}

impl<'a> PastReply<'a> {
    pub fn text(&self) -> Option<&'a str> {
        Some(self.text).filter(|text| !is_blank(text))
    }

    /// The answer as a protocol's list of items. Calls always come from the message, since an
    /// approval may have edited their arguments.
    pub fn items(
        &'a self,
        text: impl Fn(&'a str) -> Json<'a>,
        call: impl Fn(&'a PastCall<'a>) -> Json<'a>,
    ) -> Vec<Json<'a>> {
        self.items_where(|_| true, text, call)
    }

    /// The same, with only those of the provider's own items that are wanted.
    pub fn items_where(
        &'a self,
        is_wanted: impl Fn(&Value) -> bool,
        text: impl Fn(&'a str) -> Json<'a>,
        call: impl Fn(&'a PastCall<'a>) -> Json<'a>,
    ) -> Vec<Json<'a>> {
        let mut calls = self.calls.iter().map(|past| call(past).with(past.kept));
        if self.kept.is_empty() {
            return self.text().map(text).into_iter().chain(calls).collect();
        }
        let restore = |item| if opaque::as_call(item).is_some() { calls.next() } else { Some(item.into()) };
        self.kept.iter().filter(|item| is_wanted(item)).filter_map(restore).collect()
    }
}

impl<'a> PastCall<'a> {
    /// The text of a JSON object. Providers refuse a history with anything else, so that is wrapped.
    pub fn arguments(&self) -> Cow<'a, str> {
        let text = &self.original.arguments;
        if text.trim_start().starts_with('{') && is_json(text) {
            text.into()
        } else {
            self.wrapped().to_string().into()
        }
    }

    pub fn arguments_object(&self) -> Value {
        let parsed = serde_json::from_str(&self.original.arguments).ok();
        parsed.filter(Value::is_object).unwrap_or_else(|| self.wrapped())
    }

    fn wrapped(&self) -> Value {
        let text = &self.original.arguments;
        if is_blank(text) { json!({}) } else { json!({"malformed_arguments": text}) }
    }

    pub fn result(&self) -> &'a str {
        self.result.map_or(NO_RESULT, |(text, _)| text)
    }

    pub fn failed(&self) -> bool {
        self.result.is_none_or(|(_, is_error)| is_error)
    }

    /// The result for protocols that have no flag for a failure.
    pub fn marked_result(&self) -> Cow<'a, str> {
        let text = self.result();
        if self.failed() && !text.starts_with("Error") {
            format!("Error: {text}").into()
        } else {
            text.into()
        }
    }
}

/// Keeps ids unique across the conversation, and in a form that the protocol takes.
#[derive(Default)]
struct CallIds<'a>(HashSet<Cow<'a, str>>);

impl<'a> CallIds<'a> {
    fn admit(&mut self, id: &'a str, protocol: &dyn Protocol) -> Cow<'a, str> {
        let own = Some(Cow::from(id)).filter(|id| !id.is_empty() && protocol.accepts_call_id(id));
        // Nine letters and digits suit every protocol.
        let made = (self.0.len()..).map(|number| Cow::from(format!("call{number:05}")));
        own.into_iter().chain(made).find(|id| self.0.insert(id.clone())).expect("the numbers never end")
    }
}

pub(crate) fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}
