//! Writes the argument `body` in the media type that its operation declares.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use tenon_base::{Fault, digest, fault};
use tenon_graph::{FileEntry, check_text_size, text_of};

use crate::FileContents;
use crate::operation::{BodyKind, RequestBody, TextFormat};
use crate::reader::{bare, is_json};

impl RequestBody {
    pub fn files(&self, value: &Value) -> Vec<FileEntry> {
        match (&self.kind, value) {
            (BodyKind::File, value) => FileEntry::of(value).into_iter().collect(),
            (BodyKind::Multipart(_), Value::Object(fields)) => {
                fields.values().flat_map(values_of).filter_map(FileEntry::of).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The content type and the bytes.
    pub fn encode(&self, value: &Value, files: &FileContents) -> Result<(String, Vec<u8>), Fault> {
        let fields = || value.as_object().ok_or_else(|| fault!(InvalidInput, "`body` must be an object"));
        let bytes = match &self.kind {
            BodyKind::Json => value.to_string().into_bytes(),
            BodyKind::Text => text_of(value).into_owned().into_bytes(),
            BodyKind::Form(formats) => form(fields()?, formats)?.into_bytes(),
            BodyKind::Multipart(types) => return multipart(fields()?, types, files),
            BodyKind::File => {
                let entry = FileEntry::of(value).ok_or_else(|| not_a_file("body"))?;
                let content_type =
                    if self.media_type.contains('*') { &entry.mime_type } else { &self.media_type };
                return Ok((content_type.clone(), content(&entry, files)?.to_vec()));
            }
        };
        Ok((self.media_type.clone(), bytes))
    }
}

fn form(fields: &Map<String, Value>, formats: &BTreeMap<String, TextFormat>) -> Result<String, Fault> {
    let mut text = String::new();
    for (name, value) in fields {
        let format = formats
            .get(name)
            .copied()
            .unwrap_or(TextFormat { is_json: value.is_object(), ..TextFormat::FORM });
        for pair in format.pairs(name, value)? {
            text.extend([if text.is_empty() { "" } else { "&" }, &pair]);
        }
        check_text_size(text.len())?;
    }
    Ok(text)
}

fn multipart(
    fields: &Map<String, Value>,
    types: &BTreeMap<String, String>,
    files: &FileContents,
) -> Result<(String, Vec<u8>), Fault> {
    // The fields hold each file's digest, so no part can hold this one. A resumed call comes to the same one.
    let boundary = &digest(serde_json::to_vec(fields).expect("keys are text"))[..40];
    let (mut bytes, mut text_bytes) = (Vec::new(), 0);
    for (name, field) in fields.iter().filter(|(_, field)| !field.is_null()) {
        let declared = types.get(name).map(String::as_str);
        let is_declared_json = declared.is_some_and(|declared| is_json(&bare(declared)));
        let is_one_part = is_declared_json && !values_of(field).iter().any(|it| FileEntry::of(it).is_some());
        for value in if is_one_part { std::slice::from_ref(field) } else { values_of(field) } {
            let file = FileEntry::of(value);
            let is_structured = value.is_object() || value.is_array();
            let mut head =
                format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"", quoted(name));
            head.extend(
                file.iter()
                    .map(|file| format!("; filename=\"{}\"", quoted(&FileEntry::safe_name(&file.name)))),
            );
            let implied =
                file.as_ref().map(|file| &*file.mime_type).or(is_structured.then_some("application/json"));
            let content_type = declared.or(implied).map(|name| name.replace(char::is_control, ""));
            head.extend(content_type.map(|name| format!("\r\nContent-Type: {name}")));
            let text = if is_declared_json { value.to_string().into() } else { text_of(value) };
            text_bytes += head.len() + text.len();
            check_text_size(text_bytes)?;
            let content = file.as_ref().map_or(Ok(text.as_bytes()), |file| content(file, files))?;
            [head.as_bytes(), b"\r\n\r\n", content, b"\r\n"]
                .iter()
                .for_each(|it| bytes.extend_from_slice(it));
        }
    }
    bytes.extend_from_slice(format!("--{boundary}--\r\n").as_bytes());
    Ok((format!("multipart/form-data; boundary={boundary}"), bytes))
}

/// A list makes one part of each element.
fn values_of(field: &Value) -> &[Value] {
    field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice)
}

/// Escapes a name as browsers do. Some servers read a backslash as an escape, so it is escaped too.
fn quoted(name: &str) -> String {
    name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C")
}

fn content<'a>(entry: &FileEntry, files: &'a FileContents) -> Result<&'a [u8], Fault> {
    files.get(&entry.storage_key).map(Vec::as_slice).ok_or_else(|| not_a_file(&entry.name))
}

fn not_a_file(name: &str) -> Fault {
    fault!(InvalidInput, "`{name:.200}` is not a file"; "give a file entry, such as `attachments.0`")
}
