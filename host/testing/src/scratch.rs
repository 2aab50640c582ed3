//! The temporary folders that stand in for granted ones.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use serde_json::Value;
use tempfile::TempDir;

use crate::files::walk;

/// Mirrors the whole file system beneath one temporary folder, so that nested grants stay nested.
pub(crate) struct Scratch {
    project: PathBuf,
    /// The real folders that any grant makes writable.
    writable: Vec<PathBuf>,
    /// The real paths of the case's files.
    given: Vec<PathBuf>,
    folder: OnceLock<io::Result<TempDir>>,
}

impl Scratch {
    pub fn new(project: &Path, writable: &[String], files: &BTreeMap<String, String>) -> io::Result<Self> {
        let real = |path: &String| absolute(project, path);
        let (writable, given) = (writable.iter().map(real).collect(), files.keys().map(real).collect());
        let scratch = Self { project: project.to_owned(), writable, given, folder: OnceLock::new() };
        for (real, text) in scratch.given.iter().zip(files.values()) {
            let path = scratch.mirror(real)?;
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, text)?;
        }
        Ok(scratch)
    }

    /// The folder that replaces the one with this path in a grant, if any does.
    pub fn stand_in(&self, granted: &str) -> io::Result<Option<PathBuf>> {
        let real = absolute(&self.project, granted);
        if !self.writable.iter().any(|folder| real.starts_with(folder))
            && !self.given.iter().any(|file| file.starts_with(&real))
        {
            return Ok(None);
        }
        let folder = self.mirror(&real)?;
        fs::create_dir_all(&folder).map(|()| Some(folder))
    }

    /// The text of each file, by its path from the project.
    pub fn contents(&self) -> Value {
        let top = self.folder.get().and_then(|folder| folder.as_ref().ok()).map(TempDir::path);
        let entry = |file: PathBuf| {
            let real = Path::new("/").join(file.strip_prefix(top?).ok()?);
            let name = real.strip_prefix(&self.project).unwrap_or(&real).to_string_lossy().into_owned();
            Some((name, String::from_utf8_lossy(&fs::read(file).ok()?).into_owned()))
        };
        // The project itself may lie in a hidden folder, which a walk does not enter.
        let tops =
            self.writable.iter().chain([&self.project]).filter_map(|real| Some(top?.join(relative(real))));
        tops.flat_map(|folder| walk(&folder, &|_| true)).filter_map(entry).collect()
    }

    fn mirror(&self, real: &Path) -> io::Result<PathBuf> {
        match self.folder.get_or_init(TempDir::new) {
            Ok(folder) => Ok(folder.path().join(relative(real))),
            Err(cause) => Err(io::Error::new(cause.kind(), cause.to_string())),
        }
    }
}

fn relative(real: &Path) -> &Path {
    real.strip_prefix("/").unwrap_or(real)
}

/// The result has no `..`, so its mirror cannot lie outside the temporary folder.
fn absolute(project: &Path, path: &str) -> PathBuf {
    let mut whole = PathBuf::new();
    for component in project.join(path).components() {
        match component {
            Component::ParentDir => _ = whole.pop(),
            component => whole.push(component),
        }
    }
    whole
}
