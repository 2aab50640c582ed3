//! The tools of one turn: what the model is offered, and the running of what it asks for.

use std::sync::Arc;

use futures_util::future::join_all;
use indexmap::IndexSet;
use serde_json::{Map, Value};
use tenon_base::{Fault, fault, lock};
use tenon_graph::{FileEntry, State, ToolChoice, suggest};
use tenon_journal::{Decision, EffectClass, Format, PendingTool, raw_json};
use tenon_link::{Agent, AgentTool, LinkedTool, ToolBody};
use tenon_model::{Message, ToolCall, ToolDeclaration};
use tenon_toolbox::Presentation;

use super::file_arguments::ConversationFiles;
use super::{OpenTools, budget};
use crate::Stop;
use crate::call::{Call, CodeRequest};
use crate::tools::{Gate, ToolRequest};

const MAX_CALLS_A_ROUND: usize = 128;
/// The model still sees the entries of any further files.
const MAX_FILES_A_RESULT: usize = 100;
const MAX_WEBHOOK_BYTES: usize = 8000;

pub(super) struct Toolbox<'a> {
    agent: &'a Agent,
    tools: Arc<OpenTools>,
    presentation: Presentation,
    pub was_rejected: bool,
    /// Whether the files that tools return are part of the run's result.
    pub publishes_files: bool,
}

enum Callable {
    Tool(Arc<LinkedTool>),
    /// One of the tools that Tenon adds, with the files that it may read.
    Own(AgentTool, Vec<FileEntry>),
}

/// A call that can be made, or what the model is told instead.
type PlannedCall = Result<(Callable, Value), String>;

/// How one of the model's calls ended.
struct Finished {
    message: Message,
    /// The result of `find_tools`.
    found: Option<Arc<Value>>,
    /// The last decision on a program's calls.
    decision: Option<Decision>,
}

impl<'a> Toolbox<'a> {
    pub async fn open(call: &Arc<Call>, agent: &'a Agent, state: &State) -> Result<Self, Stop> {
        let tools = OpenTools::open(call, agent, state).await?;
        // A run of format 1 must go on with the requests that it began with.
        let searches =
            agent.settings.find_tools.or((call.visit().run.start.format == Format::first()).then_some(false));
        let presentation = Presentation::new(agent, &tools.set, searches, call.call_context.thread.is_some());
        Ok(Self { agent, tools, presentation, was_rejected: false, publishes_files: false })
    }

    pub fn declarations(&self) -> Vec<ToolDeclaration> {
        self.presentation.declarations(&self.tools.set)
    }

    /// The agent's `tool_choice`, with a tool under the name that the model sees. Only now are the
    /// tools of MCP servers known.
    pub fn choice(&mut self) -> Result<ToolChoice, Fault> {
        let (set, wrong) = (&self.tools.set, |message: String| Err(fault!(Config, message)));
        let choice = match self
            .agent
            .settings
            .tool_choice
            .as_ref()
            .map_or(&ToolChoice::Auto, |choice| &choice.value)
        {
            choice @ ToolChoice::Tool(name) if self.presentation.own_tool(name).is_some() => {
                Ok(choice.clone())
            }
            ToolChoice::Tool(name) if self.agent.code_mode.is_some() => {
                wrong(format!("`tool_choice` is `{name}`, which only a program can call; write `run_code`"))
            }
            ToolChoice::Tool(name) if set.get(name).is_err() => {
                let meant: Vec<_> = set.iter().filter(|(_, bound)| bound.tool.is_named(name)).collect();
                match meant[..] {
                    [(name, _)] => Ok(ToolChoice::Tool(name.clone())),
                    _ => wrong(format!(
                        "`tool_choice` is `{name}`, which is not one tool of this agent; {}",
                        suggest(name, set.names())
                    )),
                }
            }
            ToolChoice::Required if set.iter().len() == 0 && self.agent.code_mode.is_none() => wrong(
                "`tool_choice` requires a tool, and this agent has none; bind one in `tools`".to_owned(),
            ),
            choice => Ok(choice.clone()),
        }?;
        self.presentation.add_chosen(&choice);
        Ok(choice)
    }

    /// Returns one result for each call, in order, and whether the model is now offered other tools. No call
    /// runs before every approval is decided.
    pub async fn run(
        &mut self,
        call: &Arc<Call>,
        calls: &mut [ToolCall],
        files: &ConversationFiles<'_>,
    ) -> Result<(Vec<Message>, bool), Stop> {
        if calls.len() > MAX_CALLS_A_ROUND {
            let message = format!("the model asked for more than {MAX_CALLS_A_ROUND} tool calls at once");
            return Err(fault!(Model, message).into());
        }
        let plan = |asked| self.plan(asked, files).map_err(|cause| format!("Error: {cause}"));
        let mut plans: Vec<PlannedCall> = calls.iter().map(plan).collect();
        let mut gates = vec![Gate::NotRequired; calls.len()];
        let mut feedback = self.decide(call, calls, &mut plans, &mut gates)?;
        let planned = calls.iter().zip(plans).zip(gates);
        let running = planned.map(|((asked, plan), gate)| self.run_one(call, asked, plan, gate));
        let mut finished = Vec::new();
        if self.agent.settings.parallel_tool_calls == Some(true) {
            finished = join_all(running.collect::<Vec<_>>()).await.into_iter().collect::<Result<_, _>>()?;
        } else {
            for running in running.collect::<Vec<_>>() {
                finished.push(running.await?);
            }
        }
        let (mut results, mut has_found) = (Vec::new(), false);
        for Finished { message, found, decision } in finished {
            has_found |= found.map(|found| self.presentation.add_found(&found)).is_some();
            if let Some(decision) = decision {
                self.was_rejected = decision.rejects_any();
                feedback = decision.feedback.filter(|_| !self.was_rejected);
            }
            results.push(message);
        }
        if let (Some(Message::Tool { text, .. }), Some(feedback)) = (results.last_mut(), feedback) {
            *text += &format!("\n\nThe person who approved this says: {feedback}");
        }
        Ok((results, has_found))
    }

    fn plan(&self, asked: &ToolCall, files: &ConversationFiles) -> PlannedCall {
        let written = || -> Result<Map<String, Value>, String> {
            // Some models encode the whole object twice.
            let inner = serde_json::from_str::<String>(&asked.arguments).ok();
            tenon_graph::parse_json(inner.as_ref().unwrap_or(&asked.arguments)).map_err(|cause| {
                format!("the arguments are not a JSON object: {cause}. Call the tool again.")
            })
        };
        if let Some(own) = self.presentation.own_tool(&asked.name) {
            let mut input = written()?.into();
            own.input_schema().repair(&mut input);
            own.input_schema().validate(&mut input, "the input").map_err(|fault| fault.to_string())?;
            let attachments = if own == AgentTool::RunCode { files.entries() } else { Vec::new() };
            return Ok((Callable::Own(own, attachments), input));
        } else if self.agent.code_mode.is_some() {
            return Err(format!(
                "`{:.200}` cannot be called directly; call `run_code` with a program",
                asked.name
            ));
        }
        let bound = self.tools.set.get(&asked.name)?;
        let input = bound.input_for(written()?, |arguments| {
            files.admit_keys_in(&asked.arguments);
            files.resolve(bound.tool.spec.input_schema.source(), arguments)
        })?;
        Ok((Callable::Tool(bound.tool.clone()), input))
    }

    /// Changes the plans as a person decides, and returns what they said if they approved all.
    fn decide(
        &mut self,
        call: &Arc<Call>,
        calls: &mut [ToolCall],
        plans: &mut [PlannedCall],
        gates: &mut [Gate],
    ) -> Result<Option<String>, Stop> {
        let (mut gated, mut schemas) = (Vec::new(), Vec::new());
        for (index, (asked, plan)) in calls.iter().zip(&*plans).enumerate() {
            if let Ok((Callable::Tool(tool), arguments)) = plan
                && self.tools.is_gated(call, &asked.name, tool)
            {
                gates[index] = Gate::Required;
                schemas.push(&tool.spec.input_schema);
                gated.push((index, PendingTool::new(&asked.name, arguments.clone(), &asked.id)));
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
            } else if let (Some(approved), Ok((_, arguments)), Ok(bound)) =
                (decision.arguments.remove(&asked.id), plan, self.tools.set.get(&asked.name))
            {
                gates[index] = Gate::Approved;
                if approved != *arguments {
                    asked.arguments = bound.as_shown(&approved, arguments).to_string();
                    *arguments = approved;
                }
            }
        }
        Ok(decision.feedback.filter(|_| !self.was_rejected))
    }

    async fn run_one(
        &self,
        call: &Arc<Call>,
        asked: &ToolCall,
        plan: PlannedCall,
        gate: Gate,
    ) -> Result<Finished, Stop> {
        let (name, call_id, call_context) = (&asked.name, &asked.id, self.tools.call_context.clone());
        let (was_begun, was_finished) = call.has_next_effect();
        if !was_begun {
            let as_written = || {
                serde_json::from_str::<Value>(&asked.arguments)
                    .unwrap_or_else(|_| asked.arguments.as_str().into())
            };
            call.report_tool_call(name, call_id, None, || {
                plan.as_ref().map_or_else(|_| raw_json(&as_written()), |(_, input)| raw_json(input))
            });
        }
        let (mut budget, mut is_webhook, mut is_search, mut decision) = (None, false, false, None);
        let outcome = match plan {
            // It is journaled as a call all the same, so that the trace shows it.
            Err(refusal) => {
                let refused = Err(fault!(InvalidInput, refusal.as_str()));
                let request =
                    ToolRequest { input: asked.arguments.as_str().into(), state: State::default(), gate };
                let _ = call.nested_tool(name, refused, request, call_context).await?;
                Err(refusal)
            }
            Ok((Callable::Tool(tool), input)) => {
                (budget, is_webhook) = (
                    self.agent.settings.memory.budget_tool_results,
                    matches!(tool.body, ToolBody::Webhook(..)),
                );
                let request = ToolRequest { input, state: self.tools.state.clone(), gate };
                let outcome = call.nested_tool(name, Ok(tool), request, call_context).await?;
                outcome
                    .as_ref()
                    .err()
                    .map_or(Ok(()), |fault| call.warn_if_unusable(name, fault.kind, &fault.message))?;
                outcome.map_err(|fault| format!("Error: {fault}"))
            }
            Ok((Callable::Own(own, attachments), input)) => {
                let begun = call.begin_tool(name, None, &input)?;
                let (path, agent) = (begun.nested_path(), self.agent);
                let request = CodeRequest { agent, input, call_id: Some(call_id), attachments };
                let run = async |nested| self.tools.run_own(&nested, own, request).await;
                let outcome = Call::nested(Ok(begun), call_context, run).await?;
                // An approval that has expired ends the turn, as it does outside a program.
                (decision, is_search) = (call.last_decision_in(&path)?, own == AgentTool::FindTools);
                outcome.map_err(|fault| format!("Error: {fault}"))
            }
        };
        let is_error = outcome.is_err();
        let result = Arc::new(outcome.map_or_else(Value::from, |reply| reply.into_value()));
        if !was_finished {
            call.report_tool_result(name, call_id, is_error, || result.clone());
        }
        let mut text = result.as_str().map_or_else(|| result.to_string(), str::to_owned);
        if is_webhook && text.len() > MAX_WEBHOOK_BYTES {
            text = format!("{}…", &text[..text.floor_char_boundary(MAX_WEBHOOK_BYTES)]);
        }
        let (text, run) = (budget::tool_result(call, name, text, budget), &call.visit().run);
        let mut files = IndexSet::<FileEntry>::new();
        if !lock(&run.files).is_empty() {
            files.extend(
                FileEntry::all_in(&result).into_iter().filter(|file| run.has_file(&file.storage_key)),
            );
        }
        files.iter().filter(|_| self.publishes_files).for_each(|file| run.add_agent_file(file));
        let attachments = files.into_iter().take(MAX_FILES_A_RESULT).map(Into::into).collect();
        let message =
            Message::Tool { call_id: call_id.clone(), name: name.clone(), text, is_error, attachments };
        Ok(Finished { message, found: is_search.then_some(result), decision })
    }
}
