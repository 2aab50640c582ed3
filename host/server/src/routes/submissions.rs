//! Submitted components, and the grants and connections that a tenant gives its own code.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;
use tenon::{Scope, Submission, Submittable};

use super::definitions::{submit, version};
use crate::auth::Caller;
use crate::body::{JsonBody, Path, RawBody};
use crate::error::ApiResult;

pub async fn list(caller: Caller) -> ApiResult<Json<Vec<Submission>>> {
    Ok(Json(caller.needs(&[Scope::Author])?.project().submissions().list().await?))
}

pub async fn save_component(
    caller: Caller,
    Path(name): Path<String>,
    headers: HeaderMap,
    RawBody(wasm): RawBody<{ Submittable::Component.max_bytes() }>,
) -> ApiResult {
    submit(&caller, Submittable::Component, &name, wasm, &headers).await
}

pub async fn delete_component(
    caller: Caller,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> ApiResult<StatusCode> {
    let project = caller.needs(&[Scope::Author])?.project();
    project.submissions().withdraw(Submittable::Component, &name, version(&headers)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn connections(caller: Caller) -> ApiResult<Json<BTreeMap<String, Value>>> {
    Ok(Json(caller.needs(&[Scope::Author])?.project().connections().list().await?))
}

pub async fn set_connection(
    caller: Caller,
    Path(name): Path<String>,
    JsonBody(settings): JsonBody<Value>,
) -> ApiResult<StatusCode> {
    caller.needs(&[Scope::Author])?.project().connections().set(&name, &settings).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn remove_connection(caller: Caller, Path(name): Path<String>) -> ApiResult<StatusCode> {
    caller.needs(&[Scope::Author])?.project().connections().remove(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn grants(caller: Caller) -> ApiResult<Json<BTreeMap<String, Value>>> {
    Ok(Json(caller.needs(&[Scope::Author])?.project().grants().list().await?))
}

pub async fn set_grant(
    caller: Caller,
    Path(name): Path<String>,
    JsonBody(grant): JsonBody<Value>,
) -> ApiResult<StatusCode> {
    caller.needs(&[Scope::Author])?.project().grants().set(&name, &grant).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn remove_grant(caller: Caller, Path(name): Path<String>) -> ApiResult<StatusCode> {
    caller.needs(&[Scope::Author])?.project().grants().remove(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}
