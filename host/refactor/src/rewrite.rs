//! Replaces names within a file's scalars, and leaves every other byte as it is.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;

use crate::scalars::{self, FileFormat, Scalar};

/// A part of one scalar's text, and what takes its place.
#[derive(Clone)]
pub(crate) struct Replacement {
    /// The scalar's position in the file's list. A file of code has none, and `range` is a part of the file.
    pub scalar: Option<usize>,
    pub range: Range<usize>,
    pub text: String,
}

/// The file with these replacements, or `None` unless it reads back with exactly these differences. That fails
/// if a key would be repeated, or if a YAML anchor also stands for something that must not change.
pub(crate) fn rewrite(
    file: &str,
    text: &str,
    scalars: &[Scalar],
    replacements: &[Replacement],
) -> Option<String> {
    let Some(format) = FileFormat::of(file) else {
        return spliced(text, replacements.iter().map(|it| (it.range.clone(), it.text.clone())).collect());
    };
    let mut by_scalar = BTreeMap::<usize, Vec<_>>::new();
    for Replacement { scalar, range, text } in replacements {
        by_scalar.entry((*scalar)?).or_default().push((range.clone(), text.clone()));
    }
    let (mut edits, mut expected) = (Vec::new(), BTreeMap::new());
    for (index, parts) in by_scalar {
        let scalar = &scalars[index];
        let wanted = spliced(&scalar.text, parts.clone())?;
        edits.extend(edits_of(format, text, scalar, parts, &wanted));
        expected.insert(index, wanted);
    }
    let rewritten = spliced(text, edits)?;
    let read_back = scalars::parse(file, &rewritten)?.scalars;
    let wanted = scalars.iter().enumerate().map(|(index, old)| expected.get(&index).unwrap_or(&old.text));
    wanted.eq(read_back.iter().map(|scalar| &scalar.text)).then_some(rewritten)
}

/// The bytes of the file that hold this part of a scalar, or `None` if the part is written with escapes.
pub(crate) fn locate(text: &str, scalar: &Scalar, range: &Range<usize>) -> Option<Range<usize>> {
    let (part, written) = (&scalar.text[range.clone()], &text[scalar.span.clone()]);
    let nth = scalar.text.match_indices(part).position(|(at, _)| at == range.start)?;
    let start = scalar.span.start + written.match_indices(part).nth(nth)?.0;
    Some(start..start + part.len())
}

type TextEdit = (Range<usize>, String);

fn edits_of(
    format: FileFormat,
    text: &str,
    scalar: &Scalar,
    parts: Vec<TextEdit>,
    wanted: &str,
) -> Vec<TextEdit> {
    let written = &text[scalar.span.clone()];
    let is_whole = parts.iter().any(|(range, _)| range.len() == scalar.text.len());
    let needs_quotes = is_whole && written == scalar.text && !may_be_bare(format, wanted);
    let located = parts.into_iter().map(|(range, new)| Some((locate(text, scalar, &range)?, new)));
    // A JSON string is also a string of YAML and of TOML.
    let quoted = || vec![(scalar.span.clone(), Value::from(wanted).to_string())];
    located.collect::<Option<_>>().filter(|_| !needs_quotes).unwrap_or_else(quoted)
}

/// Whether a name without quotes is read as that text. In TOML only keys have none.
fn may_be_bare(format: FileFormat, name: &str) -> bool {
    match format {
        FileFormat::Json => false,
        FileFormat::Toml => name.is_ascii(),
        FileFormat::Yaml => {
            name.starts_with(|first: char| first.is_alphabetic() || first == '_')
                && !matches!(name.to_lowercase().as_str(), "true" | "false" | "null")
        }
    }
}

/// Applies edits, of which equal ones count once. Returns `None` if two overlap.
fn spliced(text: &str, mut edits: Vec<TextEdit>) -> Option<String> {
    edits.sort_by_key(|(range, _)| range.start);
    edits.dedup();
    let (mut result, mut end) = (String::new(), 0);
    for (range, new) in edits {
        result.extend([text.get(end..range.start)?, &new]);
        end = range.end;
    }
    Some(result + &text[end..])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Renames `old` in each scalar that is, or is under, the key `ref`, and in each key under `names`.
    fn renamed(file: &str, text: &str, to: &str) -> Option<String> {
        let scalars = scalars::parse(file, text).unwrap_or_else(|| panic!("{text}")).scalars;
        let is_meant = |scalar: &Scalar| {
            let parent = scalar.path.iter().rev().nth(usize::from(scalar.is_key));
            parent.is_some_and(|key| key == if scalar.is_key { "names" } else { "ref" })
        };
        let meant = scalars.iter().enumerate().filter(|(_, scalar)| is_meant(scalar));
        let replacements = meant.flat_map(|(index, scalar)| {
            let found = scalar.text.match_indices("old");
            found.map(move |(at, _)| Replacement {
                scalar: Some(index),
                range: at..at + 3,
                text: to.to_owned(),
            })
        });
        rewrite(file, text, &scalars, &replacements.collect::<Vec<_>>())
    }

    /// In each piece `@` is the name, and `K` a key of its own.
    #[test]
    fn only_the_names_change_whatever_the_layout() {
        let yaml = [
            "# old é😀\n",
            "K: {é😀: old, ref: @} # old\n",
            "K:\n  - ref: 'é @'\n  - old\n",
            "K:\n  ref: |\n    é😀 @\n\n    and @\n  after: old\n",
            "K:\n  ref: >-\n    one\n    @\n",
            "K:\n  ref: \"a\\n\\u00e9 @\" # old\n",
            "K: {a: &K {ref: [@, \"@\"]}, b: *K, c: {<<: *K, d: old}}\n",
            "K:\n  names:\n    @: old\n    other:\n",
            "K:\n  ref: é plain\n    joined @\n",
        ];
        let toml = [
            "# old é\n",
            "[K.names.@]\nx = 'old'\n[[K.names.@.http]]\n[K.names.\"@\".http.headers]\ny = 1\n",
            "[K]\nnames.@.a = 1\nother = 'old'\nnames . '@' . b = 2\n",
            "[K]\nref = [\n  \"é@\", # old\n  ['@'],\n]\nold = { ref = '@', names = { @ = {} }, b = \"old\" }\n",
            "[K]\nref = \"\"\"\n@\\t@\"\"\"\n",
        ];
        let json = [
            "\t\"K\": {\"ref\": \"\\ud83d\\ude00 \\\"@\", \"old\": [1.10, null, \"old\"]},\n",
            "\"K\":[{\"names\":{\"@\":{}}},[],{\"ref\":[\"@\",\"é:@\"]}],",
        ];
        let mut random = fastrand::Rng::with_seed(23);
        for _ in 0..300 {
            for (file, pieces) in [("a.yaml", &yaml[..]), ("a.toml", &toml[..]), ("a.json", &json[..])] {
                let piece = |index| random.choice(pieces).unwrap().replace('K', &format!("k{index}"));
                let body: String = (0..6).map(piece).collect();
                let text = match file {
                    "a.json" => format!("{{{body}\"end\": 0}}"),
                    "a.yaml" => body + "end: 0",
                    _ => body,
                };
                let text = if random.bool() { text.replace('\n', "\r\n") } else { text };
                let text = if random.bool() { format!("\u{feff}{text}") } else { text };
                let result = renamed(file, &text.replace('@', "old"), "the-new_one");
                assert_eq!(result, Some(text.replace('@', "the-new_one")), "{text}");
            }
        }
    }

    #[test]
    fn a_name_gets_quotes_where_it_needs_them() {
        for (file, text, to, expected) in [
            ("a.yaml", "ref: old # Stays.\n", "true", "ref: \"true\" # Stays.\n"),
            ("a.yaml", "ref: [old, tool:old]", "12", "ref: [\"12\", tool:12]"),
            ("a.toml", "[names.old]\n", "café", "[names.\"café\"]\n"),
            ("a.json", r#"{"ref": "\u006fld"}"#, "new", r#"{"ref": "new"}"#),
        ] {
            assert_eq!(renamed(file, text, to).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_change_that_would_reach_further_is_refused() {
        assert_eq!(renamed("a.yaml", "id: &name old\nref: *name\n", "new"), None);
        assert_eq!(renamed("a.yaml", "names: {old: 1, new: 2}\n", "new"), None);
        assert_eq!(renamed("a.toml", "[names.old]\n[names.new]\n", "new"), None);
    }
}
