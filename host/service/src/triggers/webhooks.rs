//! Takes the requests of webhooks.

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tenon_base::{Error, MemoryReservation, Refusal, Result, refused};
use tenon_journal::{Outcome, now_us};
use tenon_project::internals::{Firing, event_of};
use tenon_trigger::{
    Trigger, TriggerSource, TriggerTarget, WebhookRequest, WebhookTrigger, new_occasion, replayable_occasion,
    run_id,
};

use super::{delivery, occasion};
use crate::Service;

/// A request to a webhook, whose head has passed and whose body is still to be read.
pub struct Hook {
    service: Service,
    name: String,
    trigger: Trigger,
    webhook: WebhookTrigger,
    secret: String,
    headers: HeaderMap,
    query: String,
    /// When the head arrived, in seconds since 1970. A slow body does not make its signature stale.
    arrived: u64,
}

/// What a webhook's sender is to be told.
#[derive(Debug)]
pub enum Delivered {
    /// The run is stored.
    Accepted {
        /// The run's id.
        run_id: String,
        /// Whether an earlier request had started the run.
        is_repeat: bool,
    },
    /// The event is stored.
    Sent {
        /// Whether an earlier request had sent the event.
        is_repeat: bool,
    },
    /// The webhook responds with the run's reply, and the run has stopped in time.
    Stopped(Box<Outcome>),
    /// The sender's own protocol asks for this text.
    Text(String),
}

impl Service {
    /// Begins to take a request to the webhook with this name. One that cannot be its sender's is denied.
    pub async fn hook(&self, name: &str, headers: HeaderMap, query: &str) -> Result<Hook> {
        let config = self.trigger_settings();
        let Some(trigger @ Trigger { source: TriggerSource::Webhook(webhook), .. }) =
            config.triggers.get(name)
        else {
            return Err(
                refused!(Missing, "there is no such webhook"; "`tenon trigger list` shows those there are"),
            );
        };
        let secret = match webhook.verifier.secret() {
            Some(secret) => secret
                .render(&self.internals().workspace.secrets)
                .map_err(|fault| hidden(name, fault.into()))?,
            None => String::new(),
        };
        let arrived = now_us() / 1_000_000;
        webhook.verifier.check_head(
            WebhookRequest { headers: &headers, query, body: &[] },
            &secret,
            arrived,
        )?;
        let (service, name, query) = (self.clone(), name.to_owned(), query.to_owned());
        Ok(Hook {
            service,
            name,
            trigger: trigger.clone(),
            webhook: webhook.clone(),
            secret,
            headers,
            query,
            arrived,
        })
    }
}

impl Hook {
    /// Verifies the body, and stores the run. `memory` counts the request until the run counts it.
    pub async fn deliver(self, body: Vec<u8>, memory: &MemoryReservation) -> Result<Delivered> {
        let (name, verifier) = (&self.name, &self.webhook.verifier);
        let request = WebhookRequest { headers: &self.headers, query: &self.query, body: &body };
        let identity = match memory.compute(|| verifier.verify(request, &self.secret, self.arrived)) {
            Err(denial @ Error::Refused(Refusal::Denied, _)) => return Err(denial),
            verified => verified.map_err(|error| hidden(name, error))?,
        };
        let (mut content, attachments) = delivery::content(&self.headers, body, memory).await?;
        if let Some(members) = content.as_object_mut().filter(|_| verifier.is_slack()) {
            if let (Some("url_verification"), Some(Value::String(challenge))) =
                (members.get("type").and_then(Value::as_str), members.get("challenge"))
            {
                return Ok(Delivered::Text(challenge.clone()));
            }
            delivery::tidy_slack_body(members);
        }
        // A proxy may copy the request's address, and so its encoded token, into a header.
        let holds_secret = |text: &str| {
            let decoded = percent_decode_str(text).decode_utf8_lossy();
            !self.secret.is_empty() && (text.contains(&self.secret) || decoded.contains(&self.secret))
        };
        let is_shown = |name: &str, value: &str| !verifier.is_credential(name) && !holds_secret(value);
        let mut details = json!({
            "body": null,
            "headers": delivery::headers(&self.headers, is_shown),
            "query": delivery::query(&self.query, is_shown),
        });
        details["body"] = content;
        if let TriggerTarget::Event { name: event, key } = &self.trigger.target {
            if !attachments.is_empty() {
                return Err(
                    refused!(Invalid, "an event takes no files"; "send JSON, text or a form of fields"),
                );
            }
            let event = event_of(event, key, details, identity.key.map(|key| run_id(&[name], &key)))?;
            let sent = self.service.send_with(event, identity.is_replayable).await;
            let is_repeat = sent.map_err(|error| for_sender(name, error))?.is_repeat;
            return Ok(if verifier.is_slack() {
                Delivered::Text(String::new())
            } else {
                Delivered::Sent { is_repeat }
            });
        }
        let may_repeat = identity.key.is_some();
        let key = identity.key.unwrap_or_else(new_occasion);
        let key = if identity.is_replayable { replayable_occasion(&key) } else { key };
        let run_id = run_id(&[name], &self.service.under_profile(occasion(&key)));
        let mut firing = Firing::new(name, &self.trigger, run_id.clone(), details);
        (firing.input.attachments, firing.may_repeat) = (attachments, may_repeat);
        memory.clear();
        let handle = self.service.fire(firing).await.map_err(|error| for_sender(name, error))?;
        let is_repeat = handle.is_none();
        let sync =
            || async { self.service.store().sync_starts().await.map_err(|error| hidden(name, error.into())) };
        if let Some(limit) = self.webhook.reply_within {
            let stopped = async {
                match handle {
                    Some(handle) => handle.outcome().await,
                    None => self.service.until_remote_run_stops(&run_id).await,
                }
            };
            // The run is stored whatever happens here, so the sender has no reason to try again.
            if let Ok(Ok(outcome)) = tokio::time::timeout(limit, stopped).await
                && !outcome.status.is_unfinished()
            {
                // A run that this request saw stop has synced its journal.
                if is_repeat {
                    sync().await?;
                }
                return Ok(Delivered::Stopped(outcome.into()));
            }
        }
        sync().await?;
        // Slack shows its user whatever a command's response holds.
        Ok(if verifier.is_slack() {
            Delivered::Text(String::new())
        } else {
            Delivered::Accepted { run_id, is_repeat }
        })
    }
}

fn for_sender(name: &str, error: Error) -> Error {
    match error {
        Error::Refused(Refusal::Invalid | Refusal::TooLarge | Refusal::Busy, _) => error,
        _ => hidden(name, error),
    }
}

/// Logs a fault of the project, which is none of the sender's business.
fn hidden(name: &str, error: Error) -> Error {
    tenon_base::throttled!(tracing::error!("the webhook `{name}` cannot start its run: {error}"));
    refused!(Busy, "this webhook cannot take requests now, and the server's log says why"; "try again later")
}
