//! `[capacity]`, and each tenant's part of it.

use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use serde::Deserialize;
use tenon_sandbox::{Capacity, TenantShare};

use super::Config;

/// By default a tenant may have one part in so many of each capacity.
const PARTS: usize = 4;

/// How much may go on at one time.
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

/// A [`CapacityTable`] with nothing left out.
#[derive(Clone, Copy)]
pub struct Room {
    pub runs: usize,
    pub queue: usize,
    pub patience: Duration,
    pub guests: Capacity,
    pub host_bytes: usize,
}

/// That of one party, and that of the process.
#[derive(Clone, Copy)]
pub struct Rooms {
    pub party: u64,
    pub own: Room,
    pub all: Room,
}

impl CapacityTable {
    /// `tenant` is a party and its table. Unless the operator has bounded them, the totals leave
    /// room for one call of `call_bytes`.
    pub fn rooms(&self, tenant: Option<(u64, Self)>, call_bytes: usize) -> Rooms {
        let (usual, least) = (Capacity::default(), call_bytes.saturating_mul(2));
        let guests = Capacity { memory_bytes: usual.memory_bytes.max(least), ..usual };
        let all = self.over(Room {
            runs: 2048,
            queue: 256,
            patience: Duration::from_secs(1),
            guests,
            host_bytes: 2048 << 20,
        });
        let Some((party, table)) = tenant else { return Rooms { party: 0, own: all, all } };
        let part = |whole: usize| whole.div_ceil(PARTS);
        let memory_bytes = part(all.guests.memory_bytes).max(least);
        let guests = Capacity { instances: part(all.guests.instances), memory_bytes };
        let own = table.over(Room {
            runs: part(all.runs),
            queue: part(all.queue),
            guests,
            host_bytes: part(all.host_bytes),
            ..all
        });
        Rooms { party, own, all }
    }

    pub fn check(&self) -> Result<(), String> {
        let most = Capacity::MAX_INSTANCES;
        if self.max_instances.is_some_and(|instances| instances.get() > most) {
            return Err(format!("`max_instances` is more than the sandbox holds; set it to {most} or less"));
        }
        Ok(())
    }

    fn over(&self, usual: Room) -> Room {
        Room {
            runs: self.max_runs.map_or(usual.runs, usize::from),
            queue: self.max_queue.unwrap_or(usual.queue),
            patience: self.queue_ms.map_or(usual.patience, |ms| Duration::from_millis(ms.into())),
            host_bytes: self.host_memory_mb.map_or(usual.host_bytes, |mb| (mb.get() as usize) << 20),
            guests: Capacity {
                instances: self.max_instances.map_or(usual.guests.instances, usize::from),
                memory_bytes: self
                    .guest_memory_mb
                    .map_or(usual.guests.memory_bytes, |mb| (mb.get() as usize) << 20),
            },
        }
    }
}

impl Rooms {
    pub fn share(&self) -> TenantShare {
        TenantShare { tenant: self.party, own: self.own.guests, all: self.all.guests }
    }
}

impl Config {
    pub fn rooms(&self, call_bytes: usize) -> Rooms {
        let tenant = self.party.map(|party| (party, self.terms.capacity.unwrap_or_default()));
        self.capacity
            .as_ref()
            .map_or_else(Default::default, |table| *table.get_ref())
            .rooms(tenant, call_bytes)
    }
}
