//! What a refactoring would do, as it is shown to a person.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::json;
use similar::{DiffTag, TextDiff};
use tenon_base::digest;

use crate::steps::RefactorStep;
use crate::{AffectedRun, Refactoring};

/// A minified file is one long line, of which only the part around the change is shown.
const MAX_LINE_CHARS: usize = 240;
const CHARS_BEFORE_CHANGE: usize = 60;

/// What a refactoring would change, and what it would leave to a person.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Plan {
    /// The refactoring in one line.
    pub summary: String,
    /// A digest of the changes to files.
    pub version: String,
    /// The files that are changed, moved or deleted.
    pub files: Vec<FileChange>,
    /// For a rename, the places that may mean the old name and are left as they are. For a deletion, the places
    /// that depend on what is deleted.
    pub mentions: Vec<Mention>,
    /// What else happens, such as to key-value data, in sentences.
    pub notes: Vec<String>,
    /// The unfinished runs whose own copy of the definitions has a name that changes.
    pub runs: Vec<AffectedRun>,
    /// Whether those runs would go on with other settings or data, so that a rename is refused unless forced.
    pub needs_force: bool,
}

/// The change to one file.
#[derive(Clone, Debug, Serialize)]
pub struct FileChange {
    /// The file's present path in the project.
    pub file: String,
    /// Its new path, if it is moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
    /// Whether it is deleted.
    pub is_deleted: bool,
    /// The lines that change.
    pub hunks: Vec<Hunk>,
}

/// Neighbouring lines that change. Long lines are shortened.
#[derive(Clone, Debug, Serialize)]
pub struct Hunk {
    /// The number of the first line, from 1.
    pub line: usize,
    /// The lines as they are.
    pub removed: Vec<String>,
    /// The lines that take their place.
    pub added: Vec<String>,
}

/// A place where a name occurs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mention {
    /// The file's path in the project.
    pub file: String,
    /// The number of the line, from 1.
    pub line: usize,
    /// The line, shortened if it is long.
    pub text: String,
    /// What the name does there, or why it is left.
    pub reason: &'static str,
}

/// A plan, and the steps that carry it out.
#[derive(Default)]
pub(crate) struct Planned {
    pub plan: Plan,
    pub steps: Vec<RefactorStep>,
}

impl Planned {
    pub fn finish(mut self, refactoring: &Refactoring) -> Self {
        let files: Vec<_> = self.steps.iter().filter(|step| matches!(step, RefactorStep::File(_))).collect();
        self.plan.version = digest(json!([refactoring, files]).to_string())[..32].to_owned();
        self.plan.summary = refactoring.to_string();
        self.plan.mentions.dedup_by(|later, first| (&later.file, later.line) == (&first.file, first.line));
        self
    }

    /// Adds the step that changes a file in place.
    pub fn edit(&mut self, file: &str, before: &str, after: &str) {
        self.plan.files.push(FileChange::new(file, before, after));
        self.steps.push(RefactorStep::file(file, Some(before), Some(after)));
    }
}

impl FileChange {
    pub(crate) fn new(file: &str, before: &str, after: &str) -> Self {
        let texts = [before, after].map(|text| shown(file, text));
        let [old, new] = texts.each_ref().map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let diff = TextDiff::from_slices(&old, &new);
        let changes = diff.ops().iter().map(|change| change.as_tag_tuple());
        let hunks = changes.filter(|(tag, ..)| *tag != DiffTag::Equal).map(|(_, removed, added)| {
            let (line, removed, added) = (removed.start + 1, &old[removed], &new[added]);
            Hunk { line, removed: shortened(removed, added), added: shortened(added, removed) }
        });
        Self { file: file.to_owned(), moved_to: None, is_deleted: false, hunks: hunks.collect() }
    }
}

impl Mention {
    /// `offset` is a byte of `text`, which is the whole file.
    pub(crate) fn at(file: &str, text: &str, offset: usize, reason: &'static str) -> Self {
        let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
        let (index, shown) = (text[..start].matches('\n').count(), shown(file, text));
        let line = shown.lines().nth(index).unwrap_or_default();
        Self {
            file: file.to_owned(),
            line: index + 1,
            text: around(line, text[start..offset].chars().count()).trim().to_owned(),
            reason,
        }
    }
}

/// The settings are shown without the keys that are written in them.
fn shown<'a>(file: &str, text: &'a str) -> Cow<'a, str> {
    if file.ends_with(".toml") { tenon_admin::redacted(text).unwrap_or_default().into() } else { text.into() }
}

fn shortened(lines: &[&str], counterparts: &[&str]) -> Vec<String> {
    let shorten = |(index, line): (usize, &&str)| {
        let other = counterparts.get(index).copied().unwrap_or_default();
        around(line.trim_end(), line.chars().zip(other.chars()).take_while(|(a, b)| a == b).count())
    };
    lines.iter().enumerate().map(shorten).collect()
}

/// The line or, if it is long, the part around the character at `position`.
fn around(line: &str, position: usize) -> String {
    let length = line.chars().count();
    let start = if length > MAX_LINE_CHARS { position.saturating_sub(CHARS_BEFORE_CHANGE) } else { 0 };
    let part: String = line.chars().skip(start).take(MAX_LINE_CHARS).collect();
    let mark = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{part}{}", mark(start > 0), mark(start + MAX_LINE_CHARS < length))
}
