//! The life of every effect: `Call::begin` numbers and records the request, and a method of
//! `PendingEffect` then returns the recorded outcome, or else performs the effect and records the outcome.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tenon_access::{EffectResult, Halt, Reply, SendError, TraceParent};
use tenon_base::{Fault, StoreError, digest, fault, lock};
use tenon_journal::{
    EarlierOutcome, EffectClass, EffectKind, EffectRecord, Entry, EventKind, Pause, PauseKind, ToolSchemas,
    now_us,
};
use tenon_store::{Durability, KvWrite};
use tenon_telemetry::Exporter;
use tracing::Instrument;

use super::Call;
use super::format1::RequestMatch;
use crate::CallContext;
use crate::store_wait::damaged;

/// An effect whose request is in the journal, and which may already have an outcome there.
pub(crate) struct PendingEffect {
    call: Arc<Call>,
    pub(super) index: usize,
    occurrence: usize,
    request: Box<RawValue>,
    request_match: RequestMatch,
    record: EffectRecord,
}

impl Call {
    /// Numbers the effect. A new request is recorded, and a repeated request must match the journal.
    pub(crate) fn begin(
        self: &Arc<Self>,
        kind: EffectKind,
        class: EffectClass,
        request: &impl Serialize,
    ) -> Result<PendingEffect, Halt> {
        self.begin_abridged(kind, class, request, None)
    }

    /// The journal keeps `abridged` in place of the request. The whole request still identifies the effect,
    /// so that a write is recognised whether or not it was abridged before.
    pub(super) fn begin_abridged(
        self: &Arc<Self>,
        kind: EffectKind,
        class: EffectClass,
        request: &impl Serialize,
        abridged: Option<Box<RawValue>>,
    ) -> Result<PendingEffect, Halt> {
        let request = serde_json::value::to_raw_value(request).expect("a request has only text keys");
        let index = lock(&self.cursor).number_effect();
        let hash: Arc<str> = digest(request.get())[..32].into();
        let (hash, request_match) = match self.has_format1_effects {
            true => self.match_format1(index, kind, &request, hash),
            false => (hash, RequestMatch::Exact),
        };
        let request = abridged.unwrap_or(request);
        let occurrence = {
            let cursor = &mut *lock(&self.cursor);
            *cursor.occurrences.entry(hash.clone()).and_modify(|count| *count += 1).or_default()
        };
        self.save_seen();
        let run = &self.visit().run;
        if self.recorded(index).is_none() {
            run.check_capacity()?;
            self.visit().reserve(request.get().len())?;
            let (at, time) = (self.place.clone(), now_us());
            let reused = match (self.earlier_attempts.outcome(&hash, occurrence), request_match) {
                (Some(_), RequestMatch::Ambiguous) => {
                    (class == EffectClass::Write).then_some(EarlierOutcome::InDoubt)
                }
                (reused, _) => reused,
            };
            // A trace and a pause must show the request as it was really sent.
            let earlier = self
                .earlier_attempts
                .inexact(index)
                .filter(|_| request_match != RequestMatch::Exact && reused.is_some());
            let intent = Entry::Intent {
                at: at.clone(),
                kind,
                class,
                hash: hash.clone(),
                request: earlier
                    .and_then(|it| it.inexact.as_ref())
                    .map_or(&request, |it| &it.request)
                    .clone(),
                inexact: request_match != RequestMatch::Exact,
                time,
            };
            let may_repeat =
                || class == EffectClass::Write && (run.is_restored || self.replaces_approved_write(&hash));
            let reused = reused.or_else(|| may_repeat().then_some(EarlierOutcome::InDoubt));
            let reused = reused.map(|reused| match reused {
                EarlierOutcome::Done(outcome) => {
                    Entry::Result { at, index, outcome, maybe_delivered: false, reused: true, time }
                }
                EarlierOutcome::InDoubt => Entry::Sending { at, index },
            });
            self.visit().record(&[intent].into_iter().chain(reused).collect::<Vec<_>>());
        }
        let live_answer =
            self.recorded(index).and_then(|record| lock(&run.live_answers).remove(&record.pause?));
        live_answer.iter().flatten().for_each(|entry| lock(&self.visit().log).apply(entry));

        run.mode.note_effects_reached(self.visit(), &self.place, index + 1);
        match self.recorded(index) {
            Some(record) if record.hash == hash => {
                Ok(PendingEffect { call: self.clone(), index, occurrence, request, request_match, record })
            }
            Some(EffectRecord { class: recorded, .. }) => {
                let node = self.visit().node().id.clone();
                run.mode.note_conflict(|| crate::Conflict::Request { node, asked: kind, recorded });
                let asked: String = request.get().chars().take(300).collect();
                let message = format!(
                    "its effect number {} is not what the journal holds, so it was not sent: {asked}",
                    index + 1
                );
                Err(fault!(Diverged, message).into())
            }
            // A replay has gone beyond the journal.
            None => Err(Halt::Suspended),
        }
    }

    /// Returns whether the journal holds the next effect's request, and whether it holds the outcome too.
    pub(crate) fn has_next_effect(&self) -> (bool, bool) {
        let next = lock(&self.cursor).effects;
        self.recorded(next).map_or((false, false), |effect| (true, effect.outcome.is_some()))
    }

    fn replaces_approved_write(&self, hash: &str) -> bool {
        tenon_journal::replaces_approved_write(&lock(&self.visit().log), &self.place, hash)
    }

    /// The class of the effect that comes next, if the journal holds it.
    pub(crate) fn class_of_next_effect(&self) -> Option<EffectClass> {
        let next = lock(&self.cursor).effects;
        self.recorded(next).map(|effect| effect.class)
    }

    pub(super) fn recorded(&self, index: usize) -> Option<EffectRecord> {
        lock(&self.visit().log).call(&self.place)?.effects.get(index).cloned()
    }
}

impl PendingEffect {
    /// The time at which the effect was first asked for.
    pub fn time(&self) -> u64 {
        self.record.time
    }

    /// Whether the effect is about to be performed, rather than read from the journal.
    pub fn is_due(&self) -> bool {
        self.record.outcome.is_none()
            && !self.record.in_doubt
            && self.call.visit().run.mode.performs_effects()
    }

    /// Whether the outcome was taken from an earlier attempt.
    pub fn is_reused(&self) -> bool {
        self.record.is_reused
    }

    /// Whether this is a branch that an earlier run of the call cancelled.
    pub(super) fn was_cancelled(&self) -> bool {
        self.record.outcome.is_none()
            && lock(&self.call.visit().log)
                .call(&self.call.place)
                .is_some_and(|call| call.has_cancelled_branches)
    }

    /// Opens the nested call that performs this effect.
    pub(super) fn nested_call(&self, call_context: Arc<CallContext>) -> Arc<Call> {
        Call::new(&self.call.attempt, self.nested_path().into(), self.call.enclose(call_context))
    }

    pub fn nested_path(&self) -> String {
        format!("{}{}", tenon_journal::nested_prefix(self.call.path(), &self.record.hash), self.occurrence)
    }

    /// Performs work that stays on this machine and is safe to repeat.
    pub async fn local(
        self,
        work: impl Future<Output = Result<EffectResult, Halt>>,
    ) -> Result<EffectResult, Halt> {
        if let Some(recorded_outcome) = self.recorded_outcome() {
            return recorded_outcome;
        }
        Ok(self.finish(work.await?, false))
    }

    /// Performs a nested call, which has effects of its own.
    pub async fn nested(
        self,
        work: impl Future<Output = Result<EffectResult, Halt>>,
    ) -> Result<EffectResult, Halt> {
        let visit = self.call.visit();
        let is_repeatable = !self.record.is_reused && self.request_match == RequestMatch::Exact;
        if !visit.run.mode.reruns_nested_call(self.record.outcome.as_deref(), is_repeatable) {
            return self.local(work).await;
        }
        let mut place = self.call.place.clone();
        place.path = self.nested_path().into();
        visit.run.mode.note_effects_reached(visit, &place, 0);
        work.await
    }

    /// Performs an effect that leaves the machine, after a sync. `allowed` is called only just before sending.
    pub async fn external<Permit, Sending>(
        self,
        allowed: impl FnOnce() -> Result<Permit, Fault>,
        send: impl FnOnce(Permit) -> Sending,
    ) -> Result<EffectResult, Halt>
    where
        Sending: Future<Output = Result<Reply, SendError>>,
    {
        let (visit, is_unsafe) = (self.call.visit(), self.record.class == EffectClass::Write);
        if let Some(recorded_outcome) = self.recorded_outcome() {
            if is_unsafe && self.request_match == RequestMatch::Reserialised {
                let sent = describe(&self.request());
                // Failing a strict run for this would leave it no way on.
                let _ = visit.warn(format!(
                    "{sent} was sent by an earlier release and is not sent again, though it would now be put otherwise, as with all the digits of an id; its trace shows what went out"
                ));
            }
            return recorded_outcome;
        }
        if self.record.in_doubt {
            let why = if visit.run.is_restored {
                ", since the run was restored from a backup or moved; any random id or time in it was another then"
            } else if self.call.replaces_approved_write(&self.record.hash) {
                " in another form, since an earlier attempt sent a different request on the same approval"
            } else {
                ""
            };
            let prompt = format!("{} may or may not have arrived{why}", describe(&self.request()));
            return Err(self.pause(Pause::new(PauseKind::UnknownOutcome, prompt), ToolSchemas::new()));
        }
        let _busy = visit.run.hold_clock();
        let _in_flight = if is_unsafe { Some(visit.run.in_flight.read().await) } else { None };
        let permit = match allowed().and_then(|permit| self.call.check_still_ungated().map(|()| permit)) {
            Ok(permit) => permit,
            Err(refusal) => return Ok(self.finish(Err(refusal), false)),
        };
        if is_unsafe {
            visit.record(&[Entry::Sending { at: self.call.place.clone(), index: self.index }]);
        }
        visit.run.commit(Durability::Disk).await?;
        let awaited = visit.run.mode.journal().map(tenon_journal::Journal::await_response);
        let span = Exporter::get()
            .map(|exporter| exporter.span_of_effect(&visit.run.start, &self.call.place, self.index));
        // The span has the highest level, so that every log line within it names the run.
        let logged = tracing::error_span!("effect", run_id = &*visit.run.id, node_id = visit.node().id);
        let outcome = match TraceParent::scope(span, send(permit)).instrument(logged).await {
            Ok(reply) => self.finish(Ok(reply), false),
            Err(SendError { fault, maybe_delivered }) => {
                tracing::info!(run_id = &*visit.run.id, node_id = visit.node().id, error_kind = %fault.kind, "a request failed");
                self.finish(Err(fault), maybe_delivered && is_unsafe)
            }
        };
        drop(awaited);
        self.call.commit_result().await?;
        Ok(outcome)
    }

    /// Commits a key-value write together with its result. `results` holds the result for success, and
    /// the result for a key that does not hold the expected value.
    pub async fn stored(
        self,
        write: Result<KvWrite, Fault>,
        results: [Value; 2],
    ) -> Result<EffectResult, Halt> {
        let write = match (self.recorded_outcome(), write) {
            (Some(recorded_outcome), _) => return recorded_outcome,
            (None, Err(fault)) => return Ok(self.finish(Err(fault), false)),
            (None, Ok(write)) => write,
        };
        if self.call.visit().run.trial_writes.is_some() {
            return Box::pin(self.stored_in_trial(write, results)).await;
        }
        // A separate task commits, so that a timeout cannot come between the write and the visit's log.
        let committing = tokio::spawn(async move {
            let [success, conflict] = results.map(|result| Ok(Reply::Value(result)));
            let (visit, entry) = (self.call.visit(), self.result(&success, false));
            let journal = visit.run.mode.journal().expect("a replay knows every result");
            let _waiter = visit.run.begin_store_wait();
            match journal.commit_with(&entry, write).await {
                Ok(true) => lock(&visit.log).apply(&entry),
                Ok(false) => return Ok(self.finish(conflict, false)),
                Err(StoreError::Damaged(damage)) => return Ok(self.finish(Err(damaged(damage)), false)),
                Err(_) => return Err(Halt::Suspended),
            }
            Ok(success)
        });
        committing.await.unwrap_or(Err(Halt::Suspended))
    }

    /// Keeps the write in the run's own journal.
    async fn stored_in_trial(self, write: KvWrite, results: [Value; 2]) -> Result<EffectResult, Halt> {
        let [success, conflict] = results.map(|result| Ok(Reply::Value(result)));
        let visit = self.call.visit();
        let (scope, key) = (write.scope.clone(), write.key.clone());
        let real = match write.expected {
            Some(_) => {
                visit.run.read_store(move |store| async move { store.kv_get(&scope, &key).await }).await?
            }
            None => None,
        };
        // The lock keeps the journal in the order of the writes.
        let mut writes = lock(visit.run.trial_writes.as_deref().expect("the run is a trial"));
        let Some(written) = writes.write(write, real) else { return Ok(self.finish(conflict, false)) };
        visit.record(&[Entry::TrialWrite(written), self.result(&success, false)]);
        Ok(success)
    }

    /// Returns the recorded answer or event, or else pauses the run until that comes or `deadline` has passed.
    pub fn question(
        self,
        pause: Pause,
        deadline: Option<Duration>,
        schemas: ToolSchemas,
    ) -> Result<EffectResult, Halt> {
        let deadline_ms = deadline.map(|deadline| now_us() / 1000 + deadline.as_millis() as u64);
        self.recorded_outcome().unwrap_or_else(|| Err(self.pause(Pause { deadline_ms, ..pause }, schemas)))
    }

    fn recorded_outcome(&self) -> Option<Result<EffectResult, Halt>> {
        match &self.record.outcome {
            Some(outcome) => Some(Ok((**outcome).clone())),
            None => (!self.call.visit().run.mode.performs_effects()).then_some(Err(Halt::Suspended)),
        }
    }

    /// The request, as the journal holds it.
    fn request(&self) -> Value {
        serde_json::from_str(self.record.inexact.as_ref().map_or(&self.request, |it| &it.request).get())
            .unwrap_or_default()
    }

    fn result(&self, outcome: &EffectResult, maybe_delivered: bool) -> Entry<'static> {
        let (at, outcome) = (self.call.place.clone(), Arc::new(outcome.clone()));
        Entry::Result { at, index: self.index, outcome, maybe_delivered, reused: false, time: now_us() }
    }

    fn finish(&self, outcome: EffectResult, maybe_delivered: bool) -> EffectResult {
        if self.call.visit().run.memory.counts() {
            self.call.visit().force_reserve(match &outcome {
                Ok(Reply::Http(response)) => response.body.len(),
                Ok(Reply::Bytes(content)) => content.len(),
                Ok(Reply::Value(value)) => tenon_graph::size_of_value(value),
                Err(fault) => fault.message.len(),
            });
        }
        self.call.visit().record(&[self.result(&outcome, maybe_delivered)]);
        outcome
    }

    fn pause(&self, pause: Pause, schemas: ToolSchemas) -> Halt {
        let visit = self.call.visit();
        let mut pauses = lock(&visit.run.pauses);
        // If the answer has just arrived, the call is about to run again, and must not ask twice.
        let is_asked = |id: &String| pauses.is_open(id) || lock(&visit.run.live_answers).contains_key(id);
        if self.record.pause.as_ref().is_some_and(is_asked) {
            return Halt::Suspended;
        }
        let request = (pause.kind == PauseKind::UnknownOutcome).then(|| self.request());
        let pending_tools =
            serde_json::from_value(self.request()["pending_tools"].take()).unwrap_or_default();
        let pause =
            Pause { id: pauses.next_id(), node_id: visit.node().id.clone(), request, pending_tools, ..pause };
        let entry = Entry::Pause {
            at: self.call.place.clone(),
            index: self.index,
            pause: pause.clone(),
            schemas,
            time: now_us(),
        };
        pauses.apply(&entry);
        visit.record(&[entry]);
        drop(pauses);
        visit.emit(|| EventKind::of_pause(pause));
        Halt::Suspended
    }
}

fn describe(request: &Value) -> String {
    let field = |name| request[name].as_str().unwrap_or_default();
    match field("server") {
        "" if request["path"].is_string() => {
            format!("The change `{}` of {}", field("action"), request["path"])
        }
        "" => format!("{} {}", field("method"), field("url")),
        server => format!("The call of `{}` on the MCP server `{server}`", field("tool")),
    }
}
