//! `tenon.toml` as it is now, parsed again only when it has changed.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use tenon_base::files::{FileReader, Stamp, Version};
use tenon_base::{Problem, Result, lock};

use super::{Config, FILE};

pub struct ConfigFile {
    pub(super) path: PathBuf,
    /// An empty file, which tells a new process that the project has had settings other than grants.
    marker: PathBuf,
    reader: FileReader,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    /// The last settings that could be used, and their text.
    config: Arc<Config>,
    text: Arc<str>,
    /// The `restricts` of those settings, or `None` until settings are loaded.
    restricts: Option<bool>,
    /// The result of the last read, which holds while the file has this stamp.
    current: Option<(Option<Stamp>, Result<Arc<Config>>)>,
}

impl ConfigFile {
    /// `own_folder` is where the project keeps its data.
    pub fn of_project(root: &Path, own_folder: &Path) -> Self {
        let (path, marker, reader) =
            (root.join(FILE), own_folder.join("has-settings"), FileReader::default());
        if marker.exists() {
            reader.expect(&path);
        }
        Self { path, marker, reader, loaded: Mutex::default() }
    }

    /// Records for later processes whether the project has settings that a missing file would lose.
    pub fn update_marker(&self) -> io::Result<()> {
        let has_settings = lock(&self.loaded).restricts;
        match (has_settings, self.marker.exists()) {
            (Some(true), false) => fs::write(&self.marker, ""),
            (Some(false), true) => fs::remove_file(&self.marker),
            _ => Ok(()),
        }
    }

    /// The configuration that the last successful [`ConfigFile::current`] read.
    pub fn recent(&self) -> Arc<Config> {
        lock(&self.loaded).config.clone()
    }

    pub fn current(&self) -> Result<Arc<Config>> {
        loop {
            let stamp = Stamp::of(&self.path);
            if let Some((_, current)) = lock(&self.loaded).current.as_ref().filter(|(of, _)| *of == stamp) {
                return current.clone();
            }
            let (text, stamp) = self.read()?.map(|Version { text, stamp }| (text, stamp)).unzip();
            let mut loaded = lock(&self.loaded);
            // The stamp is checked again so that a slow reader cannot restore settings that a later reader has
            // replaced.
            if Stamp::of(&self.path) == stamp {
                let is_lost = text.is_none() && loaded.text.is_empty() && self.marker.exists();
                let current =
                    if is_lost { Err(lost().into()) } else { loaded.update(text.unwrap_or_default()) };
                loaded.current = stamp.is_none_or(Stamp::is_reliable).then(|| (stamp, current.clone()));
                return current;
            }
        }
    }

    /// The text of the current settings, for an edit, which must not begin from a half-written file.
    pub fn text(&self) -> Result<Arc<str>> {
        self.current().map(|_| lock(&self.loaded).text.clone())
    }

    /// Reads the file, and returns `None` if it does not exist.
    fn read(&self) -> Result<Option<Version>> {
        let is_missing = |cause: &io::Error| cause.kind() == io::ErrorKind::NotFound;
        let mut read = self.reader.read(&self.path);
        if read.as_ref().is_err_and(is_missing) {
            self.reader.wait_for_missing(self.path.parent().expect("it is in the project's folder"));
            read = self.reader.read(&self.path);
        }
        match read {
            Err(cause) if is_missing(&cause) => Ok(None),
            read => Ok(Some(read.map_err(|cause| tenon_base::files::unreadable(FILE, cause))?)),
        }
    }
}

impl Loaded {
    fn update(&mut self, text: Arc<str>) -> Result<Arc<Config>> {
        if text.is_empty() && self.restricts == Some(true) {
            return Err(lost().into());
        }
        if text != self.text || self.restricts.is_none() {
            let config = Config::parse(&text)?;
            self.restricts = Some(config.restricts);
            (self.config, self.text) = (config.into(), text);
        }
        Ok(self.config.clone())
    }
}

fn lost() -> Problem {
    let message =
        "the file is empty or missing, and its approvals, limits and providers are not dropped by accident";
    Problem::in_file(FILE, message, "put it back or, to go on with no settings, write a comment in it")
}
