//! Extractors that read a request within limits on size, time and total memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tenon::Attachment;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

use crate::AppState;
use crate::error::{ApiError, ApiResult};
use crate::quota::{self, RequestResources};

pub const MAX_TEXT_BYTES: usize = 4 << 20;
/// The limit on all the bodies that are being read at one time, except files.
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
        let too_many = |_| {
            ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "busy", "too many bodies are arriving; try again")
        };
        let resources = request.extensions().get::<Arc<RequestResources>>().cloned();
        let (tenant_bytes, mut tenant_permit) =
            (resources.as_ref().and_then(|resources| resources.body_bytes.as_ref()), None::<SemaphorePermit>);
        let mut permit = app.bodies.bytes.try_acquire_many(0).map_err(too_many)?;
        let admit = |bytes: usize| {
            if let Some(tenant_bytes) = tenant_bytes {
                let mut more = tenant_bytes
                    .try_acquire_many(bytes as u32)
                    .map_err(|_| quota::too_many("bodies arriving"))?;
                tenant_permit.take().into_iter().for_each(|earlier| more.merge(earlier));
                tenant_permit = Some(more);
            }
            permit.merge(app.bodies.bytes.try_acquire_many(bytes as u32).map_err(too_many)?);
            Ok(())
        };
        let body = read(request, app, MAX, Vec::new(), admit).await?;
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

/// An uploaded file. One may be larger than all that a tenant's other bodies may take, so it counts against
/// the host's memory as it arrives.
pub struct FileBody(pub Vec<u8>);

impl FromRequest<AppState> for FileBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &AppState) -> ApiResult<Self> {
        let resources = request.extensions().get::<Arc<RequestResources>>().cloned();
        let admit =
            |bytes| Ok(resources.as_ref().map_or(Ok(()), |resources| resources.memory.reserve(bytes))?);
        let buffer = Attachment::buffer(request.body().size_hint().lower() as usize);
        read(request, app, Attachment::MAX_BYTES, buffer, admit).await.map(Self)
    }
}

/// Reads a body of up to `max` bytes into `body`. `admit` is told the size of each chunk first.
async fn read(
    request: Request,
    app: &AppState,
    max: usize,
    mut body: Vec<u8>,
    mut admit: impl FnMut(usize) -> ApiResult<()>,
) -> ApiResult<Vec<u8>> {
    let too_large = || {
        let message = format!("the body is larger than {} MB; send less", max >> 20);
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
    };
    let too_slow = |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body came too slowly");
    if request.body().size_hint().lower() > max as u64 {
        return Err(too_large());
    }
    let (mut chunks, mut deadline) =
        (request.into_body().into_data_stream(), Instant::now() + app.bodies.timeout);
    while let Some(chunk) = tokio::time::timeout_at(deadline, chunks.next()).await.map_err(too_slow)? {
        let chunk = chunk.map_err(|cause| ApiError::invalid(format!("the body is incomplete: {cause}")))?;
        if body.len() + chunk.len() > max {
            return Err(too_large());
        }
        admit(chunk.len())?;
        deadline += Duration::from_secs_f64(chunk.len() as f64 / SLOWEST_BYTES_A_SECOND);
        body.extend_from_slice(&chunk);
    }
    Ok(body)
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
