//! Turns computed numbers into JSON results.

use serde_json::{Number, Value};
use tenon_base::Fault;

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

/// The integer result if there is one that fits in 128 bits, and otherwise the float.
pub(crate) fn exact_or(exact: Option<i128>, approximate: f64) -> Result<Value, Fault> {
    exact.and_then(Number::from_i128).map_or_else(|| result(approximate), |exact| Ok(exact.into()))
}

/// Rounds a half away from zero, as it is written in decimal: 1.005 gives 1.01.
pub(crate) fn two_decimals(number: f64) -> Result<Value, Fault> {
    let has_cents = number.abs() < 1e13;
    result(if has_cents { significant(number * 100.0).round() / 100.0 } else { number })
}

/// Adds and rounds to the terms' decimals. When terms nearly cancel, further digits are only float error.
pub(crate) fn decimal_sum(a: f64, b: f64) -> f64 {
    let decimals = |term: f64| term.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
    format!("{:.*}", decimals(a).max(decimals(b)), a + b).parse().unwrap_or(a + b)
}

/// The first of two JSON numbers plus `sign` times the second, if all its digits fit in 128 bits.
pub(crate) fn exact_sum(terms: [&str; 2], sign: i8) -> Option<Value> {
    let [(a, a_places), (b, b_places)] = [scaled(terms[0])?, scaled(terms[1])?];
    let places = a_places.max(b_places).max(0);
    let aligned =
        |units: i128, own: i64| units.checked_mul(10_i128.checked_pow((places - own).try_into().ok()?)?);
    let units = aligned(a, a_places)?.checked_add(aligned(b, b_places)?.checked_mul(sign.into())?)?;
    decimal(units, places.try_into().ok()?)
}

/// A JSON number's digits as an integer, and how many of them stand after the point.
fn scaled(number: &str) -> Option<(i128, i64)> {
    let (mantissa, exponent) = number.split_once('e').unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let places = fraction.len() as i64 - i64::from(exponent.parse::<i16>().ok()?);
    Some(([whole, fraction].concat().parse().ok()?, places))
}

/// The number whose digits are `units`, with `places` of them after the point.
pub(crate) fn decimal(units: i128, places: u16) -> Option<Value> {
    let digits = format!("{}{}", "0".repeat(places.into()), units.unsigned_abs());
    let (whole, fraction) = digits.split_at(digits.len() - usize::from(places));
    let (sign, whole) = (if units < 0 { "-" } else { "" }, whole.trim_start_matches('0'));
    format!("{sign}{whole:0>1}.{fraction}").trim_end_matches('0').trim_end_matches('.').parse().ok()
}

fn significant(number: f64) -> f64 {
    format!("{number:.14e}").parse().unwrap_or(number)
}
