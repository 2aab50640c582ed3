//! Reading a model's answer as JSON that fits a schema.

use serde_json::Value;
use tenon_graph::Schema;

/// The error is worded for the model and for people alike.
pub(super) fn read(text: &str, schema: &Schema) -> Result<Value, String> {
    // Where a provider cannot enforce the schema, models wrap their JSON in prose or a code fence.
    let wrapped = || {
        let fenced = text.split_once("```").map_or(text, |(_, inside)| inside);
        serde_json::Deserializer::from_str(&fenced[fenced.find(['{', '['])?..]).into_iter().next()?.ok()
    };
    let mut value = serde_json::from_str(text)
        .or_else(|cause| wrapped().ok_or_else(|| format!("the answer is not JSON: {cause}")))?;
    tenon_graph::check_depth(&value, 1)
        .and_then(|()| schema.admit(&mut value, "the answer"))
        .map_err(|fault| fault.message)?;
    Ok(value)
}
