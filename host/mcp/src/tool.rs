//! Tools, their arguments and their results, between MCP's types and plain JSON.

use rmcp::model::{CallToolResult, Tool};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tenon_access::Masker;
use tenon_graph::Schema;

/// A tool that a server offers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct McpTool {
    /// The server's own name for the tool.
    pub name: String,
    /// The tool's description, which is empty if the server gives none.
    pub description: String,
    /// A JSON Schema of the tool's arguments.
    pub input_schema: Value,
    /// A JSON Schema of the tool's structured result, if the server gives one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
}

impl McpTool {
    pub(crate) fn new(tool: Tool, masker: &Masker) -> Self {
        Self {
            name: masker.text(&*tool.name),
            description: masker.text(tool.description.as_deref().unwrap_or_default()),
            input_schema: masked(Value::Object((*tool.input_schema).clone()), masker),
            output_schema: tool.output_schema.map(|schema| masked(Value::Object((*schema).clone()), masker)),
        }
    }

    /// Removes null arguments. Models and missing state give null for an omitted option, and most servers
    /// refuse that. A null stays if the schema requires the argument or lets it be null.
    pub(crate) fn drop_optional_nulls(&self, arguments: &mut Map<String, Value>) {
        let is_declared = |name: &str| self.input_schema["properties"].get(name).is_some();
        let nulls = arguments.iter().filter(|(name, value)| value.is_null() && is_declared(name));
        let mut allowed: Value = nulls.map(|(name, _)| (name.clone(), Value::Null)).collect();
        if allowed != json!({}) {
            Schema::unchecked(self.input_schema.clone()).repair(&mut allowed);
        }
        let required = self.input_schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        arguments.retain(|name, value| {
            !value.is_null()
                || allowed.get(name).is_some()
                || required.iter().any(|required| required == name)
        });
    }
}

/// The value of a result, or the text of one that reports an error.
pub(crate) fn outcome(result: CallToolResult, masker: &Masker) -> Result<Value, String> {
    let texts: Vec<_> = result.content.iter().filter_map(|block| Some(&*block.as_text()?.text)).collect();
    let structured = result.structured_content.filter(|structured| !structured.is_null());
    if result.is_error == Some(true) {
        let text = texts.join("\n");
        return Err(masker.text(match structured {
            _ if !text.trim().is_empty() => text,
            Some(structured) => structured.to_string(),
            None => "the tool failed and gave no reason".to_owned(),
        }));
    }
    let value = match structured {
        Some(structured) => with_files(structured, json!(result.content)),
        None if texts.len() == result.content.len() => texts.join("\n").into(),
        None => json!(result.content),
    };
    Ok(masked(value, masker))
}

/// Adds the blocks that hold files to structured content, under `files`, unless it repeats them itself.
fn with_files(mut structured: Value, mut blocks: Value) -> Value {
    let (Some(blocks), true) = (blocks.as_array_mut(), structured.is_object()) else { return structured };
    blocks.retain(|block| block["type"] != "text");
    let text = if blocks.is_empty() { String::new() } else { structured.to_string() };
    let data_of = |block: &Value| block.get("data").or(block["resource"].get("blob")).map(Value::to_string);
    blocks.retain(|block| data_of(block).is_some_and(|data| !text.contains(&data)));
    if !blocks.is_empty() && structured.get("files").is_none() {
        structured["files"] = std::mem::take(blocks).into();
    }
    structured
}

/// Masks each piece on its own, since masking JSON text could leave it invalid.
fn masked(value: Value, masker: &Masker) -> Value {
    match value {
        Value::String(text) => masker.text(text).into(),
        Value::Array(items) => items.into_iter().map(|item| masked(item, masker)).collect(),
        Value::Object(members) => {
            members.into_iter().map(|(key, value)| (masker.text(key), masked(value, masker))).collect()
        }
        Value::Number(number) => {
            let digits = number.to_string();
            let text = masker.text(digits.as_str());
            if text == digits { number.into() } else { text.into() }
        }
        Value::Null | Value::Bool(_) => value,
    }
}
