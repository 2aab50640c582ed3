//! Runs AI-agent workflows whose tools and nodes are sandboxed WebAssembly components.
