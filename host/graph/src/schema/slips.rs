//! Mistakes that JSON Schema lets pass, since it ignores the keywords that it does not know.

use jsonschema::Draft;
use serde_json::{Map, Value};

use super::EXAMPLE;
use crate::Spot;
use crate::problem::closest;

const ANNOTATIONS: [&str; 5] = ["title", "description", "default", "examples", "deprecated"];
const STRUCTURE: [&str; 5] = ["properties", "$ref", "allOf", "anyOf", "oneOf"];
/// The keywords that people type, and whose loss lets more input through.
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

pub(super) fn report(source: &Value, spot: &Spot) {
    let Some(schema) = source.as_object() else { return };
    match bare_field(schema) {
        Some(field) => {
            warn_unchecked(spot, field, format!("list the fields under `properties`, as in {EXAMPLE}"))
        }
        None => report_misspellings(schema, spot),
    }
}

/// A field of a schema that is only a map of fields, and so accepts anything.
fn bare_field(schema: &Map<String, Value>) -> Option<&String> {
    let is_bare = schema.get("type").is_none_or(|kind| kind == "object")
        && !STRUCTURE.iter().any(|key| schema.contains_key(*key));
    schema.keys().find(|key| is_bare && !is_keyword(key))
}

fn report_misspellings(schema: &Map<String, Value>, spot: &Spot) {
    for key in schema.keys().filter(|key| !is_keyword(key)) {
        if let Some(meant) = closest(key, &CONSTRAINTS) {
            warn_unchecked(&spot.child(key), key, format!("did you mean `{meant}`?"));
        }
    }
    if let Some(Value::Object(items)) = schema.get("items") {
        report_misspellings(items, &spot.child("items"));
    }
    for (name, property) in schema.get("properties").and_then(Value::as_object).into_iter().flatten() {
        if let Value::Object(property) = property {
            report_misspellings(property, &spot.child("properties").child(name));
        }
    }
}

fn is_keyword(key: &str) -> bool {
    Draft::Draft202012.is_known_keyword(key)
        || ANNOTATIONS.contains(&key)
        || key.starts_with('$')
        || key.starts_with("x-")
}

fn warn_unchecked(spot: &Spot, key: &str, help: String) {
    spot.warn(format!("`{key}` means nothing in JSON Schema, so it is not checked"), help);
}
