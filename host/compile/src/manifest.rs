//! The manifest of a body's component.

use serde_json::{Value, json};
use tenon_graph::Manifest;

/// The manifest as `describe` returns it, with the WIT record's names in camel case.
pub(crate) fn wit_manifest(manifest: &Manifest) -> Value {
    let tools = manifest.tools.iter().map(|tool| {
        json!({
            "name": tool.name,
            "description": tool.description,
            "inputSchema": json!(tool.input_schema).to_string(),
            "idempotent": tool.idempotent,
            "extra": json!({ "require_approval": tool.require_approval, "output_schema": tool.output_schema }).to_string(),
        })
    });
    let nodes = manifest.nodes.iter().map(|node| {
        json!({
            "name": node.name,
            "description": node.description,
            "label": node.label,
            "icon": node.icon,
            "category": node.category,
            "handles": node.handles,
            "configSchema": json!(node.config_schema).to_string(),
            "toolable": node.toolable,
            "toolExposure": node.tool_exposure.as_ref().map(ToString::to_string),
            "idempotent": node.idempotent,
            "extra": json!({ "require_approval": node.require_approval }).to_string(),
        })
    });
    json!({
        "name": manifest.name,
        "version": manifest.version,
        "description": manifest.description,
        "tools": tools.collect::<Vec<_>>(),
        "nodes": nodes.collect::<Vec<_>>(),
        "needs": manifest.needs.to_string(),
        "extra": "{}",
    })
}
