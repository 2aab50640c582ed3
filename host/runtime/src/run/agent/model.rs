//! A call of a model, as an effect.
//!
//! The journal knows a request by the present turn and a reference to the earlier ones. The prompt is
//! put together only as it leaves, and is made shorter if the provider finds it too long.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tenon_access::{Reply, SendError};
use tenon_graph::{AgentSettings, Fault};
use tenon_model::{CompletionError, Finish, Message, Models, OnToken, Parameters, Request, Response, Token};

use super::Allowance;
use super::history::History;
use super::prompt::{Limit, Prompt, Report};
use crate::EventKind;
use crate::journal::{Class, EffectKind};
use crate::run::call::Call;
use crate::run::{Stop, unreadable};

/// No provider stops a reply sooner than this unless it is told to, or the window is full.
const LEAST_DEFAULT_MAX_TOKENS: u64 = 4000;
/// A smaller prompt fills no model's window, so a reply that is cut off has met a limit of the server's.
const LEAST_FULL_PROMPT: usize = 1000;

pub(super) struct Asking<'a> {
    /// Who chose the model.
    pub owner: crate::owner::Owner,
    pub api_key: Option<&'a str>,
    pub stream: Option<bool>,
    pub allowance: Option<&'a Allowance>,
    /// Set if the prompt is a transcript of the history up to this turn.
    pub summarizes_through: Option<u64>,
}

/// An empty provider or model stands for the default. It is looked up only as the request leaves,
/// so that a journal does not depend on the settings of the machine that reads it.
pub(super) fn request_of(settings: &AgentSettings) -> Request {
    Request {
        provider: settings.provider.as_ref().map(|provider| provider.name.clone()).unwrap_or_default(),
        model: settings.model.clone().unwrap_or_default(),
        parameters: Parameters {
            temperature: settings.temperature,
            top_p: settings.top_p,
            max_tokens: settings.max_tokens.map(u64::from),
            reasoning: None,
        },
        ..Request::default()
    }
}

impl Call {
    /// `request` holds the present turn alone, whose files are given their sizes here.
    pub(super) async fn model(
        self: &Arc<Self>,
        request: &mut Request,
        history: &mut History,
        asking: &Asking<'_>,
    ) -> Result<Response, Stop> {
        let run = &self.visit().run;
        let whole = serde_json::to_vec(request).expect("keys are text");
        let begun = self.begin(EffectKind::Model, Class::Read, &shown(request, &whole, history, asking))?;
        if begun.is_due() {
            history.load(self).await?;
            if let Some(allowance) = asking.allowance {
                allowance.wait_for_room(request, whole.len()).await;
            }
        }
        let mut reserved = None;
        let allowed = || {
            let config = run.current_config()?;
            let (provider, model) = config.choose_model_for(
                asking.owner,
                &run.project.egress,
                Some(&request.provider),
                Some(&request.model),
            )?;
            // A guest's call is allowed by its own grant.
            if run.bundle().is_some()
                && asking.allowance.is_none()
                && !config.models(&run.project.egress).is_scripted(&provider)
            {
                run.borrow(crate::config::Loan::Model)?;
            }
            run.check_spending(&config)?;
            asking.api_key.map_or(Ok(()), crate::link::check_restored)?;
            let mut parameters = request.parameters;
            reserved = asking
                .allowance
                .map(|allowance| allowance.reserve(&config, &mut parameters, whole.len()))
                .transpose()?;
            Ok((config, Choice { provider, model, parameters }))
        };
        let (present, earlier) = (&*request, &mut *history);
        let send = |(config, choice): (Arc<crate::config::Config>, Choice)| async move {
            let models = config.models(&run.project.egress);
            let sent = self.send_until_it_fits(models, &choice, present, earlier, asking).await;
            let (response, report) = sent.map_err(|fault| SendError { fault, maybe_delivered: false })?;
            let mut result = json!(response);
            (result["provider"], result["model"]) = (choice.provider.into(), choice.model.into());
            if report != Report::default() {
                result["prompt"] = json!(report);
            }
            Ok(Reply::Value(result))
        };
        let outcome = begun.external(allowed, send).await?.and_then(|reply| {
            let mut result = reply.into_value();
            let report = result.get_mut("prompt").map(Value::take).map(Report::deserialize).transpose();
            Ok((Response::deserialize(result).map_err(unreadable)?, report.map_err(unreadable)?))
        });
        let used = outcome.as_ref().map_or(0, |(response, _)| response.usage.total_tokens());
        asking.allowance.inspect(|allowance| allowance.settle(reserved.unwrap_or(0), used));
        let (response, report) = outcome?;
        report.map_or(Ok(()), |report| report.apply(self, request, history))?;
        response.fault().map_or(Ok(response), |fault| Err(fault.into()))
    }

    async fn send_until_it_fits(
        &self,
        models: &Models,
        Choice { provider, model, parameters }: &Choice,
        present: &Request,
        history: &mut History,
        asking: &Asking<'_>,
    ) -> Result<(Response, Report), Fault> {
        let visit = self.visit();
        let (node_id, publish_reply) = (&visit.node().id, asking.stream == Some(true));
        let emit = |token: Token| {
            if let Token::Text(delta) = token {
                visit.emit(EventKind::Token { node_id, delta, publish_reply })
            }
        };
        let on_token = (asking.stream.is_some() && visit.run.listener.is_some()).then_some(&emit as OnToken);
        let room = models.prompt_room(provider, model, parameters);
        // A summarizer may be another model than the agent's, so neither learns from the other.
        let mut own_limit = Limit::default();
        let (mut last_refusal, mut refusals, mut was_cut_off) = (None::<(usize, Fault)>, 0, false);
        loop {
            let (provider, model) = (provider.clone(), model.clone());
            let request = Request { provider, model, parameters: *parameters, ..present.clone() };
            let (prompt, limit) = match asking.summarizes_through {
                Some(through) => {
                    (Prompt::of_summary(self, request, history, through, room, own_limit), &mut own_limit)
                }
                None => (Prompt::of_turn(self, request, history, room).await?, &mut history.limit),
            };
            if let Some((_, fault)) = last_refusal.take_if(|(refused, _)| prompt.request.tokens() >= *refused)
            {
                return Err(fault);
            }
            match models.complete(&prompt.request, asking.api_key, on_token).await {
                Ok(response) => {
                    visit.spend(response.usage);
                    // A prompt that only just fits leaves no room for the reply, and would do so at every turn.
                    let is_large =
                        || prompt.request.tokens() >= room.map_or(LEAST_FULL_PROMPT, |room| room / 2);
                    if was_cut_off
                        || !prompt.has_history
                        || !has_filled_window(&response, parameters)
                        || !is_large()
                    {
                        return Ok((response, prompt.report));
                    }
                    (was_cut_off, limit.tokens) = (true, Some(prompt.request.tokens() / 4 * 3));
                    on_token
                        .into_iter()
                        .filter(|_| !response.text.is_empty())
                        .for_each(|emit| emit(Token::Text("\n\n")));
                }
                Err(CompletionError { fault, overflow: Some(overflow) }) => {
                    let sent = prompt.request.tokens();
                    refusals += 1;
                    // If the provider's figures have not helped twice, halving ends the search soon.
                    let size =
                        overflow.next_size(sent, parameters).min(if refusals > 2 { sent / 2 } else { sent });
                    *limit = Limit { tokens: Some(size), shortens_results: !prompt.has_history };
                    last_refusal = Some((sent, fault));
                }
                Err(error) => return Err(error.fault),
            }
        }
    }
}

/// What the settings and the grant make of a request as it leaves.
struct Choice {
    provider: String,
    model: String,
    parameters: Parameters,
}

/// The journal holds what is new in each request, and a digest of the rest.
fn shown(request: &Request, whole: &[u8], history: &History, asking: &Asking) -> Value {
    let is_new = |message: &&Message| !matches!(message, Message::Assistant { .. });
    let newest = request.messages.iter().rev().take_while(is_new);
    let mut new_messages: Vec<_> = newest.filter(|message| matches!(message, Message::User { .. })).collect();
    new_messages.reverse();
    let system = request.system.as_ref().filter(|_| !new_messages.is_empty() || request.messages.is_empty());
    let mut shown = json!({ "system": system, "new_messages": new_messages, "messages": request.messages.len(), "digest": hex::encode(Sha256::digest(whole)) });
    match asking.summarizes_through {
        Some(through) => shown["summarizes_through"] = through.into(),
        None if history.last_number > 0 => {
            shown["history"] = json!({ "through": history.last_number, "context_window": history.window });
        }
        None => {}
    }
    shown
}

/// Whether a reply was stopped for its length before it reached any limit of its own.
fn has_filled_window(response: &Response, parameters: &Parameters) -> bool {
    let most = parameters.max_tokens.map_or(LEAST_DEFAULT_MAX_TOKENS, |most| most / 10 * 9);
    response.finish == Finish::Length && response.usage.completion_tokens < most
}
