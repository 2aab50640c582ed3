//! Turning computed numbers into results.

use serde_json::{Number, Value};
use tenon_graph::Fault;

use crate::arguments::invalid;

/// Below this, a float holds every integer.
const EXACT_BELOW: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// A whole number as an integer, and any other to 15 significant digits, which hides the error of
/// binary fractions: 0.1 + 0.2 is 0.3.
pub(crate) fn result(number: f64) -> Result<Value, Fault> {
    let is_integer = |number: f64| number.fract() == 0.0 && number.abs() < EXACT_BELOW;
    let number = if is_integer(number) { number } else { significant(number) };
    if is_integer(number) {
        Ok((number as i64).into())
    } else if number.is_nan() {
        Err(invalid("the result is not a real number"))
    } else {
        let finite = Number::from_f64(number).map(Value::Number);
        finite.ok_or_else(|| invalid("the result is too large: the limit is about 1.8e308"))
    }
}

/// The integer result if there is one that fits in 64 bits, and otherwise the float.
pub(crate) fn exact_or(exact: Option<i128>, approximate: f64) -> Result<Value, Fault> {
    exact.and_then(Number::from_i128).map_or_else(|| result(approximate), |exact| Ok(exact.into()))
}

/// Rounds a half away from zero, as it is written in decimal: 1.005 gives 1.01.
pub(crate) fn two_decimals(number: f64) -> Result<Value, Fault> {
    let has_cents = number.abs() < 1e13;
    result(if has_cents { significant(number * 100.0).round() / 100.0 } else { number })
}

/// A sum has no more decimals than its terms. Where they nearly cancel, the rest would be all error.
pub(crate) fn decimal_sum(a: f64, b: f64) -> f64 {
    let decimals = |term: f64| term.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
    format!("{:.*}", decimals(a).max(decimals(b)), a + b).parse().unwrap_or(a + b)
}

fn significant(number: f64) -> f64 {
    format!("{number:.14e}").parse().unwrap_or(number)
}
