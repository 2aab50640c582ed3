//! The AI nodes, and the edges that hand tools to an agent.

use std::collections::HashSet;

use serde_json::Value;

use super::action::{handle_ids, parameters, reference};
use super::{Action, Node, NodeIndex, ResultShape};
use crate::fields::Fields;
use crate::{AgentSettings, Location, Reference, Template};

/// An `agent`, `llm` or `intent_classifier` node: one turn of a model.
#[derive(Clone, Debug)]
pub struct ModelNode {
    /// The file in `agents/` that supplies the defaults for `settings`.
    pub agent: Option<Reference>,
    /// The settings on the node itself.
    pub settings: AgentSettings,
    /// The message to the model, or `None` to send `input` unchanged.
    pub message: Option<Template>,
    /// The state key for the answer.
    pub output_key: String,
    /// Whether tokens are reported as they come.
    pub stream: bool,
    /// Whether those tokens are meant for the user.
    pub publish_reply: bool,
    /// Whether the run's attachments are sent.
    pub vision: bool,
    /// A classifier's choices. The list is empty for an `agent` or `llm` node.
    pub intents: Vec<Intent>,
}

/// One of a classifier's choices.
#[derive(Clone, Debug)]
pub struct Intent {
    /// The handle that the run leaves by when this intent is chosen.
    pub id: String,
    /// The intent's display name.
    pub name: String,
    /// When the model should choose this intent.
    pub description: String,
}

/// A search of a knowledge base.
#[derive(Clone, Debug)]
pub struct KnowledgeSearch {
    /// The knowledge base. An empty name means the project's only base.
    pub base: Reference,
    /// The most hits to return.
    pub top_k: Option<u32>,
    /// The lowest score that a hit may have.
    pub threshold: Option<f64>,
}

/// How a node in tool mode looks to a model.
#[derive(Clone, Debug, Default)]
pub struct ToolExposure {
    /// The tool's name.
    pub slug: Option<String>,
    /// When the model should use the tool.
    pub description: Option<String>,
    /// The arguments that the model sets, each with its description.
    pub parameters: Vec<(String, Option<String>)>,
}

/// An edge that gives a tool to an agent. A run never follows it.
pub(super) struct BindingEdge<'a> {
    pub source: NodeIndex,
    pub target: NodeIndex,
    pub location: Location<'a>,
}

pub(super) fn model_node(kind: &str, data: &Fields) -> Action {
    let is_agent = kind == "agent";
    let mode = data.name("config_mode");
    let named = data.reference("agent_ref").or(data.reference("agent_id"));
    let agent = named.filter(|_| is_agent && mode.as_deref() != Some("inline"));
    if agent.is_none() && mode.as_deref() == Some("existing") {
        data.location.error("this node names no agent", "add `agent_ref`, or set `config_mode` to `inline`");
    }
    let mut settings = AgentSettings::from_fields(data, mode.as_deref() != Some("existing"));
    if !is_agent {
        settings.memory.persists =
            Some(data.flag("memory") == Some(true) && settings.memory.persists != Some(false));
    }
    let (message_key, output_key) = match kind {
        "agent" => ("message", "agent_response"),
        "llm" => ("prompt", "llm_response"),
        _ => ("message", "intent"),
    };
    let intents = if kind == "intent_classifier" { intents(data) } else { Vec::new() };
    Action::Model(Box::new(ModelNode {
        agent,
        settings,
        message: data.template(message_key),
        output_key: data.target("output_key", output_key),
        stream: data.flag("stream").unwrap_or(false),
        publish_reply: data.flag("publish_reply").unwrap_or(true),
        vision: data.flag("vision").unwrap_or(intents.is_empty()),
        intents,
    }))
}

fn intents(data: &Fields) -> Vec<Intent> {
    let listed = data.objects("intents");
    if listed.len() < 2 {
        data.location.error("a classifier needs at least two intents", "add `intents`, each with an `id`");
    }
    let read = |(id, fields): (String, &Fields)| {
        let name = fields.name("name").unwrap_or_else(|| id.clone());
        let description = fields.name("description").unwrap_or_else(|| name.clone());
        fields.finish();
        Intent { id, name, description }
    };
    handle_ids(&listed).into_iter().zip(&listed).map(read).collect()
}

pub(super) fn rag_node(data: &Fields) -> Action {
    Action::Rag {
        search: KnowledgeSearch::read(data),
        query: data.template("query"),
        output_key: data.target("output_key", "rag_context"),
    }
}

pub(super) fn mcp_node(data: &Fields) -> Action {
    data.ignore(&["parameters_json"]);
    let Reference { name: server, pointer } = reference(data, &["mcp_server"], "name a server of tenon.toml");
    let name = match data.name("tool_name") {
        _ if server.is_empty() => String::new(),
        Some(tool) => format!("mcp:{server}:{tool}"),
        None => format!("mcp:{server}"),
    };
    let output_key = data.target("output_key", "mcp_result");
    Action::Tool {
        tool: Reference { name, pointer },
        parameters: parameters(data),
        output_key,
        shape: ResultShape::Server(server),
    }
}

impl KnowledgeSearch {
    pub(crate) fn read(fields: &Fields) -> Self {
        let named = fields.reference("knowledge_base_id").or(fields.reference("knowledge_base"));
        let top_k = fields.count("top_k");
        if top_k.is_some_and(|top_k| top_k > 100) {
            fields.error("top_k", "this is too many hits", "ask for at most 100");
        }
        let base = named.unwrap_or_else(|| Reference::at("", &fields.location));
        Self { base, top_k, threshold: fields.number_within("threshold", 0.0..=1.0) }
    }
}

impl ToolExposure {
    /// Reads a node's `tool_exposure`, if its `tool_mode` is on.
    pub(super) fn of_node(kind: &str, data: &Fields) -> Option<Self> {
        let (is_on, exposure) = (data.flag("tool_mode") == Some(true), data.get("tool_exposure"));
        let location = data.location.child("tool_exposure");
        if is_on && !matches!(kind, "agent" | "run_workflow") && crate::BUILT_IN_TYPES.contains(&kind) {
            let help = "use it on an `agent`, a `run_workflow`, or a custom node that is `toolable`";
            data.error("tool_mode", format!("a `{kind}` node has no tool mode"), help);
        }
        let exposure = is_on.then(|| Self::from_value(exposure))?;
        let is_name = |slug: &String| {
            !slug.starts_with(|c: char| c.is_ascii_digit())
                && slug.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if let Some(slug) = exposure.slug.as_ref().filter(|slug| !is_name(slug)) {
            location.child("slug").error(
                format!("`{slug}` cannot name a tool"),
                "use ASCII letters, digits and `_`, and no digit first",
            );
        }
        Some(exposure)
    }

    /// Reads Studio's `{slug, description, parameters: {NAME: {controlled_by, description}}}`.
    pub fn from_value(exposure: Option<&Value>) -> Self {
        let exposure = exposure.unwrap_or(&Value::Null);
        let text =
            |value: &Value| value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
        let parameters = exposure["parameters"].as_object().into_iter().flatten();
        let callers = parameters
            .filter(|(_, parameter)| parameter["controlled_by"].as_str().is_none_or(|who| who == "caller"));
        Self {
            slug: text(&exposure["slug"]),
            description: text(&exposure["description"]),
            parameters: callers
                .map(|(name, parameter)| (name.clone(), text(&parameter["description"])))
                .collect(),
        }
    }
}

/// Checks each edge, and adds its source to its agent's tools.
pub(super) fn bind(nodes: &mut [Node], edges: &[BindingEdge]) {
    let mut slugs = HashSet::new();
    for BindingEdge { source, target, location } in edges {
        let (tool, agent) = (&nodes[*source], &nodes[*target]);
        let slug = tool.exposure.as_ref().and_then(|exposure| exposure.slug.clone());
        if agent.kind != "agent" {
            location.error(
                format!("`{}` is not an agent, so it takes no tools", agent.id),
                "bind the tool to an agent",
            );
        } else if tool.exposure.is_none() && !matches!(tool.action, Action::Tool { .. }) {
            location.error(
                format!("`{}` is not a tool", tool.id),
                "bind a `tool` node, an `mcp` node, or one with `tool_mode` on",
            );
        } else if let Some(slug) = slug.filter(|slug| !slugs.insert((*target, slug.clone()))) {
            location
                .error(format!("`{}` already has a tool `{slug}`", agent.id), "change `tool_exposure.slug`");
        } else {
            let binding = crate::Binding::of(Reference::at(format!("node:{}", tool.id), location));
            if let Action::Model(model) = &mut nodes[*target].action {
                model.settings.bindings.push(binding);
            }
        }
    }
}

/// The nodes that agents have as tools, by an edge or by a `node:` ref.
pub(super) fn bound(nodes: &[Node]) -> HashSet<NodeIndex> {
    let bindings = nodes.iter().flat_map(|node| {
        if let Action::Model(model) = &node.action { &model.settings.bindings[..] } else { &[] }
    });
    let ids: HashSet<_> =
        bindings.filter_map(|binding| binding.reference.name.strip_prefix("node:")).collect();
    (0..nodes.len())
        .filter(|index| ids.contains(nodes[*index].id.as_str()) || nodes[*index].exposure.is_some())
        .collect()
}
