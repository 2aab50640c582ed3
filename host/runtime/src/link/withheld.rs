//! Keeping literal keys out of a run's pinned definitions.
//!
//! Each is replaced by its digest, and found again in the project's file when the run goes on.

use std::collections::HashMap;

use serde_json::Value;
use tenon_access::SecretText;
use tenon_graph::{Document, Fault, FaultKind};
use tenon_sandbox::digest;

const MARK: &str = "withheld:";

/// The text to pin.
pub(crate) fn without_keys(document: &Document) -> String {
    if !["api_key", "headers"].iter().any(|word| document.text().contains(word)) {
        return document.text().to_owned();
    }
    let mut value = document.value().clone();
    for_each_key(&mut value, &mut |key| *key = mark_of(key).into());
    if value == *document.value() { document.text().to_owned() } else { value.to_string() }
}

/// The pinned text with its keys put back. One that `live` no longer holds stays a mark.
pub(super) fn with_keys(pinned: &Document, live: impl FnOnce() -> Option<Value>) -> Option<String> {
    pinned.text().contains(MARK).then(|| {
        let (mut value, mut keys) = (pinned.value().clone(), HashMap::new());
        for_each_key(&mut live().unwrap_or_default(), &mut |key| drop(keys.insert(mark_of(key), key.take())));
        for_each_key(&mut value, &mut |mark| {
            *mark = mark.as_str().and_then(|mark| keys.get(mark)).unwrap_or(mark).clone()
        });
        value.to_string()
    })
}

/// Refuses to send a mark in place of a key.
pub(crate) fn check_restored(key: &str) -> Result<(), Fault> {
    if !key.starts_with(MARK) {
        return Ok(());
    }
    let message =
        "a key that was written in a definition has changed since the run began; resume with --latest";
    Err(Fault::new(FaultKind::Config, message))
}

fn mark_of(key: &Value) -> String {
    format!("{MARK}{:.24}", digest(key.to_string()))
}

fn for_each_key(value: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
    let is_key = |name: &str, value: &Value| {
        let text = value
            .as_str()
            .filter(|text| !text.is_empty() && !text.contains('{'))
            .and_then(|text| text.parse::<SecretText>().ok());
        text.is_some_and(|text| text.is_literal() && text.is_credential(name))
    };
    match value {
        Value::Array(list) => list.iter_mut().for_each(|item| for_each_key(item, visit)),
        Value::Object(object) => {
            let is_webhook = object.contains_key("url");
            for (name, member) in object {
                match (name.as_str(), member) {
                    ("api_key", key) if is_key(name, key) => visit(key),
                    ("headers", Value::Object(headers)) if is_webhook => {
                        headers
                            .iter_mut()
                            .filter(|(name, value)| is_key(name, value))
                            .for_each(|(_, key)| visit(key));
                    }
                    (_, member) => for_each_key(member, visit),
                }
            }
        }
        _ => {}
    }
}
