//! Sending events to the runs that wait for them. `journal/mailbox.rs` says why none is lost or doubled.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt, stream};
use serde::Serialize;
use serde_json::Value;
use tenon_base::{Error, Result, StoreError, lock, refused};
use tenon_engine::Signal;
use tenon_graph::check_depth;
use tenon_journal::{
    Alarm, Entry, EventAddress, History, Journal, Mailbox, Outcome, Purpose, Receipt, SentEvent, StoredAlarm,
    Waiter, now_us,
};
use tenon_store::{Durability, Status};

use crate::Resume;
use crate::project::Events;
use crate::resume::poll_interval;

const MAX_DATA_BYTES: usize = 1 << 20;
const DEFAULT_TTL: Duration = Duration::from_secs(7 * 24 * 3600);
/// This is also how long a repeated id is recognised.
const MAX_TTL: Duration = Duration::from_secs(31 * 24 * 3600);
const RUNS_AT_ONCE: usize = 16;
/// How long the process that holds a run has to take an event, before the delivery is left to an alarm.
const RECEIPT_TIMEOUT: Duration = Duration::from_secs(5);

/// An event to send.
#[derive(Clone, Debug, Default)]
pub struct NewEvent {
    /// The `event` of the `wait` nodes that it is for.
    pub name: String,
    /// Their `key`.
    pub key: String,
    /// What they write to the state.
    pub data: Value,
    /// Makes sending safe to repeat: a second event with the same name, key and id is dropped.
    pub id: Option<String>,
    /// How long the event is kept if no run waits for it. The default is 7 days.
    pub ttl: Option<Duration>,
}

/// What became of an event.
#[derive(Clone, Debug, Serialize)]
pub struct Sent<Run> {
    /// Whether an event with this id had been sent before.
    #[serde(rename = "repeat")]
    pub is_repeat: bool,
    /// The runs that took an event during this call.
    pub runs: Vec<Run>,
}

/// An event that is on the disk. A server delivers it if the sender does not.
pub struct Posted {
    /// Whether an event with this id had been sent before.
    pub is_repeat: bool,
    /// The alarm of the event's mailbox, which the sender may ring at once.
    pub alarm: StoredAlarm,
}

/// A claimed run whose stored journal says that it has something to do. If this is dropped, the run is left as
/// interrupted.
pub struct Woken {
    pub(crate) history: History,
    pub(crate) journal: Journal,
}

/// Takes over a run that has been woken.
pub type ContinueRun<'a> = &'a (dyn Fn(Woken) -> BoxFuture<'static, ()> + Sync);

impl Events<'_> {
    /// Stores an event, and continues the runs that wait for it until they stop again.
    pub async fn send(self, event: NewEvent) -> Result<Sent<Outcome>> {
        let Posted { is_repeat, alarm } = self.post(event, false).await?;
        let woken = Mutex::new(HashSet::new());
        let note = |run: Woken| {
            lock(&woken).insert(run.journal.run_id().to_owned());
            std::future::ready(()).boxed()
        };
        let mut takers = Vec::new();
        let delivered = self.ring(&alarm, &note, &mut takers).await;
        let continued = Vec::from_iter(takers.into_iter().map(|run_id| {
            let is_woken = lock(&woken).remove(&run_id);
            self.outcome_after_event(run_id, is_woken).boxed()
        }));
        let runs: Vec<_> = stream::iter(continued).buffered(RUNS_AT_ONCE).collect().await;
        if let Err(error) = delivered {
            tracing::warn!("the event is stored, and a server or the next event will deliver it: {error}");
        }
        Ok(Sent { is_repeat, runs: runs.into_iter().collect::<Result<_>>()? })
    }

    async fn outcome_after_event(self, run_id: String, is_woken: bool) -> Result<Outcome> {
        if is_woken {
            match Box::pin(self.project.resume(&run_id, Resume::default())).await {
                // A server has been quicker.
                Err(Error::Store(StoreError::Busy { .. })) => {}
                resumed => return resumed,
            }
        }
        self.project.outcome(&run_id).await
    }

    /// `keeps_receipt` says that the event's id is never forgotten.
    pub(crate) async fn post(self, event: NewEvent, keeps_receipt: bool) -> Result<Posted> {
        let address = EventAddress::new(event.name, event.key, self.project.profile())?;
        let ttl = event.ttl.unwrap_or(DEFAULT_TTL);
        check_depth(&event.data, 1)?;
        if event.data.to_string().len() > MAX_DATA_BYTES {
            return Err(
                refused!(TooLarge, "an event's data may have 1 MB"; "send an id or an address instead"),
            );
        }
        if ttl > MAX_TTL {
            return Err(refused!(Invalid, "an event is kept for at most 31 days"; "give a shorter time"));
        }
        if event.id.as_ref().is_some_and(String::is_empty) {
            return Err(refused!(Invalid, "the event's id is empty"; "give each event its own, or none"));
        }
        self.project.quotas().check_disk(0).await?;
        self.project.make_own_folder()?;
        let until_us = if keeps_receipt { u64::MAX } else { now_us() + MAX_TTL.as_micros() as u64 };
        let (mailbox, receipt) =
            (Mailbox::of(&*self.workspace.store, &address), event.id.map(|id| Receipt { id, until_us }));
        let is_repeat = mailbox.post(event.data, ttl.as_micros() as u64, receipt).await?;
        let alarm = mailbox.guard(Durability::Disk).await?;
        self.project.environment().expect_alarm(alarm.time_ms);
        Ok(Posted { is_repeat, alarm })
    }

    /// Does an alarm's work, and deletes the alarm. `takers` gets the id of each run that takes an event.
    pub(crate) async fn ring(
        self,
        alarm: &StoredAlarm,
        continue_run: ContinueRun<'_>,
        takers: &mut Vec<String>,
    ) -> Result<()> {
        let store = &*self.workspace.store;
        match &alarm.alarm {
            Some(Alarm::Mailbox(address)) => {
                self.deliver(&Mailbox::at(store, address.clone()), continue_run, takers).await?;
            }
            Some(Alarm::Run(run_id)) => {
                if let Some(woken) = self.wake_if_due(run_id).await? {
                    continue_run(woken).await;
                }
            }
            None => tracing::error!("an alarm is damaged, so a run may wait until it is resumed"),
        }
        Ok(alarm.delete(store).await?)
    }

    async fn deliver(
        self,
        mailbox: &Mailbox<'_>,
        continue_run: ContinueRun<'_>,
        takers: &mut Vec<String>,
    ) -> Result<()> {
        while let Some(delivery) = mailbox.next_delivery().await? {
            // A run gets the event for all its pauses at once, so that it is continued only once.
            let mut recipients = delivery.recipients.clone();
            recipients.sort_by(|left, right| left.run_id.cmp(&right.run_id));
            let mut offers = FuturesUnordered::new();
            let (mut by_run, mut offered) = (Vec::from_iter(recipients.chunk_by(is_same_run)), Vec::new());
            // An offer that fails does not hold up the others.
            while let Some(waiters) = by_run.pop() {
                offers.push(self.offer(waiters, &delivery.event, continue_run));
                while offers.len() >= if by_run.is_empty() { 1 } else { RUNS_AT_ONCE } {
                    offered.extend(offers.next().await);
                }
            }
            drop(offers);
            let before = takers.len();
            takers.extend(offered.iter().flatten().flatten().cloned());
            offered.into_iter().try_for_each(|offer| offer.map(drop))?;
            mailbox.settle(delivery, takers.len() > before).await?;
        }
        Ok(())
    }

    /// Returns once these pauses of one run are closed in its journal, with the run's id if one took the event.
    async fn offer(
        self,
        waiters: &[Waiter],
        event: &SentEvent,
        continue_run: ContinueRun<'_>,
    ) -> Result<Option<String>> {
        let (store, run_id) = (&self.workspace.store, &waiters[0].run_id);
        let taker = |history: &History| {
            let has_taken = |waiter: &Waiter| history.pauses.was_answered_by(&waiter.pause, &event.id);
            waiters.iter().any(has_taken).then(|| run_id.clone())
        };
        let (began, mut is_signalled) = (Instant::now(), false);
        let journal = loop {
            let busy = match Journal::claim(store.clone(), run_id).await {
                Err(busy @ StoreError::Busy { .. }) => busy,
                claimed => break claimed?,
            };
            let history = self.project.journals().history(run_id).await?;
            let mut pauses = Vec::from_iter(waiters.iter().map(|waiter| waiter.pause.clone()));
            pauses.retain(|pause| history.pauses.waits_for(pause, event));
            if pauses.is_empty() {
                return Ok(taker(&history));
            }
            if began.elapsed() > RECEIPT_TIMEOUT {
                return Err(busy.into());
            }
            if !is_signalled {
                let message =
                    self.project.resumer().encode(&Signal::Event { pauses, event: event.clone() }).await?;
                is_signalled = store.signal(run_id, message).await?;
            }
            tokio::time::sleep(poll_interval(began, Duration::from_millis(5))).await;
        };
        if journal.is_new().await {
            return Ok(None);
        }
        let mut history = match self.project.environment().history_of(&journal).await {
            // A run that cannot be read holds up later events with its key only until it is cancelled.
            Err(_) if self.project.journals().summary(run_id).await?.status == Status::Cancelled => {
                return Ok(None);
            }
            read => read?,
        };
        if !can_go_on(&history) {
            return Ok(taker(&history));
        }
        let entries = Vec::from_iter(
            waiters.iter().filter_map(|it| history.pauses.receive(&it.pause, event)).flatten(),
        );
        let is_woken = !entries.is_empty();
        if is_woken {
            wake(&mut history, &journal, entries).await?;
        }
        let taker = taker(&history);
        if is_woken {
            continue_run(Woken { history, journal }).await;
        }
        Ok(taker)
    }

    /// Wakes a run that has passed a deadline, or has slept for long enough.
    async fn wake_if_due(self, run_id: &str) -> Result<Option<Woken>> {
        let store = &self.workspace.store;
        // A failed or interrupted run sees to its own deadlines when it goes on.
        if store
            .summary(run_id)
            .await?
            .is_none_or(|run| !matches!(run.status, Status::Paused | Status::Running))
        {
            return Ok(None);
        }
        let journal = Journal::claim(store.clone(), run_id).await?;
        let mut history = self.project.environment().history_of(&journal).await?;
        let mut entries: Vec<_> =
            history.pauses.expiries().into_iter().flat_map(|(_, entries)| entries).collect();
        entries.extend(history.wakes_ms.filter(|time| *time <= now_us() / 1000).map(|_| Entry::Cleared));
        if entries.is_empty() || !can_go_on(&history) {
            return Ok(None);
        }
        wake(&mut history, &journal, entries).await?;
        Ok(Some(Woken { history, journal }))
    }
}

fn is_same_run(left: &Waiter, right: &Waiter) -> bool {
    left.run_id == right.run_id
}

fn can_go_on(history: &History) -> bool {
    matches!(history.status(), Status::Paused | Status::Interrupted) && !history.is_cancelling
}

/// Stores the entries, and marks the run as running. From then on a server recovers the run if need be.
async fn wake(history: &mut History, journal: &Journal, entries: Vec<Entry<'static>>) -> Result<()> {
    journal.add(&entries);
    journal.describe(&history.start.workflow, history.start.time, Status::Running, Vec::new());
    journal.commit(Durability::Process).await?;
    entries.into_iter().for_each(|entry| history.apply(entry, Purpose::Resume));
    Ok(())
}
