//! Finding definitions by name or alias, in a project's folder or in a pin.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use tenon_graph::{Document, Problem, suggest};

use super::Pin;

const MAX_DEFINITION_BYTES: u64 = 16 << 20;
const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

/// What a definition defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is a folder of the project")]
pub enum Kind {
    Workflow,
    Tool,
    Node,
    Agent,
    Schema,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 5] = [Self::Workflow, Self::Tool, Self::Node, Self::Agent, Self::Schema];

    /// Where its files are, which is also its name in JSON.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Workflow => "workflows",
            Self::Tool => "tools",
            Self::Node => "nodes",
            Self::Agent => "agents",
            Self::Schema => "schemas",
        }
    }

    /// What messages call it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Workflow => "workflow",
            Self::Tool => "tool",
            Self::Node => "node type",
            Self::Agent => "agent",
            Self::Schema => "schema",
        }
    }
}

impl serde::Serialize for Kind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.folder())
    }
}

/// A file is parsed only when something needs it, so a broken one blocks nothing else.
pub(crate) struct Catalog {
    /// `None` reads only from `given`.
    root: Option<PathBuf>,
    /// Texts that stand in for files, by path.
    given: BTreeMap<String, String>,
    listings: HashMap<Kind, Arc<[String]>>,
    documents: HashMap<String, Result<Arc<Document>, Box<Problem>>>,
}

/// Why a name leads to no one file: a message and its help.
pub(crate) type Unresolved = (String, String);

impl Catalog {
    pub fn of_folder(root: &Path) -> Self {
        Self {
            root: Some(root.to_owned()),
            given: BTreeMap::new(),
            listings: HashMap::new(),
            documents: HashMap::new(),
        }
    }

    pub fn of_pin(pin: &Pin) -> Self {
        Self { root: None, given: pin.files.clone(), listings: HashMap::new(), documents: HashMap::new() }
    }

    pub fn add(&mut self, file: &str, text: String) {
        self.given.insert(file.to_owned(), text);
        self.documents.remove(file);
    }

    /// A definition's name is the stem of its file.
    pub fn name_of(file: &str) -> &str {
        Path::new(file).file_stem().and_then(|stem| stem.to_str()).unwrap_or(file)
    }

    /// The refs that mean a file: its name and its aliases, each after `prefix`.
    pub fn refs(&mut self, prefix: &str, file: &str) -> Vec<String> {
        let aliases = self.document(file).map(|document| document.aliases()).unwrap_or_default();
        [Self::name_of(file).to_owned()]
            .into_iter()
            .chain(aliases)
            .map(|name| format!("{prefix}{name}"))
            .collect()
    }

    /// The definitions of one kind, in order.
    pub fn files(&mut self, kind: Kind) -> Arc<[String]> {
        let list = || {
            let prefix = format!("{}/", kind.folder());
            let mut names: Vec<String> = match &self.root {
                Some(root) => {
                    let entries = fs::read_dir(root.join(kind.folder())).into_iter().flatten().flatten();
                    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
                }
                None => self
                    .given
                    .keys()
                    .filter_map(|file| Some(file.strip_prefix(&prefix)?.to_owned()))
                    .collect(),
            };
            let is_definition = |name: &str| {
                let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
                !name.starts_with('.')
                    && extension.is_some_and(|extension| EXTENSIONS.contains(&extension.as_str()))
            };
            names.sort();
            names.iter().filter(|name| is_definition(name)).map(|name| format!("{prefix}{name}")).collect()
        };
        self.listings.entry(kind).or_insert_with(list).clone()
    }

    /// The file that has this name or, failing that, this alias. `others` are further names to suggest.
    pub fn find(&mut self, kind: Kind, reference: &str, others: &[String]) -> Result<String, Unresolved> {
        let files = self.files(kind);
        let mut found: Vec<_> = files.iter().filter(|file| Self::name_of(file) == reference).collect();
        if found.is_empty() {
            let wanted = bare(reference);
            let mut has_alias = |file: &str| {
                self.document(file)
                    .is_ok_and(|document| document.aliases().iter().any(|alias| bare(alias) == wanted))
            };
            found = files.iter().filter(|file| has_alias(file)).collect();
        }
        match found[..] {
            [file] => Ok(file.clone()),
            [first, second, ..] => {
                Err((format!("both {first} and {second} answer to `{reference}`"), "rename one".to_owned()))
            }
            [] => {
                let names =
                    files.iter().map(|file| Self::name_of(file)).chain(others.iter().map(String::as_str));
                let help = match names.clone().next() {
                    Some(_) => suggest(reference, names),
                    None => format!("add a file for it to {}/", kind.folder()),
                };
                let is_class =
                    kind == Kind::Tool && (reference.starts_with("class:") || reference.contains('\\'));
                let porting = "; Tenon does not run PHP, so port the class to a JS tool that lists this name in `aliases`";
                Err((
                    format!("there is no {} `{reference}`", kind.noun()),
                    help + if is_class { porting } else { "" },
                ))
            }
        }
    }

    pub fn document(&mut self, file: &str) -> Result<Arc<Document>, Box<Problem>> {
        if !self.documents.contains_key(file) {
            let text = self
                .text(file)
                .map_err(|cause| Box::new(Problem::in_file(file, cause, "make it a readable file in UTF-8")));
            self.documents
                .insert(file.to_owned(), text.and_then(|text| Document::parse(file, &text)).map(Arc::new));
        }
        self.documents[file].clone()
    }

    /// The path and the text of a file that `definition` names. It must lie within the project,
    /// and in no hidden folder, or a stranger's definition could quote any file in an error.
    pub fn source(&self, definition: &str, name: &str) -> io::Result<(String, String)> {
        let outside = || io::Error::other("it lies outside the project, or is hidden");
        let mut parts: Vec<&str> = definition.split('/').collect();
        parts.pop();
        for component in Path::new(name).components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(parts.pop().ok_or_else(outside)?),
                Component::Normal(part) => {
                    parts.push(part.to_str().filter(|part| !part.starts_with('.')).ok_or_else(outside)?)
                }
                Component::RootDir | Component::Prefix(_) => return Err(outside()),
            }
        }
        let file = parts.join("/");
        let real = self
            .root
            .as_ref()
            .map(|root| Ok::<_, io::Error>((root, root.join(&file).canonicalize()?)))
            .transpose()?;
        let is_open = |inside: &Path| {
            inside != Path::new(crate::config::FILE)
                && inside.iter().all(|part| !part.as_encoded_bytes().starts_with(b"."))
        };
        if real.is_some_and(|(root, real)| !real.strip_prefix(root).is_ok_and(is_open)) {
            return Err(outside());
        }
        let text = self.text(&file)?;
        Ok((file, text.trim_start_matches('\u{feff}').to_owned()))
    }

    pub fn text(&self, file: &str) -> io::Result<String> {
        match (self.given.get(file), &self.root) {
            (Some(text), _) => Ok(text.clone()),
            (None, Some(root)) => read_text(&root.join(file)),
            (None, None) => Err(io::ErrorKind::NotFound.into()),
        }
    }
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    if fs::metadata(path)?.len() > MAX_DEFINITION_BYTES {
        return Err(io::Error::other("the file is larger than 16 MB"));
    }
    fs::read_to_string(path)
}

/// Studio writes one id or class in several ways.
pub(super) fn bare(reference: &str) -> &str {
    reference.trim_start_matches("db:").trim_start_matches("class:").trim_start_matches('\\')
}
