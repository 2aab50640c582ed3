//! Reading a run's events from any point: from memory if they are there, and else from the journal.

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::{Stream, stream};
use tenon_store::Status;
use tokio::sync::watch;

use super::feed::{Feed, Item, Key};
use super::{RunEvent, Service, stored_events};
use crate::journal::now_us;
use crate::{Held, Result};

/// How often a run that this process is not advancing is looked at.
const POLL: Duration = Duration::from_millis(200);
/// How long a finished step may take to reach the store, with room to spare.
const COMMIT_LAG: Duration = Duration::from_millis(250);

/// One reader of a run's events. The run does not wait for it.
pub struct Follower {
    service: Service,
    key: Key,
    /// The id up to which events have been given or are `ready`.
    cursor: u64,
    ready: VecDeque<RunEvent>,
    /// For the last page that was read from the journal.
    held: Held,
    feed: Option<watch::Receiver<Feed>>,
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
        self.project().summary(run_id).await?;
        Ok((!matches!(follower.look().await?, Next::Over)).then_some(follower))
    }
}

impl Follower {
    pub(super) fn new(service: &Service, run_id: &str, after: u64) -> Self {
        let key = service.key_of(run_id);
        let feed = service.0.common.feeds.watch(&key);
        let held = service.project().hold();
        Self { service: service.clone(), key, cursor: after, ready: VecDeque::new(), held, feed }
    }

    /// The next event, once there is one.
    pub async fn next(&mut self) -> Result<Option<RunEvent>> {
        loop {
            match (self.look().await?, &mut self.feed) {
                (Next::Ready, _) => return Ok(self.ready.pop_front()),
                (Next::Over, _) => return Ok(None),
                (Next::FromFeed, Some(feed)) => drop(feed.changed().await),
                _ => tokio::select! {
                    () = tokio::time::sleep(POLL) => {}
                    () = self.service.until_interrupted() => return Ok(None),
                },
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
                    self.cursor = event.id;
                    self.ready.push_back(event);
                }
                (Some(Item::Dropped(through)), ..) => {
                    let age = Duration::from_micros(now_us().saturating_sub(through));
                    tokio::time::sleep(COMMIT_LAG.saturating_sub(age)).await;
                    self.fill_gap(through, false).await?;
                }
                (Some(Item::TakenUp(at)), ..) => self.fill_gap(at, true).await?,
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

    async fn fill_gap(&mut self, through: u64, is_followed_by_start: bool) -> Result<()> {
        let mut page = self.stored(through).await?;
        let last = page.events.back();
        self.cursor = last.filter(|_| page.is_cut).map_or(through, |last| last.id);
        if is_followed_by_start && !page.is_cut && last.is_some_and(|last| last.name() == "trace_started") {
            page.events.pop_back();
        }
        self.ready = page.events;
        Ok(())
    }

    /// `None` means to look again.
    async fn look_in_store(&mut self) -> Result<Option<Next>> {
        // The status is read first, so that a journal which is said to have stopped has its end.
        let status = self.service.project().summary(&self.key.1).await?.status;
        let page = self.stored(u64::MAX).await?;
        let feed = self.service.0.common.feeds.watch(&self.key);
        let has_news = |feed: &Feed| feed.is_live || feed.first_after(self.cursor).is_some();
        if feed.as_ref().is_some_and(|feed| has_news(&feed.borrow())) {
            self.feed = feed;
            return Ok(None);
        }
        Ok(Some(match page.events.back() {
            Some(last) => {
                (self.cursor, self.ready) = (last.id, page.events);
                Next::Ready
            }
            None if matches!(status, Status::Running | Status::Interrupted) => Next::FromStore,
            None => Next::Over,
        }))
    }

    async fn stored(&self, through: u64) -> Result<stored_events::Page> {
        let run_id = &self.key.1;
        self.held.clear();
        let read = |batches: &[Vec<u8>]| stored_events::read(run_id, batches, self.cursor, through);
        let (page, _held) = self.service.project().read_journal(run_id, 1, read).await?;
        self.held.insist(page.events.iter().map(|event| event.json().len()).sum());
        Ok(page)
    }
}
