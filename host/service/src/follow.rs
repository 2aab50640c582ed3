//! Reads a run's events from any point: from the feed if it still has them, and otherwise from the journal.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::time::{Duration, Instant};

use futures_util::{Stream, stream};
use tenon_base::{MemoryReservation, Result};
use tenon_journal::{EventKind, now_us};
use tokio::sync::watch;

use super::feed::{Feed, FeedItem, FeedKey};
use super::stored_events::{EventPage, JournalCursor};
use super::{RunEvent, Service};

/// How long a finished step may take to reach the store, with room to spare.
const COMMIT_LAG: Duration = Duration::from_millis(250);

/// One reader of a run's events. The run does not wait for it.
pub struct Follower {
    service: Service,
    key: FeedKey,
    /// The id up to which events have been delivered or are `ready`.
    cursor: u64,
    /// The id of the last delivered event. It is above `cursor` after a return to the journal.
    delivered: u64,
    /// Whether the journal's next events were already delivered live, before this process lost the run.
    is_catching_up: bool,
    last_stored: LastStored,
    journal_cursor: JournalCursor,
    ready: VecDeque<RunEvent>,
    /// The memory of the last page that was read from the journal.
    held: MemoryReservation,
    feed: Option<watch::Receiver<Feed>>,
}

/// The last event that the reader got from the journal. The feed has the same event under a later id, so a
/// reader that moves on to the feed would otherwise get it twice.
enum LastStored {
    /// The reader may have had its last event from another server.
    Unknown,
    Known(RunEvent),
    None,
}

enum Next {
    Ready,
    FromFeed,
    FromStore,
    Over,
}

impl Service {
    /// Follows a run from the event after the id `after`, where 0 means all events, until the run ends or
    /// pauses. Returns `None` if the run has stopped and no events are left.
    pub async fn follow(&self, run_id: &str, after: u64) -> Result<Option<Follower>> {
        let mut follower = Follower::new(self, run_id, after);
        let updated_ms = self.project().journals().summary(run_id).await?.updated_ms;
        // Any process may have deleted the run's thread since, and then its events must be gone too.
        if follower.feed.as_ref().is_some_and(|feed| feed.borrow().ended_before(updated_ms))
            && self.internals().history(run_id).await?.is_erased()
        {
            self.0.process.feeds.forget(&follower.key);
            follower.feed = None;
        }
        Ok((!matches!(follower.poll().await?, Next::Over)).then_some(follower))
    }
}

impl Follower {
    pub(super) fn new(service: &Service, run_id: &str, after: u64) -> Self {
        let key = service.key_of(run_id);
        let feed = service.0.process.feeds.watch(&key);
        Self {
            service: service.clone(),
            key,
            cursor: after,
            delivered: after,
            is_catching_up: false,
            last_stored: if after == 0 { LastStored::None } else { LastStored::Unknown },
            journal_cursor: JournalCursor::default(),
            ready: VecDeque::new(),
            held: service.project().capacity().reservation(),
            feed,
        }
    }

    /// The next event, once there is one.
    pub async fn next(&mut self) -> Result<Option<RunEvent>> {
        let asked = Instant::now();
        loop {
            let next = match self.poll().await {
                Err(error) if self.service.is_outage(&error) => Next::FromStore,
                next => next?,
            };
            match (next, &mut self.feed) {
                (Next::Ready, _) => {
                    let event = self.ready.pop_front().map(|event| event.after(self.delivered));
                    return Ok(event.inspect(|event| self.delivered = event.id));
                }
                (Next::Over, _) => return Ok(None),
                (Next::FromFeed, Some(feed)) => drop(feed.changed().await),
                _ if self.service.wait_before_poll(asked).await => {}
                _ => return Ok(None),
            }
        }
    }

    /// The events as a stream, which ends after an error.
    pub fn into_stream(self) -> impl Stream<Item = Result<RunEvent>> + Send {
        stream::try_unfold(self, |mut follower| async {
            Ok(follower.next().await?.map(|event| (event, follower)))
        })
    }

    async fn poll(&mut self) -> Result<Next> {
        while self.ready.is_empty() {
            let held = self.feed.as_mut().map(|feed| {
                let feed = feed.borrow_and_update();
                (feed.first_after(self.cursor), feed.is_live, feed.is_final)
            });
            match held.unwrap_or_default() {
                (Some(FeedItem::Event(event)), ..) => {
                    let is_repeated = self.is_duplicate(&event).await?;
                    (self.cursor, self.is_catching_up) = (event.id, false);
                    self.ready.extend((!is_repeated).then_some(event));
                }
                (Some(FeedItem::Lost { since, .. }), ..) => {
                    (self.cursor, self.is_catching_up, self.last_stored, self.feed) =
                        (since, true, LastStored::None, None);
                }
                (Some(FeedItem::Dropped(through)), ..) => {
                    let age = Duration::from_micros(now_us().saturating_sub(through));
                    tokio::time::sleep(COMMIT_LAG.saturating_sub(age)).await;
                    self.last_stored = LastStored::None;
                    self.fill_gap(through, false).await?;
                }
                (Some(FeedItem::Resumed(at)), ..) => {
                    self.find_last_stored().await?;
                    self.fill_gap(at, true).await?;
                }
                (None, true, _) => return Ok(Next::FromFeed),
                (None, false, true) => return Ok(Next::Over),
                (None, false, false) => {
                    if let Some(next) = self.poll_store().await? {
                        return Ok(next);
                    }
                }
            }
        }
        Ok(Next::Ready)
    }

    async fn is_duplicate(&mut self, live: &RunEvent) -> Result<bool> {
        self.find_last_stored().await?;
        // A duplicate is the next event in its frame, apart from the answer that resumed the run.
        let LastStored::Known(stored) = &self.last_stored else { return Ok(false) };
        let (live, stored) = (&live.event, &stored.event);
        if matches!(live.kind, EventKind::ToolApprovalResolved { .. }) || live.frame != stored.frame {
            return Ok(false);
        }
        let is_duplicate = discriminant(&live.kind) == discriminant(&stored.kind);
        self.last_stored = LastStored::None;
        Ok(is_duplicate)
    }

    async fn find_last_stored(&mut self) -> Result<()> {
        if !matches!(self.last_stored, LastStored::Unknown) {
            return Ok(());
        }
        let (cursor, before) = (self.cursor, self.cursor - 1);
        let has_cursor = |feed: &Feed| feed.first_after(before).is_some_and(|item| item.id() == cursor);
        self.last_stored = if self.feed.as_ref().is_some_and(|feed| has_cursor(&feed.borrow())) {
            LastStored::None
        } else {
            let mut page =
                JournalCursor::default().read(self.service.project(), &self.key.1, before, cursor).await?;
            page.events.pop_back().map_or(LastStored::None, LastStored::Known)
        };
        Ok(())
    }

    /// Queues a page's events, without the events that were already delivered live.
    fn enqueue(&mut self, mut events: VecDeque<RunEvent>) {
        while self.is_catching_up
            && let Some(first) = events.front()
        {
            self.is_catching_up = !is_start(first) && first.event.kind.outcome().is_none();
            events.pop_front_if(|_| self.is_catching_up);
        }
        self.ready = events;
    }

    async fn fill_gap(&mut self, through: u64, is_followed_by_start: bool) -> Result<()> {
        let mut page = self.stored(through).await?;
        let last = page.events.back();
        self.cursor = last.filter(|_| page.has_more).map_or(through, |last| last.id);
        if last.is_some() {
            self.last_stored = LastStored::None;
        }
        if is_followed_by_start && !page.has_more && last.is_some_and(is_start) {
            page.events.pop_back();
        }
        self.enqueue(page.events);
        Ok(())
    }

    /// Reads the journal of a run that has no live feed. `None` means that the caller should poll again.
    async fn poll_store(&mut self) -> Result<Option<Next>> {
        // The status is read first, so that the journal of a stopped run is sure to include its end.
        let status = self.service.project().journals().summary(&self.key.1).await?.status;
        let page = self.stored(u64::MAX).await?;
        let feed = self.service.0.process.feeds.watch(&self.key);
        let has_news = |feed: &Feed| feed.is_live || feed.first_after(self.cursor).is_some();
        if feed.as_ref().is_some_and(|feed| has_news(&feed.borrow())) {
            self.feed = feed;
            return Ok(None);
        }
        let Some(last) = page.events.back() else {
            return Ok(Some(if status.is_unfinished() { Next::FromStore } else { Next::Over }));
        };
        (self.cursor, self.last_stored) = (last.id, LastStored::Known(last.clone()));
        self.enqueue(page.events);
        Ok(None)
    }

    async fn stored(&mut self, through: u64) -> Result<EventPage> {
        self.held.clear();
        let page =
            self.journal_cursor.read(self.service.project(), &self.key.1, self.cursor, through).await?;
        self.held.force_reserve(page.events.iter().map(|event| event.bytes).sum());
        Ok(page)
    }
}

fn is_start(event: &RunEvent) -> bool {
    matches!(event.event.kind, EventKind::TraceStarted { .. })
}
