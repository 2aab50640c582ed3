//! A call: a sequence of effects that can be run again against its journal.
//!
//! Guests make their calls through the sandbox, and built-in nodes make theirs directly.

mod effect;
mod guest_host;
mod kv;
mod retrace;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tenon_access::{Halt, LogLevel, Outcome, Reply};
use tenon_graph::{Fault, State};
use tenon_sandbox::digest;

pub(super) use self::guest_host::GuestHost;
use self::retrace::Retrace;
pub(super) use self::retrace::asked_wait;
use super::visit::{Try, Visit};
use super::{Stop, is_fatal};
use crate::journal::{CallPlace, Class, EffectKind, Entry, Seen, Tapes, now_us};
use crate::link::{Tool, ToolBody};
use crate::{EventKind, PauseKind, lock};

pub(super) struct Call {
    pub attempt: Try,
    place: CallPlace,
    /// How many guests wait for this call.
    pub depth: usize,
    retrace: Retrace,
    cursor: Mutex<Cursor>,
}

#[derive(Default)]
struct Cursor {
    effects: usize,
    /// How often each request has been made.
    occurrences: HashMap<Arc<str>, usize>,
    tapes: Tapes,
    /// How many more of its messages the journal already holds.
    logs_recorded: usize,
    /// The seed since the last effect, and how many blocks it has given.
    generator: Option<(String, u64)>,
}

impl Call {
    pub fn of_node(attempt: &Try) -> Arc<Self> {
        Self::new(attempt, Arc::default(), attempt.visit.depth.guests)
    }

    fn new(attempt: &Try, path: Arc<str>, depth: usize) -> Arc<Self> {
        let visit = &attempt.visit;
        let place = CallPlace(visit.frame.clone(), visit.number, attempt.number, path);
        let log = lock(&visit.log);
        let is_replay = visit.run.comparison().is_some();
        let retrace = if is_replay { Retrace::default() } else { Retrace::of(&log, &place, attempt.round) };
        let (own, nothing) = (log.call(&place), Seen::default());
        let tapes = Tapes::new(own.map_or(&nothing, |own| &own.seen), retrace.seen());
        let cursor =
            Cursor { tapes, logs_recorded: own.map_or(0, |own| own.logs), ..Cursor::default() }.into();
        Arc::new(Self { attempt: attempt.clone(), place, depth, retrace, cursor })
    }

    pub fn visit(&self) -> &Visit {
        &self.attempt.visit
    }

    /// Tells it from the visit's other calls, in every attempt alike.
    pub fn path(&self) -> &str {
        &self.place.3
    }

    pub fn info(&self) -> Value {
        let (visit, run_id) = (self.visit(), &self.visit().run.id);
        let key = digest(json!([run_id, visit.frame, visit.number, self.path()]).to_string());
        json!({ "run_id": run_id, "node_id": visit.node().id, "attempt": self.attempt.number + 1, "idempotency_key": key[..32] })
    }

    pub fn now(&self) -> u64 {
        lock(&self.cursor).tapes.clock.read(|| now_us() / 1000)
    }

    /// The journal holds one seed for all the bytes between two effects.
    pub fn random(&self, bytes: &mut [u8]) {
        let Cursor { generator, tapes, .. } = &mut *lock(&self.cursor);
        let new_seed = || {
            let mut seed = [0; 32];
            fill_randomly(&mut seed);
            digest(seed)
        };
        let (seed, blocks) = generator.get_or_insert_with(|| (tapes.seeds.read(new_seed), 0));
        for chunk in bytes.chunks_mut(Sha256::output_size()) {
            *blocks += 1;
            let block = Sha256::new().chain_update(&*seed).chain_update(blocks.to_le_bytes()).finalize();
            chunk.copy_from_slice(&block[..chunk.len()]);
        }
    }

    pub fn log(&self, level: LogLevel, message: &str) {
        {
            let recorded = &mut lock(&self.cursor).logs_recorded;
            if let Some(fewer) = recorded.checked_sub(1) {
                return *recorded = fewer;
            }
        }
        self.visit().record(&[Entry::Log {
            at: self.place.clone(),
            level,
            message: message.into(),
            time: now_us(),
        }]);
        self.visit().emit(EventKind::Log { node_id: &self.visit().node().id, level, message });
    }

    pub fn save_seen(&self) {
        let seen = lock(&self.cursor).tapes.take_unsaved();
        if !seen.is_empty() {
            self.visit().record(&[Entry::Seen { at: self.place.clone(), seen }]);
        }
    }

    /// The wait counts from when it was first asked for, so it survives a restart.
    pub fn sleep(self: &Arc<Self>, milliseconds: u64) -> impl Future<Output = Result<Outcome, Halt>> + use<> {
        let begun = self.begin(EffectKind::Sleep, Class::Read, &json!({ "milliseconds": milliseconds }));
        async move {
            let begun = begun?;
            let waited = Duration::from_micros(now_us().saturating_sub(begun.time()));
            let left = Duration::from_millis(milliseconds).saturating_sub(waited);
            let wait = async {
                if !left.is_zero() {
                    tokio::time::sleep(left).await;
                }
                Ok(Ok(Reply::Value(Value::Null)))
            };
            begun.local(wait).await
        }
    }

    pub fn ask(self: &Arc<Self>, prompt: String) -> Result<Outcome, Halt> {
        self.begin(EffectKind::Ask, Class::Idempotent, &json!({ "prompt": prompt }))?
            .question(PauseKind::Input, prompt)
    }

    /// Calls a tool in a call of its own. `tool` is a fault if it may not be called.
    pub fn nested_tool(
        self: &Arc<Self>,
        name: &str,
        tool: Result<Arc<Tool>, Fault>,
        input: Value,
        state: State,
        depth: usize,
    ) -> impl Future<Output = Result<Outcome, Halt>> + use<> {
        let is_workflow = tool.as_ref().is_ok_and(|tool| matches!(tool.body, ToolBody::Workflow(_)));
        let class = if is_workflow { Class::Workflow } else { Class::Nested };
        let begun = self.begin(EffectKind::Tool, class, &json!({ "name": name, "input": input }));
        let attempt = self.attempt.clone();
        async move {
            let begun = begun?;
            let nested = Self::new(&attempt, begun.nested_path().into(), depth);
            let run = async {
                let tool = match tool {
                    Ok(tool) => tool,
                    Err(refusal) => return Ok(Err(refusal)),
                };
                let result = nested.run_tool(&tool, input, state).await;
                nested.save_seen();
                match result {
                    Ok(value) => Ok(Ok(Reply::Value(value))),
                    Err(Stop::Failed(failure)) if is_fatal(failure.kind) => {
                        Err(Fault::new(failure.kind, failure.message).into())
                    }
                    Err(Stop::Failed(failure)) => Ok(Err(Fault::new(failure.kind, failure.message))),
                    Err(Stop::Suspended) => Err(Halt::Suspended),
                }
            };
            begun.nested(run).await
        }
    }
}

pub(super) fn fill_randomly(bytes: &mut [u8]) {
    getrandom::fill(bytes).expect("the system has a source of randomness");
}
