//! Finds the engines that are files of their own, which are PHP's and Python's.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tenon_base::{Fault, fault};
use tenon_sandbox::cache_folder;

/// Where an installation has the engines, from the program's folder. A wheel uses the second.
const INSTALLED_FOLDERS: [&str; 2] = ["", "../share/tenon"];

pub(crate) struct EngineFile {
    language: &'static str,
    name: String,
}

impl EngineFile {
    /// The name holds the version, because an engine fits only the prelude of its own Tenon.
    pub fn new(language: &'static str, version: &str, extension: &str) -> Self {
        Self { language, name: format!("tenon-{language}-{version}.{extension}") }
    }

    /// The file that was installed with the program, or else the one in the cache.
    pub fn find(&self) -> Option<PathBuf> {
        // Package managers link to the program, and macOS gives the link's own path.
        let program = env::current_exe().map(|program| program.canonicalize().unwrap_or(program));
        let mut installed = program.iter().flat_map(|program| {
            INSTALLED_FOLDERS.map(|folder| program.with_file_name(Path::new(folder).join(&self.name)))
        });
        installed.find(|file| file.is_file()).or_else(|| self.in_cache().filter(|file| file.is_file()))
    }

    /// Returns the file's path, after `build` has written it to the cache if it is nowhere. With `out`, it also
    /// copies the file to that folder, and returns the copy's path.
    pub async fn provide<Building: Future<Output = Result<PathBuf, Fault>>>(
        &self,
        out: Option<&Path>,
        build: impl FnOnce(PathBuf) -> Building,
    ) -> Result<PathBuf, Fault> {
        let no_cache = || fault!(Config, "there is no private cache folder to build the engine in"; "set TENON_CACHE_DIR to one");
        let file = match self.find() {
            Some(file) => file,
            None => build(self.in_cache().ok_or_else(no_cache)?).await?,
        };
        let Some(folder) = out else { return Ok(file) };
        let copy = folder.join(&self.name);
        // The two paths may lead to one file, which a plain copy would empty.
        let written = fs::read(&file)
            .and_then(|engine| fs::create_dir_all(folder).and_then(|()| fs::write(&copy, engine)));
        written.map_err(
            |cause| fault!(Config, "cannot write {}: {cause}", copy.display(); "choose another folder"),
        )?;
        Ok(copy)
    }

    fn in_cache(&self) -> Option<PathBuf> {
        Some(cache_folder(self.language)?.join(&self.name))
    }
}

pub(crate) fn read(file: &Path) -> Result<Vec<u8>, Fault> {
    fs::read(file)
        .map_err(|cause| fault!(Config, "cannot read {}: {cause}", file.display(); "let this user read it"))
}
