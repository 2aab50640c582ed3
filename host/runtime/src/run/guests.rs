//! Running tools and custom nodes.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};
use tenon_access::Halt;
use tenon_graph::{Fault, FaultKind, State, Write, suggest};
use tenon_sandbox::Entry;

use super::Stop;
use super::branches::run_child;
use super::call::{Call, GuestHost};
use super::nodes::Work;
use super::state_view::{Access, StateView, Writes};
use super::step::Change;
use crate::link::{Component, NodeType, Tool, ToolBody};

/// Which node wrote each key that a plugin chose for itself.
const CHOSEN_KEYS: &str = "__plugin_outputs";

impl Call {
    /// `state` is all that the caller may read; the tool may be granted less.
    pub(super) fn run_tool<'a>(
        self: &'a Arc<Self>,
        tool: &'a Tool,
        mut input: Value,
        state: State,
    ) -> BoxFuture<'a, Result<Value, Stop>> {
        Box::pin(async move {
            tool.admit(&mut input)?;
            match &tool.body {
                ToolBody::Guest(component) => {
                    let view = StateView::new(&state, Writes::Nothing);
                    let host = GuestHost::new(self, component, &tool.name, view, tool.spec.idempotent);
                    let json = host.run(Entry::Tool(&tool.spec.name), &input).await;
                    Ok(parse_result(component, &tool.name, json)?)
                }
                ToolBody::Workflow(file) => {
                    let state =
                        run_child(&self.attempt, self.path(), file, workflow_input(input)?, self.depth)
                            .await?;
                    Ok(state.get("reply").map_or_else(|| state.to_map().into(), |reply| reply.into_owned()))
                }
            }
        })
    }
}

impl Tool {
    pub(super) fn admit(&self, input: &mut Value) -> Result<(), Fault> {
        tenon_graph::check_depth(input, 0)?;
        self.spec.input_schema.admit(input, format_args!("the input of `{}`", self.name))
    }
}

/// A tool's result as a value, or its failure with its name on it.
pub(super) fn parse_result(
    component: &Component,
    name: &str,
    json: Result<String, Halt>,
) -> Result<Value, Halt> {
    let parse = |json: String| {
        let not_json = |cause| Fault::new(FaultKind::GuestError, format!("its result is not JSON: {cause}"));
        let value = serde_json::from_str(&json).map_err(not_json)?;
        Ok(tenon_graph::check_depth(&value, 0).map(|()| value)?)
    };
    json.and_then(parse).map_err(|halt| attribute(component, name, halt))
}

fn attribute(component: &Component, name: &str, halt: Halt) -> Halt {
    match halt {
        Halt::Failed(fault) => component.attribute(name, fault).into(),
        Halt::Suspended => Halt::Suspended,
    }
}

fn workflow_input(input: Value) -> Result<Map<String, Value>, Fault> {
    let mut state = match input {
        Value::Object(state) => state,
        Value::String(_) => Map::from_iter([("input".to_owned(), input)]),
        _ => {
            return Err(Fault::new(
                FaultKind::InvalidInput,
                "a workflow takes a message, or an object for its state",
            ));
        }
    };
    state.entry("input").or_insert("".into());
    Ok(state)
}

pub(super) async fn invoke(work: &Work<'_>, hook: &Tool, reference: &str) -> Result<Value, Stop> {
    let run = &work.attempt.visit.run;
    let config = run.project.config.recent();
    if run.comparison().is_none() && !config.allows_hook(&hook.name, reference) {
        let message = format!(
            "`{}` may not be invoked; to allow it, list it in `invoke_hooks` in tenon.toml",
            hook.name
        );
        return Err(Fault::new(FaultKind::Denied, message).into());
    }
    let input = match &hook.body {
        ToolBody::Guest(component) if config.grant(&component.name).limits_state() => {
            Access { component, grant: config.grant(&component.name) }.readable(work.state).to_map()
        }
        _ => work.state.to_map(),
    };
    work.call().run_tool(hook, input.into(), work.state.clone()).await
}

pub(super) async fn run_node(work: &Work<'_>, node_type: &NodeType, mut data: Value) -> Result<Change, Stop> {
    let NodeType { name, spec, component } = node_type;
    let node_id = &work.attempt.visit.node().id;
    let is_key_the_authors = data.get("output_key").is_some();
    spec.config_schema.admit(&mut data, format_args!("the data of `{node_id}`"))?;

    // A plugin names its own default key, and must not thereby reach one that is in use.
    let mut output_key = data.get("output_key").and_then(Value::as_str).map(str::to_owned);
    let claim = output_key.as_ref().filter(|_| component.is_plugin() && !is_key_the_authors).map(|key| {
        let top = key.split('.').next().unwrap_or(key);
        let claim = format!("{CHOSEN_KEYS}.{top}");
        let is_free =
            work.state.get(top).is_none() || work.state.get(&claim).is_some_and(|holder| *holder == **name);
        is_free.then(|| Write::new(claim, name.as_str()))
    });
    output_key.take_if(|_| matches!(claim, Some(None)));

    let host = GuestHost::new(
        work.call(),
        component,
        name,
        StateView::new(work.state, Writes::Node { output_key }),
        spec.idempotent,
    );
    let handle =
        host.run(Entry::Node(&spec.name), &data).await.map_err(|halt| attribute(component, name, halt))?;
    if !spec.handles.contains(&handle) {
        let shown: String = handle.chars().take(80).collect();
        let message = format!(
            "`{name}` returned `{shown}`, which is not one of its `handles`; {}",
            suggest(&shown, &spec.handles)
        );
        return Err(Fault::new(FaultKind::GuestError, message).into());
    }
    let mut writes = host.view.take_writes();
    writes.extend(claim.flatten().filter(|_| !writes.is_empty()));
    Ok(Change { handle: handle.into(), writes })
}
