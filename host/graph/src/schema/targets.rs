//! Finds the possible targets of a reference that depends on ids or anchors.
//!
//! This module does not resolve references. It keeps every subschema that the validator could choose.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;

use super::analysis::ANCHORS;
use crate::problem::child_pointer;

const IDS: [&str; 2] = ["$id", "id"];
const MAX_CANDIDATES: usize = 8;
const MAX_NAME_BYTES: usize = 128;
/// The cost in bytes of comparing one subschema with one reference, besides the reference's length.
const COMPARISON_BYTES: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Targets {
    /// The pointers of the root, and of each part that has an id or an anchor.
    bases: Vec<String>,
    /// For each reference, the indices in `bases` that it may be relative to.
    candidates: HashMap<String, Vec<usize>>,
}

struct Base<'a> {
    pointer: String,
    part: &'a Value,
    /// For each id, the [`last_segment`] of its address.
    names: Vec<Option<&'a str>>,
    anchors: Vec<&'a str>,
}

impl Targets {
    /// Finds no targets if the search would read more than `effort` bytes.
    pub fn of(source: &Value, references: &[&String], effort: usize) -> Self {
        let mut bases = Vec::new();
        if !references.is_empty() {
            gather(source, String::new(), &mut bases);
        }
        let cost: usize = references.iter().map(|reference| COMPARISON_BYTES + reference.len()).sum();
        if cost.saturating_mul(bases.len()) > effort {
            return Self::default();
        }
        let candidates_of = |reference: &&String| {
            let (address, fragment) = split(reference);
            let (name, fragment) = (last_segment(address), decode(fragment));
            let found = (0..bases.len()).filter(|index| bases[*index].may_be(name, &fragment));
            let found: Vec<_> = found.take(MAX_CANDIDATES + 1).collect();
            (1..=MAX_CANDIDATES).contains(&found.len()).then(|| (String::clone(reference), found))
        };
        let candidates = references.iter().filter_map(candidates_of).collect();
        Self { bases: bases.into_iter().map(|base| base.pointer).collect(), candidates }
    }

    /// Each possible target, with the length of its pointer. Returns `None` if there are too many, or none.
    pub fn find<'a>(&self, source: &'a Value, reference: &str) -> Option<Vec<(&'a Value, usize)>> {
        let fragment = decode(split(reference).1);
        let within = if is_pointer(&fragment) { &*fragment } else { "" };
        let follow = |index: &usize| {
            let base = &self.bases[*index];
            Some((source.pointer(base)?.pointer(within)?, base.len() + within.len()))
        };
        self.candidates.get(reference)?.iter().map(follow).collect()
    }
}

impl Base<'_> {
    fn may_be(&self, name: Option<&str>, fragment: &str) -> bool {
        if !is_pointer(fragment) {
            return self.anchors.contains(&fragment);
        }
        let may_match =
            |own: &Option<&str>| own.zip(name).is_none_or(|(own, name)| own.eq_ignore_ascii_case(name));
        self.names.iter().any(may_match) && self.part.pointer(fragment).is_some()
    }
}

fn gather<'a>(part: &'a Value, pointer: String, bases: &mut Vec<Base<'a>>) {
    match part {
        Value::Array(list) => {
            for (index, item) in list.iter().enumerate() {
                gather(item, format!("{pointer}/{index}"), bases);
            }
        }
        Value::Object(object) => {
            for (key, member) in object {
                gather(member, child_pointer(&pointer, key), bases);
            }
            let texts =
                |keys: [&'static str; 2]| keys.into_iter().filter_map(move |key| object.get(key)?.as_str());
            let mut names: Vec<_> = texts(IDS).map(|id| last_segment(split(id).0)).collect();
            // The root has an address even if its draft ignores its id.
            names.extend(pointer.is_empty().then_some(None));
            // Older drafts write an anchor as an id.
            let anchors: Vec<_> = texts(ANCHORS).chain(texts(IDS).map(|id| split(id).1)).collect();
            if !names.is_empty() || !anchors.is_empty() {
                bases.push(Base { pointer, part, names, anchors });
            }
        }
        _ => {}
    }
}

/// The last segment of a URI, if resolving and normalizing the URI cannot change that segment.
fn last_segment(address: &str) -> Option<&str> {
    address.rsplit(['/', ':']).next().filter(|name| {
        name.len() <= MAX_NAME_BYTES
            && name.bytes().any(|byte| byte.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    })
}

fn split(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}

fn decode(fragment: &str) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(fragment).decode_utf8_lossy()
}

fn is_pointer(fragment: &str) -> bool {
    fragment.is_empty() || fragment.starts_with('/')
}
