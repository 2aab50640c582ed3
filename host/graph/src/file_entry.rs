//! File entries: the JSON objects that stand for stored files in the state and in results.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_base::{Fault, fault, is_digest};

const MAX_NAME_BYTES: usize = 1024;
const MAX_SAFE_NAME_BYTES: usize = 200;
const MAX_TYPE_BYTES: usize = 255;
const UNKNOWN_TYPE: &str = "application/octet-stream";
/// The usual extensions of types that have many, where the subtype is not the usual one.
const EXTENSIONS: &[(&str, &str)] = &[
    ("application/msword", "doc"),
    ("application/octet-stream", "bin"),
    ("application/vnd.ms-excel", "xls"),
    ("audio/mpeg", "mp3"),
    ("image/jpeg", "jpg"),
    ("text/markdown", "md"),
    ("text/plain", "txt"),
];

/// A file as a value. The store holds the content under `storage_key`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileEntry {
    /// `image`, `audio`, `video` or `document`.
    #[serde(default, rename = "type")]
    pub kind: String,
    /// The digest under which the content is stored.
    pub storage_key: String,
    /// The media type, such as `image/png`.
    pub mime_type: String,
    /// The file's name, which may be any text and so is not safe to use as a path.
    #[serde(default)]
    pub name: String,
}

impl FileEntry {
    /// Makes an entry. A missing type is guessed from the name, and a missing name is made from the type.
    pub fn new(storage_key: String, name: &str, mime_type: &str) -> Result<Self, Fault> {
        if name.len() > MAX_NAME_BYTES {
            return Err(fault!(InvalidInput, "a file's name takes at most {MAX_NAME_BYTES} bytes"));
        }
        let mime_type = match bare_type(mime_type) {
            Some(given) if given != UNKNOWN_TYPE => given,
            _ => mime_guess::from_path(name).first_raw().unwrap_or(UNKNOWN_TYPE).to_owned(),
        };
        let name = if name.is_empty() { Self::name_for("file", &mime_type) } else { name.to_owned() };
        let top_level =
            mime_type.split('/').next().filter(|kind| matches!(*kind, "image" | "audio" | "video"));
        Ok(Self { kind: top_level.unwrap_or("document").to_owned(), storage_key, mime_type, name })
    }

    /// A file name with the usual extension of a media type.
    pub fn name_for(stem: &str, mime_type: &str) -> String {
        let mime_type = bare_type(mime_type).unwrap_or_default();
        let known = mime_guess::get_mime_extensions_str(&mime_type).unwrap_or_default();
        let usual = EXTENSIONS.iter().find(|(listed, _)| *listed == mime_type).map(|(_, usual)| usual);
        let subtype = || known.iter().find(|known| mime_type.rsplit('/').next() == Some(known));
        format!("{stem}.{}", usual.or_else(subtype).or(known.first()).unwrap_or(&"bin"))
    }

    /// The last part of a name, changed so that it is safe to create in a folder and is not hidden there.
    pub fn safe_name(name: &str) -> String {
        let last = name.rsplit(['/', '\\']).map(str::trim).find(|part| !part.trim_matches('.').is_empty());
        let is_unsafe = |character| crate::is_control_or_bidi(character) || r#"<>:"|?*"#.contains(character);
        let mut safe = last.unwrap_or("file").replace(is_unsafe, "_");
        if safe.starts_with(['.', '-']) {
            safe.insert(0, '_');
        }
        // The end is kept, since it has the extension.
        if safe.len() > MAX_SAFE_NAME_BYTES {
            let half = MAX_SAFE_NAME_BYTES / 2;
            safe.replace_range(
                safe.floor_char_boundary(half)..safe.ceil_char_boundary(safe.len() - half),
                "",
            );
        }
        safe
    }

    /// Reads a value as an entry, if it has that shape. The shape does not show that the file exists.
    pub fn of(value: &Value) -> Option<Self> {
        value.get("storage_key")?.as_str().filter(|key| is_digest(key))?;
        Self::deserialize(value).ok()
    }

    /// The entries in a value, at any depth and in order.
    pub fn all_in(value: &Value) -> Vec<Self> {
        fn collect(value: &Value, found: &mut Vec<FileEntry>) {
            match value {
                Value::Array(items) => items.iter().for_each(|item| collect(item, found)),
                Value::Object(members) => {
                    // Comparing the keys costs less than hashing one, and most objects are no entry.
                    let has_key = members.keys().any(|key| key == "storage_key");
                    found.extend(has_key.then(|| FileEntry::of(value)).flatten());
                    members.values().for_each(|member| collect(member, found));
                }
                _ => {}
            }
        }
        let mut found = Vec::new();
        collect(value, &mut found);
        found
    }

    /// The keys of the entries in some values.
    pub fn keys_in<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
        values.into_iter().flat_map(Self::all_in).map(|entry| entry.storage_key).collect()
    }
}

/// A media type in lower case and without parameters, or `None` if the text is not one.
fn bare_type(text: &str) -> Option<String> {
    let bare = text.split(';').next()?.trim().to_ascii_lowercase();
    let is_token = |part: &str| {
        !part.is_empty()
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$&-^_.+".contains(&byte))
    };
    let (kind, subtype) = bare.split_once('/')?;
    (is_token(kind) && is_token(subtype) && bare.len() <= MAX_TYPE_BYTES).then_some(bare)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_and_a_type_complete_each_other() {
        for (name, given, expected) in [
            ("a.CSV", "", ["document", "text/csv", "a.CSV"]),
            ("memo.wav", "application/octet-stream", ["audio", "audio/wav", "memo.wav"]),
            ("a.txt", "Image/PNG; q=1", ["image", "image/png", "a.txt"]),
            ("Makefile", "text/html\r\nx: y", ["document", "application/octet-stream", "Makefile"]),
            ("", "image/jpeg", ["image", "image/jpeg", "file.jpg"]),
            ("", "text/html", ["document", "text/html", "file.html"]),
            ("", "", ["document", "application/octet-stream", "file.bin"]),
        ] {
            let FileEntry { kind, mime_type, name, .. } = FileEntry::new(String::new(), name, given).unwrap();
            assert_eq!([kind, mime_type, name], expected);
        }
    }

    #[test]
    fn any_name_becomes_one_short_visible_part() {
        assert_eq!(FileEntry::safe_name("../../out/q1 report.pdf"), "q1 report.pdf");
        let mut random = fastrand::Rng::with_seed(18);
        let pieces = ["/", "\\", ".", "..", "-", " ", "a", "é", "\0", "\u{1b}", "\u{202e}", &"😀".repeat(40)];
        for _ in 0..2000 {
            let name: String = (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let safe = FileEntry::safe_name(&name);
            assert!(
                (1..=MAX_SAFE_NAME_BYTES).contains(&safe.len()) && !safe.starts_with(['.', '-']),
                "{name:?}"
            );
            assert!(!safe.contains(['/', '\\']) && !safe.contains(crate::is_control_or_bidi), "{name:?}");
        }
    }
}
