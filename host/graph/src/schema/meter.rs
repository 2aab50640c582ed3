//! Rewrites a schema so that the validator burns fuel before each reference that it follows.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::analysis::{REFERENCES, SchemaAnalysis, UNEVALUATED};

pub(super) const KEYWORD: &str = "x-tenon-fuel";
/// The keywords whose values are data, in which `$ref` is a key like any other.
const DATA: [&str; 4] = ["enum", "const", "default", "examples"];
/// The keywords whose own keys are the author's names, and so may be `enum` or `default`.
const NAMED_SCHEMAS: [&str; 6] =
    ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];
/// The keywords that, like references, apply another schema to the same value.
const COMBINATORS: [&str; 7] = ["allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas"];
const MAX_LINKS: usize = 128;

/// Puts [`KEYWORD`] before each reference, and returns whether there was any.
pub(super) fn insert(schema: &mut Value, analysis: &SchemaAnalysis) -> bool {
    // A reference can point into data and use it as a schema, so such data must burn fuel too.
    let may_be_entered = |keyword: &&str| {
        let passes = |reference: &String| {
            percent_decode_str(reference).decode_utf8_lossy().split('/').any(|segment| segment == *keyword)
        };
        analysis.references.iter().any(passes)
    };
    let data: Vec<_> = DATA.into_iter().filter(|keyword| !may_be_entered(keyword)).collect();
    insert_within(schema, &data, false)
}

fn insert_within(part: &mut Value, data: &[&str], has_names: bool) -> bool {
    let object = match part {
        Value::Array(list) => {
            return list.iter_mut().fold(false, |has_any, item| insert_within(item, data, false) | has_any);
        }
        Value::Object(object) => object,
        _ => return false,
    };
    let mut has_any = false;
    for (key, member) in object.iter_mut().filter(|(key, _)| has_names || !data.contains(&key.as_str())) {
        has_any |= insert_within(member, data, !has_names && NAMED_SCHEMAS.contains(&key.as_str()));
    }
    for key in REFERENCES {
        if object.get(key).is_some_and(Value::is_string) {
            let reference = object.shift_remove(key);
            if let Value::Array(all) = object.entry("allOf").or_insert_with(|| json!([])) {
                all.extend([json!({ KEYWORD: reference }), json!({ key: reference })]);
            }
            has_any = true;
        }
    }
    has_any
}

/// Rewrites a message that quotes a metered schema, so that it quotes what the author wrote.
pub(super) fn strip_from_message(message: String, metered: &Value) -> String {
    if !message.contains(KEYWORD) {
        return message;
    }
    let mut written = metered.clone();
    remove(&mut written);
    message.replace(&metered.to_string(), &written.to_string())
}

fn remove(part: &mut Value) {
    match part {
        Value::Array(list) => list.iter_mut().for_each(remove),
        Value::Object(object) => {
            object.values_mut().for_each(remove);
            let Some(Value::Array(all)) = object.get_mut("allOf") else { return };
            let Some(first) = all.iter().position(|part| part.get(KEYWORD).is_some()) else { return };
            let added = all.split_off(first);
            if first == 0 {
                object.shift_remove("allOf");
            }
            let entries = added.iter().filter_map(Value::as_object).flatten();
            let references = entries.filter(|(key, _)| *key != KEYWORD);
            object.extend(references.map(|(key, reference)| (key.clone(), reference.clone())));
        }
        _ => {}
    }
}

/// Limits the references that `unevaluated…` makes the validator follow as it compiles, with no fuel.
pub(super) fn check_links(metered: &Value) -> Result<(), String> {
    let links = count_keys(metered, &REFERENCES) + count_keys(metered, &COMBINATORS);
    if links <= MAX_LINKS || count_keys(metered, &UNEVALUATED) == 0 {
        return Ok(());
    }
    Err("it has too many references and combinators for `unevaluatedProperties` or `unevaluatedItems`".into())
}

fn count_keys(schema: &Value, keys: &[&str]) -> usize {
    match schema {
        Value::Array(list) => list.iter().map(|item| count_keys(item, keys)).sum(),
        Value::Object(object) => object
            .iter()
            .map(|(key, member)| usize::from(keys.contains(&key.as_str())) + count_keys(member, keys))
            .sum(),
        _ => 0,
    }
}
