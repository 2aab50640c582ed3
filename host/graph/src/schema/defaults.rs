//! Fills in a schema's defaults, and reports defaults that the schema itself would refuse.

use std::time::Instant;

use jsonschema::ValidationError;
use serde_json::{Value, json};

use super::{Checker, MAX_EARLY_CHECKING};
use crate::Location;
use crate::problem::child_pointer;

/// A default of null only says that the field may be left out.
fn default_of(schema: &Value) -> Option<&Value> {
    schema.get("default").filter(|default| !default.is_null())
}

/// Fills in missing fields. A default gets its own nested defaults too, so a second pass adds nothing.
pub(super) fn fill(schema: &Value, value: &mut Value) {
    let (Some(Value::Object(properties)), Value::Object(object)) = (schema.get("properties"), value) else {
        return;
    };
    for (name, property) in properties {
        match (object.get_mut(name), default_of(property)) {
            (Some(member), _) => fill(property, member),
            (None, Some(default)) => fill(property, object.entry(name).or_insert(default.clone())),
            (None, None) => {}
        }
    }
}

/// Reports each default that does not fit the schema of its own field.
pub(super) fn report(source: &Value, checker: &Checker, location: &Location) {
    visit(source, &mut Vec::new(), checker, location);
}

/// `path` leads from the whole value to the part that `schema` describes. `None` enters a list.
fn visit<'a>(schema: &'a Value, path: &mut Vec<Option<&'a str>>, checker: &Checker, location: &Location) {
    if let Some(default) = default_of(schema).filter(|_| !path.is_empty()) {
        check(default, path, checker, location);
    }
    let properties = schema["properties"].as_object().into_iter().flatten();
    let items = schema.get("items").filter(|items| items.is_object() && schema.get("prefixItems").is_none());
    let parts =
        properties.map(|(name, part)| (Some(name.as_str()), part)).chain(items.map(|part| (None, part)));
    for (step, part) in parts {
        path.push(step);
        visit(part, path, checker, location);
        path.pop();
    }
}

fn check(default: &Value, path: &[Option<&str>], checker: &Checker, location: &Location) {
    let (checking, began) = (&location.schema_costs().checking, Instant::now());
    if checking.get() > MAX_EARLY_CHECKING {
        return;
    }
    let alone = path.iter().rev().fold(default.clone(), |inner, step| match step {
        Some(name) => json!({ *name: inner }),
        None => json!([inner]),
    });
    let keys: Vec<_> =
        path.iter().flat_map(|step| step.map_or(vec!["items"], |name| vec!["properties", name])).collect();
    let pointer = keys.iter().fold(String::new(), |pointer, key| child_pointer(&pointer, key)) + "/";
    let is_own = |error: &ValidationError| error.evaluation_path().as_str().starts_with(&pointer);
    for mismatch in checker.mismatches(&alone, 1, is_own) {
        keys.iter()
            .fold(location.clone(), |location, key| location.child(key))
            .child("default")
            .error_unless_stored(
                format!("this default does not fit its schema: {mismatch}"),
                "change the default, or remove it",
            );
    }
    checking.set(checking.get() + began.elapsed());
}
