//! Tries a tool or a node, and collects what its author wants to know about the call.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Map, Value};
use tenon_access::LogLevel;
use tenon_base::{Error, FaultKind, Result, lock};
use tenon_journal::{EventKind, Span};
use tenon_project::{Called, Project};

use super::Service;

const MAX_LOG_LINES: usize = 1000;

/// One call of a tool or a node.
#[derive(Clone, Debug)]
pub struct Trial {
    /// How the call ended.
    pub called: Called,
    /// The call's run. A call that only computed has no run.
    pub run_id: Option<String>,
    /// The first thousand lines that the call logged.
    pub logs: Vec<LogLine>,
    /// The denials that the call met, whether or not it caught them.
    pub denials: Vec<String>,
    /// How long the call took.
    pub duration: Duration,
}

/// A guest's message.
#[derive(Clone, Debug, Serialize)]
pub struct LogLine {
    /// The message's level.
    pub level: LogLevel,
    /// The text.
    pub message: String,
}

impl Service {
    /// Calls the tool with this ref.
    pub async fn try_tool(&self, reference: &str, input: Value) -> Result<Trial> {
        let tool = self.tool(reference).await?;
        self.trial(|project| async move { project.internals().adopt(tool).call(input).await }).await
    }

    /// Runs one node of a custom type on `state`.
    pub async fn try_node(&self, name: &str, data: Value, state: Map<String, Value>) -> Result<Trial> {
        // The node is compiled first, so that the duration covers only the call.
        let compile = async {
            let mut linker = self.internals().linker().await?;
            let found = linker.node_type(name).await;
            linker.require(found).map(drop).map_err(Error::into_missing)
        };
        self.project().submissions().in_turn(compile).await?;
        let name = name.to_owned();
        self.trial(|project| async move { project.guests().call_node(&name, data, state).await }).await
    }

    async fn trial<Call>(&self, call: impl FnOnce(Project) -> Call + Send + 'static) -> Result<Trial>
    where
        Call: Future<Output = Result<Called>> + Send,
    {
        self.detached(|task| async move {
            let heard = Arc::new(Mutex::new((None::<String>, Vec::new())));
            let hearing = heard.clone();
            let project = task.heard_by(move |event| {
                let (run_id, logs) = &mut *lock(&hearing);
                match &event.kind {
                    EventKind::TraceStarted { .. } => *run_id = Some(event.run_id.to_string()),
                    EventKind::Log { level, message, .. } if logs.len() < MAX_LOG_LINES => {
                        logs.push(LogLine { level: *level, message: message.to_string() })
                    }
                    _ => {}
                }
            });
            let began = Instant::now();
            let called = call(project.clone()).await?;
            let (duration, (run_id, logs)) = (began.elapsed(), std::mem::take(&mut *lock(&heard)));
            let mut denials = IndexSet::new();
            if let Some(run_id) = &run_id {
                collect_denials(&project.trace(run_id).await?.spans, &mut denials);
            }
            if let Called::Failed(failure) = &called
                && failure.kind == FaultKind::Denied
                && !denials.iter().any(|denial| failure.message.contains(denial))
            {
                denials.insert(failure.message.clone());
            }
            Ok(Trial { called, run_id, logs, denials: denials.into_iter().collect(), duration })
        })
        .await
    }
}

fn collect_denials(spans: &[Span], denials: &mut IndexSet<String>) {
    for span in spans {
        let refusal = span.detail.get("error").filter(|error| error["kind"] == "denied");
        denials.extend(refusal.and_then(|error| error["message"].as_str()).map(str::to_owned));
        collect_denials(&span.children, denials);
    }
}
