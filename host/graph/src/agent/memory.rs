//! An agent's `memory_config`.

use crate::fields::Fields;

/// What an agent remembers, and how much of it goes to the model. Sizes are in tokens.
#[derive(Clone, Debug, Default)]
pub struct MemorySettings {
    /// The limit on how much of the conversation a prompt holds.
    pub context_window: Option<u32>,
    /// Whether the conversation outlasts one turn.
    pub persists: Option<bool>,
    /// The name of a conversation that several agents share.
    pub shared: Option<String>,
    /// Whether old turns are summarized, rather than left out.
    pub summarizes: Option<bool>,
    /// The fraction of the context window at which summarizing starts.
    pub summarization_threshold: Option<f64>,
    /// The provider of the model that summarizes.
    pub summarizer_provider: Option<String>,
    /// The model that summarizes.
    pub summarizer_model: Option<String>,
    /// The limit on a placeholder that inserts text from a knowledge base.
    pub budget_rag: Option<u32>,
    /// The limit on one tool's result.
    pub budget_tool_results: Option<u32>,
    /// The limit on any other placeholder.
    pub budget_state: Option<u32>,
}

impl MemorySettings {
    /// Each key may be inside `memory_config` or beside it.
    pub(super) fn read(agent: &Fields) -> Self {
        let nested = agent.object("memory_config");
        let memory = Self::from_fields(&nested).with_defaults(Self::from_fields(agent));
        nested.finish();
        memory
    }

    fn from_fields(fields: &Fields) -> Self {
        let drivers = [("eloquent", true), ("in_memory", false)];
        Self {
            context_window: fields.count("context_window"),
            persists: fields.name("driver").map(|_| fields.choice("driver", &drivers)),
            shared: fields.name("shared_history"),
            summarizes: fields.flag("summarization_enabled"),
            summarization_threshold: fields.number_within("summarization_threshold", 0.01..=1.0),
            summarizer_provider: fields.name("summarizer_provider"),
            summarizer_model: fields.name("summarizer_model"),
            budget_rag: fields.count("budget_rag"),
            budget_tool_results: fields.count("budget_tool_results"),
            budget_state: fields.count("budget_state"),
        }
    }

    pub(super) fn with_defaults(self, base: Self) -> Self {
        Self {
            context_window: self.context_window.or(base.context_window),
            persists: self.persists.or(base.persists),
            shared: self.shared.or(base.shared),
            summarizes: self.summarizes.or(base.summarizes),
            summarization_threshold: self.summarization_threshold.or(base.summarization_threshold),
            summarizer_provider: self.summarizer_provider.or(base.summarizer_provider),
            summarizer_model: self.summarizer_model.or(base.summarizer_model),
            budget_rag: self.budget_rag.or(base.budget_rag),
            budget_tool_results: self.budget_tool_results.or(base.budget_tool_results),
            budget_state: self.budget_state.or(base.budget_state),
        }
    }
}
