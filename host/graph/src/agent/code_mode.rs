//! `code_mode`, in which a model writes programs that call its tools.

use serde_json::Value;

use super::Located;
use super::controls::given;
use crate::fields::Fields;
use crate::rule::scalar;
use crate::{Language, Location, text_of};

/// An agent without code mode can make about this many calls in one turn.
const DEFAULT_MAX_CALLS: u32 = 1000;
const HIGHEST_MAX_CALLS: u32 = 10_000;
const MAX_PACKAGES: usize = 64;

/// How a model's programs are run.
#[derive(Clone, Debug)]
pub struct CodeModeSettings {
    /// JavaScript or Python.
    pub language: Language,
    /// What a program may import beyond the built-in modules.
    pub packages: Vec<String>,
    /// The most tool calls in one program.
    pub max_calls: u32,
}

impl CodeModeSettings {
    /// The default settings for the language that a value names, or `None` if the value turns code mode off.
    pub fn of_language(value: &Value) -> Result<Option<Self>, String> {
        let language = match (scalar::boolean(value), text_of(value).trim().parse()) {
            (Some(false), _) => return Ok(None),
            (Some(true), _) => Language::Js,
            (None, Ok(language @ (Language::Js | Language::Python))) => language,
            (None, _) => return Err(format!("`code_mode` cannot be `{:.40}`", text_of(value))),
        };
        Ok(Some(Self { language, packages: Vec::new(), max_calls: DEFAULT_MAX_CALLS }))
    }

    fn read(value: &Value, location: &Location) -> Option<Self> {
        let of_language = |value: &Value| {
            let help = "write `true` or `js` for JavaScript, or `python`";
            Self::of_language(value).map_err(|cause| location.error_unless_stored(cause, help)).ok()?
        };
        if !value.is_object() {
            return of_language(value);
        }
        let fields = Fields::of(Some(value), location.clone());
        let language = of_language(fields.get("language").unwrap_or(&true.into()));
        let packages: Vec<_> =
            fields.list("packages").iter().map(|name| text_of(name).trim().to_owned()).collect();
        let max_calls = fields.count("max_calls").unwrap_or(DEFAULT_MAX_CALLS);
        fields.finish();
        if max_calls > HIGHEST_MAX_CALLS {
            fields.error("max_calls", "this is too many calls", format!("allow at most {HIGHEST_MAX_CALLS}"));
        }
        if packages.len() > MAX_PACKAGES {
            fields.error("packages", "these are too many packages", format!("list at most {MAX_PACKAGES}"));
        }
        let settings = Self { packages, max_calls, ..language? };
        if let Some(name) = settings.packages.iter().find(|name| !settings.is_module_name(name)) {
            let help = "write the name as an import does, such as `bs4` for beautifulsoup4";
            fields.error("packages", format!("`{name:.80}` does not name a module"), help);
            return None;
        }
        Some(settings)
    }

    fn is_module_name(&self, name: &str) -> bool {
        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_');
        !name.is_empty() && (self.language == Language::Js || name.split('.').all(is_word))
    }
}

/// The inner `None` turns off the code mode of the agent that a node overrides.
pub(super) fn read(fields: &Fields) -> Option<Located<Option<CodeModeSettings>>> {
    let (value, location) = given(fields, "code_mode")?;
    Some(Located { value: CodeModeSettings::read(value, &location), pointer: location.pointer })
}
