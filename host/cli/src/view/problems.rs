//! Problems in definitions, each drawn at its line.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use tenon::Problem;

use super::{count, escape_controls};

const MAX_BEFORE_RUN: usize = 5;

pub fn show<'a>(problems: impl IntoIterator<Item = &'a Problem>) {
    for problem in problems {
        match (crate::logging::takes_notes(), problem.is_error()) {
            (false, _) => super::diagnose(&format!("{}\n\n", render(problem))),
            (true, true) => super::error(problem),
            (true, false) => super::warning(problem),
        }
    }
}

/// The warnings of what is about to run. No line of a file is quoted, since this often goes to a log.
pub fn show_before_run(warnings: &[Problem], tenon: &str) {
    let mut untold = warnings.iter().filter(|warning| !warning.is_dead_end());
    untold.by_ref().take(MAX_BEFORE_RUN).for_each(super::warning);
    if let more @ 1.. = untold.count() {
        super::warning(format_args!("and {more} more, which `{tenon} check` shows"));
    }
}

pub fn summary(problems: &[Problem]) -> String {
    let errors = problems.iter().filter(|problem| problem.is_error()).count();
    match problems.len() {
        0 => "No problems.".to_owned(),
        all => format!("{} and {}.", count(errors, "error"), count(all - errors, "warning")),
    }
}

fn render(problem: &Problem) -> String {
    let level = if problem.is_error() { Level::ERROR } else { Level::WARNING };
    let (file, excerpt) = (escape_controls(&problem.file), problem.excerpt.as_deref().map(escape_controls));
    let group = Group::with_title(level.primary_title(escape_controls(&problem.message)));
    let group = match &excerpt {
        Some(line) => {
            let start = line.char_indices().nth(problem.column - 1).map_or(line.len(), |(start, _)| start);
            let end = line[start..].find([' ', ',', '}', ']']).map_or(line.len(), |length| start + length);
            let mark = AnnotationKind::Primary.span(start..end);
            group.element(Snippet::source(&**line).path(&*file).line_start(problem.line).annotation(mark))
        }
        None if problem.line > 0 => {
            group.element(Origin::path(&*file).line(problem.line).char_column(problem.column))
        }
        None => group.element(Origin::path(&*file)),
    };
    Renderer::styled().render(&[group.element(Level::HELP.message(escape_controls(&problem.help)))])
}
