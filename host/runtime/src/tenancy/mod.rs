//! What each party has to itself: its view of the settings, its submissions, and its accounts of
//! memory and of key-value data. A party is the project itself, or one of its tenants.

mod kv_quota;
mod memory;
mod settings;
mod shelf;

pub(crate) use self::kv_quota::KvQuota;
pub use self::memory::Held;
pub(crate) use self::memory::MemoryAccount;
pub(crate) use self::settings::Settings;
pub(crate) use self::shelf::{COMPONENTS, FRESH_FOR, GRANTS, Shelf, Shelved, Stock};
