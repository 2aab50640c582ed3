//! Routes for the documents of knowledge bases. They are for the operator in the studio.

use axum::Json;
use axum::http::StatusCode;
use serde::Deserialize;
use tenon::{Knowledge, Refreshed};

use super::Route;
use super::testing::FileEditor;
use crate::body::{Path, Query, RawBody};
use crate::error::ApiResult;

const MAX_DOCUMENT_BYTES: usize = Knowledge::MAX_DOCUMENT_BYTES;

pub fn table() -> Vec<Route> {
    routes! {
        post "/api/knowledge/{name}/index" index,
        get "/api/knowledge/{name}/documents" documents,
        get "/api/knowledge/{name}/documents/{id}" preview,
        put "/api/knowledge/{name}/documents/{id}" upload,
        delete "/api/knowledge/{name}/documents/{id}" delete,
    }
}

#[derive(Deserialize)]
struct DocumentQuery {
    #[serde(default)]
    replace: bool,
}

async fn index(FileEditor(caller): FileEditor, Path(base): Path<String>) -> ApiResult<Json<Refreshed>> {
    Ok(Json(Box::pin(caller.project().knowledge().index(&base)).await?))
}

async fn documents(FileEditor(caller): FileEditor, Path(base): Path<String>) -> ApiResult {
    Ok(caller.reply(caller.project().knowledge().documents(&base).await?))
}

async fn preview(
    FileEditor(caller): FileEditor,
    Path((base, document)): Path<(String, String)>,
) -> ApiResult {
    Ok(caller.reply(caller.project().knowledge().preview(&base, &document).await?))
}

async fn upload(
    FileEditor(caller): FileEditor,
    Path((base, document)): Path<(String, String)>,
    Query(DocumentQuery { replace }): Query<DocumentQuery>,
    RawBody(content): RawBody<MAX_DOCUMENT_BYTES>,
) -> ApiResult<StatusCode> {
    caller.project().knowledge().add_document(&base, &document, content, replace).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn delete(
    FileEditor(caller): FileEditor,
    Path((base, document)): Path<(String, String)>,
) -> ApiResult<StatusCode> {
    caller.project().knowledge().remove_document(&base, &document)?;
    Ok(StatusCode::NO_CONTENT)
}
