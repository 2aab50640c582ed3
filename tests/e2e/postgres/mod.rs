//! The store on PostgreSQL.

mod abandoned;
mod servers;
pub mod store;
mod store_move;
mod store_refusals;
mod urls;
