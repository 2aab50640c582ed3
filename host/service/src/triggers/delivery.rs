//! Turns a webhook's request into the values that its run gets.

use std::convert::Infallible;

use futures_util::stream;
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use mime::Mime;
use serde_json::{Map, Value, json};
use tenon_base::{Error, MemoryReservation, Result, refused};
use tenon_graph::{parse_json, size_when_parsed};
use tenon_journal::Attachment;
use url::form_urlencoded;

const MAX_FIELDS: usize = 10_000;
const MAX_FILES: usize = 100;

/// The body as its content type describes it, and the files that it holds.
pub(super) async fn content(
    headers: &HeaderMap,
    body: Vec<u8>,
    memory: &MemoryReservation,
) -> Result<(Value, Vec<Attachment>)> {
    if body.is_empty() {
        return Ok((Value::Null, Vec::new()));
    }
    let declared = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.parse::<Mime>().ok());
    let declared = declared.unwrap_or(mime::APPLICATION_JSON);
    let is = |subtype| declared.subtype() == subtype || declared.suffix() == Some(subtype);
    let value = if declared.type_() == mime::MULTIPART && is(mime::FORM_DATA) {
        return multipart(&declared, body).await;
    } else if is(mime::JSON) {
        memory.reserve(memory.compute(|| size_when_parsed(&body)))?;
        let parsed = memory.compute(|| text(&declared, &body).map(|text| parse_json(&text)))?;
        parsed.map_err(
            |cause| refused!(Invalid, "the body is not JSON: {cause}"; "correct it, or its `Content-Type`"),
        )?
    } else if is(mime::WWW_FORM_URLENCODED) {
        form(&body)?
    } else if declared.type_() == mime::TEXT || is(mime::XML) {
        text(&declared, &body)?.into()
    } else {
        let file = Attachment::from_vec(declared.essence_str(), "", body)?;
        return Ok((json!(file.entry()), vec![file]));
    };
    Ok((value, Vec::new()))
}

pub(super) fn headers(headers: &HeaderMap, is_shown: impl Fn(&str, &str) -> bool) -> Map<String, Value> {
    let joined = |name| {
        Vec::from_iter(headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())))
            .join(", ")
    };
    let all = headers.keys().map(|name| (name.to_string(), joined(name)));
    all.filter(|(name, value)| is_shown(name, value)).map(|(name, value)| (name, value.into())).collect()
}

pub(super) fn query(query: &str, is_shown: impl Fn(&str, &str) -> bool) -> Map<String, Value> {
    let mut fields = Map::new();
    for (name, value) in
        form_urlencoded::parse(query.as_bytes()).filter(|(name, value)| is_shown(name, value))
    {
        add_field(&mut fields, name.into(), value.into());
    }
    fields
}

/// Slack sends an interaction as JSON in a form's field, and puts an older kind of secret in each body.
pub(super) fn tidy_slack_body(body: &mut Map<String, Value>) {
    if let Some(Ok(payload)) = body.get("payload").and_then(Value::as_str).map(parse_json) {
        *body = payload;
    }
    body.shift_remove("token");
}

fn text(declared: &Mime, bytes: &[u8]) -> Result<String> {
    let label = declared.get_param(mime::CHARSET).map_or("utf-8", |charset| charset.as_str());
    match encoding_rs::Encoding::for_label(label.as_bytes()).map(|encoding| encoding.decode(bytes)) {
        Some((text, _, false)) => Ok(text.into_owned()),
        _ => Err(refused!(Invalid, "the text is not in {label:.40}"; "name its `charset` in `Content-Type`")),
    }
}

fn form(body: &[u8]) -> Result<Value> {
    // This is what `curl -d` sends, and as a form it would be one field with a strange name.
    if body.starts_with(b"{") {
        return Err(
            refused!(Invalid, "the body is JSON, but its type says that it is a form"; "send `Content-Type: application/json`"),
        );
    }
    let mut fields = Map::new();
    for (count, (name, value)) in form_urlencoded::parse(body).enumerate() {
        if count == MAX_FIELDS {
            return Err(too_many());
        }
        add_field(&mut fields, name.into(), value.into());
    }
    Ok(fields.into())
}

async fn multipart(declared: &Mime, body: Vec<u8>) -> Result<(Value, Vec<Attachment>)> {
    let invalid =
        |cause| refused!(Invalid, "the form cannot be read: {cause}"; "send it as multipart/form-data");
    let boundary = multer::parse_boundary(declared).map_err(invalid)?;
    let mut parts = multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), boundary);
    let (mut fields, mut files) = (Map::new(), Vec::new());
    while let Some(part) = parts.next_field().await.map_err(invalid)? {
        if part.index() == MAX_FIELDS {
            return Err(too_many());
        }
        let (name, file_name) =
            (part.name().unwrap_or_default().to_owned(), part.file_name().map(str::to_owned));
        let declared = part.content_type().cloned();
        let bytes = part.bytes().await.map_err(invalid)?;
        let value = match file_name {
            None => text(&declared.unwrap_or(mime::TEXT_PLAIN), &bytes)?.into(),
            // A browser sends this for a field in which no file was chosen.
            Some(file_name) if file_name.is_empty() && bytes.is_empty() => continue,
            Some(_) if files.len() == MAX_FILES => return Err(too_many()),
            Some(file_name) => {
                let file = Attachment::of_type(
                    declared.as_ref().map_or("", Mime::essence_str),
                    Some(&file_name),
                    &bytes,
                )?;
                files.push(file.clone());
                json!(file.entry())
            }
        };
        add_field(&mut fields, name, value);
    }
    Ok((fields.into(), files))
}

/// A name that is repeated gets a list.
fn add_field(fields: &mut Map<String, Value>, name: String, value: Value) {
    match fields.get_mut(&name) {
        Some(Value::Array(values)) => values.push(value),
        Some(first) => *first = Value::Array(vec![first.take(), value]),
        None => drop(fields.insert(name, value)),
    }
}

fn too_many() -> Error {
    refused!(TooLarge, "the form has more than {MAX_FIELDS} fields or {MAX_FILES} files"; "send fewer")
}
