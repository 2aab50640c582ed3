//! Runs a model's program. It has its agent's tools, its conversation's files and its thread's values, and no
//! grant gives it more.

mod approvals;
mod tool_calls;

use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use indexmap::IndexMap;
use serde_json::{Value, json};
use tenon_access::{DeadlineFuture, Effect, EffectFuture, Halt, Host, KvRequest, LogLevel, Reply};
use tenon_base::{Fault, fault, lock};
use tenon_graph::{FileEntry, State, text_of};
use tenon_journal::thread;
use tenon_link::state_view::{StateView, Writes};
use tenon_link::{Agent, AgentTool};
use tenon_model::BYTES_PER_TOKEN;
use tenon_sandbox::EntryPoint;
use tenon_toolbox::{Edits, Printed};
use tokio::sync::Semaphore;

use self::approvals::Approvals;
use super::GuestHost;
use super::stored_files::refusal;
use crate::agent::OpenTools;
use crate::call::Call;
use crate::{Stop, is_fatal};

const DEFAULT_BUDGET_TOKENS: u32 = 4000;
/// A `Promise.all` over a long list must not flood an API.
const MAX_CALLS_AT_ONCE: usize = 16;

/// A call of `run_code`.
pub(crate) struct CodeRequest<'a> {
    pub agent: &'a Agent,
    pub input: Value,
    /// The model's id for the call. Another caller has none.
    pub call_id: Option<&'a str>,
    pub attachments: Vec<FileEntry>,
}

struct CodeHost {
    guest: Arc<GuestHost>,
    tools: Arc<OpenTools>,
    call_id: Option<String>,
    /// What begins the agent's keys among the values of its thread.
    key_prefix: String,
    max_calls: u32,
    calls: AtomicU32,
    turns: Semaphore,
    approvals: Arc<Approvals>,
    printed: Mutex<Printed>,
    edits: Mutex<Edits>,
    has_paused_call: AtomicBool,
    /// How many calls of each tool have succeeded.
    succeeded: Mutex<IndexMap<String, usize>>,
}

impl Call {
    pub(crate) async fn run_code(
        self: &Arc<Self>,
        tools: Arc<OpenTools>,
        request: CodeRequest<'_>,
    ) -> Result<Value, Stop> {
        let CodeRequest { agent, input, call_id, attachments } = request;
        let code_mode = agent.code_mode.as_ref().expect("only code mode offers `run_code`");
        let (runner, mut input) =
            code_mode.prepare(&text_of(&input["code"])).await.map_err(|fault| code_mode.explain(fault))?;
        let (name, view) = (AgentTool::RunCode.name(), StateView::new(&State::default(), Writes::Nothing));
        let limits = code_mode.limits(&self.visit().run.environment.config.recent());
        let is_serial = agent.settings.parallel_tool_calls == Some(false);
        let host = Arc::new(CodeHost {
            guest: GuestHost { limits, ..GuestHost::unshared(self, runner, name, view, false) }.into(),
            tools,
            call_id: call_id.map(str::to_owned),
            key_prefix: format!("{}\u{1f}", self.visit().run.own_name(agent.owner.file(&agent.stored_name))),
            max_calls: code_mode.settings.max_calls,
            calls: 0.into(),
            turns: Semaphore::new(if is_serial { 1 } else { MAX_CALLS_AT_ONCE }),
            approvals: Approvals::new(self.clone()).into(),
            printed: Mutex::default(),
            edits: Mutex::default(),
            succeeded: Mutex::default(),
            has_paused_call: false.into(),
        });
        host.guest.hand(&attachments);
        input["attachments"] = json!(attachments);
        let (limits, input) = (host.guest.limits, input.to_string());
        let running = pin!(runner.guest.call(
            EntryPoint::Tool(name),
            &input,
            host.clone(),
            limits,
            self.call_context.guests
        ));
        let returned = crate::guests::parse_json(self.run_beside_commits(running).await)
            .and_then(|value| Ok(host.guest.check_passed(&value).map(|()| value)?));

        let budget = agent.settings.memory.budget_tool_results.unwrap_or(DEFAULT_BUDGET_TOKENS) as usize
            * BYTES_PER_TOKEN;
        let (printed, edits) = (lock(&host.printed), lock(&host.edits));
        match returned {
            Ok(value) => Ok(tenon_toolbox::code_result(value, &printed, &edits, budget)),
            Err(Halt::Suspended) => Err(Stop::Suspended),
            // The model must hear how each call ended, or its next program might make the call again.
            Err(Halt::Failed(fault))
                if host.has_paused_call.load(Ordering::Relaxed) && !is_fatal(fault.kind) =>
            {
                Err(Stop::Suspended)
            }
            Err(Halt::Failed(fault)) => {
                let fault = code_mode.explain(fault);
                Err(tenon_toolbox::code_failure(&fault, &printed, &edits, &lock(&host.succeeded), budget)
                    .into())
            }
        }
    }
}

impl CodeHost {
    fn call(&self) -> &Arc<Call> {
        &self.guest.call
    }

    /// Keeps the agent's values apart from those of the thread's other agents.
    fn kv(&self, mut request: KvRequest) -> EffectFuture {
        let Some(thread) = &self.call().call_context.thread else {
            return refusal(
                fault!(Denied, "there is no thread to keep values in"; "return what you need later"),
            );
        };
        let (prefix, limit) = (self.key_prefix.clone(), Some(self.guest.meter.quotas.kv.unwrap_or_default()));
        let is_listing = matches!(request, KvRequest::Keys { .. });
        match &mut request {
            KvRequest::Get { key } | KvRequest::Set { key, .. } | KvRequest::Swap { key, .. } => {
                key.insert_str(0, &prefix)
            }
            KvRequest::Keys { prefix: start, after } => {
                [start].into_iter().chain(after).for_each(|key| key.insert_str(0, &prefix));
            }
        }
        let answered =
            self.guest.holding_clock(self.guest.clone().kv(thread::values_scope(thread), limit, request));
        Box::pin(answered.map(move |answer| match answer {
            Ok(Ok(Reply::Value(Value::Array(keys)))) if is_listing => Ok(Ok(Reply::Value(
                keys.iter().filter_map(|key| key.as_str()?.strip_prefix(&prefix)).collect(),
            ))),
            other => other,
        }))
    }
}

impl Host for CodeHost {
    fn start(self: Arc<Self>, effect: Effect) -> EffectFuture {
        // A real timer must not hold up an approval. A recorded one ends at once, and calls may follow it.
        let is_real_timer = matches!(effect, Effect::Sleep { .. }) && !self.call().has_next_effect().1;
        let counted = |started: EffectFuture| {
            let under_way = (!is_real_timer).then(|| self.approvals.under_way());
            started.inspect(|_| drop(under_way)).boxed()
        };
        let started = match effect {
            Effect::Tool { name, input } => self.clone().call_tool(name, input),
            Effect::Kv(request) => counted(self.kv(request)),
            Effect::StoredFile(_) | Effect::Sleep { .. } => counted(self.guest.clone().start(effect)),
            _ => counted(refusal(only_tools())),
        };
        self.approvals.ask_if_recorded();
        started
    }

    fn note_failure(&self) {
        self.approvals.abandon();
    }

    fn log(&self, level: LogLevel, message: String) {
        lock(&self.printed).add(&message);
        self.guest.log(level, message);
    }

    fn state_get(&self, _path: &str) -> Result<Option<String>, Fault> {
        Err(only_tools())
    }

    fn state_set(&self, _path: &str, _value: tenon_graph::SharedValue) -> Result<(), Fault> {
        Err(only_tools())
    }

    fn info(&self) -> Value {
        self.guest.info()
    }

    fn now(&self) -> u64 {
        self.guest.now()
    }

    fn random(&self, bytes: &mut [u8]) {
        self.guest.random(bytes);
    }

    fn deadline(&self, limit: Duration) -> Option<DeadlineFuture> {
        Some(self.call().visit().run.skippable_deadline(limit, || false))
    }

    fn hold_clock(&self) -> Option<tenon_base::Busy> {
        self.guest.hold_clock()
    }

    fn recall_completion(&self) -> Option<u32> {
        self.guest.recall_completion()
    }

    fn note_completion(&self, task: u32) {
        self.guest.note_completion(task);
    }
}

fn only_tools() -> Fault {
    fault!(Denied, "a program has no network, state, models or questions of its own"; "use `tools`")
}
