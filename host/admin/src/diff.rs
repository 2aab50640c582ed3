//! The difference between two versions of `tenon.toml`, table by table.

use serde::Serialize;
use similar::{ChangeTag, TextDiff};
use tenon_base::Result;

use crate::redact::redacted;

/// A line of `tenon.toml`, with its secrets hidden.
#[derive(Clone, Debug, Serialize)]
pub struct DiffLine {
    /// What becomes of the line.
    pub change: LineChange,
    /// The line, without its ending.
    pub text: String,
}

/// What becomes of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum LineChange {
    Kept,
    Added,
    Removed,
}

/// Each table that changes is shown whole, since a new line means little without the address above it. The lines
/// of comments that stay are left out.
pub(crate) fn diff(before: &str, after: &str) -> Result<Vec<DiffLine>> {
    let (before, after) = (redacted(before)?, redacted(after)?);
    let difference = TextDiff::from_lines(&before, &after);
    let lines = difference.iter_all_changes().map(|line| DiffLine {
        change: match line.tag() {
            ChangeTag::Equal => LineChange::Kept,
            ChangeTag::Insert => LineChange::Added,
            ChangeTag::Delete => LineChange::Removed,
        },
        text: line.value().trim_end().to_owned(),
    });
    let is_kept = |line: &DiffLine| line.change == LineChange::Kept;
    let is_old_comment = |line: &DiffLine| is_kept(line) && line.text.trim_start().starts_with('#');
    let lines: Vec<_> = lines.filter(|line| !(line.text.is_empty() || is_old_comment(line))).collect();
    let tables = lines.chunk_by(|_, next| !next.text.trim_start().starts_with('['));
    Ok(tables.filter(|table| !table.iter().all(is_kept)).flatten().cloned().collect())
}
