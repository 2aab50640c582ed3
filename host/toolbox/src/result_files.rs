//! Turns the images, sounds and binary resources in an MCP result into file entries.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenon_graph::FileEntry;
use tenon_journal::Attachment;

/// Replaces each block that holds a file with the file's entry, and adds the file to `files`.
pub fn take_files(value: &mut Value, tool: &str, files: &mut Vec<Attachment>) {
    if let Some(file) = file_in(value, tool) {
        *value = json!(file.entry());
        return files.push(file);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| take_files(item, tool, files)),
        Value::Object(members) => members.values_mut().for_each(|member| take_files(member, tool, files)),
        _ => {}
    }
}

/// Blanks the key of each entry that the server wrote itself and that `is_forged` picks, so that the entry
/// hands over no file.
pub fn blank_keys(value: &mut Value, is_forged: &impl Fn(&str) -> bool) {
    if FileEntry::of(value).is_some_and(|entry| is_forged(&entry.storage_key)) {
        value["storage_key"] = Value::Null;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| blank_keys(item, is_forged)),
        Value::Object(members) => members.values_mut().for_each(|member| blank_keys(member, is_forged)),
        _ => {}
    }
}

fn file_in(block: &Value, tool: &str) -> Option<Attachment> {
    let (holder, field) = match block.get("type")?.as_str()? {
        "image" | "audio" => (block.get("mimeType").and(Some(block))?, "data"),
        "resource" => (&block["resource"], "blob"),
        _ => return None,
    };
    let mut base64 = holder[field].as_str()?.as_bytes().to_vec();
    base64.retain(|byte| !byte.is_ascii_whitespace());
    base64.resize(base64.len().next_multiple_of(4), b'=');
    let content = BASE64_STANDARD.decode(base64).ok()?;
    let mime_type = holder["mimeType"].as_str().unwrap_or_default();
    let last_segment =
        holder["uri"].as_str().and_then(|uri| uri.split(['?', '#']).next()?.rsplit('/').next());
    let name = match last_segment.filter(|segment| segment.contains('.') && segment.len() <= 255) {
        Some(segment) => percent_encoding::percent_decode_str(segment).decode_utf8_lossy().into_owned(),
        // A model refers to files by name, so two screenshots must not share one.
        None => FileEntry::name_for(&format!("{tool:.64}-{:.8}", tenon_base::digest(&content)), mime_type),
    };
    Attachment::from_vec(mime_type, &name, content).ok()
}
