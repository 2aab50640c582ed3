//! Enforces `disk_mb`. The store is measured from time to time, and this process's own writes are added in between.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tenon_base::{ErrorMessage, Fault, Result, StoreError, fault, lock, message, refused, throttled};
use tenon_store::Maintenance;

/// Other processes write and prune too, so a measurement is renewed at this age.
const LIFETIME: Duration = Duration::from_secs(10);
/// A measurement that would refuse a request is renewed sooner.
const LIFETIME_WHEN_FULL: Duration = Duration::from_secs(1);
/// A measurement lasts at least this many times as long as it took.
const COST_FACTOR: u32 = 20;
const REMEDY: &str = "delete threads, or ask the operator to prune its runs or raise `disk_mb`";

pub struct DiskMeter {
    store: Arc<dyn Maintenance>,
    last: Mutex<Option<Measurement>>,
    measuring: Arc<tokio::sync::Mutex<()>>,
    /// The limit of the last check, in bytes.
    limit: AtomicU64,
}

#[derive(Clone, Copy)]
struct Measurement {
    bytes: u64,
    /// What [`Maintenance::written_bytes`] was as the measurement began.
    written: u64,
    ended: Instant,
    took: Duration,
}

impl DiskMeter {
    pub fn new(store: Arc<dyn Maintenance>) -> Self {
        Self { store, last: Mutex::default(), measuring: Arc::default(), limit: u64::MAX.into() }
    }

    /// Refuses a request that is about to store `more` bytes, if they do not fit.
    pub async fn check(self: &Arc<Self>, limit_mb: u64, more: usize) -> Result<()> {
        let limit = limit_mb.saturating_mul(1 << 20);
        self.limit.store(limit, Ordering::Relaxed);
        let is_full = || self.estimate().saturating_add(more as u64) >= limit;
        let is_first = lock(&self.last).is_none();
        match is_first || is_full() {
            true => self.renew(LIFETIME_WHEN_FULL, true).await,
            false => self.renew(LIFETIME, false).await,
        }
        match limit.saturating_sub(self.estimate()) {
            0 => Err(refused!(Quota, shortage(limit))),
            left if left <= more as u64 => Err(refused!(Quota,
                "this takes {} KB, and the tenant has {} KB left of its {limit_mb} MB of disk space",
                more.div_ceil(1 << 10), left >> 10;
                "make it smaller, or {REMEDY}"
            )),
            _ => Ok(()),
        }
    }

    /// The bytes that are stored, from a measurement that is as recent as is cheap.
    pub async fn recent(self: &Arc<Self>) -> u64 {
        self.renew(LIFETIME_WHEN_FULL, true).await;
        self.estimate()
    }

    /// Measures again if the last measurement is too old. Unless the result `is_needed`, this does not wait.
    async fn renew(self: &Arc<Self>, lifetime: Duration, is_needed: bool) {
        if self.is_older_than(lifetime) {
            let guard = match is_needed {
                true => Some(self.measuring.clone().lock_owned().await),
                false => self.measuring.clone().try_lock_owned().ok(),
            };
            if let Some(guard) = guard.filter(|_| self.is_older_than(lifetime)) {
                // The work has a task of its own, so that a caller who leaves cannot have it begun again.
                let meter = self.clone();
                let task = tokio::spawn(async move {
                    if let Err(error) = meter.measure().await {
                        throttled!(tracing::warn!("cannot measure a tenant's disk space: {error}"));
                    }
                    drop(guard);
                });
                if is_needed {
                    let _ = task.await;
                }
            }
        }
    }

    /// Runs that have begun may take a quarter more, so that most of them reach their end.
    pub fn check_run(&self) -> Result<(), Fault> {
        let limit = self.limit.load(Ordering::Relaxed);
        if self.estimate() > limit.saturating_add(limit / 4) {
            Err(fault!(Budget, shortage(limit)))
        } else {
            Ok(())
        }
    }

    /// After a failure the estimate stands, so that a store in trouble is not asked again at once.
    async fn measure(&self) -> Result<u64, StoreError> {
        let (began, estimate, written) = (Instant::now(), self.estimate(), self.store.written_bytes());
        let measured = self.store.stored_bytes().await;
        let bytes = *measured.as_ref().unwrap_or(&estimate);
        let took = if measured.is_ok() { began.elapsed() } else { Duration::ZERO };
        *lock(&self.last) = Some(Measurement { bytes, written, ended: Instant::now(), took });
        measured
    }

    fn estimate(&self) -> u64 {
        let (bytes, written) = lock(&self.last).map_or((0, 0), |last| (last.bytes, last.written));
        bytes + self.store.written_bytes().saturating_sub(written)
    }

    fn is_older_than(&self, lifetime: Duration) -> bool {
        lock(&self.last).is_none_or(|last| last.ended.elapsed() > lifetime.max(last.took * COST_FACTOR))
    }
}

fn shortage(limit: u64) -> ErrorMessage {
    message!(
        "the tenant has no room left in its {} MB of disk space", limit >> 20;
        "{REMEDY}"
    )
}
