//! The ids of the events that a journal tells of.
//!
//! An id is a time in microseconds. Where a journal shows that the clock was set back, all later
//! ids of that run are shifted, so that they stay above those that readers have been given.

use super::Entry;

/// Events that are only told live, such as tokens, may have had ids this far past the journal's last.
const LEAP_US: u64 = 3600 * 1_000_000;
/// Ids run a little ahead of the clock when many events come at once.
const TOLERANCE_US: u64 = 1_000_000;

#[derive(Clone, Copy, Default)]
pub struct EventClock {
    pub last_id: u64,
    /// What is added to a time to make it an id.
    pub shift: u64,
}

impl EventClock {
    pub fn starting_at(time: u64) -> Self {
        Self { last_id: time, shift: 0 }
    }

    /// Takes a journal's entries in order, and gives the id of each that is an event.
    pub fn apply(&mut self, entry: &Entry) -> Option<u64> {
        // The steps of branches, and those that a fork has copied, are out of order by themselves.
        let (time, tolerance) = match entry {
            Entry::Start(start) => (start.time, u64::MAX),
            Entry::Resumed(resumed) if resumed.forked_from.is_none() => (resumed.time, 0),
            Entry::Step(step) => (step.time.saturating_add(step.duration), u64::MAX),
            Entry::Pause { time, .. } | Entry::Annotated { time, .. } => (*time, u64::MAX),
            Entry::End(end) => (end.time, TOLERANCE_US),
            _ => return None,
        };
        if time.saturating_add(self.shift).saturating_add(tolerance) < self.last_id {
            self.shift = self.last_id.saturating_add(LEAP_US) - time;
        }
        self.last_id = time.saturating_add(self.shift).max(self.last_id.saturating_add(1));
        Some(self.last_id)
    }
}
