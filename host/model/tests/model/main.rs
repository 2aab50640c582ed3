//! The providers through the public API. Requests go only to servers that a test starts, and to
//! the Ollama that `scripts/with-ollama` starts.

mod anthropic;
mod caching;
mod chat;
mod controls;
mod embeddings;
mod failures;
mod files;
mod gemini;
mod histories;
mod live;
mod ollama;
mod providers;
mod reasoning;
mod refusals;
mod responses;
mod schemas;
mod scripted;
mod server;
mod settings;
mod support;
mod windows;
