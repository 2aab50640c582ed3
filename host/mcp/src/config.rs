//! One `[mcp.NAME]` table of `tenon.toml`.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::Deserialize;
use tenon_base::{Fault, message};
use tenon_graph::is_typo_of;

use crate::McpTool;
use crate::failure::McpError;

const DEFAULT_TIMEOUT_MS: u64 = 30_000;
const MAX_TIMEOUT_MS: u64 = 24 * 60 * 60 * 1000;

/// How to reach a server, and which of its tools to use.
///
/// `args`, `env`, `url`, `headers` and `token_env` may hold secret references.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerConfig {
    /// The program of a stdio server.
    pub command: Option<String>,
    /// The program's arguments.
    pub args: Vec<String>,
    /// The program's environment, beyond the few variables that it inherits.
    pub env: BTreeMap<String, String>,
    /// The endpoint of a streamable HTTP server.
    pub url: Option<String>,
    /// The headers that are sent with every request.
    pub headers: BTreeMap<String, String>,
    /// The bearer token: the name of an environment variable, or a secret reference.
    pub token_env: Option<String>,
    /// The NAME of a `[connections.NAME]` that gives the `Authorization` header.
    pub auth: Option<String>,
    /// The limit on connecting and listing, and again on each call.
    pub timeout_ms: u64,
    /// A disabled server is never started.
    pub enabled: bool,
    /// The tools to use; all if empty.
    pub only_tools: Vec<String>,
    /// Tools never to use, even if `only_tools` has them.
    pub exclude_tools: Vec<String>,
    /// Tools that are safe to call twice.
    pub idempotent: Vec<String>,
}

impl ServerConfig {
    /// Whether the filters let this tool be listed and called.
    pub fn allows(&self, tool: &str) -> bool {
        (self.only_tools.is_empty() || has(&self.only_tools, tool)) && !has(&self.exclude_tools, tool)
    }

    /// Whether the operator says that this tool is safe to call twice.
    pub fn is_idempotent(&self, tool: &str) -> bool {
        has(&self.idempotent, tool)
    }

    /// Finds settings that do not go together. It starts nothing and reads no secret.
    pub fn check(&self, name: &str) -> Result<(), Fault> {
        self.validate().map_err(|failure| failure.fault(name))
    }

    /// Checks that each excluded tool exists, since a misspelt exclusion would leave its tool usable.
    pub(crate) fn check_exclusions(&self, listed: &[McpTool]) -> Result<(), McpError> {
        let open: Vec<_> = listed.iter().map(|tool| &*tool.name).filter(|name| self.allows(name)).collect();
        let mut strays =
            self.exclude_tools.iter().filter(|name| listed.iter().all(|tool| tool.name != **name));
        match strays.find_map(|stray| Some((stray, open.iter().find(|name| is_typo_of(stray, name))?))) {
            Some((stray, meant)) => Err(McpError::config(message!(
                "has no tool `{stray}` for `exclude_tools`"; "write `{meant}`, or remove the name"
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn validate(&self) -> Result<(), McpError> {
        let for_stdio = !self.args.is_empty() || !self.env.is_empty();
        let for_http = !self.headers.is_empty() || self.token_env.is_some();
        let has_authorization = self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        Err(McpError::config(match (&self.command, &self.url) {
            (None, None) => message!("has neither `command` nor `url`"; "set one"),
            (Some(_), Some(_)) => message!("has both `command` and `url`"; "keep one"),
            (Some(command), _) if command.trim().is_empty() => {
                message!("has a blank `command`"; "name a program")
            }
            (Some(_), _) if self.auth.is_some() => message!("has a `command`, so it takes `env`, not `auth`"),
            (Some(_), _) if for_http => {
                message!("has a `command`, so it takes `env`, not `headers` or `token_env`")
            }
            (_, Some(_)) if for_stdio => message!("has a `url`, so it takes `headers`, not `args` or `env`"),
            _ if has_authorization && self.token_env.is_some() => {
                message!("has both `token_env` and an Authorization header"; "keep one")
            }
            _ if self.auth.is_some() && (has_authorization || self.token_env.is_some()) => {
                message!("has `auth` beside `token_env` or an Authorization header"; "keep one")
            }
            _ if !(1..=MAX_TIMEOUT_MS).contains(&self.timeout_ms) => {
                message!("needs a `timeout_ms` from 1 to 86400000, which is a day")
            }
            _ => return Ok(()),
        }))
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }
}

fn has(tools: &[String], tool: &str) -> bool {
    tools.iter().any(|name| name == tool)
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            command: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            url: None,
            headers: BTreeMap::new(),
            token_env: None,
            auth: None,
            timeout_ms: DEFAULT_TIMEOUT_MS,
            enabled: true,
            only_tools: Vec::new(),
            exclude_tools: Vec::new(),
            idempotent: Vec::new(),
        }
    }
}

/// Leaves out every value that could be a literal credential.
impl fmt::Debug for ServerConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ServerConfig")
            .field("command", &self.command)
            .field("env", &self.env.keys())
            .field("headers", &self.headers.keys())
            .field("timeout_ms", &self.timeout_ms)
            .field("enabled", &self.enabled)
            .finish_non_exhaustive()
    }
}
