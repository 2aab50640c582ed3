//! The project's files in which a name can occur.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tenon_base::{Owner, Result, blocking, refused};
use tenon_graph::{is_php_file, suggest};
use tenon_link::config::FILE;
use tenon_link::{Catalog, Kind, has_definition_extension, read_text};
use tenon_project::{Project, Text};

use crate::scalars::{self, ParsedScalars, Scalar};

/// Folders of what others have written or built, or of documents.
const SKIPPED_FOLDERS: [&str; 5] = ["node_modules", "vendor", "site-packages", "target", "knowledge"];
const CODE_ENDINGS: [&str; 8] = ["js", "mjs", "cjs", "ts", "mts", "py", "php", "rs"];
const MAX_DEPTH: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileSort {
    Definition(Kind),
    Settings,
    /// A file of tests, or an evaluation.
    Cases,
    Code,
    /// An evaluation's rows.
    Data,
}

pub(crate) struct Source {
    pub file: String,
    pub text: String,
    pub sort: FileSort,
    /// This is `None` for code and data, and for a file with a syntax error.
    pub parsed: Option<ParsedScalars>,
}

/// The settings come first, then the definitions, and then the other files.
pub(crate) struct Sources {
    pub all: Vec<Source>,
    /// The files that could not be read at all, without those of code and data.
    pub unreadable: Vec<String>,
}

impl Sources {
    /// With `needs_settings`, fails if the settings or a profile are broken, because a grant could then be missed.
    pub async fn read(project: &Project, needs_settings: bool) -> Result<Self> {
        let (settings, root) = (project.definitions().settings_files(), project.root().to_owned());
        let settings = if needs_settings { Some(settings?) } else { settings.ok() };
        blocking(move || Self::read_files(&root, settings, needs_settings)).await
    }

    fn read_files(root: &Path, settings: Option<Vec<Text>>, needs_settings: bool) -> Result<Self> {
        let unreadable = Vec::from_iter(settings.is_none().then(|| FILE.to_owned()));
        let mut sources = Self { all: Vec::new(), unreadable };
        for Text { file, text, .. } in settings.into_iter().flatten() {
            let source = Source::new(file, text, FileSort::Settings);
            if source.parsed.is_none() && needs_settings {
                return Err(refused!(Invalid, "{} is not TOML", source.file; "correct it first"));
            }
            sources.all.push(source);
        }
        let (mut files, mut catalog) = (Vec::new(), Catalog::of_folder(root));
        for kind in Kind::ALL {
            let listed = catalog.files_of(kind, Owner::Project);
            files.extend(listed.iter().map(|file| (file.clone(), FileSort::Definition(kind))));
        }
        find_others(root, "", &mut files);
        for (file, sort) in files {
            match read_text(&root.join(&file)) {
                Ok(text) => sources.all.push(Source::new(file, text, sort)),
                Err(_) if matches!(sort, FileSort::Code | FileSort::Data) => {}
                Err(_) => sources.unreadable.push(file),
            }
        }
        Ok(sources)
    }

    pub fn definitions(&self, kind: Kind) -> impl Iterator<Item = &Source> {
        self.all.iter().filter(move |source| source.sort == FileSort::Definition(kind))
    }

    pub fn settings(&self) -> impl Iterator<Item = &Source> {
        self.all.iter().filter(|source| source.sort == FileSort::Settings)
    }

    pub fn named(&self, kind: Kind, name: &str) -> Option<&Source> {
        self.definitions(kind).find(|source| source.name() == name)
    }

    pub fn require(&self, kind: Kind, name: &str) -> Result<&Source> {
        self.named(kind, name).ok_or_else(|| {
            let is_meant = |file: &&String| file.starts_with(kind.folder()) && Catalog::name_of(file) == name;
            match self.unreadable.iter().find(is_meant) {
                Some(file) => refused!(Invalid, "{file} is not a readable file in UTF-8"; "mend or delete it in an editor"),
                None => {
                    let help = suggest(name, self.definitions(kind).map(Source::name));
                    refused!(Missing, "there is no {} `{name:.80}`", kind.noun(); "{help}")
                }
            }
        })
    }

    /// The profiles that choose a store of their own, whose data this process does not reach.
    pub fn has_other_stores(&self) -> bool {
        let names_store =
            |scalar: &Scalar| matches!(&scalar.path[..], [key] if key == "store" || key == "store_name");
        self.settings().any(|it| it.file != FILE && it.scalars().iter().any(names_store))
    }
}

impl Source {
    pub fn new(file: String, text: String, sort: FileSort) -> Self {
        let is_structured = !matches!(sort, FileSort::Code | FileSort::Data);
        let parsed = is_structured.then(|| scalars::parse(&file, &text)).flatten();
        Self { file, text, sort, parsed }
    }

    pub fn name(&self) -> &str {
        Catalog::name_of(&self.file)
    }

    pub fn scalars(&self) -> &[Scalar] {
        self.parsed.as_ref().map_or(&[], |parsed| &parsed.scalars)
    }

    pub fn value(&self) -> &Value {
        self.parsed.as_ref().map_or(&Value::Null, |parsed| &parsed.value)
    }

    /// A workflow's `nodes` or `edges`, in either of its envelopes.
    pub fn graph_list(&self, key: &str) -> &[Value] {
        let graph = self.value().get("graph").unwrap_or(self.value());
        graph[key].as_array().map_or(&[], Vec::as_slice)
    }

    /// The path of the file that a tool or a node names as its `source`.
    pub fn code_file(&self, catalog: &Catalog) -> Option<String> {
        Some(catalog.source(&self.file, self.value()["source"].as_str()?).ok()?.0)
    }
}

/// Adds the tests, evaluations, data and code beneath a folder. Links to folders are not followed.
fn find_others(root: &Path, folder: &str, files: &mut Vec<(String, FileSort)>) {
    let mut entries: Vec<_> = fs::read_dir(root.join(folder)).into_iter().flatten().flatten().collect();
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name();
        let Some(name) = name.to_str().filter(|name| !name.starts_with('.')) else { continue };
        let file = format!("{folder}{name}");
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let is_other_project = entry.path().join(FILE).exists();
            if !SKIPPED_FOLDERS.contains(&name) && !is_other_project && file.matches('/').count() < MAX_DEPTH
            {
                find_others(root, &format!("{file}/"), files);
            }
        } else if entry.path().is_file() {
            // A class in `schemas/` is a definition, and is listed already.
            let sort = sort_of(&file).filter(|_| folder != "schemas/" || !is_php_file(name));
            files.extend(sort.map(|sort| (file, sort)));
        }
    }
}

fn sort_of(file: &str) -> Option<FileSort> {
    let has_cases =
        (file.starts_with("tests/") || file.starts_with("evals/")) && !file.contains("/fixtures/");
    match file.rsplit_once('.')?.1 {
        _ if has_cases && has_definition_extension(file) => Some(FileSort::Cases),
        "jsonl" | "csv" if has_cases => Some(FileSort::Data),
        ending => CODE_ENDINGS.contains(&ending).then_some(FileSort::Code),
    }
}
