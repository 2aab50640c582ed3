//! A call of a model, as an effect.
//!
//! The journal knows a request by the present turn and a reference to the earlier ones. It is one
//! effect however many prompts are sent, and to however many models.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tenon_access::Reply;
use tenon_base::{Fault, Owner};
use tenon_graph::Fallback;
use tenon_journal::{Annotations, EffectClass, EffectKind};
use tenon_link::Agent;
use tenon_link::config::Config;
use tenon_model::{Message, Request, Response};

use super::Allowance;
use super::history::ChatHistory;
use super::prompt::PromptReport;
use super::sending::{Completed, ModelChoice};
use crate::call::Call;
use crate::{Stop, unreadable};

pub(super) struct ModelOptions<'a> {
    /// Who chose the model.
    pub owner: Owner,
    pub api_key: Option<&'a str>,
    pub fallback: &'a [Fallback],
    /// Which model is asked first: 0 for the agent's own, or the number of the fallback that last answered.
    pub first: usize,
    pub reporting: Reporting,
    pub has_code_mode: bool,
    pub allowance: Option<&'a Allowance>,
    /// Set if the prompt is a transcript of the history up to this turn.
    pub summarizes_through: Option<u64>,
}

/// What listeners hear of a model's replies.
#[derive(Clone, Copy, Default)]
pub(super) struct Reporting {
    /// Whether tokens are reported as they come.
    pub stream: bool,
    /// Whether the reply and its sources are meant for the user.
    pub publish_reply: bool,
    /// Whether the reasoning is meant for the user.
    pub publish_reasoning: bool,
}

impl<'a> ModelOptions<'a> {
    pub fn of(agent: &'a Agent) -> Self {
        Self {
            owner: agent.owner,
            api_key: agent.settings.api_key.as_ref().map(|key| key.name.as_str()),
            fallback: agent.settings.fallback.as_deref().unwrap_or_default(),
            first: 0,
            reporting: Reporting::default(),
            has_code_mode: agent.code_mode.is_some(),
            allowance: None,
            summarizes_through: None,
        }
    }
}

impl Call {
    /// `request` holds the present turn alone, whose files are given their sizes here.
    pub(super) async fn model(
        self: &Arc<Self>,
        request: &mut Request,
        history: &mut ChatHistory,
        options: &mut ModelOptions<'_>,
    ) -> Result<Response, Stop> {
        let run = &self.visit().run;
        let whole = serde_json::to_vec(request).expect("keys are text");
        let begun =
            self.begin(EffectKind::Model, EffectClass::Read, &shown(request, &whole, history, options))?;
        if begun.is_due() {
            history.load(self).await?;
            if let Some(allowance) = options.allowance {
                allowance.wait_for_tokens(request, whole.len()).await;
            }
        }
        let mut reserved = None;
        let allowed = || {
            let config = run.current_config()?;
            let (provider, model) =
                self.choose_allowed_model(&config, options, &request.provider, &request.model)?;
            options.api_key.map_or(Ok(()), tenon_link::check_restored)?;
            let mut parameters = request.parameters;
            reserved = options
                .allowance
                .map(|allowance| allowance.reserve(&config, &mut parameters, whole.len()))
                .transpose()?;
            Ok((config, ModelChoice { provider, model, parameters, is_own_provider: true }))
        };
        let (present, earlier, how) = (&*request, &mut *history, &*options);
        let send = |(config, own): (Arc<Config>, ModelChoice)| async move {
            let sent = self.send_with_fallbacks(&config, own, present, earlier, how).await?;
            Ok(Reply::Value(self.result_of(sent, how.reporting)?))
        };
        let outcome = begun.external(allowed, send).await?.and_then(|reply| {
            let mut result = reply.into_value();
            options.first = result["fallback"].as_u64().unwrap_or(0) as usize;
            let report = result.get_mut("prompt").map(Value::take).map(PromptReport::deserialize).transpose();
            Ok((Response::deserialize(result).map_err(unreadable)?, report.map_err(unreadable)?))
        });
        let used = outcome.as_ref().map_or(0, |(response, _)| response.usage.total_tokens());
        options.allowance.inspect(|allowance| allowance.settle(reserved.unwrap_or(0), used));
        let (response, report) = outcome?;
        report.map_or(Ok(()), |report| report.apply(self, request, history))?;
        response.fault().map_or(Ok(response), |fault| Err(fault.into()))
    }

    /// The provider and the model with their defaults filled in, if every allow-list and budget lets them be asked.
    pub(super) fn choose_allowed_model(
        &self,
        config: &Config,
        options: &ModelOptions,
        provider: &str,
        model: &str,
    ) -> Result<(String, String), Fault> {
        let run = &self.visit().run;
        let egress = &run.environment.egress;
        let (provider, model) =
            config.choose_model_for(options.owner, egress, Some(provider), Some(model))?;
        // A guest's call is allowed by its own grant.
        if run.bundle().is_some()
            && options.allowance.is_none()
            && !config.models(egress).is_scripted(&provider)
        {
            run.check_bundle_permission(tenon_link::config::BundlePermission::Model)?;
        }
        run.check_spending(config).map(|()| (provider, model))
    }

    /// What the journal keeps as the effect's result. Warnings and annotations get entries of their own.
    fn result_of(
        &self,
        Completed { mut response, report, choice, position }: Completed,
        reporting: Reporting,
    ) -> Result<Value, Fault> {
        std::mem::take(&mut response.warnings)
            .into_iter()
            .try_for_each(|warning| self.visit().warn(warning))?;
        if !response.reasoning.is_empty() || !response.citations.is_empty() {
            self.annotate(Annotations {
                node_id: self.visit().node().id.clone(),
                reasoning: std::mem::take(&mut response.reasoning),
                citations: std::mem::take(&mut response.citations),
                publish_reasoning: reporting.publish_reasoning,
                publish_reply: reporting.publish_reply,
            });
        }
        let mut result = json!(response);
        (result["provider"], result["model"]) = (choice.provider.into(), choice.model.into());
        if position > 0 {
            result["fallback"] = position.into();
        }
        if report != PromptReport::default() {
            result["prompt"] = json!(report);
        }
        Ok(result)
    }
}

/// The journal holds what is new in each request, and a digest of the rest.
fn shown(request: &Request, whole: &[u8], history: &ChatHistory, options: &ModelOptions) -> Value {
    let is_new = |message: &&Message| !matches!(message, Message::Assistant { .. });
    let newest = request.messages.iter().rev().take_while(is_new);
    let mut new_messages: Vec<_> = newest.filter(|message| matches!(message, Message::User { .. })).collect();
    new_messages.reverse();
    let system = request.system.as_ref().filter(|_| !new_messages.is_empty() || request.messages.is_empty());
    let mut shown = json!({ "system": system, "new_messages": new_messages, "messages": request.messages.len(), "digest": tenon_base::digest(whole) });
    match options.summarizes_through {
        Some(through) => shown["summarizes_through"] = through.into(),
        None if history.last_number > 0 => {
            shown["history"] = json!({ "through": history.last_number, "context_window": history.window });
        }
        None => {}
    }
    shown
}
