//! A workflow as typed nodes and the edges between them.

mod action;
mod agents;
mod read;
mod shape;
mod slips;

use std::time::Duration;

pub use self::action::{Action, BUILT_IN_TYPES, Each, Reference, ResultShape, RunWorkflow, ValueSource};
pub use self::agents::{Intent, KnowledgeSearch, ModelNode, ToolExposure};
use crate::{NodeSpec, Report, Schema, ToolSpec, suggest};

/// A node's place in [`Workflow::nodes`].
pub type NodeIndex = usize;

/// A graph. It is fit to run only if reading it reported no error.
#[derive(Debug)]
pub struct Workflow {
    /// The stem of its file.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// What its initial state must be.
    pub input_schema: Schema,
    /// Its nodes in file order, without notes.
    pub nodes: Vec<Node>,
    /// The node that `start` leads to.
    pub first: Option<NodeIndex>,
}

/// One step of a workflow.
#[derive(Debug)]
pub struct Node {
    /// Unique in its workflow.
    pub id: String,
    /// The name of its type.
    pub kind: String,
    /// What its author calls it.
    pub title: Option<String>,
    /// What it does.
    pub action: Action,
    /// How often it is tried.
    pub retry: Retry,
    /// The time limit of one attempt.
    pub timeout: Option<Duration>,
    /// Whether its change is cached.
    pub checkpoint: Option<Checkpoint>,
    /// Where a failure is written before the `error` handle is taken.
    pub error_key: String,
    /// How it looks to a model, if it is in tool mode.
    pub exposure: Option<ToolExposure>,
    /// Whether it only serves agents as a tool, and control never reaches it.
    pub is_only_a_tool: bool,
    /// Where it stands in its file.
    pub pointer: String,
    /// At most how often the templates and rules in its data read the state.
    pub reads: usize,
    edges: Vec<Edge>,
}

/// How often a node is tried.
#[derive(Clone, Copy, Debug)]
pub struct Retry {
    /// The first attempt included.
    pub max_attempts: u32,
    /// The wait before the second attempt. It doubles for each later one.
    pub backoff: Duration,
}

/// The caching of a node's change.
#[derive(Clone, Copy, Debug)]
pub struct Checkpoint {
    /// How long the change may be reused; `None` for as long as the run lasts.
    pub lifetime: Option<Duration>,
}

#[derive(Debug)]
struct Edge {
    handle: String,
    target: NodeIndex,
    pointer: String,
}

impl Workflow {
    /// Reads any of Studio's envelopes, and reports all that is wrong within the file itself.
    pub fn read(name: &str, report: &Report) -> Self {
        read::workflow(name, report)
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

    /// Whether any edge leaves it, `error` aside.
    pub fn has_successor(&self) -> bool {
        self.edges.iter().any(|edge| edge.handle != "error")
    }

    /// The branches of a fork: each one's id and first node.
    pub fn branches(&self) -> impl Iterator<Item = (&str, NodeIndex)> {
        let branches = self.edges.iter().filter(|edge| !matches!(edge.handle.as_str(), "default" | "error"));
        branches.map(|edge| (edge.handle.as_str(), edge.target))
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
            let spot = report.at(&self.pointer).child("data").child("parameters");
            spec.input_schema.check_fields(parameters, &tool.name, &spot);
        }
    }

    fn check_handles(&self, handles: &[impl AsRef<str>], report: &Report) {
        let handles: Vec<&str> = handles.iter().map(AsRef::as_ref).collect();
        let is_stray = |edge: &&Edge| {
            let is_optional = edge.handle == "error" || (edge.handle == "rejected" && self.kind == "agent");
            !is_optional && !handles.contains(&edge.handle.as_str())
        };
        let strays: Vec<_> = self.edges.iter().filter(is_stray).collect();
        for Edge { handle, pointer, .. } in &strays {
            let help = match handles.is_empty() {
                true => "remove the edge".to_owned(),
                false => suggest(handle, handles.iter().chain(&["error"])),
            };
            report.at(pointer).error(format!("the node `{}` has no handle `{handle}`", self.id), help);
        }
        // The last node of an `each` branch leads nowhere by design.
        if strays.is_empty() && handles.len() > 1 && self.has_successor() {
            let falls_back = matches!(self.action, Action::Switch { .. }) && self.next("default").is_some();
            for handle in handles.iter().filter(|handle| !falls_back && self.next(handle).is_none()) {
                let what = format!("the handle `{handle}` of `{}`", self.id);
                report.at(&self.pointer).warn_of_dead_end(what, "add an edge for it");
            }
        }
    }
}
