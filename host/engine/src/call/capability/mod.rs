//! Answers a guest's requests, under the guest's grant and limits.
//!
//! [`Host::start`] has one row for each effect. An effect of more than a few lines has a file in this folder.

mod branch;
mod code;
mod files;
mod http;
mod kv;
mod meter;
mod sign;
mod stored_files;

use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde_json::Value;
use tenon_access::{
    DeadlineFuture, Effect, EffectFuture, EffectResult, GuestFileSystem, Halt, Host, LogLevel, Reply,
};
use tenon_base::{Fault, fault, lock};
use tenon_journal::{CallKey, EffectClass, EffectKind, Format};
use tenon_link::LinkedTool;
use tenon_link::component::Component;
use tenon_link::config::Config;
use tenon_link::state_view::{Access, StateView};
use tenon_sandbox::{EntryPoint, GuestLimits};

pub(super) use self::branch::Branches;
pub(crate) use self::code::CodeRequest;
pub(crate) use self::http::Sender;
use self::meter::Meter;
use self::stored_files::HeldFiles;
use super::Call;
use crate::CallContext;
use crate::agent::Allowance;
use crate::tools::{Gate, ToolRequest};

pub(crate) struct GuestHost {
    call: Arc<Call>,
    component: Arc<Component>,
    /// The settings at the start of the call. Each effect reads the grant again.
    config: Arc<Config>,
    limits: GuestLimits,
    meter: Meter,
    is_idempotent: bool,
    allowance: OnceLock<Allowance>,
    /// The folders that the guest can reach, which are looked up at its first access.
    file_system: OnceLock<GuestFileSystem>,
    files: Mutex<HeldFiles>,
    opened_branches: AtomicUsize,
    pub view: StateView,
}

impl GuestHost {
    pub fn new(
        call: &Arc<Call>,
        component: &Arc<Component>,
        name: &str,
        view: StateView,
        is_idempotent: bool,
    ) -> Arc<Self> {
        Self::unshared(call, component, name, view, is_idempotent).into()
    }

    fn unshared(
        call: &Arc<Call>,
        component: &Arc<Component>,
        name: &str,
        view: StateView,
        is_idempotent: bool,
    ) -> Self {
        let config = call.visit().run.environment.config.recent();
        let name = &call.visit().run.own_name(name.to_owned());
        let limits = config.limits([name, &component.name]);
        Self {
            call: call.clone(),
            component: component.as_of(&config),
            meter: Meter::new(config.quotas([name, &component.name])),
            config,
            limits,
            is_idempotent,
            allowance: OnceLock::new(),
            file_system: OnceLock::new(),
            files: Mutex::default(),
            opened_branches: 0.into(),
            view,
        }
    }

    pub async fn run(self: &Arc<Self>, entry: EntryPoint<'_>, input: &Value) -> Result<String, Halt> {
        self.hand(input);
        let input = serde_json::to_string(input).expect("keys are text");
        let (call, guest) = (&self.call, &self.component.guest);
        let calling = pin!(guest.call(entry, &input, self.clone(), self.limits, call.call_context.guests));
        call.run_beside_commits(calling).await
    }

    /// Keeps a test's clock from jumping while the effect is under way.
    fn holding_clock(&self, effect: EffectFuture) -> EffectFuture {
        let Some(busy) = self.hold_clock() else {
            return effect;
        };
        Box::pin(async move { (effect.await, busy).0 })
    }

    fn access(&self) -> Access<'_> {
        Access { component: &self.component, grant: self.config.grant(&self.component.name) }
    }

    /// Returns the context for the guest's calls of tools and models, and for its branches.
    fn nested_context(&self) -> Arc<CallContext> {
        Arc::new(CallContext {
            guests: self.call.call_context.guests + 1,
            ..(*self.call.call_context).clone()
        })
    }

    fn model(self: Arc<Self>, request: Value) -> impl Future<Output = Result<EffectResult, Halt>> {
        let begun = self.call.begin(EffectKind::Prompt, EffectClass::Nested, &request);
        async move {
            self.check_passed(&request)?;
            let who = &self.component.name;
            let allowance = self.allowance.get_or_init(|| Allowance::new(who, self.config.model_tokens(who)));
            allowance.ask(begun?, self.nested_context(), request).await
        }
    }

    fn granted_tool(&self, name: &str) -> Result<Arc<LinkedTool>, Fault> {
        let (who, run) = (&self.component.name, &self.call.visit().run);
        if run.mode.applies_current_policy() {
            run.current_config()?.grant(who).check_tool(who, name)?;
        }
        run.program.granted_tools.get(&who.grantor().qualify(name)).cloned().ok_or_else(|| {
            fault!(Denied, "this run has no tool `{name}`"; "check that it exists, then resume with --latest")
        })
    }
}

impl Host for GuestHost {
    fn info(&self) -> Value {
        let (visit, CallKey { frame, attempt, path, .. }) = (self.call.visit(), &self.call.place);
        // A run of format 1 must format and sort as it did, or its recorded effects would not fit.
        let locale = (visit.run.start.format != Format::first()).then_some(visit.run.start.locale.as_str());
        super::info_of(&visit.run.id, &visit.node().id, *attempt, (frame, visit.number, path), locale)
    }

    fn now(&self) -> u64 {
        self.call.now()
    }

    fn random(&self, bytes: &mut [u8]) {
        lock(&self.call.cursor).random(bytes);
    }

    fn state_get(&self, path: &str) -> Result<Option<String>, Fault> {
        if self.call.is_direct() {
            return Ok(super::direct::empty_state(path));
        }
        self.view.get(self.access(), path).inspect_err(|fault| self.meter.note(&self.call, fault))
    }

    fn state_set(&self, path: &str, value: tenon_graph::SharedValue) -> Result<(), Fault> {
        let written = self.check_passed(&value).and_then(|()| self.meter.write(path, &value));
        let written = written.and_then(|()| self.view.set(self.access(), path, value));
        written.inspect_err(|fault| self.meter.note(&self.call, fault))
    }

    fn log(&self, level: LogLevel, message: String) {
        self.call.log(level, &message);
    }

    fn start(self: Arc<Self>, effect: Effect) -> EffectFuture {
        let call = &self.call;
        match effect {
            Effect::Http(request) => self.http(request),
            Effect::Kv(request) => {
                self.holding_clock(self.clone().kv(self.component.kv_scope(), self.meter.quotas.kv, request))
            }
            Effect::File(request) => self.holding_clock(self.clone().file(request)),
            Effect::StoredFile(request) => self.holding_clock(self.clone().stored_file(request)),
            Effect::Sign { connection, data } => self.sign(connection, data),
            Effect::Sleep { milliseconds } => Box::pin(call.sleep(milliseconds, super::Sleeper::Guest)),
            Effect::Ask { prompt } => {
                let text_only =
                    |outcome: EffectResult| outcome.map(|reply| Reply::Value(super::answer_of(reply).0));
                Box::pin(std::future::ready(call.ask(prompt, None, false).map(text_only)))
            }
            Effect::Tool { name, input } => {
                let tool = self.check_passed(&input).and_then(|()| self.granted_tool(&name));
                let request =
                    ToolRequest { input, state: self.view.readable(self.access()), gate: Gate::Unchecked };
                let called = call.nested_tool(&name, tool.clone(), request, self.nested_context());
                self.handing(tool.ok(), called)
            }
            Effect::Model { request } => Box::pin(self.model(request)),
            Effect::Branch { handle, state } => self.branch(handle, state),
        }
    }

    fn has_files(&self) -> bool {
        let live = || self.component.has_files(self.config.grant(&self.component.name)).to_string();
        self.call.present_setting("files", live) == "true"
    }

    fn deadline(&self, limit: Duration) -> Option<DeadlineFuture> {
        // The time for which a guest waits for its branches is not its own.
        let call = Arc::downgrade(&self.call);
        let counts = move || call.upgrade().is_some_and(|call| call.branches.get().is_none());
        Some(self.call.visit().run.skippable_deadline(limit, counts))
    }

    fn hold_clock(&self) -> Option<tenon_base::Busy> {
        self.call.visit().run.hold_clock()
    }

    fn recall_completion(&self) -> Option<u32> {
        lock(&self.call.cursor).tapes.completions.recall()
    }

    fn note_completion(&self, task: u32) {
        lock(&self.call.cursor).tapes.completions.note(task);
    }
}

fn class_of(is_safe: bool, is_idempotent: bool) -> EffectClass {
    match (is_safe, is_idempotent) {
        (true, _) => EffectClass::Read,
        (false, true) => EffectClass::Idempotent,
        (false, false) => EffectClass::Write,
    }
}
