//! Routes for tests and evaluations. They are for the operator in the studio.

use std::num::{NonZeroU16, NonZeroUsize};

use axum::Json;
use axum::extract::{FromRequestParts, MatchedPath, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tenon::testing::eval::{BackgroundProgress, EvalOptions, Evaluation, EvaluationPlan, Results};
use tenon::testing::{EditedFile, FileSummary, RecordedCase, Suite, TestFileKind, TestFilter, record_case};
use tenon::{Problem, Project, Text};
use tenon_base::block_in_place;

use super::Route;
use super::definitions::version;
use crate::AppState;
use crate::auth::Caller;
use crate::body::{JsonBody, Path, Query, TextBody};
use crate::error::{ApiError, ApiResult};

/// These are the defaults of the command line.
const TEST_JOBS: NonZeroUsize = NonZeroUsize::new(8).unwrap();
const EVALUATION_JOBS: NonZeroUsize = NonZeroUsize::new(4).unwrap();
/// Each listed result is read whole.
const MAX_LISTED_RESULTS: usize = 50;
const CASES_A_PAGE: usize = 50;

pub fn table() -> Vec<Route> {
    routes! {
        get "/api/tests" tests,
        get "/api/tests/{name}" read,
        put "/api/tests/{name}" save,
        delete "/api/tests/{name}" delete,
        post "/api/tests/{name}/check" check,
        post "/api/test-runs" run_tests,
        post "/api/runs/{id}/test" record_test,

        get "/api/datasets/{name}" read,
        put "/api/datasets/{name}" save,
        delete "/api/datasets/{name}" delete,
        post "/api/datasets/{name}/check" check,

        get "/api/evaluations" evaluations,
        get "/api/evaluations/{name}" read,
        put "/api/evaluations/{name}" save,
        delete "/api/evaluations/{name}" delete,
        post "/api/evaluations/{name}/check" check,
        get "/api/evaluations/{name}/plan" plan,
        post "/api/evaluations/{name}/start" start,
        post "/api/evaluations/{name}/cancel" cancel,
        get "/api/evaluations/{name}/results" results,
        delete "/api/evaluations/{name}/results/{id}" delete_results,
        get "/api/evaluations/{name}/cases" cases,
    }
}

/// The operator in the studio. Anyone else is refused before the rest of the request is read.
pub struct FileEditor(pub Caller);

impl FromRequestParts<AppState> for FileEditor {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &AppState) -> ApiResult<Self> {
        let caller = Caller::from_request_parts(parts, app).await?;
        caller.needs_to_edit_files()?;
        Ok(Self(caller))
    }
}

/// The file that a path names.
struct FilePath(EditedFile);

impl FromRequestParts<AppState> for FilePath {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &AppState) -> ApiResult<Self> {
        let FileEditor(caller) = FileEditor::from_request_parts(parts, app).await?;
        let Path(name) = Path::<String>::from_request_parts(parts, app).await?;
        let kind =
            match parts.extensions.get::<MatchedPath>().and_then(|path| path.as_str().split('/').nth(2)) {
                Some("tests") => TestFileKind::Tests,
                Some("evaluations") => TestFileKind::Evaluation,
                Some("datasets") => TestFileKind::DataSet,
                _ => return Err(super::no_such_path()),
            };
        Ok(Self(EditedFile::new(caller.project(), kind, &name)?))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RunTests {
    names: Vec<String>,
    case: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StartEvaluation {
    variants: Vec<String>,
    repeats: Option<NonZeroU16>,
    limit: Option<NonZeroUsize>,
    resume: Option<String>,
}

#[derive(Deserialize)]
struct CasesQuery {
    candidate: String,
    baseline: Option<String>,
    #[serde(default)]
    offset: usize,
}

async fn read(FilePath(file): FilePath) -> ApiResult<Json<Text>> {
    Ok(Json(file.read()?))
}

async fn save(
    FilePath(file): FilePath,
    headers: HeaderMap,
    TextBody(text): TextBody,
) -> ApiResult<Json<Value>> {
    let saved = file.save(text, version(&headers)?)?;
    let mut report = verdict(&file, &saved.text).await;
    (report["file"], report["version"]) = (saved.file.into(), saved.version.into());
    Ok(Json(report))
}

async fn delete(FilePath(file): FilePath, headers: HeaderMap) -> ApiResult<StatusCode> {
    file.delete(version(&headers)?)?;
    Ok(StatusCode::NO_CONTENT)
}

async fn check(FilePath(file): FilePath, TextBody(text): TextBody) -> Json<Value> {
    Json(verdict(&file, &text).await)
}

async fn verdict(file: &EditedFile, text: &str) -> Value {
    let problems = Box::pin(file.check(text)).await;
    json!({ "ok": !problems.iter().any(Problem::is_error), "problems": problems })
}

async fn tests(FileEditor(caller): FileEditor) -> Json<Vec<FileSummary>> {
    Json(block_in_place(|| FileSummary::of_tests(caller.project())))
}

async fn run_tests(
    FileEditor(caller): FileEditor,
    JsonBody(RunTests { names, case }): JsonBody<RunTests>,
) -> ApiResult {
    let suite = block_in_place(|| Suite::load(caller.project(), &TestFilter { names, case }))?;
    Ok(caller.reply(Box::pin(suite.run(TEST_JOBS, |_| {})).await?))
}

async fn record_test(FileEditor(caller): FileEditor, Path(run_id): Path<String>) -> ApiResult<Json<Value>> {
    let RecordedCase { file, unstable_keys } = Box::pin(record_case(caller.project(), &run_id)).await?;
    Ok(Json(json!({ "file": file, "unstable_keys": unstable_keys })))
}

async fn evaluations(FileEditor(caller): FileEditor, State(app): State<AppState>) -> Json<Value> {
    let describe = |summary: FileSummary| {
        let mut fields = json!(summary);
        fields["progress"] = json!(app.evaluations.progress(&summary.name));
        fields
    };
    Json(block_in_place(|| FileSummary::of_evaluations(caller.project())).into_iter().map(describe).collect())
}

async fn plan(FileEditor(caller): FileEditor, Path(name): Path<String>) -> ApiResult<Json<EvaluationPlan>> {
    Ok(Json(load(caller.project(), &name, EvalOptions::default()).await?.plan()))
}

async fn start(
    FileEditor(caller): FileEditor,
    State(app): State<AppState>,
    Path(name): Path<String>,
    JsonBody(StartEvaluation { variants, repeats, limit, resume }): JsonBody<StartEvaluation>,
) -> ApiResult<(StatusCode, Json<BackgroundProgress>)> {
    if resume.is_some() && (!variants.is_empty() || repeats.is_some() || limit.is_some()) {
        return Err(ApiError::invalid("a resumed evaluation keeps its options; give only `resume`"));
    }
    let resumed = resume.map(|id| open(caller.project(), &name, &id)).transpose()?;
    let options =
        resumed.as_ref().map_or(EvalOptions { variants, repeats, limit, threshold: None }, Results::options);
    let evaluation = load(caller.project(), &name, options).await?;
    Ok((
        StatusCode::ACCEPTED,
        Json(Box::pin(app.evaluations.start(evaluation, resumed, EVALUATION_JOBS)).await?),
    ))
}

async fn cancel(_: FileEditor, State(app): State<AppState>, Path(name): Path<String>) -> StatusCode {
    app.evaluations.cancel(&name).await;
    StatusCode::NO_CONTENT
}

async fn results(FileEditor(caller): FileEditor, Path(name): Path<String>) -> ApiResult {
    let (project, mut unreadable) = (caller.project(), Vec::new());
    let ids = Results::ids(project, &name);
    // A damaged file must not hide the others.
    let summary = |id: &String| match open(project, &name, id) {
        Ok(results) => Some(block_in_place(|| results.summary())),
        Err(error) => {
            unreadable.push(json!({ "id": id, "message": error.to_string() }));
            None
        }
    };
    let results = Vec::from_iter(ids.iter().rev().take(MAX_LISTED_RESULTS).filter_map(summary));
    Ok(caller.reply(json!({ "results": results, "unreadable": unreadable, "total": ids.len() })))
}

async fn delete_results(
    FileEditor(caller): FileEditor,
    Path((name, id)): Path<(String, String)>,
) -> ApiResult<StatusCode> {
    Results::delete(caller.project(), &name, &id)?;
    Ok(StatusCode::NO_CONTENT)
}

async fn cases(
    FileEditor(caller): FileEditor,
    Path(name): Path<String>,
    Query(query): Query<CasesQuery>,
) -> ApiResult {
    let candidate = open(caller.project(), &name, &query.candidate)?;
    let baseline = query.baseline.map(|reference| open(caller.project(), &name, &reference)).transpose()?;
    let page = block_in_place(|| {
        let comparison = baseline.as_ref().and_then(|baseline| candidate.compare_one(baseline));
        let rows = candidate.cases(baseline.as_ref(), comparison.as_ref());
        let shown = Vec::from_iter(rows.iter().skip(query.offset).take(CASES_A_PAGE));
        json!({ "comparison": comparison, "total": rows.len(), "cases": shown })
    });
    Ok(caller.reply(page))
}

async fn load(project: &Project, name: &str, options: EvalOptions) -> tenon::Result<Evaluation> {
    Box::pin(Evaluation::load(project, name, &options)).await
}

fn open(project: &Project, name: &str, reference: &str) -> tenon::Result<Results> {
    block_in_place(|| Results::open(project, name, reference))
}
