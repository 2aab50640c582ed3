//! Turns rustc's first error into a message about the author's body.

use serde_json::Value;

use crate::LINE_PREFIX;

const BODY_FILES: [&str; 2] = ["body.rs", "brackets.rs"];
const MAX_MESSAGE_BYTES: usize = 2000;

/// One error of those that rustc prints as JSON Lines.
pub(super) struct Diagnostic(Value);

impl Diagnostic {
    pub fn first_error(stderr: &str) -> Option<Self> {
        let mut diagnostics = stderr.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        diagnostics.find(|diagnostic| diagnostic["level"] == "error").map(Self)
    }

    /// Whether the error asks for type annotations.
    pub fn needs_type_annotation(&self) -> bool {
        matches!(self.0["code"]["code"].as_str(), Some("E0282" | "E0283"))
    }

    /// The error's message, label and first advice, followed by its line in the body.
    pub fn explain(&self, body: &str) -> String {
        let last_line = body.trim_end().lines().count().max(1);
        let marked = || items(&self.0["spans"]).filter(|span| span["is_primary"] == true);
        let line = marked().filter_map(line_in_body).filter(|&line| line <= last_line).max();
        let advice = items(&self.0["children"])
            .find(|child| child["level"] == "help" || self.0["spans"][0].is_null())
            .map(|child| match child["spans"][0]["suggested_replacement"].as_str().map(str::trim) {
                None | Some("") => text(&child["message"]).to_owned(),
                Some(code) => format!("{}: `{code}`", text(&child["message"])),
            });
        let mut message = text(&self.0["message"]).to_owned();
        // The compiler would quote the brackets that were put around the body.
        if message.contains("closing delimiter") || message.contains("unclosed delimiter") {
            message = "the body's brackets do not match".to_owned();
        } else {
            message
                .extend(marked().find_map(|span| span["label"].as_str()).map(|label| format!(": {label}")));
            message.extend(advice.map(|advice| format!("; {advice}")));
        }
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        format!("{message}{LINE_PREFIX}{}", line.unwrap_or(last_line))
    }
}

/// For code that a macro made, the line that calls the macro.
fn line_in_body(span: &Value) -> Option<usize> {
    let mut calls = std::iter::successors(Some(span), |span| span["expansion"].get("span"));
    let in_body = calls.find(|span| BODY_FILES.contains(&text(&span["file_name"])))?;
    in_body["line_start"].as_u64().map(|line| line as usize)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
