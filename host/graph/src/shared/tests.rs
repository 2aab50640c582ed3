//! Seeded property tests, which hold unparsed values to what parsing gives.

use fastrand::Rng;
use serde_json::{Value, json};
use tenon_base::{Fault, fault};

use crate::{FileEntry, MAX_DEPTH, SharedValue, State, Write, check_depth, parse_guest_value, size_of_value};

const NUMBERS: &[&str] = &[
    "0",
    "-0",
    "-0.0",
    "1.50",
    "1E5",
    "1e-7",
    "-2.5e+300",
    "1e999",
    "12345678901234567890123",
    "19.989999999999998",
    "1.9989999999999998e1",
    "0.10000000000000000001",
];
const TEXTS: &[&str] = &[
    "a",
    "b",
    "é",
    "\\u00e9",
    "\\u0061",
    "\\n",
    "\\u000a",
    "\\u001F",
    "\\\"",
    "\\\\",
    "\\/",
    ":,[}",
    "\\ud83d\\ude00",
];
/// Parsing refuses these.
const BAD_KEYS: &[&str] =
    &["\\ud83d", "$serde_json::private::Number", "\\u0024serde_json::private::RawValue"];

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// JSON in any of the ways in which it can be written.
fn any_json(rng: &mut Rng, depth: usize) -> String {
    let text = |rng: &mut Rng| (0..rng.usize(..4)).map(|_| pick(rng, TEXTS)).collect::<String>();
    let members = 0..if rng.u8(..20) == 0 { 15 } else { rng.usize(..4) };
    let json = match rng.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => pick(rng, NUMBERS).to_owned(),
        1 => pick(rng, &["true", "false", "null"]).to_owned(),
        2 => format!("\"{}\"", text(rng)),
        3 => format!("[{}]", members.map(|_| any_json(rng, depth - 1)).collect::<Vec<_>>().join(",")),
        _ => {
            let member = |_| {
                let key = if rng.u8(..100) == 0 { pick(rng, BAD_KEYS).to_owned() } else { text(rng) };
                format!("\"{key}\"{}:{}", pick(rng, &["", "", " "]), any_json(rng, depth - 1))
            };
            format!("{{{}}}", members.map(member).collect::<Vec<_>>().join(","))
        }
    };
    let space = ["", "", "", " ", "\r\n\t"];
    format!("{}{json}{}", pick(rng, &space), pick(rng, &space))
}

/// `json` within a list that is large enough to stay unparsed.
fn large(json: &str) -> String {
    format!("[\"{}\",{json}]", "x".repeat(5000))
}

fn not_json(cause: serde_json::Error) -> Fault {
    fault!(InvalidInput, cause.to_string())
}

/// Asks everything that needs no parsing first.
fn check_same(shared: &SharedValue, parsed: &Value, json: &str) {
    let was_parsed = shared.is_parsed();
    assert_eq!(shared.to_json(), parsed.to_string(), "{json}");
    assert_eq!(shared.size(), size_of_value(parsed), "{json}");
    assert_eq!(shared.check_depth(1), check_depth(parsed, 1), "{json}");
    assert_eq!((shared.as_str(), shared.files()), (None, Vec::new()));
    assert_eq!(shared.is_parsed(), was_parsed);
    assert_eq!(Value::to_string(shared), parsed.to_string(), "{json}");
}

#[test]
fn a_value_that_stays_text_is_the_value_that_parsing_gives() {
    let mut unparsed = 0;
    for mut rng in (0..1500).map(Rng::with_seed) {
        let mut json = any_json(&mut rng, 3);
        if rng.u8(..10) == 0 {
            json.remove(json.floor_char_boundary(rng.usize(..json.len())));
        }
        let whole = large(&json);
        match (SharedValue::from_guest(&whole, not_json), parse_guest_value(&whole, not_json)) {
            (Ok(shared), Ok(parsed)) => {
                unparsed += usize::from(!shared.is_parsed());
                check_same(&shared, &parsed, &json);
            }
            (shared, parsed) => assert_eq!(shared.err(), parsed.err(), "{json}"),
        }
        match (serde_json::from_str::<SharedValue>(&whole), serde_json::from_str::<Value>(&whole)) {
            (Ok(shared), Ok(parsed)) => check_same(&shared, &parsed, &json),
            (shared, parsed) => assert_eq!(shared.is_ok(), parsed.is_ok(), "{json}"),
        }
    }
    assert!(unparsed > 750, "{unparsed}");
}

#[test]
fn an_unparsed_value_may_nest_as_deeply_as_a_parsed_one() {
    for lists in MAX_DEPTH - 4..MAX_DEPTH + 2 {
        for innermost in ["", "1"] {
            let json = large(&["[".repeat(lists), innermost.into(), "]".repeat(lists)].concat());
            for depth in 0..4 {
                let shared = SharedValue::from_guest(&json, not_json).and_then(|it| it.check_depth(depth));
                let parsed = parse_guest_value(&json, not_json).and_then(|it| check_depth(&it, depth));
                assert_eq!(shared, parsed, "{lists} lists at depth {depth}");
            }
        }
    }
}

#[test]
fn the_state_parses_a_large_value_only_to_look_inside_it() {
    let value = SharedValue::from_guest(&large("1"), not_json).unwrap();
    let (text, mut state) = (value.lend_text().unwrap(), State::new([("a".to_owned(), value.clone())]));
    state.apply_all(&["b", "c"].map(|key| Write(key.into(), state.get_shared("a").unwrap()))).unwrap();
    assert_eq!(state.branch().json_at("c").as_deref(), Some(text.get()));
    assert!(!value.is_parsed());

    state.apply(&Write::new("b.1", 2)).unwrap();
    drop(value);
    state.apply_all(&[Write::new("c", ()), Write::new("a.1", 3)]).unwrap();
    assert_eq!([state.json_at("b"), state.json_at("a")], [Some(large("2")), Some(large("3"))]);
}

#[test]
fn the_files_in_an_unparsed_value_are_found() {
    let entry = FileEntry::new("a".repeat(64), "a.txt", "").unwrap();
    let json = large(&json!(entry).to_string().replace("storage_key", "storage\\u005fkey"));
    assert_eq!(SharedValue::from_guest(&json, not_json).unwrap().files(), [entry]);
}
