//! Reads the fields of one object in a definition. An invalid field is reported and read as absent.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::problem::closest;
use crate::rule::scalar;
use crate::{Location, Reference, Report, Schema, Template, is_reserved, suggest};

/// Other programs' names for a field, each with Tenon's name for it.
const SYNONYMS: [(&[&str], &str); 7] = [
    (&["retries", "max_retries", "attempts"], "retry"),
    (&["timeout"], "timeout_ms"),
    (&["system_prompt", "system", "prompt"], "instructions"),
    (&["reasoning_effort", "thinking", "think", "effort"], "reasoning"),
    (&["extra_body", "model_kwargs", "options"], "provider_options"),
    (&["code", "script"], "body"),
    (&["parameters", "schema", "inputs"], "input_schema"),
];

pub(crate) struct Fields<'a> {
    object: Option<&'a Map<String, Value>>,
    pub location: Location<'a>,
    /// The names that have been read so far. Any other key is an unknown field.
    known: RefCell<Vec<&'static str>>,
}

impl<'a> Fields<'a> {
    pub fn of(value: Option<&'a Value>, location: Location<'a>) -> Self {
        match value {
            None | Some(Value::Null | Value::Object(_)) => {}
            // PHP writes an empty object as `[]`.
            Some(Value::Array(list)) if list.is_empty() => {}
            Some(other) => location
                .error(format!("expected an object, not {}", describe(other)), "write `key: value` pairs"),
        }
        Self { object: value.and_then(Value::as_object), location, known: RefCell::default() }
    }

    pub fn root(report: &'a Report) -> Self {
        Self::of(Some(report.document().value()), report.at(""))
    }

    pub fn error(&self, key: &str, message: impl Display, help: impl Display) {
        self.location.child(key).error(message, help);
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        self.object.into_iter().flatten()
    }

    /// The entries that have not been read.
    pub fn rest(&self) -> Map<String, Value> {
        let known = self.known.borrow();
        let rest = self.entries().filter(|(key, _)| !known.contains(&key.as_str()));
        rest.map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// Reads a field, and treats null as absent.
    pub fn get(&self, key: &'static str) -> Option<&'a Value> {
        self.known.borrow_mut().push(key);
        self.object?.get(key).filter(|value| !value.is_null())
    }

    pub fn ignore(&self, keys: &[&'static str]) {
        self.known.borrow_mut().extend(keys);
    }

    pub fn known_names(&self) -> Vec<&'static str> {
        self.known.borrow().clone()
    }

    /// Whether the field is present but has not been read.
    pub fn is_unread(&self, key: &str) -> bool {
        self.object.is_some_and(|object| object.contains_key(key)) && !self.known.borrow().contains(&key)
    }

    pub fn object(&self, key: &'static str) -> Self {
        Self::of(self.get(key), self.location.child(key))
    }

    pub fn list(&self, key: &'static str) -> &'a [Value] {
        self.typed(key, "a list", Value::as_array).map_or(&[], Vec::as_slice)
    }

    pub fn objects(&self, key: &'static str) -> Vec<Self> {
        let location = self.location.child(key);
        self.list(key)
            .iter()
            .enumerate()
            .map(|(index, item)| Self::of(Some(item), location.child(index)))
            .collect()
    }

    /// Reads text as it was written, even if YAML parsed it as a number or a boolean.
    pub fn text(&self, key: &'static str) -> Option<String> {
        self.typed(key, "text", |value| {
            (!value.is_array() && !value.is_object()).then(|| self.location.child(key).text_of(value))
        })
    }

    /// Reads trimmed text, and treats blank text as absent.
    pub fn name(&self, key: &'static str) -> Option<String> {
        self.text(key).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn required(&self, key: &'static str, help: &str) -> Option<String> {
        let name = self.name(key);
        if name.is_none() {
            self.error(key, format!("`{key}` is missing"), help);
        }
        name
    }

    /// Reads a state path, which authors also write as a placeholder.
    pub fn path(&self, key: &'static str) -> Option<String> {
        self.name(key).map(|path| Template::parse(&path).single_path().unwrap_or(&path).to_owned())
    }

    /// Reads the state path that a node writes to.
    pub fn target(&self, key: &'static str, default: &str) -> String {
        let path = self.name(key).unwrap_or_else(|| default.to_owned());
        if is_reserved(&path) {
            self.error(key, format!("`{path}` is reserved"), "use a key that does not begin with `__`");
        } else if path.split('.').any(|key| key.is_empty() || key == "*" || key.contains("{{")) {
            self.error(
                key,
                format!("`{path}` is not a state path"),
                "write plain keys, joined by single dots",
            );
        }
        path
    }

    /// Reads a template, and treats blank text as absent.
    pub fn template(&self, key: &'static str) -> Option<Template> {
        self.text(key).filter(|text| !text.trim().is_empty()).map(|text| Template::parse(&text))
    }

    pub fn flag(&self, key: &'static str) -> Option<bool> {
        self.typed(key, "true or false", scalar::boolean)
    }

    pub fn count(&self, key: &'static str) -> Option<u32> {
        self.typed(key, "a whole number from 1 up", |value| {
            let number = scalar::number(value)?.to_f64();
            (number.fract() == 0.0 && (1.0..=u32::MAX.into()).contains(&number)).then_some(number as u32)
        })
    }

    pub fn schema(&self, key: &'static str) -> Schema {
        Schema::read(self.get(key), &self.location.child(key))
    }

    pub fn reference(&self, key: &'static str) -> Option<Reference> {
        Some(Reference::at(self.name(key)?, &self.location.child(key)))
    }

    pub fn number_within(&self, key: &'static str, range: RangeInclusive<f64>) -> Option<f64> {
        let wanted = format!("a number from {} to {}", range.start(), range.end());
        self.typed(key, &wanted, |value| {
            Some(scalar::number(value)?.to_f64()).filter(|number| range.contains(number))
        })
    }

    pub fn duration(&self, key: &'static str, unit: Duration) -> Option<Duration> {
        const TEN_YEARS: f64 = 10.0 * 366.0 * 86_400.0;
        self.typed(key, "a number from 0 up, for at most ten years", |value| {
            let seconds = scalar::number(value)?.to_f64() * unit.as_secs_f64();
            (0.0..=TEN_YEARS).contains(&seconds).then(|| Duration::from_secs_f64(seconds))
        })
    }

    /// Reads one of `choices`. The first choice is the default.
    pub fn choice<T: Copy>(&self, key: &'static str, choices: &[(&str, T)]) -> T {
        let Some(name) = self.name(key) else { return choices[0].1 };
        choices.iter().find(|(choice, _)| *choice == name).map(|(_, value)| *value).unwrap_or_else(|| {
            let help = suggest(&name, choices.iter().map(|(choice, _)| choice));
            self.error(key, format!("there is no {key} `{name}`"), help);
            choices[0].1
        })
    }

    /// Reports the fields that were never read. A likely typo of a missing field is an error, because the
    /// definition would otherwise run with that field's default.
    pub fn finish(&self) {
        let known = self.known.borrow();
        for (key, value) in self.entries().filter(|(key, _)| !known.contains(&key.as_str())) {
            let is_absent = |name: &&str| self.object.is_none_or(|object| !object.contains_key(*name));
            let mut absent: Vec<_> = known.iter().copied().filter(is_absent).collect();
            absent.sort_unstable();
            absent.dedup();
            let (location, help) = (self.location.child(key), suggest(key, &absent));
            match closest(key, &absent) {
                Some(_) => location.error(format!("there is no field `{key}`"), help),
                None if asks_for_approval(key, value) => reject_unknown_approval(&location, key, &known),
                None => {
                    let meant = SYNONYMS
                        .iter()
                        .find(|(others, name)| others.contains(&key.as_str()) && absent.contains(name));
                    let help = match meant {
                        Some((_, name)) => format!("did you mean `{name}`?"),
                        None => format!("remove it, or {help}"),
                    };
                    location.warn(format!("the field `{key}` has no effect here"), help);
                }
            }
        }
    }

    pub fn typed<T>(
        &self,
        key: &'static str,
        wanted: &str,
        read: impl Fn(&'a Value) -> Option<T>,
    ) -> Option<T> {
        let value = self.get(key)?;
        let read = read(value);
        // Studio's editor saves a field that was left blank as an empty string.
        if read.is_none() && value != "" {
            self.error(key, format!("`{key}` cannot be {}", describe(value)), format!("write {wanted}"));
        }
        read
    }
}

/// Whether an unknown field looks like an attempt to require a person's approval.
pub(crate) fn asks_for_approval(key: &str, value: &Value) -> bool {
    let is_off = value.is_null() || value == "" || scalar::boolean(value) == Some(false);
    !is_off && ["approv", "confirm"].iter().any(|stem| key.to_lowercase().contains(stem))
}

/// Reports such a field as an error, because a warning would let the calls run without approval.
pub(crate) fn reject_unknown_approval(location: &Location, key: &str, known: &[&str]) {
    let help = match known.iter().find(|name| name.ends_with("_approval")) {
        Some(name) => format!("write `{name}`"),
        None => "remove it, and name the tool or node type under `require_approval` in tenon.toml".to_owned(),
    };
    location.error(format!("`{key}` has no effect here, so nothing would wait for a person"), help);
}

fn describe(value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        Value::String(text) if text.len() > 40 => "text".to_owned(),
        scalar => scalar.to_string(),
    }
}
