//! Rewriting a JSON Schema in the subset that a provider takes.
//!
//! References are written out in place, and a keyword outside the subset moves into the
//! description, where the model still reads it. An optional property is never made required.

use std::fmt::Write;

use serde_json::Value;

use crate::json::{Json, LenientJson, object};

/// Bounds on the result, which end a recursive schema's expansion.
const MAX_DEPTH: usize = 24;
const MAX_SUBSCHEMAS: usize = 5000;

/// What one provider takes.
#[derive(Clone, Copy)]
pub(crate) struct Subset {
    /// The keywords that it takes besides those that give a value its shape.
    pub keywords: &'static [&'static str],
    /// If given, every value needs a type and every object is closed, with at most this many
    /// optional properties in all.
    pub max_optional: Option<usize>,
    /// The most values that may be of several types.
    pub max_unions: usize,
    /// Whether a `pattern` must be one that every engine of regular expressions reads.
    pub needs_plain_patterns: bool,
}

impl Subset {
    /// Only the keywords that give a value its shape.
    pub const SHAPE: Self =
        Self { keywords: &[], max_optional: None, max_unions: usize::MAX, needs_plain_patterns: false };

    /// What the providers that treat a schema as advice all take.
    pub const LENIENT: Self = Self {
        keywords: &[
            "title",
            "default",
            "format",
            "pattern",
            "minimum",
            "maximum",
            "minLength",
            "maxLength",
            "minItems",
            "maxItems",
            "additionalProperties",
            "prefixItems",
            "allOf",
        ],
        ..Self::SHAPE
    };

    /// `None` if the subset cannot say what the schema says.
    pub fn output(self, schema: &Value) -> Option<Json<'_>> {
        Translation::new(self, schema).subschema(schema, 0)
    }

    /// A tool's arguments: always an object, with no choice between schemas at its top.
    pub fn arguments(self, schema: &Value) -> ArgumentSchema<'_> {
        let mut translation = Translation::new(self, schema);
        translation.is_tool = true;
        ArgumentSchema {
            schema: translation.subschema(schema, 0),
            has_moved_pattern: translation.has_moved_pattern,
        }
    }
}

/// The schema of a tool's arguments, as a provider takes it.
pub(crate) struct ArgumentSchema<'a> {
    /// `None` if it cannot be written out, as when it is recursive.
    pub schema: Option<Json<'a>>,
    /// Whether a `pattern` went into a description because the provider would refuse it.
    pub has_moved_pattern: bool,
}

type Keywords<'a> = Vec<(&'a str, &'a Value)>;

/// A schema's keywords, with those that it takes in by `$ref` or by an `allOf` of one.
pub(crate) fn keywords<'a>(schema: &'a Value, root: &'a Value) -> Option<Keywords<'a>> {
    let mut keywords = Keywords::new();
    let mut source = schema;
    for _ in 0..MAX_DEPTH {
        let mut next = None;
        for (key, value) in source.as_object().into_iter().flatten() {
            match (key.as_str(), value.items()) {
                ("$ref", _) => next = Some(root.pointer(value.as_str()?.strip_prefix('#')?)?),
                ("allOf", [only]) if source.get("$ref").is_none() => next = Some(only),
                // Two sets of properties cannot be told as one.
                ("properties", _) if find(&keywords, key).is_some() => return None,
                (key, _) if find(&keywords, key).is_none() => keywords.push((key, value)),
                _ => {}
            }
        }
        let Some(next) = next else { return Some(keywords) };
        source = next;
    }
    None
}

pub(crate) fn find<'a>(keywords: &Keywords<'a>, wanted: &str) -> Option<&'a Value> {
    keywords.iter().find(|(key, _)| *key == wanted).map(|(_, value)| *value)
}

fn has_type(keywords: &Keywords, wanted: &str) -> bool {
    find(keywords, "type")
        .is_some_and(|types| types == wanted || types.items().iter().any(|name| name == wanted))
}

struct Translation<'a> {
    subset: Subset,
    root: &'a Value,
    is_tool: bool,
    subschemas: usize,
    optional: usize,
    unions: usize,
    has_moved_pattern: bool,
}

impl<'a> Translation<'a> {
    fn new(subset: Subset, root: &'a Value) -> Self {
        Self { subset, root, is_tool: false, subschemas: 0, optional: 0, unions: 0, has_moved_pattern: false }
    }

    fn subschema(&mut self, schema: &'a Value, depth: usize) -> Option<Json<'a>> {
        self.subschemas += 1;
        if depth > MAX_DEPTH || self.subschemas > MAX_SUBSCHEMAS {
            return None;
        }
        let keywords = keywords(schema, self.root)?;
        let has = |key| find(&keywords, key).is_some();
        let is_union = has("anyOf") || has("oneOf") || find(&keywords, "type").is_some_and(Value::is_array);
        self.unions += usize::from(is_union);
        if self.unions > self.subset.max_unions {
            return None;
        }
        let is_arguments = self.is_tool && depth == 0;
        let mut members = Vec::with_capacity(keywords.len() + 2);
        let mut notes = String::new();
        for &(key, value) in &keywords {
            let is_taken = self.subset.keywords.contains(&key);
            let member = match key {
                "$schema" | "$id" | "$anchor" | "$comment" | "$defs" | "definitions" | "description" => {
                    continue;
                }
                "type" if is_arguments => continue,
                "anyOf" | "oneOf" | "allOf" | "enum" | "const" if is_arguments => None,
                "type" => Some((key, value.into())),
                "required" if value.is_array() => Some((key, value.into())),
                "enum" if value.items().iter().all(is_scalar) => Some((key, value.into())),
                "const" if is_scalar(value) && !has("enum") => Some(("enum", Json::list([value]))),
                "properties" => Some((key, self.properties(value, depth)?)),
                "items" if !value.is_array() => Some((key, self.subschema(value, depth + 1)?)),
                "anyOf" => Some((key, self.subschemas(value, depth)?)),
                "oneOf" if !has("anyOf") => Some(("anyOf", self.subschemas(value, depth)?)),
                "allOf" | "prefixItems" if is_taken => Some((key, self.subschemas(value, depth)?)),
                "allOf" | "prefixItems" if self.subset.max_optional.is_some() => return None,
                "additionalProperties" if self.subset.max_optional.is_some() => continue,
                "additionalProperties" if is_taken && value.is_object() => {
                    Some((key, self.subschema(value, depth + 1)?))
                }
                "pattern"
                    if is_taken && self.subset.needs_plain_patterns && !is_plain_pattern(value.text()) =>
                {
                    self.has_moved_pattern = true;
                    None
                }
                _ => is_taken.then(|| (key, value.into())),
            };
            match member {
                Some(member) => members.push(member),
                None => write!(notes, "{}{key}: {value}", if notes.is_empty() { "" } else { ", " }).ok()?,
            }
        }

        let description = find(&keywords, "description").and_then(Value::as_str);
        let noted = || format!("{} ({notes})", description.unwrap_or_default()).trim_start().to_owned();
        members.push(("description", if notes.is_empty() { description.into() } else { noted().into() }));
        if is_arguments {
            members.insert(0, ("type", "object".into()));
            members.extend((!has("properties")).then(|| ("properties", object! {})));
        }
        let lacks_items = has_type(&keywords, "array") && !members.iter().any(|(key, _)| *key == "items");
        if let Some(max_optional) = self.subset.max_optional {
            self.close(&keywords, &mut members)?;
            return (!lacks_items && self.optional <= max_optional).then_some(Json::Object(members));
        }
        members.extend(lacks_items.then(|| ("items", object! {})));
        Some(Json::Object(members))
    }

    /// Forbids further properties, unless the schema counts on them.
    fn close(&mut self, keywords: &Keywords<'a>, members: &mut Vec<(&'a str, Json<'a>)>) -> Option<()> {
        let keyword = |key| find(keywords, key);
        let is_choice = keyword("anyOf").or(keyword("oneOf")).is_some();
        // Anthropic refuses a list of types beside an `enum`.
        let is_typed = keyword("type").is_some_and(|types| types.is_string() || keyword("enum").is_none());
        if is_choice == is_typed {
            return None;
        }
        if has_type(keywords, "object") {
            let properties =
                keyword("properties")?.as_object().filter(|properties| !properties.is_empty())?;
            let required = keyword("required").map_or(&[][..], Value::items);
            let is_open = keyword("additionalProperties").is_some_and(|further| further != false)
                || keyword("patternProperties").is_some()
                || required.iter().any(|name| !properties.contains_key(name.text()));
            if is_open {
                return None;
            }
            self.optional += properties.len().saturating_sub(required.len());
            members.push(("additionalProperties", false.into()));
        }
        Some(())
    }

    fn properties(&mut self, properties: &'a Value, depth: usize) -> Option<Json<'a>> {
        let properties = properties.as_object().into_iter().flatten();
        let translated =
            properties.map(|(name, schema)| Some((name.as_str(), self.subschema(schema, depth + 1)?)));
        translated.collect::<Option<_>>().map(Json::Object)
    }

    fn subschemas(&mut self, list: &'a Value, depth: usize) -> Option<Json<'a>> {
        list.items()
            .iter()
            .map(|schema| self.subschema(schema, depth + 1))
            .collect::<Option<_>>()
            .map(Json::List)
    }
}

/// Whether a pattern has no lookaround, backreference, Unicode class or named group. OpenAI refuses each.
fn is_plain_pattern(pattern: &str) -> bool {
    !["\\p", "\\P", "\\u{", "(?<"].iter().any(|syntax| pattern.contains(syntax))
        && regex_syntax::ast::parse::Parser::new().parse(pattern).is_ok()
}

/// All that Gemini takes in an `enum`, and null, without which a nullable one would lose it.
fn is_scalar(value: &Value) -> bool {
    value.is_string() || value.is_number() || value.is_null()
}
