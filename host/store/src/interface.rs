//! The interface of every store. Nothing here assumes that the store is local.

use std::pin::Pin;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};
use tenon_base::StoreError;

/// The eventual result of a store operation.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// The only batch that a store writes by itself. Restoring a backup adds this batch to the journal of each
/// run that is neither completed nor cancelled.
pub const RESTORED_ENTRY: &[u8] = b"\"restored\"\n";

/// Runs, their journals, key-value data and blobs, for one tenant.
///
/// A journal is a list of batches of opaque bytes. Every operation is safe to repeat.
pub trait Store: Send + Sync {
    /// Takes the sole right to advance a run, which need not exist yet: a run exists once its
    /// first batch is appended. Fails with [`StoreError::Busy`] while another claim is held.
    fn claim<'a>(&'a self, run: &'a str) -> StoreFuture<'a, Claim>;

    /// Keeps a claim alive, and returns the messages that [`Store::signal`] has left for the run
    /// since the last call. Cheap enough to call ten times a second.
    fn renew<'a>(&'a self, run: &'a str, fence: Fence) -> StoreFuture<'a, Vec<Vec<u8>>>;

    /// Commits a batch, whole or not at all, as number `expected_seq` (from 0) of the journal.
    fn append<'a>(
        &'a self,
        run: &'a str,
        fence: Fence,
        expected_seq: u64,
        batch: Batch,
    ) -> StoreFuture<'a, ()>;

    /// Releases a claim. A claim also ends when its process dies, either at once or when its lease expires.
    fn release(&self, run: &str, fence: Fence);

    /// Returns once other processes can see the run's release. This process sees it at once.
    fn released<'a>(&'a self, _run: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Returns once the first batch of every run is on the disk. The default suits a store that syncs each such
    /// batch as it commits.
    fn sync_starts(&self) -> StoreFuture<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// The time within which an operation usually ends, or `None` if each one waits for a network.
    fn usual_latency(&self) -> Option<Duration> {
        Some(Duration::from_millis(10))
    }

    /// Whether an outage usually ends without anyone's help, so that a run should wait for the store.
    fn has_transient_outages(&self) -> bool {
        false
    }

    /// Whether [`Store::release_until`] sets a timer.
    fn has_timers(&self) -> bool {
        false
    }

    /// Releases a claim, and has [`Store::due`] offer the run no sooner than this time, in Unix milliseconds.
    /// A new claim cancels the timer. A store without timers only releases the claim.
    fn release_until(&self, run: &str, fence: Fence, _wake_ms: u64) {
        self.release(run, fence);
    }

    /// Up to `limit` unclaimed runs that are due to continue, oldest first. A shared store offers each run to
    /// one caller at a time, and offers it again if it is not claimed soon.
    fn due(&self, limit: usize) -> StoreFuture<'_, Vec<String>> {
        Box::pin(async move {
            let filter = RunFilter { statuses: vec![Status::Interrupted], ..RunFilter::default() };
            Ok(self.list(&filter).await?.into_iter().rev().take(limit).map(|run| run.run_id).collect())
        })
    }

    /// Leaves a message for whoever holds the run's claim. Returns false if nobody does.
    fn signal<'a>(&'a self, run: &'a str, message: Vec<u8>) -> StoreFuture<'a, bool>;

    /// The run's batches in order, or none if there is no such run.
    fn journal<'a>(&'a self, run: &'a str) -> StoreFuture<'a, Vec<Vec<u8>>> {
        self.journal_from(run, 0)
    }

    /// The run's batches from number `first_seq` on.
    fn journal_from<'a>(&'a self, run: &'a str, first_seq: u64) -> StoreFuture<'a, Vec<Vec<u8>>>;

    /// The run's first batch, or `None` if there is no such run.
    fn first_batch<'a>(&'a self, run: &'a str) -> StoreFuture<'a, Option<Vec<u8>>> {
        Box::pin(async move { Ok(self.journal(run).await?.into_iter().next()) })
    }

    /// The run's latest summary.
    fn summary<'a>(&'a self, run: &'a str) -> StoreFuture<'a, Option<RunSummary>>;

    /// One page of runs, newest first.
    fn list<'a>(&'a self, filter: &'a RunFilter) -> StoreFuture<'a, Vec<RunSummary>>;

    /// The value of a key in a scope.
    fn kv_get<'a>(&'a self, scope: &'a str, key: &'a str) -> StoreFuture<'a, Option<Vec<u8>>>;

    /// Up to `limit` keys of a scope that begin with `prefix` and sort after `after`, in order.
    fn kv_keys<'a>(
        &'a self,
        scope: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>>;

    /// Like [`Store::kv_keys`], with the value of each.
    fn kv_entries<'a>(
        &'a self,
        scope: &'a str,
        prefix: &'a str,
        after: Option<&'a str>,
        limit: usize,
    ) -> StoreFuture<'a, Vec<(String, Vec<u8>)>>;

    /// Changes a key outside any run. Fails with [`StoreError::KvConflict`] as a batch's write does.
    fn kv_put(&self, write: KvWrite, durability: Durability) -> StoreFuture<'_, ()>;

    /// Whether the blob with this SHA-256 digest, in hex, is stored.
    fn has_blob<'a>(&'a self, digest: &'a str) -> StoreFuture<'a, bool>;

    /// Stores bytes durably, and returns their SHA-256 digest in hex.
    ///
    /// A blob is kept while an owner contains its digest, with no other hex digit on either side. An owner is
    /// a journal, a key's current value, or a kept blob that begins with `{`, `[` or `"`. A new blob has a
    /// lease that keeps it until it has an owner. The lease ends after a day, or on the deletion of a run
    /// that names the blob and was updated after this call.
    fn put_blob(&self, bytes: Vec<u8>) -> StoreFuture<'_, String>;

    /// The bytes with this digest, checked against it.
    fn blob<'a>(&'a self, digest: &'a str) -> StoreFuture<'a, Option<Vec<u8>>>;

    /// The size and the first `length` bytes of a blob. A store need not read or check the rest.
    fn blob_head<'a>(&'a self, digest: &'a str, length: usize) -> StoreFuture<'a, Option<BlobHead>> {
        Box::pin(async move {
            let head = |bytes: Vec<u8>| BlobHead {
                size: bytes.len(),
                start: bytes.into_iter().take(length).collect(),
            };
            Ok(self.blob(digest).await?.map(head))
        })
    }

    /// Deletes the matching runs that are not claimed. Also frees old values and blobs without an owner.
    fn prune<'a>(&'a self, filter: &'a RunFilter) -> StoreFuture<'a, Pruned>;

    /// Like [`Store::prune`], for the runs with these ids.
    fn delete_runs<'a>(&'a self, runs: &'a [String]) -> StoreFuture<'a, Pruned>;

    /// The runs whose first batch holds these bytes. This reads every first batch.
    fn find_runs<'a>(&'a self, bytes: &'a [u8]) -> StoreFuture<'a, Vec<String>>;

    /// Fails if commits are currently blocked. This is cheap enough to call twice a second.
    fn probe(&self) -> StoreFuture<'_, ()> {
        Box::pin(async { self.kv_get("health", "probe").await.map(drop) })
    }
}

/// What [`Store::blob_head`] finds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlobHead {
    /// The size of the whole blob, in bytes.
    pub size: usize,
    /// The blob's first bytes.
    pub start: Vec<u8>,
}

/// The right to advance one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    /// The token that each later operation on the run must present.
    pub fence: Fence,
    /// How many batches the journal holds: 0 for a new run.
    pub next_seq: u64,
    /// Whether there is no such run, but one was pruned whose id the store [remembers](crate::Pruning).
    pub is_remembered: bool,
}

/// A fencing token, which identifies one claim on a run. A commit with a stale fence is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence(pub u64);

/// One atomic commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    /// Journal entries, opaque to the store.
    pub entries: Vec<u8>,
    /// Replaces the run's summary. The first batch must carry one.
    pub summary: Option<RunSummary>,
    /// Whether the run is about to be released to sleep. Until its next summary it is then listed as running,
    /// and not as interrupted. A store with timers learns this from [`Store::release_until`] instead.
    pub is_asleep: bool,
    /// Digests of blobs that the run owns even if its entries do not name them. They must be stored.
    pub blobs: Vec<String>,
    /// A key-value write that commits together with the entries.
    pub kv: Option<KvWrite>,
    /// How far the commit must get before `append` returns.
    pub durability: Durability,
}

/// The failure that a commit, and all earlier commits, must survive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Durability {
    /// The commit survives the death of any process, and reaches the disk soon after.
    #[default]
    Process,
    /// The commit survives a power failure.
    Disk,
}

/// A change to one key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KvWrite {
    /// The namespace of the key.
    pub scope: String,
    /// The key within the scope.
    pub key: String,
    /// If set, the batch fails with [`StoreError::KvConflict`] unless the key holds exactly this.
    pub expected: Option<Option<Vec<u8>>>,
    /// The new value; `None` deletes.
    pub value: Option<Vec<u8>>,
}

impl KvWrite {
    /// A write that does not depend on what the key holds.
    pub fn new(scope: &str, key: &str, value: Option<Vec<u8>>) -> Self {
        Self { scope: scope.to_owned(), key: key.to_owned(), expected: None, value }
    }
}

/// What listings show of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunSummary {
    /// The run's id.
    pub run_id: String,
    /// The name of its workflow.
    pub workflow: String,
    /// The run's status.
    pub status: Status,
    /// When the run began, in milliseconds since the Unix epoch. This never changes.
    pub started_ms: u64,
    /// When this summary was written.
    pub updated_ms: u64,
}

/// The status of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// A process is advancing the run.
    Running,
    /// The run was running, and nobody holds its claim. Stores derive this status, and never write it.
    Interrupted,
    /// The run waits for an answer.
    Paused,
    /// The run reached its end.
    Completed,
    /// A step failed.
    Failed,
    /// The run was stopped, and cannot be resumed.
    Cancelled,
}

impl Status {
    /// Whether the run has neither ended nor paused.
    pub fn is_unfinished(self) -> bool {
        matches!(self, Self::Running | Self::Interrupted)
    }
}

/// Selects runs. The default selects all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunFilter {
    /// Runs with any of these statuses. An empty list allows every status.
    pub statuses: Vec<Status>,
    /// Runs of this workflow.
    pub workflow: Option<String>,
    /// Runs last updated before this time, in milliseconds since the Unix epoch.
    pub updated_before_ms: Option<u64>,
    /// Runs that are listed after the run with this id, which gives the next page.
    pub after: Option<String>,
    /// The most runs to select.
    pub limit: Option<usize>,
}

/// What pruning removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pruned {
    /// The number of deleted runs.
    pub runs: u64,
    /// The disk space that was freed.
    pub bytes: u64,
}
