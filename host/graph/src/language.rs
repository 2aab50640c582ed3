//! The languages in which bodies are written.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::suggest;

/// The language of a body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    /// JavaScript.
    #[default]
    Js,
    /// TypeScript.
    Ts,
    /// Python.
    Python,
    /// PHP.
    Php,
    /// Rust.
    Rust,
}

impl Language {
    /// Every language, in the order in which messages and menus list them.
    pub const ALL: &[Self] = &[Self::Js, Self::Ts, Self::Python, Self::Php, Self::Rust];

    /// The names that `language` and `--lang` accept, with the usual one first.
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Js => &["js", "javascript"],
            Self::Ts => &["ts", "typescript"],
            Self::Python => &["python", "py"],
            Self::Php => &["php"],
            Self::Rust => &["rust"],
        }
    }
}

impl FromStr for Language {
    /// A suggestion of what to write instead.
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        find_by_name(name, Self::ALL, Self::names)
    }
}

/// Finds the item of `all` that has `name` among its `names`, ignoring case. The error is a suggestion.
pub fn find_by_name<T: Copy>(
    name: &str,
    all: &[T],
    names: fn(T) -> &'static [&'static str],
) -> Result<T, String> {
    let is_meant = |one: &T| names(*one).iter().any(|known| known.eq_ignore_ascii_case(name));
    all.iter().copied().find(is_meant).ok_or_else(|| suggest(name, all.iter().copied().flat_map(names)))
}

/// Writes the language's full name, for messages.
impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Js => "JavaScript",
            Self::Ts => "TypeScript",
            Self::Python => "Python",
            Self::Php => "PHP",
            Self::Rust => "Rust",
        })
    }
}
