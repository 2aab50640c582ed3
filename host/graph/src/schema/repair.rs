//! Repairs needless nulls and wrong types in a model's arguments.
//!
//! This module reads the schema without the validator, because an MCP server's schema is never compiled.
//! Where the schema's meaning is unclear, a value counts as allowed and is left unchanged.

use serde_json::{Map, Value};

use super::Schema;
use super::analysis::{SchemaAnalysis, find};
use super::fuel::{allowance, burn, within_bounds};
use crate::{MAX_DEPTH, size_of_value, size_when_parsed};

/// How deeply references and combinators are followed for one value.
const MAX_NESTING: usize = 32;
const FUEL_PER_SCHEMA: usize = 16;
/// The limit on the total memory of JSON parsed from strings, which may be fifty times their length.
const MAX_PARSED_BYTES: usize = 32 << 20;
const MAX_RENAMED_FIELDS: usize = 64;
const MAX_NULLS_TRIED: usize = 32;

/// A set of JSON's types.
type Types = u8;
const NULL: Types = 1;
const BOOLEAN: Types = 2;
const INTEGER: Types = 4;
const FRACTION: Types = 8;
const STRING: Types = 16;
const ARRAY: Types = 32;
const OBJECT: Types = 64;
const ANY: Types = 127;

/// The schemas that apply to one value.
enum Constraint<'a> {
    Schema(&'a Value),
    /// Every part applies. An empty list allows any value.
    All(Vec<Self>),
    Any(Vec<Self>),
}

#[derive(Clone, Copy)]
enum PathStep<'a> {
    Field(&'a str),
    Item(usize),
}

struct Repair<'a> {
    source: &'a Value,
    /// The schema's analysis, or `None` for a schema that Tenon does not validate.
    analysis: Option<&'a SchemaAnalysis>,
    parsed_bytes: usize,
}

pub(super) fn repair(source: &Value, analysis: Option<&SchemaAnalysis>, value: &mut Value) {
    let mut repair = Repair { source, analysis, parsed_bytes: 0 };
    // Each repair is independent of the others, so running out of fuel part-way is harmless.
    within_bounds(allowance(size_of_value(value)), || repair.visit(&Constraint::Schema(source), value, 0));
}

/// Renames an unknown top-level field to the declared name that differs from it only in case and separators,
/// such as `dryRun` to `dry_run`.
pub(super) fn rename_fields(schema: &Schema, value: &mut Value) {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    let Value::Object(object) = value else { return };
    let unknown: Vec<_> =
        object.keys().filter(|key| schema.is_unknown_field(key)).take(MAX_RENAMED_FIELDS).cloned().collect();
    for key in unknown {
        let spelling: Vec<_> = letters(&key).collect();
        let mut alike = schema.fields().filter(|name| letters(name).eq(spelling.iter().copied()));
        if let (Some(meant), None) = (alike.next(), alike.next())
            && !object.contains_key(meant)
            && let Some(member) = object.shift_remove(&key)
        {
            object.insert(meant.to_owned(), member);
        }
    }
}

/// Removes top-level nulls that are valid on their own but make the whole value invalid, as when `oneOf`
/// wants only one of two fields.
pub(super) fn drop_conflicting_nulls(schema: &Schema, value: &mut Value) {
    let Value::Object(object) = value else { return };
    let is_required =
        |key: &str| schema.source()["required"].as_array().is_some_and(|all| all.contains(&key.into()));
    let nulls = object.iter().filter(|(key, member)| member.is_null() && !is_required(key));
    let mut dropped: Vec<_> = nulls.map(|(key, _)| key.clone()).take(MAX_NULLS_TRIED).collect();
    let fits_without = |keys: &[String]| {
        let mut rest = object.clone();
        rest.retain(|key, _| !keys.contains(key));
        schema.validate(&mut rest.into(), "").is_ok()
    };
    if dropped.is_empty() || fits_without(&[]) || !fits_without(&dropped) {
        return;
    }
    for index in (0..dropped.len()).rev() {
        let key = dropped.remove(index);
        if !fits_without(&dropped) {
            dropped.push(key);
        }
    }
    object.retain(|key, _| !dropped.contains(key));
}

impl<'a> Repair<'a> {
    /// Repairs `value`. Returns false if it is a null that the schema does not allow.
    fn visit(&mut self, constraint: &Constraint<'a>, value: &mut Value, depth: usize) -> bool {
        if depth > MAX_DEPTH || matches!(constraint, Constraint::All(parts) if parts.is_empty()) {
            return true;
        }
        let allowed = self.types(constraint, 0);
        if allowed & type_of(value) == 0 {
            match self.convert(value).filter(|meant| allowed & type_of(meant) != 0) {
                Some(meant) => *value = meant,
                None => return !value.is_null(),
            }
        }
        match &*value {
            Value::Object(object) => {
                let member = |name: &String| self.member(constraint, value, PathStep::Field(name), 0);
                let constraints: Vec<_> = object.keys().map(member).collect();
                let object = value.as_object_mut().expect("it was matched as an object");
                // Removing comes last, so that running out of fuel cannot interrupt it.
                let members = object.values_mut().zip(constraints);
                let kept: Vec<_> = members.map(|(member, own)| self.visit(&own, member, depth + 1)).collect();
                let mut kept = kept.into_iter();
                object.retain(|_, _| kept.next() != Some(false));
            }
            // A null element is kept, because removing it would shift the elements after it.
            Value::Array(list) => {
                for index in 0..list.len() {
                    let own = self.member(constraint, value, PathStep::Item(index), 0);
                    self.visit(&own, &mut value[index], depth + 1);
                }
            }
            _ => {}
        }
        true
    }

    /// Converts a string to the JSON value that it spells, or a number to a string of its digits.
    fn convert(&mut self, value: &Value) -> Option<Value> {
        match value {
            Value::String(text) if text.eq_ignore_ascii_case("true") => Some(true.into()),
            Value::String(text) if text.eq_ignore_ascii_case("false") => Some(false.into()),
            Value::String(text) => {
                self.parsed_bytes += size_when_parsed(text.as_bytes());
                (self.parsed_bytes <= MAX_PARSED_BYTES).then(|| crate::parse_json(text).ok())?
            }
            // The parser normalizes an exponent, so the string would differ from what the model wrote.
            Value::Number(number) if !number.as_str().contains(['e', 'E']) => Some(number.as_str().into()),
            _ => None,
        }
    }

    /// The types that a value may have. The set may have too many types, but never too few.
    fn types(&self, constraint: &Constraint<'a>, nesting: usize) -> Types {
        burn(FUEL_PER_SCHEMA);
        let types = |part: &Constraint<'a>| self.types(part, nesting + 1);
        let keywords = match constraint {
            _ if nesting > MAX_NESTING => return ANY,
            Constraint::All(parts) => return parts.iter().fold(ANY, |all, part| all & types(part)),
            Constraint::Any(parts) => return parts.iter().fold(0, |any, part| any | types(part)),
            Constraint::Schema(Value::Object(keywords)) => keywords,
            Constraint::Schema(schema) => return if **schema == false { 0 } else { ANY },
        };
        let mut allowed =
            self.applied(keywords).iter().fold(own_types(keywords), |all, part| all & types(part));
        if keywords
            .get("not")
            .is_some_and(|not| not["type"] == "null" || not.get("const") == Some(&Value::Null))
        {
            allowed &= !NULL;
        }
        // Tenon's validator ignores OpenAPI's `nullable`, but a server that validates may honour it.
        if self.analysis.is_none() && keywords.get("nullable") == Some(&Value::Bool(true)) {
            allowed |= NULL;
        }
        allowed
    }

    /// The subschemas that `$ref`, `allOf`, `anyOf` and `oneOf` apply to the same value.
    fn applied(&self, keywords: &'a Map<String, Value>) -> Vec<Constraint<'a>> {
        let listed = |keyword: &str| {
            let schemas = keywords.get(keyword)?.as_array()?;
            burn(schemas.len());
            Some(schemas.iter().map(Constraint::Schema).collect::<Vec<_>>())
        };
        let mut parts = listed("allOf").unwrap_or_default();
        parts.extend(["anyOf", "oneOf"].into_iter().filter_map(listed).map(Constraint::Any));
        parts.extend(
            keywords.get("$ref").and_then(Value::as_str).and_then(|reference| self.target(reference)),
        );
        parts
    }

    fn target(&self, reference: &str) -> Option<Constraint<'a>> {
        burn(reference.len());
        let Some(analysis) = self.analysis else {
            return find(self.source, reference).map(Constraint::Schema);
        };
        analysis.target(reference).map(Constraint::Schema).or_else(|| {
            let candidates = analysis.targets.find(self.source, reference)?;
            burn(candidates.iter().map(|(_, pointer_bytes)| pointer_bytes).sum());
            Some(Constraint::Any(candidates.into_iter().map(|(part, _)| Constraint::Schema(part)).collect()))
        })
    }

    /// The schemas that apply to one field or item of `parent`.
    fn member(
        &self,
        constraint: &Constraint<'a>,
        parent: &Value,
        step: PathStep,
        nesting: usize,
    ) -> Constraint<'a> {
        burn(FUEL_PER_SCHEMA);
        let member = |part: &Constraint<'a>| self.member(part, parent, step, nesting + 1);
        let mut parts: Vec<_> = match constraint {
            _ if nesting > MAX_NESTING => Vec::new(),
            Constraint::All(parts) => parts.iter().map(member).collect(),
            Constraint::Any(parts) => {
                let possible = parts.iter().filter(|part| self.may_fit(part, parent, nesting + 1));
                let members: Vec<_> = possible.map(member).collect();
                if members.len() > 1 { vec![Constraint::Any(members)] } else { members }
            }
            Constraint::Schema(Value::Object(keywords)) => {
                let own = own_member(keywords, step).map(Constraint::Schema);
                self.applied(keywords).iter().map(member).chain(own).collect()
            }
            Constraint::Schema(_) => Vec::new(),
        };
        parts.retain(|part| !matches!(part, Constraint::All(inner) if inner.is_empty()));
        if parts.len() == 1 { parts.remove(0) } else { Constraint::All(parts) }
    }

    /// Whether an alternative could be the intended one: the value has its type and its required fields, and
    /// contradicts no discriminator such as `kind: {const: card}`.
    fn may_fit(&self, constraint: &Constraint<'a>, value: &Value, nesting: usize) -> bool {
        burn(FUEL_PER_SCHEMA);
        let may_fit = |part: &Constraint<'a>| self.may_fit(part, value, nesting + 1);
        match constraint {
            _ if nesting > MAX_NESTING => true,
            Constraint::All(parts) => parts.iter().all(may_fit),
            Constraint::Any(parts) => parts.iter().any(may_fit),
            Constraint::Schema(Value::Object(keywords)) => {
                own_types(keywords) & type_of(value) != 0
                    && value.as_object().is_none_or(|object| has_fields_of(keywords, object))
                    && self.applied(keywords).iter().all(may_fit)
            }
            Constraint::Schema(schema) => **schema != false,
        }
    }
}

fn type_of(value: &Value) -> Types {
    match value {
        Value::Null => NULL,
        Value::Bool(_) => BOOLEAN,
        Value::Number(_) if crate::rule::scalar::number(value).is_some_and(|number| number.is_whole()) => {
            INTEGER
        }
        Value::Number(_) => FRACTION,
        Value::String(_) => STRING,
        Value::Array(_) => ARRAY,
        Value::Object(_) => OBJECT,
    }
}

/// The types that `type`, `enum` and `const` allow.
fn own_types(keywords: &Map<String, Value>) -> Types {
    let named = |name: &Value| match name.as_str() {
        Some("null") => NULL,
        Some("boolean") => BOOLEAN,
        Some("integer") => INTEGER,
        Some("number") => INTEGER | FRACTION,
        Some("string") => STRING,
        Some("array") => ARRAY,
        Some("object") => OBJECT,
        _ => ANY,
    };
    let listed = |value: &Value| {
        burn(value.as_number().map_or(0, |number| number.as_str().len() / 16));
        type_of(value)
    };
    let union = |list: &[Value], types: &dyn Fn(&Value) -> Types| {
        burn(list.len() / 4);
        list.iter().fold(0, |any, item| any | types(item))
    };
    let by_name = match keywords.get("type") {
        Some(Value::Array(names)) => union(names, &named),
        name => name.map_or(ANY, named),
    };
    let by_choice =
        keywords.get("enum").and_then(Value::as_array).map_or(ANY, |choices| union(choices, &listed));
    by_name & by_choice & keywords.get("const").map_or(ANY, listed)
}

fn own_member<'a>(keywords: &'a Map<String, Value>, step: PathStep) -> Option<&'a Value> {
    match step {
        PathStep::Field(name) => {
            burn(name.len() / 16);
            // `patternProperties` is not evaluated here, and one of its patterns may match the field.
            let further = || {
                keywords.get("additionalProperties").filter(|_| !keywords.contains_key("patternProperties"))
            };
            keywords.get("properties").and_then(|properties| properties.get(name)).or_else(further)
        }
        PathStep::Item(index) => match (keywords.get("prefixItems"), keywords.get("items")) {
            (_, Some(Value::Array(tuple))) => tuple.get(index).or(keywords.get("additionalItems")),
            (prefix, rest) => prefix.and_then(|prefix| prefix.get(index)).or(rest),
        },
    }
}

fn has_fields_of(keywords: &Map<String, Value>, object: &Map<String, Value>) -> bool {
    let mut required = keywords.get("required").and_then(Value::as_array).into_iter().flatten();
    let mut properties = keywords.get("properties").and_then(Value::as_object).into_iter().flatten();
    let field = |name: &str| {
        burn(1 + name.len() / 16);
        object.get(name)
    };
    let is_other_tag = |(name, property): (&String, &Value)| {
        let Some(Value::String(tag)) = field(name) else { return false };
        let choices = property.get("const").map(std::slice::from_ref);
        let Some(choices) = choices.or(property["enum"].as_array().map(Vec::as_slice)) else { return false };
        burn(choices.len().saturating_mul(1 + tag.len() / 256));
        choices.iter().all(|choice| choice.as_str().is_some_and(|choice| choice != tag))
    };
    required.all(|name| name.as_str().is_none_or(|name| field(name).is_some()))
        && !properties.any(is_other_tag)
}
