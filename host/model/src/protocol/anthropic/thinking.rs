//! How a request asks Claude to think.

use tenon_graph::Reasoning;

use crate::json::{Json, object};
use crate::settings::{Restriction, SentSettings};

/// The API requires a limit, and thinking counts against it.
const DEFAULT_MAX_TOKENS: u64 = 16_384;
const LEAST_BUDGET: u64 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Thinking {
    /// The request does not say, so the model does what it does by default.
    Unset,
    Off,
    /// Newer models decide for themselves, guided by a level of effort.
    Adaptive(Reasoning),
    /// Older models take the most tokens to think for.
    Budget(u64),
}

impl Thinking {
    pub fn of(settings: &SentSettings) -> Self {
        let is_adaptive =
            settings.abilities.thinks_adaptively.unwrap_or_else(|| super::is_claude(settings.request));
        match settings.parameters.reasoning {
            None => Self::Unset,
            Some(Reasoning::None) => Self::Off,
            Some(level) if is_adaptive != settings.refuses(Restriction::ThinkingForm) => {
                Self::Adaptive(level)
            }
            // Half of a limit is left for the answer.
            Some(level) => {
                Self::Budget(budget(level).min(settings.parameters.max_tokens.unwrap_or(u64::MAX) / 2))
            }
        }
    }

    /// Whether the model would refuse this beside the other settings.
    pub fn conflicts(self, settings: &SentSettings) -> bool {
        let is_forced = settings.wants_call() && !settings.refuses(Restriction::ForcedTool);
        matches!(self, Self::Budget(tokens) if tokens < LEAST_BUDGET || is_forced)
    }

    pub fn config(self) -> Json<'static> {
        match self {
            Self::Unset => Json::Absent,
            Self::Off => object! {"type": "disabled"},
            // By default, newer models return a thinking block without its text.
            Self::Adaptive(_) => object! {"type": "adaptive", "display": "summarized"},
            Self::Budget(tokens) => object! {"type": "enabled", "budget_tokens": tokens},
        }
    }

    pub fn effort(self) -> Option<&'static str> {
        if let Self::Adaptive(level) = self { Some(level.name()) } else { None }
    }
}

/// The request's own limit, or else one that leaves room for both the thinking and the answer.
pub(super) fn max_tokens(settings: &SentSettings) -> u64 {
    let usual = DEFAULT_MAX_TOKENS + settings.parameters.reasoning.map_or(0, budget);
    settings
        .parameters
        .max_tokens
        .unwrap_or(usual.min(settings.abilities.max_output_tokens.unwrap_or(u64::MAX)))
}

fn budget(level: Reasoning) -> u64 {
    match level {
        Reasoning::None => 0,
        Reasoning::Low => 2048,
        Reasoning::Medium => 8192,
        Reasoning::High => 15_000,
    }
}
