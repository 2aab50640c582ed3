//! Burns the worst-case fuel for validating a value, up to the next reference.
//!
//! A unit is about one keyword applied to one value. Every alternative counts as tried.

use serde_json::{Map, Value};

use super::analysis::{SchemaAnalysis, UNEVALUATED};
use super::fuel::burn;
use crate::size_of_value;

/// How many bytes one unit compares or copies.
const BYTES_PER_UNIT: usize = 256;
/// How many bytes one unit scans, or matches in one state of a pattern.
const TEXT_PER_UNIT: usize = 16;
const UNITS_PER_DIVISION: usize = 32;
/// Next to `unevaluated…`, the validator evaluates these keywords twice.
const REPEATED: [&str; 8] = ["allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas", "contains"];

impl SchemaAnalysis {
    /// A bound that needs no look at the value, for a schema without references.
    pub fn rough_work(&self, value_bytes: usize) -> usize {
        if self.has_unevaluated {
            usize::MAX
        } else {
            (self.bytes / 64).saturating_mul(value_bytes / TEXT_PER_UNIT)
        }
    }

    /// Burns fuel for the part that a reference leads to.
    pub fn burn_for_reference(&self, reference: Option<&str>, value: &Value) {
        let Some(reference) = reference else { return };
        if let Some(target) = self.target(reference) {
            return self.burn_for(target, value);
        }
        let Some(targets) = self.targets.find(&self.source, reference) else {
            // The target could be any subschema, but is rarely a large share of the whole schema.
            return burn((self.bytes / 64).saturating_mul(size_of_value(value)) / 2048);
        };
        for (target, pointer_bytes) in targets {
            burn(pointer_bytes / TEXT_PER_UNIT);
            self.burn_for(target, value);
        }
        // A URI may also name a draft's meta-schema, which has no fuel keywords.
        if !reference.starts_with('#') {
            burn(size_of_value(value) / 64);
        }
    }

    /// Burns the fuel for validating `value` against `schema`, which may be a list of schemas.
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

    fn burn_for_keyword(&self, siblings: &Map<String, Value>, keyword: &str, part: &Value, value: &Value) {
        match (keyword, part, value) {
            ("allOf" | "anyOf" | "oneOf" | "if" | "then" | "else", ..) => self.burn_for(part, value),
            ("not", ..) => {
                burn(size_of_value(part) / BYTES_PER_UNIT);
                self.burn_for(part, value);
            }
            ("enum" | "const" | "required" | "dependentRequired", ..) => {
                burn(size_of_value(part) / BYTES_PER_UNIT)
            }
            ("multipleOf", _, Value::Number(number)) => burn(UNITS_PER_DIVISION + number.as_str().len()),
            ("pattern", Value::String(pattern), Value::String(text)) => self.burn_for_match(pattern, text),
            (
                "minLength" | "maxLength" | "format" | "contentEncoding" | "contentMediaType",
                _,
                Value::String(text),
            ) => {
                burn(text.len() / TEXT_PER_UNIT);
            }
            ("uniqueItems", _, Value::Array(_)) => burn(size_of_value(value) / TEXT_PER_UNIT),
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
                    burn(1 + name.len() / TEXT_PER_UNIT);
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
                        _ if siblings.get("properties").is_some_and(|named| named.get(name).is_some()) => {}
                        _ => self.burn_for(part, member),
                    }
                }
            }
            _ => {}
        }
    }

    fn burn_for_match(&self, pattern: &str, text: &str) {
        let width = self.pattern_widths.get(pattern).copied().unwrap_or(1);
        burn(
            (text.len().saturating_mul(width) / TEXT_PER_UNIT).saturating_add(pattern.len() / BYTES_PER_UNIT),
        );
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
