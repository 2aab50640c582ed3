//! The key-value writes of a trial with canned replies. They hide the real data from that run alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tenon_store::KvWrite;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrialWrite {
    scope: String,
    key: String,
    /// `None` deletes the key.
    value: Option<String>,
}

/// The written values, by scope and then by key.
#[derive(Clone, Default)]
pub struct TrialWrites(BTreeMap<String, BTreeMap<String, Option<String>>>);

impl TrialWrites {
    pub fn apply(&mut self, TrialWrite { scope, key, value }: TrialWrite) {
        self.0.entry(scope).or_default().insert(key, value);
    }

    /// Makes a write, unless the key does not hold what it expects. `real` is the store's value.
    pub fn write(&mut self, write: KvWrite, real: Option<Vec<u8>>) -> Option<TrialWrite> {
        let KvWrite { scope, key, expected, value } = write;
        if expected.is_some_and(|expected| expected != self.value(&scope, &key, real)) {
            return None;
        }
        let write =
            TrialWrite { scope, key, value: value.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()) };
        self.apply(write.clone());
        Some(write)
    }

    /// What the trial sees at a key where the store has `real`.
    pub fn value(&self, scope: &str, key: &str, real: Option<Vec<u8>>) -> Option<Vec<u8>> {
        let written = self.0.get(scope).and_then(|keys| keys.get(key));
        written.map_or(real, |value| value.clone().map(String::into_bytes))
    }

    /// The most keys of a scope that the trial can have deleted.
    pub fn count(&self, scope: &str) -> usize {
        self.0.get(scope).map_or(0, BTreeMap::len)
    }

    /// The keys that the trial sees where the store lists `real`, in order.
    pub fn keys(&self, scope: &str, prefix: &str, after: Option<&str>, real: Vec<String>) -> Vec<String> {
        let Some(written) = self.0.get(scope) else { return real };
        let is_listed = |key: &str| key.starts_with(prefix) && after.is_none_or(|after| key > after);
        let added = written.iter().filter(|(key, value)| value.is_some() && is_listed(key));
        let kept = real.into_iter().filter(|key| !written.contains_key(key));
        BTreeSet::from_iter(kept.chain(added.map(|(key, _)| key.clone()))).into_iter().collect()
    }
}
