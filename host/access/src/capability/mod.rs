//! The table of capabilities: every kind of outside access that a guest can have.
//!
//! A capability has a row in each list here that applies to it. Its grant and its needs are in a file of
//! this folder, its import is in the sandbox's `imports`, and its effect is in the engine's `call/capability`.

pub(crate) mod files;
pub(crate) mod http;
mod kv;
mod model;
pub(crate) mod state;
mod tool;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::files::{DirEntry, DirNeed};
use self::http::{CredentialNeed, HttpNeed};
pub use self::kv::KvRequest;
use self::state::StatePaths;
use crate::grant::entry::HttpEntry;
use crate::{FileRequest, HttpRequest, NeedItem};

/// A kind of outside access that a component imports. An import alone grants nothing.
pub struct Capability {
    /// The name that `tenon.lock` and a plugin's report show.
    pub name: &'static str,
    /// The kinds of need that ask for the capability.
    pub need_kinds: Names,
    /// The functions through which a guest uses the capability, each as `INTERFACE#FUNCTION`. An interface
    /// alone stands for all its functions.
    pub imports: Names,
}

impl Capability {
    /// Every capability.
    pub const ALL: &[Self] = &[
        Self::new(
            "http",
            &["http", "credential"],
            &["tenon:plugin/http#start", "wasi:http/outgoing-handler#handle"],
        ),
        Self::new("kv", &[], &["tenon:plugin/kv"]),
        Self::new("model", &["model"], &["tenon:plugin/host#model"]),
        Self::new("tool", &["tools"], &["tenon:plugin/host#tool"]),
        Self::new("state", &["state"], &["tenon:plugin/state"]),
        Self::new("ask", &[], &["tenon:plugin/host#ask"]),
        Self::new("files", &["dirs"], &["wasi:filesystem/preopens#get-directories"]),
    ];

    const fn new(name: &'static str, need_kinds: Names, imports: Names) -> Self {
        Self { name, need_kinds, imports }
    }
}

type Names = &'static [&'static str];

/// Something that a guest wants done outside its sandbox.
#[allow(missing_docs, reason = "the WIT documents each")]
pub enum Effect {
    Http(HttpRequest),
    Kv(KvRequest),
    Ask { prompt: String },
    Model { request: Value },
    Tool { name: String, input: Value },
    Sleep { milliseconds: u64 },
    File(FileRequest),
}

/// The kind under which a journal records an effect, whether a guest or a built-in node made the effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the labels below describe each")]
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

impl EffectKind {
    /// Returns the name of the effect's span in a trace, given the recorded request.
    pub fn label(self, request: &Value) -> String {
        let text = |key: &str| tenon_graph::text_of(&request[key]);
        match self {
            Self::Http => format!("{} {}", text("method"), text("url")),
            Self::Kv => kv::label(request),
            Self::Ask => format!("ask {}", request["prompt"]),
            Self::Sleep => format!("wait {} ms", request["milliseconds"]),
            Self::Tool => format!("tool {}", text("name")),
            Self::Prompt => "host.model".to_owned(),
            Self::Model => "model".to_owned(),
            Self::Approval => "approval".to_owned(),
            Self::Mcp => format!("mcp {} {}", text("server"), request["tool"].as_str().unwrap_or("(list)")),
            Self::Search => format!("search {} {}", text("base"), request["query"]),
            Self::Thread => format!("thread.{}", if request["recall"].is_null() { "keep" } else { "recall" }),
            Self::File => format!("file.{} {}", text("action"), request["path"]),
        }
    }
}

/// All that one tool, node type or plugin may reach. The default allows nothing.
///
/// In every method, `who` is the NAME of `[grants.NAME]`, and serves only to word refusals.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    pub(crate) http: Vec<HttpEntry>,
    pub(crate) model: bool,
    pub(crate) tools: Vec<String>,
    pub(crate) state: Option<StatePaths>,
    pub(crate) dirs: Vec<DirEntry>,
}

impl Grant {
    /// What the grant allows, without the headers, queries and paths that it adds to requests.
    pub fn outline(&self) -> Value {
        // Every field is named, so that the compiler reports a new field that is not shown.
        let Self { http, model, tools, state, dirs } = self;
        let http: Value = http.iter().map(http::outline).collect();
        json!({ "http": http, "dirs": dirs, "model": model, "tools": tools, "state": state })
    }
}

/// A definition's `needs`. Asking grants nothing, and cannot name a secret's value.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    http: Vec<HttpNeed>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    model: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<String>,
    #[serde(skip_serializing_if = "StatePaths::is_empty")]
    state: StatePaths,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    credentials: Vec<CredentialNeed>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    dirs: Vec<DirNeed>,
}

impl Needs {
    /// Every field is named, so that the compiler reports a new field that is not listed.
    pub(crate) fn iter(&self) -> impl Iterator<Item = NeedItem> {
        let Self { http, model, tools, state, credentials, dirs } = self;
        (http.iter().cloned().map(HttpNeed::into_item))
            .chain(model.then(model::need))
            .chain(tools.iter().cloned().map(tool::need))
            .chain(state.needs())
            .chain(dirs.iter().cloned().map(DirNeed::into_item))
            .chain(credentials.iter().cloned().map(CredentialNeed::into_item))
    }
}
