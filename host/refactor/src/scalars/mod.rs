//! A YAML, JSON or TOML file as a flat list of its keys and values, each with its place in the text.

mod json;
mod toml;
mod yaml;

use std::ops::Range;

use serde_json::Value;
use tenon_graph::Document;

/// A key, or a value that is neither a list nor a table.
#[derive(Clone, Debug)]
pub(crate) struct Scalar {
    /// The keys that lead here, without the positions in lists. A key's path ends with that key.
    pub path: Vec<String>,
    /// The position in the outermost list, such as that of a workflow's node.
    pub item: Option<usize>,
    pub is_key: bool,
    /// The text without quotes and escapes.
    pub text: String,
    /// The bytes of the file, with any quotes. A YAML alias has those of its anchor.
    pub span: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileFormat {
    Yaml,
    Json,
    Toml,
}

pub(crate) struct ParsedScalars {
    pub scalars: Vec<Scalar>,
    /// The whole value. It is null for TOML.
    pub value: Value,
}

impl FileFormat {
    pub fn of(file: &str) -> Option<Self> {
        match file.rsplit_once('.')?.1.to_lowercase().as_str() {
            "yaml" | "yml" => Some(Self::Yaml),
            "json" => Some(Self::Json),
            "toml" => Some(Self::Toml),
            _ => None,
        }
    }
}

/// Returns `None` unless Tenon can read the file. That check also bounds its depth, and what its aliases copy.
pub(crate) fn parse(file: &str, whole: &str) -> Option<ParsedScalars> {
    let text = whole.trim_start_matches('\u{feff}');
    let value = || Some(Document::parse(file, text).ok()?.value().clone());
    let (value, mut scalars) = match FileFormat::of(file)? {
        FileFormat::Yaml => (value()?, yaml::scan(text)?),
        FileFormat::Json => (value()?, json::scan(text)?),
        FileFormat::Toml => {
            (text.parse::<toml_edit::DocumentMut>().ok().map(|_| Value::Null)?, toml::scan(text)?)
        }
    };
    let shift = whole.len() - text.len();
    for Scalar { span, .. } in &mut scalars {
        *span = span.start + shift..span.end + shift;
    }
    Some(ParsedScalars { scalars, value })
}

/// Where a scanner is.
#[derive(Clone, Default)]
struct ScanPosition {
    path: Vec<String>,
    item: Option<usize>,
}

impl ScanPosition {
    fn under(&self, key: &str) -> Self {
        Self { path: self.path.iter().cloned().chain([key.to_owned()]).collect(), item: self.item }
    }

    fn element(&self, index: usize) -> Self {
        Self { path: self.path.clone(), item: self.item.or(Some(index)) }
    }

    fn scalar(&self, is_key: bool, text: &str, span: Range<usize>) -> Scalar {
        Scalar { path: self.path.clone(), item: self.item, is_key, text: text.to_owned(), span }
    }
}
