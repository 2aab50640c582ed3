//! The one error type that guests, nodes, runs and their callers all see.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{ErrorMessage, MissingGrant, Remedy};

/// A failure of a call or a step: a kind for programs and a message for people.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// What sort of failure this is.
    pub kind: FaultKind,
    /// The cause and, where there is one, the remedy.
    pub message: ErrorMessage,
}

impl Fault {
    /// A fault of this kind.
    pub fn new(kind: FaultKind, message: impl Into<ErrorMessage>) -> Self {
        Self { kind, message: message.into() }
    }
}

/// A fault as a journal and a trace have it. Of all remedies, only a missing grant keeps its type.
#[derive(Serialize, Deserialize)]
struct StoredFault {
    kind: FaultKind,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    grant: Option<MissingGrant>,
}

impl Serialize for Fault {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let grant = match self.message.remedy() {
            Some(Remedy::Grant(grant)) => Some(grant.clone()),
            _ => None,
        };
        StoredFault { kind: self.kind, message: self.message.to_string(), grant }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Fault {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredFault { kind, message, grant } = StoredFault::deserialize(deserializer)?;
        let denial = grant.and_then(|grant| {
            let cause = message.strip_suffix(&grant.advice)?.strip_suffix("; ")?;
            Some(ErrorMessage::new(cause, Remedy::Grant(grant)))
        });
        Ok(Self { kind, message: denial.unwrap_or_else(|| message.into()) })
    }
}

/// The sorts of failure, written in `snake_case` wherever they leave the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum FaultKind {
    /// A call or a node ran past its time limit.
    Timeout,
    /// A guest asked for more memory than its limit.
    Memory,
    /// The host has too little memory for a run's state or journal.
    HostMemory,
    /// A guest produced, or was sent, more than a size limit allows.
    OutputLimit,
    /// No grant allows what was tried.
    Denied,
    /// A value does not fit its schema or its use.
    InvalidInput,
    /// A body or a component cannot be built or loaded.
    Compile,
    /// A guest threw, trapped or broke the contract.
    GuestError,
    /// A request got no response.
    Network,
    /// A model refused, was cut off, or gave an answer that cannot be used.
    Model,
    /// A tool outside the sandbox reported a failure.
    ToolError,
    /// A loop reached its limit of passes.
    LoopLimit,
    /// A run reached its limit of steps.
    StepLimit,
    /// A run or a guest used up its token or cost budget.
    Budget,
    /// Workflows or tools call each other too deeply.
    DepthLimit,
    /// A resumed guest asked for something other than what its journal holds.
    Diverged,
    /// A strict run met a warning.
    Strict,
    /// A setting or a credential is missing or wrong.
    Config,
    /// This version cannot do what was asked.
    Unsupported,
    /// The process crashed repeatedly while it advanced the run.
    Crashed,
}
