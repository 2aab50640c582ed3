//! Writes that are accepted but not yet made.

use crate::state::APPEND;
use crate::{Fault, State, Write};

/// Beyond this many, making the writes costs less than comparing their paths.
const MAX_DEFERRED: usize = 16;

/// A state with further writes on top. Writing beneath a key that another state shares copies all
/// of that key, so a write is made only when something later depends on it.
pub struct StateDraft {
    state: State,
    writes: Vec<Write>,
    /// How many of `writes` the state has.
    made: usize,
}

impl StateDraft {
    /// A draft without writes.
    pub fn new(state: &State) -> Self {
        Self { state: state.branch(), writes: Vec::new(), made: 0 }
    }

    /// Accepts a write if it can be made after those before it.
    pub fn write(&mut self, write: Write) -> Result<(), Fault> {
        let is_replaced = self.writes[self.made..]
            .last()
            .is_some_and(|last| last.0 == write.0 && !last.0.ends_with(APPEND));
        if is_replaced && self.state.check(&write).is_ok() {
            self.writes.pop();
        }
        if self.writes.len() - self.made >= MAX_DEFERRED || self.state_for(&write.0).check(&write).is_err() {
            self.state_for("").check(&write)?;
        }
        self.writes.push(write);
        Ok(())
    }

    /// The state, with every write that reading `path` could see. The empty path sees all.
    pub fn state_for(&mut self, path: &str) -> &State {
        let overlaps = |Write(written, _): &Write| {
            let is_open = |key: &str| key.is_empty() || key == "*" || key.starts_with('{');
            path.split('.')
                .zip(written.split('.'))
                .all(|(read, written)| read == written || is_open(read) || is_open(written))
        };
        if self.writes[self.made..].iter().any(overlaps) {
            self.writes[self.made..].iter().for_each(|write| self.state.make(write));
            self.made = self.writes.len();
        }
        &self.state
    }

    /// The writes, in order.
    pub fn take_writes(&mut self) -> Vec<Write> {
        std::mem::replace(self, Self::new(&State::default())).writes
    }
}
