//! Reading journals within `host_memory_mb`.

use tenon_base::{MemoryReservation, Result, StoreError};
use tenon_journal::{History, Journal, Purpose, unpack, unpacked_length};

use crate::Environment;

/// A journal's size is known only after the fetch, so each tenant fetches only a few journals at a time.
pub const MAX_CONCURRENT_FETCHES: usize = 2;

impl Environment {
    /// Fetches a run's journal and parses it with `read`, reserving memory for `copies` of its values.
    pub async fn read_journal<T>(
        &self,
        run_id: &str,
        copies: usize,
        read: impl FnOnce(&[Vec<u8>]) -> Result<T>,
    ) -> Result<(T, MemoryReservation)> {
        self.read_fetched(self.store.journal(run_id), copies, read).await
    }

    /// Reads what a claimed run has done so far.
    pub async fn history_of(&self, journal: &Journal) -> Result<History> {
        let read = self.read_journal(journal.run_id(), 1, |batches| {
            journal.continue_after(batches);
            History::read(batches, Purpose::Resume)
        });
        let (history, memory) = read.await?;
        journal.set_parsed_size(memory.bytes());
        Ok(History::holding((history, memory)))
    }

    /// Like [`Environment::read_journal`], for the stored batches that `fetch` gives.
    pub async fn read_fetched<T>(
        &self,
        fetch: impl Future<Output = Result<Vec<Vec<u8>>, StoreError>>,
        copies: usize,
        read: impl FnOnce(&[Vec<u8>]) -> Result<T>,
    ) -> Result<(T, MemoryReservation)> {
        let memory = self.hold();
        if !memory.counts() {
            return Ok((read(&unpack(fetch.await?)?)?, memory));
        }
        let _permit = self.journal_fetches.acquire().await;
        let batches = fetch.await?;
        let length = unpacked_length(&batches)?;
        memory.reserve(length)?;
        let value = memory.compute(|| {
            let batches = unpack(batches)?;
            let parsed: usize = batches.iter().map(|batch| tenon_graph::size_when_parsed(batch)).sum();
            memory.reserve(copies * parsed).and_then(|()| read(&batches))
        })?;
        memory.release(length);
        Ok((value, memory))
    }
}
