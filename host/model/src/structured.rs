//! Reading a model's answer as JSON that fits a schema.

use serde_json::Value;
use tenon_graph::Schema;

/// The error is worded for the model and for people alike.
pub fn read_structured(text: &str, schema: &Schema) -> Result<Value, String> {
    tenon_graph::check_json_keys(text.as_bytes()).map_err(|fault| fault.to_string())?;
    let mut value = serde_json::from_str(text)
        .or_else(|cause| embedded(text, schema)?.ok_or_else(|| format!("the answer is not JSON: {cause}")))?;
    schema.repair(&mut value);
    tenon_graph::check_depth(&value, 1)
        .and_then(|()| schema.validate(&mut value, "the answer"))
        .map_err(|fault| fault.to_string())?;
    Ok(value)
}

/// Where a provider cannot enforce the schema, models put their JSON after their thoughts, in a
/// code fence or in prose.
fn embedded(text: &str, schema: &Schema) -> Result<Option<Value>, String> {
    let is_thought = |before: &str| before.trim_start().starts_with("<think>") || !before.contains("```");
    let said =
        text.split_once("</think>").filter(|(before, _)| is_thought(before)).map_or(text, |(_, said)| said);
    if let Some((_, fenced)) = said.split_once("```") {
        return Ok(values_in(fenced).next());
    }
    let wants_object = schema.source()["type"] == "object" || schema.fields().next().is_some();
    let mut candidates = values_in(said).filter(|value| value.is_object() || !wants_object);
    let first = candidates.next();
    if candidates.any(|other| Some(other) != first) {
        return Err("the answer holds several JSON values, where only the final one is wanted".to_owned());
    }
    Ok(first)
}

/// Past a broken value nothing is taken, since it might be a part of that one.
fn values_in(mut text: &str) -> impl Iterator<Item = Value> {
    std::iter::from_fn(move || {
        text = &text[text.find(['{', '['])?..];
        let mut values = serde_json::Deserializer::from_str(text).into_iter();
        let value = values.next()?.ok()?;
        text = &text[values.byte_offset()..];
        Some(value)
    })
}
