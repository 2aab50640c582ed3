//! One turn of an agent: a call whose effects are a model's replies and the tools that it asks for.

mod budget;
mod files;
mod guest;
mod history;
mod memory;
mod model;
mod nodes;
mod prompt;
mod structured;
mod summary;
mod toolbox;

use std::sync::Arc;

use serde_json::Value;
use tenon_graph::{Fault, FaultKind, Schema, State, Write};
use tenon_model::{Message, Request};

pub(super) use self::guest::Allowance;
use self::memory::Memory;
use self::model::Asking;
pub(super) use self::nodes::{model_node, rag_node};
use self::toolbox::Toolbox;
use super::Stop;
use super::call::Call;
use crate::link::Agent;

const DEFAULT_TOOL_ROUNDS: u32 = 10;
const CORRECTIONS: usize = 1;

struct Turn<'a> {
    agent: &'a Agent,
    /// What its instructions and its tools may read.
    state: &'a State,
    /// Usually one message from the user.
    opening: Vec<Message>,
    /// Goes before the agent's own instructions.
    task: Option<String>,
    /// The schema that the provider is given, and the one that the answer is checked against.
    output: Option<(Value, Schema)>,
    remembers: bool,
    /// If tokens are reported as they come, whether they are meant for the user.
    stream: Option<bool>,
    allowance: Option<&'a Allowance>,
}

struct Answered {
    value: Value,
    tokens: u64,
    /// Whether the latest decision on its tool calls rejected any.
    was_rejected: bool,
    /// What its memory adds to the state.
    writes: Vec<Write>,
}

impl<'a> Turn<'a> {
    fn new(agent: &'a Agent, state: &'a State, opening: Vec<Message>) -> Self {
        let output = agent.output.clone().map(|schema| (schema.source().clone(), schema));
        Self { agent, state, opening, task: None, output, remembers: false, stream: None, allowance: None }
    }

    async fn take(self, call: &Arc<Call>) -> Result<Answered, Stop> {
        let Self { agent, state, opening, .. } = self;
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
        let (sent_schema, schema) = self.output.unzip();
        let mut request = Request {
            system: (!prompt.is_empty()).then(|| prompt.join("\n\n")),
            messages: opening,
            tools: toolbox.declarations(),
            provider_tools: agent.provider_tools.clone(),
            output_schema: sent_schema,
            ..model::request_of(settings)
        };
        let mut memory = Memory::recall(call, agent, state, self.remembers, &request).await?;
        let api_key = settings.api_key.as_ref().map(|key| key.name.as_str());
        let asking = Asking {
            owner: agent.owner,
            api_key,
            stream: self.stream.filter(|_| schema.is_none()),
            allowance: self.allowance,
            summarizes_through: None,
        };

        let (mut rounds, mut corrections, mut tokens) = (0, Vec::new(), 0);
        let value = loop {
            let response = call.model(&mut request, &mut memory.history, &asking).await?;
            tokens += response.usage.total_tokens();
            let (text, mut calls) = (response.text.clone(), response.tool_calls.clone());
            request.messages.push(response.into_message());
            if !calls.is_empty() {
                rounds += 1;
                check_rounds(rounds, settings.tool_max_runs.unwrap_or(DEFAULT_TOOL_ROUNDS))?;
                let results = toolbox.run(call, &mut calls).await?;
                // The model should see the arguments that were really used.
                if let Some(Message::Assistant { tool_calls, .. }) = request.messages.last_mut() {
                    *tool_calls = calls;
                }
                request.messages.extend(results);
                continue;
            }
            match schema.as_ref().map(|schema| structured::read(&text, schema)) {
                None => break text.into(),
                Some(Ok(value)) => break value,
                Some(Err(errors)) if corrections.len() < CORRECTIONS => {
                    corrections.push(Message::user(format!(
                        "That cannot be used: {errors}. Answer again, with only the JSON."
                    )));
                    request.messages.extend(corrections.last().cloned());
                }
                Some(Err(errors)) => {
                    let message = format!(
                        "{errors}, also after the model was told so; simplify the schema, or use a stronger model"
                    );
                    return Err(Fault::new(FaultKind::Model, message).into());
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
        Ok(Answered { value, tokens, was_rejected: toolbox.was_rejected, writes })
    }
}

fn check_rounds(rounds: u32, most: u32) -> Result<(), Fault> {
    if rounds <= most {
        return Ok(());
    }
    let message = format!(
        "the model still asks for tools after {most} rounds; raise `tool_max_runs`, or tell it when to stop"
    );
    Err(Fault::new(FaultKind::LoopLimit, message))
}

impl Call {
    /// An agent as a tool. It remembers nothing, and is otherwise what it is as a step.
    pub(super) async fn consult(
        self: &Arc<Self>,
        agent: &Agent,
        task: &str,
        state: &State,
    ) -> Result<Value, Stop> {
        Ok(Turn::new(agent, state, vec![Message::user(task)]).take(self).await?.value)
    }
}
