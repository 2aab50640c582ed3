//! Validates a plugin's manifest and converts it to the host's types.

use std::collections::HashSet;

use serde::de::DeserializeOwned;
use tenon_base::Fault;
use tenon_graph::{Manifest, NodeSpec, ToolSpec, is_control_or_bidi};

use crate::bindings::guest;
use crate::load::load_error;

pub(crate) fn read(manifest: guest::Manifest) -> Result<Manifest, Fault> {
    check_names(manifest.tools.iter().map(|tool| &tool.name))?;
    check_names(manifest.nodes.iter().map(|node| &node.name))?;
    Ok(Manifest {
        needs: json(&manifest.needs, &manifest.name)?,
        tools: manifest.tools.into_iter().map(tool).collect::<Result<_, _>>()?,
        nodes: manifest.nodes.into_iter().map(node).collect::<Result<_, _>>()?,
        name: manifest.name,
        version: manifest.version,
        description: manifest.description,
    })
}

fn tool(tool: guest::Tool) -> Result<ToolSpec, Fault> {
    let input_schema = json(&tool.input_schema, &tool.name)?;
    let require_approval = requires_approval(&tool.extra, &tool.name)?;
    let declared =
        json::<serde_json::Value>(&tool.extra, &tool.name)?.get("output_schema").map(ToString::to_string);
    let output_schema = declared.map_or(Ok(None), |schema| json(&schema, &tool.name))?;
    Ok(ToolSpec {
        name: tool.name,
        description: tool.description,
        input_schema,
        output_schema,
        idempotent: tool.idempotent,
        require_approval,
    })
}

fn node(node: guest::Node) -> Result<NodeSpec, Fault> {
    Ok(NodeSpec {
        config_schema: json(&node.config_schema, &node.name)?,
        tool_exposure: node.tool_exposure.map(|exposure| json(&exposure, &node.name)).transpose()?,
        require_approval: requires_approval(&node.extra, &node.name)?,
        handles: if node.handles.is_empty() { vec!["default".to_owned()] } else { node.handles },
        name: node.name,
        description: node.description,
        label: node.label,
        icon: node.icon,
        category: node.category,
        toolable: node.toolable,
        idempotent: node.idempotent,
    })
}

fn requires_approval(extra: &str, owner: &str) -> Result<bool, Fault> {
    Ok(json::<serde_json::Value>(extra, owner)?["require_approval"] == true)
}

fn check_names<'a>(mut names: impl Iterator<Item = &'a String>) -> Result<(), Fault> {
    let mut seen = HashSet::new();
    let is_malformed =
        |name: &str| name.is_empty() || name.contains('/') || name.contains(is_control_or_bidi);
    let rule = "a name must be unique, not empty, and without `/` or control characters";
    let wrong = names.find(|name| is_malformed(name) || !seen.insert(*name));
    wrong.map_or(Ok(()), |name| Err(invalid(name, rule)))
}

fn json<T: DeserializeOwned>(text: &str, owner: &str) -> Result<T, Fault> {
    serde_json::from_str(text).map_err(|error| invalid(owner, error))
}

fn invalid(owner: &str, cause: impl std::fmt::Display) -> Fault {
    load_error(format_args!("the component's description of `{owner}` is wrong: {cause}"), "build it again")
}
