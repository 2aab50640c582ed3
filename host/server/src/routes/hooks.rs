//! The webhooks of `tenon.toml`. Their senders have no token, and prove themselves as each hook's `verify` says.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequest, Request, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::de::IgnoredAny;
use serde_json::json;
use tenon::{Delivered, Error, Outcome, Refusal, Status};

use crate::AppState;
use crate::body::{Path, RawBody};
use crate::error::{ApiError, ApiResult};

/// GitHub sends up to this much.
const MAX_BYTES: usize = 25 << 20;

pub async fn deliver(
    State(app): State<AppState>,
    Path(name): Path<String>,
    mut request: Request,
) -> ApiResult {
    if app.is_studio {
        return Err(ApiError::not_found("the studio runs no triggers; use `tenon serve`"));
    }
    let (headers, query) = (request.headers().clone(), request.uri().query().unwrap_or_default().to_owned());
    let hook = app.service.hook(&name, headers, &query).await.map_err(refusal)?;
    let resources = Arc::new(app.quotas.admit_webhook(app.service.project()).map_err(reworded)?);
    request.extensions_mut().insert(resources.clone());
    let RawBody::<MAX_BYTES>(body) = RawBody::from_request(request, &app).await.map_err(reworded)?;
    Ok(match hook.deliver(body, &resources.memory).await.map_err(refusal)? {
        Delivered::Accepted { run_id, is_repeat } => {
            let status = if is_repeat { StatusCode::OK } else { StatusCode::ACCEPTED };
            (status, Json(json!({ "run_id": run_id, "repeat": is_repeat }))).into_response()
        }
        Delivered::Sent { is_repeat } => {
            let status = if is_repeat { StatusCode::OK } else { StatusCode::ACCEPTED };
            (status, Json(json!({ "repeat": is_repeat }))).into_response()
        }
        Delivered::Stopped(outcome) => reply(*outcome)?,
        Delivered::Text(text) => text.into_response(),
    })
}

/// The sender sees the reply, and nothing else of the run.
fn reply(Outcome { run_id, status, reply, .. }: Outcome) -> ApiResult {
    if status == Status::Paused {
        return Ok(
            (StatusCode::ACCEPTED, Json(json!({ "run_id": run_id, "status": status }))).into_response()
        );
    }
    if status != Status::Completed {
        return Err(ApiError::new(
            StatusCode::BAD_GATEWAY,
            "failed",
            format!("run {run_id} ended as {status}"),
        ));
    }
    let is_json =
        reply.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(&reply).is_ok();
    let media_type = if is_json { "application/json" } else { "text/plain; charset=utf-8" };
    Ok(([(header::CONTENT_TYPE, media_type)], reply).into_response())
}

/// The quota's own message speaks of a tenant.
fn reworded(mut error: ApiError) -> ApiError {
    if error.status == StatusCode::TOO_MANY_REQUESTS {
        error.message = "too many webhooks are arriving; try again".to_owned();
    }
    error
}

fn refusal(error: Error) -> ApiError {
    match error {
        Error::Refused(Refusal::Denied, message) => {
            ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
        }
        error => error.into(),
    }
}
