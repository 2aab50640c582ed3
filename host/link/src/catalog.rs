//! Finds definitions by name or alias, in a project's folder and its submissions, or in a pin.
//!
//! What a name means depends on the referrer, which is the owner of the definition that uses the name. Each
//! owner finds its own definitions first. An untrusted author then finds the project's shared definitions, and
//! the project finds submissions by name but never by alias.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use tenon_base::files::FileReader;
use tenon_base::{Owner, Problem, QualifiedName, files};
use tenon_graph::{Document, is_php_file, php_class_name, size_of_value, suggest};
use tenon_quota::DefinitionMemory;

use super::{Kind, Pin, is_project};
use crate::config::{AuthorPolicy, Config};
use crate::{Snapshot, SubmittedFile, Workspace};

/// A file is parsed only when something needs it, so a broken one blocks nothing else.
#[derive(Default)]
pub struct Catalog {
    /// The project's folder. Without a folder, files are read only from `overrides`.
    root: Option<PathBuf>,
    reader: Arc<FileReader>,
    /// Texts that stand in for files, by path.
    overrides: BTreeMap<String, String>,
    /// An agent that the host has made, which is listed like a file.
    generated_agent: Option<String>,
    /// The overrides that are listed as if they were on the disk.
    overlay: Arc<BTreeMap<String, String>>,
    snapshot: Arc<Snapshot>,
    config: Arc<Config>,
    /// The owner of the submissions.
    submitter: Owner,
    /// The owner of the definition whose refs are being resolved.
    pub referrer: Owner,
    /// What the submitted definitions take that have been read through this catalog.
    pub memory: DefinitionMemory,
    listings: HashMap<(Kind, Owner), Arc<[String]>>,
    documents: HashMap<String, Result<Arc<Document>, Box<Problem>>>,
}

/// Why a name cannot be resolved: a message and its help.
pub type Unresolved = (String, String);

impl Catalog {
    /// Makes a catalog of the files alone, as the operator sees them.
    pub fn of_folder(root: &Path) -> Self {
        Self { root: Some(root.to_owned()), submitter: Owner::Submitter, ..Self::default() }
    }

    /// Makes a catalog of the files and the submissions, as the callers of one workspace see them.
    pub fn of_project(project: &Workspace, config: Arc<Config>) -> Self {
        let overlay =
            project.isolation.as_ref().map(|isolation| isolation.overlay.clone()).unwrap_or_default();
        Self {
            overrides: (*overlay).clone(),
            overlay,
            snapshot: if config.accept_submissions { project.submissions.snapshot() } else { Arc::default() },
            memory: DefinitionMemory::new(
                project.submissions.memory.clone(),
                config.author_policy.definitions_memory_mb,
                project.tenant.is_some(),
            ),
            config,
            reader: project.files.clone(),
            submitter: project.submitter(),
            referrer: project.caller(),
            ..Self::of_folder(&project.root)
        }
    }

    pub fn of_pin(project: &Workspace, config: Arc<Config>, pin: &Pin) -> Self {
        Self {
            root: None,
            overrides: pin.files.clone(),
            snapshot: Arc::default(),
            ..Self::of_project(project, config)
        }
    }

    pub fn snapshot(&self) -> &Arc<Snapshot> {
        &self.snapshot
    }

    /// Replaces the submissions, and forgets everything that was read.
    pub fn set_snapshot(&mut self, snapshot: Arc<Snapshot>) {
        (self.snapshot, self.listings, self.documents) = (snapshot, HashMap::new(), HashMap::new());
    }

    /// Adds a file that is not on the disk. A file that a tenant adds is the tenant's, whatever its path.
    pub fn add(&mut self, file: &str, text: String) {
        self.replace(&self.added(file), text);
    }

    /// Like [`Catalog::add`], for a definition that the host has made and so need not parse.
    pub fn add_generated(&mut self, file: &str, value: serde_json::Value) {
        let document = Document::generated(&self.added(file), value);
        self.replace(document.file(), document.text().to_owned());
        self.documents.insert(document.file().to_owned(), Ok(document.into()));
    }

    /// Adds an agent that only gathers tools, and so has no model.
    pub fn add_generated_agent(&mut self, file: &str, value: serde_json::Value) {
        self.add_generated(file, value);
        (self.generated_agent, self.listings) = (Some(self.added(file)), HashMap::new());
    }

    pub(crate) fn is_generated_agent(&self, file: &str) -> bool {
        self.generated_agent.as_deref() == Some(file)
    }

    /// Overrides the text of exactly this file, which keeps its owner.
    pub fn replace(&mut self, file: &str, text: String) {
        self.overrides.insert(file.to_owned(), text);
        self.documents.remove(file);
    }

    /// The file that a run of `main` begins with: an added file, or a file that the referrer may use.
    pub(super) fn entry(&mut self, main: &str) -> Result<String, Unresolved> {
        let added = self.added(main);
        if !self.referrer.is_restricted() || self.overrides.contains_key(&added) {
            return Ok(added);
        }
        let closed = || (format!("{main} is no longer shared"), AuthorPolicy::sharing_help(self.referrer));
        self.may_use(self.referrer, Kind::Workflow, main).then(|| main.to_owned()).ok_or_else(closed)
    }

    /// The file that now holds the workflow that `file` held. It may have been renamed, or have another extension.
    pub fn present_file(&mut self, file: &str) -> Option<String> {
        if !Owner::of_file(file).is_restricted() && self.root.as_ref()?.join(file).exists() {
            return Some(file.to_owned());
        }
        let stem = |file: &str| Path::new(file).with_extension("");
        let files = self.files_of(Kind::Workflow, Owner::of_file(file));
        let is_renamed = |other: &&String| {
            Path::new(other).parent() == Path::new(file).parent()
                && self.former_names(other).iter().any(|name| name == Self::name_of(file))
        };
        files
            .iter()
            .find(|other| stem(other) == stem(file))
            .or_else(|| files.iter().find(is_renamed))
            .cloned()
    }

    fn former_names(&mut self, file: &str) -> Vec<String> {
        self.document(file).map(|document| document.former_names()).unwrap_or_default()
    }

    /// The first name of a workflow or an agent, under which its conversations are stored.
    pub(crate) fn stored_name(&mut self, file: &str) -> String {
        self.former_names(file).into_iter().next().unwrap_or_else(|| Self::name_of(file).to_owned())
    }

    /// The definitions of one owner whose conversations are stored under this name.
    pub fn stored_under(&mut self, kind: Kind, owner: Owner, name: &str) -> Vec<String> {
        self.files_of(kind, owner).iter().filter(|file| self.stored_name(file) == name).cloned().collect()
    }

    /// Warns if a renamed definition would share its conversations with a copy, or with a new namesake.
    pub(crate) fn check_former_names(&mut self, kind: Kind, file: &str) -> Option<Problem> {
        let first = self.former_names(file).into_iter().next()?;
        let other =
            self.stored_under(kind, Owner::of_file(file), &first).into_iter().find(|it| it != file)?;
        let message = format!("this {} and {other} both store their conversations as `{first}`", kind.noun());
        let help =
            "remove `renamed_from` from the one that should begin anew, or give the other file a new name";
        Some(self.document(file).ok()?.problem("/renamed_from", message, help).into_warning())
    }

    /// A definition's name is the stem of its file.
    pub fn name_of(file: &str) -> &str {
        Path::new(Owner::plain_path(file)).file_stem().and_then(|stem| stem.to_str()).unwrap_or(file)
    }

    /// The NAME of the grant of the tool or node in a file.
    pub fn grantee_of(file: &str) -> QualifiedName {
        Owner::of_file(file).qualify(Self::name_of(file))
    }

    /// The refs that mean a file: its name and its aliases, each after `prefix`.
    pub fn refs(&mut self, prefix: &str, file: &str) -> Vec<String> {
        let aliases = self.aliases(file);
        [Self::name_of(file).to_owned()]
            .into_iter()
            .chain(aliases)
            .map(|name| format!("{prefix}{name}"))
            .collect()
    }

    /// The other names of a definition: those that it lists, and that of the PHP class in its `source`.
    pub fn aliases(&mut self, file: &str) -> Vec<String> {
        if let Some(item) = self.submitted(file).filter(|_| !self.overrides.contains_key(file)) {
            let parse = || Some(Document::parse(file, str::from_utf8(&item.bytes).ok()?).ok()?.aliases());
            return item.aliases.get_or_init(|| parse().unwrap_or_default()).clone();
        }
        let Ok(document) = self.document(file) else { return Vec::new() };
        let source = document.value()["source"].as_str().filter(|name| is_php_file(name));
        let source = source.and_then(|name| self.source(file, name).ok());
        let class = source.and_then(|(file, code)| php_class_name(&file, &code));
        document.aliases().into_iter().chain(class.map(|class| format!("class:{class}"))).collect()
    }

    /// The definitions of one kind that the referrer can name: its own in order, and then the other owner's.
    pub fn files(&mut self, kind: Kind) -> Arc<[String]> {
        let (own, mut others) = (self.files_of(kind, self.referrer), self.others(kind));
        if others.is_empty() {
            return own;
        }
        let taken: HashSet<_> = own.iter().map(|file| Self::name_of(file)).collect();
        others.retain(|file| !taken.contains(Self::name_of(file)));
        own.iter().cloned().chain(others).collect()
    }

    /// The definition among [`Catalog::files`] that has this name.
    pub fn named(&mut self, kind: Kind, name: &str) -> Option<String> {
        self.files(kind).iter().find(|file| Self::name_of(file) == name).cloned()
    }

    /// One owner's definitions of one kind, in order.
    pub fn files_of(&mut self, kind: Kind, owner: Owner) -> Arc<[String]> {
        let list = || {
            let prefix = format!("{}/", owner.file(kind.folder()));
            let mut names: Vec<String> = match &self.root {
                Some(_) if owner.is_restricted() => {
                    let submitted = self.snapshot.list(kind.folder());
                    submitted.map(|(name, item)| format!("{name}.{}", item.extension)).collect()
                }
                Some(root) => {
                    let added =
                        self.overlay.keys().filter_map(|file| Some(file.strip_prefix(&prefix)?.to_owned()));
                    visible_entries(&root.join(kind.folder())).into_iter().chain(added).collect()
                }
                None => self
                    .overrides
                    .keys()
                    .filter_map(|file| Some(file.strip_prefix(&prefix)?.to_owned()))
                    .collect(),
            };
            names.extend(
                self.generated_agent.iter().filter_map(|file| Some(file.strip_prefix(&prefix)?.to_owned())),
            );
            let is_definition =
                |name: &str| has_definition_extension(name) || (kind == Kind::Schema && is_php_file(name));
            names.retain(|name| !name.starts_with('.') && is_definition(name));
            names.sort();
            names.dedup();
            names.iter().map(|name| format!("{prefix}{name}")).collect()
        };
        self.listings.entry((kind, owner)).or_insert_with(list).clone()
    }

    /// Whether the referrer may use a file with this name. Aliases do not count.
    pub(crate) fn has_file_named(&mut self, kind: Kind, name: &str) -> bool {
        let mut files = self.files(kind).to_vec();
        files.retain(|file| Self::name_of(file) == name);
        !files.is_empty() && self.candidates(kind, name).iter().any(|file| files.contains(file))
    }

    /// The file that has this name or, failing that, this alias. `others` are further names to suggest.
    pub fn find(&mut self, kind: Kind, reference: &str, others: &[String]) -> Result<String, Unresolved> {
        let mut found = self.candidates(kind, reference);
        let is_second_choice =
            |file: &String| Owner::of_file(file) != self.referrer || Self::name_of(file) != reference;
        // While a file is being replaced, its name must not resolve to an alias or to a submission.
        if let Some(root) = self.root.as_ref().filter(|_| found.iter().any(is_second_choice))
            && self.reader.wait_for_missing(&root.join(kind.folder()))
        {
            self.listings.remove(&(kind, Owner::Project));
            found = self.candidates(kind, reference);
        }
        match &found[..] {
            [file] => Ok(file.clone()),
            [first, second, ..] => {
                Err((format!("both {first} and {second} answer to `{reference}`"), "rename one".to_owned()))
            }
            [] => {
                // A tenant also sees the problems of shared definitions, and must learn no name from them.
                let reader = if self.submitter == Owner::Tenant { Owner::Tenant } else { self.referrer };
                let mut files = self.files(kind).to_vec();
                files.retain(|file| self.may_use(reader, kind, file));
                let names =
                    files.iter().map(|file| Self::name_of(file)).chain(others.iter().map(String::as_str));
                let help = match names.clone().next() {
                    _ if self.referrer.is_restricted() => {
                        format!(
                            "{}; {}",
                            suggest(reference, names),
                            AuthorPolicy::sharing_help(self.referrer)
                        )
                    }
                    Some(_) => suggest(reference, names),
                    None if self.root.as_deref().is_some_and(|root| !is_project(root)) => {
                        "this folder is not a project: choose one with -C, or start one with `tenon init`"
                            .to_owned()
                    }
                    None => format!("add a file for it to {}/", kind.folder()),
                };
                let help = help + &self.other_kind_help(kind, reference, reader).unwrap_or_default();
                let is_class =
                    kind == Kind::Tool && (reference.starts_with("class:") || reference.contains('\\'));
                let class_help = "; to use a PHP class, name its file as the `source` of a definition";
                Err((
                    format!("there is no {} `{reference}`", kind.noun()),
                    help + if is_class { class_help } else { "" },
                ))
            }
        }
    }

    pub fn document(&mut self, file: &str) -> Result<Arc<Document>, Box<Problem>> {
        if !self.documents.contains_key(file) {
            let parsed = self.parse(file);
            self.documents.insert(file.to_owned(), parsed.map(Arc::new));
        }
        self.documents[file].clone()
    }

    fn parse(&mut self, file: &str) -> Result<Document, Box<Problem>> {
        self.count_memory(file, || 0)?;
        let text = self.text(file).map_err(|cause| Box::new(files::unreadable(file, cause)))?;
        let document = Document::parse(file, &text)?;
        // A program holds a second copy of the text and of most values.
        self.count_memory(file, || 2 * (text.len() + size_of_value(document.value()))).map(|()| document)
    }

    /// Counts memory that `file` has taken, if it is submitted. Fails once the author has no more.
    pub(crate) fn count_memory(
        &mut self,
        file: &str,
        bytes: impl FnOnce() -> usize,
    ) -> Result<(), Box<Problem>> {
        if !Owner::of_file(file).is_restricted() {
            return Ok(());
        }
        self.memory.add(bytes());
        let shortage = self.memory.check().map_err(|error| error.message());
        shortage.map_err(|message| Problem::in_file(file, message.cause(), message.remedy_or("")).into())
    }

    /// The path and the text of a file that `definition` names. The file must lie within the project and in no
    /// hidden folder, or an untrusted definition could quote any file in an error.
    pub fn source(&self, definition: &str, name: &str) -> io::Result<(String, String)> {
        if Owner::of_file(definition).is_restricted() {
            return Err(io::Error::other("a submitted definition names no file"));
        }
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
            !crate::config::is_settings_file(&inside.to_string_lossy())
                && inside.iter().all(|part| !part.as_encoded_bytes().starts_with(b"."))
        };
        if real.is_some_and(|(root, real)| !real.strip_prefix(root).is_ok_and(is_open)) {
            return Err(outside());
        }
        let text = self.text(&file)?;
        Ok((file, text.trim_start_matches('\u{feff}').to_owned()))
    }

    fn candidates(&mut self, kind: Kind, reference: &str) -> Vec<String> {
        let own = self.files_of(kind, self.referrer);
        let found = self.matching(&own, reference);
        if !found.is_empty() {
            return found;
        }
        let others = self.others(kind);
        self.matching(&others, reference)
    }

    /// Extra help for a user who asked for a workflow as an agent, or for an agent as a workflow.
    fn other_kind_help(&mut self, kind: Kind, name: &str, reader: Owner) -> Option<String> {
        let (other, what) = match kind {
            Kind::Workflow => (Kind::Agent, "an agent, for `tenon chat` or an `agent` node"),
            Kind::Agent => (Kind::Workflow, "a workflow, for `tenon run` or a `run_workflow` node"),
            _ => return None,
        };
        let file = self.named(other, name)?;
        self.may_use(reader, other, &file).then(|| format!("; `{name}` is {what}"))
    }

    fn added(&self, file: &str) -> String {
        match self.submitter {
            Owner::Tenant => Owner::Tenant.file(Owner::plain_path(file)),
            _ => file.to_owned(),
        }
    }

    fn may_use(&self, user: Owner, kind: Kind, file: &str) -> bool {
        Owner::of_file(file).is_restricted()
            || self.config.author_policy.allows_use(user, kind.ref_prefix(), Self::name_of(file))
    }

    /// The other owner's files that the referrer may use.
    fn others(&mut self, kind: Kind) -> Vec<String> {
        let files =
            self.files_of(kind, if self.referrer.is_restricted() { Owner::Project } else { self.submitter });
        files.iter().filter(|file| self.may_use(self.referrer, kind, file)).cloned().collect()
    }

    fn matching(&mut self, files: &[String], reference: &str) -> Vec<String> {
        let named: Vec<_> = files.iter().filter(|file| Self::name_of(file) == reference).cloned().collect();
        if !named.is_empty() {
            return named;
        }
        let (wanted, referrer) = (bare(reference), self.referrer);
        let has_alias = |file: &&String| {
            (referrer.is_restricted() || !Owner::of_file(file).is_restricted())
                && self.aliases(file).iter().any(|alias| bare(alias) == wanted)
        };
        files.iter().filter(has_alias).cloned().collect()
    }

    /// The submission that an untrusted author's `file` stands for.
    pub(crate) fn submitted(&self, file: &str) -> Option<&SubmittedFile> {
        let folder = Owner::plain_path(file).split('/').next()?;
        self.snapshot.get(folder, Self::name_of(file)).filter(|_| Owner::of_file(file).is_restricted())
    }

    pub fn text(&self, file: &str) -> io::Result<String> {
        match (self.overrides.get(file), &self.root) {
            (Some(text), _) => Ok(text.clone()),
            (None, _) if Owner::of_file(file).is_restricted() => {
                let item = self.submitted(file).ok_or(io::ErrorKind::NotFound)?;
                String::from_utf8(item.bytes.to_vec()).map_err(io::Error::other)
            }
            (None, Some(root)) => Ok(self.reader.read(&root.join(file))?.text.to_string()),
            (None, None) => Err(io::ErrorKind::NotFound.into()),
        }
    }
}

/// The sorted names in a folder, without the hidden ones. A folder that cannot be read has none.
pub(crate) fn visible_entries(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort();
    names
}

pub fn has_definition_extension(file: &str) -> bool {
    [".json", ".yaml", ".yml"].iter().any(|ending| file.to_lowercase().ends_with(ending))
}

pub fn read_text(path: &Path) -> io::Result<String> {
    Ok(FileReader::default().read(path)?.text.to_string())
}

/// Removes the prefixes with which Studio writes one id or class in several ways.
pub(super) fn bare(reference: &str) -> &str {
    reference.trim_start_matches("db:").trim_start_matches("class:").trim_start_matches('\\')
}
