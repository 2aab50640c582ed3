//! Logs problems that fail no request: damaged data that was skipped, and outages.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;
use std::time::Duration;

use tenon_base::{StoreError, lock, throttled};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Logs each piece of damaged data once.
pub(crate) fn report_damage(notice: String) {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if lock(&REPORTED).insert(notice.clone()) {
        tracing::warn!("{notice}");
    }
}

/// Exponential backoff for an operation that waits for an outage to end.
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(FIRST_PAUSE)
    }
}

impl Backoff {
    /// Reports the outage, and returns when it is time to try again.
    pub async fn wait(&mut self, outage: &StoreError) {
        throttled!(tracing::warn!("Runs are waiting, and will go on by themselves: {outage}"));
        let jitter = self.0 * (RandomState::new().hash_one(()) % 100) as u32 / 100;
        tokio::time::sleep((self.0 + jitter) / 2).await;
        self.0 = LONGEST_PAUSE.min(self.0 * 2);
    }
}
