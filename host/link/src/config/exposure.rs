//! The `[mcp_server]` table.

use serde::Deserialize;
use toml::Spanned;

/// What Tenon offers as an MCP server. The default is nothing.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExposureTable {
    pub expose: Vec<Spanned<String>>,
    pub wait_ms: u32,
}

impl Default for ExposureTable {
    fn default() -> Self {
        // The official clients give up after a minute.
        Self { expose: Vec::new(), wait_ms: 50_000 }
    }
}
