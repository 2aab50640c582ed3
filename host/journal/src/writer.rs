//! Appends to the journal of a claimed run.
//!
//! Entries are buffered in memory. A commit stores the whole buffer, so branches share their syncs.
//!
//! During an outage of the store, a commit is retried as long as giving up would lose a response, or if the
//! run was told to wait through outages.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use tenon_base::{MemoryReservation, StoreError, lock};
use tenon_store::{Backoff, Batch, Claim, Durability, Fence, KvWrite, RunSummary, Status, Store};
use tokio::sync::watch;

use super::packing::{Packer, PendingText};
use super::{Entry, now_us};

/// A run whose buffer is larger than this waits for the store before it adds more.
const MAX_BUFFER_BYTES: usize = 256 << 10;

pub struct Journal {
    store: Arc<dyn Store>,
    run_id: String,
    fence: Fence,
    /// Whether the id is that of a pruned run, which must not begin again.
    pub is_remembered: bool,
    buffer: Mutex<Buffer>,
    /// Batches are packed under the committer's lock, and so in the order in which they are stored.
    packer: Mutex<Packer>,
    /// The bytes that have been read or added, unpacked.
    length: AtomicUsize,
    /// The memory that those bytes take once parsed. It is counted only while `is_sized` is set.
    parsed_size: AtomicUsize,
    is_sized: AtomicBool,
    committer: tokio::sync::Mutex<Committer>,
    /// How many entries have reached the store. The count changes only under the committer's lock.
    written: AtomicU64,
    /// Set if the run waits through every outage. The receiver says whether the run has been interrupted.
    waits_until: OnceLock<watch::Receiver<bool>>,
    /// The error that stopped the journal. After it, nothing more is stored, and so no effect leaves.
    stopped: OnceLock<StoreError>,
}

#[derive(Default)]
struct Buffer {
    /// The next batch, without its entries.
    batch: Batch,
    text: PendingText,
    /// How many entries there have been.
    count: u64,
    /// How many requests have left and not been answered.
    awaited_responses: usize,
    /// What `count` was after the last response.
    count_at_response: u64,
}

/// A guard for a request that has been sent. Drop it once the request's result has been added.
pub struct AwaitedResponse<'a>(&'a Journal);

struct Committer {
    next_seq: u64,
    /// A batch whose committer was cancelled half way. Appending is safe to repeat.
    unconfirmed: Option<Batch>,
    synced: u64,
}

impl Journal {
    pub async fn claim(store: Arc<dyn Store>, run_id: &str) -> Result<Self, StoreError> {
        let Claim { fence, next_seq, is_remembered } = store.claim(run_id).await?;
        let committer = Committer { next_seq, unconfirmed: None, synced: 0 }.into();
        Ok(Self {
            store,
            run_id: run_id.to_owned(),
            fence,
            is_remembered,
            buffer: Mutex::default(),
            packer: Mutex::default(),
            length: 0.into(),
            parsed_size: 0.into(),
            is_sized: true.into(),
            committer,
            written: 0.into(),
            waits_until: OnceLock::new(),
            stopped: OnceLock::new(),
        })
    }

    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    /// Whether the store has no entry of the run yet.
    pub async fn is_new(&self) -> bool {
        self.batch_count().await == 0
    }

    /// How many batches the store holds.
    pub async fn batch_count(&self) -> u64 {
        self.committer.lock().await.next_seq
    }

    /// Takes all the stored batches, unpacked, so that new entries need not repeat their text.
    pub fn continue_after(&self, batches: &[Vec<u8>]) {
        self.length.store(batches.iter().map(Vec::len).sum(), Ordering::Relaxed);
        lock(&self.packer).continue_after(batches);
    }

    pub fn length(&self) -> usize {
        self.length.load(Ordering::Relaxed)
    }

    pub fn parsed_size(&self) -> usize {
        self.parsed_size.load(Ordering::Relaxed)
    }

    /// Takes the size from the reader of the stored batches, which has measured them already.
    pub fn set_parsed_size(&self, bytes: usize) {
        self.parsed_size.store(bytes, Ordering::Relaxed);
    }

    /// Counts the text that is kept for packing in `memory`. Without a memory limit, entries are not measured.
    pub fn count_in(&self, memory: MemoryReservation) {
        self.is_sized.store(memory.counts(), Ordering::Relaxed);
        lock(&self.packer).count_in(memory);
    }

    fn encode(&self, entry: &Entry, text: &mut PendingText) {
        let before = text.len();
        let parsed_size = text.add(entry, self.is_sized.load(Ordering::Relaxed));
        self.length.fetch_add(text.len() - before, Ordering::Relaxed);
        self.parsed_size.fetch_add(parsed_size, Ordering::Relaxed);
    }

    /// Adds entries, which reach the store together. Returns whether it is time to commit.
    pub fn add<'a, 'b: 'a>(&self, entries: impl IntoIterator<Item = &'a Entry<'b>>) -> bool {
        let mut buffer = lock(&self.buffer);
        for entry in entries {
            buffer.count += 1;
            self.encode(entry, &mut buffer.text);
        }
        buffer.text.len() > MAX_BUFFER_BYTES
    }

    /// Whether entries wait to be committed.
    pub fn has_uncommitted(&self) -> bool {
        lock(&self.buffer).text.len() > 0
    }

    pub fn is_buffer_full(&self) -> bool {
        lock(&self.buffer).text.len() > MAX_BUFFER_BYTES
    }

    /// Sets what listings show from the next commit on, and the blobs that the run needs.
    pub fn describe(&self, workflow: &str, started_us: u64, status: Status, blobs: Vec<String>) {
        let (run_id, workflow) = (self.run_id.clone(), workflow.to_owned());
        let summary = RunSummary {
            run_id,
            workflow,
            status,
            started_ms: started_us / 1000,
            updated_ms: now_us() / 1000,
        };
        let batch = &mut lock(&self.buffer).batch;
        batch.summary = Some(summary);
        batch.blobs.extend(blobs);
    }

    /// Like [`Journal::describe`], for a run that is about to be unloaded until a timer ends.
    pub fn describe_asleep(&self, workflow: &str, started_us: u64) {
        self.describe(workflow, started_us, Status::Running, Vec::new());
        lock(&self.buffer).batch.is_asleep = true;
    }

    /// Makes the run the owner of a blob that its entries do not name.
    pub fn adopt(&self, blob: String) {
        lock(&self.buffer).batch.blobs.push(blob);
    }

    /// Adds a write to the next commit. It must not depend on what its key holds.
    pub fn put(&self, write: KvWrite) {
        lock(&self.buffer).batch.kv = Some(write);
    }

    /// From now on the run waits through every outage, until `interrupted` is set.
    pub fn wait_through_outages(&self, interrupted: watch::Receiver<bool>) {
        self.waits_until.get_or_init(|| interrupted);
    }

    pub fn await_response(&self) -> AwaitedResponse<'_> {
        lock(&self.buffer).awaited_responses += 1;
        AwaitedResponse(self)
    }

    /// Repeats an operation on the store for as long as the run waits for an outage to end.
    pub async fn retrying<T, F>(&self, operation: impl Fn() -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let mut backoff = Backoff::default();
        loop {
            match operation().await {
                Err(outage @ StoreError::Outage(_)) if self.should_wait() => {
                    Box::pin(backoff.wait(&outage)).await;
                }
                done => return done,
            }
        }
    }

    fn should_wait(&self) -> bool {
        let Buffer { awaited_responses, count_at_response, .. } = *lock(&self.buffer);
        let would_lose = awaited_responses > 0 || count_at_response > self.written.load(Ordering::Relaxed);
        let waits_anyway = self.waits_until.get().is_some_and(|interrupted| !*interrupted.borrow());
        self.failure().is_none() && (would_lose || waits_anyway)
    }

    pub async fn commit(&self, durability: Durability) -> Result<(), StoreError> {
        let wanted = lock(&self.buffer).count;
        self.commit_through(&mut *self.committer.lock().await, wanted, durability).await
    }

    /// Commits `entry` together with a write. Returns false, and stores neither, if the key does not hold
    /// what the write expects. A damaged value gives an error that does not stop the run.
    pub async fn commit_with(&self, entry: &Entry<'_>, write: KvWrite) -> Result<bool, StoreError> {
        let mut committer = self.committer.lock().await;
        let wanted = lock(&self.buffer).count;
        self.commit_through(&mut committer, wanted, Durability::Process).await?;
        let mut text = PendingText::default();
        self.encode(entry, &mut text);
        let entries = lock(&self.packer).pack(text);
        committer.unconfirmed = Some(Batch { entries, kv: Some(write), ..Batch::default() });
        self.confirm(&mut committer).await
    }

    /// Keeps the claim, and returns what other processes have sent.
    pub async fn signals(&self) -> Result<Vec<Vec<u8>>, StoreError> {
        self.store.renew(&self.run_id, self.fence).await
    }

    pub fn stop(&self, reason: StoreError) {
        self.stopped.get_or_init(|| reason);
    }

    pub fn failure(&self) -> Option<&StoreError> {
        self.stopped.get()
    }

    /// Adds a last entry, syncs, and gives the claim up.
    pub async fn close(&self, last: Option<&Entry<'_>>) -> Result<(), StoreError> {
        self.close_until(last, None).await
    }

    /// Like [`Journal::close`]. The store offers the run to no server before `wakes_ms`.
    pub async fn close_until(
        &self,
        last: Option<&Entry<'_>>,
        wakes_ms: Option<u64>,
    ) -> Result<(), StoreError> {
        let mut committer = self.committer.lock().await;
        self.add(last);
        let wanted = lock(&self.buffer).count;
        let closed = self.commit_through(&mut committer, wanted, Durability::Disk).await;
        self.stop(StoreError::Fenced(self.run_id.clone()));
        match wakes_ms {
            Some(wakes_ms) => self.store.release_until(&self.run_id, self.fence, wakes_ms),
            None => self.store.release(&self.run_id, self.fence),
        }
        closed?;
        // The caller may turn to another server at once, so this waits for the release. The store retries a
        // failed release.
        if let Err(error) = self.store.released(&self.run_id).await {
            tenon_base::throttled!(tracing::warn!(run_id = self.run_id, "cannot release a run yet: {error}"));
        }
        Ok(())
    }

    async fn commit_through(
        &self,
        committer: &mut Committer,
        wanted: u64,
        durability: Durability,
    ) -> Result<(), StoreError> {
        self.confirm(committer).await?;
        let is_sync = durability == Durability::Disk;
        if wanted <= if is_sync { committer.synced } else { self.written.load(Ordering::Relaxed) } {
            return Ok(());
        }
        let (batch, text, count) = {
            let mut buffer = lock(&self.buffer);
            (std::mem::take(&mut buffer.batch), std::mem::take(&mut buffer.text), buffer.count)
        };
        let entries = lock(&self.packer).pack(text);
        committer.unconfirmed = Some(Batch { entries, durability, ..batch });
        self.confirm(committer).await?;
        self.written.store(count, Ordering::Relaxed);
        if is_sync {
            committer.synced = count;
        }
        Ok(())
    }

    async fn confirm(&self, committer: &mut Committer) -> Result<bool, StoreError> {
        if let Some(error) = self.stopped.get() {
            return Err(error.clone());
        }
        let Committer { unconfirmed: Some(batch), next_seq, .. } = &*committer else { return Ok(true) };
        let append = || self.store.append(&self.run_id, self.fence, *next_seq, batch.clone());
        let appended = self.retrying(append).await;
        let is_write = committer.unconfirmed.take().is_some_and(|batch| batch.kv.is_some());
        if appended.is_err() {
            lock(&self.packer).retract();
        }
        match appended {
            Ok(()) => committer.next_seq += 1,
            Err(StoreError::KvConflict) => return Ok(false),
            Err(damage @ StoreError::Damaged(_)) if is_write => return Err(damage),
            Err(error) => return Err(self.stopped.get_or_init(|| error).clone()),
        }
        Ok(true)
    }
}

impl Drop for AwaitedResponse<'_> {
    fn drop(&mut self) {
        let mut buffer = lock(&self.0.buffer);
        buffer.awaited_responses -= 1;
        buffer.count_at_response = buffer.count;
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.store.release(&self.run_id, self.fence);
    }
}
