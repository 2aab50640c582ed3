//! Routes about the server itself: health, metrics, the session and the stream of changes.

use std::future::ready;
use std::sync::LazyLock;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::response::sse::Event;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tenon::{Change, Health};
use tenon_graph::Document;

use crate::auth::{Caller, READS_RUNS};
use crate::error::{ApiError, ApiResult};
use crate::{AppState, run_polling, sse};

pub static OPENAPI: LazyLock<Value> = LazyLock::new(|| {
    let text = concat!(
        include_str!("../../openapi.yaml"),
        include_str!("../../openapi/paths/clients.yaml"),
        include_str!("../../openapi/paths/admin.yaml"),
        include_str!("../../openapi/paths/knowledge.yaml"),
        include_str!("../../openapi/paths/modules.yaml"),
        include_str!("../../openapi/paths/refactor.yaml"),
        include_str!("../../openapi/paths/testing.yaml"),
        include_str!("../../openapi/components.yaml"),
        include_str!("../../openapi/schemas/admin.yaml"),
        include_str!("../../openapi/schemas/knowledge.yaml"),
        include_str!("../../openapi/schemas/refactor.yaml"),
        include_str!("../../openapi/schemas/testing.yaml"),
    );
    Document::parse("openapi.yaml", text).expect("the document is valid YAML").value().clone()
});

pub async fn health(State(app): State<AppState>) -> (StatusCode, Json<Value>) {
    let health = app.service.health();
    let status = if health == Health::Ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({ "status": health })))
}

pub async fn openapi() -> Json<&'static Value> {
    Json(&OPENAPI)
}

pub async fn metrics(caller: Caller, State(app): State<AppState>) -> ApiResult {
    if caller.project().tenant_name().is_some() {
        return Err(ApiError::forbidden("the metrics count all tenants together; /api/usage has your own"));
    }
    let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, content_type)], app.metrics.text(&caller.service)).into_response())
}

pub async fn session(caller: Caller) -> Json<Value> {
    let mut session = json!({ "version": env!("CARGO_PKG_VERSION"), "scopes": caller.scopes, "edits_files": caller.edits_files });
    session["languages"] = json!(tenon::scaffold::Starter::all());
    if caller.edits_files {
        session["project"] = caller.project().root().to_string_lossy().into();
    }
    caller.project().tenant_name().into_iter().for_each(|tenant| session["tenant"] = tenant.into());
    Json(session)
}

pub async fn changes(caller: Caller, headers: HeaderMap) -> ApiResult {
    // A client that reads whole responses would wait for ever.
    if !sse::is_wanted(&headers)? {
        let message = "this is a stream without end; send `Accept: text/event-stream`";
        return Err(ApiError::new(StatusCode::NOT_ACCEPTABLE, "invalid_input", message));
    }
    let reads_runs = caller.needs(READS_RUNS).is_ok();
    let is_shown = move |change: &Change| ready(reads_runs || !matches!(change, Change::Run { .. }));
    let mut changes = caller.service.changes().boxed();
    if caller.edits_files {
        changes = run_polling::with_stored_runs(caller.project().clone(), changes).boxed();
    }
    let events = changes
        .filter(is_shown)
        .map(|change| Event::default().event(<&str>::from(&change)).data(json!(change).to_string()));
    Ok(sse::respond(caller, events))
}
