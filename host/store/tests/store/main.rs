//! The store's integration tests.

mod backup;
mod child;
mod conformance;
mod damage;
mod model;
mod processes;
mod space;
mod support;
