//! Writes JSON values as YAML that a person can edit.

use serde_json::Value;

const MAX_INLINE_BYTES: usize = 100;

/// The value as a document, or `None` if it has the key `<<`, which YAML would merge into its object.
pub(crate) fn to_yaml(value: &Value) -> Option<String> {
    (!has_merge_key(value)).then(|| lines(value, true).into_iter().map(|line| line + "\n").collect())
}

fn has_merge_key(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.contains_key("<<") || members.values().any(has_merge_key),
        Value::Array(items) => items.iter().any(has_merge_key),
        _ => false,
    }
}

fn lines(value: &Value, is_top: bool) -> Vec<String> {
    let indented = |first: &'static str, inner: Vec<String>| {
        (0..).zip(inner).map(move |(index, line)| format!("{}{line}", if index == 0 { first } else { "  " }))
    };
    match value {
        Value::Object(members) if is_block(value) || (is_top && !members.is_empty()) => {
            let member = |(key, inner): (&String, &Value)| match is_block(inner) {
                true => [format!("{}:", text(key))]
                    .into_iter()
                    .chain(indented("  ", lines(inner, false)))
                    .collect(),
                false => vec![format!("{}: {}", text(key), inline(inner))],
            };
            members.iter().flat_map(member).collect()
        }
        Value::Array(items) if is_block(value) => {
            items.iter().flat_map(|item| indented("- ", lines(item, false))).collect()
        }
        _ => vec![inline(value)],
    }
}

fn is_block(value: &Value) -> bool {
    (value.is_object() || value.is_array()) && inline(value).len() > MAX_INLINE_BYTES
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(string) => text(string),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", ")),
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| format!("{}: {}", text(key), inline(value)));
            format!("{{{}}}", Vec::from_iter(members).join(", "))
        }
        _ => value.to_string(),
    }
}

/// Only a word that can be nothing but text goes without quotes.
fn text(text: &str) -> String {
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '$')
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "_-$".contains(character))
        && !["true", "false", "null", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    if is_word {
        return text.to_owned();
    }
    let escape = |character: char| match character {
        '\u{7f}'..='\u{a0}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(character))
        }
        _ => character.to_string(),
    };
    Value::from(text).to_string().chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenon_graph::Document;

    use super::*;
    use crate::pattern::tests::any_value;

    #[test]
    fn a_value_reads_back_as_it_was() {
        let mut random = fastrand::Rng::with_seed(24);
        for _ in 0..2000 {
            let value = json!({ "top": any_value(&mut random, 5) });
            let Some(text) = to_yaml(&value) else {
                assert!(value.to_string().contains("\"<<\":"));
                continue;
            };
            assert_eq!(Document::parse("a.yaml", &text).map(|it| it.value().clone()), Ok(value), "{text}");
        }
    }
}
