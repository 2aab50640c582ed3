//! Parses untrusted JSON.

use serde::Deserialize;
use serde::de::Error;
use serde_json::Value;
use tenon_base::{Fault, fault};

use crate::{MAX_DEPTH, check_depth, is_padded_double};

/// serde_json treats an object that begins with one of these keys as an encoded value, or fails on it.
const RESERVED_KEYS: [&str; 2] = ["$serde_json::private::Number", "$serde_json::private::RawValue"];

/// Like `serde_json::from_str`, but refuses an object that serde_json would misread as another value.
pub fn parse_json<'a, T: Deserialize<'a>>(json: &'a str) -> serde_json::Result<T> {
    check_json_keys(json.as_bytes()).map_err(|fault| serde_json::Error::custom(fault.message))?;
    serde_json::from_str(json)
}

/// Parses a value that a guest wrote, and refuses one that is nested too deeply. Each padded double is
/// shortened, because C has no shortest-form way to print a double.
pub fn parse_guest_value(json: &str, not_json: fn(serde_json::Error) -> Fault) -> Result<Value, Fault> {
    fn normalize(value: &mut Value, depth: usize) -> Result<(), Fault> {
        match value {
            _ if depth > MAX_DEPTH => check_depth(value, depth)?,
            Value::Number(number) if is_padded_double(number.as_str()) => *value = number.as_f64().into(),
            Value::Array(items) => items.iter_mut().try_for_each(|item| normalize(item, depth + 1))?,
            Value::Object(members) => members.values_mut().try_for_each(|item| normalize(item, depth + 1))?,
            _ => {}
        }
        Ok(())
    }
    let mut value = parse_json(json).map_err(not_json)?;
    normalize(&mut value, 0).map(|()| value)
}

/// Refuses JSON text that has one of serde_json's reserved keys.
pub fn check_json_keys(json: &[u8]) -> Result<(), Fault> {
    // A reserved key begins with `$` or an escape of it, so most texts need no closer look.
    let mut starts = memchr::memchr2_iter(b'$', b'\\', json).filter(|at| json[..*at].ends_with(b"\""));
    if !starts.any(|at| matches!(json[at..], [b'$', b's' | b'\\', ..] | [b'\\', b'u', b'0', ..])) {
        return Ok(());
    }
    let mut rest = json;
    while let Some(start) = memchr::memchr(b'"', rest) {
        let length = length_of_string(&rest[start + 1..]);
        let Some((quoted, after)) = rest[start..].split_at_checked(length + 2) else { break };
        if matches!(quoted[1], b'$' | b'\\')
            && after.trim_ascii_start().starts_with(b":")
            && let Ok(key) = serde_json::from_slice::<String>(quoted)
        {
            check_key(&key)?;
        }
        rest = after;
    }
    Ok(())
}

/// Refuses a reserved key, because the journal could store the value but never read it back.
pub(crate) fn check_key(key: &str) -> Result<(), Fault> {
    if !RESERVED_KEYS.contains(&key) {
        return Ok(());
    }
    Err(fault!(InvalidInput, "the key `{key}` cannot be stored"; "rename it"))
}

/// The length of a JSON string up to its closing quote. `rest` begins after the opening quote.
pub(crate) fn length_of_string(rest: &[u8]) -> usize {
    let mut at = 0;
    while let Some(found) = rest.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if rest[at + found] == b'"' {
            return at + found;
        }
        at += found + 2;
    }
    rest.len()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_reserved_key_is_refused_however_it_is_written() {
        for key in RESERVED_KEYS {
            for written in [key.to_owned(), key.replace('$', "\\u0024"), key.replace('s', "\\u0073")] {
                let error = parse_json::<Value>(&format!(r#"["\"", {{"{written}" : "12"}}]"#)).unwrap_err();
                assert!(error.to_string().contains(key), "{error}");
            }
            let harmless = json!({format!("{key}s"): [key], "text": json!({key: "12"}).to_string()});
            assert_eq!(parse_json::<Value>(&harmless.to_string()).unwrap(), harmless);
        }
    }
}
