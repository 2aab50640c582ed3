//! The context window: how much of it a request takes, and what a provider says when it is too much.
//!
//! Sizes are estimates, since each provider counts in its own way.

use crate::transport::mentions;
use crate::{Message, MessageFile, Parameters, Request};

/// The usual length of a token of text.
pub const BYTES_PER_TOKEN: usize = 4;
/// For a file that has not been read yet.
const UNMEASURED_TOKENS: usize = 800;
/// For a file that is only described.
const DESCRIPTION_TOKENS: usize = 40;
/// Providers scale an image down to about this, whatever its size.
const IMAGE_TOKENS: usize = 1600;
/// For a PDF, a sound or a video.
const MEDIA_BYTES_PER_TOKEN: usize = 256;
/// The room for a reply that has no `max_tokens`.
const USUAL_REPLY_TOKENS: usize = 16_384;

/// Words that only a refusal for length has.
const TOO_LONG: &[&str] = &[
    "context_length",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input tokens exceed",
    "maximum number of tokens allowed",
    "maximum prompt length",
    "maximum model length",
    "too many tokens",
    "`max_new_tokens` must be",
    "reduce the length of the messages",
    "payload size exceeds",
    EXCEEDS_QUOTA,
];
/// A request that is larger than a whole minute's quota can never pass, so it is too long as well.
const EXCEEDS_QUOTA: &str = "request too large";

/// The words that come just before the limit, in order of preference.
const BEFORE_LIMIT: &[&str] = &[
    "maximum context length is ",
    "maximum context length of ",
    "maximum prompt length is ",
    "maximum model length of ",
    "configured limit of ",
    "number of tokens allowed (",
    "too large for model with ",
    "context length of only ",
    "context length (",
    "context size (",
    "prompt cannot exceed ",
    "must be <= ",
    "(tpm): limit ",
    " > ",
];

impl Message {
    /// About how many tokens it takes, with its files.
    pub fn tokens(&self) -> usize {
        self.text_tokens() + self.attachments().iter().map(MessageFile::tokens).sum::<usize>()
    }

    /// The same, without its files.
    pub fn text_tokens(&self) -> usize {
        let extra = match self {
            Self::User { .. } => 0,
            Self::Assistant { tool_calls, .. } => {
                tool_calls.iter().map(|call| call.name.len() + call.arguments.len() + 16).sum()
            }
            Self::Tool { call_id, .. } => call_id.len(),
        };
        (self.text().len() + extra).div_ceil(BYTES_PER_TOKEN) + 4
    }
}

impl MessageFile {
    /// About how many tokens it takes.
    pub fn tokens(&self) -> usize {
        match self.size {
            None => UNMEASURED_TOKENS,
            Some(size) if size > Self::MAX_SHOWN_BYTES => DESCRIPTION_TOKENS,
            Some(size) if self.is_text() => size.div_ceil(BYTES_PER_TOKEN),
            Some(_) if self.mime_type.starts_with("image/") => IMAGE_TOKENS,
            Some(size) => (size / MEDIA_BYTES_PER_TOKEN).max(IMAGE_TOKENS),
        }
    }
}

impl Request {
    /// About how many tokens its system prompt, its tools and its schema take.
    pub fn preamble_tokens(&self) -> usize {
        let tools = self.tools.iter().map(|tool| tool.name.len() + tool.description.len());
        let schemas = self.tools.iter().map(|tool| &tool.input_schema).chain(&self.output_schema);
        let bytes: usize = tools.chain(schemas.map(|schema| schema.to_string().len())).sum();
        (bytes + self.system.as_ref().map_or(0, String::len)).div_ceil(BYTES_PER_TOKEN)
    }

    /// About how many tokens all of it takes.
    pub fn tokens(&self) -> usize {
        self.preamble_tokens() + self.messages.iter().map(Message::tokens).sum::<usize>()
    }
}

impl Parameters {
    /// What a window leaves for the prompt once the reply has its room.
    pub(crate) fn prompt_capacity(&self, window: usize) -> usize {
        let reply = match self.max_tokens {
            Some(most) => usize::try_from(most).unwrap_or(usize::MAX).min(window / 4 * 3),
            None => USUAL_REPLY_TOKENS.min(window / 4),
        };
        window - reply
    }
}

/// Whether the server's count shows that it cut the prompt to its window without saying so.
///
/// Ollama does that on its OpenAI and Anthropic endpoints. The only sign is a count that is exactly
/// the size of a window, and less than the number of words, each of which takes at least a token.
pub(crate) fn was_cut(request: &Request, counted: u64) -> bool {
    let texts = request.system.as_deref().into_iter().chain(request.messages.iter().map(Message::text));
    counted >= 512
        && counted.is_power_of_two()
        && texts.flat_map(str::split_whitespace).count() as u64 > counted
}

/// A provider's refusal of a request for its length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Overflow {
    /// The most tokens that it takes, if it said.
    pub limit: Option<usize>,
    /// The tokens that it counted in the request, if it said.
    pub counted: Option<usize>,
}

impl Overflow {
    /// `is_throttled` says that the error is a rate limit, whose words are often much the same.
    pub(crate) fn read(error: &str, is_throttled: bool) -> Option<Self> {
        if !mentions(error, if is_throttled { &[EXCEEDS_QUOTA] } else { TOO_LONG }) {
            return None;
        }
        let error = error.to_lowercase();
        let after = |words: &&str| number(error.split_once(*words)?.1.split_whitespace().next()?);
        let limit = BEFORE_LIMIT.iter().find_map(after).filter(|limit| *limit > 0);
        let mut numbers = error.split_whitespace().filter_map(number);
        Some(Self { limit, counted: limit.and_then(|limit| numbers.find(|count| *count > limit)) })
    }

    /// How many tokens to send next, as estimated here, now that `sent` were too many. It is always fewer.
    pub fn next_size(&self, sent: usize, parameters: &Parameters) -> usize {
        let size = match (self.limit.map(|limit| parameters.prompt_capacity(limit)), self.counted) {
            (Some(room), Some(counted)) => sent.saturating_mul(room) / counted,
            (Some(room), None) if room < sent => room,
            _ => sent / 2,
        };
        size.min(sent / 10 * 9)
    }
}

fn number(word: &str) -> Option<usize> {
    word.trim_matches(|character: char| character.is_ascii_punctuation()).replace(',', "").parse().ok()
}
