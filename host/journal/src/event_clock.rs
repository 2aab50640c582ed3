//! The ids of the events that can be rebuilt from a journal.
//!
//! An id is a time in microseconds. Where a journal shows that the clock was set back, all later
//! ids of that run are shifted, so that they stay above those that readers have been given.

use super::Entry;

/// Events that the journal does not keep, such as tokens, may have had ids this far past its last id.
const MAX_LIVE_LEAD_US: u64 = 3600 * 1_000_000;
/// Ids run a little ahead of the clock when many events come at once.
const TOLERANCE_US: u64 = 1_000_000;

#[derive(Clone, Copy, Default)]
pub struct EventClock {
    pub last_id: u64,
    /// The number that is added to a time to make an id.
    pub shift: u64,
}

impl EventClock {
    pub fn starting_at(time: u64) -> Self {
        Self { last_id: time, shift: 0 }
    }

    /// Takes a journal's entries in order, and returns an id for each entry that is an event.
    pub fn apply(&mut self, entry: &Entry) -> Option<u64> {
        // Steps of branches, and steps that a fork copied, may be out of order without any change of the
        // clock.
        let (time, tolerance) = match entry {
            Entry::Start(start) => (start.time, u64::MAX),
            Entry::Resumed(resumed) if resumed.forked_from.is_none() => (resumed.time, 0),
            Entry::Step(step) => (step.time.saturating_add(step.duration), u64::MAX),
            Entry::Pause { time, .. } | Entry::Annotated { time, .. } => (*time, u64::MAX),
            Entry::End(end) => (end.time, TOLERANCE_US),
            _ => return None,
        };
        if time.saturating_add(self.shift).saturating_add(tolerance) < self.last_id {
            self.shift = self.last_id.saturating_add(MAX_LIVE_LEAD_US) - time;
        }
        self.last_id = time.saturating_add(self.shift).max(self.last_id.saturating_add(1));
        Some(self.last_id)
    }
}
