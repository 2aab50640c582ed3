//! Routes that list and try what definitions can use: tools, nodes, knowledge bases and variables.

use axum::Json;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tenon::scaffold::{ProjectTemplate, TEMPLATES};
use tenon::{Called, Kind, Scope, Services, Trial, Variable, VariableKind};

use crate::auth::Caller;
use crate::body::{JsonBody, Path};
use crate::error::{ApiError, ApiResult};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolCallRequest {
    input: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NodeCallRequest {
    data: Map<String, Value>,
    state: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchRequest {
    query: String,
    top_k: Option<u32>,
    threshold: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewVariable {
    value: String,
    kind: Option<VariableKind>,
}

pub async fn workflows(caller: Caller) -> ApiResult {
    caller.reply_in_turn(async { Ok(caller.project().definitions().runnable(Kind::Workflow)) }).await
}

pub async fn agents(caller: Caller) -> ApiResult {
    caller.reply_in_turn(async { Ok(caller.project().definitions().runnable(Kind::Agent)) }).await
}

pub async fn tools(caller: Caller) -> ApiResult {
    caller.reply_in_turn(caller.project().registry().tools()).await
}

pub async fn nodes(caller: Caller) -> ApiResult {
    caller.reply_in_turn(caller.project().registry().nodes()).await
}

/// A token that may only run must not call a tool past the agent that asks approval for it.
fn may_try(caller: &Caller) -> ApiResult<&Caller> {
    caller.needs(&[Scope::Run])?.needs(&[Scope::Author])
}

pub async fn call_tool(
    caller: Caller,
    Path(name): Path<String>,
    JsonBody(call): JsonBody<ToolCallRequest>,
) -> ApiResult<Json<Value>> {
    Ok(report(may_try(&caller)?.service.try_tool(&name, call.input.unwrap_or(json!({}))).await?))
}

pub async fn call_node(
    caller: Caller,
    Path(name): Path<String>,
    JsonBody(call): JsonBody<NodeCallRequest>,
) -> ApiResult<Json<Value>> {
    Ok(report(may_try(&caller)?.service.try_node(&name, call.data.into(), call.state).await?))
}

fn report(Trial { called, run_id, logs, denials, duration }: Trial) -> Json<Value> {
    let mut report = match called {
        Called::Returned(result) => json!({ "ok": true, "result": result }),
        Called::Failed(failure) => json!({ "ok": false, "error": failure }),
        Called::Unfinished(outcome) => {
            json!({ "ok": false, "status": outcome.status, "pauses": outcome.pauses })
        }
    };
    run_id.into_iter().for_each(|run_id| report["run_id"] = run_id.into());
    report["logs"] = json!(logs);
    report["denials"] = denials.into();
    report["duration_ms"] = (duration.as_micros() as f64 / 1000.0).into();
    Json(report)
}

pub async fn plugins(caller: Caller) -> ApiResult {
    caller.reply_in_turn(caller.needs(&[Scope::Author])?.project().registry().plugins()).await
}

pub async fn services(caller: Caller) -> ApiResult<Json<Services>> {
    Ok(Json(caller.needs(&[Scope::Author])?.project().registry().services()?))
}

pub async fn templates(caller: Caller) -> ApiResult<Json<Value>> {
    caller.needs(&[Scope::Author])?;
    let describe = |ProjectTemplate { id, description, files, .. }: &ProjectTemplate| json!({ "id": id, "description": description, "files": files.iter().copied().collect::<Value>() });
    Ok(Json(TEMPLATES.iter().map(describe).collect()))
}

pub async fn add_template(caller: Caller, Path(id): Path<String>) -> ApiResult<Json<Value>> {
    Ok(Json(json!(tenon::scaffold::add(caller.needs_to_edit_files()?.project().root(), &id)?)))
}

pub async fn knowledge_bases(caller: Caller) -> ApiResult<Json<Vec<String>>> {
    Ok(Json(caller.needs(&[Scope::Author])?.project().knowledge().list()))
}

pub async fn search(
    caller: Caller,
    Path(base): Path<String>,
    JsonBody(search): JsonBody<SearchRequest>,
) -> ApiResult<Json<Value>> {
    let project = caller.needs(&[Scope::Author])?.project();
    let (hits, index) = project.search(&base, &search.query, search.top_k, search.threshold).await?;
    Ok(Json(json!({ "hits": hits, "index": index })))
}

pub async fn variables(caller: Caller) -> ApiResult<Json<Vec<Variable>>> {
    Ok(Json(caller.needs(&[Scope::Author])?.project().variables().list().await?))
}

pub async fn set_variable(
    caller: Caller,
    Path(name): Path<String>,
    JsonBody(NewVariable { value, kind }): JsonBody<NewVariable>,
) -> ApiResult<StatusCode> {
    let project = caller.needs_to_edit_settings()?.project();
    project.variables().set(&name, &value, kind.unwrap_or(VariableKind::Credential)).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn remove_variable(caller: Caller, Path(name): Path<String>) -> ApiResult<StatusCode> {
    match caller.needs_to_edit_settings()?.project().variables().remove(&name).await? {
        true => Ok(StatusCode::NO_CONTENT),
        false => Err(ApiError::not_found(format!("there is no variable {name}; /api/variables lists them"))),
    }
}
