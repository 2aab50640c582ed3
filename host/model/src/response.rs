//! What a model answered, in no provider's format. The JSON form is a stored format.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_base::{Fault, fault};

use crate::request::is_default;
use crate::{Message, Request, ToolCall};

/// A whole reply. One that was refused or ran out of tokens is still paid for, so it is a
/// response too: count its usage, then ask [`Response::fault`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Response {
    /// The words, without the model's reasoning. After a refusal, the reason if one was given.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The model's reasoning, or the provider's summary of it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reasoning: String,
    /// The sources that the text cites.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Citation>,
    /// Empty unless `finish` is [`Finish::ToolCalls`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// What the provider wants back with this message, such as thought signatures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Value>,
    /// Why the model stopped.
    #[serde(skip_serializing_if = "is_default")]
    pub finish: Finish,
    /// What the call used.
    pub usage: TokenUsage,
    /// One sentence for each setting that was left out or changed because the model refuses it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// A web page or a document that a reply cites.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Citation {
    /// Empty if the source is not on the web.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// The page's title, or the document's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// The words of the source that are cited, if the provider gives them.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub quote: String,
}

impl Response {
    /// The reply as the next entry of the conversation.
    pub fn into_message(self) -> Message {
        Message::Assistant { text: self.text, tool_calls: self.tool_calls, opaque: self.opaque }
    }

    /// The cause and remedy, if this is a refusal or was stopped for its length.
    pub fn fault(&self) -> Option<Fault> {
        let message = match self.finish {
            Finish::Stop | Finish::ToolCalls => return None,
            Finish::Length => format!(
                "the model reached its length limit after {} tokens; raise `max_tokens`, or shorten the prompt",
                self.usage.completion_tokens
            ),
            Finish::Refusal => {
                let reason = if self.text.is_empty() { "it gave no reason" } else { self.text.trim() };
                format!("the model refused to answer ({reason}); reword the prompt, or use another model")
            }
        };
        Some(fault!(Model, message))
    }
}

/// Why a model stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    /// It had finished.
    #[default]
    Stop,
    /// It waits for the results of its tool calls.
    ToolCalls,
    /// It reached `max_tokens` or the end of its context window.
    Length,
    /// It, or the provider's filter, declined.
    Refusal,
}

/// Tokens and their price. The default is nothing at no cost, from which sums start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TokenUsage {
    /// Tokens read, cached ones included.
    pub prompt_tokens: u64,
    /// The part of `prompt_tokens` that came from the provider's cache.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_read_tokens: u64,
    /// The part of `prompt_tokens` that the provider added to its cache, where it charges for that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_tokens: u64,
    /// Tokens written, reasoning included.
    pub completion_tokens: u64,
    /// `None` if the price is unknown, which makes any sum's unknown too.
    pub cost: Option<f64>,
}

impl TokenUsage {
    /// A guess at four bytes a token, at an unknown cost.
    pub(crate) fn estimate(prompt_bytes: usize, completion_bytes: usize) -> Self {
        let tokens = |bytes: usize| bytes.div_ceil(4) as u64;
        Self {
            prompt_tokens: tokens(prompt_bytes),
            completion_tokens: tokens(completion_bytes),
            cost: None,
            ..Self::default()
        }
    }

    pub(crate) fn estimate_call(request: &Request, text: &str, calls: &[ToolCall]) -> Self {
        let messages: usize = request.messages.iter().map(|message| message.text().len()).sum();
        let calls: usize = calls.iter().map(|call| call.name.len() + call.arguments.len()).sum();
        Self::estimate(request.system.as_ref().map_or(0, String::len) + messages, text.len() + calls)
    }

    /// Tokens read and written.
    pub fn total_tokens(&self) -> u64 {
        self.prompt_tokens.saturating_add(self.completion_tokens)
    }
}

impl Default for TokenUsage {
    fn default() -> Self {
        Self {
            prompt_tokens: 0,
            cache_read_tokens: 0,
            cache_write_tokens: 0,
            completion_tokens: 0,
            cost: Some(0.0),
        }
    }
}

impl Add for TokenUsage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            prompt_tokens: self.prompt_tokens.saturating_add(other.prompt_tokens),
            cache_read_tokens: self.cache_read_tokens.saturating_add(other.cache_read_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_add(other.cache_write_tokens),
            completion_tokens: self.completion_tokens.saturating_add(other.completion_tokens),
            cost: self.cost.zip(other.cost).map(|(left, right)| left + right),
        }
    }
}

impl AddAssign for TokenUsage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for TokenUsage {
    fn sum<I: Iterator<Item = Self>>(usages: I) -> Self {
        usages.fold(Self::default(), Add::add)
    }
}
