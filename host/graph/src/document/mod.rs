//! A parsed JSON or YAML file that knows the line and column of each value.

mod json;
mod php;
mod yaml;

use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;
use tenon_base::Problem;

pub use self::php::{is_php_file, php_class_name};

/// Finding a problem's line reads the text again, so only this many problems in a file get a line.
const MAX_PROBLEMS_LOCATED: usize = 250;

/// A parsed definition file.
#[derive(Default)]
pub struct Document {
    file: String,
    text: String,
    value: Value,
    /// The positions of YAML values. JSON has `None`, because its positions are found on demand.
    positions: Option<yaml::Positions>,
    problems_located: AtomicUsize,
}

/// The position of a body in its author's file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BodyOrigin {
    /// The file, relative to the project.
    pub file: String,
    /// The line of the file on which the body begins.
    pub line: usize,
    /// Whether each line of the body is a line of the file, which is false for a quoted string.
    pub verbatim: bool,
}

impl BodyOrigin {
    /// The line of the file that holds this line of the body, counted from 1.
    pub fn line_of(&self, body_line: usize) -> usize {
        if self.verbatim { self.line + body_line.saturating_sub(1) } else { self.line }
    }

    /// `message`, which also names the line of the body if the line of the file does not tell it.
    pub fn with_body_line(&self, message: &str, body_line: usize) -> String {
        match self.verbatim || body_line <= 1 {
            true => message.to_owned(),
            false => format!("{message} (line {body_line} of the body)"),
        }
    }
}

struct DocumentError {
    message: String,
    help: &'static str,
    line: usize,
    column: usize,
}

impl Document {
    /// Parses JSON if `file` ends in `.json`, and YAML otherwise. A PHP class has only its name, as an alias.
    pub fn parse(file: &str, text: &str) -> Result<Self, Box<Problem>> {
        Self::parse_as(file, text, true)
    }

    /// Parses a file that others publish, and so does not refuse YAML that only looks like a mistake.
    pub fn parse_foreign(file: &str, text: &str) -> Result<Self, Box<Problem>> {
        Self::parse_as(file, text, false)
    }

    fn parse_as(file: &str, text: &str, is_own: bool) -> Result<Self, Box<Problem>> {
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Err(
                Problem::in_file(file, "the file is empty", "write a definition, or delete it").into()
            );
        }
        let parsed = if file.to_lowercase().ends_with(".json") {
            json::parse(text).map(|value| (value, None))
        } else if is_php_file(file) {
            let class = php_class_name(file, text);
            Ok((serde_json::json!({ "aliases": class.as_slice() }), Some(yaml::Positions::default())))
        } else {
            yaml::parse(text, is_own).map(|(value, positions)| (value, Some(positions)))
        };
        match parsed {
            Ok((value, positions)) => {
                Ok(Self { text: text.to_owned(), positions, ..Self::from_value(file, value) })
            }
            Err(DocumentError { message, help, line, column }) => {
                let help = crate::pasting_help(text).unwrap_or_else(|| help.to_owned());
                Err(Problem::in_file(file, message, help).at(text, line, column).into())
            }
        }
    }

    /// A document with no source text, so its problems have no line.
    pub fn from_value(name: &str, value: Value) -> Self {
        Self { file: name.to_owned(), value, ..Self::default() }
    }

    /// A document that the host has made. It has a text only so that a pin can store it.
    pub fn generated(file: &str, value: Value) -> Self {
        Self { text: value.to_string(), ..Self::from_value(file, value) }
    }

    /// The file, relative to the project.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The text, without a byte-order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The parsed value.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The other names of this definition: its `aliases`, the id of a Studio template, and the id and the class
    /// of a Studio tool.
    pub fn aliases(&self) -> Vec<String> {
        let listed = ["/aliases", "/meta/aliases"].map(|pointer| self.value.pointer(pointer));
        let listed = listed.into_iter().flatten().filter_map(Value::as_array).flatten();
        let listed =
            listed.chain(self.value.pointer("/meta/id")).map(|alias| crate::text_of(alias).into_owned());
        let of_tool = [("db:", "/id"), ("class:", "/config/class_path")].map(|(prefix, pointer)| {
            let alias = self.value.pointer(pointer).filter(|alias| !alias.is_null());
            Some(format!("{prefix}{}", crate::text_of(self.value.get("config").and(alias)?)))
        });
        listed.chain(of_tool.into_iter().flatten()).chain(self.former_names()).collect()
    }

    /// The names that a workflow or an agent has had, oldest first.
    pub fn former_names(&self) -> Vec<String> {
        let listed = self.value["renamed_from"].as_array().into_iter().flatten();
        listed.map(|name| crate::text_of(name).into_owned()).collect()
    }

    /// An error located at `pointer` or, if that value is absent, at its nearest ancestor.
    pub fn problem(&self, pointer: &str, message: impl Display, help: impl Display) -> Problem {
        let problem =
            Problem { pointer: Some(pointer.into()), ..Problem::in_file(&self.file, message, help) };
        if self.text.is_empty()
            || self.problems_located.fetch_add(1, Ordering::Relaxed) >= MAX_PROBLEMS_LOCATED
        {
            return problem;
        }
        let (line, column) = self.position(pointer);
        problem.at(&self.text, line, column)
    }

    /// Where the string at `pointer` begins.
    pub fn origin(&self, pointer: &str) -> BodyOrigin {
        let block = self.yaml_position(pointer).and_then(|position| position.block_line);
        let line = block.unwrap_or_else(|| self.position(pointer).0);
        BodyOrigin { file: self.file.clone(), line, verbatim: block.is_some() }
    }

    /// The YAML source text of the float at `pointer`, for a field that wants text, such as `1.10`.
    pub(crate) fn digits(&self, pointer: &str) -> Option<&str> {
        self.yaml_position(pointer)?.digits.as_deref()
    }

    /// Whether the text at `pointer` may have had its lines joined by YAML.
    pub(crate) fn is_folded(&self, pointer: &str) -> bool {
        self.yaml_position(pointer).is_some_and(|position| position.is_folded)
    }

    fn yaml_position(&self, pointer: &str) -> Option<&yaml::Position> {
        self.positions.as_ref()?.get(pointer)
    }

    fn position(&self, pointer: &str) -> (usize, usize) {
        let Some(positions) = &self.positions else {
            return tenon_base::position_of(&self.text, json::offset_of(&self.text, pointer));
        };
        std::iter::successors(Some(pointer), |pointer| Some(pointer.rsplit_once('/')?.0))
            .find_map(|pointer| positions.get(pointer))
            .map_or((1, 1), |position| (position.line, position.column))
    }
}
