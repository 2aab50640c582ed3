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
mod maintenance;
mod model;
mod postgres;
mod preallocation;
mod processes;
mod proxy;
mod support;
