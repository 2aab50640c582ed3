//! Quotas on a guest's requests, state and key-value data. Untrusted code has each quota by default.

use tenon_base::{Owner, QualifiedName};

use super::{Config, LimitTable};

const UNTRUSTED_REQUESTS: u32 = 100;
const UNTRUSTED_STATE_KB: u32 = 1024;
const UNTRUSTED_KV_MB: u32 = 64;

/// The quotas of one call. `None` leaves only the sandbox's own limits.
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
        let is_untrusted = names[1].owner() != Owner::Project;
        let setting = |read: fn(&LimitTable) -> Option<u32>, untrusted_default| {
            self.limit_tables(names).find_map(read).or(is_untrusted.then_some(untrusted_default))
        };
        // Data that a shared tool stores for a tenant counts against the tenant's quota.
        let is_pooled = names[1].is_restricted() || self.tenant_id.is_some();
        let kv_mb = match is_pooled {
            true => self.author_policy.limits.kv_mb.or(self.default_limits.kv_mb),
            false => self.limit_tables([names[1]; 2]).find_map(|table| table.kv_mb),
        };
        let kv_mb = kv_mb.or((is_pooled || is_untrusted).then_some(UNTRUSTED_KV_MB));
        Quotas {
            requests: setting(|table| table.max_requests, UNTRUSTED_REQUESTS),
            state_kb: setting(|table| table.state_kb, UNTRUSTED_STATE_KB),
            kv: kv_mb.map(|mb| KvLimit { bytes: (mb as usize) << 20, is_pooled }),
        }
    }
}

impl Default for KvLimit {
    /// The limit of untrusted code that has an account of its own.
    fn default() -> Self {
        Self { bytes: (UNTRUSTED_KV_MB as usize) << 20, is_pooled: false }
    }
}
