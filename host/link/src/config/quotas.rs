//! How much of each thing a guest may ask for. Strangers' code has a limit on each by default.

use tenon_base::QualifiedName;

use super::{Config, LimitTable};

const STRANGERS_REQUESTS: u32 = 100;
const STRANGERS_STATE_KB: u32 = 1024;
const STRANGERS_KV_MB: u32 = 64;

/// Those of one call. `None` leaves only the sandbox's own bounds.
#[derive(Clone, Copy)]
pub struct Quotas {
    pub requests: Option<u32>,
    pub state_kb: Option<u32>,
    pub kv: Option<KvLimit>,
}

#[derive(Clone, Copy)]
pub struct KvLimit {
    pub bytes: usize,
    pub is_pooled: bool,
}

impl Config {
    /// `names` are as for [`Config::limits`].
    pub fn quotas(&self, names: [&QualifiedName; 2]) -> Quotas {
        let is_untrusted = names[1].is_restricted();
        let setting = |read: fn(&LimitTable) -> Option<u32>, for_strangers| {
            self.limit_tables(names).find_map(read).or(is_untrusted.then_some(for_strangers))
        };
        // What a shared tool stores for a tenant is the tenant's too.
        let is_pooled = is_untrusted || self.party.is_some();
        let kv_mb = match is_pooled {
            true => Some(self.terms.limits.kv_mb.or(self.default_limits.kv_mb).unwrap_or(STRANGERS_KV_MB)),
            false => self.limit_tables([names[1]; 2]).find_map(|table| table.kv_mb),
        };
        Quotas {
            requests: setting(|table| table.max_requests, STRANGERS_REQUESTS),
            state_kb: setting(|table| table.state_kb, STRANGERS_STATE_KB),
            kv: kv_mb.map(|mb| KvLimit { bytes: (mb as usize) << 20, is_pooled }),
        }
    }
}
