//! Estimates the cost of compiling a schema, before the validator sees it.
//!
//! The validator keeps the whole path of each part, a copy of all that is under a `not`, a second
//! compilation of whatever is referred to, and an automaton for each pattern.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use regex_syntax::hir::{Class, Hir, HirKind, Look};
use serde_json::Value;

use super::targets::Targets;

/// The memory limit for all the schemas of one definition together.
pub(super) const MAX_BYTES: usize = 64 << 20;
pub(super) const REFERENCES: [&str; 3] = ["$ref", "$dynamicRef", "$recursiveRef"];
pub(super) const UNEVALUATED: [&str; 2] = ["unevaluatedProperties", "unevaluatedItems"];
pub(super) const TOO_LARGE: &str = "compiling it would take more than 64 MB, so make it smaller, \
    with less under `not` and fewer or shorter patterns";
pub(super) const ANCHORS: [&str; 2] = ["$anchor", "$dynamicAnchor"];
const PART_BYTES: usize = 256;
const PATTERN_BYTES: usize = 64 << 10;
const STATE_BYTES: usize = 32;
/// The search for reference targets may read this many times the schema's size.
const SEARCH_PASSES: usize = 32;

#[derive(Debug, Default)]
pub(super) struct SchemaAnalysis {
    pub source: Arc<Value>,
    /// About how much memory the compiled schema takes.
    pub bytes: usize,
    pub longest_path: usize,
    /// For each pattern, how many states its automaton can be in at once.
    pub pattern_widths: HashMap<String, usize>,
    pub references: HashSet<String>,
    /// Whether a subschema has its own id, which changes what the references inside it mean.
    pub has_inner_ids: bool,
    /// The possible targets of the references that are not plain JSON pointers.
    pub targets: Targets,
    pub has_alternatives: bool,
    pub has_unevaluated: bool,
    has_plain_ids: bool,
    is_draft_4: bool,
    max_bytes: usize,
}

impl SchemaAnalysis {
    /// Returns `None` as soon as the estimate passes `max_bytes`.
    pub fn of(source: &Arc<Value>, max_bytes: usize) -> Option<Self> {
        let mut analysis = Self { source: source.clone(), max_bytes, ..Self::default() };
        analysis.visit(source, 0, 1)?;
        analysis.has_inner_ids |= analysis.is_draft_4 && analysis.has_plain_ids;
        for reference in analysis.references.clone() {
            if let Some(target) = find(source, &reference) {
                analysis.visit(target, reference.len(), 1)?;
            }
        }
        let unclear: Vec<_> =
            analysis.references.iter().filter(|reference| analysis.target(reference).is_none()).collect();
        analysis.targets = Targets::of(source, &unclear, SEARCH_PASSES * analysis.bytes);
        Some(analysis)
    }

    /// The target of a `$ref`, if it is a plain JSON pointer into this schema.
    pub fn target(&self, reference: &str) -> Option<&Value> {
        find(&self.source, reference).filter(|_| !self.has_inner_ids)
    }

    fn add(&mut self, bytes: usize) -> Option<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        (self.bytes <= self.max_bytes).then_some(())
    }

    /// A reference can use any part as a schema, so every part is counted as one.
    fn visit(&mut self, part: &Value, path_bytes: usize, copies: usize) -> Option<()> {
        self.longest_path = self.longest_path.max(path_bytes);
        self.add(copies * (PART_BYTES + path_bytes + part.as_str().map_or(0, str::len)))?;
        let object = match part {
            Value::Array(list) => {
                return list.iter().try_for_each(|item| self.visit(item, path_bytes + 4, copies));
            }
            Value::Object(object) => object,
            _ => return Some(()),
        };
        let is_closed = UNEVALUATED.iter().any(|key| object.contains_key(*key));
        self.has_unevaluated |= is_closed;
        let copies = copies
            + usize::from(is_closed)
            + usize::from(ANCHORS.iter().any(|key| object.contains_key(*key)));
        for (key, member) in object {
            match (key.as_str(), member) {
                ("pattern", Value::String(pattern)) => self.add_pattern(pattern)?,
                ("patternProperties", Value::Object(patterns)) => {
                    patterns.keys().try_for_each(|pattern| self.add_pattern(pattern))?;
                }
                ("anyOf" | "oneOf", _) => self.has_alternatives = true,
                ("$id", Value::String(_)) => self.has_inner_ids |= path_bytes > 0,
                ("id", Value::String(_)) => self.has_plain_ids |= path_bytes > 0,
                ("$schema", Value::String(draft)) => self.is_draft_4 |= draft.contains("draft-04"),
                (key, Value::String(reference)) if REFERENCES.contains(&key) => {
                    self.references.insert(reference.clone());
                }
                _ => {}
            }
            self.visit(member, path_bytes + 1 + key.len(), copies + usize::from(key == "not"))?;
        }
        Some(())
    }

    fn add_pattern(&mut self, pattern: &str) -> Option<()> {
        if self.pattern_widths.contains_key(pattern) {
            return Some(());
        }
        // Translating a pattern parses it again for each escape, and that time is charged as memory.
        let escapes = pattern.matches('\\').count();
        self.add(pattern.len().saturating_mul(256 + 16 * escapes))?;
        let mut total_width = 1_usize;
        for part in
            jsonschema_regex::split_leading_lookaheads(pattern).unwrap_or_else(|| vec![pattern.to_owned()])
        {
            let translated = jsonschema_regex::to_rust_regex(&part).ok();
            // An invalid pattern is skipped here, and the validator reports it.
            let Some(tree) = translated.and_then(|text| regex_syntax::parse(&text).ok()) else { continue };
            self.add(count(&tree, states_of).saturating_mul(STATE_BYTES).saturating_add(PATTERN_BYTES))?;
            total_width = total_width.saturating_add(width(&tree));
        }
        self.pattern_widths.insert(pattern.to_owned(), total_width);
        Some(())
    }
}

pub(super) fn find<'a>(source: &'a Value, reference: &str) -> Option<&'a Value> {
    source.pointer(&percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?)
}

/// Counts the literals and classes of a pattern, with its repetitions expanded.
fn count(tree: &Hir, of_class: fn(&Class) -> usize) -> usize {
    match tree.kind() {
        HirKind::Empty | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(class) => of_class(class),
        HirKind::Capture(group) => count(&group.sub, of_class),
        HirKind::Repetition(repeated) => count(&repeated.sub, of_class)
            .saturating_mul(repeated.max.unwrap_or(repeated.min).max(1) as usize),
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(|part| count(part, of_class)).fold(0, usize::saturating_add)
        }
    }
}

fn states_of(class: &Class) -> usize {
    match class {
        Class::Unicode(class) if !class.is_ascii() => 8 + 2 * class.ranges().len(),
        _ => 2,
    }
}

fn width(tree: &Hir) -> usize {
    let positions = |tree: &Hir| count(tree, |_| 1);
    let HirKind::Concat(parts) = tree.kind() else { return positions(tree) };
    // An anchored repetition of one character, as in `^.{1,1000}$`, is in one state at a time.
    match (parts[0].kind(), parts[1].kind()) {
        (HirKind::Look(Look::Start), HirKind::Repetition(repeated)) if positions(&repeated.sub) == 1 => {
            parts[2..].iter().map(positions).fold(1, usize::saturating_add)
        }
        _ => positions(tree),
    }
}
