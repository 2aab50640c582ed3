//! What an agent is: the fields of a file in `agents/`, which a node may also set or override.

mod binding;
mod controls;
mod memory;

use serde_json::{Map, Value};

pub use self::binding::Binding;
pub use self::controls::{Fallback, Located, Reasoning, ToolChoice};
pub use self::memory::MemorySettings;
use crate::fields::Fields;
use crate::rule::scalar;
use crate::{Reference, Report, Schema, Template, text_of};

/// Each field is `None` where it is not set, so that one set of settings can lie over another.
#[derive(Clone, Debug, Default)]
pub struct AgentSettings {
    /// What it is for.
    pub description: Option<String>,
    /// The system prompt.
    pub instructions: Option<Template>,
    /// Whose model.
    pub provider: Option<Reference>,
    /// Which model.
    pub model: Option<String>,
    /// A key in place of the provider's, or a reference to one.
    pub api_key: Option<Reference>,
    /// From 0 to 2.
    pub temperature: Option<f64>,
    /// From 0 to 1.
    pub top_p: Option<f64>,
    /// The most tokens in one reply.
    pub max_tokens: Option<u32>,
    /// How much the model thinks first.
    pub reasoning: Option<Reasoning>,
    /// Whether chat streams show the model's reasoning.
    pub publish_reasoning: Option<bool>,
    /// Fields for its own provider's request. They are data, and no template.
    pub provider_options: Option<Located<Map<String, Value>>>,
    /// The models to ask, in order, when its own fails.
    pub fallback: Option<Vec<Fallback>>,
    /// Whether a turn must begin with a tool call, or may make none.
    pub tool_choice: Option<Located<ToolChoice>>,
    /// Its tools.
    pub bindings: Vec<Binding>,
    /// Which of them wait for a person.
    pub approval: Option<ApprovalRule>,
    /// How many rounds of tool calls a turn may have.
    pub tool_max_runs: Option<u32>,
    /// Whether the calls of one round run at the same time.
    pub parallel_tool_calls: Option<bool>,
    /// What it remembers.
    pub memory: MemorySettings,
    /// What its answer must be.
    pub output: Option<OutputSchema>,
}

/// Which tool calls wait for a person.
#[derive(Clone, Debug)]
pub enum ApprovalRule {
    /// All of the agent's own.
    All,
    /// Those of these tools, also when another tool makes them. The list may be empty.
    Named(Vec<Reference>),
}

/// The schema of a structured answer.
#[derive(Clone, Debug)]
pub enum OutputSchema {
    /// None after all, whatever the agent's file says.
    Text,
    /// A file in `schemas/`.
    Named(Reference),
    /// Written in place.
    Inline(Schema),
}

impl AgentSettings {
    /// Reads a file of `agents/`: Studio's `{meta, definition}`, or the fields alone.
    pub fn read(report: &Report) -> Self {
        let root = Fields::of(Some(report.document().value()), report.at(""));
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
            memory: MemorySettings::read(fields),
            output: output(fields),
        };
        parameters.finish();
        settings
    }

    /// These settings, and those of `base` where these have none. The tools are not merged.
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
    let named = |(index, name)| Reference {
        name: text_of(name).into(),
        pointer: fields.spot.child(KEY).child(index).pointer,
    };
    Some(ApprovalRule::Named(names.iter().enumerate().map(named).collect()))
}

fn output(fields: &Fields) -> Option<OutputSchema> {
    let inline = ["output_schema", "output_class"].into_iter().find_map(|key| {
        let schema = fields.get(key).filter(|schema| !schema.is_string())?;
        Some(OutputSchema::Inline(Schema::read(Some(schema), &fields.spot.child(key))))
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
            fields.spot.child("structured").error("a structured answer needs a schema", help);
            None
        }
        _ => output,
    }
}

impl Fields<'_> {
    pub(crate) fn reference(&self, key: &'static str) -> Option<Reference> {
        Some(Reference { name: self.name(key)?, pointer: self.spot.child(key).pointer })
    }

    pub(crate) fn number_within(
        &self,
        key: &'static str,
        range: std::ops::RangeInclusive<f64>,
    ) -> Option<f64> {
        let wanted = format!("a number from {} to {}", range.start(), range.end());
        self.typed(key, &wanted, |value| {
            Some(scalar::number(value)?.to_f64()).filter(|number| range.contains(number))
        })
    }
}
