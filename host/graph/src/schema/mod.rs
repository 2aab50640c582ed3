//! JSON Schemas for inputs and node settings.

mod analysis;
mod defaults;
mod exact;
mod fuel;
mod meter;
mod repair;
mod targets;
mod typos;
mod work;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use tenon_base::{Fault, fault};

use self::analysis::SchemaAnalysis;
use crate::fields::{asks_for_approval, reject_unknown_approval};
use crate::{Location, Report, ValueTemplate, size_of_value, suggest};

const MAX_MISMATCHES_NAMED: usize = 5;
/// Bounds the linear search of `required`, which may run for very many names.
const MAX_REQUIRED_COMPARED: usize = 256;
const MAX_QUOTED_BYTES: usize = 80;
const MISMATCH_BYTES: usize = 256;
/// The size of the regex cache for each pattern, on each thread that matches it.
const PATTERN_CACHE_BYTES: usize = 256 << 10;
/// Once a definition has taken this long to check, its other fields are checked only at run time.
const MAX_EARLY_CHECKING: Duration = Duration::from_secs(1);
const TOO_COSTLY: &str = "checking it would take too long, since the schema's references, alternatives or \
    patterns lead too many ways to try, or too far; simplify the schema";
const EXAMPLE: &str = "`{type: object, properties: {id: {type: string}}, required: [id]}`";

/// A compiled schema. The default accepts anything.
#[derive(Clone, Debug, Default)]
pub struct Schema(Option<Arc<(Arc<Value>, Option<Checker>)>>);

/// The memory and time that one document's schemas have used so far.
#[derive(Default)]
pub(crate) struct SchemaCosts {
    pub bytes: Cell<usize>,
    checking: Cell<Duration>,
}

#[derive(Debug)]
struct Checker {
    validator: Validator,
    analysis: Arc<SchemaAnalysis>,
    /// Whether the validator compares numbers by all their digits.
    is_exact: bool,
}

impl Checker {
    fn new(analysis: Arc<SchemaAnalysis>, is_exact: bool) -> Result<Self, String> {
        let mut metered = Value::clone(&analysis.source);
        if meter::insert(&mut metered, &analysis) {
            meter::check_links(&metered)?;
        }
        // When subschemas have their own `$id`, the validator may compile a target again for each reference.
        let most = if analysis.has_inner_ids { 4 * analysis::MAX_BYTES / analysis.bytes } else { usize::MAX };
        let (compiled, shared) = (AtomicUsize::new(0), analysis.clone());
        // Patterns from untrusted schemas run in the host, so they must match in linear time.
        let mut options = jsonschema::options()
            .with_pattern_options(PatternOptions::regex().dfa_size_limit(PATTERN_CACHE_BYTES))
            .with_keyword(meter::KEYWORD, move |_, reference, _| {
                if compiled.fetch_add(1, Ordering::Relaxed) >= most {
                    return Err(ValidationError::custom(
                        "it has too many references among parts with an `$id`",
                    ));
                }
                let reference = reference.as_str().map(str::to_owned);
                Ok(Box::new(fuel::FuelKeyword { analysis: shared.clone(), reference }))
            });
        for keyword in exact::KEYWORDS.into_iter().filter(|_| is_exact) {
            options = options.with_keyword(keyword, move |siblings, given, _| {
                Ok(Box::new(exact::ExactKeyword::new(keyword, given, siblings)))
            });
        }
        match options.build(&metered) {
            Ok(validator) => Ok(Self { validator, analysis, is_exact }),
            Err(error) => Err(meter::strip_from_message(describe(&error), error.instance())),
        }
    }

    /// Describes up to `limit` of the mismatches that `is_wanted` accepts.
    fn mismatches(
        &self,
        value: &Value,
        limit: usize,
        is_wanted: impl Fn(&ValidationError) -> bool,
    ) -> Vec<String> {
        let Self { validator, analysis, is_exact } = self;
        // Values that need exact numbers are rare, so their validator is not cached.
        if !is_exact && exact::is_needed(value) {
            let exact = Self::new(analysis.clone(), true);
            return exact.map_or_else(|cause| vec![cause], |exact| exact.mismatches(value, limit, is_wanted));
        }
        let bytes = size_of_value(value);
        let allowance = fuel::allowance(bytes);
        let is_valid = if analysis.references.is_empty() && analysis.rough_work(bytes) <= allowance {
            Some(validator.is_valid(value))
        } else {
            self.within(allowance, value, || validator.is_valid(value))
        };
        match is_valid {
            Some(true) => return Vec::new(),
            Some(false) => {}
            None => return vec![TOO_COSTLY.to_owned()],
        }
        // The validator collects every mismatch before it yields one, as it always does within alternatives.
        let each_bytes = MISMATCH_BYTES + analysis.longest_path + work::longest_path(value);
        let describe_all = |errors: &mut dyn Iterator<Item = ValidationError>| {
            errors.filter(&is_wanted).take(limit).map(|error| describe(&error)).collect::<Vec<_>>()
        };
        let first = || {
            self.within(allowance, value, || describe_all(&mut validator.validate(value).err().into_iter()))
        };
        self.within(analysis::MAX_BYTES / each_bytes, value, || {
            describe_all(&mut validator.iter_errors(value))
        })
        .or_else(|| if analysis.has_alternatives { None } else { first() })
        .unwrap_or_else(|| vec!["it is too large to say where; check a part of it".to_owned()])
    }

    fn within<T>(&self, fuel: usize, value: &Value, check: impl FnOnce() -> T) -> Option<T> {
        fuel::within_bounds(fuel, || {
            self.analysis.burn_for(&self.analysis.source, value);
            check()
        })
    }
}

impl Schema {
    /// Compiles JSON Schema, or Studio's list of `{name, type, description, required}`.
    pub fn compile(source: &Value) -> Result<Self, String> {
        Self::compile_with_budget(source, &Cell::new(0))
    }

    /// `used_bytes` is the memory that the other schemas of the same definition use.
    fn compile_with_budget(source: &Value, used_bytes: &Cell<usize>) -> Result<Self, String> {
        let source = Arc::new(match source {
            Value::Null => return Ok(Self::default()),
            Value::Array(fields) => from_field_list(fields)?,
            schema => schema.clone(),
        });
        let analysis = SchemaAnalysis::of(&source, analysis::MAX_BYTES - used_bytes.get());
        // An oversized schema uses up the whole limit, so refusing many costs no more than refusing one.
        used_bytes
            .set(analysis.as_ref().map_or(analysis::MAX_BYTES, |analysis| used_bytes.get() + analysis.bytes));
        let analysis = Arc::new(analysis.ok_or(analysis::TOO_LARGE)?);
        let checker = Checker::new(analysis, exact::is_needed(&source))?;
        Ok(Self(Some(Arc::new((source, Some(checker))))))
    }

    /// A schema that Tenon only passes on, such as an MCP server's. It accepts any value.
    pub fn unchecked(source: Value) -> Self {
        Self(Some(Arc::new((source.into(), None))))
    }

    /// Reads a file of `schemas/`.
    pub fn read_file(report: &Report) -> Self {
        let mut source = report.document().value().clone();
        source.as_object_mut().map(|schema| schema.shift_remove("aliases"));
        Self::read(Some(&source), &report.at(""))
    }

    pub(crate) fn read(source: Option<&Value>, location: &Location) -> Self {
        source.into_iter().for_each(|source| typos::report(source, location));
        let compiled =
            Self::compile_with_budget(source.unwrap_or(&Value::Null), &location.schema_costs().bytes);
        let schema = compiled.unwrap_or_else(|cause| {
            let help = match cause.contains("regex") {
                true => "write a pattern that does not look around or refer back".to_owned(),
                false => format!("write JSON Schema, as in {EXAMPLE}"),
            };
            location.error(format!("this schema is not valid: {cause}"), help);
            Self::default()
        });
        if let Some((source, Some(checker))) = schema.0.as_deref() {
            defaults::report(source, checker, location);
        }
        schema
    }

    /// Whether the schema accepts every value as it is.
    pub fn checks_nothing(&self) -> bool {
        self.0.as_deref().is_none_or(|(_, checker)| checker.is_none())
    }

    /// About how much memory the compiled schema takes.
    pub fn compiled_bytes(&self) -> usize {
        self.0
            .as_deref()
            .and_then(|(_, checker)| checker.as_ref())
            .map_or(0, |checker| checker.analysis.bytes)
    }

    /// The schema as JSON Schema.
    pub fn source(&self) -> &Value {
        static ANYTHING: Value = Value::Bool(true);
        self.0.as_ref().map_or(&ANYTHING, |compiled| &*compiled.0)
    }

    /// Whether the schema's `properties` has this top-level field.
    pub fn declares(&self, field: &str) -> bool {
        self.source().get("properties").is_some_and(|properties| properties.get(field).is_some())
    }

    /// The names in the schema's top-level `properties`.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        let properties = self.source().get("properties").and_then(Value::as_object);
        properties.into_iter().flat_map(Map::keys).map(String::as_str)
    }

    /// Whether the schema lists `properties` without this field, and has no rule for other fields.
    pub fn is_unknown_field(&self, field: &str) -> bool {
        self.source().get("properties").is_some() && !self.mentions(field)
    }

    /// Whether the schema declares this top-level field, or has a rule for undeclared fields.
    pub fn mentions(&self, field: &str) -> bool {
        const OPEN_KEYWORDS: [&str; 6] =
            ["additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf"];
        self.declares(field) || OPEN_KEYWORDS.into_iter().any(|keyword| self.source().get(keyword).is_some())
    }

    /// Whether a caller who follows the schema may give this top-level field.
    pub fn allows_field(&self, field: &str) -> bool {
        let source = self.source();
        let required = source["required"].as_array().into_iter().flatten();
        let is_required = required.take(MAX_REQUIRED_COMPARED).any(|name| name == field);
        let is_closed = source["additionalProperties"] == false && source.get("patternProperties").is_none();
        self.declares(field) || is_required || !(is_closed || self.is_unknown_field(field))
    }

    /// Corrects what a model wrote, where the schema leaves no doubt of what it meant.
    ///
    /// A null field is removed unless the schema allows null. A value of the wrong type is converted to an
    /// allowed type, if the conversion loses nothing. Other mistakes are left for [`Schema::validate`].
    pub fn repair(&self, value: &mut Value) {
        if let Some((source, checker)) = self.0.as_deref() {
            repair::rename_fields(self, value);
            repair::repair(source, checker.as_ref().map(|checker| &*checker.analysis), value);
            repair::drop_conflicting_nulls(self, value);
        }
    }

    /// Fills in the defaults of `value`, then validates it. `what` names the value in the fault.
    pub fn validate(&self, value: &mut Value, what: impl std::fmt::Display) -> Result<(), Fault> {
        let Some((source, Some(checker))) = self.0.as_deref() else { return Ok(()) };
        defaults::fill(source, value);
        let mismatches = checker.mismatches(value, MAX_MISMATCHES_NAMED, |_| true);
        if mismatches.is_empty() {
            return Ok(());
        }
        Err(fault!(InvalidInput, "{what} does not fit its schema: {}", mismatches.join("; ")))
    }

    /// Reports the mistakes in `data` that do not depend on the run's state.
    pub(crate) fn check_fields(&self, data: &ValueTemplate, owner: &str, location: &Location) {
        let Some((source, Some(checker))) = self.0.as_deref() else { return };
        let Some(fields) = data.fields() else { return };
        let properties = source.get("properties").and_then(Value::as_object);
        let is_given = |name: &str| fields.iter().any(|(key, _)| *key == name);
        let absent: Vec<&str> = self.fields().filter(|name| !is_given(name)).collect();
        let is_open = source.get("additionalProperties").is_some_and(|extra| extra != false);
        let mut misspelt = Vec::new();
        for (key, value) in fields
            .iter()
            .filter(|(key, _)| !is_open && properties.is_some_and(|known| !known.contains_key(*key)))
        {
            let message = format!("`{owner}` has no field `{key}`");
            match crate::problem::closest(key, &absent) {
                Some(meant) => {
                    misspelt.push(meant);
                    location.child(key).error(message, suggest(key, &absent));
                }
                None if value.is_some_and(|value| asks_for_approval(key, value)) => {
                    reject_unknown_approval(&location.child(key), key, &[]);
                }
                None => location.child(key).warn(message, "remove it, or add it to the schema"),
            }
        }
        let required =
            source.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        for name in required.filter(|name| !is_given(name) && !misspelt.contains(name)) {
            if source["properties"][name].get("default").is_none() {
                location.error(format!("`{owner}` needs the field `{name}`"), "add it");
            }
        }
        for (key, value) in fields.iter().filter_map(|(key, value)| Some((*key, (*value)?))) {
            let (checking, began) = (&location.schema_costs().checking, Instant::now());
            if checking.get() > MAX_EARLY_CHECKING {
                return;
            }
            let mut alone = json!({ key: value });
            defaults::fill(source, &mut alone);
            let within = crate::problem::child_pointer("", key);
            let concerns_key = |error: &ValidationError| {
                error.instance_path().as_str().starts_with(&within)
                    && error.evaluation_path().as_str().starts_with("/properties")
            };
            for mismatch in checker.mismatches(&alone, 1, concerns_key) {
                location.child(key).error(mismatch, format!("give what the schema of `{owner}` asks for"));
            }
            checking.set(checking.get() + began.elapsed());
        }
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(compiled) => compiled.0.serialize(serializer),
            None => Map::new().serialize(serializer),
        }
    }
}

fn describe(error: &ValidationError) -> String {
    let is_short = error.instance().to_string().len() <= MAX_QUOTED_BYTES;
    let mut message = if is_short { error.to_string() } else { error.masked_with("the value").to_string() };
    let cause = match error.kind() {
        ValidationErrorKind::PropertyNames { error } => error.kind(),
        kind => kind,
    };
    if let ValidationErrorKind::Not { schema } = cause {
        message = meter::strip_from_message(message, schema);
    }
    match error.instance_path().as_str() {
        // The fuel keyword is not in the author's schema, so its path is not shown.
        path if path.is_empty() || path.ends_with(meter::KEYWORD) => message,
        path => format!("at `{}`, {message}", path[1..].replace('/', ".")),
    }
}

fn from_field_list(fields: &[Value]) -> Result<Value, String> {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for field in fields {
        let mut property = field.as_object().cloned().unwrap_or_default();
        let Some(Value::String(name)) = property.shift_remove("name") else {
            return Err("each field of the list needs a `name`".to_owned());
        };
        property.retain(|_, value| !value.is_null());
        property.entry("type").or_insert("string".into());
        if property.shift_remove("required").and_then(|flag| crate::rule::scalar::boolean(&flag))
            == Some(true)
        {
            required.push(name.clone());
        }
        properties.insert(name, property.into());
    }
    Ok(json!({ "type": "object", "properties": properties, "required": required }))
}
