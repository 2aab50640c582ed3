//! Reads a value as a number, a boolean or an instant.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use serde_json::Value;

use super::decimal::Decimal;

/// A JSON number, or text that is a plain number.
pub(crate) fn number(value: &Value) -> Option<Decimal<'_>> {
    match value {
        Value::Number(number) => Decimal::parse(number.as_str()),
        Value::String(text) => Decimal::parse(text.trim()),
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
