//! Counts what a tenant uses over time. The limits come from the settings, and are given at each check.

#![allow(missing_docs, reason = "these items are public only to the crates above")]

mod definitions;
mod disk;
mod rate;
mod spending;
mod turns;

use std::sync::Arc;

use tenon_store::Maintenance;

pub use self::definitions::{DefinitionAccount, DefinitionMemory};
pub use self::disk::DiskMeter;
pub use self::rate::RateLimiter;
pub use self::spending::{Ledger, SpendingLimits, Spent, Totals};
pub use self::turns::Turns;

/// One process's counts for one tenant.
pub struct TenantMeters {
    pub disk: Arc<DiskMeter>,
    pub spending: Arc<Ledger>,
    pub requests: RateLimiter,
}

impl TenantMeters {
    pub fn new(store: Arc<dyn Maintenance>) -> Self {
        let (disk, spending) = (DiskMeter::new(store.clone()).into(), Ledger::new(store).into());
        Self { disk, spending, requests: RateLimiter::default() }
    }
}
