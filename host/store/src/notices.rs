//! Telling the operator of trouble that fails no request: damage that was passed over, and outages.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use tenon_graph::lock;

use crate::StoreError;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const OUTAGE_NOTICES_APART: Duration = Duration::from_secs(30);

static LISTENER: OnceLock<fn(&str)> = OnceLock::new();

/// Sets who is told of damaged data, once for each piece, and at most twice a minute that runs are
/// waiting for the store.
pub fn on_store_notice(listener: fn(&str)) {
    let _ = LISTENER.set(listener);
}

pub(crate) fn report_damage(notice: String) {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if let Some(listener) = LISTENER.get().filter(|_| lock(&REPORTED).insert(notice.clone())) {
        listener(&notice);
    }
}

/// The growing pauses between the tries of an operation that waits for an outage to end.
pub struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(FIRST_PAUSE)
    }
}

impl Backoff {
    /// Reports the outage, and returns when it is time to try again.
    pub async fn wait(&mut self, outage: &StoreError) {
        report_outage(outage);
        let jitter = self.0 * (RandomState::new().hash_one(()) % 100) as u32 / 100;
        tokio::time::sleep((self.0 + jitter) / 2).await;
        self.0 = LONGEST_PAUSE.min(self.0 * 2);
    }
}

fn report_outage(outage: &StoreError) {
    static LAST: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = lock(&LAST);
    let is_due = last.is_none_or(|last| last.elapsed() > OUTAGE_NOTICES_APART);
    if let Some(listener) = LISTENER.get().filter(|_| is_due) {
        *last = Some(Instant::now());
        listener(&format!("Runs are waiting, and will go on by themselves: {outage}"));
    }
}
