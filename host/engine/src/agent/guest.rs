//! `host.model`: a turn without tools or memory, under a guest's grant and its allowance of tokens.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tenon_access::{EffectResult, Halt, Reply};
use tenon_base::{Fault, QualifiedName, fault};
use tenon_graph::{AgentSettings, FileEntry, Reasoning, Reference, Schema, State};
use tenon_link::Agent;
use tenon_link::config::Config;
use tenon_model::{Message, Parameters, Request};
use tokio::sync::watch;

use super::AgentTurn;
use crate::call::{Call, PendingEffect};
use crate::{CallContext, Stop};

/// A reply needs some limit for its tokens to be set aside.
const DEFAULT_MAX_TOKENS: u64 = 4096;

/// The tokens that one guest call may still use.
pub(crate) struct Allowance {
    who: QualifiedName,
    tokens: watch::Sender<TokenCounts>,
}

#[derive(Clone, Copy)]
struct TokenCounts {
    left: u64,
    /// The tokens that are reserved for calls under way.
    reserved_tokens: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GuestRequest {
    prompt: Option<String>,
    messages: Vec<GuestMessage>,
    attachments: Vec<FileEntry>,
    #[serde(alias = "instructions")]
    system: Option<String>,
    provider: Option<String>,
    model: Option<String>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    max_tokens: Option<u32>,
    reasoning: Option<Reasoning>,
    #[serde(alias = "schema")]
    output_schema: Option<Schema>,
}

#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum GuestMessage {
    System {
        #[serde(alias = "text")]
        content: String,
    },
    User {
        #[serde(alias = "text")]
        content: String,
    },
    Assistant {
        #[serde(alias = "text")]
        content: String,
    },
}

impl Allowance {
    pub fn new(who: &QualifiedName, tokens: u64) -> Self {
        Self {
            who: who.clone(),
            tokens: watch::Sender::new(TokenCounts { left: tokens, reserved_tokens: 0 }),
        }
    }

    /// Other calls give back the tokens that they do not use, so a request that does not fit waits for them.
    pub(super) async fn wait_for_tokens(&self, request: &Request, request_bytes: usize) {
        let most =
            request_bytes.div_ceil(4) as u64 + request.parameters.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
        let _ = self
            .tokens
            .subscribe()
            .wait_for(|tokens| tokens.left >= most || tokens.reserved_tokens == 0)
            .await;
    }

    /// Sets aside the most that the request can use, so that calls made together cannot overshoot.
    pub(super) fn reserve(
        &self,
        config: &Config,
        parameters: &mut Parameters,
        request_bytes: usize,
    ) -> Result<u64, Fault> {
        config.grant(&self.who).check_model(&self.who)?;
        let (left, prompt) = (self.tokens.borrow().left, request_bytes.div_ceil(4) as u64);
        let reply = parameters.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS).min(left.saturating_sub(prompt));
        if reply == 0 {
            let message = format!(
                "`{0}` has used up its tokens for this call; to allow more, raise `model_tokens` under [limits.{0}] in tenon.toml",
                self.who
            );
            return Err(fault!(Denied, message));
        }
        parameters.max_tokens = Some(reply);
        self.tokens.send_modify(|tokens| {
            *tokens = TokenCounts {
                left: left - prompt - reply,
                reserved_tokens: tokens.reserved_tokens + prompt + reply,
            }
        });
        Ok(prompt + reply)
    }

    /// Also counts a response that came from the journal, for which nothing was set aside.
    pub(super) fn settle(&self, reserved: u64, used: u64) {
        self.tokens.send_modify(|TokenCounts { left, reserved_tokens }| {
            (*left, *reserved_tokens) = ((*left + reserved).saturating_sub(used), *reserved_tokens - reserved)
        });
    }

    /// Gives the reply's text or, if there is a schema, its value.
    pub async fn ask(
        &self,
        begun: PendingEffect,
        call_context: Arc<CallContext>,
        request: Value,
    ) -> Result<EffectResult, Halt> {
        let mut has_run = false;
        let run = |call: Arc<Call>| {
            has_run = true;
            async move { self.turn(&call, request).await }
        };
        Ok(Call::nested(Ok(begun), call_context, run).await?.map(|reply| {
            let mut answered = reply.into_value();
            self.settle(0, answered["tokens"].as_u64().filter(|_| !has_run).unwrap_or(0));
            Reply::Value(answered["value"].take())
        }))
    }

    async fn turn(&self, call: &Arc<Call>, request: Value) -> Result<Value, Stop> {
        let invalid = |cause: String| fault!(InvalidInput, "the request for a model is wrong: {cause}");
        let request = match request {
            Value::String(prompt) => GuestRequest { prompt: Some(prompt), ..GuestRequest::default() },
            fields => GuestRequest::deserialize(fields).map_err(|cause| invalid(cause.to_string()))?,
        };
        let (mut system, mut first_messages) = (Vec::from_iter(request.system), Vec::new());
        for message in request.messages {
            match message {
                GuestMessage::System { content } => system.push(content),
                GuestMessage::User { content } => first_messages.push(Message::user(content)),
                GuestMessage::Assistant { content } => first_messages.push(Message::assistant(content)),
            }
        }
        first_messages.extend(request.prompt.map(Message::user));
        if first_messages.is_empty() {
            return Err(invalid("give a `prompt`, or `messages`".to_owned()).into());
        }
        if !request.attachments.is_empty() {
            request.attachments.iter().try_for_each(|entry| call.visit().run.check_attachment(entry))?;
            let attachments = request.attachments.into_iter().map(Into::into).collect();
            first_messages.push(Message::User { text: String::new(), attachments });
        }
        let provider = request.provider.map(|name| Reference { name, pointer: String::new() });
        let GuestRequest { model, temperature, top_p, max_tokens, reasoning, output_schema: output, .. } =
            request;
        let settings = AgentSettings {
            provider,
            model,
            temperature,
            top_p,
            max_tokens,
            reasoning,
            ..AgentSettings::default()
        };
        let (agent, state) =
            (Agent { owner: self.who.owner(), settings, output, ..Agent::default() }, State::default());
        let turn = AgentTurn {
            task: Some(system.join("\n\n")),
            allowance: Some(self),
            ..AgentTurn::new(&agent, &state, first_messages)
        };
        let answered = turn.run(call).await?;
        Ok(json!({ "value": answered.value, "tokens": answered.tokens }))
    }
}
