//! What OpenAI's two protocols share.

use super::Call;
use crate::json::Json;
use crate::schema::Subset;

const STRICT: Subset =
    Subset { keywords: &["minimum", "maximum", "minItems", "maxItems"], max_optional: Some(0) };

/// Whether the model is OpenAI's, perhaps behind a gateway, and not one that merely speaks its protocol.
pub(super) fn is_own_model(call: &Call) -> bool {
    let model = &call.request.model;
    call.is_official
        || (model.starts_with("gpt-") && !model.starts_with("gpt-oss"))
        || matches!(model.as_bytes(), [b'o', b'1'..=b'9', ..])
}

/// The members of a `json_schema` format, if the output schema can go as one. Other servers
/// enforce a format from the first token, which leaves a model no way to call a tool.
pub(super) fn output_format<'a>(call: &Call<'a>, is_own_model: bool) -> Option<Vec<(&'a str, Json<'a>)>> {
    let schema = call.request.output_schema.as_ref().filter(|schema| schema["type"] == "object")?;
    if !is_own_model && call.request.offers_tools() {
        return None;
    }
    let strict = STRICT.output(schema);
    let is_strict = strict.is_some();
    let schema = strict.or_else(|| Subset::LENIENT.output(schema)).unwrap_or_else(|| schema.into());
    Some(vec![("name", "output".into()), ("strict", is_strict.into()), ("schema", schema)])
}
