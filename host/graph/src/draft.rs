//! State writes that have been checked but not yet applied.

use tenon_base::Fault;

use crate::state::APPEND;
use crate::{State, Write};

/// Beyond this many deferred writes, applying them costs less than comparing their paths.
const MAX_DEFERRED: usize = 16;

/// A state with pending writes. Writing under a key that another state shares copies the key's whole value,
/// so a write is applied only when a later read or write depends on it.
pub struct StateDraft {
    state: State,
    writes: Vec<Write>,
    /// How many of `writes` have been applied to `state`.
    applied: usize,
}

impl StateDraft {
    /// A draft without writes.
    pub fn new(state: &State) -> Self {
        Self { state: state.branch(), writes: Vec::new(), applied: 0 }
    }

    /// Adds a write, if it would succeed after the earlier writes.
    pub fn write(&mut self, write: Write) -> Result<(), Fault> {
        let is_replaced = self.writes[self.applied..]
            .last()
            .is_some_and(|last| last.0 == write.0 && !last.0.ends_with(APPEND));
        if is_replaced && self.state.check(&write).is_ok() {
            self.writes.pop();
        }
        if self.writes.len() - self.applied >= MAX_DEFERRED || self.state_for(&write.0).check(&write).is_err()
        {
            self.state_for("").check(&write)?;
        }
        self.writes.push(write);
        Ok(())
    }

    /// The state, with every write applied that could affect `path`. The empty path applies all writes.
    pub fn state_for(&mut self, path: &str) -> &State {
        let overlaps = |Write(written, _): &Write| {
            let is_open = |key: &str| key.is_empty() || key == "*" || key.starts_with('{');
            path.split('.')
                .zip(written.split('.'))
                .all(|(read, written)| read == written || is_open(read) || is_open(written))
        };
        if self.writes[self.applied..].iter().any(overlaps) {
            self.writes[self.applied..].iter().for_each(|write| self.state.apply_unchecked(write));
            self.applied = self.writes.len();
        }
        &self.state
    }

    /// The writes, in order.
    pub fn take_writes(&mut self) -> Vec<Write> {
        std::mem::replace(self, Self::new(&State::default())).writes
    }
}
