//! The recent events of recent runs, in bounded memory. A run never waits for a reader.
//!
//! An event's id is its time in microseconds, raised if necessary above the previous id. Journal entries
//! have times too, so a reader can use an id to find the dropped events in the journal.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use tenon_base::lock;
use tenon_journal::{Event, now_us};
use tokio::sync::watch;

/// The limit for the feed of each live run, not counting its newest event.
const MAX_LIVE_BYTES: usize = 512 << 10;
/// The limit for the feeds of all stopped runs together.
const MAX_RETIRED_BYTES: usize = 8 << 20;
/// The memory that a feed spends on each item, beside the event itself.
const ITEM_BYTES: usize = 64;
/// The memory of a feed's lock and wakers.
const FEED_BYTES: usize = 960;

/// An [`Event`] with its position among the events of its run.
#[derive(Clone, Debug)]
pub struct RunEvent {
    /// Greater than the id of every earlier event of the run, across restarts too.
    pub id: u64,
    /// The event, whose payloads are kept as [`Event::compact`] leaves them.
    pub event: Arc<Event>,
    /// An estimate of the memory that the event takes.
    pub(super) bytes: usize,
}

impl RunEvent {
    pub(super) fn new(id: u64, mut event: Event) -> Self {
        Self { id, bytes: event.compact(), event: event.into() }
    }

    /// Writes the event as one line of JSON.
    pub fn json(&self) -> String {
        serde_json::to_string(&self.event).expect("events have only text keys")
    }

    /// The same event, with an id above `previous`.
    pub(super) fn after(self, previous: u64) -> Self {
        Self { id: self.id.max(previous.saturating_add(1)), ..self }
    }
}

/// A service's number, and a run's id.
pub(super) type FeedKey = (usize, String);

#[derive(Clone)]
pub(super) enum FeedItem {
    Event(RunEvent),
    /// The events up to this id were dropped, and the journal may not have their steps yet.
    Dropped(u64),
    /// This process resumed the run at this id. Only the journal has what happened before.
    Resumed(u64),
    /// Another process took over the run, which this process had been advancing `since` that id.
    Lost {
        at: u64,
        since: u64,
    },
}

impl FeedItem {
    pub fn id(&self) -> u64 {
        match self {
            Self::Event(RunEvent { id, .. })
            | Self::Dropped(id)
            | Self::Resumed(id)
            | Self::Lost { at: id, .. } => *id,
        }
    }

    fn bytes(&self) -> usize {
        ITEM_BYTES + if let Self::Event(event) = self { event.bytes } else { 0 }
    }
}

#[derive(Default)]
pub(super) struct Feed {
    items: VecDeque<FeedItem>,
    bytes: usize,
    /// How many writers the feed has had. Only the latest writer may add events.
    generation: u64,
    /// The shift of the run's [`tenon_journal::EventClock`].
    shift: u64,
    pub is_live: bool,
    /// Whether the run has ended for good, so that no event can follow.
    pub is_final: bool,
}

impl Feed {
    pub fn first_after(&self, id: u64) -> Option<FeedItem> {
        self.items.get(self.items.partition_point(|item| item.id() <= id)).cloned()
    }

    /// Whether the feed's last event came before this time, in milliseconds since the Unix epoch.
    pub fn ended_before(&self, time_ms: u64) -> bool {
        !self.is_live && self.items.back().is_some_and(|last| last.id() < time_ms * 1000 + self.shift)
    }

    fn next_id(&self) -> u64 {
        (now_us() + self.shift).max(self.items.back().map_or(0, |last| last.id() + 1))
    }

    fn push(&mut self, item: FeedItem) {
        let mut dropped = None;
        while self.bytes > MAX_LIVE_BYTES
            && let Some(oldest) = self.items.pop_front()
        {
            self.bytes -= oldest.bytes();
            dropped = Some(FeedItem::Dropped(oldest.id()));
        }
        self.bytes += item.bytes() + dropped.as_ref().map_or(0, FeedItem::bytes);
        dropped.into_iter().for_each(|marker| self.items.push_front(marker));
        self.items.push_back(item);
    }
}

#[derive(Default)]
pub(super) struct Feeds(Mutex<FeedTable>);

#[derive(Default)]
struct FeedTable {
    by_run: HashMap<FeedKey, watch::Sender<Feed>>,
    /// The feeds of stopped runs, oldest first, each with its generation and size when the run stopped.
    retired: VecDeque<(FeedKey, u64, usize)>,
    retired_bytes: usize,
}

/// The right to add to a feed.
pub(super) struct FeedWriter {
    pub key: FeedKey,
    /// This writer's events come after this id.
    pub after: u64,
    feed: watch::Sender<Feed>,
    generation: u64,
    began: u64,
}

impl FeedWriter {
    pub fn push(&self, event: &Event) {
        self.feed.send_if_modified(|feed| {
            // Another task may have resumed the run before its pause was announced. Readers then get the
            // pause from the journal.
            let is_latest = feed.generation == self.generation;
            if is_latest {
                feed.push(FeedItem::Event(RunEvent::new(feed.next_id(), event.clone())));
            }
            // A later reader needs no notification, because it checks the feed before it waits.
            is_latest && self.feed.receiver_count() > 0
        });
    }
}

impl Feeds {
    pub fn watch(&self, key: &FeedKey) -> Option<watch::Receiver<Feed>> {
        lock(&self.0).by_run.get(key).map(watch::Sender::subscribe)
    }

    pub fn open(&self, key: FeedKey, is_new_run: bool, shift: u64) -> FeedWriter {
        let mut table = lock(&self.0);
        let feed = table.by_run.entry(key.clone()).or_default().clone();
        let (mut after, mut generation) = (0, 0);
        feed.send_modify(|feed| {
            if is_new_run {
                // The id of a run that was pruned may be used again.
                *feed = Feed { generation: feed.generation, ..Feed::default() };
            } else {
                feed.shift = shift;
                after = feed.next_id();
                feed.push(FeedItem::Resumed(after));
            }
            generation = feed.generation + 1;
            (feed.generation, feed.is_live, feed.is_final) = (generation, true, false);
        });
        FeedWriter { key, after, feed, generation, began: now_us() + shift }
    }

    pub fn forget(&self, key: &FeedKey) {
        lock(&self.0).by_run.remove(key);
    }

    /// Sends the feed's readers back to the journal, and hides the feed from later readers.
    pub fn disown(&self, FeedWriter { key, feed, generation, began, .. }: FeedWriter) {
        let mut table = lock(&self.0);
        let was_latest = feed.send_if_modified(|feed| {
            if feed.generation == generation {
                feed.push(FeedItem::Lost { at: feed.next_id(), since: began });
                feed.is_live = false;
            }
            feed.generation == generation
        });
        if was_latest {
            table.by_run.remove(&key);
        }
    }

    pub fn close(&self, FeedWriter { key, feed, generation, .. }: FeedWriter, is_final: bool) {
        let (table, mut bytes) = (&mut *lock(&self.0), 0);
        feed.send_modify(|feed| {
            if feed.generation == generation {
                (feed.is_live, feed.is_final) = (false, is_final);
            }
            bytes = feed.bytes + FEED_BYTES;
        });
        table.retired.push_back((key, generation, bytes));
        table.retired_bytes += bytes;
        while table.retired_bytes > MAX_RETIRED_BYTES
            && let Some((key, generation, bytes)) = table.retired.pop_front()
        {
            table.retired_bytes -= bytes;
            let is_as_retired = |feed: &Feed| feed.generation == generation && !feed.is_live;
            if table.by_run.get(&key).is_some_and(|feed| is_as_retired(&feed.borrow())) {
                table.by_run.remove(&key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tenon_journal::EventKind;

    use super::*;

    #[test]
    fn feeds_stay_ordered_and_bounded_and_mark_what_they_drop() {
        let (feeds, mut random) = (Feeds::default(), fastrand::Rng::with_seed(6));
        let text = "x".repeat(MAX_LIVE_BYTES * 2);
        for _ in 0..120 {
            let key = (1, random.u8(..40).to_string());
            let writer = feeds.open(key.clone(), random.bool(), 0);
            let (feed, mut ids) = (feeds.watch(&key).unwrap(), Vec::new());
            for _ in 0..random.usize(1..12) {
                let most = if random.u8(..16) == 0 { text.len() } else { 20_000 };
                let delta = &text[..random.usize(..most)];
                let kind = EventKind::Token { node_id: "n".into(), delta: delta.into(), publish_reply: true };
                writer.push(&Event::new(key.1.as_str().into(), "", kind));
                let feed = feed.borrow();
                ids.push(feed.items.back().unwrap().id());
                assert!(feed.items.iter().map(FeedItem::id).is_sorted_by(|a, b| a < b));
                assert_eq!(feed.bytes, feed.items.iter().map(FeedItem::bytes).sum::<usize>());
                assert!(feed.bytes <= MAX_LIVE_BYTES + delta.len() + 400);
                for id in &ids {
                    match feed.first_after(id - 1).unwrap() {
                        FeedItem::Event(event) => assert_eq!((event.id, event.event.name()), (*id, "token")),
                        marker => assert!(matches!(marker, FeedItem::Dropped(through) if through >= *id)),
                    }
                }
            }
            feeds.close(writer, false);
            let bytes: usize = lock(&feeds.0).by_run.values().map(|feed| feed.borrow().bytes).sum();
            assert!(bytes <= MAX_RETIRED_BYTES);
        }
    }
}
