//! What OpenAI's two protocols share.

use serde_json::Value;
use tenon_graph::ToolChoice;

use super::RequestContext;
use crate::json::{Json, LenientJson};
use crate::reply::{Counts, PartialReply};
use crate::schema::Subset;
use crate::settings::{Restriction, SentSettings};

const STRICT: Subset = Subset {
    keywords: &["minimum", "maximum", "minItems", "maxItems"],
    max_optional: Some(0),
    ..Subset::SHAPE
};

/// What is taken where a schema is only advice.
pub(super) const LENIENT: Subset = Subset { needs_plain_patterns: true, ..Subset::LENIENT };

/// Whether the model is OpenAI's, perhaps behind a gateway, and not one that merely speaks its protocol.
pub(super) fn is_own_model(call: &RequestContext) -> bool {
    call.is_official || has_own_name(&call.request.model)
}

fn has_own_name(model: &str) -> bool {
    (model.starts_with("gpt-") && !model.starts_with("gpt-oss"))
        || matches!(model.as_bytes(), [b'o', b'1'..=b'9', ..])
}

/// OpenAI's models take no sampling settings while they reason.
pub(super) fn adjust(settings: &mut SentSettings) {
    let reasons_unasked = settings.parameters.reasoning.is_none() && settings.abilities.reasons_unasked;
    if has_own_name(&settings.request.model) && (settings.reasons() || reasons_unasked) {
        // The default value is the one that they still take, so to leave it out would change nothing.
        if settings.parameters.temperature == Some(1.0) {
            settings.parameters.temperature = None;
        }
        settings.avoid(Restriction::Temperature);
        settings.avoid(Restriction::TopP);
    }
}

/// `named` writes the choice of one tool, which the two protocols spell differently.
pub(super) fn tool_choice<'a>(call: &RequestContext<'a>, named: impl Fn(Json<'a>) -> Json<'a>) -> Json<'a> {
    match call.settings.tool_choice() {
        ToolChoice::Auto => Json::Absent,
        ToolChoice::None => "none".into(),
        ToolChoice::Required => "required".into(),
        ToolChoice::Tool(name) => named(call.tool_name(name).into()),
    }
}

/// `details` is the part of the usage that tells of the prompt's tokens.
pub(super) fn counts(prompt: &Value, details: &Value, completion: &Value) -> Counts {
    Counts {
        prompt: prompt.as_u64(),
        cache_read: details["cached_tokens"].as_u64(),
        cache_write: details["cache_write_tokens"].as_u64(),
        completion: completion.as_u64(),
        cost: None,
    }
}

/// Reads the citations among a text's annotations. Chat Completions nests their members one level deeper.
pub(super) fn cite(annotations: &Value, reply: &mut PartialReply) {
    for annotation in annotations.items() {
        let source = annotation.get("url_citation").unwrap_or(annotation);
        let title = source["title"].as_str().unwrap_or(source["filename"].text());
        reply.cite(source["url"].text(), title, "");
    }
}

/// The members of a `json_schema` format, if the output schema can go as one. Other servers
/// enforce a format from the first token, which leaves a model no way to call a tool.
pub(super) fn output_format<'a>(
    call: &RequestContext<'a>,
    is_own_model: bool,
) -> Option<Vec<(&'a str, Json<'a>)>> {
    let schema = call.output_schema().filter(|schema| schema["type"] == "object")?;
    if !is_own_model && call.request.offers_tools() {
        return None;
    }
    let strict = STRICT.output(schema);
    let is_strict = strict.is_some();
    let schema = strict.or_else(|| LENIENT.output(schema)).unwrap_or_else(|| schema.into());
    Some(vec![("name", "output".into()), ("strict", is_strict.into()), ("schema", schema)])
}
