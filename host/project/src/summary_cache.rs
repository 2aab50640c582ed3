//! Keeps what a listing read from a run's journal, so that polling reads only the journals that have changed.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;

use serde::Serialize;
use tenon_base::lock;
use tenon_store::RunSummary;

/// The cache starts afresh at this size, with each value counted as its JSON.
const MAX_BYTES: usize = 5 << 20;
/// A larger value would soon push out all the others.
const MAX_VALUE_BYTES: usize = MAX_BYTES / 100;

/// Values that hold for as long as their run's summary stays the same.
pub(crate) struct SummaryCache<T> {
    hasher: RandomState,
    entries: Mutex<Entries<T>>,
}

struct Entries<T> {
    values: HashMap<u64, T>,
    bytes: usize,
}

impl<T> Default for SummaryCache<T> {
    fn default() -> Self {
        Self { hasher: RandomState::new(), entries: Entries { values: HashMap::new(), bytes: 0 }.into() }
    }
}

impl<T: Clone + Serialize> SummaryCache<T> {
    pub fn get(&self, run: &RunSummary) -> Option<T> {
        lock(&self.entries).values.get(&self.key(run)).cloned()
    }

    /// `read_ms` is a time before the journal was read.
    pub fn insert(&self, run: &RunSummary, read_ms: u64, value: &T) {
        let bytes = size_of::<(u64, T)>() + serde_json::to_vec(value).map_or(0, |json| json.len());
        // A summary from that very millisecond could have been replaced by an equal one.
        if run.updated_ms >= read_ms || bytes > MAX_VALUE_BYTES {
            return;
        }
        let entries = &mut *lock(&self.entries);
        if entries.bytes + bytes > MAX_BYTES {
            entries.values.clear();
            entries.bytes = 0;
        }
        entries.bytes += bytes;
        entries.values.insert(self.key(run), value.clone());
    }

    fn key(&self, run: &RunSummary) -> u64 {
        self.hasher.hash_one((&run.run_id, run.status, run.updated_ms))
    }
}
