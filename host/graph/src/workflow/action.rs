//! What each type of node does, read from its `data`.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;

use super::{KnowledgeSearch, ModelNode, NodeIndex, agents};
use crate::fields::Fields;
use crate::{Condition, Location, SharedValue, Template, ValueTemplate};

type DataReader = fn(&Fields) -> Action;

/// Each built-in node type that runs, with the function that reads its `data`.
const READERS: &[(&str, DataReader)] = &[
    ("start", |_| Action::Start),
    ("stop", |data| Action::Stop { reply: data.template("reply") }),
    ("condition", |data| Action::Condition(Condition::from_fields(data))),
    ("switch", |data| Action::Switch { cases: cases(data) }),
    ("set_state", |data| Action::SetState { key: data.target("key", "value"), source: source(data) }),
    ("loop", loop_node),
    ("delay", delay),
    ("fork", fork),
    ("join", |data| Action::Join { output_key: data.target("output_key", "parallel_results") }),
    ("each", |data| Action::Each(each(data))),
    ("run_workflow", |data| Action::RunWorkflow(run_workflow(data))),
    ("tool", tool),
    ("invoke", invoke),
    ("human", human),
    ("wait", wait),
    ("agent", |data| agents::model_node("agent", data)),
    ("llm", |data| agents::model_node("llm", data)),
    ("intent_classifier", |data| agents::model_node("intent_classifier", data)),
    ("rag", agents::rag_node),
    ("mcp", agents::mcp_node),
];

/// The names of the built-in node types. The last is `note`, which never runs.
pub const BUILT_IN_TYPES: &[&str] = &{
    let (mut names, mut index) = (["note"; READERS.len() + 1], 0);
    while index < READERS.len() {
        names[index] = READERS[index].0;
        index += 1;
    }
    names
};

const MAX_CONCURRENCY: u32 = 1024;

/// What a node does. `Custom` is a node whose type is a component.
#[derive(Debug)]
#[allow(missing_docs, reason = "the fields are those of docs/workflows.md")]
pub enum Action {
    Start,
    Stop { reply: Option<Template> },
    Condition(Condition),
    Switch { cases: Vec<(String, Condition)> },
    SetState { key: String, source: ValueSource },
    Loop { until: Condition, max_passes: u32, exit_at_limit: bool },
    Delay(Duration),
    Fork { join: NodeIndex },
    Join { output_key: String },
    Each(Each),
    RunWorkflow(RunWorkflow),
    Tool { tool: Reference, parameters: ValueTemplate, output_key: String, shape: ResultShape },
    Invoke { hook: Reference, output_key: String },
    Human { prompt: Template, output_key: String, needs_approver: bool },
    Wait { event: Template, key: Template, output_key: String },
    Custom { data: ValueTemplate },
    Model(Box<ModelNode>),
    Rag { search: KnowledgeSearch, query: Option<Template>, output_key: String },
}

/// What a `tool` or an `mcp` node writes.
#[derive(Debug)]
pub enum ResultShape {
    /// The result alone.
    Bare,
    /// `{name, result}`.
    Named,
    /// `{server, name, result}`.
    Server(String),
}

/// The name of another definition.
#[derive(Clone, Debug)]
pub struct Reference {
    /// A name or an alias, as written. It is empty if it was reported as missing.
    pub name: String,
    /// The JSON pointer to the name in its file.
    pub pointer: String,
}

/// Where a `set_state` node gets its value.
#[derive(Debug)]
pub enum ValueSource {
    /// The value at a path.
    Copy(String),
    /// The key's current value, followed by a line with the value at a path.
    Append(String),
    /// Rendered text.
    Text(Template),
    /// A value as written.
    Fixed(SharedValue),
}

/// The settings of an `each` node.
#[derive(Debug)]
pub struct Each {
    /// The path of the list.
    pub items: String,
    /// The state key that holds a branch's element.
    pub item_key: String,
    /// The state key that holds a branch's index.
    pub index_key: String,
    /// How many branches run at once.
    pub concurrency: usize,
    /// The state key for the results.
    pub output_key: String,
    /// The state key for the failures.
    pub errors_key: String,
    /// Whether one element's failure fails the node.
    pub fail_on_error: bool,
}

/// The settings of a `run_workflow` node.
#[derive(Clone, Debug)]
pub struct RunWorkflow {
    /// The child workflow.
    pub workflow: Reference,
    /// The child's `input`, or `None` to pass on the parent's.
    pub message: Option<Template>,
    /// The child's initial state.
    pub state_map: Vec<(String, ValueTemplate)>,
    /// The state key for the child's output.
    pub output_key: String,
    /// Whether the output is the child's state even if it has a `reply`.
    pub output_state: bool,
}

impl Reference {
    pub(crate) fn at(name: impl Into<String>, location: &Location) -> Self {
        Self { name: name.into(), pointer: location.pointer.clone() }
    }
}

impl Action {
    pub(super) fn read(kind: &str, is_built_in: bool, data: &Fields) -> Self {
        let Some((_, read)) = READERS.iter().find(|(name, _)| is_built_in && *name == kind) else {
            return Self::Custom { data: ValueTemplate::parse(&data.rest().into()) };
        };
        let action = read(data);
        data.ignore(&["label", "title", "description"]);
        data.finish();
        action
    }

    /// The state key for a tool's result, if the node calls a tool.
    pub fn tool_output_key(&self) -> Option<&String> {
        if let Self::Tool { output_key, .. } = self { Some(output_key) } else { None }
    }

    /// Whether the node can wait for a person or an event, and no handle of its own can be named `timeout`.
    pub(super) fn has_timeout_handle(&self) -> bool {
        match self {
            Self::Human { .. } | Self::Wait { .. } | Self::Tool { .. } | Self::Invoke { .. } => true,
            Self::Model(model) => model.intents.is_empty(),
            _ => false,
        }
    }

    /// The node's handles besides `error`, or `None` if its author or its custom type defines them.
    pub(super) fn handles(&self) -> Option<Vec<&str>> {
        Some(match self {
            Self::Fork { .. } | Self::Custom { .. } => return None,
            Self::Stop { .. } => vec![],
            Self::Condition(_) => vec!["true", "false"],
            Self::Switch { cases } => cases.iter().map(|(id, _)| id.as_str()).chain(["default"]).collect(),
            Self::Loop { .. } => vec!["continue", "exit"],
            Self::Each(_) => vec!["item", "default"],
            Self::Model(model) if !model.intents.is_empty() => {
                model.intents.iter().map(|intent| intent.id.as_str()).collect()
            }
            _ => vec!["default"],
        })
    }
}

pub(super) fn reference(data: &Fields, keys: &[&'static str], help: &str) -> Reference {
    data.ignore(keys);
    let key = keys.iter().copied().find(|key| data.name(key).is_some()).unwrap_or(keys[0]);
    Reference::at(data.required(key, help).unwrap_or_default(), &data.location.child(key))
}

fn source(data: &Fields) -> ValueSource {
    match (data.path("from_key"), data.path("append_from_key"), data.get("value")) {
        (Some(path), ..) => ValueSource::Copy(path),
        (None, Some(path), _) => ValueSource::Append(path),
        (None, None, Some(Value::String(text))) => ValueSource::Text(Template::parse(text)),
        (None, None, value) => {
            let value = value.cloned().unwrap_or_default();
            if !ValueTemplate::parse(&value).is_fixed() {
                let message = "a list or an object is stored as written, placeholders included";
                data.location
                    .child("value")
                    .warn(message, "set each member by its path, as in `key: lead.name`");
            }
            ValueSource::Fixed(value.into())
        }
    }
}

fn cases(data: &Fields) -> Vec<(String, Condition)> {
    let listed = data.objects("cases");
    if listed.is_empty() {
        data.location.error("a `switch` needs at least one case", "add `cases`, each an `id` and a rule");
    }
    let conditions = listed.iter().map(|case| {
        case.ignore(&["id", "label"]);
        let condition = Condition::from_fields(case);
        case.finish();
        condition
    });
    handle_ids(&listed).into_iter().zip(conditions).collect()
}

/// Reads the ids of cases or intents, each of which becomes a handle.
pub(super) fn handle_ids(listed: &[Fields]) -> Vec<String> {
    let mut taken = HashSet::from(["default".to_owned(), "error".to_owned()]);
    let read = |item: &Fields| {
        let id = item.required("id", "give it the name of the handle to leave by").unwrap_or_default();
        if !id.is_empty() && !taken.insert(id.clone()) {
            item.error("id", format!("the handle `{id}` is already taken"), "choose another id");
        }
        id
    };
    listed.iter().map(read).collect()
}

fn loop_node(data: &Fields) -> Action {
    let rule = Condition::from_fields(data);
    let has_rule = ["state_key", "operator", "rules"].iter().any(|key| data.get(key).is_some());
    let exit_at_limit = data.choice("on_limit", &[("fail", false), ("exit", true)]);
    if !has_rule && !exit_at_limit {
        // Studio's default rule applies.
        data.location.warn(
            "this loop has no rule, so it exits at once if the run has a message",
            "add a rule, or `on_limit: exit` to make `max_steps` passes",
        );
    }
    let until = if !has_rule && exit_at_limit { Condition::never() } else { rule };
    Action::Loop { until, max_passes: data.count("max_steps").unwrap_or(10), exit_at_limit }
}

fn delay(data: &Fields) -> Action {
    // Studio's editor shows `delay`, although its engine reads `seconds`.
    let second = Duration::from_secs(1);
    let (seconds, shown) = (data.duration("seconds", second), data.duration("delay", second));
    Action::Delay(seconds.or(shown).unwrap_or(second))
}

fn fork(data: &Fields) -> Action {
    data.ignore(&["branches", "join"]);
    // The join is known once the edges are read.
    Action::Fork { join: 0 }
}

fn invoke(data: &Fields) -> Action {
    Action::Invoke {
        hook: reference(data, &["hook_class"], "name a tool that `invoke_hooks` lists in tenon.toml"),
        output_key: data.target("output_key", "invoke_result"),
    }
}

fn human(data: &Fields) -> Action {
    Action::Human {
        prompt: data.template("prompt").unwrap_or_else(|| Template::parse("Please provide your input.")),
        output_key: data.target("output_key", "human_response"),
        needs_approver: data.choice("scope", &[("run", false), ("approve", true)]),
    }
}

fn wait(data: &Fields) -> Action {
    let template = |name, help| Template::parse(&data.required(name, help).unwrap_or_default());
    Action::Wait {
        event: template("event", "name the event to wait for, as in `event: paid`"),
        key: template("key", "say what the event is about, as in `key: \"{{order.id}}\"`"),
        output_key: data.target("output_key", "event"),
    }
}

fn each(data: &Fields) -> Each {
    data.required("items", "give the state path of a list");
    let concurrency = data.count("concurrency").unwrap_or(8);
    if concurrency > MAX_CONCURRENCY {
        data.error("concurrency", "this is too many at once", format!("use at most {MAX_CONCURRENCY}"));
    }
    Each {
        items: data.path("items").unwrap_or_default(),
        item_key: data.target("item_key", "item"),
        index_key: data.target("index_key", "index"),
        concurrency: concurrency as usize,
        output_key: data.target("output_key", "results"),
        errors_key: data.target("errors_key", "errors"),
        fail_on_error: data.choice("on_error", &[("continue", false), ("fail", true)]),
    }
}

fn run_workflow(data: &Fields) -> RunWorkflow {
    let read_entry = |entry: &Fields| {
        entry.required("key", "name the key of the child's state");
        let value = match entry.get("value") {
            // As in Studio, only a string is a template here.
            Some(text @ Value::String(_)) => ValueTemplate::parse(text),
            other => ValueTemplate::fixed(other.cloned().unwrap_or_default()),
        };
        entry.finish();
        (entry.target("key", "key"), value)
    };
    RunWorkflow {
        workflow: reference(data, &["workflow_ref", "workflow_id"], "name the workflow to run"),
        message: data.template("message"),
        state_map: data.objects("state_map").iter().map(read_entry).collect(),
        output_key: data.target("output_key", "child_output"),
        output_state: data.choice("output_mode", &[("reply", false), ("state", true)]),
    }
}

fn tool(data: &Fields) -> Action {
    data.ignore(&["config", "parameters_json"]);
    Action::Tool {
        tool: reference(data, &["tool_ref", "tool_class"], "name the tool to call"),
        parameters: parameters(data),
        output_key: data.target("output_key", "tool_result"),
        shape: if data.name("tool_ref").is_some() { ResultShape::Named } else { ResultShape::Bare },
    }
}

/// Reads an object of arguments, or one placeholder that gives the whole object.
pub(super) fn parameters(data: &Fields) -> ValueTemplate {
    match data.get("parameters") {
        Some(whole @ Value::String(text)) if Template::parse(text).single_path().is_some() => {
            ValueTemplate::parse(whole)
        }
        _ => ValueTemplate::parse_parameters(data.object("parameters").entries()),
    }
}
