//! Tests of the real `tenon` binary, with real components and loopback servers.

mod durability;
mod support;
mod workflows;
