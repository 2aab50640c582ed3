//! The parts of a request that a provider may refuse, and how its error names each.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::json;
use tenon_base::lock;
use tenon_graph::Reasoning;

use super::SentSettings;
use crate::names::fingerprint;
use crate::{Message, MessageFile, Parameters, Request};

/// Models and schemas may come from tenants, so the memory of restrictions is bounded.
const MAX_REMEMBERED: usize = 1024;

/// Something that a provider refuses, and that a request can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Restriction {
    /// Signed or encrypted reasoning in the history.
    PastReasoning,
    /// Tools on Chat Completions, unless reasoning is off.
    ReasoningWithTools,
    ReasoningSummary,
    /// Claude's adaptive thinking where it takes a budget of tokens, or the reverse.
    ThinkingForm,
    /// The level `none`.
    NoReasoning,
    Reasoning,
    Temperature,
    TopP,
    /// A `max_tokens` above what the model writes.
    MaxTokensValue,
    /// `max_tokens` where it takes `max_completion_tokens`, or the reverse.
    MaxTokensName,
    ForcedTool,
    OutputSchema,
    ToolSchemas,
    CacheMarks,
    StreamOptions,
    /// Images, PDFs, sounds and videos, or one such file.
    Files,
}

const REASONING: &[&str] = &["reasoning", "thinking", "effort", "think value"];

/// The words by which errors name each refusal, in lower case. Of two that share a word, the first is tried first.
const WORDS: &[(Restriction, &[&str])] = &[
    (
        Restriction::PastReasoning,
        &["signature", "different conversation", "encrypted content", "encrypted_content"],
    ),
    (Restriction::ReasoningWithTools, &["function tools with reasoning"]),
    (Restriction::ReasoningSummary, &["reasoning.summary", "reasoning summaries"]),
    (Restriction::ThinkingForm, &["adaptive", "thinking.type.enabled", "budget_tokens"]),
    (Restriction::NoReasoning, REASONING),
    (Restriction::Reasoning, REASONING),
    (Restriction::Temperature, &["temperature"]),
    (Restriction::TopP, &["top_p", "topp"]),
    (
        Restriction::MaxTokensValue,
        &["max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens"],
    ),
    (Restriction::MaxTokensName, &["max_completion_tokens"]),
    (Restriction::ForcedTool, &["tool_choice", "tool choice", "function_calling_config"]),
    (
        Restriction::OutputSchema,
        &[
            "response_format",
            "text.format",
            "output_config",
            "mime type",
            "structured output",
            "schema",
            "grammar",
        ],
    ),
    (
        Restriction::ToolSchemas,
        &[
            "tools: invalid",
            "].parameters",
            ".function.parameters",
            "input_schema",
            "function_declarations",
            "schema",
            "grammar",
        ],
    ),
    (Restriction::CacheMarks, &["cache_control", "prompt_cache_key"]),
    (Restriction::StreamOptions, &["stream_options"]),
    (Restriction::Files, &["image", "vision", "multimodal", "multi-modal", "pdf", "audio", "video"]),
];

impl Restriction {
    /// What an error refuses, among the things that the request still has.
    ///
    /// An error may name several things, and usually begins with the one at fault.
    pub fn named_in(error: &str, settings: &SentSettings) -> Option<Self> {
        // A name such as `kimi-k2-thinking` says nothing about the settings.
        let model = settings.request.model.to_lowercase();
        let has_word = WORDS.iter().flat_map(|(_, words)| *words).any(|word| model.contains(word));
        let error = if has_word { error.to_lowercase().replace(&model, "") } else { error.to_lowercase() };
        let named = WORDS.iter().filter(|(restriction, _)| restriction.applies_to(settings)).filter_map(
            |(restriction, words)| {
                let position = words.iter().filter_map(|word| error.find(word)).min()?;
                // Errors about these begin with the name of the setting that they are a part of.
                let is_specific = matches!(
                    restriction,
                    Self::PastReasoning
                        | Self::ReasoningWithTools
                        | Self::ReasoningSummary
                        | Self::ThinkingForm
                );
                Some((!is_specific, position, *restriction))
            },
        );
        named
            .min_by_key(|(is_general, position, _)| (*is_general, *position))
            .map(|(.., restriction)| restriction)
    }

    /// Whether the request, as it is now sent, has what this refuses.
    pub(super) fn applies_to(self, settings: &SentSettings) -> bool {
        let (request, parameters) = (settings.request, &settings.parameters);
        let has_opaque = |message: &Message| matches!(message, Message::Assistant { opaque: Some(_), .. });
        let is_present = match self {
            Self::PastReasoning => request.messages.iter().any(has_opaque),
            Self::ReasoningWithTools => parameters.reasoning != Some(Reasoning::None),
            Self::ReasoningSummary | Self::ThinkingForm => settings.reasons(),
            // To raise the level again would bring back the refusal of tools.
            Self::NoReasoning | Self::Reasoning if settings.refuses(Self::ReasoningWithTools) => false,
            Self::NoReasoning => parameters.reasoning == Some(Reasoning::None),
            Self::Reasoning => parameters.reasoning.is_some(),
            Self::Temperature => parameters.temperature.is_some(),
            Self::TopP => parameters.top_p.is_some(),
            Self::MaxTokensValue => {
                settings.abilities.max_output_tokens.is_some_and(|most| parameters.max_tokens > Some(most))
            }
            Self::MaxTokensName => parameters.max_tokens.is_some(),
            Self::ForcedTool => settings.wants_call(),
            Self::OutputSchema => request.output_schema.is_some(),
            Self::ToolSchemas => !request.tools.is_empty(),
            Self::Files => request.messages.iter().flat_map(Message::attachments).any(MessageFile::is_media),
            Self::CacheMarks | Self::StreamOptions => true,
        };
        is_present && !settings.refuses(self)
    }
}

/// What providers have refused in this process, so that each refusal costs one request.
///
/// A refusal is remembered only for requests with the same model, settings, tools and schema. One
/// caller's odd request therefore never weakens another's.
#[derive(Debug, Default)]
pub(crate) struct KnownRestrictions(Mutex<HashMap<u64, Vec<Restriction>>>);

impl KnownRestrictions {
    pub fn apply(&self, settings: &mut SentSettings) {
        if lock(&self.0).is_empty() {
            return;
        }
        let key = key_of(settings.request);
        let known = lock(&self.0).get(&key).cloned();
        known.into_iter().flatten().for_each(|restriction| settings.avoid(restriction));
    }

    /// Call this once the settings have been accepted.
    pub fn remember(&self, settings: &SentSettings) {
        // These refusals are about one conversation's messages.
        let lasting =
            settings.restrictions.iter().copied().filter(|restriction| {
                !matches!(restriction, Restriction::PastReasoning | Restriction::Files)
            });
        let key = key_of(settings.request);
        let mut known = lock(&self.0);
        if known.len() >= MAX_REMEMBERED {
            known.clear();
        }
        known.insert(key, lasting.collect());
    }
}

fn key_of(request: &Request) -> u64 {
    // A budget changes `max_tokens` from call to call.
    let parameters =
        Parameters { max_tokens: request.parameters.max_tokens.map(|_| 1), ..request.parameters };
    let Request { provider, model, tools, tool_choice, output_schema, provider_options, .. } = request;
    let shape = json!([provider, model, parameters, tools, tool_choice, output_schema, provider_options]);
    fingerprint([&*shape.to_string()])
}
