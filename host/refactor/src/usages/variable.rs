//! The ways in which a variable is named.

use std::ops::Range;

use super::{Named, Occurrence, after_prefix, words};
use crate::roles::{Role, path_of};
use crate::scalars::Scalar;
use crate::sources::{FileSort, Source};

pub(crate) struct NamedVariable<'a>(pub &'a str);

impl Named for NamedVariable<'_> {
    fn name(&self) -> &str {
        self.0
    }

    fn in_scalar(&self, source: &Source, scalar: &Scalar, role: Option<Role>) -> Vec<Occurrence> {
        let text = &scalar.text;
        match role {
            Some(Role::Variable) if text == self.0 => return vec![Occurrence::certain(0..text.len())],
            Some(Role::BundleVariable) if text == self.0 => {
                return vec![Occurrence::possible(0..text.len(), "a bundle knows the variable by this name")];
            }
            _ => {}
        }
        let path = path_of(source, scalar);
        // A case's own texts are data, and only what a variant puts into a definition is a template.
        let is_data = source.sort == FileSort::Cases && !matches!(path.first(), Some(&("with" | "edit")));
        let takes_secret =
            source.sort == FileSort::Settings || path.iter().any(|key| matches!(*key, "api_key" | "headers"));
        let mut found = words(text, self.0);
        found.retain(|range| {
            text[..range.start].strip_suffix("var.").is_some_and(|before| before.trim_end().ends_with("{{"))
        });
        found.extend(after_prefix(text, &["var:"], self.0).filter(|_| takes_secret));
        let occurrence = |range| match is_data || scalar.is_key {
            true => Occurrence::possible(range, "in text that is not a template"),
            false => Occurrence::certain(range),
        };
        found.into_iter().map(occurrence).collect()
    }

    fn in_code(&self, _: &Source, code: &str) -> Vec<Range<usize>> {
        let mut found = words(code, self.0);
        found.retain(|range| code[..range.start].ends_with("var."));
        found
    }
}
