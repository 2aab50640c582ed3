//! The changes that a variant makes to definitions.

use serde_json::{Map, Value};
use tenon_graph::{suggest, text_of};

/// Applies a JSON Merge Patch. A list of objects, such as `nodes`, may also be patched by their ids.
pub(super) fn apply(target: &mut Value, patch: &Value) -> Result<(), (String, String)> {
    let Value::Object(changes) = patch else {
        *target = patch.clone();
        return Ok(());
    };
    if let Value::Array(items) = target {
        for (id, change) in changes {
            let Some(position) = items.iter().position(|item| text_of(&item["id"]) == id.as_str()) else {
                let ids = items.iter().filter_map(|item| item["id"].as_str());
                return Err((format!("nothing in the list has the id `{id}`"), suggest(id, ids)));
            };
            apply(&mut items[position], change)?;
        }
        return Ok(());
    }
    let mut members = if let Value::Object(members) = target.take() { members } else { Map::new() };
    for (key, change) in changes {
        match change {
            Value::Null => _ = members.shift_remove(key),
            _ => apply(members.entry(key).or_insert(Value::Null), change)?,
        }
    }
    *target = members.into();
    Ok(())
}
