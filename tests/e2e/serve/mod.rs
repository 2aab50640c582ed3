//! `tenon serve`, through real connections.

mod access;
mod bad_input;
mod damage;
mod definitions;
mod events;
mod half_written;
mod large;
mod lifetime;
mod numbers;
mod pruning;
mod registry;
pub mod rig;
mod runs;
mod schemathesis;
mod starting;
