//! How a run with [`Mocks`] skips time, and takes the answers of its case.

use std::sync::Arc;
use std::time::Duration;

use tenon_access::DeadlineFuture;
use tenon_base::{Busy, lock};
use tenon_link::mocks::Mocks;

use crate::Run;

impl Run {
    pub(crate) fn mocks(&self) -> Option<&dyn Mocks> {
        self.environment.mocks.as_deref()
    }

    /// Keeps a test's clock from jumping until the guard is dropped.
    pub(crate) fn hold_clock(&self) -> Option<Busy> {
        self.mocks().map(|mocks| mocks.clock().busy())
    }

    /// Closes a pause with the case's next answer, and returns whether it fitted one.
    pub(crate) fn answer_from_mocks(&self) -> bool {
        let mut pauses = lock(&self.pauses);
        let answer = self.mocks().and_then(|mocks| mocks.answer(&pauses));
        answer.map(|(pause, entries)| self.close_pause(&mut pauses, pause, entries)).is_some()
    }

    /// Whenever the run only sleeps, gives it an event or an answer, or else moves the clock.
    pub(crate) async fn skip_idle_time(self: Arc<Self>) {
        let (Some(mocks), mut answered) = (self.mocks(), self.answered.subscribe()) else { return };
        loop {
            mocks.clock().until_idle().await;
            answered.mark_unchanged();
            let has_news = self.list_waits().await.is_err() || answered.has_changed().unwrap_or(true);
            if !has_news && !self.answer_from_mocks() {
                mocks.clock().skip_to_first_timer();
            }
        }
    }

    /// Like [`Run::deadline`], and also ends once `limit` has been skipped, if `counts` then says so.
    pub(crate) fn skippable_deadline(
        &self,
        limit: Duration,
        counts: impl FnOnce() -> bool + Send + 'static,
    ) -> DeadlineFuture {
        let mut real = self.deadline(limit);
        let Some(mocks) = self.environment.mocks.clone() else { return real };
        Box::pin(async move {
            tokio::select! {
                () = &mut real => {}
                () = mocks.clock().limit(limit) => if !counts() { real.await },
            }
        })
    }
}
