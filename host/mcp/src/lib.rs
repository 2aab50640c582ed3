//! Tenon's MCP client, over stdio and streamable HTTP.
//!
//! A [`ServerConfig`] is one `[mcp.NAME]` table, and [`Servers`] keeps a project's connections.
//! Only tools are used. The client offers servers nothing in return: no roots, no sampling and
//! no elicitation.

mod config;
mod connection;
mod endpoint;
mod failure;
mod handshake;
mod process;
mod remote;
mod servers;
mod tool;
mod unreadable;

pub use config::ServerConfig;
pub use servers::{Servers, needs_token};
use tenon_base::lock;
pub use tool::McpTool;
