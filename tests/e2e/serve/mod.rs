//! `tenon serve`, through real connections.

mod access;
mod actors;
mod bad_input;
mod bundles;
mod damage;
mod definitions;
mod events;
pub mod fixture;
mod half_written;
mod large;
mod lifetime;
mod modules;
mod numbers;
mod pruning;
mod registry;
mod runs;
mod schemathesis;
mod starting;
