//! Sending events to the runs that wait for them.

use std::time::Duration;

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::Value;
use tenon::{NewEvent, Scope};

use crate::auth::Caller;
use crate::body::{JsonBody, header};
use crate::error::{ApiError, ApiResult};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SendRequest {
    event: String,
    key: Value,
    #[serde(default)]
    data: Value,
    id: Option<String>,
    ttl_ms: Option<u64>,
}

pub async fn send(caller: Caller, headers: HeaderMap, JsonBody(request): JsonBody<SendRequest>) -> ApiResult {
    caller.needs(&[Scope::Run])?.needs_to_send(&request.event)?;
    let id = match (request.id, header(&headers, "idempotency-key")?) {
        (Some(id), Some(key)) if id != key => {
            return Err(ApiError::invalid("`id` and `Idempotency-Key` differ; give one of them"));
        }
        (id, key) => id.or(key.map(str::to_owned)),
    };
    let key = match request.key {
        Value::String(key) => key,
        Value::Number(key) if !key.is_f64() => key.to_string(),
        _ => return Err(ApiError::invalid("`key` is neither text nor a whole number; give it as text")),
    };
    let ttl = request.ttl_ms.map(Duration::from_millis);
    let sent =
        caller.service.send(NewEvent { name: request.event, key, data: request.data, id, ttl }).await?;
    Ok((if sent.is_repeat { StatusCode::OK } else { StatusCode::ACCEPTED }, Json(sent)).into_response())
}
