//! Warns of misspelt keywords, which JSON Schema would silently ignore.

use jsonschema::Draft;
use serde_json::{Map, Value};

use super::EXAMPLE;
use crate::Location;
use crate::problem::closest;

const ANNOTATIONS: [&str; 5] = ["title", "description", "default", "examples", "deprecated"];
const STRUCTURE: [&str; 5] = ["properties", "$ref", "allOf", "anyOf", "oneOf"];
/// The common keywords whose misspelling would let invalid input through.
const CONSTRAINTS: [&str; 13] = [
    "required",
    "properties",
    "additionalProperties",
    "type",
    "enum",
    "pattern",
    "items",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

pub(super) fn report(source: &Value, location: &Location) {
    let bare = source.as_object().and_then(bare_field);
    let (key, help) = match (bare, misspelling(source)) {
        (Some(field), _) => (field.as_str(), format!("list the fields under `properties`, as in {EXAMPLE}")),
        (None, Some((key, meant))) => (key, format!("did you mean `{meant}`?")),
        (None, None) => return,
    };
    location.warn(format!("`{key}` means nothing in JSON Schema, so it is not checked"), help);
}

/// The first field of a schema that lists its fields without `properties`, and so accepts anything.
fn bare_field(schema: &Map<String, Value>) -> Option<&String> {
    let is_bare = schema.get("type").is_none_or(|kind| kind == "object")
        && !STRUCTURE.iter().any(|key| schema.contains_key(*key));
    schema.keys().find(|key| is_bare && !is_keyword(key))
}

/// The first misspelt keyword in this schema or its subschemas, and the keyword that was meant.
fn misspelling(schema: &Value) -> Option<(&str, &'static str)> {
    let mut unknown = schema.as_object()?.keys().filter(|key| !is_keyword(key));
    let properties = schema["properties"].as_object().into_iter().flat_map(Map::values);
    let own = unknown.find_map(|key| Some((key.as_str(), closest(key, &CONSTRAINTS)?)));
    own.or_else(|| properties.chain(schema.get("items")).find_map(misspelling))
}

fn is_keyword(key: &str) -> bool {
    Draft::Draft202012.is_known_keyword(key)
        || ANNOTATIONS.contains(&key)
        || key.starts_with('$')
        || key.starts_with("x-")
}
