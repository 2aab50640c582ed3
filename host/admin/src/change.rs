//! What the operator can ask for.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{GranteeKind, Packages};

/// One change to a project.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum SettingsChange {
    /// Merges `values` into `[SECTION.NAME]`, or into `[SECTION]` for `model` and `signers`. A null removes
    /// its key. `spec_text` is an API's OpenAPI file, which is saved under `apis/`.
    Set {
        section: SettingsSection,
        name: Option<String>,
        values: Map<String, Value>,
        spec_text: Option<String>,
    },
    /// Removes `[SECTION.NAME]`.
    Remove { section: SettingsSection, name: String },
    /// Adds the lists and flags in `add` to `[grants.NAME]`. An `http` entry with the address and the methods of
    /// an earlier one is merged into that.
    Grant { name: String, add: Map<String, Value> },
    /// Removes from a grant the flag at the dotted `key`, or the item at `index` of the list there.
    Revoke { name: String, key: String, index: Option<usize> },
    /// Grants a guest those of its declared needs that have these ids.
    GrantNeeds { kind: GranteeKind, name: String, needs: Vec<String> },
    /// Installs a plugin, and grants the needs that have these ids.
    AddPlugin { source: String, name: Option<String>, signer: Option<String>, needs: Vec<String> },
    /// Fetches a plugin again, and grants the new needs that have these ids.
    UpdatePlugin { name: String, source: Option<String>, needs: Vec<String> },
    /// Removes a plugin with its grant and its credentials.
    RemovePlugin { name: String },
    /// Adds packages and fetches them. With none, it fetches what the project lists.
    InstallPackages(Packages),
    /// Adds a template's files, and the scripted replies that they need.
    AddTemplate { id: String },
}

/// A part of `tenon.toml` that [`SettingsChange::Set`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each is the table of that name")]
pub enum SettingsSection {
    Model,
    Providers,
    Mcp,
    Apis,
    Connections,
    Triggers,
    Knowledge,
    Signers,
}

impl SettingsSection {
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Providers => "providers",
            Self::Mcp => "mcp",
            Self::Apis => "apis",
            Self::Connections => "connections",
            Self::Triggers => "triggers",
            Self::Knowledge => "knowledge",
            Self::Signers => "signers",
        }
    }

    /// Whether the section holds a table for each name.
    pub(crate) fn is_named(self) -> bool {
        !matches!(self, Self::Model | Self::Signers)
    }
}
