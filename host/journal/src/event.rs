//! What a run reports while it goes. The names are Studio's where Studio has one.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_access::LogLevel;
use tenon_graph::Write;
use tenon_model::Citation;
use tenon_store::Status;

use crate::{Failure, Outcome, Pause, PauseKind, Usage, Warning};

/// Hears of each [`Event`], on the task that runs the step, so it should not block.
pub type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

/// One thing that happened in a run.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Event<'a> {
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind<'a>,
    /// The run's id.
    pub run_id: &'a str,
    /// The branch or child workflow in which it happened; empty on the main path.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub frame: &'a str,
}

/// The kinds of [`Event`], with their data.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "docs/runs.md lists them")]
pub enum EventKind<'a> {
    TraceStarted {
        workflow: &'a str,
        resumed: bool,
    },
    StepStarted {
        node_id: &'a str,
        node_type: &'a str,
        node_title: Option<&'a str>,
    },
    StepCompleted {
        node_id: &'a str,
        node_type: &'a str,
        node_title: Option<&'a str>,
        handle: &'a str,
        duration_ms: f64,
        #[serde(serialize_with = "as_object")]
        changes: &'a [Write],
        #[serde(skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
    },
    StepFailed {
        node_id: &'a str,
        attempt: usize,
        error: &'a Failure,
        will_retry: bool,
    },
    LoopIteration {
        node_id: &'a str,
        iteration: u32,
        max_steps: u32,
    },
    BranchStarted {
        fork_id: &'a str,
        branch_id: &'a str,
    },
    BranchCompleted {
        fork_id: &'a str,
        branch_id: &'a str,
        duration_ms: f64,
        remaining: usize,
    },
    CheckpointHit {
        node_id: &'a str,
        iteration: u32,
    },
    Log {
        node_id: &'a str,
        level: LogLevel,
        message: &'a str,
    },
    Warning(&'a Warning),
    HumanInputRequired(&'a Pause),
    ToolApprovalRequired(&'a Pause),
    ToolApprovalResolved {
        node_id: &'a str,
        pause: &'a str,
        approved: bool,
    },
    Token {
        node_id: &'a str,
        delta: &'a str,
        publish_reply: bool,
    },
    Reasoning {
        node_id: &'a str,
        delta: &'a str,
        publish_reasoning: bool,
    },
    Annotations(&'a Annotations),
    ToolCall {
        node_id: &'a str,
        name: &'a str,
        call_id: &'a str,
        inputs: &'a Value,
    },
    ToolResult {
        node_id: &'a str,
        name: &'a str,
        call_id: &'a str,
        result: &'a Value,
        is_error: bool,
    },
    RagQuery {
        node_id: &'a str,
        query: &'a str,
        knowledge_base_id: &'a str,
        chunk_count: usize,
        top_score: f64,
    },
    Indexing {
        knowledge_base_id: &'a str,
        done: usize,
        total: usize,
    },
    OutcomeUnknown(&'a Pause),
    TraceCompleted {
        outcome: &'a Outcome,
    },
    TraceFailed {
        outcome: &'a Outcome,
    },
    TracePaused {
        outcome: &'a Outcome,
    },
    TraceStopped {
        outcome: &'a Outcome,
    },
}

/// The reasoning and the sources that came with one reply of a model. Its JSON form is a stored format.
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

impl<'a> EventKind<'a> {
    pub fn of_outcome(outcome: &'a Outcome) -> Self {
        match outcome.status {
            Status::Completed => Self::TraceCompleted { outcome },
            Status::Failed => Self::TraceFailed { outcome },
            Status::Paused => Self::TracePaused { outcome },
            Status::Running | Status::Interrupted | Status::Cancelled => Self::TraceStopped { outcome },
        }
    }

    pub fn of_pause(pause: &'a Pause) -> Self {
        match pause.kind {
            PauseKind::Input => Self::HumanInputRequired(pause),
            PauseKind::Approval => Self::ToolApprovalRequired(pause),
            PauseKind::UnknownOutcome => Self::OutcomeUnknown(pause),
        }
    }

    /// Where the run stands, if this says that it has ended, paused or been stopped.
    pub fn outcome(&self) -> Option<&'a Outcome> {
        match self {
            Self::TraceCompleted { outcome }
            | Self::TraceFailed { outcome }
            | Self::TracePaused { outcome }
            | Self::TraceStopped { outcome } => Some(outcome),
            _ => None,
        }
    }
}

pub fn as_object<S: serde::Serializer>(writes: &[Write], serializer: S) -> Result<S::Ok, S::Error> {
    let visible = writes.iter().filter(|Write(path, _)| !tenon_graph::is_reserved(path));
    let last_of_each: indexmap::IndexMap<_, _> = visible.map(|Write(path, value)| (path, value)).collect();
    last_of_each.serialize(serializer)
}
