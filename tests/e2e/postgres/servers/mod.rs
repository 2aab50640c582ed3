//! Several servers on one database. Each has a folder of its own, as it would on its own machine.

mod any_server;
mod failover;
mod fleet;
mod outages;
mod pgmq;
mod pooler;
mod secrets;
mod storm;
mod streams;
mod triggers;
mod upkeep;
mod waits;
