//! Mistakes in definitions, each with its location and its remedy.

use std::cell::RefCell;
use std::fmt::Display;

use serde_json::Value;
use tenon_base::{Problem, ProblemKind, Severity};

use crate::Document;
use crate::schema::SchemaCosts;

/// The most errors, and the most warnings, that are reported for one file.
pub const MAX_PROBLEMS_PER_FILE: usize = 100;
const MAX_CANDIDATES_LISTED: usize = 20;
/// Bounds edit distances, whose cost is the product of the two names' lengths.
const MAX_COMPARED_BYTES: usize = 128;

/// Collects the problems of one document.
pub struct Report<'a> {
    document: &'a Document,
    problems: RefCell<Vec<Problem>>,
    schema_costs: SchemaCosts,
}

impl<'a> Report<'a> {
    /// An empty report.
    pub fn new(document: &'a Document) -> Self {
        Self { document, problems: RefCell::default(), schema_costs: SchemaCosts::default() }
    }

    /// The document that is being read.
    pub fn document(&self) -> &'a Document {
        self.document
    }

    /// The location that a JSON pointer names.
    pub fn at(&self, pointer: impl Into<String>) -> Location<'_> {
        Location { report: self, pointer: pointer.into() }
    }

    /// About how much memory the schemas take that have been compiled for this report.
    pub fn schema_bytes(&self) -> usize {
        self.schema_costs.bytes.get()
    }

    /// The problems, in the order of their lines.
    pub fn finish(self) -> Vec<Problem> {
        let mut problems = self.problems.into_inner();
        problems.sort_by_key(|problem| (problem.line, problem.column));
        problems.dedup();
        problems
    }
}

/// A location in a document, at which problems are reported.
#[derive(Clone)]
pub struct Location<'a> {
    report: &'a Report<'a>,
    pub(crate) pointer: String,
}

impl Location<'_> {
    /// The location of a field or an element of this value.
    pub fn child(&self, key: impl Display) -> Self {
        Self { report: self.report, pointer: child_pointer(&self.pointer, &key.to_string()) }
    }

    /// Reports a problem that stops the definition from running.
    pub fn error(&self, message: impl Display, help: impl Display) {
        self.add(Severity::Error, ProblemKind::General, message, help);
    }

    /// Reports an error that an earlier release accepted. See [`ProblemKind::FormerlyAccepted`].
    pub fn error_unless_stored(&self, message: impl Display, help: impl Display) {
        self.add(Severity::Error, ProblemKind::FormerlyAccepted, message, help);
    }

    /// Reports a probable mistake.
    pub fn warn(&self, message: impl Display, help: impl Display) {
        self.add(Severity::Warning, ProblemKind::General, message, help);
    }

    /// Reports that `what`, a node or one of its handles, has no edge.
    pub(crate) fn warn_of_dead_end(&self, what: impl Display, help: impl Display) {
        let message = format_args!("{what} leads nowhere, so the path ends there");
        self.add(Severity::Warning, ProblemKind::DeadEnd, message, help);
    }

    /// The text that the author wrote for `value`, which is the value at this location.
    pub(crate) fn text_of(&self, value: &Value) -> String {
        let digits = value.is_f64().then(|| self.report.document.digits(&self.pointer)).flatten();
        digits.map_or_else(|| crate::text_of(value).into_owned(), str::to_owned)
    }

    pub(crate) fn schema_costs(&self) -> &SchemaCosts {
        &self.report.schema_costs
    }

    /// Whether one more error would be kept. If not, a caller can skip building a costly message.
    pub(crate) fn accepts_more_errors(&self) -> bool {
        self.count(Severity::Error, ProblemKind::General) < MAX_PROBLEMS_PER_FILE
    }

    /// Errors that may become warnings are counted separately, so that they cannot crowd out a real error.
    fn count(&self, severity: Severity, kind: ProblemKind) -> usize {
        let class = |severity, kind| (severity, kind == ProblemKind::FormerlyAccepted);
        let problems = self.report.problems.borrow();
        problems
            .iter()
            .filter(|problem| class(problem.severity, problem.kind) == class(severity, kind))
            .count()
    }

    fn add(&self, severity: Severity, kind: ProblemKind, message: impl Display, help: impl Display) {
        if self.count(severity, kind) < MAX_PROBLEMS_PER_FILE {
            let problem = self.report.document.problem(&self.pointer, message, help);
            self.report.problems.borrow_mut().push(Problem { severity, kind, ..problem });
        }
    }
}

pub(crate) fn child_pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Help for an unknown name: the closest candidate or, if none is close, a list of the candidates.
pub fn suggest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> String {
    let candidates: Vec<S> = candidates.into_iter().collect();
    let candidates: Vec<&str> = candidates.iter().map(AsRef::as_ref).collect();
    if let Some(closest) = closest(name, &candidates) {
        return format!("did you mean `{closest}`?");
    }
    let listed: Vec<_> =
        candidates.iter().take(MAX_CANDIDATES_LISTED).map(|name| format!("`{name}`")).collect();
    match candidates.len() - listed.len() {
        _ if listed.is_empty() => "there are none to choose from".to_owned(),
        0 => format!("choose from {}", listed.join(", ")),
        more => format!("choose from {} and {more} more", listed.join(", ")),
    }
}

/// Help for a file that does not parse, if it shows signs of having been pasted from a page.
pub fn pasting_help(text: &str) -> Option<String> {
    if text.trim_start().starts_with("```") {
        return Some("delete the lines that begin with ```, which are Markdown".to_owned());
    }
    let is_odd = |line: &str| {
        line.trim_start_matches(' ').starts_with('\u{a0}')
            || [":\u{a0}", "=\u{a0}", "\u{a0}="].iter().any(|odd| line.contains(odd))
    };
    let line = text.lines().position(is_odd)? + 1;
    Some(format!("line {line} has a no-break space; type a plain space in its place"))
}

pub(crate) fn closest<'a>(name: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let name = Some(name).filter(|name| name.len() <= MAX_COMPARED_BYTES)?.to_lowercase();
    let tolerance = (name.chars().count() / 3).clamp(1, 3);
    candidates
        .iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= 4 * tolerance)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), *candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
