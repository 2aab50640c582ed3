//! One turn of an agent: a call whose effects are a model's replies and the tools that it asks for.

mod budget;
mod file_arguments;
mod files;
mod guest;
mod history;
mod memory;
mod model;
mod nodes;
mod open_tools;
mod prompt;
mod sending;
mod summary;
mod toolbox;
mod unfinished;

use std::sync::Arc;

use serde_json::Value;
use tenon_base::{Fault, fault};
use tenon_graph::{Schema, State, ToolChoice, Write};
use tenon_link::{Agent, AgentTool};
use tenon_model::{Message, Request};

use self::file_arguments::ConversationFiles;
pub(super) use self::guest::Allowance;
use self::memory::Memory;
use self::model::{ModelOptions, Reporting};
pub(super) use self::nodes::{model_node, rag_node};
pub(super) use self::open_tools::OpenTools;
use self::toolbox::Toolbox;
use super::Stop;
use super::call::{Call, CodeRequest};

const DEFAULT_TOOL_ROUNDS: u32 = 10;
const CORRECTIONS: usize = 1;

struct AgentTurn<'a> {
    agent: &'a Agent,
    /// The state that the agent's instructions and tools may read.
    state: &'a State,
    /// Usually one message from the user.
    first_messages: Vec<Message>,
    /// A task, which goes before the agent's own instructions.
    task: Option<String>,
    /// The schema that the provider is given, and the one that the answer is checked against.
    output: Option<(Value, Schema)>,
    remembers: bool,
    reporting: Reporting,
    allowance: Option<&'a Allowance>,
}

struct TurnResult {
    value: Value,
    tokens: u64,
    /// Whether the latest decision on the agent's tool calls rejected any.
    was_rejected: bool,
    /// What the agent's memory adds to the state.
    writes: Vec<Write>,
}

impl<'a> AgentTurn<'a> {
    fn new(agent: &'a Agent, state: &'a State, first_messages: Vec<Message>) -> Self {
        let output = agent.output.clone().map(|schema| (schema.source().clone(), schema));
        Self {
            agent,
            state,
            first_messages,
            task: None,
            output,
            remembers: false,
            reporting: Reporting::default(),
            allowance: None,
        }
    }

    async fn run(self, call: &Arc<Call>) -> Result<TurnResult, Stop> {
        let Self { agent, state, first_messages, .. } = self;
        let settings = &agent.settings;
        let instructions = settings
            .instructions
            .as_ref()
            .map(|template| budget::render(call, template, state, &settings.memory))
            .transpose()?;
        let guidelines = (!agent.guidelines.is_empty())
            .then(|| format!("<TOOLS-GUIDELINES>\n{}\n</TOOLS-GUIDELINES>", agent.guidelines.join("\n\n")));
        let prompt: Vec<_> = [self.task, instructions, guidelines]
            .into_iter()
            .flatten()
            .filter(|part| !part.trim().is_empty())
            .collect();
        let mut toolbox = Toolbox::open(call, agent, state).await?;
        toolbox.publishes_files = self.reporting.publish_reply;
        let (sent_schema, schema) = self.output.unzip();
        let mut request = Request {
            system: (!prompt.is_empty()).then(|| prompt.join("\n\n")),
            messages: first_messages,
            tool_choice: toolbox.choice()?,
            tools: toolbox.declarations(),
            provider_tools: agent.provider_tools.clone(),
            output_schema: sent_schema,
            ..agent.request()
        };
        let mut memory = Memory::recall(call, agent, state, self.remembers, &request).await?;
        let reporting = Reporting { stream: self.reporting.stream && schema.is_none(), ..self.reporting };
        let mut options = ModelOptions { reporting, allowance: self.allowance, ..ModelOptions::of(agent) };

        let (mut rounds, mut corrections, mut tokens, mut was_reminded) = (0, Vec::new(), 0, false);
        let value = loop {
            let response = call.model(&mut request, &mut memory.history, &mut options).await?;
            tokens += response.usage.total_tokens();
            // Some models cannot be forced, and some servers ignore the setting.
            if !request.tool_choice.allows(response.tool_calls.iter().map(|asked| asked.name.as_str())) {
                request.messages.push(reminder(&request, was_reminded)?);
                was_reminded = true;
                continue;
            }
            if std::mem::take(&mut was_reminded) {
                request.messages.pop();
            }
            // A model that had to call a tool in every round could never answer.
            if request.tool_choice.is_forced() {
                request.tool_choice = ToolChoice::Auto;
            }
            let (text, mut calls) = (response.text.clone(), response.tool_calls.clone());
            request.messages.push(response.into_message());
            if !calls.is_empty() {
                rounds += 1;
                check_rounds(rounds, settings.tool_max_runs.unwrap_or(DEFAULT_TOOL_ROUNDS))?;
                // A resumed turn has not read its thread yet, and a call may name an earlier turn's file.
                memory.history.load(call).await?;
                let files =
                    ConversationFiles { call, state, present: &request.messages, history: &memory.history };
                let (results, has_found_tools) = toolbox.run(call, &mut calls, &files).await?;
                if has_found_tools {
                    request.tools = toolbox.declarations();
                }
                // The model should see the arguments that were really used.
                if let Some(Message::Assistant { tool_calls, .. }) = request.messages.last_mut() {
                    *tool_calls = calls;
                }
                request.messages.extend(results);
                continue;
            }
            match schema.as_ref().map(|schema| tenon_model::read_structured(&text, schema)) {
                None => break text.into(),
                Some(Ok(value)) => break value,
                Some(Err(errors)) if corrections.len() < CORRECTIONS => {
                    corrections.push(Message::user(format!(
                        "That cannot be used: {errors}. Answer again, with only the JSON."
                    )));
                    request.messages.extend(corrections.last().cloned());
                }
                Some(Err(errors)) => {
                    return Err(fault!(Model,
                        "{errors}, also after the model was told so";
                        "simplify the schema, or use a stronger model"
                    )
                    .into());
                }
            }
        };
        // An answer that could not be used, and the complaint about it, are no part of the conversation.
        for correction in &corrections {
            request
                .messages
                .iter()
                .rposition(|message| message == correction)
                .map(|index| request.messages.drain(index - 1..=index));
        }
        let writes = memory.keep(call, request.messages).await?;
        Ok(TurnResult { value, tokens, was_rejected: toolbox.was_rejected, writes })
    }
}

/// What a model is told, once, when its reply does not obey `tool_choice`.
fn reminder(request: &Request, was_reminded: bool) -> Result<Message, Fault> {
    let demand = match &request.tool_choice {
        ToolChoice::Tool(name) => {
            format!("call the tool `{}`, and no other", tenon_model::outgoing_name(name, &request.tools))
        }
        ToolChoice::Required => "call one of the tools".to_owned(),
        ToolChoice::Auto | ToolChoice::None => "answer without calling a tool".to_owned(),
    };
    if !was_reminded {
        return Ok(Message::user(format!("You must now {demand}.")));
    }
    Err(fault!(Model,
        "`tool_choice` says that the model must {demand}, and it did not, also after it was told so";
        "use another model, or remove `tool_choice`"
    ))
}

fn check_rounds(rounds: u32, most: u32) -> Result<(), Fault> {
    if rounds <= most {
        return Ok(());
    }
    Err(fault!(LoopLimit,
        "the model still asks for tools after {most} rounds"; "raise `tool_max_runs`, or tell it when to stop"
    ))
}

impl Call {
    /// Runs one of the tools that an agent's model has, for another caller.
    pub(super) async fn run_tool_of_agent(
        self: &Arc<Self>,
        agent: &Agent,
        own: AgentTool,
        input: Value,
        state: &State,
    ) -> Result<Value, Stop> {
        let request =
            CodeRequest { agent, input, call_id: None, attachments: self.visit().run.attachments_in(state) };
        OpenTools::open(self, agent, state).await?.run_own(self, own, request).await
    }

    /// Runs an agent as another's tool, with no memory of earlier turns.
    pub(super) async fn run_agent_as_tool(
        self: &Arc<Self>,
        agent: &Agent,
        task: &str,
        state: &State,
    ) -> Result<Value, Stop> {
        Ok(AgentTurn::new(agent, state, vec![Message::user(task)]).run(self).await?.value)
    }
}
