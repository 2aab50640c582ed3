//! Routes that read stored runs and threads.

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use serde::Deserialize;
use tenon::{RunFilter, RunQuery, Scope, Thread, Upgrade, UpgradeReport, UsageReport};

use crate::auth::{Caller, READS_RUNS};
use crate::body::{JsonBody, Path, Query};
use crate::error::{ApiError, ApiResult};
use crate::sse;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunsQuery {
    status: Option<String>,
    workflow: Option<String>,
    after: Option<String>,
    limit: Option<usize>,
    since_ms: Option<u64>,
    message: Option<String>,
    thread: Option<String>,
    error: Option<String>,
    details: Option<bool>,
}

impl RunsQuery {
    fn limit(&self) -> ApiResult<usize> {
        // The listing has taken these by now, and no other route may seem to obey them.
        if self.message.is_some() || self.thread.is_some() || self.error.is_some() || self.details.is_some() {
            return Err(ApiError::invalid(
                "only GET /api/runs takes `message`, `thread`, `error` and `details`",
            ));
        }
        let limit = Some(self.limit.unwrap_or(DEFAULT_LIMIT)).filter(|limit| (1..=MAX_LIMIT).contains(limit));
        limit.ok_or_else(|| ApiError::invalid(format!("`limit` goes from 1 to {MAX_LIMIT}")))
    }

    fn into_filter(self) -> ApiResult<RunFilter> {
        let names = self.status.iter().flat_map(|list| list.split_terminator(','));
        let statuses = names.map(|name| serde_json::from_value(name.into())).collect::<Result<_, _>>();
        Ok(RunFilter {
            statuses: statuses.map_err(|cause| ApiError::invalid(format!("`status` is wrong: {cause}")))?,
            limit: Some(self.limit()?),
            workflow: self.workflow,
            after: self.after,
            ..RunFilter::default()
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReplayRequest {
    latest: bool,
}

pub async fn runs(caller: Caller, Query(mut asked): Query<RunsQuery>) -> ApiResult {
    let query =
        RunQuery { message: asked.message.take(), thread: asked.thread.take(), error: asked.error.take() };
    let (journals, details) = (caller.needs(READS_RUNS)?.project().journals(), asked.details.take());
    let runs = journals.search(&asked.into_filter()?, &query).await?;
    Ok(match details {
        Some(true) => Json(journals.with_details(runs).await?).into_response(),
        _ => Json(runs).into_response(),
    })
}

pub async fn upgrade(caller: Caller, JsonBody(upgrade): JsonBody<Upgrade>) -> ApiResult<Json<UpgradeReport>> {
    caller.needs(&[Scope::Run])?.needs(&[Scope::Author])?;
    if upgrade.allow_changed_tools {
        caller.needs(&[Scope::Approve])?;
    }
    Ok(Json(caller.project().upgrade(&upgrade).await?))
}

pub async fn run(caller: Caller, Path(id): Path<String>) -> ApiResult {
    Ok(caller.reply(caller.needs(READS_RUNS)?.project().outcome(&id).await?))
}

pub async fn trace(caller: Caller, Path(id): Path<String>) -> ApiResult {
    Ok(caller.reply(caller.needs(READS_RUNS)?.project().trace(&id).await?))
}

pub async fn events(caller: Caller, Path(id): Path<String>, headers: HeaderMap) -> ApiResult {
    Ok(match caller.needs(READS_RUNS)?.service.follow(&id, sse::last_event_id(&headers)?).await? {
        Some(follower) => sse::of_run(caller, follower),
        // This tells an `EventSource` not to connect again.
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

pub async fn replay(
    caller: Caller,
    Path(id): Path<String>,
    JsonBody(replay): JsonBody<ReplayRequest>,
) -> ApiResult {
    let project = caller.needs(&[Scope::Run])?.needs(&[Scope::Author])?.project();
    Ok(caller.reply(project.replay(&id, replay.latest).await?))
}

pub async fn inbox(caller: Caller, Query(selection): Query<RunsQuery>) -> ApiResult {
    let (project, limit) = (caller.needs(READS_RUNS)?.project(), selection.limit()?);
    Ok(caller.reply(project.journals().inbox(selection.after, limit).await?))
}

pub async fn usage(caller: Caller, Query(selection): Query<RunsQuery>) -> ApiResult<Json<UsageReport>> {
    let since_ms = selection.since_ms.unwrap_or(0);
    Ok(Json(caller.needs(READS_RUNS)?.project().journals().usage(selection.into_filter()?, since_ms).await?))
}

pub async fn threads(caller: Caller, Query(selection): Query<RunsQuery>) -> ApiResult<Json<Vec<Thread>>> {
    let project = caller.needs(READS_RUNS)?.project();
    Ok(Json(project.threads().list(selection.after.as_deref(), selection.limit()?).await?))
}

pub async fn thread(caller: Caller, Path(id): Path<String>) -> ApiResult {
    Ok(caller.reply(caller.needs(READS_RUNS)?.project().threads().transcript(&id).await?))
}

pub async fn delete_thread(caller: Caller, Path(id): Path<String>) -> ApiResult<StatusCode> {
    caller.needs(&[Scope::Run])?.project().threads().delete(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}
