//! The settings that steer a model, whichever provider serves it. Their JSON forms are stored formats.

use serde::{Deserialize, Serialize};

/// How much a model thinks before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reasoning {
    /// Not at all, or as little as the model allows.
    None,
    /// Briefly.
    Low,
    /// For a moderate time.
    Medium,
    /// At length.
    High,
}

impl Reasoning {
    /// Every level, from the least to the most.
    pub const ALL: [Self; 4] = [Self::None, Self::Low, Self::Medium, Self::High];

    /// The level as users and providers spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

/// Whether a model must call a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// It must answer without a tool.
    None,
    /// It must call at least one tool.
    Required,
    /// It must call the tool with this name.
    Tool(String),
}
