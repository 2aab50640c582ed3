//! The store's integration tests.

mod backup;
mod child;
#[path = "../../../../tests/e2e/support/postgres.rs"]
mod cluster;
mod conformance;
mod damage;
mod flips;
mod folder;
mod model;
mod owners;
mod postgres;
mod processes;
mod relay;
mod support;
mod zeros;
