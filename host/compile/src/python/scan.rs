//! Finds the modules that Python source may import, without parsing it. A name too many does no harm.

use std::collections::BTreeSet;

/// How far a statement is read before and after the word `import`, so that the work stays linear.
const MAX_PREFIX_BYTES: usize = 300;
const MAX_LIST_BYTES: usize = 2000;

/// The dotted names in absolute imports, and in calls such as `import_module("name")`. `from a import b`
/// gives both `a` and `a.b`, since `b` may be a module.
pub(super) fn imported_modules(source: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for (at, word) in source.match_indices("import") {
        let before = &source[source.floor_char_boundary(at.saturating_sub(MAX_PREFIX_BYTES))..at];
        let after = &source[at + word.len()..];
        if let Some(call) = after.strip_prefix("_module(").or_else(|| after.strip_prefix("__(")) {
            found
                .extend(call.trim_start().strip_prefix(['"', '\'']).and_then(leading_name).map(String::from));
        } else if after.starts_with(|next: char| next.is_whitespace() || "(*\\".contains(next))
            && !before.ends_with(is_in_name)
        {
            read_statement(before, after, &mut found);
        }
    }
    found
}

/// `before` and `after` are the text on each side of the word `import`.
fn read_statement(before: &str, after: &str, found: &mut BTreeSet<String>) {
    let before = before.replace("\\\r\n", " ").replace("\\\n", " ");
    let line = before.rsplit(['\n', '\r']).next().unwrap_or_default();
    let start = line.rsplit([';', ':']).next().unwrap_or_default().trim_start_matches('\u{feff}');
    if line.trim_start().starts_with('#') {
        return;
    }
    match start.split_whitespace().collect::<Vec<_>>()[..] {
        [] => found.extend(listed_names(after)),
        ["from", package] if leading_name(package) == Some(package) => {
            found.extend(listed_names(after).iter().map(|name| format!("{package}.{name}")));
            found.insert(package.to_owned());
        }
        _ => {}
    }
}

fn listed_names(text: &str) -> Vec<String> {
    let text = &text[..text.floor_char_boundary(MAX_LIST_BYTES)];
    let (mut list, is_bracketed) = (String::new(), text.trim_start_matches([' ', '\t']).starts_with('('));
    for line in text.lines() {
        let code = line.split(['#', ';', '\r']).next().unwrap_or_default();
        list.extend([code.split(')').next().unwrap_or_default(), " "]);
        let is_last = if is_bracketed { code.contains(')') } else { !code.ends_with('\\') };
        if is_last {
            break;
        }
    }
    let items = list.split(',').map(|item| item.trim_start_matches([' ', '\t', '(', '\\']));
    items.filter_map(leading_name).map(String::from).collect()
}

/// The dotted name with which `text` begins, unless it is relative.
fn leading_name(text: &str) -> Option<&str> {
    let name = text.split(|each| !is_in_name(each) && each != '.').next()?;
    name.split('.').all(|part| !part.is_empty()).then_some(name)
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::imported_modules;

    #[test]
    fn every_form_of_import_is_found() {
        for (source, expected) in [
            ("import a", "a"),
            ("\u{feff}import a.b as c, d  # import e\r\nimport f\rimport g", "a.b d f g"),
            ("def f():\n\tif x: import a; from b import c as d, e", "a b b.c b.e"),
            ("from a import (\n    b,  # (one)\n    c,\n)\nd, e = f()", "a a.b a.c"),
            ("from a \\\n  import b, \\\n  c\nfrom importlib import *", "a a.b a.c importlib"),
            ("import_module('a.b'), __import__(\"c\"), import_module(d), import_module('.e')", "a.b c"),
            (
                "from . import a\nfrom .b import c\n# note: import d\nimportant = 'to import e'\nreimport = 1",
                "",
            ),
            ("import größe", "größe"),
        ] {
            assert_eq!(Vec::from_iter(imported_modules(source)).join(" "), expected, "{source}");
        }
    }
}
