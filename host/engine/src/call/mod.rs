//! A call: a sequence of effects that can be run again against its journal.
//!
//! A guest asks for effects through the sandbox, and a built-in node asks for them directly.

mod background_commit;
mod capability;
mod direct;
mod effect;
mod format1;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tenon_access::{EffectResult, Halt, LogLevel, Reply};
use tenon_base::{Fault, Owner, digest, fault, lock};
use tenon_graph::TemplateEnv;
use tenon_journal::{
    Annotations, CallKey, EarlierAttempts, EffectClass, EffectKind, Entry, EventAddress, EventKind,
    ObservationRecorder, Observations, Pause, PauseKind, now_us,
};
use tenon_link::mocks;

use self::background_commit::BackgroundCommit;
pub(super) use self::capability::{CodeRequest, GuestHost, Sender};
pub use self::direct::{ARGUMENTS, DirectCall, WaitingGuest, call_directly};
pub(super) use self::effect::PendingEffect;
use super::tools::Callee;
use super::visit::{Attempt, Visit};
use super::{CallContext, Stop, is_fatal};

pub(super) struct Call {
    pub attempt: Attempt,
    pub place: CallKey,
    pub call_context: Arc<CallContext>,
    /// The tool or node that the call runs, if it started without approval.
    pub unapproved: OnceLock<Callee>,
    earlier_attempts: EarlierAttempts,
    /// Whether the journal holds effects of this call from format 1, whose hashes may have changed.
    has_format1_effects: bool,
    cursor: Mutex<Cursor>,
    background_commit: Mutex<BackgroundCommit>,
    branches: OnceLock<Arc<capability::Branches>>,
}

/// Who is sleeping, which decides how the sleep behaves across a restart.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sleeper {
    Guest,
    /// A `delay`.
    Node,
}

#[derive(Default)]
struct Cursor {
    effects: usize,
    /// How often each request has been made.
    occurrences: HashMap<Arc<str>, usize>,
    tapes: ObservationRecorder,
    /// The number of upcoming log messages that the journal already holds.
    logs_recorded: usize,
    /// The random seed in use since the last effect, and the number of blocks drawn from it.
    generator: Option<(String, u64)>,
}

impl Cursor {
    fn now(&mut self) -> u64 {
        self.tapes.clock.read(|| now_us() / 1000)
    }

    /// The journal holds one seed for all the bytes between two effects.
    fn random(&mut self, bytes: &mut [u8]) {
        let new_seed = || {
            let mut seed = [0; 32];
            getrandom::fill(&mut seed).expect("the system has a source of randomness");
            digest(seed)
        };
        let (seed, blocks) = self.generator.get_or_insert_with(|| (self.tapes.seeds.read(new_seed), 0));
        for chunk in bytes.chunks_mut(Sha256::output_size()) {
            *blocks += 1;
            let block = Sha256::new().chain_update(&*seed).chain_update(blocks.to_le_bytes()).finalize();
            chunk.copy_from_slice(&block[..chunk.len()]);
        }
    }

    fn present_setting(&mut self, attempt: usize, name: &str, read: impl FnOnce() -> String) -> String {
        let name = format!("{name}@{attempt}.{}", self.effects);
        self.tapes.settings.read(&name, || Ok::<_, Fault>(read())).unwrap_or_default()
    }

    /// Returns the position of the effect that begins now.
    fn number_effect(&mut self) -> usize {
        (self.effects, self.generator) = (self.effects + 1, None);
        self.effects - 1
    }
}

impl Call {
    pub fn of_node(attempt: &Attempt) -> Arc<Self> {
        Self::new(attempt, Arc::default(), attempt.visit.call_context.clone())
    }

    fn new(attempt: &Attempt, path: Arc<str>, call_context: Arc<CallContext>) -> Arc<Self> {
        let visit = &attempt.visit;
        let place =
            CallKey { frame: visit.frame.clone(), visit: visit.number, attempt: attempt.number, path };
        let log = lock(&visit.log);
        // A replay reads reused outcomes from the attempt's own log, as it reads all others.
        let earlier_attempts = match visit.run.mode.performs_effects() {
            true => EarlierAttempts::of(&log, &place, attempt.round),
            false => EarlierAttempts::default(),
        };
        let (own, nothing) = (log.call(&place), Observations::default());
        let tapes = ObservationRecorder::new(own.map_or(&nothing, |own| &own.seen), earlier_attempts.seen());
        let cursor =
            Cursor { tapes, logs_recorded: own.map_or(0, |own| own.logs), ..Cursor::default() }.into();
        let has_format1_effects = earlier_attempts.has_format1_effects()
            || own.is_some_and(|own| own.effects.iter().any(|effect| effect.inexact.is_some()));
        let (attempt, unapproved, background_commit) = (attempt.clone(), OnceLock::new(), Mutex::default());
        Arc::new(Self {
            attempt,
            place,
            call_context,
            unapproved,
            earlier_attempts,
            has_format1_effects,
            cursor,
            background_commit,
            branches: OnceLock::new(),
        })
    }

    /// Adds this call to the context of a nested call or a child workflow.
    pub fn enclose(&self, mut call_context: Arc<CallContext>) -> Arc<CallContext> {
        if let Some(callee) = self.unapproved.get() {
            Arc::make_mut(&mut call_context).unapproved.push(callee.clone());
        }
        call_context
    }

    pub fn visit(&self) -> &Visit {
        &self.attempt.visit
    }

    /// Identifies the call among the visit's calls. The path is the same in every attempt.
    pub fn path(&self) -> &str {
        &self.place.path
    }

    /// Whether this is the tool's own call in the run of a direct call.
    fn is_direct(&self) -> bool {
        self.visit().run.is_direct_call && self.place.frame.is_empty() && self.path().is_empty()
    }

    pub fn now(&self) -> u64 {
        match self.visit().run.mocks() {
            Some(mocks) => lock(&self.cursor).tapes.clock.read(|| mocks.clock().now_ms()),
            None => lock(&self.cursor).now(),
        }
    }

    /// Reads a value from outside the run's definitions. A later read of the name gives the recorded value.
    pub fn setting(&self, name: &str, read: impl FnOnce() -> Result<String, Fault>) -> Result<String, Fault> {
        lock(&self.cursor).tapes.settings.read(name, read)
    }

    /// Like [`Call::setting`], but reads the value anew in each attempt and before each effect.
    pub fn present_setting(&self, name: &str, read: impl FnOnce() -> String) -> String {
        lock(&self.cursor).present_setting(self.attempt.number, name, read)
    }

    pub fn log(&self, level: LogLevel, message: &str) {
        if self.is_new_message() {
            self.visit().record(&[Entry::Log {
                at: self.place.clone(),
                level,
                message: message.into(),
                time: now_us(),
            }]);
            self.visit().emit(|| EventKind::Log {
                node_id: self.visit().node().id.as_str().into(),
                level,
                message: message.into(),
            });
        }
    }

    /// Adds a span to the trace.
    pub fn note(&self, name: &str, detail: Value) {
        if self.is_new_message() {
            self.visit().record(&[Entry::Note {
                at: self.place.clone(),
                name: name.into(),
                detail,
                time: now_us(),
            }]);
        }
    }

    /// Records and reports the annotations of a model's reply, while the model call is under way.
    pub fn annotate(&self, annotations: Annotations) {
        let (at, time) = (self.place.clone(), now_us());
        self.visit().record(&[Entry::Annotated { at, annotations: Cow::Borrowed(&annotations), time }]);
        self.visit().emit(|| EventKind::Annotations(annotations.into()));
    }

    fn is_new_message(&self) -> bool {
        let recorded = &mut lock(&self.cursor).logs_recorded;
        std::mem::replace(recorded, recorded.saturating_sub(1)) == 0
    }

    pub fn save_seen(&self) {
        let seen = lock(&self.cursor).tapes.take_unsaved();
        self.record_seen(seen);
    }

    fn record_seen(&self, seen: Observations) {
        if !seen.is_empty() {
            self.visit().record(&[Entry::Seen { at: self.place.clone(), seen }]);
        }
    }

    /// A `delay` counts from when it was first asked for. A guest's timer does not count the time
    /// for which the run was dead or paused, and so begins again.
    pub fn sleep(
        self: &Arc<Self>,
        milliseconds: u64,
        sleeper: Sleeper,
    ) -> impl Future<Output = Result<EffectResult, Halt>> + use<> {
        let effect =
            self.begin(EffectKind::Sleep, EffectClass::Read, &json!({ "milliseconds": milliseconds }));
        let (asked, run) = (now_us(), self.visit().run.clone());
        // A run whose main path is in a `delay` does nothing else.
        let is_run_idle = sleeper != Sleeper::Guest && self.place.frame.is_empty();
        async move {
            let effect = effect?;
            let since = if sleeper == Sleeper::Guest { asked } else { effect.time() };
            let waited = Duration::from_micros(now_us().saturating_sub(since));
            let left = Duration::from_millis(milliseconds).saturating_sub(waited);
            let wait = async {
                if !left.is_zero() {
                    if is_run_idle {
                        Box::pin(run.clear_crash_count()).await?;
                    }
                    if sleeper == Sleeper::Node {
                        let _timer = run.activity.timer((since / 1000).saturating_add(milliseconds));
                        run.activity.idle(mocks::sleep(run.mocks(), left, true)).await;
                    } else {
                        mocks::sleep(run.mocks(), left, false).await;
                    }
                }
                Ok(Ok(Reply::Value(Value::Null)))
            };
            effect.local(wait).await
        }
    }

    pub fn ask(
        self: &Arc<Self>,
        prompt: String,
        deadline: Option<Duration>,
        needs_approver: bool,
    ) -> Result<EffectResult, Halt> {
        let effect = self.begin(EffectKind::Ask, EffectClass::Idempotent, &json!({ "prompt": prompt }))?;
        effect.question(
            Pause { needs_approver, ..Pause::new(PauseKind::Input, prompt) },
            deadline,
            Default::default(),
        )
    }

    /// The events of a bundle or a submission have a prefix, so that a stranger cannot take the project's.
    pub fn wait_for(self: &Arc<Self>, name: String, key: String) -> Result<EffectResult, Halt> {
        let (run, node) = (&self.visit().run, self.visit().node());
        if run.trial_writes.is_some() {
            return Err(
                fault!(Denied, "a call with canned replies may not take real events"; "leave out `--http`")
                    .into(),
            );
        }
        let name = match self.visit().flow.owner {
            Owner::Submitter => Owner::Submitter.file(&name),
            _ => name,
        };
        let event = EventAddress::new(run.own_name(name).into(), key, run.start.profile.as_deref())
            .map_err(|error| fault!(InvalidInput, error.to_string()))?;
        let prompt = format!("Waiting for the event `{}` with the key `{}`", event.name, event.key);
        let effect = self.begin(EffectKind::Event, EffectClass::Idempotent, &event)?;
        let pause = Pause { event: Some(event), ..Pause::new(PauseKind::Event, prompt) };
        effect.question(pause, node.deadline(), Default::default())
    }

    /// Does `work` in a nested call. The result or failure of the work becomes the effect's outcome.
    pub async fn nested<Fut>(
        effect: Result<PendingEffect, Halt>,
        call_context: Arc<CallContext>,
        work: impl FnOnce(Arc<Self>) -> Fut,
    ) -> Result<EffectResult, Halt>
    where
        Fut: Future<Output = Result<Value, Stop>>,
    {
        let effect = effect?;
        let nested = effect.nested_call(call_context);
        let run = async {
            let result = work(nested.clone()).await;
            nested.save_seen();
            match result {
                Ok(value) => Ok(Ok(Reply::Value(value))),
                Err(Stop::Failed(failure)) => match Fault::new(failure.kind, failure.message) {
                    fault if is_fatal(fault.kind) => Err(fault.into()),
                    fault => Ok(Err(fault)),
                },
                Err(Stop::Suspended) => Err(Halt::Suspended),
            }
        };
        effect.nested(run).await
    }
}

impl TemplateEnv for Call {
    fn now_ms(&self) -> u64 {
        self.now()
    }

    fn reserve(&self, bytes: usize) -> Result<(), Fault> {
        self.visit().reserve(bytes)
    }

    fn variable(&self, name: &str) -> Result<String, Fault> {
        let unset = || {
            let way = match self.visit().run.environment.tenant_name().is_some() {
                true => format!("PUT /api/variables/{name} and the `kind` generic"),
                false => format!("`tenon var set {name} --generic`"),
            };
            fault!(Config, "there is no variable {name}"; "store it with {way}")
        };
        self.setting(&format!("var.{name}"), || {
            self.visit().run.check_bundle_permission(tenon_link::config::BundlePermission::Variable(name))?;
            self.visit().run.environment.variable(name)?.ok_or_else(unset)
        })
    }
}

/// Splits a person's answer into its text and its attachments.
pub(super) fn answer_of(reply: Reply) -> (Value, Option<Value>) {
    match reply.into_value() {
        mut parts @ Value::Object(_) => (parts["text"].take(), Some(parts["attachments"].take())),
        text => (text, None),
    }
}

/// What a guest is told about its call. The idempotency key is the same in every attempt.
fn info_of(
    run_id: &str,
    node_id: &str,
    attempt: usize,
    (frame, visit, path): (&str, u32, &str),
    locale: Option<&str>,
) -> Value {
    let key = digest(json!([run_id, frame, visit, path]).to_string());
    json!({ "run_id": run_id, "node_id": node_id, "attempt": attempt + 1, "idempotency_key": key[..32], "locale": locale })
}
