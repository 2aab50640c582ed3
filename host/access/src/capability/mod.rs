//! The table of capabilities: every kind of outside access that a guest can have.
//!
//! A capability has a row in each list here that applies to it. Its grant and its needs are in a file of
//! this folder, its import is in the sandbox's `imports`, and its effect is in the engine's `call/capability`.

pub(crate) mod files;
pub(crate) mod http;
mod kv;
mod model;
mod sign;
pub(crate) mod state;
mod stored_files;
mod tool;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::files::{DirEntry, DirNeed};
use self::http::{CredentialNeed, Destination};
pub use self::kv::KvRequest;
use self::state::StatePaths;
pub use self::stored_files::StoredFileRequest;
use crate::grant::entry::HttpEntry;
use crate::shorthand::UrlOrTable;
use crate::{FileRequest, HttpRequest, NeedItem};

/// Each capability's name, the kinds of need that ask for it, and the imported functions that use it.
/// `INTERFACE#` stands for all the functions of an interface. An import alone grants nothing.
pub const CAPABILITIES: &[(&str, &[&str], &[&str])] = &[
    ("http", &["http", "credential"], &["tenon:plugin/http#start", "wasi:http/outgoing-handler#handle"]),
    ("kv", &[], &["tenon:plugin/kv#"]),
    ("model", &["model"], &["tenon:plugin/host#model"]),
    ("tool", &["tools"], &["tenon:plugin/host#tool"]),
    ("state", &["state"], &["tenon:plugin/state#"]),
    ("sign", &["sign"], &["tenon:plugin/host#sign"]),
    ("ask", &[], &["tenon:plugin/host#ask"]),
    ("files", &["dirs"], &["tenon:plugin/files#fs", "wasi:filesystem/preopens#get-directories"]),
];

/// Something that a guest wants done outside its sandbox.
#[allow(missing_docs, reason = "the WIT documents each")]
pub enum Effect {
    Http(HttpRequest),
    Kv(KvRequest),
    Ask { prompt: String },
    Model { request: Value },
    Tool { name: String, input: Value },
    Branch { handle: String, state: Value },
    Sign { connection: String, data: Vec<u8> },
    Sleep { milliseconds: u64 },
    File(FileRequest),
    StoredFile(StoredFileRequest),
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
    StoredFile,
    Branch,
    Sign,
    Event,
}

impl EffectKind {
    /// Returns the name of the effect's span in a trace, given the recorded request.
    pub fn label(self, request: &Value) -> String {
        let text = |key: &str| tenon_graph::text_of(&request[key]);
        match self {
            Self::Http => format!("{} {}", text("method"), text("url")),
            Self::Kv => kv::label(request),
            Self::Ask => format!("ask {}", request["prompt"]),
            Self::Event => format!("wait for {} with the key {}", request["name"], request["key"]),
            Self::Sleep => format!("wait {} ms", request["milliseconds"]),
            Self::Tool => format!("tool {}", text("name")),
            Self::Branch => format!("host.branch {}", text("handle")),
            Self::Sign => format!("host.sign {}", text("connection")),
            Self::Prompt => "host.model".to_owned(),
            Self::Model => "model".to_owned(),
            Self::Approval => "approval".to_owned(),
            Self::Mcp => format!("mcp {} {}", text("server"), request["tool"].as_str().unwrap_or("(list)")),
            Self::Search => format!("search {} {}", text("base"), request["query"]),
            Self::Thread => format!("thread.{}", if request["recall"].is_null() { "keep" } else { "recall" }),
            Self::File => format!("file.{} {}", text("action"), request["path"]),
            Self::StoredFile => stored_files::label(request),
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
    pub(crate) sign: Vec<String>,
}

impl Grant {
    /// What the grant allows, without the headers, queries and paths that it adds to requests.
    pub fn outline(&self) -> Value {
        // Every field is named, so that the compiler reports a new field that is not shown.
        let Self { http, model, tools, state, dirs, sign } = self;
        let http: Value = http.iter().map(http::outline).collect();
        json!({ "http": http, "dirs": dirs, "model": model, "tools": tools, "state": state, "sign": sign })
    }
}

/// A definition's `needs`. Asking grants nothing, and cannot name a secret's value.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    http: Vec<UrlOrTable<Destination>>,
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sign: Vec<String>,
}

impl Needs {
    /// Every field is named, so that the compiler reports a new field that is not listed.
    pub(crate) fn iter(&self) -> impl Iterator<Item = NeedItem> {
        let Self { http, model, tools, state, credentials, dirs, sign } = self;
        (http.iter().map(|it| it.0.clone().into_item()))
            .chain(model.then(model::need))
            .chain(tools.iter().cloned().map(tool::need))
            .chain(state.needs())
            .chain(dirs.iter().cloned().map(DirNeed::into_item))
            .chain(sign.iter().cloned().map(sign::need))
            .chain(credentials.iter().cloned().map(CredentialNeed::into_item))
    }
}
