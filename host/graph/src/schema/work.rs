//! The most work that checking a value can take, up to the next reference.
//!
//! A unit is about one keyword applied to one value. Every alternative counts as tried.

use serde_json::{Map, Value};

use super::fuel::burn;
use super::survey::{Survey, UNEVALUATED};
use crate::size_of_value;

/// How much is compared or copied in a unit.
const BYTES_A_UNIT: usize = 256;
/// How many bytes are scanned in a unit, or matched in one state of a pattern.
const TEXT_A_UNIT: usize = 16;
const UNITS_A_DIVISION: usize = 32;
/// Beside `unevaluated…`, these are gone through again to learn what they have evaluated.
const REPEATED: [&str; 8] = ["allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas", "contains"];

impl Survey {
    /// A bound that needs no look at the value, for a schema without references.
    pub fn rough_work(&self, value_bytes: usize) -> usize {
        if self.has_unevaluated {
            usize::MAX
        } else {
            (self.bytes / 64).saturating_mul(value_bytes / TEXT_A_UNIT)
        }
    }

    /// Burns fuel for the part that a reference leads to.
    pub fn burn_for_reference(&self, reference: Option<&str>, value: &Value) {
        let Some(reference) = reference else { return };
        if let Some(target) = self.target(reference) {
            return self.burn_for(target, value);
        }
        let Some(targets) = self.targets.find(&self.source, reference) else {
            // It may be any part, but is seldom much of the whole.
            return burn((self.bytes / 64).saturating_mul(size_of_value(value)) / 2048);
        };
        for (target, way_bytes) in targets {
            burn(way_bytes / TEXT_A_UNIT);
            self.burn_for(target, value);
        }
        // An address may also be that of a draft's own schema, in which no fuel burns.
        if !reference.starts_with('#') {
            burn(size_of_value(value) / 64);
        }
    }

    /// `schema` may be a list of them.
    pub fn burn_for(&self, schema: &Value, value: &Value) {
        burn(1);
        match schema {
            Value::Array(list) => list.iter().for_each(|schema| self.burn_for(schema, value)),
            Value::Object(keywords) => {
                burn(keywords.len());
                let is_closed =
                    self.has_unevaluated && UNEVALUATED.iter().any(|key| keywords.contains_key(*key));
                for (keyword, part) in keywords {
                    let is_repeated = is_closed && REPEATED.contains(&keyword.as_str());
                    (0..=u8::from(is_repeated))
                        .for_each(|_| self.burn_for_keyword(keywords, keyword, part, value));
                }
            }
            _ => {}
        }
    }

    fn burn_for_keyword(&self, beside: &Map<String, Value>, keyword: &str, part: &Value, value: &Value) {
        match (keyword, part, value) {
            ("allOf" | "anyOf" | "oneOf" | "if" | "then" | "else", ..) => self.burn_for(part, value),
            ("not", ..) => {
                burn(size_of_value(part) / BYTES_A_UNIT);
                self.burn_for(part, value);
            }
            ("enum" | "const" | "required" | "dependentRequired", ..) => {
                burn(size_of_value(part) / BYTES_A_UNIT)
            }
            ("multipleOf", _, Value::Number(number)) => burn(UNITS_A_DIVISION + number.as_str().len()),
            ("pattern", Value::String(pattern), Value::String(text)) => self.burn_for_match(pattern, text),
            (
                "minLength" | "maxLength" | "format" | "contentEncoding" | "contentMediaType",
                _,
                Value::String(text),
            ) => {
                burn(text.len() / TEXT_A_UNIT);
            }
            ("uniqueItems", _, Value::Array(_)) => burn(size_of_value(value) / TEXT_A_UNIT),
            ("items" | "prefixItems", Value::Array(schemas), Value::Array(items)) => {
                schemas.iter().zip(items).for_each(|(schema, item)| self.burn_for(schema, item));
            }
            ("items" | "additionalItems" | "unevaluatedItems" | "contains", _, Value::Array(items)) => {
                items.iter().for_each(|item| self.burn_for(part, item));
            }
            ("dependentSchemas" | "dependencies", Value::Object(schemas), Value::Object(_)) => {
                schemas.values().for_each(|schema| self.burn_for(schema, value));
            }
            (
                "properties"
                | "patternProperties"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "propertyNames",
                _,
                Value::Object(members),
            ) => {
                for (name, member) in members {
                    burn(1 + name.len() / TEXT_A_UNIT);
                    match (keyword, part) {
                        ("properties", _) => {
                            part.get(name).into_iter().for_each(|schema| self.burn_for(schema, member))
                        }
                        ("patternProperties", Value::Object(schemas)) => {
                            for (pattern, schema) in schemas {
                                self.burn_for_match(pattern, name);
                                self.burn_for(schema, member);
                            }
                        }
                        ("propertyNames", _) => self.burn_for(part, &name.as_str().into()),
                        _ if beside.get("properties").is_some_and(|named| named.get(name).is_some()) => {}
                        _ => self.burn_for(part, member),
                    }
                }
            }
            _ => {}
        }
    }

    fn burn_for_match(&self, pattern: &str, text: &str) {
        let width = self.pattern_widths.get(pattern).copied().unwrap_or(1);
        burn((text.len().saturating_mul(width) / TEXT_A_UNIT).saturating_add(pattern.len() / BYTES_A_UNIT));
    }
}

/// The length of the longest path in a value, which the validator would copy into each mismatch.
pub(super) fn longest_path(value: &Value) -> usize {
    let longest = match value {
        Value::Array(list) => list.iter().map(|item| 8 + longest_path(item)).max(),
        Value::Object(object) => {
            object.iter().map(|(key, member)| 1 + key.len() + longest_path(member)).max()
        }
        _ => None,
    };
    longest.unwrap_or(0)
}
