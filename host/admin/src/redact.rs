//! Keeps the keys and the commands that are written in `tenon.toml` from being shown.

use tenon_access::SecretText;
use tenon_base::{Result, refused};
use toml_edit::{DocumentMut, Item, TableLike, Value};

/// Takes the place of a value that is not shown.
pub const HIDDEN: &str = "(hidden)";
/// A user name of this length may be an API's key.
const LONG_USER_NAME: usize = 24;

/// Whether the text under these keys is a secret that is written out, and not a reference to one.
pub fn is_literal_secret(path: &[&str], text: &str) -> bool {
    let Some(parsed) = text.parse::<SecretText>().ok().filter(|it| it.is_literal() && !it.is_empty()) else {
        return false;
    };
    match path {
        ["providers", _, "api_key"] | ["triggers", _, "verify", "secret"] | ["grants", _, "http", "path"] => {
            true
        }
        ["connections", _, key] => {
            matches!(*key, "password" | "key" | "access_key_id")
                || key.contains("secret") && *key != "secret_encoding"
                || key.ends_with("_token")
        }
        ["triggers", ..] => false,
        [_, _, .., "headers" | "query", name] => parsed.is_credential(name),
        _ => false,
    }
}

/// The settings with the same layout, and [`HIDDEN`] for each value that may be a secret or part of a command.
pub fn redacted(text: &str) -> Result<String> {
    let parsed = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").parse::<DocumentMut>();
    let mut document = parsed
        .map_err(|error| refused!(Invalid, "tenon.toml is not TOML ({})", error.message(); "correct it"))?;
    redact_table(document.as_table_mut(), &[]);
    Ok(document.to_string())
}

fn redact_table(table: &mut dyn TableLike, path: &[&str]) {
    for (key, item) in table.iter_mut() {
        let path = [path, &[key.get()]].concat();
        match item {
            Item::Value(value) => redact_value(value, &path),
            Item::Table(table) => redact_table(table, &path),
            Item::ArrayOfTables(tables) => tables.iter_mut().for_each(|table| redact_table(table, &path)),
            Item::None => {}
        }
    }
}

fn redact_value(value: &mut Value, path: &[&str]) {
    match value {
        Value::Array(list) => list.iter_mut().for_each(|item| redact_value(item, path)),
        Value::InlineTable(table) => redact_table(table, path),
        _ => {
            if let Some(shown) = value.as_str().and_then(|text| replacement(path, text)) {
                let decor = value.decor().clone();
                *value = shown.into();
                *value.decor_mut() = decor;
            }
        }
    }
}

fn replacement(path: &[&str], text: &str) -> Option<String> {
    let is_hidden = match path {
        ["store"] | ["mcp", _, "command" | "args" | "env", ..] => true,
        ["mcp", _, "url"] => return Some(without_secret_query(text)).filter(|shown| shown != text),
        ["connections", _, "username"] => {
            text.len() >= LONG_USER_NAME && !SecretText::contains_reference(text)
        }
        _ => is_literal_secret(path, text),
    };
    is_hidden.then(|| HIDDEN.to_owned())
}

/// Some MCP servers take their key in the address.
pub fn without_secret_query(url: &str) -> String {
    let Some((start, query)) = url.split_once('?') else { return url.to_owned() };
    let shown = query.split('&').map(|pair| match pair.split_once('=') {
        Some((name, value)) if is_literal_secret(&["mcp", "", "query", name], value) => {
            format!("{name}={HIDDEN}")
        }
        _ => pair.to_owned(),
    });
    format!("{start}?{}", shown.collect::<Vec<_>>().join("&"))
}
