//! The `[mcp_server]` table.

use serde::{Deserialize, Deserializer, de};
use tenon_graph::{CodeModeSettings, Language};
use toml::Spanned;

/// What Tenon offers as an MCP server. The default is nothing.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExposureTable {
    pub expose: Vec<Spanned<String>>,
    /// The language in which clients reach the exposed tools, in place of calling each.
    #[serde(deserialize_with = "language")]
    pub code_mode: Option<Language>,
    pub wait_ms: u32,
}

impl Default for ExposureTable {
    fn default() -> Self {
        // The official clients give up after a minute.
        Self { expose: Vec::new(), code_mode: None, wait_ms: 50_000 }
    }
}

fn language<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Language>, D::Error> {
    let settings = CodeModeSettings::of_language(&Deserialize::deserialize(deserializer)?);
    let wrong = |cause| de::Error::custom(format!("{cause}; write true, \"js\" or \"python\""));
    Ok(settings.map_err(wrong)?.map(|settings| settings.language))
}
