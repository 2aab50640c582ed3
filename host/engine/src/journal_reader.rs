//! Reading journals within `host_memory_mb`.

use tenon_base::{MemoryReservation, Result, StoreError};
use tenon_journal::{History, Journal, Purpose};

use crate::Environment;

/// A journal's size is known only after the fetch, so each tenant fetches only a few journals at a time.
pub(crate) const MAX_CONCURRENT_FETCHES: usize = 2;

impl Environment {
    /// What `read` makes of a run's journal, with room held for that many `copies` of its values.
    pub async fn read_journal<T>(
        &self,
        run_id: &str,
        copies: usize,
        read: impl FnOnce(&[Vec<u8>]) -> Result<T>,
    ) -> Result<(T, MemoryReservation)> {
        self.read_fetched(self.store.journal(run_id), copies, read).await
    }

    /// What a claimed run has done so far.
    pub async fn history_of(&self, journal: &Journal) -> Result<History> {
        let read = self.read_fetched(journal.stored(), 1, |batches| History::read(batches, Purpose::Resume));
        let (history, held) = read.await?;
        journal.set_parsed_size(held.bytes());
        Ok(History::holding((history, held)))
    }

    pub async fn read_fetched<T>(
        &self,
        fetch: impl Future<Output = Result<Vec<Vec<u8>>, StoreError>>,
        copies: usize,
        read: impl FnOnce(&[Vec<u8>]) -> Result<T>,
    ) -> Result<(T, MemoryReservation)> {
        let held = self.hold();
        if !held.counts() {
            return Ok((read(&fetch.await?)?, held));
        }
        let _permit = self.journal_fetches.acquire().await;
        let batches = fetch.await?;
        let length = batches.iter().map(Vec::len).sum();
        held.reserve(length)?;
        let value = held.compute(|| {
            let parsed: usize = batches.iter().map(|batch| tenon_graph::size_when_parsed(batch)).sum();
            held.reserve(copies * parsed).and_then(|()| read(&batches))
        })?;
        held.release(length);
        Ok((value, held))
    }
}
