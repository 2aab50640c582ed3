//! The tools of one turn: what the model is offered, and the running of what it asks for.

use std::sync::Arc;

use futures_util::future::join_all;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};
use tenon_base::{Fault, FaultKind, fault, lock, message};
use tenon_graph::{ApprovalRule, FileEntry, State, ToolChoice, ValueTemplate, suggest, text_of};
use tenon_journal::{EffectClass, EventKind, Payload, PendingTool, raw_json};
use tenon_link::{Agent, LinkedTool, Offer, ToolBody};
use tenon_model::{Message, ToolCall, ToolDeclaration};

use super::budget;
use super::file_arguments::{ConversationFiles, ask_for_names};
use crate::call::Call;
use crate::tools::{Gate, ToolRequest};
use crate::{CallContext, Stop};

const MAX_CALLS_A_ROUND: usize = 128;
/// The model still sees the entries of any further files.
const MAX_FILES_A_RESULT: usize = 100;
const MAX_WEBHOOK_BYTES: usize = 8000;

pub(super) struct Toolbox<'a> {
    agent: &'a Agent,
    state: &'a State,
    /// The tools by the name that the model sees, each with its fixed arguments.
    tools: IndexMap<String, (Arc<LinkedTool>, Map<String, Value>)>,
    /// What its tools run within.
    call_context: Arc<CallContext>,
    pub was_rejected: bool,
    /// Whether the files that tools return are part of the run's result.
    pub publishes_files: bool,
}

/// A call that can be made, or what the model is told instead.
type Planned = Result<(Arc<LinkedTool>, Value), String>;

impl<'a> Toolbox<'a> {
    pub async fn open(call: &Arc<Call>, agent: &'a Agent, state: &'a State) -> Result<Self, Stop> {
        let mut call_context = call.call_context.clone();
        if let Some(ApprovalRule::Named(names)) = &agent.settings.approval {
            Arc::make_mut(&mut call_context).gated.extend(names.iter().map(|name| name.name.clone()));
        }
        let mut toolbox = Self {
            agent,
            state,
            tools: IndexMap::new(),
            call_context,
            was_rejected: false,
            publishes_files: false,
        };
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
        // The first tool with a name keeps it, and an untrusted tool must not get the calls meant for another.
        offered.sort_by_key(|(tool, _)| tool.has_untrusted_name());
        for (tool, fixed) in offered {
            toolbox.add(call, tool, fixed)?;
        }
        let is_offered = |name: &&String| {
            toolbox.tools.contains_key(*name) || toolbox.tools.values().any(|(tool, _)| tool.is_named(name))
        };
        if let Some(stray) = agent.unconfirmed_approvals.iter().find(|name| !is_offered(name)) {
            let message =
                message!("there is no tool `{stray}` to approve"; "{}", suggest(stray, toolbox.tools.keys()));
            return Err(fault!(Config, message).into());
        }
        Ok(toolbox)
    }

    fn add(
        &mut self,
        call: &Call,
        tool: Arc<LinkedTool>,
        template: Option<&ValueTemplate>,
    ) -> Result<(), Fault> {
        let rendered = template
            .map(|template| call.visit().read(self.state, call, |scope| template.render(scope)))
            .transpose()?;
        let mut fixed = rendered.and_then(|rendered| rendered.as_object().cloned()).unwrap_or_default();
        // An argument whose value is missing is still not the model's to choose.
        for (key, _) in template.and_then(ValueTemplate::fields).unwrap_or_default() {
            fixed.entry(key).or_insert(Value::Null);
        }
        if self.tools.values().all(|(other, other_fixed)| other.name != tool.name || *other_fixed != fixed) {
            let names = [tool.spec.name.clone()]
                .into_iter()
                .chain((2..).map(|number| format!("{}_{number}", tool.spec.name)));
            let name = names.into_iter().find(|name| !self.tools.contains_key(name)).unwrap_or_default();
            self.tools.insert(name, (tool, fixed));
        }
        Ok(())
    }

    pub fn declarations(&self) -> Vec<ToolDeclaration> {
        let declare = |(name, (tool, fixed)): (&String, &(Arc<LinkedTool>, Map<String, Value>))| {
            let source = tool.spec.input_schema.source();
            let mut input_schema =
                if source.is_object() { source.clone() } else { json!({ "type": "object" }) };
            if let Some(Value::Object(properties)) = input_schema.get_mut("properties") {
                properties.retain(|key, _| !fixed.contains_key(key));
            }
            if let Some(Value::Array(required)) = input_schema.get_mut("required") {
                required.retain(|key| !fixed.contains_key(&*text_of(key)));
            }
            ask_for_names(&mut input_schema);
            ToolDeclaration { name: name.clone(), description: tool.spec.description.clone(), input_schema }
        };
        self.tools.iter().map(declare).collect()
    }

    /// The agent's `tool_choice`, with a tool under the name that the model sees. Only now are the
    /// tools of MCP servers known.
    pub fn choice(&self) -> Result<ToolChoice, Fault> {
        let wrong = |message: String| Err(fault!(Config, message));
        match self.agent.settings.tool_choice.as_ref().map_or(&ToolChoice::Auto, |choice| &choice.value) {
            ToolChoice::Tool(name) if !self.tools.contains_key(name) => {
                let meant: Vec<_> = self.tools.iter().filter(|(_, (tool, _))| tool.is_named(name)).collect();
                match meant[..] {
                    [(name, _)] => Ok(ToolChoice::Tool(name.clone())),
                    _ => wrong(format!(
                        "`tool_choice` is `{name}`, which is not one tool of this agent; {}",
                        suggest(name, self.tools.keys())
                    )),
                }
            }
            ToolChoice::Required if self.tools.is_empty() => wrong(
                "`tool_choice` requires a tool, and this agent has none; bind one in `tools`".to_owned(),
            ),
            choice => Ok(choice.clone()),
        }
    }

    /// Returns one result for each call, in order. No call runs before every approval is decided.
    pub async fn run(
        &mut self,
        call: &Arc<Call>,
        calls: &mut [ToolCall],
        files: &ConversationFiles<'_>,
    ) -> Result<Vec<Message>, Stop> {
        if calls.len() > MAX_CALLS_A_ROUND {
            let message = format!("the model asked for more than {MAX_CALLS_A_ROUND} tool calls at once");
            return Err(fault!(Model, message).into());
        }
        let mut plans: Vec<Planned> = calls.iter().map(|asked| self.plan(asked, files)).collect();
        let mut gates = vec![Gate::NotRequired; calls.len()];
        let feedback = self.decide(call, calls, &mut plans, &mut gates)?;
        let planned = calls.iter().zip(plans).zip(gates);
        let running = planned.map(|((asked, plan), gate)| self.run_one(call, asked, plan, gate));
        let mut results = Vec::new();
        if self.agent.settings.parallel_tool_calls == Some(true) {
            results = join_all(running.collect::<Vec<_>>()).await.into_iter().collect::<Result<_, _>>()?;
        } else {
            for running in running.collect::<Vec<_>>() {
                results.push(running.await?);
            }
        }
        if let (Some(Message::Tool { text, .. }), Some(feedback)) = (results.last_mut(), feedback) {
            *text += &format!("\n\nThe person who approved this says: {feedback}");
        }
        Ok(results)
    }

    fn plan(&self, asked: &ToolCall, files: &ConversationFiles) -> Planned {
        let (tool, fixed) = self.tools.get(&asked.name).ok_or_else(|| {
            format!("Error: there is no tool `{}`; {}", asked.name, suggest(&asked.name, self.tools.keys()))
        })?;
        // Some models encode the whole object twice.
        let inner = serde_json::from_str::<String>(&asked.arguments).ok();
        let mut written: Map<String, Value> =
            tenon_graph::parse_json(inner.as_ref().unwrap_or(&asked.arguments)).map_err(|cause| {
                format!("Error: the arguments are not a JSON object: {cause}. Call the tool again.")
            })?;
        // The fixed arguments may decide which of the schema's alternatives the others follow.
        written.extend(fixed.clone());
        let (schema, mut arguments) = (&tool.spec.input_schema, Value::Object(written));
        schema.repair(&mut arguments);
        files.admit_keys_in(&asked.arguments);
        files.resolve(schema.source(), &mut arguments)?;
        if let Value::Object(arguments) = &mut arguments {
            // A model sets only what it was offered, unless the schema says that there may be more.
            arguments.retain(|key, _| !schema.is_unknown_field(key));
            arguments.extend(fixed.clone());
            // A fixed argument whose value is missing must not clear a field.
            let required = schema.source()["required"].as_array().map_or(&[][..], Vec::as_slice);
            arguments.retain(|key, value| {
                !(value.is_null() && fixed.contains_key(key)) || required.iter().any(|name| name == key)
            });
        }
        tool.admit(&mut arguments).map_err(|fault| format!("Error: {fault}"))?;
        Ok((tool.clone(), arguments))
    }

    /// Changes the plans as a person decides, and returns what they said if they approved all.
    fn decide(
        &mut self,
        call: &Arc<Call>,
        calls: &mut [ToolCall],
        plans: &mut [Planned],
        gates: &mut [Gate],
    ) -> Result<Option<String>, Stop> {
        let needs_all = matches!(self.agent.settings.approval, Some(ApprovalRule::All));
        let (mut gated, mut schemas) = (Vec::new(), Vec::new());
        for (index, (asked, plan)) in calls.iter().zip(&*plans).enumerate() {
            let Ok((tool, arguments)) = plan else { continue };
            if needs_all
                || self.call_context.gated.contains(&asked.name)
                || call.is_gated(tool, &self.call_context)
            {
                gates[index] = Gate::Required;
                schemas.push(&tool.spec.input_schema);
                gated.push((
                    index,
                    PendingTool {
                        name: asked.name.clone(),
                        arguments: arguments.clone(),
                        call_id: asked.id.clone(),
                    },
                ));
            }
        }
        // A round that was journaled without an approval cannot gain one, so each call then asks separately.
        if gated.is_empty() || call.class_of_next_effect().is_some_and(|class| class != EffectClass::Approval)
        {
            return Ok(None);
        }
        let (indices, pending): (Vec<_>, Vec<_>) = gated.into_iter().unzip();
        let mut decision = call.approve(&pending, &schemas)?;
        self.was_rejected = false;
        for index in indices {
            let (asked, plan) = (&mut calls[index], &mut plans[index]);
            if !decision.approves(&asked.id) {
                self.was_rejected = true;
                let reason = decision
                    .feedback
                    .as_ref()
                    .map(|feedback| format!(" They say: {feedback}"))
                    .unwrap_or_default();
                *plan = Err(format!(
                    "TOOL NOT EXECUTED. A person rejected this call; do not try it again.{reason}"
                ));
            } else if let (Some(approved), Ok((_, arguments))) = (decision.arguments.remove(&asked.id), plan)
            {
                gates[index] = Gate::Approved;
                if approved != *arguments {
                    asked.arguments = self.as_shown(&asked.name, &approved, arguments).to_string();
                    *arguments = approved;
                }
            }
        }
        Ok(decision.feedback.filter(|_| !self.was_rejected))
    }

    /// Edited arguments as the model sees them, which is without the fixed ones that were left alone.
    fn as_shown(&self, name: &str, edited: &Value, original: &Value) -> Value {
        let (mut shown, (_, fixed)) = (edited.clone(), &self.tools[name]);
        if let Value::Object(shown) = &mut shown {
            shown.retain(|key, value| !fixed.contains_key(key) || original.get(key) != Some(value));
        }
        shown
    }

    async fn run_one(
        &self,
        call: &Arc<Call>,
        asked: &ToolCall,
        plan: Planned,
        gate: Gate,
    ) -> Result<Message, Stop> {
        let (visit, name, call_id) = (call.visit(), &asked.name, &asked.id);
        let node_id = &visit.node().id;
        let (was_begun, was_finished) = call.has_next_effect();
        if !was_begun {
            let as_written = || {
                serde_json::from_str::<Value>(&asked.arguments)
                    .unwrap_or_else(|_| asked.arguments.as_str().into())
            };
            visit.emit(|| {
                let inputs =
                    plan.as_ref().map_or_else(|_| raw_json(&as_written()), |(_, input)| raw_json(input));
                EventKind::ToolCall {
                    node_id: node_id.into(),
                    name: name.into(),
                    call_id: call_id.into(),
                    inputs,
                }
            });
        }
        let budget = self.agent.settings.memory.budget_tool_results.filter(|_| plan.is_ok());
        let is_webhook = plan.as_ref().is_ok_and(|(tool, _)| matches!(tool.body, ToolBody::Webhook(..)));
        let (result, is_error) = match plan {
            // It is journaled as a call all the same, so that the trace shows it.
            Err(refusal) => {
                let refused = Err(fault!(InvalidInput, refusal.as_str()));
                let request =
                    ToolRequest { input: asked.arguments.as_str().into(), state: State::default(), gate };
                let _ = call.nested_tool(name, refused, request, self.call_context.clone()).await?;
                (refusal.into(), true)
            }
            Ok((tool, input)) => {
                let request = ToolRequest { input, state: self.state.clone(), gate };
                let outcome = call.nested_tool(name, Ok(tool), request, self.call_context.clone()).await?;
                // The model cannot correct these failures, and might not mention them.
                if let Err(Fault { kind: FaultKind::Config | FaultKind::Denied, message }) = &outcome {
                    visit.warn(format!("the tool `{name}` could not be used: {message}"))?;
                }
                outcome.map_or_else(
                    |fault| (format!("Error: {fault}").into(), true),
                    |reply| (reply.into_value(), false),
                )
            }
        };
        let result = Arc::<Value>::new(result);
        if !was_finished {
            visit.emit(|| EventKind::ToolResult {
                node_id: node_id.into(),
                name: name.into(),
                call_id: call_id.into(),
                result: Payload::Shared(result.clone()),
                is_error,
            });
        }
        let mut text = result.as_str().map_or_else(|| result.to_string(), str::to_owned);
        if is_webhook && text.len() > MAX_WEBHOOK_BYTES {
            text = format!("{}…", &text[..text.floor_char_boundary(MAX_WEBHOOK_BYTES)]);
        }
        let text = budget::tool_result(call, name, text, budget);
        let mut files = IndexSet::<FileEntry>::new();
        if !lock(&visit.run.files).is_empty() {
            files.extend(
                FileEntry::all_in(&result).into_iter().filter(|file| visit.run.has_file(&file.storage_key)),
            );
        }
        files.iter().filter(|_| self.publishes_files).for_each(|file| visit.run.add_agent_file(file));
        let attachments = files.into_iter().take(MAX_FILES_A_RESULT).map(Into::into).collect();
        Ok(Message::Tool { call_id: asked.id.clone(), name: name.clone(), text, is_error, attachments })
    }
}
