//! Model settings that apply to every provider. Their JSON forms are stored formats.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::fields::Fields;
use crate::rule::scalar;
use crate::{Location, text_of};

/// Each fallback may wait through all its retries, so a longer list would hold a run for too long.
const MAX_FALLBACKS: usize = 8;

/// A setting with its location in its file.
#[derive(Clone, Debug)]
pub struct Located<T> {
    /// The setting's value.
    pub value: T,
    /// The JSON pointer to the setting.
    pub pointer: String,
}

/// A model to try when the previous model fails.
#[derive(Clone, Debug)]
pub struct Fallback {
    /// The provider's name.
    pub provider: String,
    /// The model's name.
    pub model: String,
    /// The JSON pointer to this entry in its file.
    pub pointer: String,
}

/// How much a model thinks before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reasoning {
    /// No reasoning, or the least that the model allows.
    None,
    /// Brief reasoning.
    Low,
    /// Moderate reasoning.
    Medium,
    /// Long reasoning.
    High,
}

impl Reasoning {
    /// Every level, from the least to the most.
    pub const ALL: [Self; 4] = [Self::None, Self::Low, Self::Medium, Self::High];

    /// The level as users and providers spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }

    /// The level that a value names, in any case. `no`, `off` and `false` mean `none`.
    pub fn from_value(value: &Value) -> Option<Self> {
        let named =
            Self::ALL.into_iter().find(|level| text_of(value).trim().eq_ignore_ascii_case(level.name()));
        named.or((scalar::boolean(value) == Some(false)).then_some(Self::None))
    }
}

/// Whether a model must call a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// The model must answer without a tool.
    None,
    /// The model must call at least one tool.
    Required,
    /// The model must call the tool with this name.
    Tool(String),
}

impl ToolChoice {
    /// Whether the model must call a tool.
    pub fn is_forced(&self) -> bool {
        matches!(self, Self::Required | Self::Tool(_))
    }

    /// Whether this choice allows a reply that calls the named tools.
    pub fn allows<'a>(&self, mut called: impl Iterator<Item = &'a str>) -> bool {
        match self {
            Self::Auto => true,
            Self::None => called.next().is_none(),
            Self::Required => called.next().is_some(),
            Self::Tool(name) => called.next() == Some(name.as_str()) && called.all(|other| other == name),
        }
    }
}

/// A field's value and location, unless it is unset or blank. Studio's editor saves a blank field as `""`.
///
/// Earlier releases ignored these fields, so a mistake in one does not stop a stored definition.
pub(super) fn given<'a>(fields: &Fields<'a>, key: &'static str) -> Option<(&'a Value, Location<'a>)> {
    Some((fields.get(key).filter(|value| *value != "")?, fields.location.child(key)))
}

pub(super) fn reasoning(fields: &Fields) -> Option<Reasoning> {
    let (value, location) = given(fields, "reasoning")?;
    let level = Reasoning::from_value(value);
    if level.is_none() {
        location.error_unless_stored(
            format!("`reasoning` cannot be `{:.40}`", text_of(value)),
            "write `none`, `low`, `medium` or `high`, and put a provider's own levels in `provider_options`",
        );
    }
    level
}

pub(super) fn tool_choice(fields: &Fields) -> Option<Located<ToolChoice>> {
    let (value, location) = given(fields, "tool_choice")?;
    let value = match value.as_str().map(str::trim) {
        Some("auto") => ToolChoice::Auto,
        Some("none") => ToolChoice::None,
        Some("required") => ToolChoice::Required,
        Some(name) => ToolChoice::Tool(name.to_owned()),
        None => {
            let help = "write `auto`, `none`, `required`, or the name of a tool";
            location.error_unless_stored("`tool_choice` must be text", help);
            return None;
        }
    };
    Some(Located { value, pointer: location.pointer })
}

pub(super) fn provider_options(fields: &Fields) -> Option<Located<Map<String, Value>>> {
    let (value, location) = given(fields, "provider_options")?;
    let value = match value {
        Value::Object(options) => options.clone(),
        // PHP writes an empty object as `[]`.
        Value::Array(list) if list.is_empty() => Map::new(),
        _ => {
            let help = "write fields of the provider's request, as in `{seed: 7}`";
            location.error_unless_stored("`provider_options` must be an object", help);
            return None;
        }
    };
    Some(Located { value, pointer: location.pointer })
}

/// A single name counts as a list with one entry.
pub(super) fn fallback(fields: &Fields) -> Option<Vec<Fallback>> {
    let (value, location) = given(fields, "fallback")?;
    let read = |value: &Value, location: Location| {
        let parts = value.as_str().and_then(|name| name.split_once('/'));
        match parts.map(|(provider, model)| (provider.trim(), model.trim())) {
            Some((provider, model)) if !provider.is_empty() && !model.is_empty() => Some(Fallback {
                provider: provider.to_owned(),
                model: model.to_owned(),
                pointer: location.pointer,
            }),
            _ => {
                let message = format!("`{:.80}` does not name a provider and a model", text_of(value));
                location.error_unless_stored(message, "write PROVIDER/MODEL, as in `ollama/llama3.2`");
                None
            }
        }
    };
    match value {
        Value::Array(list) if list.len() > MAX_FALLBACKS => {
            location
                .error_unless_stored("this is too many fallbacks", format!("list at most {MAX_FALLBACKS}"));
            None
        }
        Value::Array(list) => Some(
            list.iter().enumerate().filter_map(|(index, name)| read(name, location.child(index))).collect(),
        ),
        name => Some(read(name, location).into_iter().collect()),
    }
}
