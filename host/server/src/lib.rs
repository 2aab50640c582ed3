//! Tenon's HTTP API and MCP server.
