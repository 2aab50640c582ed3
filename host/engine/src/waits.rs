//! What a live run does about its waits: it closes overdue pauses, takes events, and sets its alarm.

use std::sync::Arc;

use tenon_base::{StoreError, lock};
use tenon_journal::{Alarm, Entry, EventAddress, Journal, Mailbox, SentEvent, Waiter, now_us};
use tenon_store::{Durability, Status};

use crate::Run;

/// A shorter sleep is not worth the commits and the linking that a timer costs.
const SHORTEST_TIMER_MS: u64 = 5000;

impl Run {
    /// Closes the pauses whose deadlines have passed. An event that came in time wins, so waits are listed first.
    pub(crate) async fn catch_up_pauses(&self) -> Result<(), StoreError> {
        self.list_waits().await?;
        let mut pauses = lock(&self.pauses);
        for (pause, entries) in pauses.expiries() {
            self.close_pause(&mut pauses, pause, entries);
        }
        Ok(())
    }

    /// Records an event if the pause still waits for it, and returns whether the pause has taken it.
    pub(crate) fn receive(&self, pause: &str, event: &SentEvent) -> bool {
        let mut pauses = lock(&self.pauses);
        if let Some(entries) = pauses.receive(pause, event) {
            self.close_pause(&mut pauses, pause.to_owned(), entries);
        }
        pauses.was_answered_by(pause, &event.id)
    }

    /// Lists the run's new waits in their mailboxes, and takes the events that came early.
    pub(crate) async fn list_waits(&self) -> Result<(), StoreError> {
        let (_listing, Some(journal)) = (self.listing.lock().await, self.mode.journal()) else {
            return Ok(());
        };
        let unlisted = lock(&self.pauses).unlisted_waits(&self.id);
        if !unlisted.is_empty() {
            journal.commit(Durability::Process).await?;
        }
        for (address, waiter) in unlisted {
            Box::pin(journal.retrying(|| self.list_wait(journal, &address, &waiter))).await?;
            let listed = Entry::Listed { pause: waiter.pause };
            lock(&self.pauses).apply(&listed);
            journal.add([&listed]);
        }
        Ok(())
    }

    async fn list_wait(
        &self,
        journal: &Journal,
        address: &EventAddress,
        waiter: &Waiter,
    ) -> Result<(), StoreError> {
        let store = &*self.environment.store;
        let mailbox = Mailbox::of(store, address);
        if !mailbox.add_waiter(waiter).await? {
            return Ok(());
        }
        let guard = mailbox.guard(Durability::Process).await?;
        while let Some(delivery) = mailbox.next_delivery().await? {
            let (own, others): (Vec<_>, Vec<_>) =
                delivery.recipients.iter().partition(|recipient| *recipient.run_id == *self.id);
            let taken =
                own.iter().filter(|recipient| self.receive(&recipient.pause, &delivery.event)).count();
            journal.commit(Durability::Process).await?;
            // Whoever delivers to the other runs goes on to the next event. If that process dies, a server does.
            if !others.is_empty() {
                self.environment.expect_alarm(guard.time_ms);
                return Ok(());
            }
            mailbox.settle(delivery, taken > 0).await?;
        }
        guard.delete(store).await
    }

    /// The time at which the run has something to do again, if it only sleeps until then and may be unloaded.
    pub(crate) fn sleeps_until(&self) -> Option<u64> {
        let ends_ms = self.activity.idle_until().filter(|_| self.uses_timers)?;
        let pauses = lock(&self.pauses);
        let wakes_ms = pauses.first_deadline_ms().map_or(ends_ms, |deadline| deadline.min(ends_ms));
        // The sleep began a moment ago, and one of exactly the shortest length counts.
        let is_long = ends_ms + 100 >= now_us() / 1000 + SHORTEST_TIMER_MS;
        (is_long && pauses.unlisted_waits(&self.id).is_empty()).then_some(wakes_ms)
    }

    /// Stores the alarm of a run that is about to stop, if it needs one, and returns the alarm's time.
    pub(crate) async fn set_alarm(self: &Arc<Self>, status: Status) -> Result<Option<u64>, StoreError> {
        let store = &*self.environment.store;
        let time_ms = match status {
            Status::Paused => lock(&self.pauses).first_deadline_ms(),
            Status::Running if !store.has_timers() => self.wakes_ms.get().copied(),
            _ => None,
        };
        let Some(time_ms) = time_ms else { return Ok(None) };
        let set = || Alarm::Run(self.id.to_string()).set(store, time_ms, Durability::Process);
        Box::pin(self.retrying(set)).await.map(|_| Some(time_ms))
    }
}
