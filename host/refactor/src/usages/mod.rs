//! Finds where a name is used, and tells the places that certainly mean it from those that only may.

mod definition;
mod handle;
mod variable;

use std::ops::Range;

pub(crate) use self::definition::DefinitionName;
pub(crate) use self::handle::HandleName;
pub(crate) use self::variable::NamedVariable;
use crate::Mention;
use crate::rewrite::locate;
use crate::roles::{Role, role_of};
use crate::scalars::Scalar;
use crate::sources::{FileSort, Source, Sources};

/// A data set may have a name in each of its rows.
const MAX_IN_UNPARSED_FILE: usize = 100;
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// Something that has a name.
pub(crate) trait Named {
    fn name(&self) -> &str;

    /// The parts of a scalar that name it. A scalar with code is not asked about.
    fn in_scalar(&self, source: &Source, scalar: &Scalar, role: Option<Role>) -> Vec<Occurrence>;

    /// Where a body, a source file or a data set may name it.
    fn in_code(&self, _source: &Source, code: &str) -> Vec<Range<usize>> {
        quoted(code, self.name())
    }

    /// Whether this place in code can mean nothing else.
    fn is_certain(&self, _code: &str, _range: &Range<usize>) -> bool {
        false
    }
}

pub(crate) struct Occurrence {
    pub range: Range<usize>,
    pub meaning: Meaning,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Meaning {
    Certain,
    /// The name with `_` for each `-`, by which a model knows a webhook.
    Underscored,
    /// The name as it follows `tools.` in a model's program.
    Identifier,
    /// Another definition has the same name there.
    Ambiguous,
    /// The text says why a person must decide.
    Possible(&'static str),
}

/// An occurrence in a file.
pub(crate) struct NameUsage<'a> {
    pub source: &'a Source,
    /// The position of the scalar that `range` is a part of. Without one, it is a part of the file.
    pub scalar: Option<usize>,
    pub role: Option<Role>,
    pub range: Range<usize>,
    pub meaning: Meaning,
}

pub(crate) fn find<'a>(sources: &'a Sources, named: &dyn Named) -> Vec<NameUsage<'a>> {
    sources.all.iter().flat_map(|source| find_in(sources, source, named)).collect()
}

fn find_in<'a>(sources: &Sources, source: &'a Source, named: &dyn Named) -> Vec<NameUsage<'a>> {
    let possible = |ranges: Vec<_>, reason| {
        Vec::from_iter(ranges.into_iter().map(|it| Occurrence::possible(it, reason)))
    };
    let usage =
        |scalar, role, Occurrence { range, meaning }| NameUsage { source, scalar, role, range, meaning };
    let in_code = |code: &str| -> Vec<_> {
        let occurrence = |range| match named.is_certain(code, &range) {
            true => Occurrence::certain(range),
            false => Occurrence::possible(range, "in code"),
        };
        named.in_code(source, code).into_iter().map(occurrence).collect()
    };
    if source.parsed.is_none() {
        let found = match source.sort {
            FileSort::Data => possible(named.in_code(source, &source.text), "in a data set"),
            _ if source.sort == FileSort::Code || tenon_graph::is_php_file(&source.file) => {
                in_code(&source.text)
            }
            _ => possible(words(&source.text, named.name()), "in a file with a syntax error"),
        };
        let is_kept = |(index, it): &(usize, Occurrence)| {
            *index < MAX_IN_UNPARSED_FILE || it.meaning == Meaning::Certain
        };
        return found.into_iter().enumerate().filter(is_kept).map(|(_, it)| usage(None, None, it)).collect();
    }
    let mut usages = Vec::new();
    for (index, scalar) in source.scalars().iter().enumerate() {
        let role = role_of(sources, source, scalar);
        let found = match role {
            Some(Role::Code) => in_code(&scalar.text),
            _ => named.in_scalar(source, scalar, role),
        };
        usages.extend(found.into_iter().map(|occurrence| usage(Some(index), role, occurrence)));
    }
    usages
}

impl Occurrence {
    fn certain(range: Range<usize>) -> Self {
        Self { range, meaning: Meaning::Certain }
    }

    fn possible(range: Range<usize>, reason: &'static str) -> Self {
        Self { range, meaning: Meaning::Possible(reason) }
    }
}

impl NameUsage<'_> {
    pub fn is_in_settings(&self) -> bool {
        self.source.sort == FileSort::Settings
    }

    /// Whether it is in a model's canned reply, which decides no access.
    pub fn is_scripted(&self) -> bool {
        matches!(self.role, Some(Role::Call | Role::Program))
    }

    pub fn path(&self) -> &[String] {
        self.scalar.map_or(&[], |index| &self.source.scalars()[index].path)
    }

    /// `if_certain` is the reason for a usage that has none of its own.
    pub fn mention(&self, if_certain: &'static str) -> Mention {
        let Source { file, text, .. } = self.source;
        let offset = match self.scalar.map(|index| &self.source.scalars()[index]) {
            Some(scalar) => locate(text, scalar, &self.range).unwrap_or(scalar.span.clone()).start,
            None => self.range.start,
        };
        let reason = match self.meaning {
            Meaning::Possible(reason) => reason,
            Meaning::Ambiguous => "may mean another definition of this name",
            Meaning::Certain | Meaning::Underscored | Meaning::Identifier => if_certain,
        };
        Mention::at(file, text, offset, reason)
    }

    /// The file and the line, for a message.
    pub fn place(&self) -> String {
        let Mention { file, line, .. } = self.mention("");
        format!("{file}:{line}")
    }
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

/// Each occurrence that is not part of a longer name.
fn words(text: &str, name: &str) -> Vec<Range<usize>> {
    let found = text.match_indices(name).map(|(at, _)| at..at + name.len());
    found
        .filter(|it| !text[..it.start].ends_with(is_in_name) && !text[it.end..].starts_with(is_in_name))
        .collect()
}

/// Each occurrence that is a whole string of code, or the end of a ref in one, or a member of `tools`.
fn quoted(code: &str, name: &str) -> Vec<Range<usize>> {
    let mut found = words(code, name);
    found.retain(|range| {
        let (before, after) = (&code[..range.start], &code[range.end..]);
        let is_string = (before.ends_with(QUOTES) || before.ends_with(':')) && after.starts_with(QUOTES);
        is_string || before.ends_with("tools.")
    });
    found
}

/// The name's place, if the text is that name after one of the prefixes.
fn after_prefix(text: &str, prefixes: &[&str], name: &str) -> Option<Range<usize>> {
    let end = text.trim_end().len();
    let prefix = text[..end].strip_suffix(name)?;
    prefixes.contains(&prefix.trim_start()).then_some(prefix.len()..end)
}
