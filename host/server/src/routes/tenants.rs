//! A tenant's quotas, and the export and erasure of its data.

use axum::Json;
use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::stream;
use tenon::{Erased, Error, QuotaUse};

use crate::auth::Caller;
use crate::body::Path;
use crate::error::ApiResult;

pub async fn quotas(caller: Caller) -> ApiResult<Json<Vec<QuotaUse>>> {
    Ok(Json(caller.project().quotas().usage().await?))
}

/// An error part way cuts the response off, so that no client takes it for whole.
pub async fn export(caller: Caller, Path(name): Path<String>) -> ApiResult {
    let export = caller.needs_to_be_operator()?.project().tenant_data().export(&name).await?;
    let lines = stream::unfold(export, |mut export| async {
        let line = export.next().await?.inspect_err(|error| tracing::error!("an export failed: {error}"));
        Some((line, export))
    });
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}

/// The erasure goes on if the caller does not wait.
pub async fn erase(caller: Caller, Path(name): Path<String>) -> ApiResult<Json<Erased>> {
    let project = caller.needs_to_be_operator()?.project().clone();
    let erasing = tokio::spawn(async move { project.tenant_data().erase(&name).await });
    Ok(Json(erasing.await.map_err(|cause| Error::System(cause.to_string().into()))??))
}
