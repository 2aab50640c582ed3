//! Compares JSON numbers by value. A parsed number keeps its digits, so `==` tells `1.5` from `1.50`.

use serde_json::{Number, Value};

use crate::rule::decimal::Decimal;

/// A double represents every integer up to this one exactly.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// Whether two values are the same, whatever the order of their keys and the spelling of their numbers.
pub fn is_same_value(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => is_same_number(left.as_str(), right.as_str()),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len()
                && left.iter().zip(right).all(|(left, right)| is_same_value(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left
                    .iter()
                    .all(|(key, left)| right.get(key).is_some_and(|right| is_same_value(left, right)))
        }
        _ => left == right,
    }
}

/// A number as a template shows it: in its shortest form, unless that would change its value.
pub(crate) fn text_of_number(number: &Number) -> String {
    let written = number.as_str();
    let shortest = (!is_integer(written)).then(|| as_double(written)).flatten();
    shortest.as_ref().map_or(written, Number::as_str).trim_end_matches(".0").to_owned()
}

/// Whether a JSON number keeps its value as a double. An integer does so only below 2^53.
pub fn fits_double(number: &str) -> bool {
    if is_integer(number) {
        number.trim_start_matches('-').parse().is_ok_and(|size: u64| size <= MAX_SAFE_INTEGER)
    } else {
        as_double(number).is_some()
    }
}

/// Whether `number` is a short decimal as C's `%.17g` prints it, such as 19.989999999999998 for 19.99.
pub fn is_padded_double(number: &str) -> bool {
    if number.len() <= f64::DIGITS as usize
        || is_integer(number)
        || !(number.contains("00") || number.contains("99"))
    {
        return false;
    }
    let double = number.parse::<f64>().ok().filter(|double| double.is_normal());
    double.is_some_and(|double| {
        format!("{double:.11e}").parse() == Ok(double) && is_same_number(&format!("{double:.16e}"), number)
    })
}

fn is_integer(number: &str) -> bool {
    !number.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
}

/// The shortest spelling of the nearest double, if that has the same value.
fn as_double(number: &str) -> Option<Number> {
    Number::from_f64(number.parse().ok()?).filter(|shortest| is_same_number(shortest.as_str(), number))
}

fn is_same_number(left: &str, right: &str) -> bool {
    left == right
        || Decimal::parse(left)
            .zip(Decimal::parse(right))
            .is_some_and(|(left, right)| left.compare(right).is_eq())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(json: &str) -> Value {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn number_spelling_and_key_order_do_not_affect_equality() {
        for (left, right, is_same) in [
            ("[1, 1.0, 100, 0, 0.05]", "[1.00, 10e-1, 1e2, -0.0, 5E-2]", true),
            (r#"{"a": 1, "b": {"c": 2, "d": 3}}"#, r#"{"b": {"d": 3, "c": 2.0}, "a": 1}"#, true),
            ("1e999", "10e998", true),
            ("0.1", "0.10000000000000000001", false),
            ("18446744073709551616", "18446744073709551617", false),
            ("1", "-1", false),
            ("1", "10", false),
            ("1", "\"1\"", false),
            ("[1, 2]", "[2, 1]", false),
            (r#"{"a": 1}"#, r#"{"a": 1, "b": null}"#, false),
        ] {
            assert_eq!(is_same_value(&parsed(left), &parsed(right)), is_same, "{left} and {right}");
        }
    }

    #[test]
    fn a_template_shortens_a_number_only_if_its_value_stays() {
        for (json, shown) in [("1.50", "1.5"), ("1e3", "1000"), ("2.00", "2"), ("-0.250", "-0.25")] {
            assert_eq!(crate::text_of(&parsed(json)), shown);
        }
        for json in ["100000000000000000000000", "0.12345678901234567890123", "1e+999", "1e-999"] {
            assert_eq!(crate::text_of(&parsed(json)), json);
        }
    }

    #[test]
    fn only_a_short_number_in_seventeen_digits_is_padded() {
        assert!(["19.989999999999998", "-0.10000000000000001"].into_iter().all(is_padded_double));
        for number in ["19.989999999999997", "0.10000000000000000001", "12345678901234.561", "1e999"] {
            assert!(!is_padded_double(number), "{number}");
        }
    }

    #[test]
    fn a_number_fits_a_double_unless_that_changes_its_value() {
        for number in ["9007199254740991", "-9007199254740991", "1.50000000000000000000", "1E30", "0e999"] {
            assert!(fits_double(number), "{number}");
        }
        for number in ["9007199254740992", "-7302145598120334817", "0.10000000000000001", "1e999", "1e-999"] {
            assert!(!fits_double(number), "{number}");
        }
        let mut random = fastrand::Rng::with_seed(15);
        for double in (0..5000).filter_map(|_| Number::from_f64(f64::from_bits(random.u64(..)))) {
            assert!(fits_double(double.as_str()), "{double}");
        }
    }
}
