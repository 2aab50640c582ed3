//! The store's integration tests.

mod backup;
mod bit_flips;
mod blob_gc;
mod child;
#[path = "../../../../tests/e2e/support/postgres.rs"]
mod cluster;
mod conformance;
mod damage;
mod folder;
#[allow(dead_code, reason = "only the engine's tests make this store crash")]
mod memory;
mod model;
mod postgres;
mod preallocation;
mod processes;
mod proxy;
mod support;
