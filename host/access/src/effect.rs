//! All that a guest can reach, as one trait. The sandbox calls it and the runtime implements it.

use std::pin::Pin;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_graph::Fault;

use crate::{HttpRequest, HttpResponse};

/// The outside world during one guest call.
pub trait Host: Send + Sync {
    /// The call's identity, as a JSON object.
    fn info(&self) -> Value;

    /// Milliseconds since the Unix epoch.
    fn now(&self) -> u64;

    /// Fills `bytes` unpredictably.
    fn random(&self, bytes: &mut [u8]);

    /// The JSON text of the state at `path`.
    fn state_get(&self, path: &str) -> Result<Option<String>, Fault>;

    /// Writes to the state, to take effect if the call succeeds.
    fn state_set(&self, path: &str, value: Value) -> Result<(), Fault>;

    /// Adds a message to the trace.
    fn log(&self, level: LogLevel, message: String);

    /// Begins an effect.
    fn start(&self, effect: Effect) -> Started;
}

/// Something that a guest wants done outside its sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the WIT documents each")]
pub enum Effect {
    Http(HttpRequest),
    KvGet { key: String },
    KvSet { key: String, value: Option<String> },
    KvSwap { key: String, expected: Option<String>, value: Option<String> },
    KvKeys { prefix: String, after: Option<String> },
    Ask { prompt: String },
    Model { request: Value },
    Tool { name: String, input: Value },
    Sleep { milliseconds: u64 },
}

/// What an effect gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// The response to [`Effect::Http`].
    Http(HttpResponse),
    /// The result of any other effect.
    Value(Value),
}

/// An effect that has begun.
pub enum Started {
    /// Its result is already known.
    Done(Completion),
    /// It advances while this is polled.
    Pending(Pin<Box<dyn Future<Output = Result<Completion, Halt>> + Send>>),
}

/// The end of an effect.
#[derive(Clone, Debug)]
pub struct Completion {
    /// Its place among completions. Guests learn of them in this order, also when resumed.
    pub order: u64,
    /// What the guest is told.
    pub outcome: Result<Reply, Fault>,
}

/// Why a call ended without a result. A guest can catch neither.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// The call failed.
    Failed(Fault),
    /// The call cannot go on now, and will run again against its journal.
    Suspended,
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

/// How much a log message matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}
