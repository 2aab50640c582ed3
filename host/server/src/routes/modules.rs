//! Routes for the project's own code that bodies import.

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use tenon::Text;

use super::Route;
use super::definitions::version;
use crate::auth::Caller;
use crate::body::{Path, TextBody};
use crate::error::ApiResult;

pub fn table() -> Vec<Route> {
    routes! {
        get "/api/modules" list,
        get "/api/modules/{name}" read,
        put "/api/modules/{name}" save,
        delete "/api/modules/{name}" delete,
    }
}

async fn list(caller: Caller) -> ApiResult<Json<Vec<String>>> {
    Ok(Json(caller.needs_to_edit_files()?.project().definitions().modules()?))
}

async fn read(caller: Caller, Path(path): Path<String>) -> ApiResult<Json<Text>> {
    Ok(Json(caller.needs_to_edit_files()?.project().definitions().module(&path)?))
}

async fn save(
    caller: Caller,
    Path(path): Path<String>,
    headers: HeaderMap,
    TextBody(text): TextBody,
) -> ApiResult<Json<Text>> {
    let definitions = caller.needs_to_edit_files()?.project().definitions();
    let saved = definitions.save_module(&path, text, version(&headers)?)?;
    caller.service.expire_links();
    Ok(Json(saved))
}

async fn delete(caller: Caller, Path(path): Path<String>, headers: HeaderMap) -> ApiResult<StatusCode> {
    caller.needs_to_edit_files()?.project().definitions().delete_module(&path, version(&headers)?)?;
    caller.service.expire_links();
    Ok(StatusCode::NO_CONTENT)
}
