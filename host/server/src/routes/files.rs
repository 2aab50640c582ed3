//! Uploading and downloading files.

use axum::Json;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use tenon::{Attachment, FileEntry};

use crate::auth::{Caller, READS_RUNS};
use crate::body::{FileBody, Path, Query};
use crate::error::{ApiError, ApiResult};

const PATH: &str = "/api/attachments/";
const MAX_ATTACHMENTS: usize = 10;

#[derive(Deserialize)]
pub struct UploadQuery {
    name: String,
}

#[derive(Deserialize)]
pub struct DownloadQuery {
    name: Option<String>,
}

/// A stored file, as a request lists it.
#[derive(Deserialize)]
pub struct Uploaded {
    storage_key: String,
    name: String,
    #[serde(default)]
    mime_type: String,
}

pub async fn upload(
    caller: Caller,
    Query(UploadQuery { name }): Query<UploadQuery>,
    headers: HeaderMap,
    FileBody(content): FileBody,
) -> ApiResult<(StatusCode, Json<Value>)> {
    let (project, memory) = (caller.needs(READS_RUNS)?.project(), &caller.resources.memory);
    if crate::body::header(&headers, "content-type")?.is_some_and(|kind| kind.starts_with("multipart/")) {
        return Err(ApiError::invalid(
            "send the file itself and no form, as `curl --data-binary @FILE` does",
        ));
    }
    // A database's client copies what it sends.
    if project.store().is_shared() {
        memory.reserve(2 * content.len())?;
    }
    let attachment = memory.compute(|| Attachment::from_vec("", &name, content))?;
    Ok((StatusCode::CREATED, Json(project.uploads().save(attachment).await?)))
}

/// The content is untrusted, so it is always a download of unknown type, which no browser shows as a page.
pub async fn download(
    caller: Caller,
    Path(storage_key): Path<String>,
    Query(DownloadQuery { name }): Query<DownloadQuery>,
) -> ApiResult {
    let uploads = caller.needs(READS_RUNS)?.project().uploads();
    caller.resources.memory.reserve(uploads.size(&storage_key).await?)?;
    let content = caller.reserved_body(uploads.get(&storage_key).await?);
    let name = name.map(|name| format!("; filename*=UTF-8''{}", encoded(&FileEntry::safe_name(&name))));
    let disposition = format!("attachment{}", name.unwrap_or_default());
    Ok(([(header::CONTENT_DISPOSITION, disposition)], content).into_response())
}

/// The path from which a file can be downloaded.
pub fn path_of(FileEntry { storage_key, name, .. }: &FileEntry) -> String {
    format!("{PATH}{storage_key}?name={}", encoded(name))
}

/// The key in a URL that leads to the route for downloads.
pub fn key_in(url: &str) -> Option<&str> {
    url.split_once(PATH)?.1.split('?').next()
}

fn encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn check_attachment_count(count: usize) -> ApiResult<()> {
    if count > MAX_ATTACHMENTS {
        return Err(ApiError::invalid(format!("a message takes at most {MAX_ATTACHMENTS} attachments")));
    }
    Ok(())
}

pub async fn attachments(caller: &Caller, listed: Vec<Uploaded>) -> ApiResult<Vec<Attachment>> {
    check_attachment_count(listed.len())?;
    let mut attachments = Vec::new();
    for Uploaded { storage_key, name, mime_type } in listed {
        caller.project().uploads().size(&storage_key).await?;
        attachments.push(Attachment::uploaded(storage_key, &name, &mime_type)?);
    }
    Ok(attachments)
}
