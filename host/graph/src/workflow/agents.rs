//! Studio's rules for AI nodes, and for the edges that hand tools to an agent.

use std::collections::HashSet;

use super::action::handle_ids;
use super::{Action, Node, NodeIndex};
use crate::Spot;
use crate::fields::Fields;

/// An edge that carries no control.
pub(super) struct Binding<'a> {
    pub source: NodeIndex,
    pub target: NodeIndex,
    pub spot: Spot<'a>,
}

pub(super) fn read(kind: &str, data: &Fields) -> Action {
    let mut handles = vec!["default".to_owned()];
    match kind {
        "intent_classifier" => {
            handles = handle_ids(&data.objects("intents"));
            if handles.len() < 2 {
                data.spot
                    .error("a classifier needs at least two intents", "add `intents`, each with an `id`");
            }
        }
        "agent" if data.name("agent_ref").or(data.name("agent_id")).is_none() => {
            if data.name("config_mode").as_deref() == Some("existing") {
                data.spot
                    .error("this node names no agent", "add `agent_ref`, or set `config_mode` to `inline`");
            }
        }
        _ => {}
    }
    data.spot.error(
        format!("this version cannot run `{kind}` nodes"),
        "call the service from a tool or a custom node, with `fetch` and an `http` grant",
    );
    Action::ForAgents { handles }
}

/// The name by which an agent calls this node, if it is in tool mode.
pub(super) fn tool_slug(kind: &str, data: &Fields) -> Option<String> {
    if !matches!(kind, "agent" | "run_workflow") || data.flag("tool_mode") != Some(true) {
        return None;
    }
    let exposure = data.object("tool_exposure");
    let slug =
        exposure.name("slug").unwrap_or_else(|| if kind == "agent" { "call_agent" } else { kind }.to_owned());
    if slug.starts_with(|c: char| c.is_ascii_digit())
        || !slug.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        let help = "use ASCII letters, digits and `_`, and no digit first";
        exposure.spot.child("slug").error(format!("`{slug}` cannot name a tool"), help);
    }
    Some(slug)
}

/// `slugs` holds [`tool_slug`] of each node.
pub(super) fn check_bindings(nodes: &[Node], slugs: &[Option<String>], bindings: &[Binding]) {
    let mut offered = HashSet::new();
    for Binding { source, target, spot } in bindings {
        let (tool, agent) = (&nodes[*source], &nodes[*target]);
        if agent.kind != "agent" {
            spot.error(
                format!("`{}` is not an agent, so it takes no tools", agent.id),
                "bind the tool to an agent",
            );
        }
        match &slugs[*source] {
            Some(slug) if !offered.insert((target, slug)) => {
                spot.error(
                    format!("`{}` already has a tool `{slug}`", agent.id),
                    "change `tool_exposure.slug`",
                );
            }
            None if !matches!(tool.kind.as_str(), "tool" | "mcp") => spot.error(
                format!("`{}` is not a tool", tool.id),
                "bind a `tool` node, an `mcp` node, or one with `tool_mode` on",
            ),
            _ => {}
        }
    }
}
