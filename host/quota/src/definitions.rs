//! Counts the memory that submitted definitions take once they are parsed and their schemas are compiled.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tenon_base::{Error, Refusal, message};

/// The bytes that one author's loaded definitions hold.
#[derive(Default)]
pub struct DefinitionAccount(AtomicUsize);

/// What one catalog, or the program that is linked from it, holds of an account. The default has no limit.
#[derive(Default)]
pub struct DefinitionMemory {
    account: Arc<DefinitionAccount>,
    limit: Option<usize>,
    is_tenants: bool,
    bytes: usize,
    is_overdrawn: bool,
}

impl DefinitionAccount {
    pub fn bytes(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl DefinitionMemory {
    pub fn new(account: Arc<DefinitionAccount>, limit_mb: u32, is_tenants: bool) -> Self {
        Self { account, limit: Some((limit_mb as usize) << 20), is_tenants, bytes: 0, is_overdrawn: false }
    }

    /// Counts memory that has just been taken. Once that has passed the limit, nothing more may be loaded.
    pub fn add(&mut self, bytes: usize) {
        self.bytes += bytes;
        let held = self.account.0.fetch_add(bytes, Ordering::Relaxed) + bytes;
        self.is_overdrawn |= bytes > 0 && self.limit.is_some_and(|limit| held > limit);
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn check(&self) -> Result<(), Error> {
        let Some(limit) = self.limit.filter(|_| self.is_overdrawn) else { return Ok(()) };
        let (refusal, remedy) = match self.is_tenants {
            _ if self.bytes > limit => (Refusal::Quota, "make them or their schemas smaller"),
            true => (Refusal::TenantBusy, "try again when other work has ended"),
            false => (Refusal::Busy, "try again when other work has ended"),
        };
        let message = message!(
            "the loaded definitions would take more than {} MB of memory", limit >> 20;
            "{remedy}, or raise `definitions_memory_mb` in tenon.toml"
        );
        Err(Error::Refused(refusal, message))
    }
}

impl Drop for DefinitionMemory {
    fn drop(&mut self) {
        self.account.0.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
