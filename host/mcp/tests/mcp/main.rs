//! The client against the reference servers (`npm ci` in tests/mcp-servers) and a scripted one.

mod config;
mod http;
mod lifetime;
mod reference;
mod revisions;
mod stdio;
mod support;
mod values;
