//! Routes for the operator's changes to the settings.

use std::collections::BTreeMap;
use std::future::ready;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::sse::Event;
use futures_util::future::{Either, select};
use futures_util::{FutureExt, StreamExt, stream};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tenon::TriggerSummary;
use tenon::admin::{Admin, GranteeKind, GuestAccess, Preview, Settings, SettingsChange};
use tokio::sync::oneshot;

use super::Route;
use crate::auth::Caller;
use crate::body::{JsonBody, Path, RawBody};
use crate::error::{ApiError, ApiResult};
use crate::{AppState, sse};

/// A change may hold an OpenAPI file.
const MAX_CHANGE_BYTES: usize = 32 << 20;

pub fn table() -> Vec<Route> {
    routes! {
        get "/api/settings" settings,
        post "/api/settings/preview" preview,
        post "/api/settings/apply" apply,
        post "/api/settings/offer" offer,
        get "/api/{kind}/{name}/access" access,
        post "/api/connections/{name}/sign-in" sign_in,
        delete "/api/connections/{name}/sign-in" sign_out,
        get "/api/triggers" triggers,
        post "/api/triggers/{name}/fire" fire,
    }
}

/// The operator, in the studio. Anyone else is refused before a body is read.
struct StudioOperator(Caller);

impl FromRequestParts<AppState> for StudioOperator {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &AppState) -> ApiResult<Self> {
        let caller = Caller::from_request_parts(parts, app).await?;
        caller.needs_to_edit_files()?;
        Ok(Self(caller))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ApplyRequest {
    change: SettingsChange,
    preview: String,
    #[serde(default)]
    keys: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OfferRequest {
    run_id: String,
    message: String,
}

async fn settings(StudioOperator(caller): StudioOperator) -> ApiResult<Json<Settings>> {
    Ok(Json(Admin::of(caller.project())?.settings()))
}

async fn preview(
    StudioOperator(caller): StudioOperator,
    body: RawBody<MAX_CHANGE_BYTES>,
) -> ApiResult<Json<Preview>> {
    Ok(Json(Admin::of(caller.project())?.preview(&parse(body)?).await?))
}

async fn apply(
    StudioOperator(caller): StudioOperator,
    body: RawBody<MAX_CHANGE_BYTES>,
) -> ApiResult<Json<Value>> {
    let (ApplyRequest { change, preview, keys }, project) = (parse(body)?, caller.project().clone());
    // A change that has begun is finished, even if the page is closed.
    let applying = tokio::spawn(async move { Admin::of(&project)?.apply(&change, &preview, &keys).await });
    let warnings = applying.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))?;
    caller.service.expire_links();
    Ok(Json(json!({ "warnings": warnings })))
}

fn parse<T: DeserializeOwned>(RawBody(body): RawBody<MAX_CHANGE_BYTES>) -> ApiResult<T> {
    serde_json::from_slice(&body)
        .map_err(|cause| ApiError::invalid(format!("the body is no change: {cause}")))
}

async fn offer(
    StudioOperator(caller): StudioOperator,
    JsonBody(asked): JsonBody<OfferRequest>,
) -> ApiResult<Json<Value>> {
    Ok(Json(json!({ "offer": Admin::of(caller.project())?.offer(&asked.run_id, &asked.message).await? })))
}

async fn access(
    StudioOperator(caller): StudioOperator,
    Path((kind, name)): Path<(GranteeKind, String)>,
) -> ApiResult<Json<GuestAccess>> {
    Ok(Json(Admin::of(caller.project())?.access(kind, &name).await?))
}

/// Sends `prompt` if a person must act, and then `done` or `error`. Closing the stream ends the sign-in.
async fn sign_in(StudioOperator(caller): StudioOperator, Path(name): Path<String>) -> ApiResult {
    Admin::of(caller.project())?.check_connection(&name)?;
    let (project, (tell, told)) = (caller.project().clone(), oneshot::channel());
    let connecting =
        async move { project.connections().connect(&name, |prompt| drop(tell.send(prompt))).await };
    let (prompt, rest) = match select(connecting.boxed(), told).await {
        Either::Left((outcome, _)) => (None, ready(Ok(outcome?)).boxed()),
        Either::Right((prompt, connecting)) => (prompt.ok(), connecting),
    };
    let event = |name, data: Value| Event::default().event(name).data(data.to_string());
    let end = rest.map(move |outcome| match outcome {
        Ok(()) => event("done", json!({})),
        Err(error) => event("error", ApiError::from(error).body()),
    });
    let prompt = prompt.map(|prompt| event("prompt", json!(prompt)));
    Ok(sse::respond(caller, stream::iter(prompt).chain(stream::once(end))))
}

async fn sign_out(StudioOperator(caller): StudioOperator, Path(name): Path<String>) -> ApiResult<StatusCode> {
    Admin::of(caller.project())?.check_connection(&name)?;
    caller.project().connections().forget(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn triggers(StudioOperator(caller): StudioOperator) -> ApiResult<Json<Vec<TriggerSummary>>> {
    Ok(Json(caller.project().triggers().list().await?))
}

async fn fire(
    StudioOperator(caller): StudioOperator,
    Path(name): Path<String>,
    JsonBody(overrides): JsonBody<Map<String, Value>>,
) -> ApiResult<Json<Value>> {
    Ok(Json(json!({ "run_id": Box::pin(caller.service.fire_trigger(&name, overrides)).await? })))
}
