//! Finds the paths that a server prefers to a template, such as `/users/export` to `/users/{id}`.
//!
//! An argument that spelt such a path would call another operation, past its exclusion, grant and approval.

use std::collections::BTreeSet;

use percent_encoding::percent_decode_str;

/// The method, in upper case, and the route of each operation in a description.
pub(crate) struct Routes<'a>(BTreeSet<(String, &'a str)>);

impl<'a> Routes<'a> {
    pub fn new(operations: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        Self(operations.map(|(method, path)| (method.to_uppercase(), route_of(path))).collect())
    }

    /// The routes that have a fixed segment in place of one of this path's parameters.
    pub fn narrower_than(&self, method: &str, path: &str) -> Vec<String> {
        let route = route_of(path);
        let Some((start, _)) = route.split_once('{') else { return Vec::new() };
        let is_narrower = |other: &&str| {
            let pairs = || route.split('/').zip(other.split('/'));
            pairs().all(|(own, other)| own == other || own.contains('{'))
                && pairs().any(|(own, other)| own.contains('{') && !other.contains('{') && !other.is_empty())
                && route.split('/').count() == other.split('/').count()
        };
        let routes: &BTreeSet<(String, &str)> = &self.0;
        let near = routes.range((method.to_owned(), start)..);
        let near = near.take_while(|(its_method, other)| its_method == method && other.starts_with(start));
        near.map(|(_, other)| *other).filter(is_narrower).map(str::to_owned).collect()
    }
}

/// Whether a filled path fits a narrower route. Many servers ignore case in a route.
pub(crate) fn fits(path: &str, route: &str) -> bool {
    let folded = |text| percent_decode_str(text).decode_utf8_lossy().to_lowercase();
    path.split('/')
        .zip(route.split('/'))
        .all(|(own, other)| other.contains('{') || folded(own) == folded(other))
}

fn route_of(path: &str) -> &str {
    path.split(['?', '#']).next().unwrap_or_default()
}
