//! Runs custom nodes and hooks, and parses what guests return.

use std::sync::Arc;

use serde_json::Value;
use tenon_access::Halt;
use tenon_base::fault;
use tenon_graph::{State, Write, suggest};
use tenon_journal::CHOSEN_KEYS;
use tenon_link::component::Component;
use tenon_link::state_view::{Access, StateView, Writes};
use tenon_link::{NodeType, ToolBody};
use tenon_sandbox::EntryPoint;

use super::Stop;
use super::call::{Call, GuestHost};
use super::nodes::NodeContext;
use super::step::NodeOutput;

/// Parses a tool's result, or adds the tool's name to its failure.
pub(super) fn parse_result(
    component: &Component,
    name: &str,
    json: Result<String, Halt>,
) -> Result<Value, Halt> {
    parse_json(json).map_err(|halt| attribute(component, name, halt))
}

pub(super) fn parse_json(json: Result<String, Halt>) -> Result<Value, Halt> {
    Ok(tenon_graph::parse_guest_value(&json?, |cause| fault!(GuestError, "its result is not JSON: {cause}"))?)
}

fn attribute(component: &Component, name: &str, halt: Halt) -> Halt {
    match halt {
        Halt::Failed(fault) => component.attribute(name, fault).into(),
        Halt::Suspended => Halt::Suspended,
    }
}

pub(super) async fn invoke(work: &NodeContext<'_>, reference: &str) -> Result<Value, Stop> {
    let (run, hook) = (&work.attempt.visit.run, work.tool());
    let config = run.environment.config.recent();
    // A bundle has only its own state to hand to a hook, so it needs no permission.
    if run.mode.applies_current_policy()
        && run.bundle().is_none()
        && !config.allows_hook(hook.grantee(), reference)
    {
        return Err(fault!(Denied,
            "`{}` may not be invoked", hook.name; "to allow it, list it in `invoke_hooks` in tenon.toml"
        )
        .into());
    }
    let input = match &hook.body {
        ToolBody::Guest(component) if config.grant(&component.name).limits_state() => {
            Access { component, grant: config.grant(&component.name) }.readable(work.state).to_map()
        }
        _ => work.state.to_map(),
    };
    work.run_tool(input.into()).await
}

pub(super) async fn run_node(
    call: &Arc<Call>,
    state: &State,
    node_type: &NodeType,
    mut data: Value,
) -> Result<NodeOutput, Stop> {
    let NodeType { name, spec, component } = node_type;
    let node_id = &call.visit().node().id;
    let is_key_the_authors = data.get("output_key").is_some();
    spec.config_schema.validate(&mut data, format_args!("the data of `{node_id}`"))?;

    // A plugin chooses its default output key, so it gets that key only if nothing else uses the key.
    let mut output_key = data.get("output_key").and_then(Value::as_str).map(str::to_owned);
    let claim = output_key.as_ref().filter(|_| component.is_plugin() && !is_key_the_authors).map(|key| {
        let top = key.split('.').next().unwrap_or(key);
        let claim = format!("{CHOSEN_KEYS}.{top}");
        let is_free = state.get(top).is_none() || state.get(&claim).is_some_and(|holder| *holder == **name);
        is_free.then(|| Write::new(claim, name.as_str()))
    });
    output_key.take_if(|_| matches!(claim, Some(None)));

    let view = StateView::new(state, Writes::Node { output_key });
    let host = GuestHost::new(call, component, name, view, spec.idempotent);
    let returned = host.run(EntryPoint::Node(&spec.name), &data).await;
    let handle = returned.map_err(|halt| attribute(component, name, halt))?;
    call.cancel_open_branches().await;
    if !spec.handles.contains(&handle) {
        let shown: String = handle.chars().take(80).collect();
        return Err(fault!(GuestError,
            "`{name}` returned `{shown}`, which is not one of its `handles`";
            "{}", suggest(&shown, &spec.handles)
        )
        .into());
    }
    let mut writes = host.view.take_writes();
    writes.extend(claim.flatten().filter(|_| !writes.is_empty()));
    Ok(NodeOutput { handle: handle.into(), writes })
}
