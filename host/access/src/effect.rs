//! The one trait through which a guest reaches anything. The sandbox calls it, and the engine implements it.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_base::Fault;

use crate::{Effect, FileContent, HttpResponse};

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
    fn state_set(&self, path: &str, value: tenon_graph::SharedValue) -> Result<(), Fault>;

    /// Adds a message to the trace.
    fn log(&self, level: LogLevel, message: String);

    /// Begins an effect, which advances while the result is polled.
    fn start(self: Arc<Self>, effect: Effect) -> EffectFuture;

    /// Whether the guest has a file system at all, whatever is granted in it.
    fn has_files(&self) -> bool {
        false
    }

    /// Starts a time limit that may be extended while it runs. `None` means that a plain timer will do.
    fn deadline(&self, _limit: Duration) -> Option<DeadlineFuture> {
        None
    }

    /// A guard that keeps a test's clock from jumping, for a guest that only waits for a processor.
    fn hold_clock(&self) -> Option<tenon_base::Busy> {
        None
    }

    /// The task that completed next when this call ran before.
    fn recall_completion(&self) -> Option<u32> {
        None
    }

    /// Records which task the guest was told had completed.
    fn note_completion(&self, _task: u32) {}

    /// Learns that the guest has failed. Its open effects are still awaited.
    fn note_failure(&self) {}
}

/// The result of an effect, as the guest receives it.
pub type EffectResult = Result<Reply, Fault>;

/// An effect that is under way.
pub type EffectFuture = Pin<Box<dyn Future<Output = Result<EffectResult, Halt>> + Send>>;

/// A future that completes when a time limit is over.
pub type DeadlineFuture = Pin<Box<dyn Future<Output = ()> + Send>>;

/// The value that a successful effect returns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// The response to [`Effect::Http`].
    Http(HttpResponse),
    /// The result of any other effect.
    Value(Value),
    /// A stored file's content, which the journal never holds.
    #[serde(skip)]
    Bytes(Vec<u8>),
}

impl Reply {
    /// The reply as JSON.
    pub fn into_value(self) -> Value {
        match self {
            Self::Http(response) => serde_json::json!(response),
            Self::Value(value) => value,
            Self::Bytes(content) => serde_json::json!(FileContent { content }),
        }
    }
}

/// Why a call ended without a result. A guest can catch neither.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// The call failed.
    Failed(Fault),
    /// The call cannot continue now, and will run again against its journal.
    Suspended,
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

/// The severity of a log message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the names say it")]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}
