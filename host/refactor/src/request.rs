//! What a person asks for.

use std::fmt;

use serde::{Deserialize, Serialize};
use tenon_link::Kind;

/// A change of names in a project.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "`name` is the present name, and `to` the new one")]
pub enum Refactoring {
    /// Renames a definition or a variable.
    Rename { kind: Subject, name: String, to: String },
    /// Renames a handle of the custom node type `node`.
    RenameHandle { node: String, name: String, to: String },
    /// Deletes a definition or a variable.
    Delete { kind: Subject, name: String },
}

/// The kind of thing that is renamed or deleted. In JSON it is a definition's folder, or `variables`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&str")]
pub enum Subject {
    /// A definition of this kind.
    Definition(Kind),
    /// A variable or a credential.
    Variable,
}

impl Refactoring {
    /// Whether it may have to change the settings.
    pub(crate) fn needs_settings(&self) -> bool {
        match self {
            Self::Delete { kind, .. } => matches!(kind, Subject::Definition(Kind::Tool | Kind::Node)),
            _ => true,
        }
    }

    /// The rename that undoes this one. A deletion has none.
    pub(crate) fn reversed(&self) -> Option<Self> {
        match self.clone() {
            Self::Rename { kind, name, to } => Some(Self::Rename { kind, name: to, to: name }),
            Self::RenameHandle { node, name, to } => Some(Self::RenameHandle { node, name: to, to: name }),
            Self::Delete { .. } => None,
        }
    }
}

impl fmt::Display for Refactoring {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rename { kind, name, to } => {
                write!(formatter, "Rename the {} `{name}` to `{to}`", kind.noun())
            }
            Self::RenameHandle { node, name, to } => {
                write!(formatter, "Rename the handle `{name}` of `{node}` to `{to}`")
            }
            Self::Delete { kind, name } => write!(formatter, "Delete the {} `{name}`", kind.noun()),
        }
    }
}

impl Subject {
    fn noun(self) -> &'static str {
        if let Self::Definition(kind) = self { kind.noun() } else { "variable" }
    }
}

impl From<Subject> for &str {
    fn from(subject: Subject) -> Self {
        if let Subject::Definition(kind) = subject { kind.folder() } else { "variables" }
    }
}

impl TryFrom<String> for Subject {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let all = || Kind::ALL.map(Self::Definition).into_iter().chain([Self::Variable]);
        let known = || all().map(<&str>::from).collect::<Vec<_>>().join(", ");
        let found = all().find(|subject| <&str>::from(*subject) == name);
        found.ok_or_else(|| format!("`{name:.80}` is none of {}", known()))
    }
}
