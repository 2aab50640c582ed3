//! Who started a run or answered a pause.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Who started a run or answered a pause, as far as Tenon can tell. The JSON form is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Actor {
    /// Someone who ran `tenon` in the project.
    CommandLine,
    /// Someone who signed in with a link of `tenon studio`.
    Studio,
    /// A caller with the operator's own token.
    Operator,
    /// A caller with a token of `tenon token add`.
    Token {
        /// The token's name.
        name: String,
    },
    /// A trigger of `tenon.toml`.
    Trigger {
        /// The trigger's name.
        name: String,
    },
}

impl fmt::Display for Actor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => formatter.write_str("the command line"),
            Self::Studio => formatter.write_str("the studio"),
            Self::Operator => formatter.write_str("the operator's token"),
            Self::Token { name } => write!(formatter, "the token `{name}`"),
            Self::Trigger { name } => write!(formatter, "the trigger `{name}`"),
        }
    }
}
