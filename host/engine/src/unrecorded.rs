//! Calls a tool outside any run. Most tools only compute, and so need no journal.
//!
//! A tool that asks for an effect is stopped, and starts again in a stored run. Its first instance has changed
//! nothing by then, and holds no instance slot while the run waits for admission or for the store.

use std::sync::{Arc, Mutex, OnceLock};

use serde_json::{Value, json};
use tenon_access::{Effect, EffectFuture, Halt, Host, LogLevel};
use tenon_base::{Fault, MemoryReservation, fault, lock};
use tenon_journal::{EventKind, now_us};
use tenon_link::config::Config;
use tenon_link::{Tool, ToolBody};
use tenon_sandbox::EntryPoint;

use super::guests::parse_result;
use super::step_scheduler::StepScheduler;
use crate::Runner;

/// Returns `None` if the tool needs approval or asks for an effect. The caller must then use a stored run.
pub async fn call_unrecorded(
    runner: &Runner,
    tool: &Tool,
    input: &mut Value,
    held: &MemoryReservation,
) -> Option<Result<Value, Fault>> {
    let ToolBody::Guest(component) = &tool.body else { return None };
    let config = runner.environment.config.recent();
    if tool.requires_approval(&config) {
        return None;
    }
    let mut admit = || tool.admit(input).map(|()| serde_json::to_string(input).expect("keys are text"));
    let admitted = if held.is_large() {
        Box::pin(StepScheduler::once(&runner.environment, admit)).await
    } else {
        admit()
    };
    let input = match admitted {
        Ok(input) => input,
        Err(fault) => return Some(Err(fault)),
    };
    let has_files = component.has_files(config.grant(&component.name));
    let host = Arc::new(UnrecordedHost {
        name: tool.name.clone(),
        has_files,
        config: config.clone(),
        ..UnrecordedHost::default()
    });
    let limits = config.limits([tool.grantee(), &component.name]);
    let json = component.guest.call(EntryPoint::Tool(&tool.spec.name), &input, host.clone(), limits, 0).await;
    let result = match parse_result(component, &tool.name, json) {
        _ if host.wants_effect.get().is_some() => return None,
        Err(Halt::Suspended) => return None,
        Err(Halt::Failed(fault)) => Err(fault),
        Ok(value) => Ok(value),
    };
    for (level, message) in lock(&host.logs).iter() {
        runner.emit("", "", || EventKind::Log {
            node_id: tool.name.as_str().into(),
            level: *level,
            message: message.into(),
        });
    }
    Some(result)
}

#[derive(Default)]
struct UnrecordedHost {
    name: String,
    has_files: bool,
    config: Arc<Config>,
    id: OnceLock<String>,
    /// The logs are sent only at the end, because the call may start again in a stored run.
    logs: Mutex<Vec<(LogLevel, String)>>,
    wants_effect: OnceLock<()>,
}

impl Host for UnrecordedHost {
    fn info(&self) -> Value {
        let id = self.id.get_or_init(tenon_base::new_id);
        json!({ "run_id": id, "node_id": self.name, "attempt": 1, "idempotency_key": id, "locale": self.config.locale() })
    }

    fn now(&self) -> u64 {
        now_us() / 1000
    }

    fn random(&self, bytes: &mut [u8]) {
        super::call::fill_randomly(bytes);
    }

    fn state_get(&self, path: &str) -> Result<Option<String>, Fault> {
        Ok(path.is_empty().then(|| "{}".to_owned()))
    }

    fn state_set(&self, _: &str, _: Value) -> Result<(), Fault> {
        Err(super::state_view::tools_cannot_write())
    }

    fn log(&self, level: LogLevel, message: String) {
        lock(&self.logs).push((level, message));
    }

    fn start(self: Arc<Self>, _: Effect) -> EffectFuture {
        self.wants_effect.get_or_init(|| ());
        Box::pin(async { Err(fault!(Unsupported, "this call needs a run").into()) })
    }

    fn has_files(&self) -> bool {
        self.has_files
    }
}
