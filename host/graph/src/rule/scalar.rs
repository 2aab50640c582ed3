//! Reading a value as a number, a boolean or an instant.

use std::cmp::Ordering;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use serde_json::Value;

/// Whole numbers stay exact, so that two long ids are never equal by rounding.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    pub fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Whole(left), Self::Whole(right)) => left.cmp(&right),
            // Adding zero makes -0 equal to 0.
            _ => (self.to_f64() + 0.0).total_cmp(&(other.to_f64() + 0.0)),
        }
    }
}

pub(crate) fn number(value: &Value) -> Option<Number> {
    match value {
        Value::Number(number) => number.as_i128().map(Number::Whole).or(number.as_f64().map(Number::Real)),
        Value::String(text) if text.contains(['.', 'e', 'E']) => {
            text.trim().parse().ok().filter(|real: &f64| real.is_finite()).map(Number::Real)
        }
        Value::String(text) => text.trim().parse().ok().map(Number::Whole),
        _ => None,
    }
}

pub(crate) fn boolean(value: &Value) -> Option<bool> {
    let is_any =
        |words: [&str; 4]| words.iter().any(|word| crate::text_of(value).trim().eq_ignore_ascii_case(word));
    match value {
        Value::Bool(flag) => Some(*flag),
        Value::Array(_) | Value::Object(_) => None,
        _ if is_any(["1", "true", "on", "yes"]) => Some(true),
        _ if is_any(["0", "false", "off", "no"]) => Some(false),
        _ => None,
    }
}

/// Unix seconds, an ISO 8601 date or time, a month-first date, or a word such as `today`.
pub(crate) fn instant(value: &Value, zone: &TimeZone, now: impl Fn() -> Timestamp) -> Option<Timestamp> {
    let text = match value {
        Value::Number(seconds) => return Timestamp::from_second(seconds.as_f64()? as i64).ok(),
        Value::String(text) => text.trim(),
        _ => return None,
    };
    // Fewer digits are more likely a year or a compact date than a time in the early 1970s.
    let seconds = text.strip_prefix('@').or((text.len() > 8).then_some(text));
    if let Some(seconds) = seconds.and_then(|digits| digits.parse().ok()) {
        return Timestamp::from_second(seconds).ok();
    }
    let today = || zone.to_datetime(now()).date();
    let local: DateTime = match text.to_lowercase().as_str() {
        "now" => return Some(now()),
        "today" => today().into(),
        "tomorrow" => today().tomorrow().ok()?.into(),
        "yesterday" => today().yesterday().ok()?.into(),
        _ => match text.parse() {
            Ok(instant) => return Some(instant),
            Err(_) => text.parse().or_else(|_| Date::strptime("%m/%d/%Y", text).map(Into::into)).ok()?,
        },
    };
    zone.to_timestamp(local).ok()
}
