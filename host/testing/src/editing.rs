//! The files of tests and evaluations as an editor sees them: texts with versions, which are checked and saved.

use std::fs;
use std::path::Path;

use serde::Serialize;
use tenon_base::{Error, Problem, Result, refused};
use tenon_graph::{Document, is_name_character};
use tenon_link::has_definition_extension;
use tenon_project::{Project, Text};

use crate::eval::{self, EvalOptions, Evaluation};
use crate::files::{read_document, read_within};
use crate::suite::{self, FIXTURES, Suite};

/// A larger text could not be saved again, because a request's body has this limit.
const MAX_TEXT_BYTES: u64 = 4 << 20;
const MAX_NAME_BYTES: usize = 200;

/// What a file is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestFileKind {
    /// Cases of tests. The name is the path from `tests/`, with its extension.
    Tests,
    /// An evaluation. The name is that which `tenon eval` takes.
    Evaluation,
    /// The rows of an evaluation. The name is the path from `evals/`, with its extension.
    DataSet,
}

/// A file of tests, an evaluation or a data set, which need not exist yet.
pub struct EditedFile {
    project: Project,
    kind: TestFileKind,
    name: String,
    /// The path from the project's folder.
    file: String,
}

/// What listings show of a file of tests or an evaluation.
#[derive(Clone, Debug, Serialize)]
pub struct FileSummary {
    /// The name, as [`TestFileKind`] describes it.
    pub name: String,
    /// The path from the project's folder.
    pub file: String,
    /// An evaluation's description, or else what the file runs. It is empty if the file cannot be read.
    pub description: String,
}

impl FileSummary {
    /// The project's files of tests, broken ones included.
    pub fn of_tests(project: &Project) -> Vec<Self> {
        let summary = |file: String| Self::new(project, &file[suite::FOLDER.len() + 1..], &file);
        suite::files_of(project.root()).into_iter().map(summary).collect()
    }

    /// The project's evaluations, broken ones included.
    pub fn of_evaluations(project: &Project) -> Vec<Self> {
        let summary = |name: String| Some(Self::new(project, &name, &eval::file_of(project.root(), &name)?));
        Evaluation::names(project).into_iter().filter_map(summary).collect()
    }

    fn new(project: &Project, name: &str, file: &str) -> Self {
        let document = read_document(project.root(), file).ok();
        let field = |key: &str| document.as_ref()?.value()[key].as_str();
        let target = |key: &&str| Some(format!("Runs the {key} {}", field(key)?));
        let target = ["workflow", "agent", "tool", "node"].iter().find_map(target);
        let description = field("description").map(str::to_owned).or(target).unwrap_or_default();
        Self { name: name.to_owned(), file: file.to_owned(), description }
    }
}

impl EditedFile {
    /// Refuses a name that leads out of the kind's folder, or to a file that would not be of that kind.
    pub fn new(project: &Project, kind: TestFileKind, name: &str) -> Result<Self> {
        let is_path = name.len() <= MAX_NAME_BYTES
            && name.split('/').all(|part| !part.is_empty() && !part.starts_with('.'))
            && !name.contains(|character: char| character.is_control() || character == '\\');
        let within = |folder: &str, fits: bool| (is_path && fits).then(|| format!("{folder}/{name}"));
        let (file, noun, help) = match kind {
            TestFileKind::Tests => {
                let fits = has_definition_extension(name) && !name.split('/').any(|part| part == FIXTURES);
                let help = "give a path from tests/ that ends in .yaml or .json, outside `fixtures`";
                (within(suite::FOLDER, fits), "a file of tests", help)
            }
            TestFileKind::Evaluation => {
                let new = within(eval::FOLDER, name.chars().all(is_name_character)).map(|it| it + ".yaml");
                (
                    eval::file_of(project.root(), name).or(new),
                    "an evaluation",
                    "use letters, digits, `_` and `-`",
                )
            }
            TestFileKind::DataSet => {
                let fits = [".csv", ".jsonl", ".ndjson"].iter().any(|end| name.to_lowercase().ends_with(end));
                (
                    within(eval::FOLDER, fits),
                    "a data set",
                    "give a path within evals/ that ends in .csv or .jsonl",
                )
            }
        };
        let file = file.ok_or_else(|| refused!(Invalid, "`{name:.200}` cannot name {noun}"; "{help}"))?;
        // No listing follows a link to a folder, so a file behind one would be written and never found.
        let inner_folders = Path::new(&file).ancestors().skip(1).take(name.matches('/').count());
        if let Some(link) = inner_folders.into_iter().find(|folder| project.root().join(folder).is_symlink())
        {
            return Err(refused!(Invalid, "{} is a symbolic link", link.display(); "choose another folder"));
        }
        Ok(Self { project: project.clone(), kind, name: name.to_owned(), file })
    }

    /// The file as it is now.
    pub fn read(&self) -> Result<Text> {
        let (root, file) = (self.project.root(), &self.file);
        let found = fs::metadata(root.join(file)).map_err(|_| refused!(Missing, "there is no {file}"))?;
        if found.len() > MAX_TEXT_BYTES {
            return Err(
                refused!(TooLarge, "{file} is larger than 4 MB"; "change it in an editor of your own"),
            );
        }
        let bytes = read_within(root, "", file).map_err(|cause| refused!(Invalid, "{cause}"))?;
        let text = String::from_utf8(bytes);
        let text = text.map_err(|_| refused!(Invalid, "{file} is not UTF-8"; "save it in UTF-8"))?;
        Ok(Text::new(file.clone(), text))
    }

    /// The problems that the file would have with this text. Nothing is run or sent.
    pub async fn check(&self, text: &str) -> Vec<Problem> {
        let Err(error) = self.load(text).await else { return Vec::new() };
        if !error.problems().is_empty() {
            return error.problems().to_vec();
        }
        let text = error.to_string();
        let (message, help) = text.rsplit_once("; ").unwrap_or((&text, ""));
        vec![Problem::in_file(&self.file, message, help)]
    }

    /// Writes the file, whatever problems it has. `version` is that of the text which it replaces, or `None` if
    /// the file is new. If the file has another version, nothing is written.
    pub fn save(&self, text: String, version: Option<&str>) -> Result<Text> {
        self.project.internals().change_file(&self.file, version, Some(&text))?;
        Ok(Text::new(self.file.clone(), text))
    }

    /// Deletes the file. `version` works as in [`Self::save`].
    pub fn delete(&self, version: Option<&str>) -> Result<()> {
        self.read()?;
        self.project.internals().change_file(&self.file, version, None)
    }

    async fn load(&self, text: &str) -> Result<()> {
        let document = || Document::parse(&self.file, text).map_err(|problem| Error::from(*problem));
        match self.kind {
            TestFileKind::Tests => Suite::of_document(&self.project, document()?).map(drop),
            TestFileKind::Evaluation => {
                let options = EvalOptions::default();
                Box::pin(Evaluation::of_document(&self.project, &self.name, document()?, &options))
                    .await
                    .map(drop)
            }
            TestFileKind::DataSet => eval::check_rows(&self.file, text),
        }
    }
}
