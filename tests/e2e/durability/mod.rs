//! Crashes, pauses, replay and the store.

mod batches;
mod checkpoints;
mod crashes;
mod definitions;
pub mod fixture;
mod graphs;
mod guest_branches;
mod kills;
pub mod otlp;
mod pauses;
mod processes;
mod replay;
mod retries;
mod store;
mod storm;
mod traces;
