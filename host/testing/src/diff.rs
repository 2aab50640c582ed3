//! Shows a mismatch as lines that begin with `-` for what was expected, and `+` for what was found.

use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;
use tenon_graph::abridged;

use crate::pattern::{Mismatch, matches};

const MAX_LINE_CHARS: usize = 2000;
const MAX_LINES: usize = 60;
const CONTEXT_LINES: usize = 3;

pub(crate) fn diff(Mismatch { expected, actual, .. }: &Mismatch) -> String {
    let (old, new) = match (expected, actual) {
        (Value::String(old), Some(Value::String(new))) if old.trim() != new.trim() && old.contains('\n') => {
            (old.clone(), new.clone())
        }
        (Value::Array(wanted), Some(Value::Array(items))) if !wanted.is_empty() && !items.is_empty() => {
            // An item that matches is shown as its pattern, so that it does not look like a difference.
            let shown = |item| wanted.iter().find(|it| matches(it, Some(item))).unwrap_or(item);
            (lines(wanted.iter()), lines(items.iter().map(shown)))
        }
        _ => Default::default(),
    };
    let changes = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&old, &new);
    let mut shown = Vec::new();
    for (index, group) in changes.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        shown.extend((index > 0).then(|| "  …".to_owned()));
        let lines = group.iter().flat_map(|operation| changes.iter_changes(operation));
        shown.extend(lines.map(|line| format!("{} {}", line.tag(), line.value().trim_end_matches('\n'))));
    }
    if shown.is_empty() {
        let found = actual.map_or("(absent)".to_owned(), Value::to_string);
        shown = vec![format!("- {expected}"), format!("+ {found}")];
    }
    let more = shown.len().checked_sub(MAX_LINES + 1).map(|more| format!("  … and {} more lines", more + 1));
    let kept = shown.iter().take(MAX_LINES).map(|line| abridged(line, MAX_LINE_CHARS).into_owned());
    kept.chain(more).collect::<Vec<_>>().join("\n")
}

fn lines<'a>(values: impl Iterator<Item = &'a Value>) -> String {
    values.map(|value| format!("{value}\n")).collect()
}
