//! `tenon.lock`: what each installed plugin was when the operator approved it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tenon_access::Needs;

use crate::{Digest, Error, Result, files, refused};

/// Its name in a project.
pub const LOCK_FILE: &str = "tenon.lock";
const FORMAT: i64 = 1;
const MAX_BYTES: u64 = 16 << 20;
const HEADING: &str = "# Written by `tenon plugin`. Commit it, and do not edit it.\n";

/// The whole file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PluginLock {
    /// By the NAME of `[plugins.NAME]`.
    #[serde(default)]
    pub plugins: BTreeMap<String, LockedPlugin>,
}

/// One plugin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockedPlugin {
    /// As `tenon.toml` gave it.
    pub source: String,
    /// What it calls its version.
    pub version: String,
    /// The only bytes that are loaded under this name.
    pub digest: Digest,
    /// The signature that came with them.
    pub signature: Option<String>,
    /// What its imports let it ask for.
    #[serde(default)]
    pub imports: BTreeSet<String>,
    /// What the operator was asked about. What they granted is in `tenon.toml`.
    #[serde(default)]
    pub needs: Needs,
    /// A fingerprint for each `tool NAME` and `node NAME`, so that an update can say what changed.
    #[serde(default)]
    pub offers: BTreeMap<String, String>,
}

impl PluginLock {
    /// A missing file is an empty one.
    pub fn read(root: &Path) -> Result<Self> {
        let Some(text) = files::text(&root.join(LOCK_FILE), MAX_BYTES)? else { return Ok(Self::default()) };
        let damaged = |error: toml::de::Error| {
            let remedy = "restore it, or delete it and run `tenon plugin update`";
            Error::Refused(format!("{LOCK_FILE} is damaged ({}); {remedy}", error.message()))
        };
        let table: toml::Table = text.trim_start_matches('\u{feff}').parse().map_err(damaged)?;
        match table.get("format").and_then(toml::Value::as_integer) {
            Some(format) if format > FORMAT => refused(format!(
                "{LOCK_FILE} has format {format}, and this Tenon reads {FORMAT}; upgrade Tenon"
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
