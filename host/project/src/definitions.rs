//! Definitions as an editor sees them: texts with versions, which are checked and saved.

use std::{fs, io};

use serde::Serialize;
use serde_json::Value;
use tenon_base::{Error, Owner, Problem, Result, block_in_place, digest, refused};
use tenon_graph::{Document, suggest};
use tenon_link::{Catalog, Kind, read_text, without_keys};
use tenon_package::ProjectLock;

use crate::project::Definitions;
use crate::{Leftovers, write_file};

/// What listings show of a definition.
#[derive(Clone, Debug, Serialize)]
pub struct DefinitionSummary {
    /// The kind of definition.
    pub kind: Kind,
    /// The file's name without its extension.
    pub name: String,
    /// The file's path in the project.
    pub file: String,
    /// The description, which is empty if there is none or the file cannot be read.
    pub description: String,
    /// The input schema, as the file has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_schema: Option<Value>,
}

/// A file of the project.
#[derive(Clone, Debug, Serialize)]
pub struct Text {
    /// The file's path in the project.
    pub file: String,
    /// The file's content.
    pub text: String,
    /// A digest that changes whenever the content does.
    pub version: String,
}

impl Text {
    /// A file with this content, and so with its version.
    pub fn new(file: String, text: String) -> Self {
        Self { file, version: digest(&text)[..32].to_owned(), text }
    }

    /// The parsed text, or `None` if it does not parse.
    pub fn value(&self) -> Option<Value> {
        Some(Document::parse(&self.file, &self.text).ok()?.value().clone())
    }

    /// Removes literal API keys, for readers who may not see them. A text that does not parse is emptied,
    /// because its keys cannot be found.
    pub fn without_keys(self) -> Self {
        let text = Document::parse(&self.file, &self.text).map(|document| without_keys(&document));
        Self { text: text.unwrap_or_default(), ..self }
    }
}

/// A definition's new text, to be checked or saved.
#[derive(Clone, Debug)]
pub struct Edit {
    /// The kind of definition.
    pub kind: Kind,
    /// The definition's name.
    pub name: String,
    /// The new text.
    pub text: String,
    /// Whether a new file's name ends in `.json` rather than `.yaml`.
    pub is_json: bool,
}

/// A [`Problem`], with its location in the graph.
#[derive(Clone, Debug, Serialize)]
pub struct LocatedProblem {
    /// The problem.
    #[serde(flatten)]
    pub problem: Problem,
    /// The JSON pointer to the problem in its file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointer: Option<Box<str>>,
    /// The node that has the problem, or the source node of the edge that has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_id: Option<String>,
}

impl Definitions<'_> {
    /// The definitions of one kind, broken ones included.
    pub fn list(self, kind: Kind) -> Vec<DefinitionSummary> {
        let mut catalog = self.project.catalog();
        let files = catalog.files(kind);
        let summary = |file: &String| {
            let document = catalog.document(file).ok();
            let field = |key| {
                let value = document.as_ref()?.value();
                ["", "/graph", "/definition", "/meta"].iter().find_map(|at| value.pointer(at)?.get(key))
            };
            DefinitionSummary {
                kind,
                name: Catalog::name_of(file).to_owned(),
                file: file.clone(),
                description: field("description").and_then(Value::as_str).unwrap_or_default().to_owned(),
                input_schema: field("input_schema").cloned(),
            }
        };
        files.iter().map(summary).collect()
    }

    /// The definition with this name.
    pub fn get(self, kind: Kind, name: &str) -> Result<Text> {
        let (file, catalog) = (self.existing_file(kind, name)?, self.project.catalog());
        let unreadable = |cause| Problem::in_file(&file, cause, "make it a readable file in UTF-8");
        let text = catalog.text(&file).map_err(unreadable)?;
        Ok(Text::new(file, text))
    }

    /// The file that a tool or a node names as its `source`.
    pub fn source(self, kind: Kind, name: &str) -> Result<Text> {
        let definition = self.get(kind, name)?;
        let missing = |why: String| refused!(Missing, "{} {why}", definition.file);
        let value = definition.value().unwrap_or_default();
        let source = value["source"].as_str().ok_or_else(|| missing("names no `source`".to_owned()))?;
        let found = self.project.catalog().source(&definition.file, source);
        let found = found.and_then(|(file, _)| Ok((read_text(&self.project.root().join(&file))?, file)));
        let (text, file) = found.map_err(|cause| missing(format!("names `{source}`, but {cause}")))?;
        Ok(Text::new(file, text))
    }

    /// The problems that a definition would have with this text, and those of all that it uses.
    /// Bodies are compiled, and none is run. Without `may_name_source`, no file is read for a body.
    pub async fn check_edit(self, edit: Edit, may_name_source: bool) -> Result<Vec<LocatedProblem>> {
        if let Some(problems) = self.project.submissions().check_edit(&edit, may_name_source).await? {
            return Ok(problems);
        }
        let file = self.file_for(&edit)?;
        // An error in the settings must not hide the operator's other mistakes.
        let (mut linker, of_settings) = match self.project.linker().await {
            Err(error) if may_name_source && !error.problems().is_empty() => {
                let of_settings = error.problems().to_vec();
                (tenon_link::Linker::with_last_valid_settings(self.workspace).ok_or(error)?, of_settings)
            }
            linker => (linker?, Vec::new()),
        };
        linker.catalog.add(&file, edit.text);
        let document = linker.catalog.document(&file).ok();
        let problems = match document.as_ref().filter(|document| document.value().get("source").is_some()) {
            Some(document) if !may_name_source => {
                vec![document.problem(
                    "/source",
                    "only the operator may name a file",
                    "give the code as `body`",
                )]
            }
            _ => linker.check_one(edit.kind, &file).await,
        };
        let problems = [of_settings, problems].concat();
        let mut catalog = self.project.catalog();
        let place = |problem: Problem| {
            let own = document.clone().filter(|_| problem.file == file);
            let document = own.or_else(|| catalog.document(&problem.file).ok());
            LocatedProblem::new(problem, document.as_deref())
        };
        Ok(problems.into_iter().map(place).collect())
    }

    /// [`Project::check`](crate::Project::check), with each problem's location in its graph.
    pub async fn check_all(self) -> Vec<LocatedProblem> {
        let mut catalog = self.project.catalog();
        let place = |problem: Problem| {
            let document = problem.pointer.as_ref().and_then(|_| catalog.document(&problem.file).ok());
            LocatedProblem::new(problem, document.as_deref())
        };
        self.project.check().await.into_iter().map(place).collect()
    }

    /// Writes a definition's file, whatever problems it has. `version` is that of the text which it
    /// replaces, or `None` if it is new; if the file has another version, nothing is written.
    ///
    /// A new tool or node type whose name already has access or key-value data is refused, unless
    /// `leftovers` says what becomes of those.
    pub async fn save(self, edit: Edit, version: Option<&str>, leftovers: Option<Leftovers>) -> Result<Text> {
        let new = Text::new(self.file_for(&edit)?, edit.text);
        if version.is_none() {
            self.check_file(&new.file, version)?;
            self.handle_leftovers(edit.kind, &edit.name, leftovers).await?;
        }
        self.change_file(&new.file, version, Some(&new.text)).map(|()| new)
    }

    /// Replaces the file that a tool or a node names as its `source`. `version` works as in [`Self::save`].
    pub fn save_source(self, kind: Kind, name: &str, text: String, version: Option<&str>) -> Result<Text> {
        let new = Text::new(self.source(kind, name)?.file, text);
        self.check_only_guests_run(&new.file)?;
        self.change_file(&new.file, version, Some(&new.text)).map(|()| new)
    }

    /// Deletes a definition's file for good, with the access and the key-value data of a tool or a node type.
    /// `version` works as in [`Self::save`]. A deletion through `tenon::refactor` can be undone.
    pub async fn delete(self, kind: Kind, name: &str, version: Option<&str>) -> Result<()> {
        let file = self.existing_file(kind, name)?;
        self.check_file(&file, version)?;
        // The file is deleted last, so that a deletion which is cut short can be repeated.
        self.remove_leftovers(kind, name, Some(&file)).await?;
        self.change_file(&file, version, None)
    }

    /// Fails unless a definition's file has this version, as in [`Self::save`].
    pub fn check_version(self, kind: Kind, name: &str, version: Option<&str>) -> Result<()> {
        self.check_file(&self.existing_file(kind, name)?, version)
    }

    /// Fails unless a new definition can have this name.
    #[doc(hidden)]
    pub fn check_name(self, kind: Kind, name: &str) -> Result<()> {
        crate::scaffold::check_name(kind, name)
    }

    /// Changes a file from one text to another, unless it has that one already. `None` means no file.
    #[doc(hidden)]
    pub fn replace_file(self, file: &str, before: Option<&str>, after: Option<&str>) -> Result<()> {
        let version = |text: Option<&str>| text.map(|text| Text::new(String::new(), text.to_owned()).version);
        self.check_file(file, version(after).as_deref())
            .or_else(|_| self.change_file(file, version(before).as_deref(), after))
    }

    fn existing_file(self, kind: Kind, name: &str) -> Result<String> {
        // A tenant may use what is shared, but not read it.
        let files = match self.workspace.caller() {
            Owner::Project => self.project.catalog().files(kind),
            tenant => self.project.catalog().files_of(kind, tenant),
        };
        files.iter().find(|file| Catalog::name_of(file) == name).cloned().ok_or_else(|| {
            let help = suggest(name, files.iter().map(|file| Catalog::name_of(file)));
            refused!(Missing, "there is no {} `{name}`", kind.noun(); "{help}")
        })
    }

    fn file_for(self, Edit { kind, name, is_json, text }: &Edit) -> Result<String> {
        match self.existing_file(*kind, name) {
            // A form would replace the class with JSON or YAML.
            Ok(file) if tenon_graph::is_php_file(&file) && !text.contains("<?php") => {
                Err(refused!(Invalid, "{file} is a PHP class"; "change it as text"))
            }
            Ok(file) => Ok(file),
            Err(_) => {
                crate::scaffold::check_name(*kind, name)?;
                Ok(format!("{}/{name}.{}", kind.folder(), if *is_json { "json" } else { "yaml" }))
            }
        }
    }

    pub(crate) fn change_file(self, file: &str, version: Option<&str>, text: Option<&str>) -> Result<()> {
        // Two edits of one version must not both pass, even in two processes.
        let _guard = block_in_place(|| ProjectLock::acquire(self.project.root()))?;
        let path = self.project.root().join(file);
        self.check_file(file, version)?;
        match text {
            Some(text) => write_file(&path, text.as_bytes()),
            None => fs::remove_file(&path).map_err(|cause| Error::file(&path, cause)),
        }
    }

    /// Fails unless the caller may change this file, and it has this version.
    fn check_file(self, file: &str, version: Option<&str>) -> Result<()> {
        self.project.check_operator("change the project's files")?;
        if Owner::of_file(file).is_restricted() {
            return Err(refused!(Conflict, "{file} is no file of the project's"; "submit or withdraw it"));
        }
        let present = match read_text(&self.project.root().join(file)) {
            Ok(present) => Some(Text::new(String::new(), present).version),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            Err(cause) => return Err(Problem::in_file(file, cause, "mend or delete it in an editor").into()),
        };
        let why = match (present.as_deref(), version) {
            (present, version) if present == version => return Ok(()),
            (Some(_), None) => "exists; read it, and give its version",
            (Some(_), Some(_)) => "has changed since it was read; read it again, and merge the edits",
            (None, _) => "has been deleted since it was read; give no version to write it anew",
        };
        Err(refused!(Outdated, "{file} {why}"))
    }
}

impl LocatedProblem {
    /// Locates a problem in `document`, the parsed file that has the problem.
    pub(crate) fn new(mut problem: Problem, document: Option<&Document>) -> Self {
        let pointer = problem.pointer.take();
        let node_id = pointer.as_deref().zip(document).and_then(|(pointer, document)| {
            let inner = pointer.strip_prefix("/graph").unwrap_or(pointer);
            let mut keys = inner.split('/').skip(1);
            let (list, index) = (keys.next()?, keys.next()?);
            let field = [("nodes", "id"), ("edges", "source")].iter().find(|(name, _)| *name == list)?.1;
            let outer = &pointer[..pointer.len() - inner.len()];
            let id = document.value().pointer(&format!("{outer}/{list}/{index}/{field}"))?;
            Some(tenon_graph::text_of(id).into_owned())
        });
        Self { problem, pointer, node_id }
    }
}

impl From<Problem> for LocatedProblem {
    fn from(problem: Problem) -> Self {
        Self::new(problem, None)
    }
}
