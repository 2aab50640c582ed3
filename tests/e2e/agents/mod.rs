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
mod long_threads;
pub mod mcp;
mod memory;
pub mod model;
mod nodes;
mod outages;
mod recovery;
pub mod rig;
mod secrets;
mod structured;
mod templates;
mod tool_loop;
mod usage;
mod webhook_requests;
mod webhooks;
