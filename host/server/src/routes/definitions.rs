//! Reading, checking and saving definitions.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use tenon::refactor::{Refactoring, Refactorings, Subject, Terms};
use tenon::{Edit, Kind, Leftovers, LocatedProblem, Scope, Submission, Submittable};

use crate::AppState;
use crate::auth::Caller;
use crate::body::{self, Path, Query, TextBody};
use crate::error::{ApiError, ApiResult};

/// The definition that a path names.
pub struct DefinitionPath(Kind, String);

impl FromRequestParts<AppState> for DefinitionPath {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &AppState) -> ApiResult<Self> {
        let Path((folder, name)) = Path::<(String, String)>::from_request_parts(parts, app).await?;
        let kind = Kind::ALL.into_iter().find(|kind| kind.folder() == folder);
        Ok(Self(kind.ok_or_else(super::no_such_path)?, name))
    }
}

impl DefinitionPath {
    /// Whether this caller's change to the definition goes to the store, and not to the project's files.
    fn is_submission(&self, caller: &Caller) -> ApiResult<bool> {
        Ok(!caller.needs(&[Scope::Author])?.edits_files
            || caller.project().submissions().contains(self.0, &self.1))
    }

    fn with(self, headers: &HeaderMap, text: String) -> ApiResult<Edit> {
        // YAML takes JSON too, so it is the safer guess.
        let is_json = body::header(headers, "content-type")?.is_some_and(|kind| kind.contains("json"));
        Ok(Edit { kind: self.0, name: self.1, text, is_json })
    }
}

#[derive(Deserialize)]
pub struct SaveOptions {
    leftovers: Option<Leftovers>,
}

pub async fn list(caller: Caller) -> ApiResult {
    let definitions = caller.needs(&[Scope::Author])?.project().definitions();
    caller
        .reply_in_turn(async {
            Ok(Vec::from_iter(Kind::ALL.into_iter().flat_map(|kind| definitions.list(kind))))
        })
        .await
}

pub async fn check_all(caller: Caller) -> ApiResult {
    let definitions = caller.needs(&[Scope::Author])?.project().definitions();
    caller.reply_in_turn(async { Ok(verdict(&definitions.check_all().await)) }).await
}

pub async fn check(
    caller: Caller,
    named: DefinitionPath,
    headers: HeaderMap,
    TextBody(text): TextBody,
) -> ApiResult<Json<Value>> {
    let project = caller.needs(&[Scope::Author])?.project();
    Ok(Json(verdict(
        &project.definitions().check_edit(named.with(&headers, text)?, caller.edits_files).await?,
    )))
}

pub async fn read(caller: Caller, DefinitionPath(kind, name): DefinitionPath) -> ApiResult {
    let text = caller.needs(&[Scope::Author])?.project().definitions().get(kind, &name)?;
    let etag = [(header::ETAG, format!("\"{}\"", text.version))];
    let describe = async {
        let text = if caller.edits_files { text } else { text.without_keys() };
        let mut definition = json!(text);
        definition["value"] = text.value().into();
        Ok(definition)
    };
    Ok((etag, caller.reply_in_turn(describe).await?).into_response())
}

pub async fn save(
    caller: Caller,
    named: DefinitionPath,
    Query(options): Query<SaveOptions>,
    headers: HeaderMap,
    TextBody(text): TextBody,
) -> ApiResult {
    if named.is_submission(&caller)? {
        return submit(&caller, named.0.into(), &named.1, text.into(), &headers).await;
    }
    let edit = named.with(&headers, text)?;
    let saved =
        caller.project().definitions().save(edit.clone(), version(&headers)?, options.leftovers).await?;
    Ok(report_saved(&caller, saved, edit).await)
}

pub async fn delete(caller: Caller, named: DefinitionPath, headers: HeaderMap) -> ApiResult<StatusCode> {
    let (project, DefinitionPath(kind, name), version) = (caller.project(), &named, version(&headers)?);
    match named.is_submission(&caller)? {
        true => project.submissions().withdraw((*kind).into(), name, version).await?,
        false => {
            project.definitions().check_version(*kind, name, version)?;
            let deletion = Refactoring::Delete { kind: Subject::Definition(*kind), name: name.clone() };
            Refactorings::of(project)?.apply(deletion, Terms::default()).await?;
        }
    }
    Ok(StatusCode::NO_CONTENT)
}

pub async fn read_source(caller: Caller, DefinitionPath(kind, name): DefinitionPath) -> ApiResult {
    let text = caller.needs_to_edit_files()?.project().definitions().source(kind, &name)?;
    Ok(tagged(&text.version, json!(text)))
}

pub async fn save_source(
    caller: Caller,
    named: DefinitionPath,
    headers: HeaderMap,
    TextBody(text): TextBody,
) -> ApiResult {
    let (project, DefinitionPath(kind, name)) = (caller.needs_to_edit_files()?.project(), &named);
    let definition = project.definitions().get(*kind, name)?;
    let saved = project.definitions().save_source(*kind, name, text, version(&headers)?)?;
    Ok(report_saved(&caller, saved, named.with(&headers, definition.text)?).await)
}

pub async fn submit(
    caller: &Caller,
    kind: Submittable,
    name: &str,
    content: Vec<u8>,
    headers: &HeaderMap,
) -> ApiResult {
    let project = caller.needs(&[Scope::Author])?.project();
    let (Submission { file, version, .. }, problems) =
        project.submit(kind, name, content, version(headers)?).await?;
    Ok(tagged(&version, json!({ "ok": true, "problems": problems, "file": file, "version": version })))
}

async fn report_saved(caller: &Caller, saved: tenon::Text, definition: Edit) -> Response {
    // The file is written, so even broken settings are only a problem to list.
    let problems = caller.project().definitions().check_edit(definition, true).await;
    let problems =
        problems.unwrap_or_else(|error| error.problems().iter().cloned().map(Into::into).collect());
    let mut report = verdict(&problems);
    (report["file"], report["version"]) = (saved.file.into(), saved.version.as_str().into());
    tagged(&saved.version, report)
}

fn verdict(problems: &[LocatedProblem]) -> Value {
    json!({ "ok": !problems.iter().any(|placed| placed.problem.is_error()), "problems": problems })
}

fn tagged(version: &str, body: Value) -> Response {
    ([(header::ETAG, format!("\"{version}\""))], Json(body)).into_response()
}

/// Returns the version that the client expects. A weak tag counts, since compressing proxies weaken tags.
pub fn version(headers: &HeaderMap) -> ApiResult<Option<&str>> {
    Ok(body::header(headers, "if-match")?.map(|tag| tag.trim_start_matches("W/").trim_matches('"')))
}
