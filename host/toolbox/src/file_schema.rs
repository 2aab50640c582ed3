//! Arguments with `format: file`. A model gives a file's name, and the tool gets the file's entry.

use serde_json::{Value, json};

const HINT: &str = "The name of a file in this conversation.";

/// Changes a tool's schema so that it asks for names in place of entries.
pub(crate) fn ask_for_names(schema: &mut Value) {
    if is_file(schema) {
        let own = schema["description"].as_str().map(|text| format!("{text}\n")).unwrap_or_default();
        *schema = json!({ "type": "string", "description": own + HINT });
    }
    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("items", inner) => ask_for_names(inner),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(ask_for_names),
            ("anyOf" | "oneOf", Value::Array(choices)) => choices.iter_mut().for_each(ask_for_names),
            _ => {}
        }
    }
}

/// Whether a schema is that of a file entry. A string with this format is a path or a name for the tool
/// itself to interpret.
pub fn is_file(schema: &Value) -> bool {
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    schema["format"] == "file" && types.iter().any(|name| name == "object")
}
