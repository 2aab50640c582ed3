//! Keeps a repeated error from flooding a log.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock;

const INTERVAL: Duration = Duration::from_secs(30);

/// A rate limiter that allows one event in 30 seconds.
#[derive(Debug, Default)]
pub struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    /// A throttle that allows its first event at once.
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Whether an event is allowed now. If so, the next 30 seconds allow none.
    pub fn try_acquire(&self) -> bool {
        let mut last = lock(&self.0);
        let is_due = last.is_none_or(|last| last.elapsed() > INTERVAL);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}

/// Runs a logging statement at most once in 30 seconds, for an error that an outage repeats.
#[macro_export]
macro_rules! throttled {
    ($log:expr) => {{
        static THROTTLE: $crate::Throttle = $crate::Throttle::new();
        if THROTTLE.try_acquire() {
            $log;
        }
    }};
}
