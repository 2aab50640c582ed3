//! An HTTP request, as an effect.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tenon_access::{EffectFuture, HttpRequest, Reply, SecretText, SendError};
use tenon_base::{Fault, QualifiedName, digest, fault, lock, message};
use tenon_journal::EffectKind;
use tenon_link::config::Config;

use super::{Call, GuestHost};

/// The guest or webhook that sends a request, and its limits.
pub(crate) struct Sender {
    /// The NAME of the sender's `[grants.NAME]`.
    pub who: QualifiedName,
    pub is_idempotent: bool,
    pub max_response_bytes: usize,
    /// A time limit for a sender that has no deadline of its own.
    pub timeout: Option<Duration>,
    /// Headers that are added as the request leaves, like those of a grant.
    pub headers: Result<Vec<(String, SecretText)>, Fault>,
    /// Whether the body may hold a stored file, so that the journal keeps only its digest and size.
    pub may_hold_file: bool,
}

impl GuestHost {
    pub(super) fn http(&self, request: HttpRequest) -> EffectFuture {
        let sender = Sender {
            who: self.component.name.clone(),
            is_idempotent: self.is_idempotent,
            max_response_bytes: self.limits.sent_bytes(),
            timeout: None,
            headers: self.meter.request().map(|()| Vec::new()),
            may_hold_file: lock(&self.files)
                .smallest_read
                .is_some_and(|size| request.body.len() >= size.max(1)),
        };
        self.call.http(request, sender)
    }
}

impl Call {
    pub(crate) fn http(self: &Arc<Self>, mut request: HttpRequest, sender: Sender) -> EffectFuture {
        let Sender { who, is_idempotent, max_response_bytes, timeout, headers, may_hold_file } = sender;
        let class = super::class_of(request.is_safe(), is_idempotent);
        let abridged = may_hold_file.then(|| {
            let body = std::mem::take(&mut request.body);
            let mut shown = json!(request);
            shown["body"] = json!({ "size": body.len(), "digest": digest(&body) });
            request.body = body;
            serde_json::value::to_raw_value(&shown).expect("keys are text")
        });
        let begun = self.begin_abridged(EffectKind::Http, class, &request, abridged);
        let run = self.visit().run.clone();
        Box::pin(async move {
            let (who, run, begun) = (&who, &run, begun?);
            if let Some(canned) = &run.start.canned_http {
                let answer = |()| async { Ok(Reply::Http(canned.answer(who, &request)?)) };
                return begun.external(|| Ok(()), answer).await;
            }
            // The rate limit is awaited before the intent is synced, so a crash meanwhile leaves no doubt.
            let (egress, mut permit) = (run.environment.egress_of(who), None);
            if begun.is_due() && run.mocks().is_none_or(|mocks| mocks.is_real(who)) {
                let config = run.environment.config.recent();
                permit = Some(egress.wait_for_rate(who, config.grant(who), &request).await);
            }
            let allowed = || {
                let (config, headers) = (run.current_config()?, headers?);
                config
                    .grant(who)
                    .check_http(who, &request)
                    .map_err(|denial| config.explain_denial(who, denial))?;
                let extended = (!headers.is_empty())
                    .then(|| config.grant(who).with_headers(who, &request, headers))
                    .transpose()?;
                Ok((config, extended, request))
            };
            let send = |(config, extended, request): (Arc<Config>, Option<_>, _)| async move {
                if let Some(mocked) =
                    run.mocks().and_then(|mocks| mocks.http(who, &request, max_response_bytes))
                {
                    let maybe_delivered = false;
                    return mocked.map(Reply::Http).map_err(|fault| SendError { fault, maybe_delivered });
                }
                let sending = egress.send_with_permit(
                    permit.expect("a request that is due has a permit"),
                    who,
                    extended.as_ref().unwrap_or(config.grant(who)),
                    request,
                    max_response_bytes,
                );
                let Some(limit) = timeout else { return sending.await.map(Reply::Http) };
                let message = message!(
                    "`{who}` got no response in {} ms", limit.as_millis();
                    "to wait longer, raise `timeout_ms` under [limits.{who}]"
                );
                let late = SendError { fault: fault!(Timeout, message), maybe_delivered: true };
                tokio::time::timeout(limit, sending).await.unwrap_or(Err(late)).map(Reply::Http)
            };
            begun.external(allowed, send).await
        })
    }
}
