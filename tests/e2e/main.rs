//! Tests of the real `tenon` binary, with real components and loopback servers.

mod admin;
mod agents;
mod apis;
mod bodies;
mod code_mode;
mod connections;
mod design;
mod durability;
mod files;
mod formats;
mod large_values;
mod operations;
mod packages;
mod postgres;
mod refactor;
mod sandbox;
mod serve;
mod store;
mod studio;
mod support;
mod tenants;
mod testing;
mod triggers;
mod waits;
mod workflows;
