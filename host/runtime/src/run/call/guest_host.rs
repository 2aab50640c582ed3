//! The outside world as one guest sees it: a call, under that guest's grant and limits.

use std::sync::Arc;

use serde_json::Value;
use tenon_access::{Effect, Halt, Host, HttpRequest, LogLevel, Pending, Reply};
use tenon_graph::{Fault, FaultKind};
use tenon_sandbox::{Entry, Limits};

use super::Call;
use crate::config::Config;
use crate::journal::{Class, EffectKind};
use crate::link::{Component, Tool};
use crate::lock;
use crate::run::state_view::{Access, StateView};

pub(in crate::run) struct GuestHost {
    call: Arc<Call>,
    component: Arc<Component>,
    /// As of the start of the call. An effect asks for the grant anew.
    config: Arc<Config>,
    limits: Limits,
    is_idempotent: bool,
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
        let config = call.visit().run.project.config.recent();
        let limits = config.limits([name, &component.name]);
        Arc::new(Self {
            call: call.clone(),
            component: component.clone(),
            config,
            limits,
            is_idempotent,
            view,
        })
    }

    pub async fn run(self: &Arc<Self>, entry: Entry<'_>, input: &Value) -> Result<String, Halt> {
        let input = serde_json::to_string(input).expect("keys are text");
        self.component.guest.call(entry, &input, self.clone(), self.limits, self.call.depth).await
    }

    fn access(&self) -> Access<'_> {
        Access { component: &self.component, grant: self.config.grant(&self.component.name) }
    }

    /// A revoked grant stops the very next effect, and so does a file that cannot be read.
    fn current_config(&self) -> Result<Arc<Config>, Fault> {
        let current = self.call.visit().run.project.config.current();
        current.map_err(|problem| Fault::new(FaultKind::Config, problem.to_string()))
    }

    fn http(self: Arc<Self>, request: HttpRequest) -> Pending {
        let class = match (request.is_safe(), self.is_idempotent) {
            (true, _) => Class::Read,
            (false, true) => Class::Idempotent,
            (false, false) => Class::Write,
        };
        let begun = self.call.begin(EffectKind::Http, class, &request);
        Box::pin(async move {
            let (who, egress) = (&self.component.name, &self.call.visit().run.project.egress);
            let allowed = || {
                let config = self.current_config()?;
                config.grant(who).check_http(who, &request).map(|()| (config, request))
            };
            let max_response_bytes = self.limits.sent_bytes();
            let send = |(config, request): (Arc<Config>, HttpRequest)| async move {
                egress.send(who, config.grant(who), request, max_response_bytes).await.map(Reply::Http)
            };
            begun?.external(allowed, send).await
        })
    }

    fn granted_tool(&self, name: &str) -> Result<Arc<Tool>, Fault> {
        let (who, run) = (&self.component.name, &self.call.visit().run);
        if run.comparison().is_none() {
            self.current_config()?.grant(who).check_tool(who, name)?;
        }
        run.program.granted_tools.get(name).cloned().ok_or_else(|| {
            let message =
                format!("this run has no tool `{name}`; check that it exists, then resume with --latest");
            Fault::new(FaultKind::Denied, message)
        })
    }
}

impl Host for GuestHost {
    fn info(&self) -> Value {
        self.call.info()
    }

    fn now(&self) -> u64 {
        self.call.now()
    }

    fn random(&self, bytes: &mut [u8]) {
        self.call.random(bytes);
    }

    fn state_get(&self, path: &str) -> Result<Option<String>, Fault> {
        self.view.get(self.access(), path)
    }

    fn state_set(&self, path: &str, value: Value) -> Result<(), Fault> {
        self.view.set(self.access(), path, value)
    }

    fn log(&self, level: LogLevel, message: String) {
        self.call.log(level, &message);
    }

    fn start(self: Arc<Self>, effect: Effect) -> Pending {
        let call = &self.call;
        match effect {
            Effect::Http(request) => self.http(request),
            Effect::Sleep { milliseconds } => Box::pin(call.sleep(milliseconds)),
            Effect::Ask { prompt } => Box::pin(std::future::ready(call.ask(prompt))),
            Effect::Tool { name, input } => {
                let state = self.view.readable(self.access());
                Box::pin(call.nested_tool(&name, self.granted_tool(&name), input, state, call.depth + 1))
            }
            Effect::Model { request } => {
                let begun = call.begin(EffectKind::Model, Class::Read, &request);
                let unsupported = Fault::new(FaultKind::Unsupported, "this version cannot call models");
                Box::pin(async { begun?.local(async { Ok(Err(unsupported)) }).await })
            }
            Effect::KvGet { .. } | Effect::KvSet { .. } | Effect::KvSwap { .. } | Effect::KvKeys { .. } => {
                call.kv(self.component.kv_scope(), effect)
            }
        }
    }

    fn recall_completion(&self) -> Option<u32> {
        lock(&self.call.cursor).tapes.completions.recall()
    }

    fn note_completion(&self, task: u32) {
        lock(&self.call.cursor).tapes.completions.note(task);
    }
}
