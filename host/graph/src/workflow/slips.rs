//! Paths and placeholders in other programs' syntax, which would be taken as plain keys and text.

use serde_json::Value;

use crate::Spot;
use crate::template::is_path_char;

const PATH_FIELDS: [&str; 6] = ["state_key", "key", "from_key", "append_from_key", "items", "output_key"];
const BY_POSITION: &str = "write a position as in `list.0`";

/// Warns of those in a node's `data`.
pub(super) fn report(data: &Value, spot: &Spot) {
    match data {
        Value::String(text) => match text.split("{{").skip(1).find_map(after_path) {
            Some('[') => spot.warn("a placeholder takes no brackets, so this one stays as text", BY_POSITION),
            Some(_) => spot
                .warn("a placeholder takes no filter, so this one stays as text", "compute in a custom node"),
            None => {}
        },
        Value::Array(list) => {
            list.iter().enumerate().for_each(|(index, item)| report(item, &spot.child(index)))
        }
        Value::Object(object) => {
            for (key, value) in object {
                match value.as_str() {
                    Some(path) if PATH_FIELDS.contains(&key.as_str()) && has_position(path) => {
                        spot.child(key)
                            .warn(format!("the brackets in `{path}` are part of a key"), BY_POSITION);
                    }
                    Some(text) if !text.contains("{{") => {}
                    _ => report(value, &spot.child(key)),
                }
            }
        }
        _ => {}
    }
}

/// The bracket or the bar that follows the path with which a placeholder begins.
fn after_path(opened: &str) -> Option<char> {
    let inside = opened.split_once("}}")?.0.trim_start();
    let rest = inside.trim_start_matches(is_path_char);
    rest.trim_start().chars().next().filter(|next| rest.len() < inside.len() && matches!(next, '[' | '|'))
}

fn has_position(path: &str) -> bool {
    path.split('[').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}
