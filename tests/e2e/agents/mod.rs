//! Agents, models, MCP servers and knowledge bases.
