//! What is asked of a model, in no provider's format. The JSON form is a stored format.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tenon_base::{Fault, fault};
use tenon_graph::{FileEntry, Reasoning, ToolChoice};

use crate::protocol::{Gemini, Protocol};

/// One call to a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// The NAME of a `[providers.NAME]` table, or of a built-in provider.
    pub provider: String,
    /// The model, as the provider spells it.
    pub model: String,
    /// The system prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// The conversation, oldest first.
    pub messages: Vec<Message>,
    /// The tools that the caller runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolDeclaration>,
    /// The tools that the provider runs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub provider_tools: Vec<ProviderTool>,
    /// Whether the model must call one of `tools`. A tool's name is that of its declaration.
    #[serde(skip_serializing_if = "is_default")]
    pub tool_choice: ToolChoice,
    /// A JSON Schema for the reply's text. Providers enforce only part of one, so validate the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// How the model samples.
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: Parameters,
    /// Fields that are merged into the provider's request, over those of the provider's own settings.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub provider_options: Map<String, Value>,
}

impl Request {
    pub(crate) fn offers_tools(&self) -> bool {
        !self.tools.is_empty() || !self.provider_tools.is_empty()
    }
}

/// One entry of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    /// What the model is told.
    User {
        /// The words.
        #[serde(default)]
        text: String,
        /// Files that follow the words.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<MessageFile>,
    },
    /// What the model answered.
    Assistant {
        /// The words.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        text: String,
        /// The tools that it asked for.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall>,
        /// [`Response::opaque`](crate::Response::opaque), unchanged.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        opaque: Option<Value>,
    },
    /// The result of one tool call.
    Tool {
        /// The call's id.
        call_id: String,
        /// The tool's name.
        name: String,
        /// The result, or what went wrong.
        #[serde(default)]
        text: String,
        /// Whether the call failed.
        #[serde(default, skip_serializing_if = "is_default")]
        is_error: bool,
        /// The files that the result names.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<MessageFile>,
    },
}

impl Message {
    /// A user's message without attachments.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), attachments: Vec::new() }
    }

    /// A model's message without tool calls.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant { text: text.into(), tool_calls: Vec::new(), opaque: None }
    }

    /// The text, whatever the role.
    pub fn text(&self) -> &str {
        match self {
            Self::User { text, .. } | Self::Assistant { text, .. } | Self::Tool { text, .. } => text,
        }
    }

    /// The message's files. A model's own message has none.
    pub fn attachments(&self) -> &[MessageFile] {
        match self {
            Self::User { attachments, .. } | Self::Tool { attachments, .. } => attachments,
            Self::Assistant { .. } => &[],
        }
    }

    /// The same, to change.
    pub fn attachments_mut(&mut self) -> &mut [MessageFile] {
        match self {
            Self::User { attachments, .. } | Self::Tool { attachments, .. } => attachments,
            Self::Assistant { .. } => &mut [],
        }
    }
}

/// A model's request to run a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// In a response, never empty, and unique.
    pub id: String,
    /// The tool, which may be one that was not offered.
    pub name: String,
    /// The text that the model wrote, which may not be JSON. No arguments at all become `{}`.
    pub arguments: String,
}

/// A file in a user's message, or in a tool's result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MessageFile {
    /// The file's name.
    pub name: String,
    /// Its media type, such as `image/png`.
    pub mime_type: String,
    /// Where the caller keeps the content.
    pub digest: String,
    /// The length of the content in bytes, once it has been read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<usize>,
    /// The content, which must be filled in before sending and is never stored.
    #[serde(skip)]
    pub bytes: Option<Bytes>,
}

impl From<FileEntry> for MessageFile {
    fn from(FileEntry { name, mime_type, storage_key, .. }: FileEntry) -> Self {
        Self { name, mime_type, digest: storage_key, size: None, bytes: None }
    }
}

impl MessageFile {
    /// The largest file that a model is shown. A larger one is only described.
    pub const MAX_SHOWN_BYTES: usize = 10 << 20;

    /// Whether some provider takes this type of file as it is.
    pub fn is_media(&self) -> bool {
        // Gemini takes every type that any other protocol does.
        Gemini.accepts_file(self.bare_mime_type())
    }

    /// What a model is told in place of the content. `why` is a predicate, such as `is too large to show`.
    pub fn description(&self, why: &str) -> String {
        let size = self.size.map(|size| format!(", {size} bytes")).unwrap_or_default();
        format!("(The file {:?}, {:.100}{size}, {why}.)", self.name, self.bare_mime_type())
    }

    /// Whether it goes into the message as text.
    pub fn is_text(&self) -> bool {
        self.bare_mime_type().starts_with("text/") || self.bare_mime_type() == "application/json"
    }

    pub(crate) fn bare_mime_type(&self) -> &str {
        self.mime_type.split(';').next().unwrap_or_default().trim()
    }
}

/// A tool that the model may ask for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolDeclaration {
    /// Any text. A name that providers would refuse is respelled on the way out and restored on
    /// the way back.
    pub name: String,
    /// When to use it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// A JSON Schema of the arguments.
    pub input_schema: Value,
}

/// A tool that the provider hosts, such as `web_search`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProviderTool {
    /// Which tool.
    pub kind: String,
    /// The provider's own settings for it: an object, or null for none.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub options: Value,
}

/// Sampling settings. The provider decides those that are absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    /// From 0 to 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    /// From 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    /// The most tokens in the reply; at least 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    /// How much the model thinks first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Reasoning>,
}

impl Parameters {
    /// Whether each setting is within its range.
    pub fn check(&self) -> Result<(), Fault> {
        let outside = |value: Option<f64>, most| value.is_some_and(|value| !(0.0..=most).contains(&value));
        let problem = if outside(self.temperature, 2.0) {
            "`temperature` must be from 0 to 2"
        } else if outside(self.top_p, 1.0) {
            "`top_p` must be from 0 to 1"
        } else if self.max_tokens == Some(0) {
            "`max_tokens` must be at least 1"
        } else {
            return Ok(());
        };
        Err(fault!(InvalidInput, problem))
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
