//! Exact versions of the keywords that compare numbers, which the validator would round to doubles.
//!
//! The validator's own `arbitrary-precision` feature expands `1e-9999` to ten thousand digits at each
//! comparison, and no fuel would count that work. These keywords take time linear in a number's text.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use jsonschema::{Keyword, ValidationError};
use serde_json::{Map, Value};

use super::fuel::burn;
use crate::rule::decimal::Decimal;
use crate::{abridged, fits_double, is_same_value, size_of_value};

pub(super) const KEYWORDS: [&str; 7] =
    ["type", "const", "enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
/// The length of the longest shortest-form double.
const MAX_DOUBLE_BYTES: usize = 24;
/// How many bytes one unit of fuel compares.
const BYTES_PER_UNIT: usize = 128;

/// Whether a value holds a number that is neither a 64-bit integer nor a double.
pub(super) fn is_needed(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            let text = number.as_str();
            let is_short = text.len() <= f64::DIGITS as usize && !text.contains('e');
            !(is_short
                || number.is_i64()
                || number.is_u64()
                || (text.len() <= MAX_DOUBLE_BYTES && fits_double(text)))
        }
        Value::Array(items) => items.iter().any(is_needed),
        Value::Object(members) => members.values().any(is_needed),
        _ => false,
    }
}

pub(super) enum ExactKeyword {
    Types(Vec<Value>),
    Choices(Vec<Value>),
    /// A limit, and the orderings that a valid number may have against it.
    Bound(Value, &'static [Ordering]),
}

impl ExactKeyword {
    /// `siblings` holds the other keywords of the same schema.
    pub fn new(keyword: &str, given: &Value, siblings: &Map<String, Value>) -> Self {
        let listed = || given.as_array().cloned().unwrap_or_else(|| vec![given.clone()]);
        // In draft 4, a flag makes `minimum` or `maximum` exclusive.
        let is_set = |flag: &str| siblings.get(flag) == Some(&Value::Bool(true));
        let allowed: &[_] = match keyword {
            "type" => return Self::Types(listed()),
            "enum" => return Self::Choices(listed()),
            "const" => return Self::Choices(vec![given.clone()]),
            "minimum" if !is_set("exclusiveMinimum") => &[Greater, Equal],
            "maximum" if !is_set("exclusiveMaximum") => &[Less, Equal],
            "minimum" | "exclusiveMinimum" => &[Greater],
            _ => &[Less],
        };
        Self::Bound(given.clone(), allowed)
    }

    fn expected(&self) -> String {
        let any_of = |values: &[Value]| values.iter().map(Value::to_string).collect::<Vec<_>>().join(" or ");
        match self {
            Self::Types(names) => format!("of type {}", any_of(names)),
            Self::Choices(choices) => any_of(choices),
            Self::Bound(limit, [Greater, Equal]) => format!("at least {limit}"),
            Self::Bound(limit, [Less, Equal]) => format!("at most {limit}"),
            Self::Bound(limit, [Greater]) => format!("greater than {limit}"),
            Self::Bound(limit, _) => format!("less than {limit}"),
        }
    }
}

impl<'i> Keyword<'i> for ExactKeyword {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) {
            return Ok(());
        }
        let expected = self.expected();
        burn(expected.len() / BYTES_PER_UNIT);
        Err(ValidationError::custom(format!("the value is not {}", abridged(&expected, 200))))
    }

    fn is_valid(&self, instance: &'i Value) -> bool {
        match self {
            Self::Types(names) => {
                names.iter().any(|name| has_type(instance, name.as_str().unwrap_or_default()))
            }
            Self::Choices(choices) => {
                burn(choices.len().saturating_mul(size_of_value(instance)) / BYTES_PER_UNIT);
                choices.iter().any(|choice| is_same_value(choice, instance))
            }
            Self::Bound(limit, allowed) if limit.is_number() && instance.is_number() => {
                let both = decimal(instance).zip(decimal(limit));
                both.is_some_and(|(number, limit)| allowed.contains(&number.compare(limit)))
            }
            Self::Bound(..) => true,
        }
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match name {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => decimal(value).is_some_and(Decimal::is_whole),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        _ => value.is_object(),
    }
}

fn decimal(value: &Value) -> Option<Decimal<'_>> {
    let text = value.as_number()?.as_str();
    burn(text.len() / BYTES_PER_UNIT);
    Decimal::parse(text)
}
