//! Patterns, which are JSON values in which keys that begin with `$` are operators.

use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tenon_graph::{is_same_value, suggest};

use crate::files::{Mistake, pointer_of};

const OPERATORS: [&str; 14] = [
    "$contains",
    "$icontains",
    "$matches",
    "$exact",
    "$length",
    "$gt",
    "$gte",
    "$lt",
    "$lte",
    "$unordered",
    "$all",
    "$any",
    "$not",
    "$absent",
];

/// A pattern whose operators have been checked.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Pattern(Value);

/// A part of a value that does not match.
pub(crate) struct Mismatch<'a> {
    pub path: Vec<String>,
    pub expected: &'a Value,
    pub actual: Option<&'a Value>,
}

impl TryFrom<Value> for Pattern {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        Self::new(value).map_err(|Mistake { message, help, .. }| format!("{message}; {help}"))
    }
}

impl Pattern {
    pub fn new(value: Value) -> Result<Self, Mistake> {
        check(&value, "").map(|()| Self(value))
    }

    pub fn matches(&self, actual: &Value) -> bool {
        matches(&self.0, Some(actual))
    }

    /// The smallest parts that differ.
    pub fn mismatches<'a>(&'a self, actual: &'a Value) -> Vec<Mismatch<'a>> {
        let mut found = Vec::new();
        collect(&self.0, Some(actual), &mut Vec::new(), &mut found);
        found
    }
}

/// The pattern that matches only this value, whatever its keys are.
pub(crate) fn literal(value: Value) -> Value {
    if value.is_object() || value.is_array() { json!({ "$exact": value }) } else { value }
}

pub(crate) fn is_operator(key: &str) -> bool {
    key.starts_with('$')
}

pub(crate) fn matches(pattern: &Value, actual: Option<&Value>) -> bool {
    match (pattern, actual) {
        (Value::Object(wanted), _) if wanted.is_empty() => actual.is_some_and(Value::is_object),
        (Value::Object(wanted), _) => wanted.iter().all(|(key, inner)| match is_operator(key) {
            true => holds(key, inner, actual),
            false => actual.and_then(Value::as_object).is_some_and(|object| matches(inner, object.get(key))),
        }),
        (Value::Array(wanted), Some(Value::Array(items))) => {
            wanted.len() == items.len()
                && wanted.iter().zip(items).all(|(inner, item)| matches(inner, Some(item)))
        }
        _ => actual.is_some_and(|actual| is_same_value(pattern, actual)),
    }
}

fn holds(operator: &str, operand: &Value, actual: Option<&Value>) -> bool {
    let operands = || operand.as_array().into_iter().flatten();
    let texts = actual.and_then(Value::as_str).zip(operand.as_str());
    let numbers = actual.and_then(Value::as_f64).zip(bound_of(operand));
    match (operator, actual) {
        ("$absent", _) => operand.as_bool() == Some(actual.is_none()),
        ("$not", _) => !matches(operand, actual),
        ("$all", _) => operands().all(|inner| matches(inner, actual)),
        ("$any", _) => operands().any(|inner| matches(inner, actual)),
        ("$exact", Some(actual)) => is_same_value(operand, actual),
        ("$contains", Some(Value::Array(items))) => items.iter().any(|item| matches(operand, Some(item))),
        ("$contains", Some(Value::String(text))) if operand.is_number() => {
            text.contains(&operand.to_string())
        }
        ("$contains", _) => texts.is_some_and(|(text, part)| text.contains(part)),
        ("$icontains", _) => {
            texts.is_some_and(|(text, part)| text.to_lowercase().contains(&part.to_lowercase()))
        }
        ("$matches", _) => {
            texts.is_some_and(|(text, regex)| Regex::new(regex).is_ok_and(|it| it.is_match(text)))
        }
        ("$length", Some(Value::String(text))) => matches(operand, Some(&text.chars().count().into())),
        ("$length", Some(Value::Array(items))) => matches(operand, Some(&items.len().into())),
        ("$length", Some(Value::Object(members))) => matches(operand, Some(&members.len().into())),
        ("$unordered", Some(Value::Array(items))) => can_pair(&Vec::from_iter(operands()), items),
        ("$gt", _) => numbers.is_some_and(|(number, bound)| number > bound),
        ("$gte", _) => numbers.is_some_and(|(number, bound)| number >= bound),
        ("$lt", _) => numbers.is_some_and(|(number, bound)| number < bound),
        ("$lte", _) => numbers.is_some_and(|(number, bound)| number <= bound),
        _ => false,
    }
}

/// A bound may be a text, as every cell of a CSV file is.
fn bound_of(operand: &Value) -> Option<f64> {
    operand.as_f64().or_else(|| operand.as_str()?.trim().parse().ok())
}

/// Whether each pattern can have an item of its own. A loose pattern may have to give way to a strict one, so
/// this is Kuhn's algorithm for bipartite matching.
fn can_pair(patterns: &[&Value], items: &[Value]) -> bool {
    fn place(
        pattern: usize,
        fitting: &[Vec<usize>],
        owners: &mut [Option<usize>],
        seen: &mut [bool],
    ) -> bool {
        let free = fitting[pattern].iter().find(|item| owners[**item].is_none());
        let item = free.or_else(|| {
            fitting[pattern].iter().find(|item| {
                !std::mem::replace(&mut seen[**item], true)
                    && owners[**item].is_some_and(|owner| place(owner, fitting, owners, seen))
            })
        });
        item.map(|item| owners[*item] = Some(pattern)).is_some()
    }
    let fitting =
        |pattern: &&Value| (0..items.len()).filter(|item| matches(pattern, items.get(*item))).collect();
    let (fitting, mut owners) = (Vec::from_iter(patterns.iter().map(fitting)), vec![None; items.len()]);
    patterns.len() == items.len()
        && (0..items.len())
            .all(|pattern| place(pattern, &fitting, &mut owners, &mut vec![false; items.len()]))
}

fn collect<'a>(
    expected: &'a Value,
    actual: Option<&'a Value>,
    path: &mut Vec<String>,
    found: &mut Vec<Mismatch<'a>>,
) {
    if matches(expected, actual) {
        return;
    }
    let parts: Vec<_> = match (expected, actual) {
        (Value::Object(wanted), Some(Value::Object(object)))
            if !wanted.keys().any(|key| is_operator(key)) =>
        {
            wanted.iter().map(|(key, inner)| (key.clone(), inner, object.get(key))).collect()
        }
        // A list of names is easier to read as a whole.
        (Value::Array(wanted), Some(Value::Array(items)))
            if wanted.len() == items.len() && wanted.iter().any(Value::is_object) =>
        {
            wanted
                .iter()
                .enumerate()
                .map(|(index, inner)| (index.to_string(), inner, items.get(index)))
                .collect()
        }
        _ => return found.push(Mismatch { path: path.clone(), expected, actual }),
    };
    for (key, inner, part) in parts {
        path.push(key);
        collect(inner, part, path, found);
        path.pop();
    }
}

fn check(pattern: &Value, pointer: &str) -> Result<(), Mistake> {
    match pattern {
        Value::Array(items) => {
            items.iter().enumerate().try_for_each(|(index, item)| check(item, &format!("{pointer}/{index}")))
        }
        Value::Object(members) => check_members(members, pointer),
        _ => Ok(()),
    }
}

fn check_members(members: &Map<String, Value>, pointer: &str) -> Result<(), Mistake> {
    for (key, operand) in members {
        let pointer = format!("{pointer}{}", pointer_of([key]));
        let wrong =
            |wanted: &str| Err(Mistake::new(&pointer, format!("`{key}` takes {wanted}"), "correct it"));
        match key.as_str() {
            "$exact" => {}
            "$contains" | "$icontains" | "$matches" if operand == "" => {
                let message = format!("`{key}` has an empty text, which every text contains");
                return Err(Mistake::new(pointer, message, "give a text, or use `$exact`"));
            }
            "$icontains" | "$matches" if !operand.is_string() => return wrong("a text"),
            "$gt" | "$gte" | "$lt" | "$lte" if bound_of(operand).is_none() => return wrong("a number"),
            "$unordered" | "$all" | "$any" if !operand.is_array() => return wrong("a list"),
            "$absent" if !operand.is_boolean() => return wrong("true or false"),
            "$matches" => {
                if let Err(cause) = Regex::new(operand.as_str().unwrap_or_default()) {
                    let cause = cause.to_string();
                    let cause = cause.rsplit("error: ").next().unwrap_or_default();
                    return wrong(&format!("a regular expression ({cause})"));
                }
            }
            _ if is_operator(key) && !OPERATORS.contains(&key.as_str()) => {
                let help = format!("to match such a key, use `$exact`, or else {}", suggest(key, OPERATORS));
                return Err(Mistake::new(pointer, format!("there is no operator `{key}`"), help));
            }
            _ => check(operand, &pointer)?,
        }
    }
    Ok(())
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn any_value(random: &mut fastrand::Rng, depth: u32) -> Value {
        const TEXTS: [&str; 14] = [
            "",
            "a",
            "$ref",
            "true",
            "1.0",
            "a: b",
            "x #y",
            " pad ",
            "two\nlines\n",
            "\"",
            "<<",
            "é\u{85}\u{7f}",
            "null",
            "- x",
        ];
        let text = |random: &mut fastrand::Rng| TEXTS[random.usize(..TEXTS.len())];
        match random.u8(..if depth == 0 { 4 } else { 7 }) {
            0 => [json!(null), json!(true), json!(1.5), json!(u64::MAX)][random.usize(..4)].clone(),
            1 => random.i8(-2..3).into(),
            2 | 3 => text(random).into(),
            4 => (0..random.u8(..4)).map(|_| any_value(random, depth - 1)).collect(),
            _ => (0..random.u8(..4)).map(|_| (text(random), any_value(random, depth - 1))).collect(),
        }
    }

    #[test]
    fn each_operator_accepts_and_refuses() {
        for (pattern, accepted, refused) in [
            (json!({"a": 1}), json!({"a": 1.0, "b": 2}), json!({"a": "1"})),
            (json!({"a": null}), json!({"a": null}), json!({})),
            (json!([1]), json!([1]), json!([1, 2])),
            (json!({"$contains": "b"}), json!("abc"), json!("ABC")),
            (json!({"$contains": {"a": 1}}), json!([2, {"a": 1, "b": 2}]), json!([{"a": 2}])),
            (json!({"$icontains": "É"}), json!("café"), json!("cafe")),
            (json!({"$matches": "^\\d+$"}), json!("12"), json!(12)),
            (json!({"$exact": {"$ref": 1}}), json!({"$ref": 1}), json!({"$ref": 1, "b": 2})),
            (json!({"$length": {"$lt": 3}}), json!("éé"), json!([1, 2, 3])),
            (json!({"$gt": 1, "$lte": "2"}), json!(2), json!(1)),
            (json!({"$unordered": [{}, {"a": 1}]}), json!([{"a": 1}, {"a": 2}]), json!([{"a": 2}, {"a": 2}])),
            (json!({"$any": [1, 2], "$not": 1}), json!(2), json!(1)),
            (json!({"$all": [{"$contains": "a"}, {"$contains": "b"}]}), json!("ba"), json!("a")),
            (json!({"a": {"$absent": true}}), json!({}), json!({"a": null})),
        ] {
            let pattern = Pattern::try_from(pattern).unwrap();
            assert!(pattern.matches(&accepted) && !pattern.matches(&refused), "{pattern:?}");
        }
    }

    #[test]
    fn a_value_fails_exactly_when_a_mismatch_is_shown() {
        let mut random = fastrand::Rng::with_seed(22);
        for _ in 0..5000 {
            let (left, right) = (any_value(&mut random, 2), any_value(&mut random, 2));
            assert_eq!(matches(&literal(left.clone()), Some(&right)), is_same_value(&left, &right));
            let Ok(pattern) = Pattern::new(left.clone()) else { continue };
            assert!(pattern.matches(&left), "{left}");
            assert_eq!(pattern.matches(&right), pattern.mismatches(&right).is_empty(), "{left} {right}");
        }
    }

    #[test]
    fn a_list_is_paired_whenever_some_order_matches() {
        let mut random = fastrand::Rng::with_seed(23);
        let (items, orders) =
            ([0, 1, 2].map(Value::from), [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]]);
        for _ in 0..2000 {
            let patterns =
                [(); 3].map(|()| json!({ "$any": Vec::from_iter((0..3).filter(|_| random.bool())) }));
            let fits = |order: &[usize; 3]| {
                patterns.iter().zip(order).all(|(it, item)| matches(it, items.get(*item)))
            };
            assert_eq!(can_pair(&patterns.each_ref(), &items), orders.iter().any(fits), "{patterns:?}");
        }
    }
}
