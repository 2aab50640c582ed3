//! A message's `opaque` value: `{"seal": …, "items": […]}`.
//!
//! The items are the reply as its protocol wrote it, with a marker in place of each tool call. The
//! seal ties them to one model and one text, since providers refuse another model's signatures,
//! and since a text that was edited later must not be replaced by its original.

use serde_json::{Value, json};

use crate::Request;
use crate::json::LenientJson;
use crate::names::fingerprint;
use crate::protocol::Protocol;

const CALL: &str = "$call";

pub(crate) fn seal(
    items: Vec<Value>,
    request: &Request,
    protocol: &dyn Protocol,
    text: &str,
    calls: usize,
) -> Value {
    Value::from_iter([("seal", stamp(request, protocol, text, calls).into()), ("items", Value::Array(items))])
}

/// The items, or none if they were made for something else.
pub(crate) fn open<'a>(
    opaque: Option<&'a Value>,
    request: &Request,
    protocol: &dyn Protocol,
    text: &str,
    calls: usize,
) -> &'a [Value] {
    let intact = opaque.filter(|opaque| opaque["seal"] == stamp(request, protocol, text, calls));
    intact.map_or(&[], |opaque| opaque["items"].items())
}

/// The marker for a call, holding its members other than the id, name and arguments.
pub(crate) fn call(members: Value) -> Value {
    json!({CALL: members})
}

pub(crate) fn as_call(item: &Value) -> Option<&Value> {
    item.get(CALL)
}

fn stamp(request: &Request, protocol: &dyn Protocol, text: &str, calls: usize) -> String {
    let parts = [&request.provider, protocol.name(), &request.model, text, &calls.to_string()];
    format!("{:016x}", fingerprint(parts))
}
