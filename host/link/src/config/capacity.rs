//! `[capacity]`, and each tenant's share of that capacity.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use serde::Deserialize;
use tenon_sandbox::{Capacity, TenantShare};

use super::Config;

/// By default a tenant may use each capacity divided by this number.
const PARTS: usize = 4;

/// The limits on concurrent work, as the operator wrote them.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CapacityTable {
    max_runs: Option<NonZeroUsize>,
    max_queue: Option<usize>,
    queue_ms: Option<u32>,
    max_instances: Option<NonZeroUsize>,
    guest_memory_mb: Option<NonZeroU32>,
    host_memory_mb: Option<NonZeroU32>,
}

/// A [`CapacityTable`] with the defaults filled in.
#[derive(Clone, Copy)]
pub struct CapacityLimits {
    pub runs: usize,
    pub queue: usize,
    pub queue_timeout: Duration,
    pub guests: Capacity,
    pub host_bytes: usize,
}

/// The limits of one tenant, and the limits of the whole process.
#[derive(Clone, Copy)]
pub struct TenantCapacity {
    pub tenant_id: u64,
    pub own: CapacityLimits,
    pub all: CapacityLimits,
}

impl CapacityTable {
    /// Fills in the defaults. `tenant` is a tenant's id and table. A default total is large enough for a call
    /// of `call_bytes`.
    pub fn capacity_limits(&self, tenant: Option<(u64, Self)>, call_bytes: usize) -> TenantCapacity {
        let (defaults, least) = (Capacity::default(), call_bytes.saturating_mul(2));
        let guests = Capacity { memory_bytes: defaults.memory_bytes.max(least), ..defaults };
        let all = self.over(CapacityLimits {
            runs: 2048,
            queue: 256,
            queue_timeout: Duration::from_secs(1),
            guests,
            host_bytes: 2048 << 20,
        });
        let Some((tenant_id, table)) = tenant else { return TenantCapacity { tenant_id: 0, own: all, all } };
        let part = |whole: usize| whole.div_ceil(PARTS);
        let memory_bytes = part(all.guests.memory_bytes).max(least);
        let guests = Capacity { instances: part(all.guests.instances), memory_bytes };
        let own = table.over(CapacityLimits {
            runs: part(all.runs),
            queue: part(all.queue),
            guests,
            host_bytes: part(all.host_bytes),
            ..all
        });
        TenantCapacity { tenant_id, own, all }
    }

    pub fn check(&self) -> Result<(), String> {
        let most = Capacity::MAX_INSTANCES;
        if self.max_instances.is_some_and(|instances| instances.get() > most) {
            return Err(format!("`max_instances` is more than the sandbox holds; set it to {most} or less"));
        }
        Ok(())
    }

    fn over(&self, defaults: CapacityLimits) -> CapacityLimits {
        CapacityLimits {
            runs: self.max_runs.map_or(defaults.runs, usize::from),
            queue: self.max_queue.unwrap_or(defaults.queue),
            queue_timeout: self
                .queue_ms
                .map_or(defaults.queue_timeout, |ms| Duration::from_millis(ms.into())),
            host_bytes: self.host_memory_mb.map_or(defaults.host_bytes, |mb| (mb.get() as usize) << 20),
            guests: Capacity {
                instances: self.max_instances.map_or(defaults.guests.instances, usize::from),
                memory_bytes: self
                    .guest_memory_mb
                    .map_or(defaults.guests.memory_bytes, |mb| (mb.get() as usize) << 20),
            },
        }
    }
}

impl TenantCapacity {
    pub fn share(&self) -> TenantShare {
        TenantShare { tenant: self.tenant_id, own: self.own.guests, all: self.all.guests }
    }
}

impl Config {
    pub fn capacity_limits(&self, call_bytes: usize) -> TenantCapacity {
        let tenant =
            self.tenant_id.map(|tenant_id| (tenant_id, self.author_policy.capacity.unwrap_or_default()));
        self.capacity
            .as_ref()
            .map_or_else(Default::default, |table| *table.get_ref())
            .capacity_limits(tenant, call_bytes)
    }
}
