//! The store on PostgreSQL.

mod abandoned;
mod servers;
mod store;
mod store_move;
mod store_refusals;
mod urls;
