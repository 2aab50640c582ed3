//! A mistake in a definition, with its place and its remedy.

use std::fmt::{self, Display};

use serde::Serialize;

const MAX_EXCERPT_BYTES: usize = 400;

/// A mistake, or a probable mistake, in a definition.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// The file, relative to the project.
    pub file: String,
    /// The line, from 1; 0 if the problem concerns the whole file.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// Whether the problem stops the definition from running.
    pub severity: Severity,
    /// The problem's kind, for code that treats some kinds specially.
    #[serde(skip)]
    pub kind: ProblemKind,
    /// What is wrong.
    pub message: String,
    /// How to fix the problem.
    pub help: String,
    /// The text of the line, unless it is very long or may hold a secret.
    #[serde(skip)]
    pub excerpt: Option<String>,
    /// The JSON pointer to the problem in the file's value.
    #[serde(skip)]
    pub pointer: Option<Box<str>>,
}

/// How much a [`Problem`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The definition cannot run.
    Error,
    /// The definition runs, but perhaps not as its author meant.
    Warning,
}

/// The sorts of [`Problem`] that are treated differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProblemKind {
    /// A problem that needs no special treatment.
    General,
    /// A path ends before a `stop`.
    DeadEnd,
    /// An error that an earlier release accepted. It is only a warning in a definition that is already
    /// pinned, bundled or stored, so the definition must still be safe to run.
    FormerlyAccepted,
}

impl Problem {
    /// An error about a file as a whole.
    pub fn in_file(file: &str, message: impl Display, help: impl Display) -> Self {
        let (file, message, help) = (file.to_owned(), message.to_string(), help.to_string());
        Self {
            file,
            line: 0,
            column: 0,
            severity: Severity::Error,
            kind: ProblemKind::General,
            message,
            help,
            excerpt: None,
            pointer: None,
        }
    }

    /// Places the problem in `text`, the content of its file.
    pub fn at(self, text: &str, line: usize, column: usize) -> Self {
        let excerpt = text
            .lines()
            .nth(line.saturating_sub(1))
            .filter(|line| line.len() <= MAX_EXCERPT_BYTES && !may_hold_key(line));
        Self { line, column, excerpt: excerpt.map(str::to_owned), ..self }
    }

    /// Places the problem at the first character of a line of `text` that is not a space.
    pub fn at_line(self, text: &str, line: usize) -> Self {
        let content = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        self.at(text, line, content.chars().take_while(|c| c.is_whitespace()).count() + 1)
    }

    /// Places the problem at a byte of `text`.
    pub fn at_offset(self, text: &str, offset: usize) -> Self {
        let (line, column) = position_of(text, offset);
        self.at(text, line, column)
    }

    /// The same problem, as one that does not stop the definition from running.
    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    /// Whether the definition cannot run.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Whether the problem is a path that ends early. A run that gets there gives its own warning.
    pub fn is_dead_end(&self) -> bool {
        self.kind == ProblemKind::DeadEnd
    }
}

impl Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(formatter, "{}: {}; {}", self.file, self.message, self.help),
            line => write!(formatter, "{}:{line}: {}; {}", self.file, self.message, self.help),
        }
    }
}

/// Whether a line may hold a secret, which must not be quoted because problems end up in CI logs.
fn may_hold_key(line: &str) -> bool {
    const SIGNS: [&str; 6] = ["apikey", "authorization", "bearer", "password", "secret", "token"];
    let line = line.to_lowercase().replace(['_', '-'], "").replace("tokens", "");
    SIGNS.iter().any(|sign| line.contains(sign))
}

/// The line and the column of a byte, each from 1.
pub fn position_of(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
}
