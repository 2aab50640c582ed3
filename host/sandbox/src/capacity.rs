//! Divides the process's instances and guest memory among tenants.
//!
//! Each possible instance has some reserved memory, so large guests can never make a small guest fail. The
//! remaining memory is a pool, from which guests take more as they grow.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use tenon_base::{Fault, fault, lock};

use crate::engine::SLOTS;
use crate::semaphore::{FairSemaphore, Load, Permit, PermitLimits};

const RESERVED_BYTES: usize = 4 << 20;

/// The semaphore of instances for each depth of nested calls.
static SEMAPHORES: LazyLock<[Arc<FairSemaphore>; SLOTS.len()]> = LazyLock::new(Default::default);
/// The bytes that each tenant has taken from the pool.
static POOL_USAGE: Mutex<BTreeMap<u64, usize>> = Mutex::new(BTreeMap::new());

/// What the guests of one tenant, or of all tenants, may use at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// The limit on top-level calls. Each depth of nested calls has proportionally fewer.
    pub instances: usize,
    /// The limit on the memories and tables of all instances together.
    pub memory_bytes: usize,
}

/// The tenant that a call belongs to, and how much of the process that tenant may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TenantShare {
    /// A number that identifies the tenant.
    pub tenant: u64,
    /// The limits of this tenant.
    pub own: Capacity,
    /// The limits of all tenants together.
    pub all: Capacity,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { instances: Self::MAX_INSTANCES, memory_bytes: 4096 << 20 }
    }
}

impl Capacity {
    /// The most top-level instances that the engine's pool can hold.
    pub const MAX_INSTANCES: usize = SLOTS[0] as usize;

    /// The instances allowed at `depth`, reduced so that at most a quarter of the memory is reserved.
    fn slots(self, depth: usize) -> usize {
        let first = self.instances.min(self.memory_bytes / (8 * RESERVED_BYTES)).min(Self::MAX_INSTANCES);
        (SLOTS[depth] as usize * first / Self::MAX_INSTANCES).max(1)
    }

    fn pool_bytes(self) -> usize {
        let instances: usize = (0..SLOTS.len()).map(|depth| self.slots(depth)).sum();
        self.memory_bytes.saturating_sub(instances * RESERVED_BYTES)
    }
}

impl TenantShare {
    /// Returns the load of this tenant and the load of all tenants, counting only top-level calls.
    pub fn load(&self) -> (Load, Load) {
        SEMAPHORES[0].load(self.tenant)
    }

    pub(crate) async fn slot(&self, depth: usize) -> Permit {
        let (per_tenant, total) = (self.own.slots(depth), self.all.slots(depth));
        SEMAPHORES[depth].acquire(PermitLimits { tenant: self.tenant, per_tenant, total }).await
    }
}

/// The memory that one instance has taken from the pool. Dropping the value returns the memory.
pub(crate) struct PoolMemory {
    share: TenantShare,
    bytes: usize,
}

impl PoolMemory {
    pub fn new(share: TenantShare) -> Self {
        Self { share, bytes: 0 }
    }

    /// Fails instead of waiting, since guests that wait for memory while they hold some could deadlock.
    pub fn grow_to(&mut self, memory_bytes: usize) -> Result<(), Fault> {
        let more = memory_bytes.saturating_sub(RESERVED_BYTES + self.bytes);
        if more == 0 {
            return Ok(());
        }
        let (TenantShare { tenant, own, all }, mut usage) = (self.share, lock(&POOL_USAGE));
        let by_all: usize = usage.values().sum();
        let by_tenant = usage.entry(tenant).or_default();
        if let Some((_, full)) =
            [(*by_tenant, own), (by_all, all)].into_iter().find(|(used, of)| used + more > of.pool_bytes())
        {
            return Err(fault!(Memory,
                "the guests that run together need more than {} MB", full.memory_bytes >> 20;
                "try again, or raise `guest_memory_mb` in tenon.toml"
            ));
        }
        *by_tenant += more;
        self.bytes += more;
        Ok(())
    }
}

impl Drop for PoolMemory {
    fn drop(&mut self) {
        if self.bytes > 0 {
            lock(&POOL_USAGE).entry(self.share.tenant).and_modify(|usage| *usage -= self.bytes);
        }
    }
}
