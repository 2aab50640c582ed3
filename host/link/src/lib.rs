//! The linker, which turns a project's files into a program: a workflow and everything that it can reach,
//! checked and compiled.

#![allow(missing_docs, reason = "most of these items are public only to the crates above")]

mod agent_tool;
mod bundled;
mod catalog;
mod check;
mod code_mode;
pub mod component;
pub mod config;
mod connections;
mod descriptions;
mod exposure;
mod http_tool;
mod kind;
mod knowledge;
mod linker;
mod misplaced;
pub mod mocks;
mod models;
mod named_bundles;
mod pin;
mod redact;
mod refresh;
pub mod state_view;
mod submissions;
mod targets;
mod triggers;
mod workspace;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tenon_base::{Fault, Owner, Problem, QualifiedName, fault, refused};
use tenon_graph::{SharedMap, SharedValue, is_reserved};

pub use self::agent_tool::{AgentTool, Audience};
pub use self::bundled::{Bundled, BundledBase, Contents};
pub use self::catalog::{Catalog, has_definition_extension, read_text};
pub use self::code_mode::CodeMode;
pub use self::http_tool::{ApiOperation, HttpTool, charset_of, downloaded_file_name, webhook_request};
pub use self::kind::{Kind, Submittable, is_project};
pub use self::knowledge::OpenKnowledgeBase;
pub use self::linker::Linker;
pub use self::models::ModelUse;
pub use self::named_bundles::NamedBundle;
pub use self::pin::{Pin, PinnedApis, Provenance, Wasm};
pub use self::redact::{check_restored, without_keys, without_secrets};
pub use self::refresh::{SEALED_VAULT, VAULT_SCOPE};
pub use self::submissions::{COMPONENTS, CONNECTIONS, GRANTS, Snapshot, SubmissionStore, SubmittedFile};
pub use self::targets::{Agent, LinkedTool, NodeType, Offer, Target, ToolBody};
pub use self::workspace::{Isolation, OWN_FOLDER, Workspace, unwritable};

pub struct Program {
    /// The name that its runs are listed under.
    pub name: String,
    pub main: Arc<LinkedWorkflow>,
    /// Every workflow that a run can reach, by file.
    pub workflows: HashMap<String, Arc<LinkedWorkflow>>,
    /// The tools that guests may call, by the name in the grant.
    pub granted_tools: HashMap<QualifiedName, Arc<LinkedTool>>,
    pub pin: Pin,
    pub warnings: Vec<Problem>,
    /// The keys and knowledge bases that the program needs, that are never pinned, and that this machine lacks.
    pub missing: Vec<String>,
    /// What the program's submitted definitions take of their author's quota.
    pub memory: tenon_quota::DefinitionMemory,
}

impl Program {
    /// Refuses to run a program that lacks something here, since another server may have everything.
    pub fn check_nothing_missing(&self) -> tenon_base::Result<()> {
        let Some(missing) = self.missing.first() else { return Ok(()) };
        Err(refused!(Conflict,
            "this server lacks {missing}, so the run is left to one that has it";
            "if none has, resume or cancel the run"
        ))
    }
}

/// A workflow whose references are resolved.
pub struct LinkedWorkflow {
    pub graph: tenon_graph::Graph,
    pub owner: Owner,
    /// What each node refers to, in the order of the nodes.
    pub targets: Vec<Target>,
}

impl LinkedWorkflow {
    /// Checks a caller's initial state, which holds the message at `input`, and fills in its defaults.
    pub fn admit(&self, mut state: SharedMap) -> Result<SharedMap, Fault> {
        let invalid = |message| fault!(InvalidInput, message);
        if let Some(key) = state.keys().find(|key| is_reserved(key)) {
            return Err(invalid(format!(
                "the state may not set `{key}`; keys that begin with `__` are the engine's own"
            )));
        }
        state.values().try_for_each(|value| value.check_depth(1))?;
        // A schema that does not describe `input` need not allow that key.
        let schema = &self.graph.input_schema;
        let is_described = schema.source().pointer("/properties/input").is_some();
        let message = if is_described { None } else { state.shift_remove("input") };
        if !schema.checks_nothing() {
            let mut value = state.into_iter().map(|(key, value)| (key, value.into_value())).collect();
            schema.validate(&mut value, format_args!("the initial state of `{}`", self.graph.name))?;
            let Value::Object(checked) = value else { unreachable!("defaults only add to an object") };
            state = SharedValue::share_all(checked);
        }
        state.extend(message.map(|message| ("input".to_owned(), message)));
        Ok(state)
    }
}
