//! Reading the files of tests and evaluations, with each mistake reported at its line.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;
use tenon_base::{ErrorMessage, Problem, Result, message};
use tenon_graph::{Document, suggest};
use tenon_project::Project;

const MAX_FILE_BYTES: u64 = 100 << 20;

/// A mistake in a value.
pub(crate) struct Mistake {
    /// A JSON pointer from the value.
    pub pointer: String,
    pub message: String,
    pub help: String,
}

impl Mistake {
    pub fn new(pointer: impl Into<String>, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), message: message.into(), help: help.into() }
    }

    /// `pointer` is that of the value in the document.
    pub fn locate(self, document: &Document, pointer: &str) -> Problem {
        document.problem(&format!("{pointer}{}", self.pointer), self.message, self.help)
    }
}

pub(crate) fn read_document(root: &Path, file: &str) -> Result<Document> {
    let unreadable =
        |cause: &dyn std::fmt::Display| Problem::in_file(file, cause, "give a readable file in UTF-8");
    let bytes = read_within(root, "", file).map_err(|cause| unreadable(&cause))?;
    let text = String::from_utf8(bytes).map_err(|cause| unreadable(&cause))?;
    Ok(Document::parse(file, &text).map_err(|problem| *problem)?)
}

/// The text of `tenon.toml` and of the profile.
pub(crate) fn settings_text(project: &Project) -> String {
    project.internals().workspace.config.paths().filter_map(|path| fs::read_to_string(path).ok()).collect()
}

/// Reads the file that `from` names. Hidden files and the settings may hold secrets, so they are refused.
pub(crate) fn read_within(root: &Path, from: &str, name: &str) -> Result<Vec<u8>, ErrorMessage> {
    let unreadable = |cause: std::io::Error| message!("cannot read {name}: {cause}");
    let path = root.join(Path::new(from).parent().unwrap_or(Path::new(""))).join(name);
    let path = path.canonicalize().map_err(unreadable)?;
    let is_open = |inside: &Path| {
        let text = inside.to_string_lossy();
        let is_settings = text.starts_with("tenon.") && text.ends_with(".toml");
        !is_settings && inside.iter().all(|part| !part.as_encoded_bytes().starts_with(b"."))
    };
    if !path.strip_prefix(root).is_ok_and(is_open) {
        return Err(message!("{name} lies outside the project, or is hidden"));
    }
    match fs::metadata(&path).map_err(unreadable)? {
        found if !found.is_file() => Err(message!("{name} is not a file")),
        found if found.len() > MAX_FILE_BYTES => Err(message!("{name} is larger than 100 MB")),
        _ => fs::read(path).map_err(unreadable),
    }
}

/// The files beneath a folder, in order. Hidden ones are left out, and links to folders are not followed.
pub(crate) fn walk(folder: &Path, enters: &dyn Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    let files = |entry: fs::DirEntry| match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
        true if enters(&entry.path()) => walk(&entry.path(), enters),
        true => Vec::new(),
        false => vec![entry.path()],
    };
    entries.into_iter().flat_map(files).collect()
}

/// `other_keys` are further keys that may stand at the top, to suggest in place of an unknown one.
pub(crate) fn deserialize<T: DeserializeOwned>(value: &Value, other_keys: &[&str]) -> Result<T, Mistake> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let pointer = pointer_of(error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } => Some(key.clone()),
            _ => None,
        }));
        let (text, is_at_top) = (error.inner().to_string(), error.path().iter().count() <= 1);
        if text.starts_with("unknown field") {
            let mut names = text.split('`').skip(1).step_by(2);
            let key = names.next().unwrap_or_default();
            let known = names.chain(other_keys.iter().copied().filter(|_| is_at_top));
            return Mistake::new(pointer, format!("there is no key `{key}` here"), suggest(key, known));
        }
        let help = if text.ends_with("expected a string") { "put it in quotes" } else { "correct it" };
        let (message, help) = text.rsplit_once("; ").unwrap_or((&text, help));
        Mistake::new(pointer, message, help)
    })
}

pub(crate) fn pointer_of(keys: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    keys.into_iter().map(|key| format!("/{}", key.as_ref().replace('~', "~0").replace('/', "~1"))).collect()
}
