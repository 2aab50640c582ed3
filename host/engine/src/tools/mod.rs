//! Calling a tool of any kind, through the one approval gate.

mod approval;
mod mcp;
mod report;
mod search;
mod webhook;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tenon_access::{EffectResult, Halt};
use tenon_base::{Fault, lock};
use tenon_graph::{State, text_of};
use tenon_journal::{EffectClass, EffectKind, Progress};
use tenon_link::state_view::{StateView, Writes};
use tenon_link::{LinkedTool, ToolBody};
use tenon_sandbox::EntryPoint;

pub(super) use self::approval::Callee;
pub(super) use self::search::{CHUNK_SEPARATOR, context_of};
use super::call::{Call, GuestHost, PendingEffect};
use super::children::{child_input, child_output, run_child};
use super::guests::{parse_result, run_node};
use super::{CallContext, Stop};

pub(super) struct ToolRequest {
    pub input: Value,
    /// The state that the caller may read. The tool may be granted less.
    pub state: State,
    pub gate: Gate,
}

/// What the caller knows about the approval of a tool call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gate {
    /// The call must find out whether it needs approval.
    Unchecked,
    /// The call needs approval, and has none yet.
    Required,
    /// The call needs no approval.
    NotRequired,
    /// A person has approved the call.
    Approved,
}

impl Call {
    /// Calls a tool in a nested call. `tool` is a fault if the caller may not call the tool.
    pub(super) fn nested_tool(
        self: &Arc<Self>,
        name: &str,
        tool: Result<Arc<LinkedTool>, Fault>,
        request: ToolRequest,
        call_context: Arc<CallContext>,
    ) -> impl Future<Output = Result<EffectResult, Halt>> + use<> {
        let begun = self.begin_tool(name, tool.as_deref().ok(), &request.input);
        async move {
            match tool {
                // A denial is recorded as it is, so that it keeps the grant that it names.
                Err(fault) if fault.kind == tenon_base::FaultKind::Denied => {
                    begun?.nested(async { Ok(Err(fault)) }).await
                }
                tool => {
                    Self::nested(
                        begun,
                        call_context,
                        |call| async move { call.run_tool(&tool?, request).await },
                    )
                    .await
                }
            }
        }
    }

    pub(super) fn begin_tool(
        self: &Arc<Self>,
        name: &str,
        tool: Option<&LinkedTool>,
        input: &Value,
    ) -> Result<PendingEffect, Halt> {
        let class = match tool.map(|tool| &tool.body) {
            Some(ToolBody::Workflow(_) | ToolBody::WorkflowNode(..)) => EffectClass::Workflow,
            _ => EffectClass::Nested,
        };
        self.begin(EffectKind::Tool, class, &json!({ "name": name, "input": input }))
    }

    pub(super) fn run_tool<'a>(
        self: &'a Arc<Self>,
        tool: &'a Arc<LinkedTool>,
        request: ToolRequest,
    ) -> BoxFuture<'a, Result<Value, Stop>> {
        let ToolRequest { mut input, state, gate } = request;
        Box::pin(async move {
            let run = &self.visit().run;
            let mut waiting = run.is_direct_call.then(|| lock(&run.waiting_guest).take()).flatten();
            tool.admit(&mut input)?;
            if gate == Gate::Required || (gate == Gate::Unchecked && self.is_gated(tool, &self.call_context))
            {
                // The settings have changed since the guest began, and a person may now edit its input.
                waiting = None;
                self.approve_one(&tool.name, &tool.spec.input_schema, &mut input)?;
                tool.admit(&mut input)?;
            } else if gate != Gate::Approved {
                self.unapproved.get_or_init(|| Callee::Tool(tool.clone()));
            }
            if let Some(mocked) = run.mocks().and_then(|mocks| mocks.tool(&self.place, tool, &input)) {
                return Ok(mocked?);
            }
            let result = match &tool.body {
                ToolBody::Guest(component) => {
                    let view = StateView::new(&state, Writes::Nothing);
                    let host = GuestHost::new(self, component, &tool.name, view, tool.spec.idempotent);
                    let json = match waiting {
                        Some(guest) => {
                            host.hand(&input);
                            guest.continue_in(self, host.clone()).await
                        }
                        None => host.run(EntryPoint::Tool(&tool.spec.name), &input).await,
                    };
                    let result = parse_result(component, &tool.name, json)?;
                    host.check_passed(&result).map(|()| result)?
                }
                // This future is boxed, so that it does not enlarge the future of a guest's call.
                _ => Box::pin(self.run_host_tool(tool, input, state)).await?,
            };
            // The tool has had its effects, so failing the call would only hide them.
            if let Some(schema) = &tool.spec.output_schema
                && let Err(mismatch) =
                    schema.validate(&mut result.clone(), format_args!("the result of `{}`", tool.name))
            {
                self.visit().warn(mismatch.to_string())?;
            }
            Ok(result)
        })
    }

    async fn run_host_tool(
        self: &Arc<Self>,
        tool: &LinkedTool,
        input: Value,
        state: State,
    ) -> Result<Value, Stop> {
        let message = text_of(&input["input"]).into_owned();
        let call_context = || self.enclose(self.call_context.clone());
        Ok(match &tool.body {
            ToolBody::Guest(_) => unreachable!("`run_tool` runs guests"),
            ToolBody::Toolkit(member) => member.call(&input, &|| self.now())?,
            ToolBody::Webhook(webhook, _) => self.webhook(tool, webhook, &input).await?,
            ToolBody::Mcp(server) => self.mcp_call(server, &tool.spec.name, input).await?,
            ToolBody::Search { base, top_k, threshold } => {
                let hits = self.search(base, &text_of(&input["query"]), *top_k, *threshold).await?;
                if hits.is_empty() {
                    "Nothing in the knowledge base matches this query.".into()
                } else {
                    context_of(&hits).into()
                }
            }
            ToolBody::Specialist(agent) => self.run_agent_as_tool(agent, &message, &state).await?,
            ToolBody::OfAgent(agent, own) => {
                Box::pin(self.run_tool_of_agent(agent, *own, input, &state)).await?
            }
            ToolBody::Workflow(file) => {
                let mut input = input.as_object().cloned().unwrap_or_default();
                input.entry("input").or_insert("".into());
                let state = run_child(&self.attempt, &call_context(), self.path(), file, input).await?;
                state.get("reply").map_or_else(|| state.to_map().into(), |reply| reply.into_owned())
            }
            ToolBody::WorkflowNode(settings, file) => {
                let mut input = state.to_map();
                input.extend(self.visit().read(&state, &**self, |scope| child_input(settings, scope))?);
                input.extend((!message.trim().is_empty()).then(|| ("input".to_owned(), message.into())));
                child_output(
                    settings,
                    &run_child(&self.attempt, &call_context(), self.path(), file, input).await?,
                )
                .into()
            }
            ToolBody::Node(node_type, data) => {
                let mut all = input.as_object().cloned().unwrap_or_default();
                if let Value::Object(given) =
                    self.visit().read(&state, &**self, |scope| data.render(scope))?
                {
                    all.extend(given);
                }
                let change = run_node(self, &state, node_type, all.into()).await?;
                // The node's writes go to the model, and not into the workflow's state.
                let mut written = Progress::new(state.branch());
                written.apply(&change.writes)?;
                if node_type.spec.handles.len() > 1 {
                    json!({ "handle": change.handle, "result": written.result() })
                } else {
                    written.result()
                }
            }
        })
    }
}
