//! An agent's settings: the fields of a file in `agents/`, which a node may also set or override.

mod binding;
mod code_mode;
mod controls;
mod memory;

use serde_json::{Map, Value};

pub use self::binding::Binding;
pub use self::code_mode::CodeModeSettings;
pub use self::controls::{Fallback, Located, Reasoning, ToolChoice};
pub use self::memory::MemorySettings;
use crate::fields::Fields;
use crate::{Reference, Report, Schema, Template, text_of};

/// An agent's settings. An unset field is `None`, so that a node's settings can override a file's.
#[derive(Clone, Debug, Default)]
pub struct AgentSettings {
    /// What the agent is for.
    pub description: Option<String>,
    /// The system prompt.
    pub instructions: Option<Template>,
    /// The model's provider.
    pub provider: Option<Reference>,
    /// The model's name.
    pub model: Option<String>,
    /// An API key that replaces the provider's, or a reference to such a key.
    pub api_key: Option<Reference>,
    /// The sampling temperature, from 0 to 2.
    pub temperature: Option<f64>,
    /// The nucleus sampling threshold, from 0 to 1.
    pub top_p: Option<f64>,
    /// The most tokens in one reply.
    pub max_tokens: Option<u32>,
    /// How much the model reasons before it answers.
    pub reasoning: Option<Reasoning>,
    /// Whether chat streams show the model's reasoning.
    pub publish_reasoning: Option<bool>,
    /// Extra fields for the request to the agent's own provider. They are never rendered as templates.
    pub provider_options: Option<Located<Map<String, Value>>>,
    /// The models to try, in order, when the agent's own model fails.
    pub fallback: Option<Vec<Fallback>>,
    /// Whether a turn must begin with a tool call, or may make none.
    pub tool_choice: Option<Located<ToolChoice>>,
    /// The agent's tools.
    pub bindings: Vec<Binding>,
    /// Which tool calls need a person's approval.
    pub approval: Option<ApprovalRule>,
    /// How many rounds of tool calls a turn may have.
    pub tool_max_runs: Option<u32>,
    /// Whether the calls of one round run at the same time.
    pub parallel_tool_calls: Option<bool>,
    /// Whether and how the model calls its tools from programs.
    pub code_mode: Option<Located<Option<CodeModeSettings>>>,
    /// Whether the model searches for its tools, in place of being shown all.
    pub find_tools: Option<bool>,
    /// What the agent remembers.
    pub memory: MemorySettings,
    /// The schema of the agent's answer.
    pub output: Option<OutputSchema>,
}

/// Which tool calls wait for a person.
#[derive(Clone, Debug)]
pub enum ApprovalRule {
    /// Every call that the agent itself makes.
    All,
    /// Calls of these tools, even when another tool makes the call. The list may be empty.
    Named(Vec<Reference>),
}

/// The schema of a structured answer.
#[derive(Clone, Debug)]
pub enum OutputSchema {
    /// Plain text, even if the agent's file has a schema.
    Text,
    /// A file in `schemas/`.
    Named(Reference),
    /// A schema written in the definition itself.
    Inline(Schema),
}

impl AgentSettings {
    /// Reads a file of `agents/`: Studio's `{meta, definition}`, or the fields alone.
    pub fn read(report: &Report) -> Self {
        let root = Fields::root(report);
        let meta = root.object("meta");
        let wrapped = root.get("definition").map(|_| root.object("definition"));
        let fields = wrapped.as_ref().unwrap_or(&root);
        let mut settings = Self::from_fields(fields, true);
        // As in Studio, an agent's prompt reads no state, so its own braces stay as they are.
        let is_setting = |path: &str| path.starts_with("var.") || path.starts_with("__studio_");
        settings.instructions =
            fields.text("instructions").map(|text| Template::parse_only(&text, is_setting));
        settings.description = [fields, &root, &meta].iter().find_map(|fields| fields.name("description"));
        root.list("aliases");
        root.list("renamed_from");
        for fields in [&root, fields] {
            fields.ignore(&["name", "slug", "metadata", "$schema"]);
            fields.finish();
        }
        settings
    }

    /// Without `has_own_identity`, the prompt and the model are left out: Studio's editor keeps
    /// stale ones in a node that has been switched to an existing agent.
    pub(crate) fn from_fields(fields: &Fields, has_own_identity: bool) -> Self {
        let parameters = fields.object("parameters");
        let holder = |key| if fields.get(key).is_some() { fields } else { &parameters };
        parameters.ignore(&["temperature", "top_p", "max_tokens"]);
        let settings = Self {
            description: None,
            instructions: fields.template("instructions").filter(|_| has_own_identity),
            provider: fields.reference("provider").filter(|_| has_own_identity),
            model: fields.name("model").filter(|_| has_own_identity),
            api_key: fields.reference("api_key").filter(|_| has_own_identity),
            temperature: holder("temperature").number_within("temperature", 0.0..=2.0),
            top_p: holder("top_p").number_within("top_p", 0.0..=1.0),
            max_tokens: holder("max_tokens").count("max_tokens"),
            reasoning: controls::reasoning(fields),
            publish_reasoning: fields.flag("publish_reasoning"),
            provider_options: controls::provider_options(fields),
            fallback: controls::fallback(fields),
            tool_choice: controls::tool_choice(fields),
            bindings: Binding::read_all(fields),
            approval: approval(fields),
            tool_max_runs: fields.count("tool_max_runs"),
            parallel_tool_calls: fields.flag("parallel_tool_calls"),
            code_mode: code_mode::read(fields),
            find_tools: fields.flag("find_tools"),
            memory: MemorySettings::read(fields),
            output: output(fields),
        };
        parameters.finish();
        settings
    }

    /// Fills each unset field from `base`. The tools are not merged.
    pub fn with_defaults(self, base: Self) -> Self {
        // A key, a model and options belong to their provider, and must not go to another.
        let name = |provider: &Option<Reference>| provider.as_ref().map(|provider| provider.name.clone());
        let keeps_provider = self.provider.is_none() || name(&self.provider) == name(&base.provider);
        Self {
            description: self.description.or(base.description),
            instructions: self.instructions.or(base.instructions),
            provider: self.provider.or(base.provider),
            model: self.model.or(base.model.filter(|_| keeps_provider)),
            api_key: self.api_key.or(base.api_key.filter(|_| keeps_provider)),
            temperature: self.temperature.or(base.temperature),
            top_p: self.top_p.or(base.top_p),
            max_tokens: self.max_tokens.or(base.max_tokens),
            reasoning: self.reasoning.or(base.reasoning),
            publish_reasoning: self.publish_reasoning.or(base.publish_reasoning),
            provider_options: self.provider_options.or(base.provider_options.filter(|_| keeps_provider)),
            fallback: self.fallback.or(base.fallback),
            tool_choice: self.tool_choice.or(base.tool_choice),
            bindings: self.bindings,
            approval: self.approval.or(base.approval),
            tool_max_runs: self.tool_max_runs.or(base.tool_max_runs),
            parallel_tool_calls: self.parallel_tool_calls.or(base.parallel_tool_calls),
            code_mode: self.code_mode.or(base.code_mode),
            find_tools: self.find_tools.or(base.find_tools),
            memory: self.memory.with_defaults(base.memory),
            output: self.output.or(base.output),
        }
    }
}

fn approval(fields: &Fields) -> Option<ApprovalRule> {
    const KEY: &str = "require_tool_approval";
    let Some(Value::Array(names)) = fields.get(KEY) else {
        return fields
            .flag(KEY)
            .map(|all| if all { ApprovalRule::All } else { ApprovalRule::Named(Vec::new()) });
    };
    let named = |(index, name)| Reference::at(text_of(name), &fields.location.child(KEY).child(index));
    Some(ApprovalRule::Named(names.iter().enumerate().map(named).collect()))
}

fn output(fields: &Fields) -> Option<OutputSchema> {
    let inline = ["output_schema", "output_class"].into_iter().find_map(|key| {
        let schema = fields.get(key).filter(|schema| !schema.is_string())?;
        Some(OutputSchema::Inline(Schema::read(Some(schema), &fields.location.child(key))))
    });
    fields.ignore(&["output_class"]);
    let output = inline.or_else(|| {
        fields.reference("output_class").or(fields.reference("output_schema")).map(OutputSchema::Named)
    });
    match fields.flag("structured") {
        Some(false) => Some(OutputSchema::Text),
        Some(true)
            if output.is_none() && ["agent_ref", "agent_id"].iter().all(|key| fields.get(key).is_none()) =>
        {
            let help = "name a file of schemas/ in `output_class`, or write one in `output_schema`";
            fields.error("structured", "a structured answer needs a schema", help);
            None
        }
        _ => output,
    }
}
