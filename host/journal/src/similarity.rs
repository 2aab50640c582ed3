//! Recognises a request that an earlier release recorded in other words.
//!
//! A release may correct how a request is written: an id keeps its digits, or a form is sent as a form. The
//! hash then differs, although the effect is the one that was already made.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::EffectKind;

/// A recorded request whose hash may differ from the hash that it would have today.
pub struct InexactRequest {
    pub kind: EffectKind,
    pub request: Box<RawValue>,
}

/// How much two requests have in common, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Similarity {
    Different,
    /// The requests do the same kind of thing at the same target. An edited definition could explain the
    /// rest.
    SameTarget,
    /// The requests agree in everything that a definition controls.
    SameContent,
}

impl InexactRequest {
    pub fn similarity(&self, kind: EffectKind, request: &RawValue) -> Similarity {
        let [old, new] = [&*self.request, request]
            .map(|text| serde_json::from_str::<Value>(text.get()).unwrap_or_default());
        if kind != self.kind || target(kind, &old) != target(kind, &new) {
            return Similarity::Different;
        }
        let is_same = match kind {
            EffectKind::Model => ["system", "new_messages"].iter().all(|key| old[key] == new[key]),
            EffectKind::Thread => true,
            _ => old == new,
        };
        if is_same { Similarity::SameContent } else { Similarity::SameTarget }
    }
}

fn target(kind: EffectKind, request: &Value) -> Value {
    match kind {
        EffectKind::Http => {
            let address = request["url"].as_str().and_then(|url| url.split(['?', '#']).next());
            let mut parts = address.unwrap_or_default().split('/');
            let origin: Vec<_> = parts.by_ref().take(3).collect();
            // A segment with digits may be an id that was rounded.
            let path: Vec<_> =
                parts.map(|part| (!part.contains(|c: char| c.is_ascii_digit())).then_some(part)).collect();
            json!([request["method"], origin, path])
        }
        EffectKind::Tool => request["name"].clone(),
        EffectKind::Mcp => json!([request["server"], request["tool"]]),
        EffectKind::File => request["action"].clone(),
        EffectKind::Kv => json!(request.as_object().and_then(|operation| operation.keys().next())),
        _ => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn similarity(kind: EffectKind, old: Value, new: Value) -> Similarity {
        let raw = |value: Value| serde_json::value::to_raw_value(&value).unwrap();
        InexactRequest { kind, request: raw(old) }.similarity(kind, &raw(new))
    }

    #[test]
    fn a_request_keeps_its_target_only_if_the_method_the_host_and_the_route_stay() {
        let request = |line: &str| {
            let (method, url) = line.split_once(' ').unwrap();
            json!({ "method": method, "url": url })
        };
        for (new, expected) in [
            ("POST http://a:1/orders/7302145598120335000?tags=[1,2]", Similarity::SameContent),
            ("POST http://a:1/orders/7302145598120334817?tags=1&tags=2", Similarity::SameTarget),
            ("DELETE http://a:1/orders/7302145598120335000", Similarity::Different),
            ("POST http://a:2/orders/7302145598120335000", Similarity::Different),
            ("POST http://a:1/refunds/7302145598120335000", Similarity::Different),
            ("POST http://a:1/orders/7302145598120335000/cancel", Similarity::Different),
        ] {
            let old = request("POST http://a:1/orders/7302145598120335000?tags=[1,2]");
            assert_eq!(similarity(EffectKind::Http, old, request(new)), expected, "{new}");
        }
    }

    #[test]
    fn a_models_request_is_compared_by_its_prompt() {
        let request = |system, digest| json!({ "system": system, "new_messages": [], "digest": digest });
        assert_eq!(similarity(EffectKind::Model, request("a", 1), request("a", 2)), Similarity::SameContent);
        assert_eq!(similarity(EffectKind::Model, request("a", 1), request("b", 2)), Similarity::SameTarget);
    }
}
