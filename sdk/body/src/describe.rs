//! The manifest, from the JSON that Tenon made of the body's definition.

use tenon_sdk::Value;
use tenon_sdk::export::{Manifest, NodeDescription, ToolDescription};

pub fn manifest(manifest: &Value) -> Manifest {
    Manifest {
        name: text(&manifest["name"]),
        version: text(&manifest["version"]),
        description: text(&manifest["description"]),
        tools: list(&manifest["tools"], tool),
        nodes: list(&manifest["nodes"], node),
        needs: text(&manifest["needs"]),
        extra: text(&manifest["extra"]),
    }
}

fn tool(tool: &Value) -> ToolDescription {
    ToolDescription {
        name: text(&tool["name"]),
        description: text(&tool["description"]),
        input_schema: text(&tool["inputSchema"]),
        idempotent: tool["idempotent"] == true,
        extra: text(&tool["extra"]),
    }
}

fn node(node: &Value) -> NodeDescription {
    NodeDescription {
        name: text(&node["name"]),
        description: text(&node["description"]),
        label: text(&node["label"]),
        icon: text(&node["icon"]),
        category: text(&node["category"]),
        handles: list(&node["handles"], text),
        config_schema: text(&node["configSchema"]),
        toolable: node["toolable"] == true,
        tool_exposure: node["toolExposure"].as_str().map(Into::into),
        idempotent: node["idempotent"] == true,
        extra: text(&node["extra"]),
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn list<T>(value: &Value, read: fn(&Value) -> T) -> Vec<T> {
    value.as_array().into_iter().flatten().map(read).collect()
}
