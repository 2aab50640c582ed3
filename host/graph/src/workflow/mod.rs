//! A workflow as typed nodes and the edges between them.

mod action;
mod agents;
mod foreign_syntax;
mod read;
mod structure;

use std::time::Duration;

pub use self::action::{Action, BUILT_IN_TYPES, Each, Reference, ResultShape, RunWorkflow, ValueSource};
pub use self::agents::{Intent, KnowledgeSearch, ModelNode, ToolExposure};
use crate::{NodeSpec, Report, Schema, ToolSpec, suggest};

/// A node's index in [`Graph::nodes`].
pub type NodeIndex = usize;

/// A workflow's graph. It may be run only if reading it reported no error.
#[derive(Debug)]
pub struct Graph {
    /// The workflow's file name, without the extension.
    pub name: String,
    /// The names that the workflow has had, oldest first.
    pub former_names: Vec<String>,
    /// What the workflow is for.
    pub description: String,
    /// The schema of the initial state.
    pub input_schema: Schema,
    /// The nodes in file order, without notes.
    pub nodes: Vec<Node>,
    /// The node that `start` leads to.
    pub first: Option<NodeIndex>,
    has_broken_edges: bool,
}

/// One step of a workflow.
#[derive(Debug)]
pub struct Node {
    /// The node's id, which is unique in its workflow.
    pub id: String,
    /// The name of the node's type.
    pub kind: String,
    /// The node's display name.
    pub title: Option<String>,
    /// What the node does.
    pub action: Action,
    /// The node's retry policy.
    pub retry: Retry,
    /// The time limit of one attempt.
    pub timeout: Option<Duration>,
    /// How long the node's question, wait or approval stays open: see [`Node::deadline`].
    deadline: Option<Duration>,
    /// Whether the handle `timeout` is taken when the node runs out of time, and has no other meaning.
    has_timeout_handle: bool,
    /// How the node's state writes are cached, if they are.
    pub checkpoint: Option<Checkpoint>,
    /// The state key that receives a failure before the `error` handle is taken.
    pub error_key: String,
    /// How the node looks to a model, if it is in tool mode.
    pub exposure: Option<ToolExposure>,
    /// Whether the node is only an agent's tool, and never a step.
    pub is_only_a_tool: bool,
    /// Whether this is a custom node whose handles may begin branches. It is assumed until the type is known.
    pub may_branch: bool,
    /// The JSON pointer to the node in its file.
    pub pointer: String,
    /// An upper bound on how often the node's templates and rules read the state.
    pub reads: usize,
    edges: Vec<Edge>,
}

/// How often a node is tried.
#[derive(Clone, Copy, Debug)]
pub struct Retry {
    /// The most attempts, including the first.
    pub max_attempts: u32,
    /// The wait before the second attempt. It doubles for each later one.
    pub backoff: Duration,
}

/// The caching of a node's state writes.
#[derive(Clone, Copy, Debug)]
pub struct Checkpoint {
    /// How long the writes may be reused, or `None` for the rest of the run.
    pub lifetime: Option<Duration>,
}

#[derive(Debug)]
struct Edge {
    handle: String,
    target: NodeIndex,
    pointer: String,
}

impl Graph {
    /// The workflow's first name, so that what is stored for it outlasts a rename.
    pub fn stored_name(&self) -> &str {
        self.former_names.first().unwrap_or(&self.name)
    }

    /// Reads a workflow in any of Studio's export formats, and reports the problems that need no other file.
    pub fn read(name: &str, report: &Report) -> Self {
        read::workflow(name, report, false)
    }

    /// Like [`Graph::read`], for a project that has a node type named `wait`. That name was free in earlier
    /// releases, so the project's type hides the built-in one.
    pub fn read_with_own_wait(name: &str, report: &Report) -> Self {
        read::workflow(name, report, true)
    }

    /// Reports endless cycles and dead ends. Call this after [`Node::apply_type`], since a branch may end
    /// anywhere or lead back to its node.
    pub fn check_paths(&self, report: &Report) {
        structure::check_cycles(&self.nodes, report);
        if !self.has_broken_edges {
            structure::check_dead_ends(&self.nodes, report);
        }
    }

    /// The node with this id.
    pub fn find(&self, id: &str) -> Option<NodeIndex> {
        self.nodes.iter().position(|node| node.id == id)
    }
}

impl Node {
    /// The node that a handle leads to.
    pub fn next(&self, handle: &str) -> Option<NodeIndex> {
        self.edges.iter().find(|edge| edge.handle == handle).map(|edge| edge.target)
    }

    /// Whether the node leaves by `timeout`, and does not fail, when it runs out of time.
    pub fn catches_timeout(&self) -> bool {
        self.has_timeout_handle && self.next("timeout").is_some()
    }

    /// How long the node's question, wait or approval stays open. `timeout_ms` has always limited an attempt's
    /// own work, so it limits an approval only where the `timeout` handle shows that this is meant.
    pub fn deadline(&self) -> Option<Duration> {
        self.deadline.or(self.timeout.filter(|_| self.catches_timeout()))
    }

    /// Whether the node has an outgoing edge other than `error`.
    pub fn has_successor(&self) -> bool {
        self.edges.iter().any(|edge| edge.handle != "error")
    }

    /// The branches of a fork: each one's id and first node.
    pub fn branches(&self) -> impl Iterator<Item = (&str, NodeIndex)> {
        let branches = self.edges.iter().filter(|edge| !matches!(edge.handle.as_str(), "default" | "error"));
        branches.map(|edge| (edge.handle.as_str(), edge.target))
    }

    /// Whether the edge may begin a branch that needs no join.
    fn may_branch_at(&self, edge: &Edge) -> bool {
        match edge.handle.as_str() {
            "default" | "error" => false,
            "timeout" if self.has_timeout_handle => false,
            handle => self.may_branch || (self.kind == "each" && handle == "item"),
        }
    }

    /// Reports where a custom node does not fit its type.
    fn check_against_type(&self, spec: &NodeSpec, report: &Report) {
        self.check_handles(&spec.handles, report);
        if self.exposure.is_some() && !spec.toolable {
            let help = "set `toolable: true` in its definition, or turn `tool_mode` off";
            report
                .at(&self.pointer)
                .child("data")
                .error(format!("`{}` cannot be used as a tool", self.kind), help);
        }
        // The model supplies what a tool's data lacks.
        if let (Action::Custom { data }, None) = (&self.action, &self.exposure) {
            spec.config_schema.check_fields(data, &self.kind, &report.at(&self.pointer).child("data"));
        }
    }

    /// Reports where a `tool` node's parameters do not fit its tool.
    pub fn check_against_tool(&self, spec: &ToolSpec, report: &Report) {
        if let Action::Tool { tool, parameters, .. } = &self.action {
            let location = report.at(&self.pointer).child("data").child("parameters");
            spec.input_schema.check_fields(parameters, &tool.name, &location);
        }
    }

    fn check_handles(&self, handles: &[impl AsRef<str>], report: &Report) {
        let handles: Vec<&str> = handles.iter().map(AsRef::as_ref).collect();
        let is_unknown = |edge: &&Edge| {
            let is_optional = edge.handle == "error"
                || (edge.handle == "rejected" && self.kind == "agent")
                || (edge.handle == "timeout" && self.has_timeout_handle);
            !is_optional && !handles.contains(&edge.handle.as_str())
        };
        let unknown: Vec<_> = self.edges.iter().filter(is_unknown).collect();
        for Edge { handle, pointer, .. } in &unknown {
            let help = match handles.is_empty() {
                true => "remove the edge".to_owned(),
                false => suggest(handle, handles.iter().chain(&["error"])),
            };
            report.at(pointer).error(format!("the node `{}` has no handle `{handle}`", self.id), help);
        }
        // The last node of an `each` branch leads nowhere by design.
        if unknown.is_empty() && handles.len() > 1 && self.has_successor() {
            let falls_back = matches!(self.action, Action::Switch { .. }) && self.next("default").is_some();
            for handle in handles.iter().filter(|handle| !falls_back && self.next(handle).is_none()) {
                let what = format!("the handle `{handle}` of `{}`", self.id);
                report.at(&self.pointer).warn_of_dead_end(what, "add an edge for it");
            }
        }
    }
}
