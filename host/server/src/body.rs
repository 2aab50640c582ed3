//! Extractors that read a request within limits on size, time and total memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use crate::AppState;
use crate::error::{ApiError, ApiResult};
use crate::quota::{self, RequestResources};

pub const MAX_TEXT_BYTES: usize = 4 << 20;
/// The limit on all the bodies that are being read at one time.
pub const MAX_TOTAL_BYTES: usize = 128 << 20;
/// A body's deadline moves by one second for each so many bytes that arrive.
const SLOWEST_BYTES_A_SECOND: f64 = (64 << 10) as f64;

pub struct BodyLimits {
    bytes: Semaphore,
    timeout: Duration,
}

impl BodyLimits {
    pub fn new(timeout: Duration) -> Self {
        Self { bytes: Semaphore::new(MAX_TOTAL_BYTES), timeout }
    }
}

/// A body of up to `MAX` bytes.
pub struct RawBody<const MAX: usize = MAX_TEXT_BYTES>(pub Vec<u8>);

impl<const MAX: usize> FromRequest<AppState> for RawBody<MAX> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &AppState) -> ApiResult<Self> {
        let too_large = || {
            let message = format!("the body is larger than {} MB; send less", MAX >> 20);
            ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
        };
        let too_slow = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body came too slowly");
        let too_many = |_| {
            ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "busy", "too many bodies are arriving; try again")
        };
        if request.body().size_hint().lower() > MAX as u64 {
            return Err(too_large());
        }
        let resources = request.extensions().get::<Arc<RequestResources>>().cloned();
        let (tenant_bytes, mut tenant_permit) =
            (resources.as_ref().and_then(|resources| resources.body_bytes.as_ref()), None::<SemaphorePermit>);
        let (mut chunks, mut body) = (request.into_body().into_data_stream(), Vec::new());
        let (mut deadline, BodyLimits { bytes, .. }) = (Instant::now() + app.bodies.timeout, &app.bodies);
        let mut permit = bytes.try_acquire_many(0).map_err(too_many)?;
        while let Some(chunk) = tokio::time::timeout_at(deadline, chunks.next()).await.map_err(too_slow)? {
            let chunk =
                chunk.map_err(|cause| ApiError::invalid(format!("the body is incomplete: {cause}")))?;
            if body.len() + chunk.len() > MAX {
                return Err(too_large());
            }
            if let Some(tenant_bytes) = tenant_bytes {
                let mut more = tenant_bytes
                    .try_acquire_many(chunk.len() as u32)
                    .map_err(|_| quota::too_many("bodies arriving"))?;
                tenant_permit.take().into_iter().for_each(|earlier| more.merge(earlier));
                tenant_permit = Some(more);
            }
            permit.merge(bytes.try_acquire_many(chunk.len() as u32).map_err(too_many)?);
            deadline += Duration::from_secs_f64(chunk.len() as f64 / SLOWEST_BYTES_A_SECOND);
            body.extend_from_slice(&chunk);
        }
        if let Some(RequestResources { memory, .. }) = resources.as_deref() {
            memory.reserve(body.len())?;
            // A text body is about to be parsed, so its parsed size counts too.
            if MAX == MAX_TEXT_BYTES {
                memory.reserve(memory.compute(|| tenon_graph::size_when_parsed(&body)))?;
            }
        }
        Ok(Self(body))
    }
}

/// A body in UTF-8.
pub struct TextBody(pub String);

impl FromRequest<AppState> for TextBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &AppState) -> ApiResult<Self> {
        let RawBody::<MAX_TEXT_BYTES>(body) = RawBody::from_request(request, app).await?;
        let text = String::from_utf8(body);
        text.map(Self).map_err(|cause| ApiError::invalid(format!("the body is not UTF-8: {cause}")))
    }
}

/// A JSON object, whatever its content type says. No body is an empty object.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<AppState> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &AppState) -> ApiResult<Self> {
        let resources = request.extensions().get::<Arc<RequestResources>>().cloned();
        let RawBody::<MAX_TEXT_BYTES>(body) = RawBody::from_request(request, app).await?;
        let json =
            if body.is_empty() { b"{}" } else { body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body) };
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(ApiError::invalid("the body must be a JSON object"));
        }
        tenon_graph::check_json_keys(json).map_err(|fault| ApiError::invalid(fault.message))?;
        let parse = || axum::Json::<T>::from_bytes(json);
        resources
            .map_or_else(parse, |resources| resources.memory.compute(parse))
            .map(|json| Self(json.0))
            .map_err(|rejection| {
                let text = rejection.body_text();
                let cause = text.split_once(": ").map_or(&*text, |(_, cause)| cause);
                ApiError::invalid(match cause.contains("recursion limit exceeded") {
                    true => "the body is nested too deeply; keep it within 100 levels".to_owned(),
                    false => format!("the body's JSON is wrong: {cause}"),
                })
            })
    }
}

/// axum's extractors, with refusals in Tenon's shape.
macro_rules! wrap_extractors {
    ($($name:ident),*) => {$(
        pub struct $name<T>(pub T);

        impl<T: DeserializeOwned + Send> FromRequestParts<AppState> for $name<T> {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, app: &AppState) -> ApiResult<Self> {
                let extracted = axum::extract::$name::from_request_parts(parts, app).await;
                extracted.map(|value| Self(value.0)).map_err(|rejection| ApiError::invalid(rejection.body_text()))
            }
        }
    )*};
}

wrap_extractors!(Path, Query);

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> ApiResult<Option<&'a str>> {
    let text = headers.get(name).map(|value| str::from_utf8(value.as_bytes())).transpose();
    text.map_err(|_| ApiError::invalid(format!("the header `{name}` is not UTF-8")))
}
