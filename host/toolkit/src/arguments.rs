//! Reads a tool's arguments. An invalid argument is an `invalid_input` fault.

use std::cell::OnceCell;
use std::ops::RangeInclusive;

use serde_json::Value;
use tenon_base::{Fault, fault};

const MAX_TEXT_BYTES: usize = 256;
const MAX_NUMBERS: usize = 100_000;

/// The input of one call, and its clock.
pub(crate) struct Arguments<'call> {
    input: &'call Value,
    clock: &'call dyn Fn() -> u64,
    now_ms: OnceCell<u64>,
}

impl<'call> Arguments<'call> {
    pub fn new(input: &'call Value, clock: &'call dyn Fn() -> u64) -> Self {
        Self { input, clock, now_ms: OnceCell::new() }
    }

    /// The clock is read once per call, so that "now" equals "now".
    pub fn now_ms(&self) -> u64 {
        *self.now_ms.get_or_init(self.clock)
    }

    /// Blank text counts as absent, because models write `""` for an option that they mean to leave out.
    pub fn optional_text(&self, name: &str) -> Result<Option<&'call str>, Fault> {
        match &self.input[name] {
            Value::Null => Ok(None),
            Value::String(text) if text.len() <= MAX_TEXT_BYTES => {
                Ok(Some(text.as_str()).filter(|text| !text.trim().is_empty()))
            }
            _ => Err(invalid(format!("`{name}` must be a string of at most {MAX_TEXT_BYTES} bytes"))),
        }
    }

    pub fn text(&self, name: &str) -> Result<&'call str, Fault> {
        self.optional_text(name)?.ok_or_else(|| invalid(format!("`{name}` is required and cannot be blank")))
    }

    /// Reads one of `choices`. An absent argument gives `default`, if there is a default.
    pub fn choice(&self, name: &str, choices: &[&str], default: Option<&'call str>) -> Result<&str, Fault> {
        let chosen = self.optional_text(name)?.or(default).filter(|chosen| choices.contains(chosen));
        chosen.ok_or_else(|| invalid(format!("`{name}` must be one of: {}", choices.join(", "))))
    }

    pub fn number(&self, name: &str) -> Result<f64, Fault> {
        self.input[name].as_f64().ok_or_else(|| invalid(format!("`{name}` must be a number within ±1.8e308")))
    }

    /// A number as it is written.
    pub fn digits(&self, name: &str) -> &'call str {
        self.input[name].as_number().map_or("", serde_json::Number::as_str)
    }

    /// A list as exact integers, if every item is written as an integer.
    pub fn exact_list(&self, name: &str) -> Option<Vec<i128>> {
        self.input[name].as_array()?.iter().map(|item| item.as_number()?.as_i128()).collect()
    }

    /// A number as an exact integer, if it is written as an integer.
    pub fn exact(&self, name: &str) -> Option<i128> {
        self.input[name].as_number()?.as_i128()
    }

    pub fn integer(&self, name: &str, range: RangeInclusive<i16>) -> Result<i16, Fault> {
        let (least, most) = range.into_inner();
        let fits = |number: &f64| number.fract() == 0.0 && (least.into()..=most.into()).contains(number);
        let number = self.input[name].as_f64().filter(fits).map(|number| number as i16);
        number.ok_or_else(|| invalid(format!("`{name}` must be a whole number from {least} to {most}")))
    }

    pub fn numbers(&self, name: &str, at_least: usize) -> Result<Vec<f64>, Fault> {
        let list = self.input[name].as_array().filter(|list| (at_least..=MAX_NUMBERS).contains(&list.len()));
        let numbers = list.and_then(|list| list.iter().map(Value::as_f64).collect());
        numbers
            .ok_or_else(|| invalid(format!("`{name}` must be a list of {at_least} to {MAX_NUMBERS} numbers")))
    }
}

pub(crate) fn invalid(message: impl Into<tenon_base::ErrorMessage>) -> Fault {
    fault!(InvalidInput, message)
}
