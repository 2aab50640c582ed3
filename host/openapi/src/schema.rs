//! Turns OpenAPI's schemas into JSON Schema without references, which every provider takes.
//!
//! The result may accept more than the original, and never less: the server has the last word.

use serde_json::{Map, Value, json};
use tenon_graph::{Schema, abridged, size_of_value};

use crate::references::target;

/// The depths to which a schema is described, tried in this order until it fits the budget.
pub(crate) const DEPTHS: [usize; 6] = [16, 8, 5, 3, 2, 1];
const BUDGET_BYTES: usize = 256 << 10;
const NODE_BYTES: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 500;
const LIMITS: [&str; 11] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
];

type Object = Map<String, Value>;

/// Converts the schemas of one operation, within one budget.
pub(crate) struct Converter<'a> {
    root: &'a Value,
    max_depth: usize,
    bytes: usize,
    /// The references that are being expanded, outermost first.
    open: Vec<&'a str>,
    takes_files: bool,
}

impl<'a> Converter<'a> {
    pub fn new(root: &'a Value, max_depth: usize) -> Self {
        Self { root, max_depth, bytes: 0, open: Vec::new(), takes_files: false }
    }

    /// Whether the schemas so far were cut short, and must not be used.
    pub fn is_over_budget(&self) -> bool {
        self.bytes > BUDGET_BYTES
    }

    /// With `takes_files`, binary strings become file entries.
    pub fn convert(&mut self, schema: &'a Value, takes_files: bool) -> Result<Object, String> {
        self.takes_files = takes_files;
        self.node(schema, 0)
    }

    fn node(&mut self, schema: &'a Value, depth: usize) -> Result<Object, String> {
        self.bytes += NODE_BYTES;
        if depth > self.max_depth || self.is_over_budget() || !schema.is_object() {
            return Ok(Object::new());
        }
        let mut converted = match schema["$ref"].as_str() {
            Some(reference) => self.referenced(reference, depth)?,
            None if self.takes_files && is_binary(schema) => file(),
            None => self.keywords(schema, depth)?,
        };
        let (text, default) = (schema["description"].as_str(), schema.get("default"));
        if text.is_some() || default.is_some() {
            let description = described(text.unwrap_or_default(), default);
            self.bytes += description.len();
            converted.insert("description".to_owned(), description.into());
        }
        if schema["readOnly"] == true {
            converted.insert("readOnly".to_owned(), true.into());
        }
        if schema["nullable"] == true {
            allow_null(&mut converted);
        }
        Ok(converted)
    }

    /// A schema within itself accepts anything.
    fn referenced(&mut self, reference: &'a str, depth: usize) -> Result<Object, String> {
        let found = target(self.root, reference)?;
        if self.open.contains(&reference) || self.open.len() > 2 * DEPTHS[0] {
            return Ok(Object::new());
        }
        self.open.push(reference);
        let converted = self.node(found, depth);
        self.open.pop();
        converted
    }

    fn keywords(&mut self, schema: &'a Value, depth: usize) -> Result<Object, String> {
        let mut converted = Object::new();
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            let (keyword, value) = match (keyword.as_str(), value) {
                ("properties", Value::Object(properties)) => {
                    let mut all = Object::new();
                    for (name, property) in properties {
                        self.bytes += name.len();
                        all.insert(name.clone(), self.node(property, depth + 1)?.into());
                    }
                    ("properties", all.into())
                }
                // These two depend on keywords that are left out.
                ("items", _) if schema.get("prefixItems").is_some() => continue,
                ("additionalProperties", _) if schema.get("patternProperties").is_some() => continue,
                (keyword @ ("items" | "additionalProperties"), Value::Object(_)) => {
                    (keyword, self.node(value, depth + 1)?.into())
                }
                // Published alternatives often overlap, so that no value would fit exactly one.
                (keyword @ ("allOf" | "anyOf" | "oneOf"), Value::Array(members)) if !members.is_empty() => {
                    let members = members.iter().map(|member| self.node(member, depth + 1).map(Value::from));
                    (if keyword == "allOf" { "allOf" } else { "anyOf" }, members.collect::<Result<_, _>>()?)
                }
                (keyword, value) if is_copied(keyword, value) => {
                    self.bytes += size_of_value(value);
                    (keyword, value.clone())
                }
                _ => continue,
            };
            converted.insert(keyword.to_owned(), value);
        }
        // In 3.0 these are flags on the bounds.
        for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
            if schema[flag] == true
                && let Some(bound) = converted.shift_remove(bound)
            {
                converted.insert(flag.to_owned(), bound);
            }
        }
        let read_only = read_only_fields(&converted);
        make_optional(&mut converted, &read_only);
        Ok(converted)
    }
}

fn is_copied(keyword: &str, value: &Value) -> bool {
    match keyword {
        "type" | "const" => true,
        "enum" | "required" => value.is_array(),
        "format" => value.is_string(),
        "additionalProperties" | "uniqueItems" => value.is_boolean(),
        // A pattern that looks around cannot be matched in linear time.
        "pattern" => Schema::compile(&json!({ "pattern": value })).is_ok(),
        _ => LIMITS.contains(&keyword) && value.is_number(),
    }
}

/// The fields that only responses have, in a schema and in its `allOf`.
fn read_only_fields(schema: &Object) -> Vec<String> {
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let own = properties.filter(|(_, property)| property["readOnly"] == true).map(|(name, _)| name.clone());
    let members = schema.get("allOf").and_then(Value::as_array).into_iter().flatten();
    own.chain(members.filter_map(Value::as_object).flat_map(read_only_fields)).collect()
}

fn make_optional(schema: &mut Object, fields: &[String]) {
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !fields.iter().any(|field| name == field));
    }
    if let Some(Value::Array(members)) = schema.get_mut("allOf") {
        members.iter_mut().filter_map(Value::as_object_mut).for_each(|member| make_optional(member, fields));
    }
}

fn allow_null(schema: &mut Object) {
    if ["allOf", "anyOf", "const"].iter().any(|keyword| schema.contains_key(*keyword)) {
        let notes = ["description", "readOnly"].map(|keyword| schema.shift_remove_entry(keyword));
        let choices = json!([std::mem::take(schema), { "type": "null" }]);
        schema.insert("anyOf".to_owned(), choices);
        schema.extend(notes.into_iter().flatten());
        return;
    }
    if let Some(kind) = schema.get_mut("type").filter(|kind| kind.is_string() && **kind != "null") {
        *kind = json!([kind.take(), "null"]);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum")
        && !values.contains(&Value::Null)
    {
        values.push(Value::Null);
    }
}

/// Whether a schema stands for raw bytes, as either 3.0 or 3.1 writes that.
pub(crate) fn is_binary(schema: &Value) -> bool {
    schema["format"] == "binary"
        || (schema.get("contentMediaType").is_some() && schema.get("contentEncoding").is_none())
}

/// The schema of a file entry.
pub(crate) fn file() -> Object {
    Object::from_iter([("type".to_owned(), "object".into()), ("format".to_owned(), "file".into())])
}

/// A description that also tells the default, since the schema's `default` would be filled in and sent.
pub(crate) fn described(text: &str, default: Option<&Value>) -> String {
    let default = default.filter(|default| !default.is_null()).map(Value::to_string);
    let note = default.map(|default| format!(" Default: {}.", abridged(&default, 80))).unwrap_or_default();
    format!("{}{note}", abridged(text.trim(), MAX_DESCRIPTION_CHARS)).trim_start().to_owned()
}
