//! `{{path}}` placeholders. Only an author's text is parsed; inserted values are never rescanned.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;
use tenon_base::{Fault, fault};

use crate::{State, size_of_value};

/// Limits rendered text, because a template in a loop can double its own output at each pass.
const MAX_RENDERED_BYTES: usize = 64 << 20;
/// Limits the state that rules read, because a short rule can scan the whole state.
const MAX_READ_BYTES: usize = 1 << 30;
const NOW: &str = "__studio_now";
/// A prompt that has only the date stays the same all day, so a provider can cache it.
const TODAY: &str = "__studio_today";

/// The clock, variables and memory accounting for templates and rules. Each is called only when needed.
pub trait TemplateEnv: Sync {
    /// Milliseconds since the Unix epoch.
    fn now_ms(&self) -> u64;

    /// The text of a stored variable that is not a credential.
    fn variable(&self, name: &str) -> Result<String, Fault>;

    /// Reserves the memory that a template is about to use, or refuses it.
    fn reserve(&self, _bytes: usize) -> Result<(), Fault> {
        Ok(())
    }
}

/// A clock function is an environment with no variables.
impl<Clock: Fn() -> u64 + Sync> TemplateEnv for Clock {
    fn now_ms(&self) -> u64 {
        self()
    }

    fn variable(&self, name: &str) -> Result<String, Fault> {
        Err(fault!(Config, "there is no variable `{name}`"))
    }
}

/// The input of templates and rules, and the warnings that they produce.
pub struct TemplateScope<'a> {
    /// The state that paths are looked up in.
    pub state: &'a State,
    env: &'a dyn TemplateEnv,
    /// The rendered paths that had no value.
    pub missing: Vec<String>,
    /// The warnings from rules.
    pub warnings: Vec<String>,
    bytes_read: usize,
}

impl<'a> TemplateScope<'a> {
    /// A scope with no warnings and no missing paths.
    pub fn new(state: &'a State, env: &'a dyn TemplateEnv) -> Self {
        Self { state, env, missing: Vec::new(), warnings: Vec::new(), bytes_read: 0 }
    }

    /// Counts the bytes that a rule reads, and fails once the total passes the limit.
    pub(crate) fn count_read(&mut self, bytes: usize) -> Result<(), Fault> {
        self.bytes_read = self.bytes_read.saturating_add(bytes);
        if self.bytes_read <= MAX_READ_BYTES {
            return Ok(());
        }
        let message = "the rules would go through more than 1 GB of state; use fewer, or test smaller values";
        Err(fault!(OutputLimit, message))
    }

    /// The value at `path`; if there is none, the path is noted as missing.
    pub fn read(&mut self, path: &str) -> Option<Cow<'a, Value>> {
        if path == NOW || path == TODAY {
            let format = if path == NOW { "%Y-%m-%dT%H:%M:%S%:z" } else { "%Y-%m-%d" };
            let now = self.now().to_zoned_datetime(self.time_zone());
            return Some(Cow::Owned(now.strftime(format).to_string().into()));
        }
        let value = self.state.get(path);
        if value.is_none() {
            self.missing.push(path.to_owned());
        }
        value
    }

    pub(crate) fn now(&self) -> Timestamp {
        Timestamp::from_millisecond(self.env.now_ms().cast_signed()).unwrap_or_default()
    }

    pub(crate) fn time_zone(&self) -> TimeZone {
        let name = self.state.get("__studio_timezone");
        name.and_then(|name| TimeZone::get(name.as_str()?).ok()).unwrap_or(TimeZone::UTC)
    }
}

/// Text with placeholders.
#[derive(Clone, Debug, PartialEq)]
pub struct Template(Vec<TemplatePart>);

#[derive(Clone, Debug, PartialEq)]
enum TemplatePart {
    Text(String),
    Path(String),
}

impl Template {
    /// Parses `text`. Anything that is not a valid placeholder stays literal.
    pub fn parse(text: &str) -> Self {
        Self::parse_only(text, |_| true)
    }

    /// Like [`Template::parse`], but a placeholder stays literal unless `is_wanted` accepts its path.
    pub(crate) fn parse_only(text: &str, is_wanted: fn(&str) -> bool) -> Self {
        let mut parts = Vec::new();
        let (mut taken, mut searched) = (0, 0);
        while let Some(open) = text[searched..].find("{{").map(|found| searched + found) {
            searched = open + 1;
            let inside = text[open + 2..].trim_start();
            let (path, after) = inside.split_at(inside.find(|c| !is_path_char(c)).unwrap_or(inside.len()));
            if let Some(rest) =
                after.trim_start().strip_prefix("}}").filter(|_| !path.is_empty() && is_wanted(path))
            {
                parts.extend([
                    TemplatePart::Text(text[taken..open].to_owned()),
                    TemplatePart::Path(path.to_owned()),
                ]);
                taken = text.len() - rest.len();
                searched = taken;
            }
        }
        parts.push(TemplatePart::Text(text[taken..].to_owned()));
        parts.retain(|part| !matches!(part, TemplatePart::Text(text) if text.is_empty()));
        Self(parts)
    }

    /// The text with each placeholder filled in. A missing value renders blank.
    pub fn render(&self, scope: &mut TemplateScope) -> Result<String, Fault> {
        self.render_with(scope, |_, _| None)
    }

    /// Renders text that identifies something, and so must not have a gap where a value is missing.
    pub fn render_whole(&self, scope: &mut TemplateScope) -> Result<String, Fault> {
        let text = self.render(scope)?;
        scope.missing.pop().map_or(Ok(text), |path| {
            Err(fault!(InvalidInput, "there is nothing at `{path}`"; "an event's name and key need all their values"))
        })
    }

    /// Like [`Template::render`], but `shorten` may give other text for a path's value.
    pub fn render_with(
        &self,
        scope: &mut TemplateScope,
        shorten: impl Fn(&str, &Value) -> Option<String>,
    ) -> Result<String, Fault> {
        let mut rendered = String::new();
        for part in &self.0 {
            let value;
            let text = match part {
                TemplatePart::Text(text) => Cow::Borrowed(text.as_str()),
                TemplatePart::Path(path) => {
                    value = lookup(path, scope)?.unwrap_or_default();
                    shorten(path, &value).map_or_else(|| text_of(&value), Cow::Owned)
                }
            };
            check_text_size(rendered.len() + text.len())?;
            scope.env.reserve(text.len())?;
            rendered += &text;
        }
        Ok(rendered)
    }

    /// The path, if the template is one placeholder and nothing else.
    pub fn single_path(&self) -> Option<&str> {
        if let [TemplatePart::Path(path)] = &self.0[..] { Some(path) } else { None }
    }
}

/// Refuses to build a text of more than 64 MB.
pub fn check_text_size(bytes: usize) -> Result<(), Fault> {
    if bytes <= MAX_RENDERED_BYTES {
        return Ok(());
    }
    Err(fault!(OutputLimit, "a text would be longer than 64 MB"; "insert less of the state"))
}

pub(crate) fn is_path_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-' | '*') || !(c.is_ascii() || c.is_whitespace())
}

fn lookup<'a>(path: &str, scope: &mut TemplateScope<'a>) -> Result<Option<Cow<'a, Value>>, Fault> {
    match path.strip_prefix("var.") {
        Some(name) if name.starts_with(|c: char| c.is_ascii_uppercase()) => {
            Ok(Some(Cow::Owned(scope.env.variable(name)?.into())))
        }
        _ => Ok(scope.read(path)),
    }
}

/// A value as a template shows it: text as it is, null as nothing, and the rest as JSON.
pub fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        Value::Number(number) => crate::number::text_of_number(number).into(),
        other => other.to_string().into(),
    }
}

/// A JSON value whose strings are templates. A lone placeholder keeps its value's type.
#[derive(Clone, Debug)]
pub struct ValueTemplate(Shape);

#[derive(Clone, Debug)]
enum Shape {
    Fixed(Value),
    Path(String),
    Text(Template),
    List(Vec<Shape>),
    Object(Vec<(String, Shape)>),
}

impl ValueTemplate {
    /// Parses every string in `value`.
    pub fn parse(value: &Value) -> Self {
        Self(Shape::of(value))
    }

    pub(crate) fn fixed(value: Value) -> Self {
        Self(Shape::Fixed(value))
    }

    pub(crate) fn is_fixed(&self) -> bool {
        self.0.fixed().is_some()
    }

    /// Like [`ValueTemplate::parse`], and a top-level `$path` means `{{path}}`, as in Studio's tool nodes.
    pub fn parse_parameters<'a>(parameters: impl Iterator<Item = (&'a String, &'a Value)>) -> Self {
        let is_path = |path: &&str| {
            path.starts_with(|c: char| c.is_alphabetic() || c == '_') && path.chars().all(is_path_char)
        };
        let shape =
            |value: &Value| match value.as_str().and_then(|text| text.strip_prefix('$')).filter(is_path) {
                Some(path) => Shape::Path(path.to_owned()),
                None => Shape::of(value),
            };
        Self(Shape::Object(parameters.map(|(key, value)| (key.clone(), shape(value))).collect()))
    }

    /// Renders the value. A field whose only placeholder is missing is left out, so that its default applies.
    pub fn render(&self, scope: &mut TemplateScope) -> Result<Value, Fault> {
        Ok(self.0.render(scope, &mut 0)?.unwrap_or_default())
    }

    /// The top-level fields, each with its value if that is constant. Returns `None` if the field names are
    /// not known before rendering.
    pub fn fields(&self) -> Option<Vec<(&str, Option<&Value>)>> {
        Some(match &self.0 {
            Shape::Fixed(Value::Object(object)) => {
                object.iter().map(|(key, value)| (&**key, Some(value))).collect()
            }
            Shape::Object(fields) => fields.iter().map(|(key, shape)| (&**key, shape.fixed())).collect(),
            _ => return None,
        })
    }
}

impl Shape {
    fn of(value: &Value) -> Self {
        let shape = match value {
            Value::String(text) => match Template::parse(text) {
                Template(parts) if parts.iter().all(|part| matches!(part, TemplatePart::Text(_))) => None,
                template => Some(match template.single_path() {
                    Some(path) => Self::Path(path.to_owned()),
                    None => Self::Text(template),
                }),
            },
            Value::Array(list) => {
                let items: Vec<_> = list.iter().map(Self::of).collect();
                items.iter().any(|item| item.fixed().is_none()).then_some(Self::List(items))
            }
            Value::Object(object) => {
                let fields: Vec<_> =
                    object.iter().map(|(key, value)| (key.clone(), Self::of(value))).collect();
                fields.iter().any(|(_, field)| field.fixed().is_none()).then_some(Self::Object(fields))
            }
            _ => None,
        };
        shape.unwrap_or_else(|| Self::Fixed(value.clone()))
    }

    fn fixed(&self) -> Option<&Value> {
        if let Self::Fixed(value) = self { Some(value) } else { None }
    }

    /// `inserted` counts bytes, since a short list of placeholders can multiply a large value.
    fn render(&self, scope: &mut TemplateScope, inserted: &mut usize) -> Result<Option<Value>, Fault> {
        let env = scope.env;
        let mut count = |bytes: usize| {
            *inserted += bytes;
            if *inserted > crate::MAX_GROWTH_BYTES {
                let message = "the placeholders would insert more than 512 MB; insert less of the state";
                return Err(fault!(OutputLimit, message));
            }
            Ok(bytes)
        };
        Ok(Some(match self {
            Self::Fixed(value) => env.reserve(size_of_value(value)).map(|()| value.clone())?,
            Self::Path(path) => {
                let Some(value) = lookup(path, scope)? else { return Ok(None) };
                env.reserve(count(size_of_value(&value))?)?;
                value.into_owned()
            }
            Self::Text(template) => {
                let text = template.render(scope)?;
                count(text.len())?;
                text.into()
            }
            Self::List(items) => items
                .iter()
                .map(|item| Ok(item.render(scope, inserted)?.unwrap_or_default()))
                .collect::<Result<_, Fault>>()?,
            Self::Object(fields) => fields
                .iter()
                .filter_map(|(key, field)| {
                    Some(field.render(scope, inserted).transpose()?.map(|value| (key.clone(), value)))
                })
                .collect::<Result<_, _>>()?,
        }))
    }
}
