//! The recent events of recent runs, in bounded memory. A run never waits for a reader.
//!
//! An event's id is its time in microseconds, raised if need be above the one before. The journal
//! has times too, so an id is also a place in it, from which whatever is no longer held can be read.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use tenon_base::lock;
use tenon_journal::{Event, now_us};
use tokio::sync::watch;

/// For each run that is being advanced, beside its newest event.
const MAX_LIVE_BYTES: usize = 512 << 10;
/// For all runs that have stopped, together.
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

    /// The same event, with an id above `given`.
    pub(super) fn after(self, given: u64) -> Self {
        Self { id: self.id.max(given.saturating_add(1)), ..self }
    }
}

/// A service's number, and a run's id.
pub(super) type Key = (usize, String);

#[derive(Clone)]
pub(super) enum Item {
    Event(RunEvent),
    /// Events up to this id were let go of, and the journal may not yet have their steps.
    Dropped(u64),
    /// This process took the run up at this id. Only the journal knows what happened meanwhile.
    TakenUp(u64),
    /// Another process took the run from this one, whose turn had begun at `since`.
    Lost {
        at: u64,
        since: u64,
    },
}

impl Item {
    pub fn id(&self) -> u64 {
        match self {
            Self::Event(RunEvent { id, .. })
            | Self::Dropped(id)
            | Self::TakenUp(id)
            | Self::Lost { at: id, .. } => *id,
        }
    }

    fn bytes(&self) -> usize {
        ITEM_BYTES + if let Self::Event(event) = self { event.bytes } else { 0 }
    }
}

#[derive(Default)]
pub(super) struct Feed {
    items: VecDeque<Item>,
    bytes: usize,
    /// How many writers there have been. Only the latest counts.
    turn: u64,
    /// See [`tenon_journal::EventClock`].
    shift: u64,
    pub is_live: bool,
    /// Whether nothing can follow its last event.
    pub is_final: bool,
}

impl Feed {
    pub fn first_after(&self, id: u64) -> Option<Item> {
        self.items.get(self.items.partition_point(|item| item.id() <= id)).cloned()
    }

    /// Whether its last event came before this time, in milliseconds since the Unix epoch.
    pub fn ended_before(&self, time_ms: u64) -> bool {
        !self.is_live && self.items.back().is_some_and(|last| last.id() < time_ms * 1000 + self.shift)
    }

    fn next_id(&self) -> u64 {
        (now_us() + self.shift).max(self.items.back().map_or(0, |last| last.id() + 1))
    }

    fn push(&mut self, item: Item) {
        let mut dropped = None;
        while self.bytes > MAX_LIVE_BYTES
            && let Some(oldest) = self.items.pop_front()
        {
            self.bytes -= oldest.bytes();
            dropped = Some(Item::Dropped(oldest.id()));
        }
        self.bytes += item.bytes() + dropped.as_ref().map_or(0, Item::bytes);
        dropped.into_iter().for_each(|mark| self.items.push_front(mark));
        self.items.push_back(item);
    }
}

#[derive(Default)]
pub(super) struct Feeds(Mutex<Held>);

#[derive(Default)]
struct Held {
    by_run: HashMap<Key, watch::Sender<Feed>>,
    /// Oldest first, each with the turn that ended and the size then.
    retired: VecDeque<(Key, u64, usize)>,
    retired_bytes: usize,
}

/// The right to add to a feed.
pub(super) struct Writer {
    pub key: Key,
    /// The events of this turn come after this id.
    pub after: u64,
    feed: watch::Sender<Feed>,
    turn: u64,
    began: u64,
}

impl Writer {
    pub fn push(&self, event: &Event) {
        self.feed.send_if_modified(|feed| {
            // Another took the run up before its pause was announced. The journal tells of that.
            let is_latest = feed.turn == self.turn;
            if is_latest {
                feed.push(Item::Event(RunEvent::new(feed.next_id(), event.clone())));
            }
            // A reader that comes later looks before it waits.
            is_latest && self.feed.receiver_count() > 0
        });
    }
}

impl Feeds {
    pub fn watch(&self, key: &Key) -> Option<watch::Receiver<Feed>> {
        lock(&self.0).by_run.get(key).map(watch::Sender::subscribe)
    }

    pub fn open(&self, key: Key, is_new_run: bool, shift: u64) -> Writer {
        let mut held = lock(&self.0);
        let feed = held.by_run.entry(key.clone()).or_default().clone();
        let (mut after, mut turn) = (0, 0);
        feed.send_modify(|feed| {
            if is_new_run {
                // The id of a run that was pruned may be used again.
                *feed = Feed { turn: feed.turn, ..Feed::default() };
            } else {
                feed.shift = shift;
                after = feed.next_id();
                feed.push(Item::TakenUp(after));
            }
            turn = feed.turn + 1;
            (feed.turn, feed.is_live, feed.is_final) = (turn, true, false);
        });
        Writer { key, after, feed, turn, began: now_us() + shift }
    }

    pub fn forget(&self, key: &Key) {
        lock(&self.0).by_run.remove(key);
    }

    /// Tells the feed's readers to go back to the journal, and keeps later ones from finding it.
    pub fn disown(&self, Writer { key, feed, turn, began, .. }: Writer) {
        let mut held = lock(&self.0);
        let was_latest = feed.send_if_modified(|feed| {
            if feed.turn == turn {
                feed.push(Item::Lost { at: feed.next_id(), since: began });
                feed.is_live = false;
            }
            feed.turn == turn
        });
        if was_latest {
            held.by_run.remove(&key);
        }
    }

    pub fn close(&self, Writer { key, feed, turn, .. }: Writer, is_final: bool) {
        let (held, mut bytes) = (&mut *lock(&self.0), 0);
        feed.send_modify(|feed| {
            if feed.turn == turn {
                (feed.is_live, feed.is_final) = (false, is_final);
            }
            bytes = feed.bytes + FEED_BYTES;
        });
        held.retired.push_back((key, turn, bytes));
        held.retired_bytes += bytes;
        while held.retired_bytes > MAX_RETIRED_BYTES
            && let Some((key, turn, bytes)) = held.retired.pop_front()
        {
            held.retired_bytes -= bytes;
            let is_as_retired = |feed: &Feed| feed.turn == turn && !feed.is_live;
            if held.by_run.get(&key).is_some_and(|feed| is_as_retired(&feed.borrow())) {
                held.by_run.remove(&key);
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
                assert!(feed.items.iter().map(Item::id).is_sorted_by(|a, b| a < b));
                assert_eq!(feed.bytes, feed.items.iter().map(Item::bytes).sum::<usize>());
                assert!(feed.bytes <= MAX_LIVE_BYTES + delta.len() + 400);
                for id in &ids {
                    match feed.first_after(id - 1).unwrap() {
                        Item::Event(event) => assert_eq!((event.id, event.event.name()), (*id, "token")),
                        mark => assert!(matches!(mark, Item::Dropped(through) if through >= *id)),
                    }
                }
            }
            feeds.close(writer, false);
            let held: usize = lock(&feeds.0).by_run.values().map(|feed| feed.borrow().bytes).sum();
            assert!(held <= MAX_RETIRED_BYTES);
        }
    }
}
