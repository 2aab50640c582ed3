//! A frame's state, the paths that its steps wrote, and the outcome that follows from them.

use serde_json::{Map, Value};
use tenon_base::Fault;
use tenon_graph::{APPEND, SharedMap, SharedValue, State, Write, is_reserved, text_of};
use tenon_store::Status;

use super::{History, RunFiles, Start};
use crate::{Outcome, PauseKind};

/// The state's key that records which node wrote each key that a plugin chose for itself.
pub const CHOSEN_KEYS: &str = "__plugin_outputs";
/// The memory of each key in a path, since a write creates the objects along its path.
const KEY_BYTES: usize = 256;

#[derive(Clone)]
pub struct Progress {
    pub state: State,
    /// The paths that steps have written, each with the number of its last write.
    written: indexmap::IndexMap<String, u64>,
    writes: u64,
    path_bytes: usize,
}

impl Progress {
    pub fn new(state: State) -> Self {
        Self { state, written: Default::default(), writes: 0, path_bytes: 0 }
    }

    pub fn at_start(state: SharedMap, start: &Start) -> Self {
        Self::new(State::new(state.into_iter().chain(Self::own_keys(start))))
    }

    pub fn held_bytes(&self) -> usize {
        self.state.held_bytes() + self.path_bytes
    }

    pub fn own_keys(start: &Start) -> [(String, SharedValue); 6] {
        let began = jiff::Timestamp::from_microsecond(start.time.cast_signed()).unwrap_or_default();
        let own = [
            ("__studio_run_id", start.run_id.clone()),
            ("__studio_trace_id", start.run_id.clone()),
            ("__studio_thread_id", start.thread.clone().unwrap_or_else(|| start.run_id.clone())),
            ("__studio_now", format!("{began:.0}")),
            ("__studio_timezone", start.timezone.clone()),
            ("__studio_locale", start.locale.clone()),
        ];
        own.map(|(key, text)| (key.to_owned(), Value::from(text).into()))
    }

    /// Makes all of the writes, or none.
    pub fn apply(&mut self, writes: &[Write]) -> Result<(), Fault> {
        self.state.apply_all(writes)?;
        for Write(path, _) in writes {
            let path = path.strip_suffix(APPEND).map_or(path.as_str(), |list| list.trim_end_matches('.'));
            self.writes += 1;
            match self.written.get_mut(path) {
                Some(last) => *last = self.writes,
                None if is_reserved(path) && !path.starts_with(CHOSEN_KEYS) => {}
                None => {
                    self.written.insert(path.to_owned(), self.writes);
                    self.path_bytes += 2 * path.len() + KEY_BYTES * path.split('.').count();
                }
            }
        }
        Ok(())
    }

    /// What the frame has changed, as writes of the final values, in the order of last writing.
    pub fn changes(&self) -> Vec<Write> {
        let mut written: Vec<_> = self.written.iter().collect();
        written.sort_unstable_by_key(|(_, last)| **last);
        written
            .into_iter()
            .filter_map(|(path, _)| Some(Write(path.clone(), self.state.get_shared(path)?)))
            .collect()
    }

    /// A branch's result: the value of the only key that it wrote, or else an object of all its keys.
    pub fn result(mut self) -> Value {
        self.keep_only_changes();
        let mut written = self.state.to_map();
        match written.len() {
            1 => written.values_mut().next().map(Value::take).unwrap_or_default(),
            _ => written.into(),
        }
    }

    /// Drops everything that the frame did not write. An object keeps only its written members.
    pub fn keep_only_changes(&mut self) {
        let is_object = |holder: &str| self.state.get(holder).is_some_and(|held| held.is_object());
        let mut kept = State::default();
        for path in self.written.keys() {
            let path = path
                .match_indices('.')
                .map(|(end, _)| &path[..end])
                .find(|holder| !is_object(holder))
                .unwrap_or(path);
            let _ = self.state.get_shared(path).map(|value| kept.apply(&Write(path.to_owned(), value)));
        }
        self.state = kept;
    }

    fn reply(&self) -> String {
        if let Some(reply) = self.state.get("reply") {
            return text_of(&reply).into_owned();
        }
        let changes = self.changes();
        let answers = changes.iter().rev().filter(|Write(path, _)| path != "input" && !path.contains('.'));
        answers
            .filter_map(|Write(_, value)| value.as_str())
            .find(|text| !text.is_empty())
            .unwrap_or_default()
            .to_owned()
    }

    /// Adds the keys that the state lacks, as if it had begun with them.
    pub fn add_defaults(&mut self, defaults: &Map<String, Value>) {
        for (key, value) in defaults {
            if self.state.get(key).is_none() {
                // The value has passed the checks of an initial state.
                let _ = self.state.apply(&Write::new(key, value.clone()));
            }
        }
    }

    /// Fills in the state, the files and the reply of an outcome.
    pub fn complete(self, outcome: Outcome, files: &RunFiles) -> Outcome {
        let outcome = self.complete_without_state(outcome, files);
        Outcome { state: self.state.into_map(), ..outcome }
    }

    /// Fills in the files and the reply, which parses and copies no other value.
    pub fn complete_without_state(&self, mut outcome: Outcome, files: &RunFiles) -> Outcome {
        if outcome.status == Status::Cancelled {
            outcome.pauses.clear();
        }
        let question = outcome
            .pauses
            .iter()
            .find(|pause| pause.kind == PauseKind::Input)
            .map_or("", |pause| pause.prompt.trim());
        let reply = if outcome.status == Status::Completed { self.reply() } else { question.to_owned() };
        Outcome { reply, files: files.results(self), ..outcome }
    }
}

impl History {
    /// Where the run stands, from its journal alone.
    pub fn outcome(&self, run_id: &str) -> Outcome {
        let mut progress = Progress::at_start(self.start.state.clone(), &self.start);
        for recorded in self.frames.get("").into_iter().flat_map(|main| &main.steps) {
            // These writes cannot fail, because they once succeeded on the same state.
            let _ = progress.apply(&recorded.step.writes);
        }
        self.outcome_of(progress, run_id)
    }

    /// Drops a frame's steps. The steps of the main path are applied to `progress` first.
    pub fn drain_steps(&mut self, frame: &str, progress: &mut Progress) {
        let steps = self.frames.get_mut(frame).into_iter().flat_map(|frame| frame.steps.drain(..));
        for recorded in steps.filter(|_| frame.is_empty()) {
            let _ = progress.apply(&recorded.step.writes);
        }
    }

    /// Where the run stands, given a `progress` that has all the steps of the main path.
    pub fn outcome_of(&self, progress: Progress, run_id: &str) -> Outcome {
        let outcome = Outcome {
            run_id: run_id.to_owned(),
            status: self.status(),
            reply: String::new(),
            state: Map::new(),
            files: Vec::new(),
            pauses: self.pauses.list(),
            error: self.end.as_ref().and_then(|end| end.error.clone()),
            warnings: self.warnings.iter().cloned().collect(),
            usage: self.usage.into(),
            thread_id: self.start.thread.clone(),
            is_outdated: false,
        };
        progress.complete(outcome, &self.files)
    }
}
