//! The events that a run reports to its listener. Their names are Studio's where Studio has one.
//!
//! An event owns its data and is cheap to clone, so the terminal, the feeds and the chat streams all
//! read the same value. Only the code that prints or sends an event turns it into JSON.

use std::borrow::Cow;
use std::ops::Not;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use smol_str::SmolStr;
use tenon_access::LogLevel;
use tenon_graph::{Write, size_of_value};
use tenon_model::Citation;
use tenon_store::Status;

use crate::{Failure, Outcome, Pause, PauseKind, Usage, Warning};

/// A function that receives each [`Event`]. It runs on the task of the step, so it should not block.
pub type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// One thing that happened in a run.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
    /// The run's id, which is empty for work that is not a run.
    pub run_id: Arc<str>,
    /// The branch or child workflow in which the event happened, which is empty on the main path.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub frame: SmolStr,
    /// Whether the event was rebuilt from the journal, and so lacks what only a live event has.
    #[serde(skip_serializing_if = "Not::not")]
    pub stored: bool,
}

/// The kinds of [`Event`], with their data.
#[derive(Clone, Debug, Serialize, strum::IntoStaticStr)]
#[serde(tag = "event", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "docs/runs.md lists them")]
pub enum EventKind {
    TraceStarted {
        workflow: SmolStr,
        resumed: bool,
    },
    StepStarted {
        node_id: SmolStr,
        node_type: SmolStr,
        node_title: Option<SmolStr>,
    },
    StepCompleted {
        node_id: SmolStr,
        node_type: SmolStr,
        node_title: Option<SmolStr>,
        handle: SmolStr,
        duration_ms: f64,
        changes: Payload<Changes>,
        #[serde(skip_serializing_if = "Option::is_none")]
        usage: Option<Box<Usage>>,
    },
    StepFailed {
        node_id: SmolStr,
        attempt: usize,
        error: Arc<Failure>,
        will_retry: bool,
    },
    LoopIteration {
        node_id: SmolStr,
        iteration: u32,
        max_steps: u32,
    },
    BranchStarted {
        fork_id: SmolStr,
        branch_id: SmolStr,
    },
    BranchCompleted {
        fork_id: SmolStr,
        branch_id: SmolStr,
        duration_ms: f64,
        remaining: usize,
    },
    CheckpointHit {
        node_id: SmolStr,
        iteration: u32,
    },
    Log {
        node_id: SmolStr,
        level: LogLevel,
        message: SmolStr,
    },
    Warning(Warning),
    HumanInputRequired(Arc<Pause>),
    ToolApprovalRequired(Arc<Pause>),
    ToolApprovalResolved {
        node_id: SmolStr,
        pause: SmolStr,
        approved: bool,
    },
    Token {
        node_id: SmolStr,
        delta: SmolStr,
        publish_reply: bool,
    },
    Reasoning {
        node_id: SmolStr,
        delta: SmolStr,
        publish_reasoning: bool,
    },
    Annotations(Arc<Annotations>),
    ToolCall {
        node_id: SmolStr,
        name: SmolStr,
        call_id: SmolStr,
        #[serde(skip_serializing_if = "Option::is_none")]
        parent_call_id: Option<SmolStr>,
        inputs: Arc<RawValue>,
    },
    ToolResult {
        node_id: SmolStr,
        name: SmolStr,
        call_id: SmolStr,
        result: Payload<Value>,
        is_error: bool,
    },
    RagQuery {
        node_id: SmolStr,
        query: SmolStr,
        knowledge_base_id: SmolStr,
        chunk_count: usize,
        top_score: f64,
    },
    Indexing {
        knowledge_base_id: SmolStr,
        done: usize,
        total: usize,
    },
    OutcomeUnknown(Arc<Pause>),
    EventAwaited(Arc<Pause>),
    TraceCompleted {
        outcome: Payload<Outcome>,
    },
    TraceFailed {
        outcome: Payload<Outcome>,
    },
    TracePaused {
        outcome: Payload<Outcome>,
    },
    TraceStopped {
        outcome: Payload<Outcome>,
    },
}

/// A part of an event that may be large. Both forms give the same JSON.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Payload<T> {
    /// The run's own value, shared without a copy.
    Shared(Arc<T>),
    /// The value as JSON text, which takes far less memory to keep.
    Json(Arc<RawValue>),
}

/// The writes of a step. Their JSON is an object with the last value of each path that is not reserved.
#[derive(Clone, Debug, Serialize)]
pub struct Changes(#[serde(serialize_with = "as_object")] pub Vec<Write>);

/// The reasoning and the sources that came with one reply of a model. The JSON form is a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Annotations {
    /// The node that asked the model.
    pub node_id: String,
    /// The model's reasoning, or the provider's summary of it.
    pub reasoning: String,
    /// The sources that the reply cites.
    pub citations: Vec<Citation>,
    /// Whether the reasoning is meant for the user.
    pub publish_reasoning: bool,
    /// Whether the reply, and so its sources, are meant for the user.
    pub publish_reply: bool,
}

impl Event {
    /// A live event.
    pub fn new(run_id: Arc<str>, frame: &str, kind: EventKind) -> Self {
        Self { kind, run_id, frame: frame.into(), stored: false }
    }

    /// The `event` field of the event's JSON, such as `step_started`.
    pub fn name(&self) -> &'static str {
        (&self.kind).into()
    }

    /// Makes the event fit to keep: its payloads become JSON text, except for a tool's result that is
    /// a string already. Returns an estimate of the memory that the event then takes.
    pub fn compact(&mut self) -> usize {
        use EventKind::*;
        let texts = |texts: &[&str]| texts.iter().map(|text| text.len()).sum::<usize>();
        let data = match &mut self.kind {
            TraceStarted { workflow: name, .. }
            | LoopIteration { node_id: name, .. }
            | CheckpointHit { node_id: name, .. }
            | Indexing { knowledge_base_id: name, .. } => name.len(),
            BranchStarted { fork_id: name, branch_id: text }
            | BranchCompleted { fork_id: name, branch_id: text, .. }
            | Log { node_id: name, message: text, .. }
            | ToolApprovalResolved { node_id: name, pause: text, .. }
            | Token { node_id: name, delta: text, .. }
            | Reasoning { node_id: name, delta: text, .. } => texts(&[name, text]),
            StepStarted { node_id, node_type, node_title } => {
                texts(&[node_id, node_type, node_title.as_deref().unwrap_or_default()])
            }
            StepCompleted { node_id, node_type, node_title, handle, changes, .. } => {
                texts(&[node_id, node_type, node_title.as_deref().unwrap_or_default(), handle])
                    + changes.compact()
            }
            StepFailed { node_id, error, .. } => node_id.len() + error.to_string().len(),
            Warning(warning) => texts(&[&warning.node_id, &warning.message]),
            HumanInputRequired(pause)
            | ToolApprovalRequired(pause)
            | OutcomeUnknown(pause)
            | EventAwaited(pause) => {
                let values = pause.pending_tools.iter().map(|call| &call.arguments).chain(&pause.request);
                let names: usize =
                    pause.pending_tools.iter().map(|call| texts(&[&call.name, &call.call_id])).sum();
                texts(&[&pause.id, &pause.node_id, &pause.prompt])
                    + names
                    + values.map(size_of_value).sum::<usize>()
            }
            Annotations(annotations) => {
                let size = |it: &Citation| size_of::<Citation>() + texts(&[&it.url, &it.title, &it.quote]);
                annotations.reasoning.len() + annotations.citations.iter().map(size).sum::<usize>()
            }
            ToolCall { node_id, name, call_id, inputs, .. } => texts(&[node_id, name, call_id, inputs.get()]),
            ToolResult { node_id, name, call_id, result, .. } => {
                let text_bytes = result.get().and_then(Value::as_str).map(str::len);
                texts(&[node_id, name, call_id]) + text_bytes.unwrap_or_else(|| result.compact())
            }
            RagQuery { node_id, query, knowledge_base_id, .. } => texts(&[node_id, query, knowledge_base_id]),
            TraceCompleted { outcome }
            | TraceFailed { outcome }
            | TracePaused { outcome }
            | TraceStopped { outcome } => outcome.compact(),
        };
        size_of::<Self>() + self.frame.len() + data
    }
}

impl EventKind {
    pub fn of_outcome(outcome: Arc<Outcome>) -> Self {
        let (status, outcome) = (outcome.status, Payload::Shared(outcome));
        match status {
            Status::Completed => Self::TraceCompleted { outcome },
            Status::Failed => Self::TraceFailed { outcome },
            Status::Paused => Self::TracePaused { outcome },
            Status::Running | Status::Interrupted | Status::Cancelled => Self::TraceStopped { outcome },
        }
    }

    pub fn of_pause(pause: Pause) -> Self {
        match pause.kind {
            PauseKind::Input => Self::HumanInputRequired(pause.into()),
            PauseKind::Approval => Self::ToolApprovalRequired(pause.into()),
            PauseKind::UnknownOutcome => Self::OutcomeUnknown(pause.into()),
            PauseKind::Event => Self::EventAwaited(pause.into()),
        }
    }

    /// The pause that the event opens, if any.
    pub fn pause(&self) -> Option<&Arc<Pause>> {
        match self {
            Self::HumanInputRequired(pause)
            | Self::ToolApprovalRequired(pause)
            | Self::OutcomeUnknown(pause)
            | Self::EventAwaited(pause) => Some(pause),
            _ => None,
        }
    }

    /// Where the run stands, if the event says that the run has ended, paused or been stopped.
    pub fn outcome(&self) -> Option<&Payload<Outcome>> {
        match self {
            Self::TraceCompleted { outcome }
            | Self::TraceFailed { outcome }
            | Self::TracePaused { outcome }
            | Self::TraceStopped { outcome } => Some(outcome),
            _ => None,
        }
    }
}

impl<T: Serialize> Payload<T> {
    /// Shares `value`.
    pub fn new(value: T) -> Self {
        Self::Shared(value.into())
    }

    /// The value, unless only its JSON text is left.
    pub fn get(&self) -> Option<&T> {
        if let Self::Shared(value) = self { Some(value) } else { None }
    }

    /// Keeps only the JSON text, and returns its length.
    fn compact(&mut self) -> usize {
        if let Self::Shared(value) = self {
            *self = Self::Json(raw_json(value));
        }
        if let Self::Json(json) = self { json.get().len() } else { 0 }
    }
}

impl Payload<Value> {
    /// A tool's result as a person reads it: a string as it is, null as nothing, and the rest as JSON.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Shared(value) => tenon_graph::text_of(value),
            Self::Json(json) if json.get() == "null" => "".into(),
            Self::Json(json) => json.get().into(),
        }
    }
}

/// The JSON text of a value that an event only passes on.
pub fn raw_json(value: &impl Serialize) -> Arc<RawValue> {
    to_raw_value(value).expect("events have only text keys").into()
}

pub fn as_object<S: serde::Serializer>(writes: &[Write], serializer: S) -> Result<S::Ok, S::Error> {
    let visible = writes.iter().filter(|Write(path, _)| !tenon_graph::is_reserved(path));
    let last_of_each: indexmap::IndexMap<_, _> = visible.map(|Write(path, value)| (path, value)).collect();
    last_of_each.serialize(serializer)
}
