//! `renamed_from`, by which a workflow or an agent keeps its conversations, its runs and its callers. It is in the
//! file and not in the store, so it also holds wherever the project is deployed.

use serde_json::Value;
use tenon_base::{Result, refused};
use tenon_graph::Document;

use crate::scalars::{self, FileFormat, ParsedScalars};

const FIELD: &str = "renamed_from";

/// The text of a definition that is renamed from `name` to `to`. Going back to the last name takes that name off
/// the list, unless unfinished runs still need the present one.
pub(super) fn record(file: &str, text: &str, [name, to]: [&str; 2], has_runs: bool) -> Result<String> {
    let mut names = Document::parse(file, text).map(|document| document.former_names()).unwrap_or_default();
    if names.last().is_some_and(|last| last == to) && !has_runs {
        names.pop();
    } else {
        names.push(name.to_owned());
    }
    with_names(file, text, &names).ok_or_else(|| {
        refused!(Invalid,
            "`{FIELD}` cannot be written into {file}, which needs it to keep its conversations and runs";
            "correct the file, and begin it with a plain field"
        )
    })
}

/// Returns `None` unless the result reads back with only this difference.
fn with_names(file: &str, text: &str, names: &[String]) -> Option<String> {
    let ParsedScalars { scalars, mut value } = scalars::parse(file, text)?;
    let list = names.iter().map(|name| Value::from(name.as_str()).to_string()).collect::<Vec<_>>().join(", ");
    let quote = if FileFormat::of(file)? == FileFormat::Json { "\"" } else { "" };
    let field = format!("{quote}{FIELD}{quote}: [{list}]");
    let own: Vec<_> = scalars.iter().filter(|scalar| scalar.path == [FIELD]).collect();
    let (range, new) = match (own.first().zip(own.last()), scalars.first()) {
        (Some((key, last)), _) => {
            let rest = &text[last.span.end..];
            let rest = rest.trim_start_matches([':', ' ', '[']);
            let rest =
                rest.trim_start().trim_start_matches(',').trim_start().strip_prefix(']').unwrap_or(rest);
            match names.is_empty() {
                true => (
                    key.span.start..text.len() - rest.trim_start_matches(',').trim_start().len(),
                    String::new(),
                ),
                false => (key.span.start..text.len() - rest.len(), field),
            }
        }
        (None, Some(first)) => {
            let before = text[..first.span.start].trim_start_matches('\u{feff}');
            let indent = &before[before.trim_end_matches([' ', '\t']).len()..];
            let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
            let line = before.rsplit('\n').next().unwrap_or_default();
            let gap = if line == indent { format!("{newline}{indent}") } else { " ".to_owned() };
            let is_flow =
                before.lines().any(|line| !line.trim_start().starts_with('#') && line.contains('{'));
            (first.span.start..first.span.start, format!("{field}{}{gap}", if is_flow { "," } else { "" }))
        }
        (None, None) => (text.rfind('}')?..text.rfind('}')?, field),
    };
    let fields = value.as_object_mut()?;
    match names.is_empty() {
        true => fields.shift_remove(FIELD),
        false => fields.insert(FIELD.to_owned(), names.into()),
    };
    let (before, after) = (text.get(..range.start)?, text.get(range.end..)?);
    // The last field of a JSON object leaves a comma behind.
    let before = if after.starts_with('}') && new.is_empty() {
        before.trim_end().trim_end_matches(',')
    } else {
        before
    };
    let result = format!("{before}{new}{after}");
    (scalars::parse(file, &result)?.value == value).then_some(result)
}
