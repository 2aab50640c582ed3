//! Keeps literal keys out of a run's pinned definitions.
//!
//! Each key is replaced by a placeholder with its digest. When the run resumes, the key is found again in the
//! project's file.

use std::collections::HashMap;

use serde_json::{Map, Value};
use tenon_access::SecretText;
use tenon_base::{Fault, digest, fault};
use tenon_graph::Document;

const PREFIX: &str = "withheld:";

/// The text of a document with a placeholder for each key.
pub fn without_keys(document: &Document) -> String {
    if !["api_key", "headers"].iter().any(|word| document.text().contains(word)) {
        return document.text().to_owned();
    }
    let mut value = document.value().clone();
    for_each_key(&mut value, &mut |key| *key = placeholder_for(key).into());
    if value == *document.value() { document.text().to_owned() } else { value.to_string() }
}

/// The pinned text with its keys restored, and whether all were found. A key that `live` lacks stays a
/// placeholder.
pub(super) fn with_keys(pinned: &Document, live: impl FnOnce() -> Option<Value>) -> Option<(String, bool)> {
    pinned.text().contains(PREFIX).then(|| {
        let (mut value, mut keys) = (pinned.value().clone(), HashMap::new());
        for_each_key(&mut live().unwrap_or_default(), &mut |key| {
            drop(keys.insert(placeholder_for(key), key.take()))
        });
        let mut is_whole = true;
        for_each_key(&mut value, &mut |placeholder| {
            *placeholder = placeholder
                .as_str()
                .and_then(|placeholder| keys.get(placeholder))
                .unwrap_or(placeholder)
                .clone();
            is_whole &= !placeholder.as_str().is_some_and(|key| key.starts_with(PREFIX));
        });
        (value.to_string(), is_whole)
    })
}

/// A pinned text as it goes into a bundle, and the names of what was left out: keys, placeholders and
/// references to secrets. Returns `None` if nothing was left out.
pub fn without_secrets(pinned: &Document) -> Option<(String, Vec<String>)> {
    let (mut value, mut names) = (pinned.value().clone(), Vec::new());
    for_each_place(&mut value, &mut |table, name| {
        if is_key(name, &table[name]) || table[name].as_str().is_some_and(SecretText::contains_reference) {
            names.extend(table.shift_remove_entry(name).map(|(name, _)| name));
        }
    });
    (!names.is_empty()).then(|| (value.to_string(), names))
}

/// Refuses to send a placeholder in place of a key.
pub fn check_restored(key: &str) -> Result<(), Fault> {
    if !key.starts_with(PREFIX) {
        return Ok(());
    }
    let message = "a key that was written in a definition is absent here, or has changed since the run began; \
                   resume where the file has it, or with --latest";
    Err(fault!(Config, message))
}

fn placeholder_for(key: &Value) -> String {
    format!("{PREFIX}{:.24}", digest(key.to_string()))
}

fn is_key(name: &str, value: &Value) -> bool {
    let is_secret = |text: &str, name: &str| {
        text.parse::<SecretText>().is_ok_and(|text| text.is_literal() && text.is_credential(name))
    };
    match value.as_str().filter(|text| !text.is_empty() && !text.contains("{{")) {
        // In a value with an `{argument}`, both the header's name and another word must look like a credential.
        Some(text) if text.contains('{') => {
            let mut words = text.split_whitespace().filter(|word| !word.contains(['{', '}']));
            is_secret("x", name) && words.any(|word| is_secret(word, ""))
        }
        text => text.is_some_and(|text| is_secret(text, name)),
    }
}

fn for_each_key(value: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
    for_each_place(value, &mut |table, name| {
        table.get_mut(name).filter(|value| is_key(name, value)).into_iter().for_each(&mut *visit);
    });
}

/// Visits each `api_key` and each header of a webhook, by its table and its name there.
fn for_each_place(value: &mut Value, visit: &mut dyn FnMut(&mut Map<String, Value>, &str)) {
    match value {
        Value::Array(list) => list.iter_mut().for_each(|item| for_each_place(item, visit)),
        Value::Object(object) => {
            let is_webhook = object.contains_key("url");
            for (name, member) in object.iter_mut() {
                match member {
                    Value::Object(headers) if is_webhook && name == "headers" => {
                        Vec::from_iter(headers.keys().cloned()).iter().for_each(|name| visit(headers, name));
                    }
                    member => for_each_place(member, visit),
                }
            }
            if object.contains_key("api_key") {
                visit(object, "api_key");
            }
        }
        _ => {}
    }
}
