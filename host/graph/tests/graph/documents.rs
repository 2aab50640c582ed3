use serde_json::{Value, json};
use tenon_graph::Document;

use crate::support::{pick, seeds, text, value};

/// Writes block YAML below `indent`, with scalars as JSON has them.
fn block_yaml(value: &Value, indent: &str) -> String {
    let inner = format!("{indent}  ");
    match value {
        Value::Array(list) if !list.is_empty() => {
            list.iter().map(|item| format!("\n{indent}-{}", block_yaml(item, &inner))).collect()
        }
        Value::Object(object) if !object.is_empty() => object
            .iter()
            .map(|(key, item)| format!("\n{indent}{}:{}", json!(key), block_yaml(item, &inner)))
            .collect(),
        scalar => format!(" {scalar}"),
    }
}

fn scalars<'a>(value: &'a Value, pointer: &str) -> Vec<(String, &'a Value)> {
    let within =
        |key: &str, item| scalars(item, &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")));
    match value {
        Value::Array(list) => {
            list.iter().enumerate().flat_map(|(index, item)| within(&index.to_string(), item)).collect()
        }
        Value::Object(object) => object.iter().flat_map(|(key, item)| within(key, item)).collect(),
        scalar => vec![(pointer.to_owned(), scalar)],
    }
}

#[test]
fn a_value_round_trips_and_each_scalar_has_its_position() {
    for mut rng in seeds(400) {
        let value = json!({"one": value(&mut rng, 4), "two": value(&mut rng, 2)});
        let spellings = [
            ("d.json", format!("{value:#}")),
            ("d.JSON", value.to_string()),
            ("d.yaml", block_yaml(&value, "")),
            ("d.yml", format!("{value:#}")),
        ];
        for (file, text) in spellings {
            let saved =
                [pick(&mut rng, &["", "\u{feff}"]), &text.replace('\n', pick(&mut rng, &["\n", "\r\n"]))]
                    .concat();
            let document =
                Document::parse(file, &saved).unwrap_or_else(|problem| panic!("{problem}\n{text}"));
            assert_eq!(document.value().to_string(), value.to_string(), "{text}");
            for (pointer, scalar) in scalars(&value, "") {
                let problem = document.problem(&pointer, "", "");
                let line = text.lines().nth(problem.line - 1).unwrap();
                let there: String = line.chars().skip(problem.column - 1).collect();
                assert!(there.starts_with(&scalar.to_string()), "{pointer:?} is not at `{there}` in {text}");
            }
        }
    }
}

#[test]
fn any_text_loads_or_is_refused_at_one_of_its_lines() {
    let pieces = [
        "a", "é", "1", ": ", ":", "\n", "\r\n", "  ", "\t", "- ", "{", "}", "[", "]", ",", "\"", "'", "|",
        ">", "&x ", "*x", "<<: ", "!!str ", "? ", "#", "---\n", "\\", "%",
    ];
    for mut rng in seeds(10_000) {
        let text = text(&mut rng, &pieces, 14);
        let problem = match Document::parse(pick(&mut rng, &["d.yaml", "d.yaml", "d.json"]), &text) {
            Ok(document) => document.problem("/a/0", "absent", "add it"),
            Err(problem) => *problem,
        };
        assert!(problem.line <= text.lines().count() + 1, "{problem} in {text:?}");
        assert_eq!(problem.line == 0, text.trim().is_empty(), "{problem} in {text:?}");
    }
}

#[test]
fn bare_yaml_keeps_the_text_that_people_mean() {
    for (yaml, expected) in [
        (
            "[007, 0x1F, 12:30, 2024-03-01, 1234e567, 123456789012345678901234]",
            json!(["007", "0x1F", "12:30", "2024-03-01", "1234e567", 123456789012345678901234_u128]),
        ),
        ("[no, on, NO, True, ~, -3, 2.5]", json!(["no", "on", "NO", true, null, -3, 2.5])),
        ("{true: a, 1: b}", json!({"true": "a", "1": "b"})),
        ("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}", json!({"a": {"p": 1, "q": 2}, "b": {"p": 1, "q": 3}})),
        ("---\na: |\r\n  x\r\n  y\r\n...\n", json!({"a": "x\ny\n"})),
    ] {
        assert_eq!(*Document::parse("d.yaml", yaml).unwrap().value(), expected, "{yaml}");
    }
}

#[test]
fn oversized_recursive_and_ambiguous_documents_are_refused() {
    let doubling: String =
        (0..40).map(|level| format!("k{level}: &a{} [*a{level}, *a{level}]\n", level + 1)).collect();
    for (file, text, cause) in [
        ("d.yaml", format!("k: &a0 x\n{doubling}"), "more than 32 MB"),
        ("d.yaml", "- ".repeat(100_000), "levels deep"),
        ("d.yaml", "a: &x [*x]".to_owned(), "its own anchor"),
        ("d.yaml", "a: 1\n---\nb: 2".to_owned(), "second YAML document"),
        ("d.yaml", "a: 1\na: 2".to_owned(), "`a` appears twice"),
        ("d.json", r#"{"x": {"a": 1, "a": 2}}"#.to_owned(), "`a` appears twice"),
        ("d.json", "[".repeat(100_000), "recursion limit"),
    ] {
        let message = Document::parse(file, &text).err().unwrap().message;
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_value_under_a_long_key_is_located_at_its_parent() {
    let key = "k".repeat(1000);
    let document = Document::parse("d.yaml", &format!("\na:\n  {key}:\n    - 1\n    - 2")).unwrap();
    assert_eq!(document.value()["a"][&key], json!([1, 2]));
    assert_eq!(document.problem(&format!("/a/{key}/1"), "wrong", "mend it").line, 2);
}
