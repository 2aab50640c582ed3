//! Counts the crashes of servers that were reading a run's journal or linking its definitions.
//!
//! The journal counts later crashes. It cannot count these, because reading the journal may be what causes
//! them.

use serde::{Deserialize, Serialize};
use tenon_base::Result;
use tenon_store::{Durability, KvWrite, RunSummary, Store};

/// The key-value scope that holds a [`StoredCount`] under a run's id while the run is loading. This is a stored
/// format.
const SCOPE: &str = "loading";

#[derive(Serialize, Deserialize)]
struct StoredCount {
    #[serde(rename = "deaths")]
    crash_count: u32,
    /// The time in the run's summary. Any progress of the run changes that time, and so voids the count.
    updated_ms: u64,
}

/// The crash count of one claimed run.
pub(super) struct LoadCrashCount<'a> {
    store: &'a dyn Store,
    run: &'a RunSummary,
    /// How many crashes there have been in a row.
    pub crash_count: u32,
}

impl<'a> LoadCrashCount<'a> {
    /// Counts a crash in advance. [`LoadCrashCount::settle`] takes it back.
    pub async fn increment(store: &'a dyn Store, run: &'a RunSummary) -> Result<Self> {
        let stored = store.kv_get(SCOPE, &run.run_id).await?;
        let stored = stored.and_then(|bytes| serde_json::from_slice::<StoredCount>(&bytes).ok());
        let crash_count = stored
            .filter(|stored| stored.updated_ms == run.updated_ms)
            .map_or(0, |stored| stored.crash_count);
        let crashes = Self { store, run, crash_count };
        crashes.set(crash_count + 1).await?;
        Ok(crashes)
    }

    /// Takes the advance count back. Earlier crashes still count against a run that could not be loaded.
    pub async fn settle(self, is_loaded: bool) {
        if let Err(error) = self.set(if is_loaded { 0 } else { self.crash_count }).await {
            tenon_base::throttled!(tracing::warn!(
                run_id = self.run.run_id,
                "cannot store the count of a run's crashes: {error}"
            ));
        }
    }

    async fn set(&self, crash_count: u32) -> Result<()> {
        let value = serde_json::to_vec(&StoredCount { crash_count, updated_ms: self.run.updated_ms }).ok();
        let write = KvWrite::new(SCOPE, &self.run.run_id, value.filter(|_| crash_count > 0));
        Ok(self.store.kv_put(write, Durability::Process).await?)
    }
}
