//! Reading a run's events from any point: from memory if they are there, and else from the journal.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::time::{Duration, Instant};

use futures_util::{Stream, stream};
use tenon_base::{MemoryReservation, Result};
use tenon_journal::{EventKind, now_us};
use tokio::sync::watch;

use super::feed::{Feed, Item, Key};
use super::stored_events::{Bookmark, Page};
use super::{RunEvent, Service};

/// How long a finished step may take to reach the store, with room to spare.
const COMMIT_LAG: Duration = Duration::from_millis(250);

/// One reader of a run's events. The run does not wait for it.
pub struct Follower {
    service: Service,
    key: Key,
    /// The id up to which events have been given or are `ready`.
    cursor: u64,
    /// The id of the last one given. It is above `cursor` after a return to the journal.
    given: u64,
    /// Whether what the journal has next was told live, by this process before it lost the run.
    is_catching_up: bool,
    twin: Twin,
    bookmark: Bookmark,
    ready: VecDeque<RunEvent>,
    /// For the last page that was read from the journal.
    held: MemoryReservation,
    feed: Option<watch::Receiver<Feed>>,
}

/// An event has an earlier id in the journal than in a feed, so a reader who passes from the one
/// to the other would get it twice.
enum Twin {
    /// The reader may have had its last event from another server.
    Unknown,
    Of(RunEvent),
    None,
}

enum Next {
    Ready,
    FromFeed,
    FromStore,
    Over,
}

impl Service {
    /// The events of a run that come after the one with the id `after`; 0 gives all. They end when
    /// the run has ended or paused. `None` if it has, and there are no more.
    pub async fn follow(&self, run_id: &str, after: u64) -> Result<Option<Follower>> {
        let mut follower = Follower::new(self, run_id, after);
        let updated_ms = self.project().journals().summary(run_id).await?.updated_ms;
        // Any process may have deleted the run's thread since, and then its events must be gone too.
        if follower.feed.as_ref().is_some_and(|feed| feed.borrow().ended_before(updated_ms))
            && self.project().internals().history(run_id).await?.is_erased()
        {
            self.0.common.feeds.forget(&follower.key);
            follower.feed = None;
        }
        Ok((!matches!(follower.look().await?, Next::Over)).then_some(follower))
    }
}

impl Follower {
    pub(super) fn new(service: &Service, run_id: &str, after: u64) -> Self {
        let key = service.key_of(run_id);
        let feed = service.0.common.feeds.watch(&key);
        Self {
            service: service.clone(),
            key,
            cursor: after,
            given: after,
            is_catching_up: false,
            twin: if after == 0 { Twin::None } else { Twin::Unknown },
            bookmark: Bookmark::default(),
            ready: VecDeque::new(),
            held: service.project().capacity().reservation(),
            feed,
        }
    }

    /// The next event, once there is one.
    pub async fn next(&mut self) -> Result<Option<RunEvent>> {
        let asked = Instant::now();
        loop {
            let next = match self.look().await {
                Err(error) if self.service.is_outage(&error) => Next::FromStore,
                next => next?,
            };
            match (next, &mut self.feed) {
                (Next::Ready, _) => {
                    let event = self.ready.pop_front().map(|event| event.after(self.given));
                    return Ok(event.inspect(|event| self.given = event.id));
                }
                (Next::Over, _) => return Ok(None),
                (Next::FromFeed, Some(feed)) => drop(feed.changed().await),
                _ if self.service.pause_after_silence(asked).await => {}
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

    async fn look(&mut self) -> Result<Next> {
        while self.ready.is_empty() {
            let held = self.feed.as_mut().map(|feed| {
                let feed = feed.borrow_and_update();
                (feed.first_after(self.cursor), feed.is_live, feed.is_final)
            });
            match held.unwrap_or_default() {
                (Some(Item::Event(event)), ..) => {
                    let is_repeated = self.is_twin(&event).await?;
                    (self.cursor, self.is_catching_up) = (event.id, false);
                    self.ready.extend((!is_repeated).then_some(event));
                }
                (Some(Item::Lost { since, .. }), ..) => {
                    (self.cursor, self.is_catching_up, self.twin, self.feed) =
                        (since, true, Twin::None, None);
                }
                (Some(Item::Dropped(through)), ..) => {
                    let age = Duration::from_micros(now_us().saturating_sub(through));
                    tokio::time::sleep(COMMIT_LAG.saturating_sub(age)).await;
                    self.twin = Twin::None;
                    self.fill_gap(through, false).await?;
                }
                (Some(Item::TakenUp(at)), ..) => {
                    self.find_twin().await?;
                    self.fill_gap(at, true).await?;
                }
                (None, true, _) => return Ok(Next::FromFeed),
                (None, false, true) => return Ok(Next::Over),
                (None, false, false) => {
                    if let Some(next) = self.look_in_store().await? {
                        return Ok(next);
                    }
                }
            }
        }
        Ok(Next::Ready)
    }

    async fn is_twin(&mut self, live: &RunEvent) -> Result<bool> {
        self.find_twin().await?;
        // It is the next in its frame, but for the answer with which a run is taken up.
        let Twin::Of(stored) = &self.twin else { return Ok(false) };
        let (live, stored) = (&live.event, &stored.event);
        if matches!(live.kind, EventKind::ToolApprovalResolved { .. }) || live.frame != stored.frame {
            return Ok(false);
        }
        let is_twin = discriminant(&live.kind) == discriminant(&stored.kind);
        self.twin = Twin::None;
        Ok(is_twin)
    }

    async fn find_twin(&mut self) -> Result<()> {
        if !matches!(self.twin, Twin::Unknown) {
            return Ok(());
        }
        let (cursor, before) = (self.cursor, self.cursor - 1);
        let has_cursor = |feed: &Feed| feed.first_after(before).is_some_and(|item| item.id() == cursor);
        self.twin = if self.feed.as_ref().is_some_and(|feed| has_cursor(&feed.borrow())) {
            Twin::None
        } else {
            let mut page =
                Bookmark::default().read(self.service.project(), &self.key.1, before, cursor).await?;
            page.events.pop_back().map_or(Twin::None, Twin::Of)
        };
        Ok(())
    }

    /// Takes a page's events, without those that were told live.
    fn take(&mut self, mut events: VecDeque<RunEvent>) {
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
        self.cursor = last.filter(|_| page.is_cut).map_or(through, |last| last.id);
        if last.is_some() {
            self.twin = Twin::None;
        }
        if is_followed_by_start && !page.is_cut && last.is_some_and(is_start) {
            page.events.pop_back();
        }
        self.take(page.events);
        Ok(())
    }

    /// `None` means to look again.
    async fn look_in_store(&mut self) -> Result<Option<Next>> {
        // The status is read first, so that a journal which is said to have stopped has its end.
        let status = self.service.project().journals().summary(&self.key.1).await?.status;
        let page = self.stored(u64::MAX).await?;
        let feed = self.service.0.common.feeds.watch(&self.key);
        let has_news = |feed: &Feed| feed.is_live || feed.first_after(self.cursor).is_some();
        if feed.as_ref().is_some_and(|feed| has_news(&feed.borrow())) {
            self.feed = feed;
            return Ok(None);
        }
        let Some(last) = page.events.back() else {
            return Ok(Some(if status.is_unfinished() { Next::FromStore } else { Next::Over }));
        };
        (self.cursor, self.twin) = (last.id, Twin::Of(last.clone()));
        self.take(page.events);
        Ok(None)
    }

    async fn stored(&mut self, through: u64) -> Result<Page> {
        self.held.clear();
        let page = self.bookmark.read(self.service.project(), &self.key.1, self.cursor, through).await?;
        self.held.force_reserve(page.events.iter().map(|event| event.bytes).sum());
        Ok(page)
    }
}

fn is_start(event: &RunEvent) -> bool {
    matches!(event.event.kind, EventKind::TraceStarted { .. })
}
