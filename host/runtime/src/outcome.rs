//! Where a run stands, as its caller sees it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tenon_graph::{Fault, FaultKind};
use tenon_store::Status;

/// The result of starting, resuming or reading a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    /// The run's id.
    pub run_id: String,
    /// Where it stands.
    pub status: Status,
    /// What to show the user: the question of a paused run, or the `reply` in the state, or else
    /// the last text that a step wrote.
    pub reply: String,
    /// The state, without the engine's own keys.
    pub state: Map<String, Value>,
    /// The questions that wait for an answer.
    pub pauses: Vec<Pause>,
    /// Why it failed.
    pub error: Option<Failure>,
    /// What probably did not go as its author meant.
    pub warnings: Vec<Warning>,
    /// What its model calls used.
    pub usage: Map<String, Value>,
}

/// A question that a run waits on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// Unique in its run.
    pub id: String,
    /// What sort of answer it takes.
    pub kind: PauseKind,
    /// The node that asks.
    pub node_id: String,
    /// The question.
    pub prompt: String,
    /// For an unknown outcome, what was sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Value>,
}

/// What a [`Pause`] waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PauseKind {
    /// A person's text.
    Input,
    /// A decision about a request that may or may not have arrived.
    UnknownOutcome,
}

/// The answer to a [`Pause`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// A person's text.
    Text(String),
    /// The request did not arrive: send it again.
    Retry,
    /// The request arrived, and this is the body of its response.
    Done(String),
    /// Tell the node that the request failed.
    Fail,
}

/// Why a step failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// What sort of failure it is.
    pub kind: FaultKind,
    /// The cause and, where there is one, the remedy.
    pub message: String,
    /// The innermost node that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_id: Option<String>,
}

impl From<Fault> for Failure {
    fn from(Fault { kind, message }: Fault) -> Self {
        Self { kind, message, node_id: None }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// Something that a run went past.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Warning {
    /// Where.
    pub node_id: String,
    /// What.
    pub message: String,
}
