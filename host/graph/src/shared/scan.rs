//! Learns in one pass over JSON text what parsing it would tell, without building the value.

use std::borrow::Cow;

use serde_json::{Number, Value};

use crate::json::check_key;
use crate::size::{KEY_BYTES, VALUE_BYTES, spare_bytes};
use crate::{MAX_DEPTH, is_padded_double};

/// Up to this many keys, comparing each pair costs less than sorting.
const FEW_KEYS: usize = 12;

pub(super) struct Scanned {
    /// The text as serializing its value would write it, if that differs.
    pub rewritten: Option<String>,
    /// What [`crate::size_of_value`] gives for the value.
    pub size: usize,
    /// The most lists and objects that are open at once.
    pub nesting: usize,
}

/// What becomes of a padded double, as in [`crate::parse_guest_value`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Doubles {
    Kept,
    Shortened,
}

/// A list or an object that has not been closed yet.
struct Container {
    /// How many values it holds so far.
    members: usize,
    /// The position of its first key among the keys of all open objects.
    first_key: usize,
}

/// A copy of a text that is made only once a part is replaced.
struct PatchedText<'a> {
    source: &'a str,
    text: String,
    /// How much of the source has been copied or replaced.
    taken: usize,
}

/// Scans text whose syntax serde_json has accepted. Returns `None` if only parsing can judge it, because it nests too
/// deeply, repeats a key, has a reserved key or has half of a surrogate pair.
pub(super) fn scan(json: &str, doubles: Doubles) -> Option<Scanned> {
    let (bytes, mut rewrite) = (json.as_bytes(), PatchedText { source: json, text: String::new(), taken: 0 });
    let (mut outer, mut keys) = (Vec::new(), Vec::new());
    let (mut open, mut last_string) = (Container { members: 0, first_key: 0 }, Cow::Borrowed(""));
    let (mut at, mut size, mut nesting) = (0, 0, 0);
    while at < bytes.len() {
        let start = at;
        at += 1;
        match bytes[start] {
            b'"' => {
                let length;
                (last_string, length, at) = string_at(start, &mut rewrite)?;
                size += length;
                open.members += 1;
            }
            b':' => {
                check_key(&last_string).ok()?;
                keys.push(std::mem::take(&mut last_string));
                size += KEY_BYTES;
                open.members -= 1;
            }
            b',' => {}
            b'[' | b'{' if outer.len() == MAX_DEPTH => return None,
            b'[' | b'{' => {
                open.members += 1;
                outer.push(std::mem::replace(&mut open, Container { members: 0, first_key: keys.len() }));
                nesting = nesting.max(outer.len());
            }
            b']' | b'}' => {
                if has_repeat(&mut keys[open.first_key..]) {
                    return None;
                }
                keys.truncate(open.first_key);
                size += open.members * VALUE_BYTES + spare_bytes(open.members);
                open = outer.pop()?;
            }
            b'-' | b'0'..=b'9' => {
                let length;
                (length, at) = number_at(start, doubles, &mut rewrite)?;
                size += length;
                open.members += 1;
            }
            literal @ (b't' | b'f' | b'n') => {
                at = start + if literal == b'f' { "false".len() } else { "true".len() };
                open.members += 1;
            }
            _ => {
                at += bytes[at..].len() - bytes[at..].trim_ascii_start().len();
                rewrite.replace(start, at, "");
            }
        }
    }
    Some(Scanned { rewritten: rewrite.finish(), size: size + VALUE_BYTES, nesting })
}

/// The string that opens at `start`: its text as it is to be written, its parsed length, and its end.
#[inline]
fn string_at<'a>(start: usize, rewrite: &mut PatchedText<'a>) -> Option<(Cow<'a, str>, usize, usize)> {
    let (json, bytes) = (rewrite.source, rewrite.source.as_bytes());
    let (mut at, mut escapes, mut is_plain) = (start + 1, 0, true);
    loop {
        at += memchr::memchr2(b'"', b'\\', &bytes[at..])?;
        if bytes[at] == b'"' {
            break;
        }
        is_plain &= !matches!(bytes[at + 1], b'u' | b'/');
        escapes += 1;
        at += 2;
    }
    if is_plain {
        return Some((Cow::Borrowed(&json[start + 1..at]), at - start - 1 - escapes, at + 1));
    }
    let parsed: String = serde_json::from_str(&json[start..=at]).ok()?;
    let written = serde_json::to_string(&parsed).ok()?;
    rewrite.replace(start, at + 1, &written);
    Some((Cow::Owned(written[1..written.len() - 1].to_owned()), parsed.len(), at + 1))
}

/// The number that begins at `start`: the length with which it is to be written, and its end.
#[inline]
fn number_at(start: usize, doubles: Doubles, rewrite: &mut PatchedText) -> Option<(usize, usize)> {
    let (bytes, mut end, mut has_exponent) = (rewrite.source.as_bytes(), start + 1, false);
    while end < bytes.len() && matches!(bytes[end], b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-') {
        has_exponent |= matches!(bytes[end], b'e' | b'E');
        end += 1;
    }
    let text = &rewrite.source[start..end];
    let is_padded = |number: &str| doubles == Doubles::Shortened && is_padded_double(number);
    if !has_exponent && text != "-0" && !is_padded(text) {
        return Some((text.len(), end));
    }
    let number: Number = serde_json::from_str(text).ok()?;
    let written =
        if is_padded(number.as_str()) { Value::from(number.as_f64()) } else { number.into() }.to_string();
    rewrite.replace(start, end, &written);
    Some((written.len(), end))
}

fn has_repeat(keys: &mut [Cow<str>]) -> bool {
    if keys.len() <= FEW_KEYS {
        return (1..keys.len()).any(|index| keys[..index].contains(&keys[index]));
    }
    keys.sort_unstable();
    keys.windows(2).any(|pair| pair[0] == pair[1])
}

impl PatchedText<'_> {
    fn replace(&mut self, start: usize, end: usize, written: &str) {
        if self.source[start..end] != *written {
            self.text.push_str(&self.source[self.taken..start]);
            self.text.push_str(written);
            self.taken = end;
        }
    }

    fn finish(self) -> Option<String> {
        (self.taken > 0).then(|| self.text + &self.source[self.taken..])
    }
}
