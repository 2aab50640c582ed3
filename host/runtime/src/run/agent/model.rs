//! A call of a model, as an effect.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use tenon_access::{Reply, SendError};
use tenon_graph::{AgentSettings, Fault, FaultKind};
use tenon_model::{Message, OnToken, Parameters, Request, Response};

use super::Allowance;
use crate::journal::{Class, EffectKind};
use crate::run::Stop;
use crate::run::call::Call;
use crate::{Attachment, EventKind};

pub(super) struct Asking<'a> {
    /// Who chose the model.
    pub owner: crate::owner::Owner,
    pub api_key: Option<&'a str>,
    pub stream: Option<bool>,
    pub allowance: Option<&'a Allowance>,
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
        },
        ..Request::default()
    }
}

impl Call {
    pub(super) async fn model(
        self: &Arc<Self>,
        request: &Request,
        asking: &Asking<'_>,
    ) -> Result<Response, Stop> {
        let (visit, run) = (self.visit(), &self.visit().run);
        // The journal holds what is new in each request, and a digest of the rest.
        let whole = serde_json::to_vec(request).expect("keys are text");
        let is_new = |message: &&Message| !matches!(message, Message::Assistant { .. });
        let mut new_messages: Vec<_> = request
            .messages
            .iter()
            .rev()
            .take_while(is_new)
            .filter(|message| matches!(message, Message::User { .. }))
            .collect();
        new_messages.reverse();
        let system = request.system.as_ref().filter(|_| !new_messages.is_empty());
        let shown = json!({ "system": system, "new_messages": new_messages, "messages": request.messages.len(), "digest": hex::encode(Sha256::digest(&whole)) });
        let begun = self.begin(EffectKind::Model, Class::Read, &shown)?;

        if let Some(allowance) = asking.allowance.filter(|_| begun.is_due()) {
            allowance.wait_for_room(request, whole.len()).await;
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
            let mut request = Request { provider, model, ..request.clone() };
            reserved = asking
                .allowance
                .map(|allowance| allowance.reserve(&config, &mut request, whole.len()))
                .transpose()?;
            Ok((config, request))
        };
        let send = |(config, mut request): (Arc<crate::config::Config>, Request)| async move {
            let unsent = |fault| SendError { fault, maybe_delivered: false };
            self.load_attachments(&mut request).await.map_err(unsent)?;
            let (node_id, publish_reply) = (&visit.node().id, asking.stream == Some(true));
            let report = |delta: &str| visit.emit(EventKind::Token { node_id, delta, publish_reply });
            let on_token = (asking.stream.is_some() && run.listener.is_some()).then_some(&report as OnToken);
            let response = config
                .models(&run.project.egress)
                .complete(&request, asking.api_key, on_token)
                .await
                .map_err(unsent)?;
            visit.spend(response.usage);
            let mut result = json!(response);
            (result["provider"], result["model"]) = (request.provider.into(), request.model.into());
            Ok(Reply::Value(result))
        };
        let outcome = begun.external(allowed, send).await?;
        let response = outcome
            .and_then(|reply| Response::deserialize(reply.into_value()).map_err(crate::run::unreadable));
        let used = response.as_ref().map_or(0, |response| response.usage.total_tokens());
        asking.allowance.inspect(|allowance| allowance.settle(reserved.unwrap_or(0), used));
        let response = response?;
        response.fault().map_or(Ok(response), |fault| Err(fault.into()))
    }

    async fn load_attachments(&self, request: &mut Request) -> Result<(), Fault> {
        let (run, mut is_newest) = (&self.visit().run, true);
        for message in request.messages.iter_mut().rev() {
            let Message::User { text, attachments } = message else { continue };
            for attachment in attachments.iter_mut() {
                let (store, digest) = (run.project.store.clone(), attachment.digest.clone());
                let content = run.ask_store(async move { Attachment::load(&digest, &*store).await }).await;
                // The run has stopped, so this fault is never stored, and its next commit unwinds it.
                let stopped = |_| Fault::new(FaultKind::Config, "the store failed");
                attachment.bytes = content.map_err(stopped)?.map(Into::into);
                if attachment.bytes.is_none() && is_newest {
                    let message = format!(
                        "the attachment `{}` is not in the store; pass the file with --attach",
                        attachment.name
                    );
                    return Err(Fault::new(FaultKind::InvalidInput, message));
                } else if attachment.bytes.is_none() {
                    *text += &format!("\n\n(The file {} is no longer kept.)", attachment.name);
                }
            }
            attachments.retain(|attachment| attachment.bytes.is_some());
            is_newest = false;
        }
        Ok(())
    }
}
