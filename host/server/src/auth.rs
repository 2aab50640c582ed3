//! Authentication. A handler can reach a project only through a [`Caller`].

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use tenon::{Actor, Project, Scope, Service, TokenDigest};

use crate::AppState;
use crate::error::{ApiError, ApiResult};
use crate::quota::RequestResources;

/// How soon a revoked token loses its open streams.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A request beyond the rate is refused this late, so that a client which repeats at once keeps no processor busy.
const REFUSAL_DELAY: Duration = Duration::from_millis(200);

/// Either of these may read runs and threads.
pub const READS_RUNS: &[Scope] = &[Scope::Run, Scope::Approve];

/// The holder of a valid token.
pub struct Caller {
    pub service: Service,
    pub scopes: BTreeSet<Scope>,
    /// Whether this is the operator, in the studio.
    pub edits_files: bool,
    pub resources: Arc<RequestResources>,
    /// The events that the token may send, or `None` for the operator's own token.
    events: Option<Vec<String>>,
    app: AppState,
    digest: TokenDigest,
}

impl FromRequestParts<AppState> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &AppState) -> ApiResult<Self> {
        let credentials = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        match credentials.and_then(|credentials| credentials.split_once(' ')) {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => {
                let mut caller = Self::with(app, TokenDigest::of(secret.trim())).await?;
                caller.resources = app.quotas.admit(caller.project())?.into();
                if let Err(refusal) = caller.project().quotas().admit_request() {
                    tokio::time::sleep(REFUSAL_DELAY).await;
                    return Err(refusal.into());
                }
                // The extractors of the body count it against this quota.
                parts.extensions.insert(caller.resources.clone());
                // A handler that needs the store or the settings reports their failure itself.
                if let Err(error) = caller.project().store().catch_up().await {
                    tenon_base::throttled!(tracing::warn!(
                        "cannot read the variables and submissions again: {error}"
                    ));
                }
                Ok(caller)
            }
            _ => Err(unauthorized("this needs a token; send `Authorization: Bearer TOKEN`")),
        }
    }
}

pub fn unauthorized(message: &str) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
}

impl Caller {
    async fn with(app: &AppState, digest: TokenDigest) -> ApiResult<Self> {
        let is_page = app.studio.as_ref().is_some_and(|studio| studio.has_token(&digest));
        let (service, scopes, edits_files, events) = if is_page || app.operator.matches(&digest) {
            let actor = if is_page { Actor::Studio } else { Actor::Operator };
            (app.service.clone().acting_as(actor), Scope::ALL.into(), app.is_studio, None)
        } else {
            let unknown = || unauthorized("this token is unknown or revoked; `tenon token add` makes one");
            let token = app.tokens.find(&digest).await?.ok_or_else(unknown)?;
            let service = token.tenant.map_or(Ok(app.service.clone()), |name| app.service.tenant(&name))?;
            (service.acting_as(Actor::Token { name: token.name }), token.scopes, false, Some(token.events))
        };
        let resources = RequestResources::without_quota(service.project()).into();
        Ok(Self { service, scopes, edits_files, resources, events, app: app.clone(), digest })
    }

    pub fn project(&self) -> &Project {
        self.service.project()
    }

    /// Passes if the token has any of these scopes.
    pub fn needs(&self, any_of: &[Scope]) -> ApiResult<&Self> {
        Scope::check(&self.scopes, any_of).map(|()| self).map_err(ApiError::forbidden)
    }

    pub fn needs_to_be_operator(&self) -> ApiResult<&Self> {
        let refusal = "only the operator may do this; use the token in TENON_TOKEN";
        self.events.is_none().then_some(self).ok_or_else(|| ApiError::forbidden(refusal))
    }

    /// An event may stand for a payment or a signature, so a token sends only the events that it names.
    pub fn needs_to_send(&self, event: &str) -> ApiResult<&Self> {
        let allows =
            |name: &String| name.strip_suffix('*').map_or(name == event, |start| event.starts_with(start));
        if self.events.as_ref().is_none_or(|names| names.iter().any(allows)) {
            return Ok(self);
        }
        Err(ApiError::forbidden(format!(
            "this token may not send the event `{event:.80}`; ask the operator for one made with `--event NAME`"
        )))
    }

    pub fn needs_to_edit_files(&self) -> ApiResult<&Self> {
        let refusal = "only the operator may do this, in the studio; edit the project itself";
        self.edits_files.then_some(self).ok_or_else(|| ApiError::forbidden(refusal))
    }

    /// A tenant has no files, and sets through the API what the operator sets in the studio.
    pub fn needs_to_edit_settings(&self) -> ApiResult<&Self> {
        match self.project().tenant_name() {
            Some(_) => self.needs(&[Scope::Author]),
            None => self.needs_to_edit_files(),
        }
    }

    /// Ends once the token is no longer valid.
    pub async fn until_revoked(self) {
        loop {
            tokio::time::sleep(RECHECK_INTERVAL).await;
            // An outage of the store revokes nothing.
            let refusal = Self::with(&self.app, self.digest.clone()).await.err();
            if refusal.is_some_and(|refusal| refusal.status != StatusCode::SERVICE_UNAVAILABLE) {
                return;
            }
        }
    }
}
