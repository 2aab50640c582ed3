//! Counting the deaths of servers that were reading a run's journal or linking its definitions.
//!
//! Later deaths are counted in the journal. These cannot be, since reading it may be what kills.

use serde::{Deserialize, Serialize};
use tenon_base::Result;
use tenon_store::{Durability, KvWrite, RunSummary, Store};

/// A stored format: a [`Stored`] by run id, from the start of loading until its end.
const SCOPE: &str = "loading";

#[derive(Serialize, Deserialize)]
struct Stored {
    deaths: u32,
    /// That of the run's summary. Whatever else advances the run changes it, and so voids the count.
    updated_ms: u64,
}

/// The count of one claimed run.
pub(super) struct Tally<'a> {
    store: &'a dyn Store,
    run: &'a RunSummary,
    /// How many deaths there have been in a row.
    pub deaths: u32,
}

impl<'a> Tally<'a> {
    /// Counts a death in advance. [`Tally::settle`] takes it back.
    pub async fn raise(store: &'a dyn Store, run: &'a RunSummary) -> Result<Self> {
        let stored = store.kv_get(SCOPE, &run.run_id).await?;
        let stored = stored.and_then(|bytes| serde_json::from_slice::<Stored>(&bytes).ok());
        let deaths =
            stored.filter(|stored| stored.updated_ms == run.updated_ms).map_or(0, |stored| stored.deaths);
        let tally = Self { store, run, deaths };
        tally.set(deaths + 1).await?;
        Ok(tally)
    }

    /// Earlier deaths still count against a run that could not be loaded.
    pub async fn settle(self, is_loaded: bool) {
        if let Err(error) = self.set(if is_loaded { 0 } else { self.deaths }).await {
            tenon_base::throttled!(tracing::warn!(
                run_id = self.run.run_id,
                "cannot store the count of a run's crashes: {error}"
            ));
        }
    }

    async fn set(&self, deaths: u32) -> Result<()> {
        let value = serde_json::to_vec(&Stored { deaths, updated_ms: self.run.updated_ms }).ok();
        let (scope, key) = (SCOPE.to_owned(), self.run.run_id.clone());
        let write = KvWrite { scope, key, expected: None, value: value.filter(|_| deaths > 0) };
        Ok(self.store.kv_put(write, Durability::Process).await?)
    }
}
