//! Reads a document into nodes and edges.

use std::collections::HashSet;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;

use super::agents::{self, BindingEdge, ToolExposure};
use super::{Action, Checkpoint, Edge, Graph, Node, NodeIndex, Retry, structure};
use crate::fields::Fields;
use crate::{BUILT_IN_TYPES, Location, NodeSpec, Report, suggest};

const MAX_TITLE_CHARS: usize = 80;
const MILLISECOND: Duration = Duration::from_millis(1);
const DEFAULT_BACKOFF: Duration = Duration::from_millis(200);
/// The fields that Studio's canvas saves for its own use.
const CANVAS_FIELDS: &[&str] = &[
    "position",
    "positionAbsolute",
    "width",
    "height",
    "measured",
    "selected",
    "dragging",
    "style",
    "label",
    "animated",
    "markerEnd",
];

pub(super) fn workflow(name: &str, report: &Report, has_own_wait: bool) -> Graph {
    let root = Fields::root(report);
    let meta = root.object("meta");
    let wrapped = root.get("graph").map(|_| root.object("graph"));
    let graph = wrapped.as_ref().unwrap_or(&root);
    let outer = [&root, graph, &meta];
    let with_schema = outer.iter().find(|fields| fields.get("input_schema").is_some());
    let mut workflow = Graph {
        name: name.to_owned(),
        former_names: root
            .list("renamed_from")
            .iter()
            .map(|name| crate::text_of(name).into_owned())
            .collect(),
        description: outer.iter().find_map(|fields| fields.name("description")).unwrap_or_default(),
        input_schema: with_schema.map(|fields| fields.schema("input_schema")).unwrap_or_default(),
        nodes: Vec::new(),
        first: None,
        has_broken_edges: false,
    };
    let is_node = |fields: &Fields| fields.get("type").is_none_or(|kind| kind != "note");
    let listed: Vec<_> = graph.objects("nodes").into_iter().filter(is_node).collect();
    let edges = graph.objects("edges");
    if listed.is_empty() && root.get("definition").is_some() {
        root.location.error("this is an agent, not a workflow", "move the file to agents/");
        return workflow;
    }
    root.list("aliases");
    root.ignore(&["name", "$schema"]);
    graph.ignore(&["version", "annotations", "viewport"]);
    root.finish();
    graph.finish();
    if listed.is_empty() {
        graph.location.error("this workflow has no nodes", "add `nodes`, with a `start` and a `stop`");
        return workflow;
    }

    let mut builder = GraphBuilder { has_own_wait, ..GraphBuilder::default() };
    listed.iter().for_each(|fields| builder.add_node(fields));
    listed.iter().enumerate().for_each(|(source, fields)| builder.add_next(source, fields));
    edges.iter().for_each(|edge| builder.add_edge(edge));
    listed.iter().enumerate().for_each(|(index, fields)| builder.pair_fork(index, fields));
    agents::bind(&mut builder.nodes, &builder.bindings);
    let bound = agents::bound(&builder.nodes);
    let steps: HashSet<_> =
        builder.nodes.iter().flat_map(|node| &node.edges).map(|edge| edge.target).collect();
    bound.difference(&steps).for_each(|index| builder.nodes[*index].is_only_a_tool = true);
    for node in &mut builder.nodes {
        node.may_branch = matches!(node.action, Action::Custom { .. });
    }
    (workflow.nodes, workflow.has_broken_edges) = (builder.nodes, builder.has_broken_edges);
    workflow.first =
        structure::check(&workflow.nodes, builder.has_broken_edges, &graph.location.child("nodes"), report);
    workflow
}

#[derive(Default)]
struct GraphBuilder<'a> {
    nodes: Vec<Node>,
    by_id: IndexMap<String, NodeIndex>,
    titles: HashSet<String>,
    wired: HashSet<(NodeIndex, String)>,
    bindings: Vec<BindingEdge<'a>>,
    has_own_wait: bool,
    has_broken_edges: bool,
}

impl<'a> GraphBuilder<'a> {
    fn add_node(&mut self, fields: &Fields) {
        let id = fields.required("id", "give each node a name of its own").unwrap_or_default();
        if *self.by_id.entry(id.clone()).or_insert(self.nodes.len()) != self.nodes.len() && !id.is_empty() {
            fields.error("id", format!("two nodes have the id `{id}`"), "rename one of them");
        }
        let kind =
            fields.required("type", "say what the node does, as in `type: set_state`").unwrap_or_default();
        let data = fields.object("data");
        let mut node = Node {
            title: self.title(fields),
            retry: Retry { max_attempts: 1, backoff: DEFAULT_BACKOFF },
            timeout: None,
            deadline: None,
            has_timeout_handle: false,
            checkpoint: None,
            error_key: String::new(),
            exposure: ToolExposure::of_node(&kind, &data),
            is_only_a_tool: false,
            may_branch: false,
            action: Action::Start,
            pointer: fields.location.pointer.clone(),
            reads: fields.get("data").map_or(0, count_reads),
            edges: Vec::new(),
            id,
            kind,
        };
        // A custom node's type decides which keys of `data` are settings: see `Node::apply_type`.
        let is_built_in =
            BUILT_IN_TYPES.contains(&node.kind.as_str()) && !(self.has_own_wait && node.kind == "wait");
        node.read_settings(fields, &data, is_built_in, |_| is_built_in);
        node.action = Action::read(&node.kind, is_built_in, &data);
        node.has_timeout_handle = node.action.has_timeout_handle();
        if is_built_in && node.deadline.is_some() && !node.has_timeout_handle {
            fields.location.error(
                format!("`approval_timeout_ms` has no effect on a node of the type `{}`", node.kind),
                "move it to the node that asks for the approval",
            );
        }
        super::foreign_syntax::report(&data);
        fields.ignore(&["next", "description"]);
        fields.ignore(CANVAS_FIELDS);
        for key in data.known_names().into_iter().filter(|key| fields.is_unread(key)) {
            fields.error(key, format!("`{key}` belongs in the node's `data`"), "move it there");
            fields.ignore(&[key]);
        }
        fields.finish();
        self.nodes.push(node);
    }

    fn title(&mut self, fields: &Fields) -> Option<String> {
        let title = fields.name("title")?;
        let location = fields.location.child("title");
        if title.chars().count() > MAX_TITLE_CHARS {
            location.error("this title is too long", format!("keep it to {MAX_TITLE_CHARS} characters"));
        } else if !self.titles.insert(title.to_lowercase()) {
            location.error(format!("two nodes have the title `{title}`"), "change one of them");
        }
        Some(title)
    }

    fn add_next(&mut self, source: NodeIndex, fields: &Fields) {
        let location = fields.location.child("next");
        let mut connect = |handle: &str, target: &Value, location: Location| {
            if let Some(target) = self.resolve(location.text_of(target).trim(), &location) {
                self.connect(source, handle, target, &location);
            }
        };
        match fields.get("next") {
            Some(Value::Object(handles)) => {
                handles.iter().for_each(|(handle, target)| connect(handle, target, location.child(handle)));
            }
            Some(Value::Array(_)) => {
                location.error("`next` cannot be a list", "write an id, or `{HANDLE: ID}`")
            }
            Some(target) => connect("default", target, location),
            None => {}
        }
    }

    fn add_edge(&mut self, edge: &Fields<'a>) {
        let [source, target] = ["source", "target"].map(|end| {
            let id = edge.required(end, "name a node");
            self.has_broken_edges |= id.is_none();
            self.resolve(&id?, &edge.location.child(end))
        });
        let handle = edge.name("sourceHandle").unwrap_or_else(|| "default".to_owned());
        let is_binding = edge.name("targetHandle").as_deref() == Some("tools") || handle == "toolset";
        edge.ignore(&["id", "type", "data"]);
        edge.ignore(CANVAS_FIELDS);
        edge.finish();
        match source.zip(target) {
            Some((source, target)) if is_binding => {
                self.bindings.push(BindingEdge { source, target, location: edge.location.clone() })
            }
            Some((source, target)) => {
                self.connect(source, &handle, target, &edge.location.child("sourceHandle"))
            }
            None => {}
        }
    }

    fn resolve(&mut self, id: &str, location: &Location) -> Option<NodeIndex> {
        let found = self.by_id.get(id).copied();
        if found.is_none() {
            self.has_broken_edges = true;
            if location.accepts_more_errors() {
                location.error(format!("there is no node `{id}`"), suggest(id, self.by_id.keys()));
            }
        }
        found
    }

    fn connect(&mut self, source: NodeIndex, handle: &str, target: NodeIndex, location: &Location) {
        if let Some(tool) = [source, target].into_iter().find(|end| self.nodes[*end].exposure.is_some()) {
            let message = format!("`{}` is in tool mode, so it is never a step", self.nodes[tool].id);
            location.error(message, "remove the edge, or turn `tool_mode` off");
        } else if !self.wired.insert((source, handle.to_owned())) {
            let message = format!("two edges leave `{}` by `{handle}`", self.nodes[source].id);
            location.error(message, "remove one; to do both, use a `fork` with a handle for each branch");
        } else {
            self.nodes[source].edges.push(Edge {
                handle: handle.to_owned(),
                target,
                pointer: location.pointer.clone(),
            });
        }
    }

    fn pair_fork(&mut self, index: NodeIndex, fields: &Fields) {
        if self.nodes[index].kind != "fork" {
            return;
        }
        let data = fields.object("data");
        if let (None, Some(id)) = (self.nodes[index].next("default"), data.name("join")) {
            let Some(join) = self.resolve(&id, &data.location.child("join")) else { return };
            self.connect(index, "default", join, &data.location.child("join"));
        }
        match self.nodes[index].next("default").filter(|join| self.nodes[*join].kind == "join") {
            Some(join) => self.nodes[index].action = Action::Fork { join },
            None => fields.location.error(
                format!("the fork `{}` has no join", self.nodes[index].id),
                "lead its `default` handle to a `join` node",
            ),
        }
    }
}

impl Node {
    /// Reads a custom node again, now that its type is known. A field that the type's schema declares belongs
    /// to the node's data, even if a common setting has the same name.
    pub fn apply_type(&mut self, spec: &NodeSpec, report: &Report) {
        let fields = Fields::of(report.document().value().pointer(&self.pointer), report.at(&self.pointer));
        let data = fields.object("data");
        data.ignore(&["tool_mode", "tool_exposure"]);
        self.read_settings(&fields, &data, false, |key| !spec.config_schema.declares(key));
        self.action = Action::read(&self.kind, false, &data);
        self.has_timeout_handle = !spec.handles.iter().any(|handle| handle == "timeout");
        self.check_against_type(spec, report);
    }

    /// Reads the settings common to all nodes. Each is beside `data` or, if `may_be_in_data`, inside it.
    fn read_settings(
        &mut self,
        fields: &Fields,
        data: &Fields,
        is_built_in: bool,
        may_be_in_data: impl Fn(&str) -> bool,
    ) {
        let holder = |key| {
            if may_be_in_data(key) && data.get(key).is_some() && fields.get(key).is_none() {
                data
            } else {
                fields
            }
        };
        self.retry = retry(holder("retry"));
        if matches!(self.kind.as_str(), "human" | "wait") && is_built_in {
            self.deadline = holder("timeout_ms").duration("timeout_ms", MILLISECOND);
        } else {
            self.timeout = holder("timeout_ms").count("timeout_ms").map(|limit| MILLISECOND * limit);
            self.deadline = holder("approval_timeout_ms").duration("approval_timeout_ms", MILLISECOND);
        }
        self.checkpoint = checkpoint(holder("checkpoint"));
        self.error_key = holder("error_key").target("error_key", "error");
    }
}

fn count_reads(data: &Value) -> usize {
    match data {
        Value::String(text) => text.matches("{{").count().max(1),
        Value::Array(list) => list.len() + list.iter().map(count_reads).sum::<usize>(),
        Value::Object(object) => object.values().map(count_reads).sum(),
        _ => 0,
    }
}

fn retry(holder: &Fields) -> Retry {
    let (max_attempts, backoff) = if holder.get("retry").is_some_and(Value::is_object) {
        let retry = holder.object("retry");
        let read = (retry.count("max_attempts").or(Some(3)), retry.duration("backoff_ms", MILLISECOND));
        retry.finish();
        read
    } else {
        let retries =
            if holder.get("retry").is_some_and(|count| count == 0) { None } else { holder.count("retry") };
        (retries.map(|retries| retries.saturating_add(1)), None)
    };
    Retry { max_attempts: max_attempts.unwrap_or(1), backoff: backoff.unwrap_or(DEFAULT_BACKOFF) }
}

fn checkpoint(holder: &Fields) -> Option<Checkpoint> {
    if !holder.get("checkpoint")?.is_object() {
        return holder.flag("checkpoint")?.then_some(Checkpoint { lifetime: None });
    }
    let checkpoint = holder.object("checkpoint");
    let lifetime = checkpoint.duration("ttl_ms", MILLISECOND);
    checkpoint.finish();
    Some(Checkpoint { lifetime })
}
