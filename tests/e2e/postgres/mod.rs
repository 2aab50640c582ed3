//! The store on PostgreSQL.

mod store;
mod store_move;
mod store_refusals;
