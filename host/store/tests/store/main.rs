//! The store's integration tests.

mod backup;
mod child;
mod conformance;
mod damage;
mod folder;
mod model;
mod processes;
mod support;
