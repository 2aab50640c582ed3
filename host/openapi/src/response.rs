//! The schema of an operation's result, which only tells a model what to expect.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};
use tenon_graph::abridged;

use crate::Operation;
use crate::reader::{bare, is_json};
use crate::references::resolve;

/// The outlines that are tried until one fits: a depth, the most fields, and whether they are described.
/// Every operation's result is read with its description, and a search shows several to a model.
const OUTLINES: [(usize, usize, bool); 4] =
    [(4, 20, true), (4, 60, false), (2, 60, false), (1, MAX_FIELDS, false)];
const MAX_FIELDS: usize = 180;
const MAX_DESCRIPTION_CHARS: usize = 100;
const MAX_ALTERNATIVES: usize = 4;
const MAX_NESTING: usize = 12;

impl Operation {
    /// An outline of the tool's result, as JSON Schema.
    pub fn output_schema(&self) -> Option<Value> {
        let body = self.output_schema.as_ref().and_then(|outline| serde_json::from_str(outline.get()).ok());
        if !self.is_paged {
            return body;
        }
        let next = json!({ "type": ["object", "null"], "description": "The arguments for the next page" });
        Some(
            json!({ "properties": { "body": body.unwrap_or(true.into()), "next": next }, "required": ["body", "next"] }),
        )
    }
}

/// The outline of the first successful JSON response. It is kept as text, since few commands need it.
pub(crate) fn outline(root: &Value, operation: &Value) -> Option<Box<RawValue>> {
    let successes = operation["responses"].as_object()?.iter().filter(|(status, _)| status.starts_with('2'));
    let mut contents =
        successes.filter_map(|(_, it)| resolve(root, it).ok()?["content"].as_object()).flatten();
    let schema = &contents.find(|(media_type, _)| is_json(&bare(media_type)))?.1["schema"];
    let within = |(depth, parts_left, has_descriptions)| {
        Outliner { root, parts_left, has_descriptions }.outline(schema, depth, 0)
    };
    to_raw_value(&OUTLINES.into_iter().find_map(within)?).ok()
}

struct Outliner<'a> {
    root: &'a Value,
    parts_left: usize,
    has_descriptions: bool,
}

impl Outliner<'_> {
    /// Keeps little more than types and the names of fields. `None` means that the outline would be too large.
    fn outline(&mut self, schema: &Value, depth: usize, nesting: usize) -> Option<Value> {
        let (schema, mut kept) = (resolve(self.root, schema).unwrap_or(&Value::Null), Map::new());
        if nesting == MAX_NESTING {
            return Some(kept.into());
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let value = match (keyword.as_str(), value) {
                ("type", Value::String(_)) if schema["nullable"] == true => {
                    vec![value.clone(), "null".into()].into()
                }
                ("type", _) => value.clone(),
                ("description", Value::String(text)) if self.has_descriptions => {
                    abridged(text, MAX_DESCRIPTION_CHARS).into()
                }
                ("items", _) => self.outline(value, depth, nesting + 1)?,
                ("required", Value::Array(names)) if depth > 0 && names.len() <= MAX_FIELDS => value.clone(),
                ("properties", Value::Object(properties)) if depth > 0 => {
                    self.parts_left = self.parts_left.checked_sub(properties.len())?;
                    let outline = |(name, it): (&String, _)| {
                        Some((name.clone(), self.outline(it, depth - 1, nesting + 1)?))
                    };
                    properties.iter().map(outline).collect::<Option<Map<_, _>>>()?.into()
                }
                ("allOf" | "anyOf" | "oneOf", Value::Array(members)) if members.len() <= MAX_ALTERNATIVES => {
                    self.parts_left = self.parts_left.checked_sub(members.len())?;
                    members
                        .iter()
                        .map(|it| self.outline(it, depth, nesting + 1))
                        .collect::<Option<Vec<_>>>()?
                        .into()
                }
                _ => continue,
            };
            kept.insert(keyword.clone(), value);
        }
        Some(kept.into())
    }
}
