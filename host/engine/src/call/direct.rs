//! A direct call is a call of a tool outside any run. Most tools only compute, and so need no journal.
//!
//! The guest therefore starts at once. If it asks for an effect, it waits while a run is stored. That run's
//! tool node then records what the guest has done so far, and continues the same instance.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tenon_access::{DeadlineFuture, Effect, EffectFuture, Halt, Host, LogLevel};
use tenon_base::{Fault, MemoryReservation, lock};
use tenon_environment::StepScheduler;
use tenon_graph::SharedValue;
use tenon_journal::{EventKind, Observations};
use tenon_link::config::Config;
use tenon_link::{LinkedTool, Program, ToolBody};
use tenon_sandbox::EntryPoint;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{Call, Cursor, GuestHost};
use crate::Runner;
use crate::guests::parse_result;

/// The state key at which the run of a direct call has the tool's input.
pub const ARGUMENTS: &str = "__arguments";
/// The tool's node follows `start`.
const TOOL_NODE: usize = 1;
/// The frame, visit and path of the tool's call. Passing `start` is not a visit.
const TOOL_CALL: (&str, u32, &str) = ("", 0, "");

/// How far a direct call gets without a run.
pub enum DirectCall {
    Finished(Result<Value, Fault>),
    /// There is no guest yet if the tool needs approval, or is not a guest.
    NeedsRun(Option<WaitingGuest>),
}

/// A guest that waits for its first effect.
pub struct WaitingGuest {
    host: Arc<DeferredHost>,
    guest: BoxFuture<'static, Result<String, Halt>>,
    since: Instant,
}

/// Answers as the run would until there is a run, and then forwards to the run's host.
struct DeferredHost {
    program: Arc<Program>,
    config: Arc<Config>,
    has_files: bool,
    run_id: OnceLock<String>,
    cursor: Mutex<Cursor>,
    deferred: Mutex<Vec<Deferred>>,
    real: OnceLock<Arc<GuestHost>>,
}

/// Something that the guest did before there was a run.
enum Deferred {
    Deadline(Instant, oneshot::Sender<DeadlineFuture>),
    Log(LogLevel, String),
    RefusedWrite(String, SharedValue),
    /// An effect, with what the guest had observed since the previous effect.
    Effect(Observations, Effect, oneshot::Sender<EffectFuture>),
}

/// Runs `tool` until it ends or asks for an effect. `program` is the workflow that its run would have.
pub async fn call_directly(
    runner: &Runner,
    program: &Arc<Program>,
    tool: &Arc<LinkedTool>,
    input: &mut Value,
    held: &MemoryReservation,
) -> DirectCall {
    let config = runner.environment.config.recent();
    let component = match &tool.body {
        ToolBody::Guest(component) if !tool.requires_approval(&config) => component,
        _ => return DirectCall::NeedsRun(None),
    };
    let mut admit = || tool.admit(input).map(|()| serde_json::to_string(input).expect("keys are text"));
    let admitted = if held.is_large() {
        Box::pin(StepScheduler::once(&runner.environment, admit)).await
    } else {
        admit()
    };
    let input = match admitted {
        Ok(input) => input,
        Err(fault) => return DirectCall::Finished(Err(fault)),
    };
    let (program, has_files) = (program.clone(), component.has_files(config.grant(&component.name)));
    let (run_id, cursor, deferred, real) = Default::default();
    let host =
        Arc::new(DeferredHost { program, config: config.clone(), has_files, run_id, cursor, deferred, real });
    let mut guest = {
        let limits = config.limits([tool.grantee(), &component.name]);
        let (component, tool, host) = (component.clone(), tool.clone(), host.clone());
        async move { component.guest.call(EntryPoint::Tool(&tool.spec.name), &input, host, limits, 0).await }
            .boxed()
    };
    let until_effect = poll_fn(|context| match guest.poll_unpin(context) {
        Poll::Pending if lock(&host.cursor).effects == 0 => Poll::Pending,
        polled => Poll::Ready(polled),
    });
    let Poll::Ready(json) = until_effect.await else {
        return DirectCall::NeedsRun(Some(WaitingGuest { host, guest, since: Instant::now() }));
    };
    let result = match parse_result(component, &tool.name, json) {
        Ok(value) => Ok(value),
        Err(Halt::Failed(fault)) => Err(fault),
        Err(Halt::Suspended) => return DirectCall::NeedsRun(None),
    };
    for deferred in lock(&host.deferred).drain(..) {
        if let Deferred::Log(level, message) = deferred {
            let node_id = tool.name.as_str().into();
            runner.emit("", "", || EventKind::Log { node_id, level, message: message.into() });
        }
    }
    DirectCall::Finished(result)
}

/// A directly called tool has no state to read, so it needs no grant to find that out.
pub(super) fn empty_state(path: &str) -> Option<String> {
    path.is_empty().then(|| "{}".to_owned())
}

impl WaitingGuest {
    /// The id that the run must have, since the guest may have read the id already.
    pub fn run_id(&self) -> &str {
        self.host.run_id()
    }

    /// The locale that the run must have, for the same reason.
    pub fn locale(&self) -> &str {
        self.host.config.locale()
    }

    /// Records what the guest has done so far in `call`, and runs the guest to its end.
    pub(crate) async fn continue_in(self, call: &Call, real: Arc<GuestHost>) -> Result<String, Halt> {
        for deferred in lock(&self.host.deferred).drain(..) {
            match deferred {
                // The time that it took to store the run does not count against the guest.
                Deferred::Deadline(end, to_guest) => {
                    drop(to_guest.send(call.visit().run.deadline(end.duration_since(self.since))));
                }
                Deferred::Log(level, message) => real.log(level, message),
                Deferred::RefusedWrite(path, value) => drop(real.state_set(&path, value)),
                Deferred::Effect(seen, effect, to_guest) => {
                    call.record_seen(seen);
                    drop(to_guest.send(real.clone().start(effect)));
                }
            }
        }
        let Cursor { mut tapes, generator, .. } = std::mem::take(&mut *lock(&self.host.cursor));
        call.record_seen(tapes.take_unsaved());
        lock(&call.cursor).generator = generator;
        self.host.real.get_or_init(|| real);
        call.run_beside_commits(self.guest).await
    }
}

impl DeferredHost {
    fn run_id(&self) -> &str {
        self.run_id.get_or_init(tenon_base::new_id)
    }
}

impl Host for DeferredHost {
    fn info(&self) -> Value {
        let node_id = &self.program.main.graph.nodes[TOOL_NODE].id;
        super::info_of(self.run_id(), node_id, 0, TOOL_CALL, Some(self.config.locale()))
    }

    fn now(&self) -> u64 {
        self.real.get().map_or_else(|| lock(&self.cursor).now(), |real| real.now())
    }

    fn random(&self, bytes: &mut [u8]) {
        match self.real.get() {
            Some(real) => real.random(bytes),
            None => lock(&self.cursor).random(bytes),
        }
    }

    fn state_get(&self, path: &str) -> Result<Option<String>, Fault> {
        Ok(empty_state(path))
    }

    fn state_set(&self, path: &str, value: SharedValue) -> Result<(), Fault> {
        if let Some(real) = self.real.get() {
            return real.state_set(path, value);
        }
        lock(&self.deferred).push(Deferred::RefusedWrite(path.to_owned(), value));
        Err(tenon_link::state_view::tools_cannot_write())
    }

    fn log(&self, level: LogLevel, message: String) {
        match self.real.get() {
            Some(real) => real.log(level, message),
            None => lock(&self.deferred).push(Deferred::Log(level, message)),
        }
    }

    fn start(self: Arc<Self>, effect: Effect) -> EffectFuture {
        if let Some(real) = self.real.get() {
            return real.clone().start(effect);
        }
        let (mut cursor, (to_guest, started)) = (lock(&self.cursor), oneshot::channel());
        cursor.number_effect();
        lock(&self.deferred).push(Deferred::Effect(cursor.tapes.take_unsaved(), effect, to_guest));
        Box::pin(async { started.await.map_err(|_| Halt::Suspended)?.await })
    }

    fn has_files(&self) -> bool {
        let early = || lock(&self.cursor).present_setting(0, "files", || self.has_files.to_string());
        self.real.get().map_or_else(|| early() == "true", |real| real.has_files())
    }

    fn deadline(&self, limit: Duration) -> Option<DeadlineFuture> {
        let (end, (to_guest, mut extension)) = (Instant::now() + limit, oneshot::channel());
        lock(&self.deferred).push(Deferred::Deadline(end, to_guest));
        Some(Box::pin(async move {
            tokio::time::sleep_until(end).await;
            if let Ok(deadline_in_run) = extension.try_recv() {
                deadline_in_run.await;
            }
        }))
    }

    fn note_completion(&self, task: u32) {
        self.real.get().inspect(|real| real.note_completion(task));
    }
}
