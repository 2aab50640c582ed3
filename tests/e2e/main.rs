//! Tests of the real `tenon` binary, with real components and loopback servers.

mod agents;
mod bodies;
mod durability;
mod serve;
mod support;
mod workflows;
