//! Estimates the memory of parsed JSON, which may be fifty times the size of its text.

use serde_json::Value;

use crate::json::length_of_string;

pub(crate) const VALUE_BYTES: usize = size_of::<Value>();
pub(crate) const KEY_BYTES: usize = size_of::<String>();
/// The smallest capacity of a list or an object that is not empty.
const MIN_CAPACITY: usize = 4;
/// The depth at which serde_json stops parsing.
const MAX_PARSED_DEPTH: usize = 128;

/// Estimates the memory of a value.
pub fn size_of_value(value: &Value) -> usize {
    VALUE_BYTES
        + match value {
            Value::String(text) => text.len(),
            Value::Number(number) => number.as_str().len(),
            Value::Array(list) => spare_bytes(list.len()) + list.iter().map(size_of_value).sum::<usize>(),
            Value::Object(object) => spare_bytes(object.len()) + size_of_members(object),
            _ => 0,
        }
}

/// The unused capacity of a list or an object.
pub(crate) fn spare_bytes(members: usize) -> usize {
    if members == 0 { 0 } else { MIN_CAPACITY.saturating_sub(members) * VALUE_BYTES }
}

/// Like [`size_of_members`], and parses nothing.
pub fn size_of_shared(members: &crate::SharedMap) -> usize {
    members.iter().map(|(key, value)| KEY_BYTES + key.len() + value.size()).sum()
}

/// Estimates the memory of an object's members.
pub fn size_of_members<'a>(members: impl IntoIterator<Item = (&'a String, &'a Value)>) -> usize {
    members.into_iter().map(|(key, value)| KEY_BYTES + key.len() + size_of_value(value)).sum()
}

/// Estimates [`size_of_value`] from JSON text, without parsing the text.
pub fn size_when_parsed(json: &[u8]) -> usize {
    // These are the commas seen so far in each open list or object.
    let mut commas = [0_usize; MAX_PARSED_DEPTH + 1];
    let (mut size, mut depth, mut at) = (VALUE_BYTES, 0, 0);
    while at < json.len() {
        match json[at] {
            b'"' => {
                let length = length_of_string(&json[at + 1..]);
                size += length;
                at += length + 1;
            }
            b'[' | b'{' if depth == MAX_PARSED_DEPTH => break,
            b'[' | b'{' => {
                depth += 1;
                commas[depth] = 0;
                if !matches!(json.get(at + 1), Some(b']' | b'}')) {
                    size += MIN_CAPACITY * VALUE_BYTES;
                }
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => {
                commas[depth] += 1;
                if commas[depth] >= MIN_CAPACITY {
                    size += VALUE_BYTES;
                }
            }
            b':' => size += KEY_BYTES,
            b'0'..=b'9' | b'-' | b'.' => size += 1,
            _ => {}
        }
        at += 1;
    }
    size
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn any_value(random: &mut fastrand::Rng, depth: usize) -> Value {
        let members = 0..random.usize(..7);
        match random.u8(..if depth == 0 { 2 } else { 4 }) {
            0 => serde_json::from_str(&format!("{}.{}", random.i128(..), random.u8(..))).unwrap(),
            1 => {
                members.map(|_| random.choice(['a', ',', '[', '}', ':']).unwrap()).collect::<String>().into()
            }
            2 => members.map(|_| any_value(random, depth - 1)).collect(),
            _ => members.map(|key| (key.to_string(), any_value(random, depth - 1))).collect(),
        }
    }

    #[test]
    fn the_size_estimated_from_text_matches_the_parsed_size() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let value = any_value(&mut random, 4);
            assert_eq!(size_when_parsed(value.to_string().as_bytes()), size_of_value(&value), "{value}");
        }
        // An escape counts at its written length, and an escaped quote does not end a string.
        let escaped = json!(["\\", "\",[[[[", 1]);
        assert_eq!(size_when_parsed(escaped.to_string().as_bytes()), size_of_value(&escaped) + 2);
        assert_eq!(size_when_parsed(b"\"a\\"), VALUE_BYTES + 2);
    }
}
