//! An HTTP request, as an effect.

use std::sync::Arc;
use std::time::Duration;

use tenon_access::{EffectFuture, HttpRequest, Reply, SecretText, SendError};
use tenon_base::{Fault, FaultKind, QualifiedName};
use tenon_journal::{EffectClass, EffectKind};
use tenon_link::config::Config;

use super::Call;

/// Who sends a request, and on what terms.
pub(crate) struct Sender {
    /// The NAME of its `[grants.NAME]`.
    pub who: QualifiedName,
    pub is_idempotent: bool,
    pub max_response_bytes: usize,
    /// For a sender that has no deadline of its own.
    pub timeout: Option<Duration>,
    /// Added as the request leaves, like a grant's own.
    pub headers: Result<Vec<(String, SecretText)>, Fault>,
}

impl Call {
    pub(crate) fn http(self: &Arc<Self>, request: HttpRequest, sender: Sender) -> EffectFuture {
        let Sender { who, is_idempotent, max_response_bytes, timeout, headers } = sender;
        let class = match (request.is_safe(), is_idempotent) {
            (true, _) => EffectClass::Read,
            (false, true) => EffectClass::Idempotent,
            (false, false) => EffectClass::Write,
        };
        let (begun, run) = (self.begin(EffectKind::Http, class, &request), self.visit().run.clone());
        Box::pin(async move {
            let (who, run, begun) = (&who, &run, begun?);
            if let Some(canned) = &run.start.canned_http {
                let answer = |()| async {
                    let reply = canned.answer(who, &request);
                    reply.map(Reply::Http).map_err(|fault| SendError { fault, maybe_delivered: false })
                };
                return begun.external(|| Ok(()), answer).await;
            }
            // Waiting for the rate comes first, since until it is over nothing is in doubt.
            let mut turn = None;
            if begun.is_due() {
                turn = Some(
                    run.environment
                        .egress_of(who)
                        .wait_for_rate(who, run.environment.config.recent().grant(who), &request)
                        .await,
                );
            }
            let allowed = || {
                let (config, headers) = (run.current_config()?, headers?);
                config.grant(who).check_http(who, &request)?;
                let extended = (!headers.is_empty())
                    .then(|| config.grant(who).with_headers(who, &request, headers))
                    .transpose()?;
                Ok((config, extended, request))
            };
            let send = |(config, extended, request): (Arc<Config>, Option<_>, _)| async move {
                let sending = run.environment.egress_of(who).send_with_permit(
                    turn.expect("it is due"),
                    who,
                    extended.as_ref().unwrap_or(config.grant(who)),
                    request,
                    max_response_bytes,
                );
                let Some(limit) = timeout else { return sending.await.map(Reply::Http) };
                let message = format!(
                    "`{who}` got no response in {} ms; to wait longer, raise `timeout_ms` under [limits.{who}]",
                    limit.as_millis()
                );
                let late =
                    SendError { fault: Fault::new(FaultKind::Timeout, message), maybe_delivered: true };
                tokio::time::timeout(limit, sending).await.unwrap_or(Err(late)).map(Reply::Http)
            };
            begun.external(allowed, send).await
        })
    }
}
