//! The rules of `condition`, `switch` and `loop` nodes. A rule compares values and computes nothing.

pub(crate) mod decimal;
pub(crate) mod scalar;

use std::borrow::Cow;
use std::cmp::Ordering;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;
use tenon_base::{Fault, fault};

use crate::fields::Fields;
use crate::{Report, Template, TemplateScope, abridged, size_of_value, text_of};

const MAX_QUOTED_CHARS: usize = 80;

/// One or more rules, combined with `all` or `any`.
#[derive(Clone, Debug)]
pub struct Condition {
    rules: Vec<Rule>,
    any: bool,
}

/// A test of one value in the state.
#[derive(Clone, Debug)]
struct Rule {
    path: String,
    operator: Operator,
    value: Value,
    value_type: ValueType,
    strict: bool,
}

#[derive(Clone, Copy, Debug)]
enum Operator {
    Empty(bool),
    Null(bool),
    Is(bool),
    Equals(bool),
    Contains,
    Order(fn(Ordering) -> bool),
}

const OPERATORS: &[(&str, Operator)] = &[
    ("not_empty", Operator::Empty(false)),
    ("empty", Operator::Empty(true)),
    ("is_empty", Operator::Empty(true)),
    ("is_null", Operator::Null(true)),
    ("is_not_null", Operator::Null(false)),
    ("is_true", Operator::Is(true)),
    ("is_false", Operator::Is(false)),
    ("equals", Operator::Equals(true)),
    ("not_equals", Operator::Equals(false)),
    ("contains", Operator::Contains),
    ("gt", Operator::Order(Ordering::is_gt)),
    ("gte", Operator::Order(Ordering::is_ge)),
    ("lt", Operator::Order(Ordering::is_lt)),
    ("lte", Operator::Order(Ordering::is_le)),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum ValueType {
    Auto,
    String,
    Number,
    Boolean,
    Null,
    Date,
}

const VALUE_TYPES: &[(&str, ValueType)] = &[
    ("auto", ValueType::Auto),
    ("string", ValueType::String),
    ("number", ValueType::Number),
    ("boolean", ValueType::Boolean),
    ("null", ValueType::Null),
    ("date", ValueType::Date),
];

impl Condition {
    /// Reads a document that holds the `data` of a `condition` node.
    pub fn read(report: &Report) -> Self {
        Self::from_fields(&Fields::root(report))
    }

    pub(crate) fn from_fields(fields: &Fields) -> Self {
        let any = fields.choice("logic", &[("all", false), ("any", true)]);
        let listed = fields.objects("rules");
        if listed.is_empty() {
            return Self { rules: vec![Rule::read(fields)], any };
        }
        fields.ignore(&["state_key", "operator", "value", "value_type", "strict"]);
        let rules = listed.iter().map(Rule::read).collect();
        for rule in &listed {
            rule.ignore(&["id"]);
            rule.finish();
        }
        Self { rules, any }
    }

    /// A condition that is always false.
    pub(crate) fn never() -> Self {
        Self { rules: Vec::new(), any: true }
    }

    /// Whether all the rules hold or, with `logic: any`, at least one does. Evaluation short-circuits.
    pub fn holds(&self, scope: &mut TemplateScope) -> Result<bool, Fault> {
        for rule in &self.rules {
            if rule.holds(scope)? == self.any {
                return Ok(self.any);
            }
        }
        Ok(!self.any)
    }
}

impl Rule {
    fn read(fields: &Fields) -> Self {
        let mut rule = Self {
            path: fields.path("state_key").unwrap_or_else(|| "input".to_owned()),
            operator: fields.choice("operator", OPERATORS),
            value: fields.get("value").cloned().unwrap_or_default(),
            value_type: fields.choice("value_type", VALUE_TYPES),
            strict: fields.flag("strict").unwrap_or(false),
        };
        if rule.value.is_f64()
            && (rule.value_type == ValueType::String || matches!(rule.operator, Operator::Contains))
        {
            rule.value = fields.text("value").into();
        }
        let location = fields.location.child("value");
        if fields.name("operator").is_none() && !rule.value.is_null() && rule.value != "" {
            location.error(
                "this rule has a `value`, but no `operator` to compare with",
                "add `operator: equals`",
            );
        } else if rule.value.as_str().is_some_and(|text| Template::parse(text).single_path().is_some()) {
            location
                .warn("a rule's `value` is compared as written", "compare two state values in a custom node");
        } else if let Some(wanted) = rule.expected_type() {
            location.error(
                format!("this rule compares with {}, which is not {wanted}", rule.value),
                "change `value` or `value_type`",
            );
        }
        rule
    }

    /// The type that the rule's `value` should have, if it has a type that can never be compared.
    fn expected_type(&self) -> Option<&'static str> {
        let value = &self.value;
        match (self.operator, self.value_type) {
            (Operator::Equals(_) | Operator::Order(_), ValueType::Date) => {
                scalar::instant(value, &TimeZone::UTC, Timestamp::default)
                    .is_none()
                    .then_some("a date like 2025-03-31")
            }
            (Operator::Order(_), _) | (Operator::Equals(_), ValueType::Number) => {
                scalar::number(value).is_none().then_some("a number")
            }
            (Operator::Equals(_), ValueType::Boolean) => {
                scalar::boolean(value).is_none().then_some("true or false")
            }
            _ => None,
        }
    }

    /// Estimates how many bytes are read to find `left` and test it.
    fn work(&self, left: &Value, is_copied: bool) -> usize {
        match (self.operator, left) {
            (Operator::Contains, Value::Array(list)) => {
                size_of_value(left).saturating_add(list.len().saturating_mul(size_of_value(&self.value)))
            }
            (Operator::Empty(_) | Operator::Null(_), _) | (Operator::Contains, Value::Object(_))
                if !is_copied =>
            {
                0
            }
            _ => size_of_value(left),
        }
    }

    fn holds(&self, scope: &mut TemplateScope) -> Result<bool, Fault> {
        let found = scope.state.get(&self.path).unwrap_or_default();
        let left = &*found;
        scope.count_read(self.work(left, matches!(found, Cow::Owned(_))))?;
        Ok(match self.operator {
            Operator::Empty(wanted) => is_empty(left) == wanted,
            Operator::Null(wanted) => left.is_null() == wanted,
            Operator::Is(wanted) => scalar::boolean(left) == Some(wanted),
            Operator::Equals(wanted) => self.equals(left, scope) == wanted,
            Operator::Order(test) => match self.order(left, scope) {
                Some(order) => test(order),
                None => self.report_unordered(left, scope).map(|()| false)?,
            },
            Operator::Contains => match left {
                Value::Array(list) => list.iter().any(|item| self.equals(item, scope)),
                Value::Object(object) => object.contains_key(&*text_of(&self.value)),
                Value::Null => false,
                scalar => text_of(scalar).contains(&*text_of(&self.value)),
            },
        })
    }

    /// Handles a value that cannot be ordered. A value with digits, such as `1,200.00`, is a fault, because
    /// `false` could be the wrong answer. Any other value only causes a warning.
    fn report_unordered(&self, left: &Value, scope: &mut TemplateScope) -> Result<(), Fault> {
        let (wanted, example) = match self.value_type {
            ValueType::Date => ("date", "2025-03-31"),
            _ => ("number", "1200.50"),
        };
        let found = match left {
            Value::Null => "nothing".to_owned(),
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "an object".to_owned(),
            Value::String(text) => Value::from(abridged(text, MAX_QUOTED_CHARS)).to_string(),
            scalar => abridged(&scalar.to_string(), MAX_QUOTED_CHARS).into_owned(),
        };
        let cause = format!("a rule needs a {wanted} at `{}`, and found {found}", self.path);
        if left.is_number() || left.as_str().is_some_and(|text| text.contains(char::is_numeric)) {
            return Err(fault!(InvalidInput, "{cause}"; "write it as a plain {wanted}, such as {example}"));
        }
        scope.warnings.push(format!("{cause}, so the rule is false"));
        Ok(())
    }

    fn order(&self, left: &Value, scope: &TemplateScope) -> Option<Ordering> {
        if self.value_type != ValueType::Date {
            return Some(scalar::number(left)?.compare(scalar::number(&self.value)?));
        }
        let zone = scope.time_zone();
        let instant = |value| scalar::instant(value, &zone, || scope.now());
        Some(instant(left)?.cmp(&instant(&self.value)?))
    }

    fn equals(&self, left: &Value, scope: &TemplateScope) -> bool {
        match self.value_type {
            ValueType::Date => self.order(left, scope) == Some(Ordering::Equal),
            declared => equals(left, &self.value, declared, self.strict),
        }
    }
}

fn equals(left: &Value, right: &Value, declared: ValueType, strict: bool) -> bool {
    if declared == ValueType::Auto && left.is_string() && left == right {
        return true;
    }
    let items_equal = |left, right| equals(left, right, ValueType::Auto, strict);
    match (if declared == ValueType::Auto { inferred_type(right) } else { declared }, left, right) {
        (ValueType::Null, ..) => left.is_null(),
        (ValueType::Boolean, ..) => {
            (!strict || left.is_boolean())
                && scalar::boolean(left).is_some_and(|flag| scalar::boolean(right) == Some(flag))
        }
        (ValueType::Number, ..) => {
            let both = scalar::number(left).zip(scalar::number(right));
            (!strict || left.is_number()) && both.is_some_and(|(left, right)| left.compare(right).is_eq())
        }
        (ValueType::String, Value::Null | Value::Array(_) | Value::Object(_), _) => false,
        (ValueType::String, ..) => (!strict || left.is_string()) && text_of(left) == text_of(right),
        (_, Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| items_equal(left, right))
        }
        (_, Value::Object(left), Value::Object(right)) => {
            left.len() == right.len()
                && left.iter().all(|(key, left)| right.get(key).is_some_and(|right| items_equal(left, right)))
        }
        _ => false,
    }
}

fn inferred_type(value: &Value) -> ValueType {
    match value {
        Value::Array(_) | Value::Object(_) => ValueType::Auto,
        Value::Null => ValueType::Null,
        Value::Bool(_) => ValueType::Boolean,
        // Text with a leading zero is an identifier, such as a postcode, and not a quantity.
        Value::String(text) if matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) => ValueType::String,
        _ if scalar::number(value).is_some() => ValueType::Number,
        _ => match text_of(value).trim().to_lowercase().as_str() {
            "null" => ValueType::Null,
            "true" | "false" => ValueType::Boolean,
            _ => ValueType::String,
        },
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(_) => scalar::number(value).is_some_and(|number| number.is_zero()),
        Value::String(text) => text.is_empty(),
        Value::Array(list) => list.is_empty(),
        Value::Object(object) => object.is_empty(),
    }
}
