//! What an operator meets: restores, damage, limits, clocks and certificates.

mod cache;
mod connections;
mod tls;
mod vault_key;
