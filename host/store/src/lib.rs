//! Tenon's store of runs, journals and key-value data.

mod interface;

pub use interface::*;
