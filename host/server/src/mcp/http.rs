//! MCP at `/mcp`. There are no sessions: each request has only what its own token gives.

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use futures_util::StreamExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tenon::Scope;

use super::{McpHandler, parsed_size};
use crate::auth::{Caller, unauthorized};
use crate::body::{MAX_TEXT_BYTES, RawBody};
use crate::error::{ApiError, ApiResult};

pub async fn post(caller: Caller, head: Parts, RawBody(body): RawBody) -> ApiResult {
    let handler = McpHandler(caller.needs(&[Scope::Run])?.service.exposure(Vec::new()));
    let memory = &caller.resources.memory;
    let size = memory.compute(|| parsed_size(&body));
    let size = size.map_err(|why| ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", why))?;
    tenon_graph::check_json_keys(&body).map_err(|fault| ApiError::invalid(fault.message))?;
    // rmcp makes three copies of the message, and one has been counted with the body.
    memory.reserve(2 * size)?;
    // The guard has checked Host and Origin, and knows the names that the operator allows.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_TEXT_BYTES);
    let service = StreamableHttpService::<_, NeverSessionManager>::new(
        move || Ok(handler.clone()),
        Default::default(),
        config,
    );
    let mut revoked = Box::pin(caller.until_revoked());
    let response = tokio::select! {
        response = service.handle(Request::from_parts(head, Body::from(body))) => response,
        () = &mut revoked => return Err(unauthorized("this token has been revoked")),
    };
    let (mut head, body) = response.map(Body::new).into_parts();
    let is = |kind: &str| head.headers.get(header::CONTENT_TYPE).is_some_and(|given| given == kind);
    if is("text/event-stream") {
        head.headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
        return Ok(Response::from_parts(
            head,
            Body::from_stream(body.into_data_stream().take_until(revoked)),
        ));
    }
    if head.status.is_success() || is("application/json") {
        return Ok(Response::from_parts(head, body));
    }
    let text = to_bytes(body, MAX_TEXT_BYTES).await.unwrap_or_default();
    Err(ApiError::new(head.status, "invalid_input", String::from_utf8_lossy(&text)))
}
