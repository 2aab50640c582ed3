//! Prunes the store from time to time, as `[retention]` says.

use std::time::{Duration, Instant};

use tenon_base::{Result, throttled};
use tenon_refactor::Refactorings;

use super::{Health, Service};

/// How soon an edit of the setting counts.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_secs(30);
/// After a round, the server rests this many times as long as the round took, so that pruning never takes over.
const REST_FACTOR: u32 = 3;
const EXPIRY_INTERVAL: Duration = Duration::from_secs(600);

impl Service {
    /// Applies `[retention]` whenever it is set and due, until [`Service::stop`]. What was kept to undo a
    /// deletion expires even without that setting.
    pub fn run_retention(&self) {
        if let Ok(refactorings) = Refactorings::of(self.project()) {
            self.spawn_until_stopping(async move {
                loop {
                    tokio::time::sleep(EXPIRY_INTERVAL).await;
                    refactorings.forget_expired().await;
                }
            });
        }
        let service = self.clone();
        self.spawn_until_stopping(async move {
            // The next round, with the interval from which it was worked out.
            let mut next: Option<(Instant, Duration)> = None;
            let mut has_round = false;
            loop {
                tokio::time::sleep(POLL_INTERVAL).await;
                // Settings that cannot be read delete nothing.
                let config = service.internals().workspace.config.current();
                let Some(interval) = config.ok().and_then(|config| Some(config.retention?.interval())) else {
                    continue;
                };
                let is_due = next.is_none_or(|(time, known)| known != interval || time <= Instant::now());
                if is_due && service.health() == Health::Ok {
                    let wait = service.prune_if_due(interval, &mut has_round).await.unwrap_or_else(|error| {
                        throttled!(tracing::warn!("cannot prune as [retention] says: {error}"));
                        RETRY_DELAY
                    });
                    next = Some((Instant::now() + wait, interval));
                }
            }
        });
    }

    /// Returns how long to wait. A round that fails stays this server's, so that it is tried again soon.
    async fn prune_if_due(&self, interval: Duration, has_round: &mut bool) -> Result<Duration> {
        if !*has_round && let Some(wait) = self.internals().take_retention_round(interval).await? {
            return Ok(wait);
        }
        *has_round = true;
        let began = Instant::now();
        let pruned = self.project().store().apply_retention().await?;
        *has_round = false;
        let duration_ms = began.elapsed().as_millis() as u64;
        tracing::info!(runs = pruned.runs, bytes = pruned.bytes, duration_ms, "pruned the store");
        Ok(began.elapsed() * REST_FACTOR)
    }
}
