//! What each type of node does, read from its `data`.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{KnowledgeSearch, ModelNode, NodeIndex, agents};
use crate::fields::Fields;
use crate::{Condition, Template, ValueTemplate};

type Reader = fn(&Fields) -> Action;

/// Each built-in node type that is a step, and how its `data` is read.
const READERS: &[(&str, Reader)] = &[
    ("start", |_| Action::Start),
    ("stop", |data| Action::Stop { reply: data.template("reply") }),
    ("condition", |data| Action::Condition(Condition::from_fields(data))),
    ("switch", |data| Action::Switch { cases: cases(data) }),
    ("set_state", |data| Action::SetState { key: data.target("key", "value"), source: source(data) }),
    ("loop", repetition),
    ("delay", delay),
    ("fork", fork),
    ("join", |data| Action::Join { output_key: data.target("output_key", "parallel_results") }),
    ("each", |data| Action::Each(each(data))),
    ("run_workflow", |data| Action::RunWorkflow(run_workflow(data))),
    ("tool", tool),
    ("invoke", invoke),
    ("human", human),
    ("agent", |data| agents::model_node("agent", data)),
    ("llm", |data| agents::model_node("llm", data)),
    ("intent_classifier", |data| agents::model_node("intent_classifier", data)),
    ("rag", agents::rag_node),
    ("mcp", agents::mcp_node),
];

/// The node types that need no definition: the steps, and then `note`, which never runs.
pub const BUILT_IN_TYPES: &[&str] = &{
    let (mut names, mut index) = (["note"; READERS.len() + 1], 0);
    while index < READERS.len() {
        names[index] = READERS[index].0;
        index += 1;
    }
    names
};

const MAX_CONCURRENCY: u32 = 1024;

/// What a node does.
#[derive(Debug)]
#[allow(missing_docs, reason = "the fields are those of docs/workflows.md")]
pub enum Action {
    Start,
    Stop {
        reply: Option<Template>,
    },
    Condition(Condition),
    Switch {
        cases: Vec<(String, Condition)>,
    },
    SetState {
        key: String,
        source: ValueSource,
    },
    Loop {
        until: Condition,
        max_passes: u32,
        exit_at_limit: bool,
    },
    Delay(Duration),
    Fork {
        join: NodeIndex,
    },
    Join {
        output_key: String,
    },
    Each(Each),
    RunWorkflow(RunWorkflow),
    Tool {
        tool: Reference,
        parameters: ValueTemplate,
        output_key: String,
        shape: ResultShape,
    },
    Invoke {
        hook: Reference,
        output_key: String,
    },
    Human {
        prompt: Template,
        output_key: String,
    },
    /// A node whose type is a component.
    Custom {
        data: ValueTemplate,
    },
    Model(Box<ModelNode>),
    Rag {
        search: KnowledgeSearch,
        query: Option<Template>,
        output_key: String,
    },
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
    /// A name or an alias, as written; empty if it was reported as missing.
    pub name: String,
    /// Where it stands in the file.
    pub pointer: String,
}

/// Where a `set_state` node gets its value.
#[derive(Debug)]
pub enum ValueSource {
    /// The value at a path.
    Copy(String),
    /// What the key holds, then a line with the value at a path.
    Append(String),
    /// Rendered text.
    Text(Template),
    /// A value as written.
    Fixed(Arc<Value>),
}

/// The settings of an `each` node.
#[derive(Debug)]
pub struct Each {
    /// The path of the list.
    pub items: String,
    /// Where a branch finds its element.
    pub item_key: String,
    /// Where a branch finds its position.
    pub index_key: String,
    /// How many branches run at once.
    pub concurrency: usize,
    /// Where the results go.
    pub output_key: String,
    /// Where the failures go.
    pub errors_key: String,
    /// Whether one element's failure fails the node.
    pub fail_on_error: bool,
}

/// The settings of a `run_workflow` node.
#[derive(Clone, Debug)]
pub struct RunWorkflow {
    /// The child.
    pub workflow: Reference,
    /// The child's `input`; `None` passes the parent's on.
    pub message: Option<Template>,
    /// The child's initial state.
    pub state_map: Vec<(String, ValueTemplate)>,
    /// Where the child's output goes.
    pub output_key: String,
    /// Whether the output is the child's state even if it has a `reply`.
    pub output_state: bool,
}

impl Action {
    pub(super) fn read(kind: &str, data: &Fields) -> Self {
        let Some((_, read)) = READERS.iter().find(|(name, _)| *name == kind) else {
            return Self::Custom { data: ValueTemplate::parse(&data.rest().into()) };
        };
        let action = read(data);
        data.ignore(&["label", "title", "description"]);
        data.finish();
        action
    }

    /// Where the node writes a tool's result.
    pub fn tool_output_key(&self) -> Option<&String> {
        if let Self::Tool { output_key, .. } = self { Some(output_key) } else { None }
    }

    /// The ways out besides `error`; `None` if they are the author's or the node type's to choose.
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
    Reference { name: data.required(key, help).unwrap_or_default(), pointer: data.spot.child(key).pointer }
}

/// A field that names a place to read, which people also write as a placeholder.
fn path(data: &Fields, key: &'static str) -> Option<String> {
    data.name(key).map(|path| Template::parse(&path).single_path().unwrap_or(&path).to_owned())
}

fn source(data: &Fields) -> ValueSource {
    match (path(data, "from_key"), path(data, "append_from_key"), data.get("value")) {
        (Some(path), ..) => ValueSource::Copy(path),
        (None, Some(path), _) => ValueSource::Append(path),
        (None, None, Some(Value::String(text))) => ValueSource::Text(Template::parse(text)),
        (None, None, value) => {
            let value = value.cloned().unwrap_or_default();
            if !ValueTemplate::parse(&value).is_fixed() {
                let message = "a list or an object is stored as written, placeholders included";
                data.spot.child("value").warn(message, "set each member by its path, as in `key: lead.name`");
            }
            ValueSource::Fixed(Arc::new(value))
        }
    }
}

fn cases(data: &Fields) -> Vec<(String, Condition)> {
    let listed = data.objects("cases");
    if listed.is_empty() {
        data.spot.error("a `switch` needs at least one case", "add `cases`, each an `id` and a rule");
    }
    let conditions = listed.iter().map(|case| {
        case.ignore(&["id", "label"]);
        let condition = Condition::from_fields(case);
        case.finish();
        condition
    });
    handle_ids(&listed).into_iter().zip(conditions).collect()
}

/// The ids of cases or intents, each of which becomes a handle.
pub(super) fn handle_ids(listed: &[Fields]) -> Vec<String> {
    let mut taken = HashSet::from(["default".to_owned(), "error".to_owned()]);
    let read = |item: &Fields| {
        let id = item.required("id", "give it the name of the handle to leave by").unwrap_or_default();
        if !id.is_empty() && !taken.insert(id.clone()) {
            item.spot.child("id").error(format!("the handle `{id}` is already taken"), "choose another id");
        }
        id
    };
    listed.iter().map(read).collect()
}

fn repetition(data: &Fields) -> Action {
    let rule = Condition::from_fields(data);
    let has_rule = ["state_key", "operator", "rules"].iter().any(|key| data.get(key).is_some());
    let exit_at_limit = data.choice("on_limit", &[("fail", false), ("exit", true)]);
    if !has_rule && !exit_at_limit {
        // Studio's default rule applies.
        data.spot.warn(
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
    }
}

fn each(data: &Fields) -> Each {
    data.required("items", "give the state path of a list");
    let concurrency = data.count("concurrency").unwrap_or(8);
    if concurrency > MAX_CONCURRENCY {
        data.spot
            .child("concurrency")
            .error("this is too many at once", format!("use at most {MAX_CONCURRENCY}"));
    }
    Each {
        items: path(data, "items").unwrap_or_default(),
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

/// An object of arguments, or one placeholder that stands for them all.
pub(super) fn parameters(data: &Fields) -> ValueTemplate {
    match data.get("parameters") {
        Some(whole @ Value::String(text)) if Template::parse(text).single_path().is_some() => {
            ValueTemplate::parse(whole)
        }
        _ => ValueTemplate::parse_parameters(data.object("parameters").entries()),
    }
}
