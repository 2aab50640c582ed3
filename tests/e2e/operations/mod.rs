//! What an operator meets: restores, damage, limits, clocks and certificates.

mod cache;
mod canned_replies;
pub mod clock;
mod connections;
mod llm_traces;
mod logs;
mod outdated;
mod profiles;
mod restores;
mod search;
pub mod tls;
mod upgrades;
mod vault_key;
