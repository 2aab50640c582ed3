//! `tenon.lock`: what each installed plugin was when the operator approved it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tenon_access::Needs;
use tenon_base::{message, refused};

use crate::{Digest, Result, files, refuse};

/// The name of the lock file in a project.
pub const LOCK_FILE: &str = "tenon.lock";
const FORMAT: i64 = 1;
const MAX_BYTES: u64 = 16 << 20;
const HEADING: &str = "# Written by `tenon plugin`. Commit it, and do not edit it.\n";

/// The contents of `tenon.lock`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PluginLock {
    /// The plugins, by the NAME of `[plugins.NAME]`.
    #[serde(default)]
    pub plugins: BTreeMap<String, LockedPlugin>,
}

/// One plugin's entry in `tenon.lock`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockedPlugin {
    /// The plugin's source, as written in `tenon.toml`.
    pub source: String,
    /// The version that the plugin declares.
    pub version: String,
    /// The digest of the only component that may be loaded under this name.
    pub digest: Digest,
    /// The signature that came with the component.
    pub signature: Option<String>,
    /// The capabilities that the component imports.
    #[serde(default)]
    pub imports: BTreeSet<String>,
    /// The needs that the operator reviewed. The grant itself is in `tenon.toml`.
    #[serde(default)]
    pub needs: Needs,
    /// A fingerprint for each `tool NAME` and `node NAME`, so that an update can say what changed.
    #[serde(default)]
    pub offers: BTreeMap<String, String>,
}

impl PluginLock {
    /// Reads the project's lock file. A missing file reads as empty.
    pub fn read(root: &Path) -> Result<Self> {
        let Some(text) = files::text(&root.join(LOCK_FILE), MAX_BYTES)? else { return Ok(Self::default()) };
        let damaged = |error: toml::de::Error| {
            let remedy = "restore it, or delete it and run `tenon plugin update`";
            refused!(Invalid, "{LOCK_FILE} is damaged ({})", error.message(); "{remedy}")
        };
        let table: toml::Table = text.trim_start_matches('\u{feff}').parse().map_err(damaged)?;
        match table.get("format").and_then(toml::Value::as_integer) {
            Some(format) if format > FORMAT => refuse(message!(
                "{LOCK_FILE} has format {format}, and this Tenon reads {FORMAT}"; "upgrade Tenon"
            )),
            _ => table.try_into().map_err(damaged),
        }
    }

    /// Replaces the file.
    pub fn write(&self, root: &Path) -> Result<()> {
        let plugins = toml::to_string(self).expect("a lock has only what TOML can hold");
        files::replace(&root.join(LOCK_FILE), format!("{HEADING}format = {FORMAT}\n\n{plugins}").as_bytes())
    }
}
