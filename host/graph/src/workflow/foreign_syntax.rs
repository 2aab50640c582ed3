//! Warns of paths and placeholders in other programs' syntax, which Tenon would read as plain text.

use serde_json::Value;

use crate::fields::Fields;
use crate::template::is_path_char;

const PATH_FIELDS: [&str; 6] = ["state_key", "key", "from_key", "append_from_key", "items", "output_key"];
const BY_POSITION: &str = "write a position as in `list.0`";

/// Warns of the first such mistake in each field of a node's `data`.
pub(super) fn report(data: &Fields) {
    for (key, value) in data.entries() {
        if let Some((message, help)) = first_mistake(key, value) {
            data.location.child(key).warn(message, help);
        }
    }
}

fn first_mistake(key: &str, value: &Value) -> Option<(&'static str, &'static str)> {
    match value {
        Value::String(path) if PATH_FIELDS.contains(&key) && has_position(path) => {
            Some(("the brackets in a path here are part of a key", BY_POSITION))
        }
        Value::String(text) => Some(match text.split("{{").skip(1).find_map(after_path)? {
            '[' => ("a placeholder with brackets stays as text", BY_POSITION),
            _ => ("a placeholder takes no filter, and so stays as text", "compute in a custom node"),
        }),
        Value::Array(list) => list.iter().find_map(|item| first_mistake("", item)),
        Value::Object(object) => object.iter().find_map(|(key, value)| first_mistake(key, value)),
        _ => None,
    }
}

/// The `[` or `|` that follows the path at the start of a placeholder, if there is one.
fn after_path(opened: &str) -> Option<char> {
    let inside = opened.split_once("}}")?.0.trim_start();
    let rest = inside.trim_start_matches(is_path_char);
    rest.trim_start().chars().next().filter(|next| rest.len() < inside.len() && matches!(next, '[' | '|'))
}

fn has_position(path: &str) -> bool {
    path.split('[').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}
