//! Dividing the process's instances and guest memory among parties.
//!
//! Each instance that may exist has some memory set aside, so a small guest never fails for what
//! large ones have taken. The rest is a pool, on which guests draw as they grow.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use tenon_graph::{Fault, FaultKind, lock};

use crate::engine::SLOTS;
use crate::semaphore::{PermitLimits, FairSemaphore, Load, Permit};

const SET_ASIDE_BYTES: usize = 4 << 20;

/// One for each depth.
static GATES: LazyLock<[Arc<FairSemaphore>; SLOTS.len()]> = LazyLock::new(Default::default);
/// What each party has drawn from the pool.
static DRAWN: Mutex<BTreeMap<u64, usize>> = Mutex::new(BTreeMap::new());

/// What the guests of one party, or of all, may use at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// Calls that no guest has made. Each depth of nested calls has fewer, in proportion.
    pub instances: usize,
    /// The memories and tables of all instances together.
    pub memory_bytes: usize,
}

/// Whose a call is, and how much of the process that party may have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TenantShare {
    /// Any number that tells it from the others.
    pub tenant: u64,
    /// Its own limits.
    pub own: Capacity,
    /// Those of all parties together.
    pub all: Capacity,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { instances: Self::MAX_INSTANCES, memory_bytes: 4096 << 20 }
    }
}

impl Capacity {
    /// As many as the engine has room for.
    pub const MAX_INSTANCES: usize = SLOTS[0] as usize;

    /// Fewer than `instances` if more than a quarter of the memory would be set aside for them.
    fn slots(self, depth: usize) -> usize {
        let first = self.instances.min(self.memory_bytes / (8 * SET_ASIDE_BYTES)).min(Self::MAX_INSTANCES);
        (SLOTS[depth] as usize * first / Self::MAX_INSTANCES).max(1)
    }

    fn pool_bytes(self) -> usize {
        let instances: usize = (0..SLOTS.len()).map(|depth| self.slots(depth)).sum();
        self.memory_bytes.saturating_sub(instances * SET_ASIDE_BYTES)
    }
}

impl TenantShare {
    /// The party's instances and those of all, without nested calls.
    pub fn load(&self) -> (Load, Load) {
        GATES[0].load(self.tenant)
    }

    pub(crate) async fn slot(&self, depth: usize) -> Permit {
        let bounds = PermitLimits { tenant: self.tenant, per_tenant: self.own.slots(depth), total: self.all.slots(depth) };
        let mut place = GATES[depth].enqueue(bounds);
        place.ready().await;
        place
    }
}

/// One instance's part of the pool, which it gives back when it is dropped.
pub(crate) struct Drawn {
    share: TenantShare,
    bytes: usize,
}

impl Drawn {
    pub fn new(share: TenantShare) -> Self {
        Self { share, bytes: 0 }
    }

    /// Refuses at once, since guests that waited for memory while holding some could wait for ever.
    pub fn grow_to(&mut self, memory_bytes: usize) -> Result<(), Fault> {
        let more = memory_bytes.saturating_sub(SET_ASIDE_BYTES + self.bytes);
        if more == 0 {
            return Ok(());
        }
        let (TenantShare { tenant, own, all }, mut drawn) = (self.share, lock(&DRAWN));
        let by_all: usize = drawn.values().sum();
        let by_tenant = drawn.entry(tenant).or_default();
        if let Some((_, full)) =
            [(*by_tenant, own), (by_all, all)].into_iter().find(|(used, of)| used + more > of.pool_bytes())
        {
            let message = format!(
                "the guests that run together need more than {} MB; try again, or raise `guest_memory_mb` in tenon.toml",
                full.memory_bytes >> 20
            );
            return Err(Fault::new(FaultKind::Memory, message));
        }
        *by_tenant += more;
        self.bytes += more;
        Ok(())
    }
}

impl Drop for Drawn {
    fn drop(&mut self) {
        if self.bytes > 0 {
            lock(&DRAWN).entry(self.share.tenant).and_modify(|drawn| *drawn -= self.bytes);
        }
    }
}
