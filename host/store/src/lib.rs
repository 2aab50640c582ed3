//! Tenon's store of runs, journals and key-value data.
//!
//! [`Store`] is what the runtime uses. [`LocalStore`] implements it in a folder that any number of
//! processes may share, and the crate `tenon-postgres` in a database.

mod interface;
pub mod limits;
mod local;
mod lossy;
pub mod maintenance;
mod memory;
mod notices;
mod pages;

pub use interface::*;
pub use local::{LocalStore, TenantInventory};
pub use maintenance::{IdPolicy, Maintenance, Pruning};
pub use memory::{Crash, MemoryStore};
pub use notices::Backoff;
pub use pages::KvPages;
