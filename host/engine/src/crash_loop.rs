//! Telling a run that kills its process from those that die with it.
//!
//! Each time that a server takes a run up by itself counts against the run, until it makes progress
//! or is seen to be harmless. A run with several such counts is watched alone: no other is taken up
//! until it has been cleared, so the next death is its own doing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tenon_access::Halt;
use tenon_base::{Fault, FaultKind, Result, lock};
use tenon_journal::{End, Entry, Journal, now_us};
use tenon_store::{Durability, RunSummary, Status};
use tokio::sync::{Mutex, MutexGuard};

use super::Run;

const DEATHS_TO_SUSPECT: u32 = 2;
const MAX_DEATHS: u32 = 5;
/// A run that computes for less than a fiftieth of this only waits.
const IDLE: Duration = Duration::from_millis(500);
/// One that the process outlives by this much is harmless, whatever it does.
const LONGEST: Duration = Duration::from_secs(30);

static TAKING_UP: Mutex<()> = Mutex::const_new(());

/// That of a run which nobody asked to go on.
pub struct CrashLoopGuard {
    alone: Option<MutexGuard<'static, ()>>,
    began: Instant,
    /// When it was last looked at, and for how long it had computed by then.
    looked: (Instant, Duration),
}

impl CrashLoopGuard {
    /// Waits until no run is watched alone.
    pub async fn begin() -> Self {
        let (alone, now) = (Some(TAKING_UP.lock().await), Instant::now());
        Self { alone, began: now, looked: (now, Duration::ZERO) }
    }

    /// Whether a run that has died so often is to be left failed.
    pub fn is_exhausted(deaths: u32) -> bool {
        deaths >= MAX_DEATHS
    }

    /// Lets the next run be taken up, unless this one has died often enough to be watched alone.
    pub fn after(mut self, deaths: u32) -> Self {
        self.alone.take_if(|_| deaths < DEATHS_TO_SUSPECT);
        self
    }

    /// Leaves a run failed without reading its journal, and says why.
    pub async fn fail(journal: &Journal, run: &RunSummary) -> Result<String> {
        let message = format!(
            "the process died {MAX_DEATHS} times in a row as it continued this run, which may be the cause, \
             so the run is left failed; to try again, use `tenon resume {id}` or POST /api/runs/{id}/resume",
            id = run.run_id
        );
        let error = Some(Fault::new(FaultKind::Crashed, message.clone()).into());
        journal.describe(&run.workflow, run.started_ms * 1000, Status::Failed, Vec::new());
        journal.close(Some(&Entry::End(End { status: Status::Failed, error, time: now_us() }))).await?;
        Ok(message)
    }

    fn is_served(&mut self, computed: Option<Duration>) -> bool {
        let (time, before) = self.looked;
        if time.elapsed() < IDLE {
            return false;
        }
        self.looked = (Instant::now(), computed.unwrap_or(before));
        computed.is_some_and(|computed| computed - before < IDLE / 50) || self.began.elapsed() > LONGEST
    }
}

impl Run {
    pub(super) fn has_proved_harmless(&self) -> bool {
        lock(&self.crash_guard)
            .as_mut()
            .is_some_and(|crash_guard| crash_guard.is_served(self.scheduler.compute_time()))
    }

    pub(super) async fn clear_crash_count(self: &Arc<Self>) -> Result<(), Halt> {
        // The next run is taken up only once this is stored.
        let Some(_probation) = lock(&self.crash_guard).take() else { return Ok(()) };
        self.record(&[Entry::Cleared]);
        self.commit(Durability::Process).await
    }
}
