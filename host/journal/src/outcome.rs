//! Where a run stands, as its caller sees it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tenon_base::{Fault, FaultKind};
use tenon_graph::FileEntry;
use tenon_store::Status;

use crate::EventAddress;

/// The result of starting, resuming or reading a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    /// The run's id.
    pub run_id: String,
    /// The run's status.
    pub status: Status,
    /// What to show the user: the question of a paused run, or the `reply` in the state, or else
    /// the last text that a step wrote.
    pub reply: String,
    /// The state, without the engine's own keys.
    pub state: Map<String, Value>,
    /// The files that the run has to show: those that agents' tools returned, and those that steps left in
    /// the state.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileEntry>,
    /// The questions that wait for an answer.
    pub pauses: Vec<Pause>,
    /// Why the run failed.
    pub error: Option<Failure>,
    /// The things that probably did not go as the workflow's author meant.
    pub warnings: Vec<Warning>,
    /// What the run's model calls used.
    pub usage: Usage,
    /// The conversation that the run belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<String>,
    /// Whether a repeated run id found a run whose definitions differ from the requested ones.
    #[serde(rename = "outdated", skip_serializing_if = "std::ops::Not::not")]
    pub is_outdated: bool,
}

/// Tokens, and what they cost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Usage {
    /// Tokens read, cached ones included.
    pub prompt_tokens: u64,
    /// The part of `prompt_tokens` that came from the provider's cache.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_read_tokens: u64,
    /// The part of `prompt_tokens` that the provider added to its cache, where it charges for that.
    #[serde(skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// Tokens written.
    pub completion_tokens: u64,
    /// Tokens read and written.
    pub total_tokens: u64,
    /// `None` if the price of any call is unknown.
    pub estimated_cost: Option<f64>,
    /// The currency of `estimated_cost`.
    pub currency: &'static str,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl From<tenon_model::TokenUsage> for Usage {
    fn from(usage: tenon_model::TokenUsage) -> Self {
        let tenon_model::TokenUsage {
            prompt_tokens,
            cache_read_tokens,
            cache_write_tokens,
            completion_tokens,
            cost,
        } = usage;
        let estimated_cost = cost.map(|cost| (cost * 1e9).round() / 1e9);
        Self {
            prompt_tokens,
            cache_read_tokens,
            cache_write_tokens,
            completion_tokens,
            total_tokens: usage.total_tokens(),
            estimated_cost,
            currency: "USD",
        }
    }
}

/// A question that a run waits on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// The pause's id, which is unique in its run.
    pub id: String,
    /// The kind of answer that the pause takes.
    pub kind: PauseKind,
    /// The node that asks.
    pub node_id: String,
    /// The question.
    pub prompt: String,
    /// For an unknown outcome, what was sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Value>,
    /// For an approval, the calls to decide on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending_tools: Vec<PendingTool>,
    /// For a `wait` node, the event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<EventAddress>,
    /// When the pause expires, in milliseconds since the Unix epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline_ms: Option<u64>,
    /// Whether the question may be answered only with the scope `approve`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_approver: bool,
    /// For an approval, whether an earlier attempt at the step has had calls approved, which these may repeat.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_approval: bool,
}

impl Pause {
    /// A pause whose id and node are still to be filled in.
    #[doc(hidden)]
    pub fn new(kind: PauseKind, prompt: String) -> Self {
        let (id, node_id, request, pending_tools, event, deadline_ms, needs_approver, follows_approval) =
            Default::default();
        Self {
            id,
            kind,
            node_id,
            prompt,
            request,
            pending_tools,
            event,
            deadline_ms,
            needs_approver,
            follows_approval,
        }
    }

    /// Whether the pause waits for a person, and not for an event.
    pub fn is_question(&self) -> bool {
        self.kind != PauseKind::Event
    }

    /// Whether the pause's deadline has passed.
    pub fn is_overdue(&self) -> bool {
        self.deadline_ms.is_some_and(|deadline| deadline <= crate::now_us() / 1000)
    }
}

/// A tool call that waits for approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingTool {
    /// The tool's name.
    pub name: String,
    /// The arguments that the tool would get.
    pub arguments: Value,
    /// The call's id, which is unique in its pause.
    pub call_id: String,
    /// The id of the call of `run_code` whose program makes this call, if a program makes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_call_id: Option<String>,
}

impl PendingTool {
    /// A call that no program makes.
    pub fn new(name: &str, arguments: Value, call_id: &str) -> Self {
        Self { name: name.to_owned(), arguments, call_id: call_id.to_owned(), parent_call_id: None }
    }
}

/// A person's decision on the calls of an approval.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// Whether the calls may run.
    pub approved: bool,
    /// The ids of calls for which the opposite holds.
    pub except: BTreeSet<String>,
    /// Arguments that replace some of a call's arguments, by the call's id.
    pub edits: BTreeMap<String, Map<String, Value>>,
    /// Arguments that replace all of a call's arguments, by the call's id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, Value>,
    /// A message for the model.
    pub feedback: Option<String>,
}

impl Decision {
    /// Whether the call with this id may run.
    pub fn approves(&self, call_id: &str) -> bool {
        self.approved != self.except.contains(call_id)
    }

    /// Whether a recorded decision keeps any call from running.
    pub fn rejects_any(&self) -> bool {
        !self.approved || !self.except.is_empty()
    }

    /// Whether the decision changes the arguments of the call with this id.
    pub fn changes(&self, call_id: &str) -> bool {
        self.edits.contains_key(call_id) || self.arguments.contains_key(call_id)
    }

    /// The calls that may run, each with its final arguments.
    pub fn allowed(&self, calls: &[PendingTool]) -> Vec<PendingTool> {
        let change = |call: &PendingTool| {
            let mut arguments = self.arguments.get(&call.call_id).unwrap_or(&call.arguments).clone();
            if let (Value::Object(arguments), Some(edit)) = (&mut arguments, self.edits.get(&call.call_id)) {
                arguments.extend(edit.clone());
            }
            PendingTool { arguments, ..call.clone() }
        };
        calls.iter().filter(|call| self.approves(&call.call_id)).map(change).collect()
    }

    /// The decision as the journal keeps it: with the whole arguments of every call that may run.
    pub(crate) fn with_calls(self, allowed: Vec<PendingTool>) -> Self {
        Self { arguments: allowed.into_iter().map(|call| (call.call_id, call.arguments)).collect(), ..self }
    }
}

/// What a [`Pause`] waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PauseKind {
    /// A person's text.
    Input,
    /// A decision about tool calls.
    Approval,
    /// A decision about a request that may or may not have arrived.
    UnknownOutcome,
    /// An event.
    Event,
}

/// The answer to a [`Pause`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// A person's text.
    Text(String),
    /// A decision about tool calls.
    Decide(Decision),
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
    /// The kind of failure.
    pub kind: FaultKind,
    /// The cause and, where there is one, the remedy.
    pub message: String,
    /// The innermost node that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_id: Option<String>,
}

impl From<Fault> for Failure {
    fn from(Fault { kind, message }: Fault) -> Self {
        Self { kind, message: message.into(), node_id: None }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// A likely mistake that did not stop the run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Warning {
    /// The node in which it happened.
    pub node_id: String,
    /// What happened.
    pub message: String,
}

impl Outcome {
    /// An outcome with nothing but a status.
    #[doc(hidden)]
    pub fn empty(run_id: String, status: Status) -> Self {
        let (reply, state, files, pauses, error, warnings, thread_id, is_outdated) = Default::default();
        let usage = tenon_model::TokenUsage::default().into();
        Self { run_id, status, reply, state, files, pauses, error, warnings, usage, thread_id, is_outdated }
    }
}
