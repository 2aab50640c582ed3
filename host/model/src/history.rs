//! Any conversation, put in the shape that the strictest provider demands: prompts and answers by
//! turns, a prompt at each end, and every tool call followed by its one result.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::json::Json;
use crate::protocol::Protocol;
use crate::reply::opaque;
use crate::settings::{Restriction, SentSettings};
use crate::{Message, MessageFile, ToolCall, names};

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
    result: Option<(Cow<'a, str>, bool)>,
    /// The files that go within the result. A protocol that cannot do that has them in the prompt.
    pub files: Vec<File<'a>>,
}

pub(crate) struct File<'a> {
    pub name: &'a str,
    pub mime_type: &'a str,
    pub bytes: &'a [u8],
}

/// How a file reaches the model.
enum FileForm<'a> {
    /// The file's own text, or a description of the file.
    Text(String),
    Media(File<'a>),
}

/// If the provider refuses past reasoning, each answer is rebuilt from its text and its calls alone.
pub(crate) fn turns<'a>(settings: &SentSettings<'a>, protocol: &dyn Protocol) -> Vec<Exchange<'a>> {
    let (request, sends_opaque) = (settings.request, !settings.refuses(Restriction::PastReasoning));
    let newest_prompt = request.messages.iter().rposition(|message| matches!(message, Message::User { .. }));
    let mut turns = Vec::new();
    let mut turn = Exchange::default();
    let mut ids = CallIds::default();
    for (position, message) in request.messages.iter().enumerate() {
        match message {
            Message::User { text, attachments } => {
                turn.say(text.into());
                for attachment in attachments {
                    match form_of(attachment, settings, protocol) {
                        FileForm::Media(file) => {
                            // A model passes a file to a tool by its name, which most protocols do not send.
                            if !request.tools.is_empty() {
                                turn.say(format!("(The file {:?} is attached.)", file.name).into());
                            }
                            turn.files.push(file);
                        }
                        FileForm::Text(text) => turn.say(text.into()),
                    }
                    let is_unread =
                        !attachment.is_text() && !protocol.accepts_file(attachment.bare_mime_type());
                    if is_unread && request.tools.is_empty() && Some(position) == newest_prompt {
                        let (name, kind) = (&attachment.name, attachment.bare_mime_type());
                        settings.warn(&format!(
                            "does not take {kind:.100}, so it was told only the name and size of {name}"
                        ));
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
                    files: Vec::new(),
                };
                let answer = PastReply { text, calls: tool_calls.iter().map(past).collect(), kept };
                turns.push(std::mem::replace(
                    &mut turn,
                    Exchange { answer: Some(answer), ..Exchange::default() },
                ));
            }
            Message::Tool { call_id, name, text, is_error, attachments } => {
                let (mut text, mut files) = (Cow::from(text), Vec::new());
                for attachment in attachments {
                    match form_of(attachment, settings, protocol) {
                        FileForm::Text(more) => text.to_mut().extend(["\n\n", &more]),
                        FileForm::Media(file) => files.push(file),
                    }
                }
                let mut calls = turn.answer.iter_mut().flat_map(|answer| &mut answer.calls);
                match calls.find(|call| call.original.id == *call_id && call.result.is_none()) {
                    Some(call) => {
                        let fits =
                            |file: &mut File| protocol.accepts_file_in_result(&request.model, file.mime_type);
                        (call.result, call.files) =
                            (Some((text, *is_error)), files.extract_if(.., fits).collect());
                    }
                    None => turn.say(format!("The tool {name} returned: {text}").into()),
                }
                for file in files {
                    turn.say(
                        format!("(The tool {name} returned the file {:?}, which is attached.)", file.name)
                            .into(),
                    );
                    turn.files.push(file);
                }
            }
        }
    }
    turns.push(turn);
    turns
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
}

fn form_of<'a>(file: &'a MessageFile, settings: &SentSettings, protocol: &dyn Protocol) -> FileForm<'a> {
    let mime_type = file.bare_mime_type();
    match file.bytes.as_deref() {
        Some(bytes) if file.is_text() => FileForm::Text(format!(
            "<file name={:?}>\n{}\n</file>",
            file.name,
            encoding_rs::UTF_8.decode(bytes).0
        )),
        Some(bytes) if protocol.accepts_file(mime_type) && !settings.refuses(Restriction::Files) => {
            FileForm::Media(File { name: &file.name, mime_type, bytes })
        }
        _ => FileForm::Text(file.description("cannot be shown to this model")),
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

    pub fn result(&self) -> &str {
        self.result.as_ref().map_or(NO_RESULT, |(text, _)| text)
    }

    pub fn failed(&self) -> bool {
        self.result.as_ref().is_none_or(|(_, is_error)| *is_error)
    }

    /// The result for protocols that have no flag for a failure.
    pub fn marked_result(&self) -> Cow<'_, str> {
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
