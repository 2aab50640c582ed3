//! The futures that a guest waits for.

use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

/// A guest that woke this recently does not yield. This is a small part of a tick.
const YIELD_GRACE: Duration = Duration::from_micros(250);

pub(crate) struct FutureSet<T> {
    /// Most guests wait for one future at a time. `FuturesUnordered` would wake the task, and with it another
    /// thread, after each pending poll, so a single future is kept apart.
    single: Option<BoxFuture<'static, T>>,
    several: Option<FuturesUnordered<BoxFuture<'static, T>>>,
    /// When the guest last got the thread back after a wait.
    woke: Option<Instant>,
}

impl<T> Default for FutureSet<T> {
    fn default() -> Self {
        Self { single: None, several: None, woke: None }
    }
}

impl<T> FutureSet<T> {
    pub fn push(&mut self, future: BoxFuture<'static, T>) {
        if self.single.is_none() && self.several.as_ref().is_none_or(FuturesUnordered::is_empty) {
            self.single = Some(future);
        } else {
            self.several.get_or_insert_default().extend(self.single.take().into_iter().chain([future]));
        }
    }

    /// Returns the output of the next future to complete, or `None` if there are no futures.
    pub async fn next(&mut self) -> Option<T> {
        let mut has_waited = false;
        let completed = poll_fn(|context| {
            let polled = match (&mut self.single, &mut self.several) {
                (Some(single), _) => single.poll_unpin(context).map(Some),
                (None, Some(several)) => several.poll_next_unpin(context),
                (None, None) => Poll::Ready(None),
            };
            has_waited |= polled.is_pending();
            polled
        })
        .await;
        self.single = None;
        if has_waited {
            self.woke = Some(Instant::now());
        }
        completed
    }

    /// Whether the guest has only just stopped waiting, and so need not yield yet.
    pub fn has_just_woken(&self) -> bool {
        self.woke.is_some_and(|woke| woke.elapsed() < YIELD_GRACE)
    }
}
