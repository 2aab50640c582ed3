//! A frame's state with what has been written to it, and the outcome that this amounts to.

use indexmap::IndexSet;
use serde_json::{Map, Value};
use tenon_graph::{Fault, State, Write, is_reserved, text_of};
use tenon_store::Status;

use crate::journal::{History, Start};
use crate::{Outcome, PauseKind};

pub(crate) struct Progress {
    pub state: State,
    /// The paths that steps have written, each with the number of its last write.
    written: indexmap::IndexMap<String, u64>,
    writes: u64,
}

impl Progress {
    pub fn new(state: State) -> Self {
        Self { state, written: Default::default(), writes: 0 }
    }

    pub fn at_start(start: &Start) -> Self {
        Self::new(State::new(start.state.clone().into_iter().chain(Self::own_keys(start))))
    }

    pub fn own_keys(start: &Start) -> [(String, Value); 6] {
        let began = jiff::Timestamp::from_microsecond(start.time.cast_signed()).unwrap_or_default();
        let own = [
            ("__studio_run_id", start.run_id.clone()),
            ("__studio_trace_id", start.run_id.clone()),
            ("__studio_thread_id", start.thread.clone().unwrap_or_else(|| start.run_id.clone())),
            ("__studio_now", format!("{began:.0}")),
            ("__studio_timezone", start.timezone.clone()),
            ("__studio_locale", start.locale.clone()),
        ];
        own.map(|(key, text)| (key.to_owned(), text.into()))
    }

    /// Makes all of the writes, or none.
    pub fn apply(&mut self, writes: &[Write]) -> Result<(), Fault> {
        if writes.len() > 1 {
            let mut trial = self.state.branch();
            writes.iter().try_for_each(|write| trial.apply(write))?;
        }
        for write @ Write(path, _) in writes {
            self.state.apply(write)?;
            self.writes += 1;
            match self.written.get_mut(path) {
                Some(last) => *last = self.writes,
                None if is_reserved(path) => {}
                None => drop(self.written.insert(path.clone(), self.writes)),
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
            .filter_map(|(path, _)| Some(Write(path.clone(), self.state.share(path)?)))
            .collect()
    }

    /// What a branch gives: the value of the one key that it wrote, or an object of them all.
    pub fn result(&self) -> Value {
        let keys: IndexSet<&str> = self.written.keys().filter_map(|path| path.split('.').next()).collect();
        let value = |key: &str| self.state.get(key).unwrap_or_default().into_owned();
        match keys.first() {
            Some(only) if keys.len() == 1 => value(only),
            _ => keys.iter().map(|key| (*key, value(key))).collect(),
        }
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

    /// Fills in the state and the reply of an outcome.
    pub fn complete(&self, mut outcome: Outcome) -> Outcome {
        if outcome.status == Status::Cancelled {
            outcome.pauses.clear();
        }
        let question = outcome
            .pauses
            .iter()
            .find(|pause| pause.kind == PauseKind::Input)
            .map_or("", |pause| pause.prompt.trim());
        let reply = if outcome.status == Status::Completed { self.reply() } else { question.to_owned() };
        Outcome { reply, state: self.state.to_map(), ..outcome }
    }
}

impl History {
    /// Where the run stands, from its journal alone.
    pub(crate) fn outcome(&self, run_id: &str) -> Outcome {
        let mut progress = Progress::at_start(&self.start);
        for recorded in self.frames.get("").into_iter().flat_map(|main| &main.steps) {
            // These writes were made once on this same state.
            let _ = progress.apply(&recorded.step.writes);
        }
        progress.complete(Outcome {
            run_id: run_id.to_owned(),
            status: self.status(),
            reply: String::new(),
            state: Map::new(),
            pauses: self.pauses.list(),
            error: self.end.as_ref().and_then(|end| end.error.clone()),
            warnings: self.warnings.iter().cloned().collect(),
            usage: self.usage.into(),
            thread_id: self.start.thread.clone(),
        })
    }
}
