//! A JSON or YAML file as a value that can still point at its own lines.

mod json;
mod yaml;

use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::Problem;

/// Placing a problem reads the text again, so a hopeless file has only so many placed.
const MAX_PROBLEMS_PLACED: usize = 250;

/// A parsed definition file.
pub struct Document {
    file: String,
    text: String,
    value: Value,
    /// `None` for JSON, whose places are found on demand.
    places: Option<yaml::Places>,
    problems_placed: AtomicUsize,
}

/// Where a body stands in its author's file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BodyOrigin {
    /// The file, relative to the project.
    pub file: String,
    /// The line of the file on which the body begins.
    pub line: usize,
    /// Whether each line of the body is a line of the file. It is not so in a quoted string.
    pub verbatim: bool,
}

impl BodyOrigin {
    /// The line of the file that holds this line of the body, counted from 1.
    pub fn line_of(&self, body_line: usize) -> usize {
        if self.verbatim { self.line + body_line.saturating_sub(1) } else { self.line }
    }
}

struct SyntaxError {
    message: String,
    help: &'static str,
    line: usize,
    column: usize,
}

impl Document {
    /// Parses JSON if `file` ends in `.json`, and YAML otherwise.
    pub fn parse(file: &str, text: &str) -> Result<Self, Box<Problem>> {
        let text = text.trim_start_matches('\u{feff}');
        let parsed = if text.trim().is_empty() {
            return Err(
                Problem::in_file(file, "the file is empty", "write a definition, or delete it").into()
            );
        } else if file.to_lowercase().ends_with(".json") {
            json::parse(text).map(|value| (value, None))
        } else {
            yaml::parse(text).map(|(value, places)| (value, Some(places)))
        };
        match parsed {
            Ok((value, places)) => Ok(Self {
                file: file.to_owned(),
                text: text.to_owned(),
                value,
                places,
                problems_placed: 0.into(),
            }),
            Err(SyntaxError { message, help, line, column }) => {
                let help = crate::pasting_help(text).unwrap_or_else(|| help.to_owned());
                Err(Problem::in_file(file, message, help).at(text, line, column).into())
            }
        }
    }

    /// A document that stands in no file.
    pub fn from_value(name: &str, value: Value) -> Self {
        Self { file: name.to_owned(), text: String::new(), value, places: None, problems_placed: 0.into() }
    }

    /// The file, relative to the project.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The text, without a byte-order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The content.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The other names of this definition: its `aliases`, and the id of a Studio template.
    pub fn aliases(&self) -> Vec<String> {
        let listed = ["/aliases", "/meta/aliases"].map(|pointer| self.value.pointer(pointer));
        let listed = listed.into_iter().flatten().filter_map(Value::as_array).flatten();
        listed.chain(self.value.pointer("/meta/id")).map(|alias| crate::text_of(alias).into_owned()).collect()
    }

    /// An error at what `pointer` names or, if that is absent, at the nearest thing around it.
    pub fn problem(&self, pointer: &str, message: impl Display, help: impl Display) -> Problem {
        let problem =
            Problem { pointer: Some(pointer.into()), ..Problem::in_file(&self.file, message, help) };
        if self.text.is_empty() || self.problems_placed.fetch_add(1, Ordering::Relaxed) >= MAX_PROBLEMS_PLACED
        {
            return problem;
        }
        let (line, column) = self.position(pointer);
        problem.at(&self.text, line, column)
    }

    /// Where the string at `pointer` begins.
    pub fn origin(&self, pointer: &str) -> BodyOrigin {
        let block = self.places.as_ref().and_then(|places| places.get(pointer)?.block_line);
        let line = block.unwrap_or_else(|| self.position(pointer).0);
        BodyOrigin { file: self.file.clone(), line, verbatim: block.is_some() }
    }

    /// The digits of the fraction at `pointer` as its author wrote them in YAML, where they may be text.
    pub(crate) fn digits(&self, pointer: &str) -> Option<&str> {
        self.places.as_ref()?.get(pointer)?.digits.as_deref()
    }

    /// Whether the text at `pointer` may have had its lines joined by YAML.
    pub(crate) fn is_folded(&self, pointer: &str) -> bool {
        self.places.as_ref().and_then(|places| places.get(pointer)).is_some_and(|place| place.is_folded)
    }

    fn position(&self, pointer: &str) -> (usize, usize) {
        let Some(places) = &self.places else {
            return crate::problem::position_of(&self.text, json::offset_of(&self.text, pointer));
        };
        std::iter::successors(Some(pointer), |pointer| Some(pointer.rsplit_once('/')?.0))
            .find_map(|pointer| places.get(pointer))
            .map_or((1, 1), |place| (place.line, place.column))
    }
}
