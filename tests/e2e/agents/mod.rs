//! Agents, models, MCP servers and knowledge bases.

mod approval;
mod arguments;
mod bindings;
mod budgets;
mod chat;
mod failures;
mod foreign;
mod gates;
mod guests;
mod knowledge;
mod live;
pub mod mcp;
mod memory;
pub mod model;
mod nodes;
mod recovery;
pub mod rig;
mod secrets;
mod structured;
mod templates;
mod tool_loop;
mod usage;
mod webhook_requests;
mod webhooks;
