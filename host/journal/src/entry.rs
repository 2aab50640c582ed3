//! The entries of a journal. This is a stored format, so any change but an addition needs a migration.

use std::borrow::Cow;
use std::ops::Not;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tenon_access::{CannedHttp, EffectResult, LogLevel};
use tenon_graph::Write;
use tenon_model::Usage;
use tenon_store::Status;

use super::{CallKey, Format, Observations, ToolSchemas, TrialWrite};
use crate::{Annotations, Failure, Pause, Warning};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry<'a> {
    Start(Cow<'a, Start>),
    /// A step began that has more to record than its end.
    Visit {
        frame: Cow<'a, str>,
        visit: u32,
        node: Cow<'a, str>,
        node_type: Cow<'a, str>,
        time: u64,
    },
    Step(Step<'a>),
    Failed(Failed),
    Seen {
        at: CallKey,
        seen: Observations,
    },
    /// A call asked for an effect. Its index is its position among the call's intents.
    Intent {
        at: CallKey,
        kind: EffectKind,
        class: EffectClass,
        hash: Arc<str>,
        request: Box<RawValue>,
        /// Whether the hash is an earlier release's, which may have worded the request otherwise.
        #[serde(default, skip_serializing_if = "Not::not")]
        inexact: bool,
        time: u64,
    },
    /// From here on, an effect that is not safe to repeat may have arrived.
    Sending {
        at: CallKey,
        index: usize,
    },
    Result {
        at: CallKey,
        index: usize,
        outcome: Arc<EffectResult>,
        /// Whether a failed effect may have had its effect all the same.
        #[serde(default, skip_serializing_if = "Not::not")]
        maybe_delivered: bool,
        /// Whether it was taken from an earlier attempt.
        #[serde(default, skip_serializing_if = "Not::not")]
        reused: bool,
        time: u64,
    },
    Log {
        at: CallKey,
        level: LogLevel,
        message: Cow<'a, str>,
        time: u64,
    },
    /// A call made a prompt shorter than it would have been.
    Note {
        at: CallKey,
        name: Cow<'a, str>,
        detail: Value,
        time: u64,
    },
    /// What came with the reply to the call's latest effect. The `Result` that follows leaves it out.
    Annotated {
        at: CallKey,
        annotations: Cow<'a, Annotations>,
        time: u64,
    },
    /// A model was paid for.
    Spent {
        frame: Arc<str>,
        visit: u32,
        usage: Usage,
    },
    Pause {
        at: CallKey,
        index: usize,
        pause: Pause,
        #[serde(default, skip_serializing_if = "ToolSchemas::is_empty")]
        schemas: ToolSchemas,
        time: u64,
    },
    /// Closes a pause. Unless a `Result` follows, the effect is to be sent again.
    Answer {
        at: CallKey,
        index: usize,
        pause: String,
        token: String,
        time: u64,
    },
    Warning(Warning),
    TrialWrite(TrialWrite),
    Resumed(Resumed),
    /// The store came from a backup, which may lack what the run did next. The store adds this entry
    /// itself, as [`tenon_store::RESTORED_ENTRY`].
    Restored,
    /// The run has been told to stop for good, and waits for what is in flight.
    Cancelling,
    /// The process has outlived the run's last take-up, so that does not count against the run.
    Cleared,
    End(End),
}

/// What a run began with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    #[serde(default = "Format::first")]
    pub format: Format,
    pub run_id: String,
    pub workflow: String,
    /// The digest of the blob that holds its definitions.
    pub pin: String,
    /// With the message at `input`.
    pub state: Map<String, Value>,
    /// The digest of the caller's input as it was given, before any default.
    pub given: String,
    pub thread: Option<String>,
    /// Set for a fork, which reads its thread as it was then and adds nothing to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork_point: Option<crate::thread::ForkPoint>,
    pub timezone: String,
    pub locale: String,
    pub strict: bool,
    /// A trial's replies. They are kept here so that it sends nothing when it is resumed, either.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canned_http: Option<Arc<CannedHttp>>,
    /// The caller's span, if the run began within a distributed trace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<tenon_access::TraceParent>,
    pub time: u64,
}

/// A node finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step<'a> {
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub frame: Cow<'a, str>,
    pub visit: u32,
    pub node: Cow<'a, str>,
    pub node_type: Cow<'a, str>,
    pub handle: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "<[Write]>::is_empty")]
    pub writes: Cow<'a, [Write]>,
    pub time: u64,
    pub duration: u64,
    /// The key under which its change is cached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// Whether its change came from that cache.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub cached: bool,
}

/// An attempt at a node failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failed {
    pub frame: Arc<str>,
    pub visit: u32,
    pub failure: Failure,
    pub round: Round,
    pub time: u64,
}

/// A node has its full number of attempts in each round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// How often a person has resumed the run after it failed.
    pub resumes: u32,
    /// How often the nodes around this one have been retried.
    pub outer_retries: usize,
}

/// A process took the run up again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Resumed {
    /// The format of the entries from here on.
    #[serde(default = "Format::first")]
    pub format: Format,
    /// The definitions from here on, if they changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<String>,
    /// The run whose steps those before this entry are copies of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<String>,
    /// Whether a server did so unasked.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub unattended: bool,
    pub time: u64,
}

/// The run stopped, for now or for good.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    pub time: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    Http,
    Kv,
    Ask,
    Sleep,
    Tool,
    /// A guest's `host.model`, which may take several calls of a model.
    Prompt,
    Model,
    Approval,
    Mcp,
    Search,
    Thread,
    File,
}

/// What doing an effect twice would mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectClass {
    /// Nothing.
    Read,
    /// Nothing, its author says; one that succeeded is still not repeated.
    Idempotent,
    /// Harm.
    Write,
    /// A person would be asked again.
    Approval,
    /// It depends on the effects of the tool that it calls.
    Nested,
    /// It runs a workflow, whose finished steps are never repeated.
    Workflow,
}
