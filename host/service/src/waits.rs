//! Sends events, and rings the alarms of deadlines, sleeping runs and undelivered events.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use tenon_base::{Error, Refusal, Result, StoreError, lock, throttled};
use tenon_journal::{Alarm, StoredAlarm, now_us};
use tenon_project::internals::{Posted, Woken};
use tenon_project::{NewEvent, Sent};
use tokio::sync::Semaphore;

use super::Service;

const ALARMS_AT_ONCE: usize = 16;
/// How long a sender waits to hear which runs took its event. The delivery goes on afterwards.
const DELIVERY_WAIT: Duration = Duration::from_secs(2);
/// How soon an alarm is tried again while another process has its run.
const BUSY_RETRY_MS: u64 = 1000;

/// The state of one service's alarms.
#[derive(Default)]
pub(super) struct AlarmClock {
    is_started: AtomicBool,
    /// The keys of the alarms that this service is ringing.
    ringing: Mutex<HashSet<String>>,
}

impl Service {
    /// Stores an event, and continues the runs that wait for it in the background. It returns their ids.
    pub async fn send(&self, event: NewEvent) -> Result<Sent<String>> {
        self.send_with(event, false).await
    }

    pub(super) async fn send_with(&self, event: NewEvent, keeps_receipt: bool) -> Result<Sent<String>> {
        self.check_takes_runs()?;
        let Posted { is_repeat, alarm } = self.internals().post(event, keeps_receipt).await?;
        let service = self.clone();
        let delivering = self.detached(|_| async move { Ok(service.ring(alarm).await) });
        let runs = tokio::time::timeout(DELIVERY_WAIT, delivering).await.ok().and_then(Result::ok);
        Ok(Sent { is_repeat, runs: runs.unwrap_or_default() })
    }

    /// Reads the alarms again, since other processes set them too. The first call starts the task that rings them.
    pub(super) fn check_alarms(&self) {
        self.internals().environment.expect_alarm(0);
        if !self.0.alarms.is_started.swap(true, Ordering::Relaxed) {
            let service = self.clone();
            self.spawn_until_stopping(async move { service.ring_alarms().await });
        }
    }

    /// Never returns.
    async fn ring_alarms(&self) {
        let (next_ms, permits) =
            (&self.internals().environment.next_alarm_ms, Semaphore::new(ALARMS_AT_ONCE).into());
        let mut changes = next_ms.subscribe();
        loop {
            let left = changes.borrow_and_update().saturating_sub(now_us() / 1000);
            if left > 0 {
                let _ = tokio::time::timeout(Duration::from_millis(left), changes.changed()).await;
                continue;
            }
            next_ms.send_replace(u64::MAX);
            if let Err(error) = self.ring_due_alarms(&permits).await {
                throttled!(tracing::warn!("cannot look for deadlines that have passed: {error}"));
            }
        }
    }

    async fn ring_due_alarms(&self, permits: &Arc<Semaphore>) -> Result<()> {
        let mut after = None;
        loop {
            let page = Alarm::page(self.store(), after.as_deref()).await?;
            let Some(last) = page.last() else { return Ok(()) };
            after = Some(last.key.clone());
            for alarm in page {
                if alarm.time_ms > now_us() / 1000 {
                    self.internals().environment.expect_alarm(alarm.time_ms);
                    return Ok(());
                }
                let (service, permit) = (self.clone(), permits.clone().acquire_owned().await);
                self.spawn_until_stopping(async move {
                    service.ring(alarm).await;
                    drop(permit);
                });
            }
        }
    }

    /// Returns the runs that took an event. After a failure the alarm stays, and is tried again.
    async fn ring(&self, alarm: StoredAlarm) -> Vec<String> {
        let mut takers = Vec::new();
        if !lock(&self.0.alarms.ringing).insert(alarm.key.clone()) {
            return takers;
        }
        let continue_run =
            |run| self.clone().continue_woken(run, matches!(alarm.alarm, Some(Alarm::Run(_)))).boxed();
        match self.internals().ring(&alarm, &continue_run, &mut takers).await {
            Ok(()) => {}
            Err(Error::Store(StoreError::Busy { .. })) => {
                self.internals().environment.expect_alarm(now_us() / 1000 + BUSY_RETRY_MS);
            }
            Err(error) => throttled!(tracing::warn!("cannot wake a run that waits: {error}")),
        }
        lock(&self.0.alarms.ringing).remove(&alarm.key);
        takers
    }

    /// A run that cannot go on now is left as interrupted, and recovered later.
    async fn continue_woken(self, run: Woken, is_timed: bool) {
        // Other processes may have changed variables and submissions during a long wait.
        if is_timed && let Err(error) = self.project().store().catch_up().await {
            return throttled!(tracing::warn!("cannot read the variables and submissions again: {error}"));
        }
        match self.launch(|task| async move { task.project().internals().continue_woken(run).await }).await {
            Ok(_) | Err(Error::Refused(Refusal::Busy | Refusal::TenantBusy, _)) => {}
            Err(error) => throttled!(tracing::warn!("cannot continue a run that has waited: {error}")),
        }
    }
}
