//! An agent's tools as one turn or one program has them: listed, named, and with their fixed arguments.

use std::sync::Arc;

use futures_util::FutureExt;
use serde_json::Value;
use tenon_base::{Fault, fault, message};
use tenon_graph::{ApprovalRule, State, ValueTemplate, suggest};
use tenon_link::{Agent, AgentTool, LinkedTool, Offer};
use tenon_toolbox::{BoundTool, ToolSet};

use crate::call::{Call, CodeRequest};
use crate::{CallContext, Stop};

pub(crate) struct OpenTools {
    pub set: ToolSet,
    /// The state that the tools may read.
    pub state: State,
    /// What the tools run within.
    pub call_context: Arc<CallContext>,
    gates_all: bool,
}

impl OpenTools {
    pub async fn open(call: &Arc<Call>, agent: &Agent, state: &State) -> Result<Arc<Self>, Stop> {
        let mut call_context = call.call_context.clone();
        if let Some(ApprovalRule::Named(names)) = &agent.settings.approval {
            Arc::make_mut(&mut call_context).gated.extend(names.iter().map(|name| name.name.clone()));
        }
        let mut offered = Vec::new();
        for offer in &agent.offers {
            match offer {
                Offer::Tool(tool, fixed) => offered.push((tool.clone(), fixed.as_ref())),
                Offer::Server(server, binding) => {
                    let tools = call.mcp_tools(server, binding).await?;
                    binding
                        .check_fixed(tools.iter().map(|tool| &tool.spec))
                        .map_err(|(message, help)| fault!(Config, "{message}"; "{help}"))?;
                    offered.extend(tools.into_iter().map(|tool| (Arc::new(tool), binding.fixed.as_ref())));
                }
            }
        }
        let bound = offered.into_iter().map(|(tool, fixed)| bind(call, state, tool, fixed));
        let language = agent.code_mode.as_ref().map(|code_mode| code_mode.settings.language);
        let set = ToolSet::new(bound.collect::<Result<_, _>>()?, language);
        let is_offered =
            |name: &&String| set.iter().any(|(own, bound)| own == *name || bound.tool.is_named(name));
        if let Some(stray) = agent.unconfirmed_approvals.iter().find(|name| !is_offered(name)) {
            let message =
                message!("there is no tool `{stray}` to approve"; "{}", suggest(stray, set.names()));
            return Err(fault!(Config, message).into());
        }
        let gates_all = matches!(agent.settings.approval, Some(ApprovalRule::All));
        Ok(Arc::new(Self { set, state: state.clone(), call_context, gates_all }))
    }

    /// Whether a call of the tool that the model knows as `name` needs approval.
    pub fn is_gated(&self, call: &Call, name: &str, tool: &LinkedTool) -> bool {
        self.gates_all
            || self.call_context.gated.iter().any(|gated| gated == name)
            || call.is_gated(tool, &self.call_context)
    }

    /// Runs `run_code` or `find_tools` in `call`, which is that tool's own.
    pub async fn run_own(
        self: &Arc<Self>,
        call: &Arc<Call>,
        own: AgentTool,
        request: CodeRequest<'_>,
    ) -> Result<Value, Stop> {
        match own {
            AgentTool::FindTools => Ok(call.visit().run.memory.compute(|| self.set.search(&request.input))),
            AgentTool::RunCode => call.run_code(self.clone(), request).boxed().await,
        }
    }
}

fn bind(
    call: &Call,
    state: &State,
    tool: Arc<LinkedTool>,
    template: Option<&ValueTemplate>,
) -> Result<BoundTool, Fault> {
    let rendered = template
        .map(|template| call.visit().read(state, call, |scope| template.render(scope)))
        .transpose()?;
    let mut fixed = rendered.and_then(|rendered| rendered.as_object().cloned()).unwrap_or_default();
    // An argument whose value is missing is still not the model's to choose.
    for (key, _) in template.and_then(ValueTemplate::fields).unwrap_or_default() {
        fixed.entry(key).or_insert(Value::Null);
    }
    Ok(BoundTool { tool, fixed })
}
