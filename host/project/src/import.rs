//! Makes a project from a NeuronAI Studio application.
//!
//! The host only reads and writes files. The plan is made in the sandbox, by `host/compile/php/import`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tenon_base::{Error, Result, refused};
use tenon_link::config::FILE as SETTINGS;

use crate::scaffold::{Added, add_files};

const MAX_BYTES: u64 = 32 << 20;
/// The folders at the top of a Laravel application that hold nothing of Studio's. Some of them hold keys.
const OTHER_FOLDERS: [&str; 7] = ["bootstrap", "database", "lang", "public", "routes", "storage", "tests"];
const PACKAGE_FOLDERS: [&str; 2] = ["vendor", "node_modules"];
const OTHER_FILES: [&str; 3] = [".blade.php", "/auth.json", "/package-lock.json"];

/// What an import did, and what it leaves to a person.
#[derive(Clone, Debug, Serialize)]
pub struct Imported {
    /// The files that were written, and those that were kept in their place.
    #[serde(flatten)]
    pub files: Added,
    /// What a person must do or decide.
    pub tasks: Vec<ImportTask>,
}

/// Something that an import cannot do, or must not decide.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportTask {
    /// The project's file, or else the application's.
    pub file: String,
    /// What is missing.
    pub message: String,
    /// What to do.
    pub help: String,
    /// Suggested lines for `tenon.toml`.
    pub settings: Option<String>,
}

#[derive(Deserialize)]
struct ImportPlan {
    files: Vec<PlannedFile>,
    /// The text of a new `tenon.toml`, which grants nothing.
    settings: String,
    tasks: Vec<ImportTask>,
}

#[derive(Deserialize)]
struct PlannedFile {
    path: String,
    /// The content, which need not be UTF-8.
    hex: String,
}

/// The PHP and the JSON of an application, and the links that were not followed.
#[derive(Default)]
struct Application {
    files: BTreeMap<String, Vec<u8>>,
    links: Vec<String>,
    bytes: u64,
}

/// Imports the Studio application in `source` into the project in `dir`, which is made if need be. It overwrites
/// no file, and grants nothing.
pub async fn import_studio(source: &Path, dir: &Path) -> Result<Imported> {
    let shown = source.display();
    let root = source.canonicalize().ok().filter(|root| root.is_dir());
    let root =
        root.ok_or_else(|| refused!(Invalid, "there is no folder {shown}"; "name the application's folder"))?;
    if dir.canonicalize().is_ok_and(|project| project == root) {
        let help = "give the project a folder of its own, as in `tenon -C ../agents import studio .`";
        return Err(refused!(Invalid, "the project would be the application's own folder"; "{help}"));
    }
    let mut application = Application::default();
    application.read(&root, "")?;
    let plan = tenon_compile::plan_import(&application.files)
        .await
        .map_err(|fault| Error::invalid(fault.message))?;
    let ImportPlan { files, settings, mut tasks } =
        serde_json::from_slice(&plan).expect("the importer gives a plan");
    if files.is_empty() && tasks.is_empty() {
        let help = "name the folder that has `artisan`, or one that has Studio's exports";
        return Err(refused!(Invalid, "{shown} holds no workflow, agent or tool of Studio's"; "{help}"));
    }

    let own_settings = fs::read_to_string(dir.join(SETTINGS)).ok();
    let contents =
        Vec::from_iter(files.iter().map(|file| hex::decode(&file.hex).expect("the importer gives hex")));
    let planned = files.iter().zip(&contents).map(|(file, content)| (file.path.as_str(), &content[..]));
    let files =
        add_files(dir, planned.chain(own_settings.is_none().then_some((SETTINGS, settings.as_bytes()))))?;

    // A suggestion is done with once the project has its table.
    let has_table = |lines: &str| {
        own_settings.iter().any(|own| own.lines().any(|line| lines.lines().next() == Some(line)))
    };
    tasks.retain(|task| !task.settings.as_deref().is_some_and(has_table));
    let task = |file: &String, message: &str, help: &str| ImportTask {
        file: file.clone(),
        message: message.to_owned(),
        help: help.to_owned(),
        settings: None,
    };
    let (message, help) =
        ("this is a link, so it was not read", "if it holds definitions or classes, put a copy in its place");
    tasks.extend(application.links.iter().map(|link| task(link, message, help)));
    let (message, help) = (
        "this differs from the import, and was kept",
        "to take the application's, delete it and import again",
    );
    tasks.extend(files.kept.iter().map(|file| task(file, message, help)));
    Ok(Imported { files, tasks })
}

impl Application {
    /// `prefix` is the folder's path within the application, with a slash after it.
    fn read(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let entries =
            fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> = entries.map_err(|cause| Error::file(folder, cause))?;
        entries.sort();
        for full in entries {
            let Some(name) = full.file_name().and_then(|name| name.to_str()) else { continue };
            let path = format!("{prefix}{name}");
            if name.starts_with('.')
                || PACKAGE_FOLDERS.contains(&name)
                || OTHER_FOLDERS.contains(&path.as_str())
                || (prefix == "config/" && !name.ends_with(".php"))
                || OTHER_FILES.iter().any(|ending| format!("/{name}").ends_with(ending))
            {
                continue;
            }
            let metadata = fs::symlink_metadata(&full).map_err(|cause| Error::file(&full, cause))?;
            if metadata.is_symlink() {
                self.links.push(path);
            } else if metadata.is_dir() && !full.join(SETTINGS).exists() {
                self.read(&full, &format!("{path}/"))?;
            } else if metadata.is_file() && (name.ends_with(".php") || name.ends_with(".json")) {
                self.bytes += metadata.len();
                if self.bytes > MAX_BYTES {
                    return Err(refused!(Invalid,
                        "at {path}, the application has more than {} MB of PHP and JSON", MAX_BYTES >> 20;
                        "import a copy that leaves out what Studio does not use"
                    ));
                }
                self.files.insert(path, fs::read(&full).map_err(|cause| Error::file(&full, cause))?);
            }
        }
        Ok(())
    }
}
