//! Reading a model's answer as JSON that fits a schema.

use serde_json::Value;
use tenon_graph::Schema;

const MAX_CANDIDATES: usize = 16;

/// The error is worded for the model and for people alike.
pub(super) fn read(text: &str, schema: &Schema) -> Result<Value, String> {
    let admit = |mut value| {
        let fits = tenon_graph::check_depth(&value, 1).and_then(|()| schema.admit(&mut value, "the answer"));
        fits.map(|()| value).map_err(|fault| fault.message)
    };
    let mut refusal = match serde_json::from_str(text) {
        Ok(whole) => return admit(whole),
        Err(cause) => format!("the answer is not JSON: {cause}"),
    };
    let mut found = None;
    for candidate in embedded(text).take(MAX_CANDIDATES).map(admit) {
        match (candidate, &found) {
            (Ok(value), Some(earlier)) if value != *earlier => {
                return Err(
                    "the answer holds several JSON values, where only the final one is wanted".to_owned()
                );
            }
            (Ok(value), _) => found = Some(value),
            (Err(mismatch), _) => refusal = mismatch,
        }
    }
    found.ok_or(refusal)
}

/// Where a provider cannot enforce the schema, models put their JSON after their thoughts, in prose
/// or in a code fence. Past a broken value nothing is taken, since it might be a part of that one.
fn embedded(text: &str) -> impl Iterator<Item = Value> {
    let said = text.split_once("</think>").map_or(text, |(_, said)| said);
    let mut rest = said.split_once("```").map_or(said, |(_, fenced)| fenced);
    std::iter::from_fn(move || {
        rest = &rest[rest.find(['{', '['])?..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        let value = values.next()?.ok()?;
        rest = &rest[values.byte_offset()..];
        Some(value)
    })
}
