//! Starting, resuming and stopping runs.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tenon::{Decision, Input, Resume, RunHandle, Runnable, Scope, Status};

use super::files::{Uploaded, attachments};
use crate::auth::Caller;
use crate::body::{JsonBody, Path, header};
use crate::error::{ApiError, ApiResult};
use crate::{AppState, sse};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StartRequest {
    workflow: Option<String>,
    agent: Option<String>,
    message: Option<String>,
    state: Option<Map<String, Value>>,
    attachments: Vec<Uploaded>,
    id: Option<String>,
    #[serde(alias = "thread_id")]
    thread: Option<String>,
    timezone: Option<String>,
    locale: Option<String>,
    strict: bool,
    background: bool,
}

/// The fields are the options of `tenon resume`, which the library's messages name.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ResumeRequest {
    message: Option<String>,
    pause: Option<String>,
    attachments: Vec<Uploaded>,
    approve: Option<bool>,
    reject: Option<bool>,
    except: BTreeSet<String>,
    edits: BTreeMap<String, Map<String, Value>>,
    arguments: BTreeMap<String, Value>,
    retry: bool,
    done: Option<String>,
    fail: bool,
    latest: bool,
    background: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForkRequest {
    from: u64,
    #[serde(default)]
    latest: bool,
    #[serde(default)]
    background: bool,
}

/// What a request's headers say about its run. They are read before anything is started.
pub struct RunHeaders {
    idempotency_key: Option<String>,
    /// The id after which events begin, if the client wants events.
    events_after: Option<u64>,
}

impl FromRequestParts<AppState> for RunHeaders {
    type Rejection = ApiError;

    async fn from_request_parts(Parts { headers, .. }: &mut Parts, _: &AppState) -> ApiResult<Self> {
        let idempotency_key = header(headers, "idempotency-key")?.map(str::to_owned);
        let events_after = sse::is_wanted(headers)?.then(|| sse::last_event_id(headers)).transpose()?;
        Ok(Self { idempotency_key, events_after })
    }
}

pub async fn start(
    caller: Caller,
    headers: RunHeaders,
    JsonBody(mut start): JsonBody<StartRequest>,
) -> ApiResult {
    match (start.workflow.take(), &start.agent) {
        (Some(name), None) => begin(caller, headers, Runnable::Workflow(name), start).await,
        _ => Err(ApiError::invalid("give a `workflow`, and no `agent`; /api/chat talks to agents")),
    }
}

pub async fn chat(
    caller: Caller,
    headers: RunHeaders,
    JsonBody(mut start): JsonBody<StartRequest>,
) -> ApiResult {
    match (start.agent.take(), &start.message, &start.workflow) {
        (Some(name), Some(_), None) => begin(caller, headers, Runnable::Agent(name), start).await,
        _ => Err(ApiError::invalid("give an `agent` and a `message`, and no `workflow`")),
    }
}

async fn begin(
    caller: Caller,
    mut headers: RunHeaders,
    runnable: Runnable,
    start: StartRequest,
) -> ApiResult {
    caller.needs(&[Scope::Run])?;
    let id = match (start.id, headers.idempotency_key.take()) {
        (Some(id), Some(key)) if id != key => {
            return Err(ApiError::invalid("`id` and `Idempotency-Key` differ; give one of them"));
        }
        (id, key) => id.or(key),
    };
    // A repeated request must mean the same thread.
    let new_thread =
        || matches!(runnable, Runnable::Agent(_)).then(|| id.clone().unwrap_or_else(tenon::new_id));
    let thread = start.thread.or_else(new_thread);
    let input = Input {
        message: start.message,
        state: start.state.unwrap_or_default(),
        attachments: attachments(&caller, start.attachments).await?,
        id,
        thread: thread.clone(),
        timezone: start.timezone,
        locale: start.locale,
        strict: start.strict,
    };
    // The run counts its input from here on.
    caller.resources.memory.clear();
    let launched = caller.service.start(runnable, input).await?;
    headers.respond(caller, launched, start.background, thread).await
}

pub async fn resume(
    caller: Caller,
    Path(id): Path<String>,
    mut headers: RunHeaders,
    JsonBody(mut request): JsonBody<ResumeRequest>,
) -> ApiResult {
    let answer = request.take_answer()?;
    caller.needs(Scope::for_resuming(answer.as_ref()))?;
    let attachments = attachments(&caller, request.attachments).await?;
    let resume = Resume {
        answer,
        attachments,
        pause: request.pause,
        latest: request.latest,
        key: headers.idempotency_key.take(),
    };
    let launched = caller.service.resume_with_scopes(&id, resume, &caller.scopes).await?;
    headers.respond(caller, launched, request.background, None).await
}

pub async fn cancel(caller: Caller, Path(id): Path<String>) -> ApiResult {
    Ok(caller.reply(caller.needs(&[Scope::Run])?.service.cancel(&id).await?))
}

pub async fn fork(
    caller: Caller,
    Path(id): Path<String>,
    headers: RunHeaders,
    JsonBody(fork): JsonBody<ForkRequest>,
) -> ApiResult {
    // A fork may keep an approval that lets later steps run again, so forking needs both scopes.
    caller.needs(&[Scope::Run])?.needs(&[Scope::Approve])?;
    if headers.idempotency_key.is_some() {
        return Err(ApiError::invalid("every fork is a new run, so leave out `Idempotency-Key`"));
    }
    let launched = caller.service.fork(&id, fork.from, fork.latest).await?;
    headers.respond(caller, launched, fork.background, None).await
}

impl ResumeRequest {
    fn take_answer(&mut self) -> ApiResult<Option<tenon::Answer>> {
        let (approve, reject) = (self.approve == Some(true), self.reject == Some(true));
        let (message, is_decision) = (self.message.take(), approve || reject);
        let verdicts = [approve, reject, self.retry, self.fail, self.done.is_some()];
        let verdicts = verdicts.into_iter().filter(|is_given| *is_given).count();
        let wrong = match () {
            () if verdicts > 1 => "give only one of `approve`, `reject`, `retry`, `done` and `fail`",
            () if is_decision => {
                let (except, edits) = (std::mem::take(&mut self.except), std::mem::take(&mut self.edits));
                let arguments = std::mem::take(&mut self.arguments);
                let decision = Decision { approved: approve, except, edits, arguments, feedback: message };
                return Ok(Some(tenon::Answer::Decide(decision)));
            }
            () if !self.except.is_empty() || !self.edits.is_empty() || !self.arguments.is_empty() => {
                "`except`, `edits` and `arguments` go only with `approve` or `reject`"
            }
            // A client that writes out every default gives both.
            () if verdicts == 0 && message.is_none() && self.approve != self.reject => {
                "`false` decides nothing; give `approve: true` or `reject: true`"
            }
            () if verdicts == 1 && message.is_some() => "`retry`, `done` and `fail` take no `message`",
            () if self.retry => return Ok(Some(tenon::Answer::Retry)),
            () if self.fail => return Ok(Some(tenon::Answer::Fail)),
            () => {
                return Ok(self.done.take().map(tenon::Answer::Done).or(message.map(tenon::Answer::Text)));
            }
        };
        Err(ApiError::invalid(wrong))
    }
}

impl RunHeaders {
    async fn respond(
        self,
        caller: Caller,
        run: RunHandle,
        in_background: bool,
        thread: Option<String>,
    ) -> ApiResult {
        if in_background && run.is_under_way() {
            let mut accepted = json!({ "run_id": run.run_id(), "status": Status::Running });
            thread.into_iter().for_each(|thread| accepted["thread_id"] = thread.into());
            return Ok((StatusCode::ACCEPTED, Json(accepted)).into_response());
        }
        Ok(match self.events_after.filter(|_| !in_background) {
            Some(after) => sse::of_run(caller, run.events(after)),
            None => caller.reply(run.outcome().await?),
        })
    }
}
