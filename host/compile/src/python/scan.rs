//! Finds the modules that Python source may import, without parsing it. A name too many does no harm.

use std::collections::BTreeSet;

/// How far a statement is read before and after the word `import`, so that the work stays linear.
const MAX_PREFIX_BYTES: usize = 300;
const MAX_LIST_BYTES: usize = 2000;

/// The dotted names in absolute imports, and in calls such as `import_module("name")`. `from a import b`
/// gives both `a` and `a.b`, since `b` may be a module. The names are in source order.
pub(super) fn imported_modules(source: &str) -> Vec<String> {
    let mut found = Vec::new();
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
    without_repeats(found)
}

/// The modules that a body imports before it does anything else. Here a name too many would do harm.
pub(super) fn leading_imports(body: &str) -> Vec<String> {
    let text = body.trim_start_matches('\u{feff}').trim_start();
    let after_docstring = |quotes: &str| Some(text.strip_prefix(quotes)?.split_once(quotes)?.1);
    let text = after_docstring("\"\"\"").or_else(|| after_docstring("'''")).unwrap_or(text);
    let (mut imports, mut is_bracketed, mut is_continued) = (String::new(), false, false);
    let lines = text.lines().flat_map(|line| line.split('\r'));
    for code in lines.flat_map(|line| line.split('#').next().unwrap_or_default().split(';')).map(str::trim) {
        let is_import = matches!(code.split_whitespace().next(), None | Some("import" | "from"));
        if !is_import && !is_bracketed && !is_continued {
            break;
        }
        imports.extend([code, "\n"]);
        is_bracketed = (is_bracketed || code.contains('(')) && !code.contains(')');
        is_continued = code.ends_with('\\');
    }
    imported_modules(&imports)
}

pub(super) fn without_repeats(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    names.into_iter().filter(|name| seen.insert(name.clone())).collect()
}

/// `before` and `after` are the text on each side of the word `import`.
fn read_statement(before: &str, after: &str, found: &mut Vec<String>) {
    let before = before.replace("\\\r\n", " ").replace("\\\n", " ");
    let line = before.rsplit(['\n', '\r']).next().unwrap_or_default();
    let start = line.rsplit([';', ':']).next().unwrap_or_default().trim_start_matches('\u{feff}');
    if line.trim_start().starts_with('#') {
        return;
    }
    match start.split_whitespace().collect::<Vec<_>>()[..] {
        [] => found.extend(listed_names(after)),
        ["from", package] if leading_name(package) == Some(package) => {
            found.push(package.to_owned());
            found.extend(listed_names(after).iter().map(|name| format!("{package}.{name}")));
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
    use super::{imported_modules, leading_imports};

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
            assert_eq!(imported_modules(source).join(" "), expected, "{source}");
        }
    }

    #[test]
    fn leading_imports_end_at_the_first_other_statement() {
        for (source, expected) in [
            ("import z, a  # b; import c\n\n# note\nimport z\nif x:\n  import d\nimport e", "z a"),
            ("'''import a'''\r\nfrom b import (\r\n  c,  # (one)\r\n)\r\nimport d; f(); import e", "b b.c d"),
            ("  from a \\\r\n import b\rimport c\rimportant = 1\rimport d", "a a.b c"),
            ("try: import a\nexcept: pass", ""),
        ] {
            assert_eq!(leading_imports(source).join(" "), expected, "{source}");
        }
    }
}
