//! Routes for renaming and deleting definitions and variables, and for undoing that.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use tenon::refactor::{Applied, Plan, Refactoring, Refactorings, Terms};

use super::Route;
use crate::AppState;
use crate::auth::Caller;
use crate::body::{JsonBody, Path, Query};
use crate::error::{ApiError, ApiResult};

pub fn table() -> Vec<Route> {
    routes! {
        get "/api/refactorings" history,
        post "/api/refactorings" apply,
        post "/api/refactorings/plan" plan,
        post "/api/refactorings/{id}/undo" undo,
        delete "/api/refactorings/{id}" forget,
    }
}

/// The project's refactorings, for a caller who may edit its files.
struct Editor(Refactorings);

impl FromRequestParts<AppState> for Editor {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &AppState) -> ApiResult<Self> {
        let caller = Caller::from_request_parts(parts, app).await?;
        Ok(Self(Refactorings::of(caller.needs_to_edit_files()?.project())?))
    }
}

#[derive(Deserialize)]
struct RefactorQuery {
    version: Option<String>,
    #[serde(default)]
    force: bool,
    #[serde(default)]
    erase: bool,
}

async fn history(Editor(refactorings): Editor) -> ApiResult<Json<Vec<Applied>>> {
    Box::pin(refactorings.forget_expired()).await;
    Ok(Json(refactorings.history()?))
}

async fn plan(Editor(refactorings): Editor, JsonBody(asked): JsonBody<Refactoring>) -> ApiResult<Json<Plan>> {
    Ok(Json(Box::pin(refactorings.plan(&asked)).await?))
}

async fn apply(
    Editor(refactorings): Editor,
    Query(RefactorQuery { version, force, erase }): Query<RefactorQuery>,
    JsonBody(asked): JsonBody<Refactoring>,
) -> ApiResult<Json<Applied>> {
    Ok(Json(refactorings.apply(asked, Terms { version, force, erase }).await?))
}

async fn undo(
    Editor(refactorings): Editor,
    Path(id): Path<String>,
    Query(options): Query<RefactorQuery>,
) -> ApiResult<Json<Applied>> {
    Ok(Json(refactorings.undo(Some(id), options.force).await?))
}

async fn forget(
    Editor(refactorings): Editor,
    Path(id): Path<String>,
    Query(options): Query<RefactorQuery>,
) -> ApiResult<StatusCode> {
    refactorings.forget(Some(id), options.force).await?;
    Ok(StatusCode::NO_CONTENT)
}
