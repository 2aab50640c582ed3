//! Finding a run that crashes its process, among the other runs that die in the same crash.
//!
//! Each automatic recovery adds to a run's crash count, which is cleared when the run makes progress
//! or proves harmless. A run with several crashes is recovered alone: no other run is recovered until
//! the count is cleared, so that the next crash can be blamed on that run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tenon_access::Halt;
use tenon_base::{Result, fault, lock};
use tenon_journal::{End, Entry, Journal, now_us};
use tenon_link::config::Config;
use tenon_store::{Durability, RunSummary, Status};
use tokio::sync::{Mutex, MutexGuard};

use super::{Run, stop_notice};

const CRASHES_BEFORE_ISOLATION: u32 = 2;
const MAX_CRASHES: u32 = 5;
/// A run that computes for less than a fiftieth of this interval is idle, and so harmless.
const IDLE_INTERVAL: Duration = Duration::from_millis(500);
/// A run is harmless if the process survives it for this long, whatever the run does.
const MAX_WATCH: Duration = Duration::from_secs(30);

static RECOVERY_LOCK: Mutex<()> = Mutex::const_new(());

/// Watches a run that the server recovered by itself, until the run proves harmless.
pub struct CrashLoopGuard {
    recovery_lock: Option<MutexGuard<'static, ()>>,
    began: Instant,
    /// The time of the last check, and how long the run had computed by then.
    last_check: (Instant, Duration),
}

impl CrashLoopGuard {
    /// Waits until no run is being recovered alone.
    pub async fn begin() -> Self {
        let (recovery_lock, now) = (Some(RECOVERY_LOCK.lock().await), Instant::now());
        Self { recovery_lock, began: now, last_check: (now, Duration::ZERO) }
    }

    /// Whether a run with this crash count is to be left failed.
    pub fn is_exhausted(crash_count: u32) -> bool {
        crash_count >= MAX_CRASHES
    }

    /// Lets the next run be recovered, unless this run has crashed often enough to be recovered alone.
    pub fn after(mut self, crash_count: u32) -> Self {
        self.recovery_lock.take_if(|_| crash_count < CRASHES_BEFORE_ISOLATION);
        self
    }

    /// Leaves a run failed without reading its journal, and says why.
    pub async fn fail(journal: &Journal, run: &RunSummary, config: &Config) -> Result<String> {
        let message = format!(
            "the process died {MAX_CRASHES} times in a row as it continued this run, which may be the cause, \
             so the run is left failed; to try again, use `tenon resume {id}` or POST /api/runs/{id}/resume",
            id = run.run_id
        );
        let error = Some(fault!(Crashed, message.clone()).into());
        journal.describe(&run.workflow, run.started_ms * 1000, Status::Failed, Vec::new());
        let end = End { status: Status::Failed, error, time: now_us() };
        stop_notice::post(journal, config, &run.workflow, &end, Vec::new());
        journal.close(Some(&Entry::End(end))).await?;
        Ok(message)
    }

    fn is_harmless(&mut self, computed: Option<Duration>) -> bool {
        let (time, before) = self.last_check;
        if time.elapsed() < IDLE_INTERVAL {
            return false;
        }
        self.last_check = (Instant::now(), computed.unwrap_or(before));
        computed.is_some_and(|computed| computed - before < IDLE_INTERVAL / 50)
            || self.began.elapsed() > MAX_WATCH
    }
}

impl Run {
    pub(super) fn has_proved_harmless(&self) -> bool {
        lock(&self.crash_guard)
            .as_mut()
            .is_some_and(|crash_guard| crash_guard.is_harmless(self.scheduler.compute_time()))
    }

    pub(super) async fn clear_crash_count(self: &Arc<Self>) -> Result<(), Halt> {
        // The guard keeps the next run from being recovered until the entry is stored.
        let Some(_guard) = lock(&self.crash_guard).take() else { return Ok(()) };
        self.record(&[Entry::Cleared]);
        self.commit(Durability::Process).await
    }
}
