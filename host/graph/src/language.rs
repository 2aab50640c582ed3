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
    /// Rust.
    Rust,
}

const NAMES: &[(&str, Language)] = &[
    ("js", Language::Js),
    ("javascript", Language::Js),
    ("ts", Language::Ts),
    ("typescript", Language::Ts),
    ("python", Language::Python),
    ("py", Language::Python),
    ("rust", Language::Rust),
];

impl Language {
    /// Every spelling that parses.
    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMES.iter().map(|(name, _)| *name)
    }
}

impl FromStr for Language {
    /// What to write instead.
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, language)| *language).ok_or_else(|| suggest(name, Self::names()))
    }
}

/// Its name in a sentence.
impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Js => "JS",
            Self::Ts => "TypeScript",
            Self::Python => "Python",
            Self::Rust => "Rust",
        })
    }
}
