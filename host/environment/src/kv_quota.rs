//! Enforcing `kv_mb`, the limit on key-value data.
//!
//! The operator's guests have an account each. All untrusted guests share one pooled account,
//! since an untrusted author can make up new names at will.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tenon_base::{Fault, StoreError, fault, lock};
use tenon_link::config::KvLimit;
use tenon_store::{Durability, KvWrite, Store};
use tokio::sync::OwnedMutexGuard;

/// The scope whose keys are the scopes of the pooled account. The name is part of the stored format.
const POOLED_SCOPES: &str = "pooled-scopes";
/// The bytes that the store needs for an entry, beside the key and the value.
const OVERHEAD_BYTES: usize = 64;
const MAX_ACCOUNTS: usize = 4096;
const PAGE: usize = 64;
/// Other processes write too, so an account is counted again when its count is this old.
const LIFETIME: Duration = Duration::from_secs(60);
/// A count that would refuse a write is renewed sooner.
const LIFETIME_WHEN_FULL: Duration = Duration::from_secs(5);

type Account = Arc<tokio::sync::Mutex<Count>>;

/// The accounts, by scope. `None` is the pooled account.
#[derive(Default)]
pub struct KvQuota(Mutex<HashMap<Option<String>, Account>>);

#[derive(Default)]
struct Count {
    bytes: usize,
    scopes: HashSet<String>,
    counted_at: Option<Instant>,
}

/// Permission for one write. The charge locks the account, so that the key's old size stays true.
pub struct Charge {
    count: OwnedMutexGuard<Count>,
    bytes_after: usize,
}

impl KvQuota {
    pub async fn charge(
        &self,
        store: &dyn Store,
        write: &KvWrite,
        limit: KvLimit,
    ) -> Result<Result<Charge, Fault>, StoreError> {
        let KvWrite { scope, key, value, .. } = write;
        let own_scope = (!limit.is_pooled).then(|| scope.clone());
        let mut count = self.account(own_scope.clone()).lock_owned().await;
        let size = |value: Option<&[u8]>| value.map_or(0, |value| size_of_entry(key, value));
        let (old, new) = (size(store.kv_get_lossy(scope, key).await?.as_deref()), size(value.as_deref()));
        let is_refused = |count: &Count| new > old && count.bytes + new - old > limit.bytes;
        let lifetime = if is_refused(&count) { LIFETIME_WHEN_FULL } else { LIFETIME };
        if count.counted_at.is_none_or(|counted_at| counted_at.elapsed() > lifetime) {
            *count = Count::of(store, own_scope).await?;
        }
        if is_refused(&count) {
            return Ok(Err(fault!(Denied,
                "the key-value data would exceed {} MB", limit.bytes >> 20;
                "delete keys, or raise `kv_mb` in tenon.toml"
            )));
        }
        if !count.scopes.contains(scope) {
            store.kv_put(KvWrite::new(POOLED_SCOPES, scope, Some(Vec::new())), Durability::Process).await?;
            count.scopes.insert(scope.clone());
        }
        Ok(Ok(Charge { bytes_after: (count.bytes + new).saturating_sub(old), count }))
    }

    /// Deletes an untrusted guest's data, so that a later guest of that name inherits neither data nor cost.
    pub async fn clear(&self, store: &dyn Store, scope: &str) -> Result<(), StoreError> {
        let mut count = self.account(None).lock_owned().await;
        count.counted_at = None;
        for key in store.kv_keys(scope, "", None, usize::MAX).await? {
            store.kv_put(KvWrite::new(scope, &key, None), Durability::Process).await?;
        }
        store.kv_put(KvWrite::new(POOLED_SCOPES, scope, None), Durability::Process).await
    }

    fn account(&self, scope: Option<String>) -> Account {
        let mut accounts = lock(&self.0);
        // Each thread may have an account. One that is dropped is counted again when it is next used.
        if accounts.len() >= MAX_ACCOUNTS {
            accounts.retain(|scope, account| scope.is_none() || Arc::strong_count(account) > 1);
        }
        accounts.entry(scope).or_default().clone()
    }
}

impl Charge {
    /// Records that the write was made.
    pub fn pay(mut self) {
        self.count.bytes = self.bytes_after;
    }
}

impl Count {
    async fn of(store: &dyn Store, scope: Option<String>) -> Result<Self, StoreError> {
        let scopes = match scope {
            Some(scope) => vec![scope],
            None => store.kv_keys(POOLED_SCOPES, "", None, usize::MAX).await?,
        };
        let mut bytes = 0;
        for scope in &scopes {
            let mut pages = store.kv_pages(scope, "", PAGE);
            while let Some(entries) = pages.next().await? {
                bytes += entries.iter().map(|(key, value)| size_of_entry(key, value)).sum::<usize>();
            }
        }
        Ok(Self { bytes, scopes: scopes.into_iter().collect(), counted_at: Some(Instant::now()) })
    }
}

fn size_of_entry(key: &str, value: &[u8]) -> usize {
    key.len() + value.len() + OVERHEAD_BYTES
}
