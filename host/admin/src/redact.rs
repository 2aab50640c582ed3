//! Keeps the keys and the commands that are written in `tenon.toml` from being shown.

use tenon_access::SecretText;
use tenon_base::{Result, refused};
use toml_edit::{DocumentMut, Item, TableLike, Value};
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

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

/// The settings with the same layout, and `(hidden)` for each value that may be a secret or part of a command,
/// and for each comment, since an old key may be in one.
pub fn redacted(text: &str) -> Result<String> {
    let (text, comment) = (text.trim_start_matches('\u{feff}').replace("\r\n", "\n"), format!("# {HIDDEN}"));
    let tokens = Source::new(&text).lex().map(|token| match token.kind() {
        TokenKind::Comment => comment.as_str(),
        _ => &text[token.span().start()..token.span().end()],
    });
    let parsed = tokens.collect::<String>().parse::<DocumentMut>();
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
        ["connections", _, "username"] => {
            text.len() >= LONG_USER_NAME && !SecretText::contains_reference(text)
        }
        // A plain word stands in for the value, so that only the name is judged.
        ["connections", _, "params" | "claims", name] => is_literal_secret(&["mcp", "", "query", name], "x"),
        _ => is_literal_secret(path, text),
    };
    if is_hidden {
        Some(HIDDEN.to_owned())
    } else {
        Some(without_secrets(text)).filter(|shown| shown != text)
    }
}

/// An address without its login, and without the keys in its query. Any other text stays as it is.
pub fn without_secrets(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| !scheme.contains(' ')) else {
        return url.to_owned();
    };
    let (authority, rest) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let start = match authority.rsplit_once('@') {
        Some((login, host)) if !SecretText::contains_reference(login) => {
            format!("{scheme}://{HIDDEN}@{host}")
        }
        _ => format!("{scheme}://{authority}"),
    };
    let Some((path, query)) = rest.split_once('?') else { return start + rest };
    let shown = query.split('&').map(|pair| match pair.split_once('=') {
        Some((name, value)) if is_literal_secret(&["mcp", "", "query", name], value) => {
            format!("{name}={HIDDEN}")
        }
        _ => pair.to_owned(),
    });
    format!("{start}{path}?{}", shown.collect::<Vec<_>>().join("&"))
}
