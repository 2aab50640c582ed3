//! The futures that a guest waits for.

use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

/// A small part of a tick.
const MOMENT: Duration = Duration::from_micros(250);

pub(crate) struct Running<T> {
    /// Most guests have one at a time. Among `several`, each poll that left it waiting would wake
    /// the task again, and with it another thread.
    alone: Option<BoxFuture<'static, T>>,
    several: Option<FuturesUnordered<BoxFuture<'static, T>>>,
    /// When the guest last got the thread back after a wait.
    woke: Option<Instant>,
}

impl<T> Default for Running<T> {
    fn default() -> Self {
        Self { alone: None, several: None, woke: None }
    }
}

impl<T> Running<T> {
    pub fn push(&mut self, future: BoxFuture<'static, T>) {
        if self.alone.is_none() && self.several.as_ref().is_none_or(FuturesUnordered::is_empty) {
            self.alone = Some(future);
        } else {
            self.several.get_or_insert_default().extend(self.alone.take().into_iter().chain([future]));
        }
    }

    /// The next to complete; `None` if there are none.
    pub async fn next(&mut self) -> Option<T> {
        let mut has_waited = false;
        let completed = poll_fn(|context| {
            let polled = match (&mut self.alone, &mut self.several) {
                (Some(alone), _) => alone.poll_unpin(context).map(Some),
                (None, Some(several)) => several.poll_next_unpin(context),
                (None, None) => Poll::Ready(None),
            };
            has_waited |= polled.is_pending();
            polled
        })
        .await;
        self.alone = None;
        if has_waited {
            self.woke = Some(Instant::now());
        }
        completed
    }

    /// Whether the guest gave up its thread a moment ago, and so need not yield yet.
    pub fn has_just_woken(&self) -> bool {
        self.woke.is_some_and(|woke| woke.elapsed() < MOMENT)
    }
}
