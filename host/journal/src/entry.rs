//! The entries of a journal. This is a stored format, so any change but an addition needs a migration.

use std::borrow::Cow;
use std::ops::Not;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tenon_access::{CannedHttp, EffectKind, EffectResult, FileContent, LogLevel};
use tenon_graph::{FileEntry, SharedMap, Write};
use tenon_model::TokenUsage;
use tenon_store::Status;

use super::{CallKey, Format, Observations, ToolSchemas, TrialWrite};
use crate::{Actor, Annotations, Failure, Pause, Warning};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry<'a> {
    Start(Cow<'a, Start>),
    /// A step began. This entry is written only if the step records something before its end.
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
    /// A call asked for an effect. The effect's index is its position among the call's intents.
    Intent {
        at: CallKey,
        kind: EffectKind,
        class: EffectClass,
        hash: Arc<str>,
        request: Box<RawValue>,
        /// Whether an earlier release made the hash, perhaps from a request in other words.
        #[serde(default, skip_serializing_if = "Not::not")]
        inexact: bool,
        time: u64,
    },
    /// An effect that is unsafe to repeat is about to leave, so from here on it may have arrived.
    Sending {
        at: CallKey,
        index: usize,
    },
    Result {
        at: CallKey,
        index: usize,
        outcome: Arc<EffectResult>,
        /// Whether the request may have arrived although the effect failed.
        #[serde(default, skip_serializing_if = "Not::not")]
        maybe_delivered: bool,
        /// Whether the outcome was copied from an earlier attempt.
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
    /// A remark for the trace, such as that a prompt was shortened.
    Note {
        at: CallKey,
        name: Cow<'a, str>,
        detail: Value,
        time: u64,
    },
    /// The reasoning and sources of the call's latest effect. The `Result` that follows leaves them out.
    Annotated {
        at: CallKey,
        annotations: Cow<'a, Annotations>,
        time: u64,
    },
    /// A call of a model used these tokens.
    Spent {
        frame: Arc<str>,
        visit: u32,
        usage: TokenUsage,
        /// `PROVIDER/MODEL`. Format 1 had neither this nor the time.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        time: Option<u64>,
    },
    Pause {
        at: CallKey,
        index: usize,
        pause: Pause,
        #[serde(default, skip_serializing_if = "ToolSchemas::is_empty")]
        schemas: ToolSchemas,
        time: u64,
    },
    /// A pause was answered. Unless a `Result` follows, the effect is to be sent again.
    Answer {
        at: CallKey,
        index: usize,
        pause: String,
        token: String,
        /// Who answered. An event and a deadline have nobody.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<Actor>,
        time: u64,
    },
    /// The mailbox of this pause's event lists the pause.
    Listed {
        pause: String,
    },
    /// The run had nothing to do but sleep, and was unloaded until this time.
    Asleep {
        wakes_ms: u64,
    },
    /// A node returned while some of its branches had not ended. They never go on.
    BranchesCancelled {
        at: CallKey,
        time: u64,
    },
    /// The run was given or has made the file with this key.
    File(String),
    /// An agent's tool returned this file, which is therefore part of the run's result.
    AgentFile(FileEntry),
    /// The content of a file that a guest read. Only an exported journal has this entry.
    ExportedFile {
        storage_key: String,
        file: FileContent,
    },
    Warning(Warning),
    TrialWrite(TrialWrite),
    Resumed(Resumed),
    /// The run moved to other definitions, under which its unfinished steps make the same requests. Its status,
    /// its attempts and its pauses stay as they are.
    Upgraded {
        pin: String,
        /// What the defaults of the new input schema add to the initial state.
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        defaults: Map<String, Value>,
        time: u64,
    },
    /// The store came from a backup, which may lack what the run did next. The store adds this entry
    /// itself, as [`tenon_store::RESTORED_ENTRY`].
    Restored,
    /// The run has been told to stop for good, and waits for what is in flight.
    Cancelling,
    /// The process survived the run's last recovery, so that recovery does not count as a crash.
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
    /// The digest of the blob that holds the run's definitions.
    pub pin: String,
    /// The profile that the run stays with, which is empty if it has none. A run from before profiles has `None`
    /// until it is resumed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// The initial state, with the message at `input`.
    pub state: SharedMap,
    /// The keys of the files that the caller gave, as attachments or as entries in the state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The digest of the caller's input as it was given, before any default.
    pub given: String,
    pub thread: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_by: Option<Actor>,
    /// Set for a fork, which reads its thread as it was then and adds nothing to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork_point: Option<crate::thread::ForkPoint>,
    pub timezone: String,
    pub locale: String,
    pub strict: bool,
    /// A trial's canned replies. The journal keeps them so that a resumed trial sends nothing either.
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
    /// The key under which the step's change is cached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// Whether the step's change came from the cache.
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

/// A round of attempts. A node gets its full number of attempts again in each round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// How often a person has resumed the run after it failed.
    pub resumes: u32,
    /// How often the nodes around this one have been retried.
    pub outer_retries: usize,
}

/// A process resumed the run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Resumed {
    /// The format of the entries from here on.
    #[serde(default = "Format::first")]
    pub format: Format,
    /// The definitions from here on, if they changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<String>,
    /// The profile from here on, if the run began before there were profiles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// For a fork, the run from which the earlier steps were copied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<String>,
    /// Whether a server recovered the run by itself.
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

/// Whether an effect is safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectClass {
    /// Safe to send twice.
    Read,
    /// Its author says that it is safe to repeat. It is still not repeated once it has succeeded.
    Idempotent,
    /// Sending it twice may repeat its effect.
    Write,
    /// Repeating it would ask a person again.
    Approval,
    /// A tool call, which is as safe to repeat as the tool's own effects are.
    Nested,
    /// A call of a workflow, whose finished steps are never repeated.
    Workflow,
}
