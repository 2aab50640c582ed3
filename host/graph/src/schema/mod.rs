//! JSON Schemas for inputs and node settings.

mod defaults;
mod exact;
mod fuel;
mod meter;
mod repair;
mod slips;
mod survey;
mod targets;
mod work;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use self::survey::Survey;
use crate::fields::{asks_for_approval, refuse_idle_approval};
use crate::{Fault, FaultKind, Location, Report, ValueTemplate, size_of_value, suggest};

const MAX_MISMATCHES_NAMED: usize = 5;
/// Each of very many names may be looked for in this list.
const MAX_REQUIRED_COMPARED: usize = 256;
const MAX_QUOTED_BYTES: usize = 80;
const MISMATCH_BYTES: usize = 256;
/// For each pattern, on each thread that matches it.
const PATTERN_CACHE_BYTES: usize = 256 << 10;
/// After this, a definition's fields are checked only as its nodes run.
const MAX_EARLY_CHECKING: Duration = Duration::from_secs(1);
const TOO_COSTLY: &str = "checking it would take too long, since the schema's references, alternatives or \
    patterns lead too many ways to try, or too far; simplify the schema";
const EXAMPLE: &str = "`{type: object, properties: {id: {type: string}}, required: [id]}`";

/// A compiled schema. The default accepts anything.
#[derive(Clone, Debug, Default)]
pub struct Schema(Option<Arc<(Arc<Value>, Option<Checker>)>>);

/// What schemas have cost one document so far.
#[derive(Default)]
pub(crate) struct SchemaCosts {
    bytes: Cell<usize>,
    checking: Cell<Duration>,
}

#[derive(Debug)]
struct Checker {
    validator: Validator,
    survey: Arc<Survey>,
    /// Whether it compares numbers by all their digits.
    is_exact: bool,
}

impl Checker {
    fn new(survey: Arc<Survey>, is_exact: bool) -> Result<Self, String> {
        let mut metered = Value::clone(&survey.source);
        if meter::insert(&mut metered, &survey) {
            meter::check_links(&metered)?;
        }
        // Among parts with ids of their own, each reference may have its target compiled anew.
        let most = if survey.has_inner_ids { 4 * survey::MAX_BYTES / survey.bytes } else { usize::MAX };
        let (compiled, surveyed) = (AtomicUsize::new(0), survey.clone());
        // Patterns run in the host on strangers' schemas, so they must take linear time.
        let mut options = jsonschema::options()
            .with_pattern_options(PatternOptions::regex().dfa_size_limit(PATTERN_CACHE_BYTES))
            .with_keyword(meter::KEYWORD, move |_, reference, _| {
                if compiled.fetch_add(1, Ordering::Relaxed) >= most {
                    return Err(ValidationError::custom(
                        "it has too many references among parts with an `$id`",
                    ));
                }
                let reference = reference.as_str().map(str::to_owned);
                Ok(Box::new(fuel::Burner { survey: surveyed.clone(), reference }))
            });
        for keyword in exact::KEYWORDS.into_iter().filter(|_| is_exact) {
            options = options.with_keyword(keyword, move |beside, given, _| {
                Ok(Box::new(exact::Exact::new(keyword, given, beside)))
            });
        }
        match options.build(&metered) {
            Ok(validator) => Ok(Self { validator, survey, is_exact }),
            Err(error) => Err(meter::hide(describe(&error), error.instance())),
        }
    }

    /// Up to `limit` of the mismatches that `is_wanted` keeps, in words.
    fn mismatches(
        &self,
        value: &Value,
        limit: usize,
        is_wanted: impl Fn(&ValidationError) -> bool,
    ) -> Vec<String> {
        let Self { validator, survey, is_exact } = self;
        // Such values are rare, so their validator is not kept, and takes no memory beside this one.
        if !is_exact && exact::is_needed(value) {
            let exact = Self::new(survey.clone(), true);
            return exact.map_or_else(|cause| vec![cause], |exact| exact.mismatches(value, limit, is_wanted));
        }
        let bytes = size_of_value(value);
        let allowance = fuel::allowance(bytes);
        let is_valid = if survey.references.is_empty() && survey.rough_work(bytes) <= allowance {
            Some(validator.is_valid(value))
        } else {
            self.within(allowance, value, || validator.is_valid(value))
        };
        match is_valid {
            Some(true) => return Vec::new(),
            Some(false) => {}
            None => return vec![TOO_COSTLY.to_owned()],
        }
        // The validator gathers every mismatch before it gives the first, as it does within alternatives.
        let each_bytes = MISMATCH_BYTES + survey.longest_path + work::longest_path(value);
        let word = |errors: &mut dyn Iterator<Item = ValidationError>| {
            errors.filter(&is_wanted).take(limit).map(|error| describe(&error)).collect::<Vec<_>>()
        };
        let first =
            || self.within(allowance, value, || word(&mut validator.validate(value).err().into_iter()));
        self.within(survey::MAX_BYTES / each_bytes, value, || word(&mut validator.iter_errors(value)))
            .or_else(|| if survey.has_alternatives { None } else { first() })
            .unwrap_or_else(|| vec!["it is too large to say where; check a part of it".to_owned()])
    }

    fn within<T>(&self, fuel: usize, value: &Value, check: impl FnOnce() -> T) -> Option<T> {
        fuel::within_bounds(fuel, || {
            self.survey.burn_for(&self.survey.source, value);
            check()
        })
    }
}

impl Schema {
    /// Compiles JSON Schema, or Studio's list of `{name, type, description, required}`.
    pub fn compile(source: &Value) -> Result<Self, String> {
        Self::compile_beside(source, &Cell::new(0))
    }

    /// `taken` is the memory that the other schemas of its definition take.
    fn compile_beside(source: &Value, taken: &Cell<usize>) -> Result<Self, String> {
        let source = Arc::new(match source {
            Value::Null => return Ok(Self::default()),
            Value::Array(fields) => from_field_list(fields)?,
            schema => schema.clone(),
        });
        let survey = Survey::of(&source, survey::MAX_BYTES - taken.get());
        // One that is too large leaves no room, so that many such cost no more to refuse than one.
        taken.set(survey.as_ref().map_or(survey::MAX_BYTES, |survey| taken.get() + survey.bytes));
        let survey = Arc::new(survey.ok_or(survey::TOO_LARGE)?);
        let checker = Checker::new(survey, exact::is_needed(&source))?;
        Ok(Self(Some(Arc::new((source, Some(checker))))))
    }

    /// A schema that is only passed on, and accepts anything here.
    pub fn unchecked(source: Value) -> Self {
        Self(Some(Arc::new((source.into(), None))))
    }

    /// Reads a file of `schemas/`.
    pub fn read_file(report: &Report) -> Self {
        let mut source = report.document().value().clone();
        source.as_object_mut().map(|schema| schema.shift_remove("aliases"));
        Self::read(Some(&source), &report.at(""))
    }

    pub(crate) fn read(source: Option<&Value>, spot: &Location) -> Self {
        source.into_iter().for_each(|source| slips::report(source, spot));
        let compiled = Self::compile_beside(source.unwrap_or(&Value::Null), &spot.schema_costs().bytes);
        let schema = compiled.unwrap_or_else(|cause| {
            let help = match cause.contains("regex") {
                true => "write a pattern that does not look around or refer back".to_owned(),
                false => format!("write JSON Schema, as in {EXAMPLE}"),
            };
            spot.error(format!("this schema is not valid: {cause}"), help);
            Self::default()
        });
        if let Some((source, Some(checker))) = schema.0.as_deref() {
            defaults::report(source, checker, spot);
        }
        schema
    }

    /// The schema as JSON Schema.
    pub fn source(&self) -> &Value {
        static ANYTHING: Value = Value::Bool(true);
        self.0.as_ref().map_or(&ANYTHING, |compiled| &*compiled.0)
    }

    /// Whether it names this top-level field.
    pub fn declares(&self, field: &str) -> bool {
        self.source().get("properties").is_some_and(|properties| properties.get(field).is_some())
    }

    /// The top-level fields that it names.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        let properties = self.source().get("properties").and_then(Value::as_object);
        properties.into_iter().flat_map(Map::keys).map(String::as_str)
    }

    /// Whether it lists its fields, this is none of them, and it says nothing of further ones.
    pub fn is_unknown_field(&self, field: &str) -> bool {
        self.source().get("properties").is_some() && !self.mentions(field)
    }

    /// Whether it names this top-level field, or says anything of those that it does not name.
    pub fn mentions(&self, field: &str) -> bool {
        const OPENINGS: [&str; 6] =
            ["additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf"];
        self.declares(field) || OPENINGS.into_iter().any(|keyword| self.source().get(keyword).is_some())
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
    /// A null field is removed unless it may be null. A value that may not have its type is read as
    /// one that it may have, if that loses nothing. Whatever else is wrong is left for [`Schema::validate`].
    pub fn repair(&self, value: &mut Value) {
        if let Some((source, checker)) = self.0.as_deref() {
            repair::respell_fields(self, value);
            repair::repair(source, checker.as_ref().map(|checker| &*checker.survey), value);
            repair::drop_conflicting_nulls(self, value);
        }
    }

    /// Fills in the defaults of `value`, then checks it. `what` names it in the fault.
    pub fn validate(&self, value: &mut Value, what: impl std::fmt::Display) -> Result<(), Fault> {
        let Some((source, Some(checker))) = self.0.as_deref() else { return Ok(()) };
        defaults::fill(source, value);
        let mismatches = checker.mismatches(value, MAX_MISMATCHES_NAMED, |_| true);
        if mismatches.is_empty() {
            return Ok(());
        }
        Err(Fault::new(
            FaultKind::InvalidInput,
            format!("{what} does not fit its schema: {}", mismatches.join("; ")),
        ))
    }

    /// Reports what is wrong with the fields of `data` whatever the state holds.
    pub(crate) fn check_fields(&self, data: &ValueTemplate, owner: &str, spot: &Location) {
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
                    spot.child(key).error(message, suggest(key, &absent));
                }
                None if value.is_some_and(|value| asks_for_approval(key, value)) => {
                    refuse_idle_approval(&spot.child(key), key, &[]);
                }
                None => spot.child(key).warn(message, "remove it, or add it to the schema"),
            }
        }
        let required =
            source.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        for name in required.filter(|name| !is_given(name) && !misspelt.contains(name)) {
            if source["properties"][name].get("default").is_none() {
                spot.error(format!("`{owner}` needs the field `{name}`"), "add it");
            }
        }
        for (key, value) in fields.iter().filter_map(|(key, value)| Some((*key, (*value)?))) {
            let (checking, began) = (&spot.schema_costs().checking, Instant::now());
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
                spot.child(key).error(mismatch, format!("give what the schema of `{owner}` asks for"));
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
        message = meter::hide(message, schema);
    }
    match error.instance_path().as_str() {
        // The author wrote no such place.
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
