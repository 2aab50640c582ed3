//! Key-value data, which needs no grant because each guest has a namespace of its own.

use serde::Serialize;
use serde_json::Value;

/// An operation on a guest's key-value data, in the form that a journal records.
#[derive(Clone, Serialize)]
#[allow(missing_docs, reason = "the WIT documents each")]
pub enum KvRequest {
    #[serde(rename = "kv_get")]
    Get { key: String },
    #[serde(rename = "kv_set")]
    Set { key: String, value: Option<String> },
    #[serde(rename = "kv_swap")]
    Swap { key: String, expected: Option<String>, value: Option<String> },
    #[serde(rename = "kv_keys")]
    Keys { prefix: String, after: Option<String> },
}

pub(super) fn label(request: &Value) -> String {
    let first = request.as_object().and_then(|request| request.iter().next());
    let (operation, fields) = first.map_or(("kv", request), |(name, fields)| (name, fields));
    format!("{} {}", operation.replace('_', "."), fields.get("key").unwrap_or(&fields["prefix"]))
}
