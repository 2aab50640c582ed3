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
    /// Whether to lose them would do more than take grants away. `None` until any are loaded.
    restricts: Option<bool>,
    /// What the file says for as long as it has this stamp.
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

    /// Notes for later processes whether there are settings to wait for.
    pub fn update_marker(&self) -> io::Result<()> {
        let has_settings = lock(&self.loaded).restricts;
        match (has_settings, self.marker.exists()) {
            (Some(true), false) => fs::write(&self.marker, ""),
            (Some(false), true) => fs::remove_file(&self.marker),
            _ => Ok(()),
        }
    }

    /// As of the last [`ConfigFile::current`] that succeeded.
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
            // Otherwise a slow reader could put back what a later one has replaced.
            if Stamp::of(&self.path) == stamp {
                let is_lost = text.is_none() && loaded.text.is_empty() && self.marker.exists();
                let current =
                    if is_lost { Err(lost().into()) } else { loaded.take_up(text.unwrap_or_default()) };
                loaded.current = stamp.is_none_or(Stamp::is_reliable).then(|| (stamp, current.clone()));
                return current;
            }
        }
    }

    /// The text of the current settings, for an edit, which must not begin from a half-written file.
    pub fn text(&self) -> Result<Arc<str>> {
        self.current().map(|_| lock(&self.loaded).text.clone())
    }

    /// `None` if there is no such file.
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
    fn take_up(&mut self, text: Arc<str>) -> Result<Arc<Config>> {
        if text.is_empty() && self.restricts == Some(true) {
            return Err(lost().into());
        }
        if text != self.text || self.restricts.is_none() {
            let config = Config::parse(&text)?;
            let tables = text.trim_start_matches('\u{feff}').parse::<toml::Table>().unwrap_or_default();
            let restricts = tables.keys().any(|key| key != "grants")
                || config.grants.values().any(|grant| grant.limits_state());
            (self.config, self.text, self.restricts) = (config.into(), text, Some(restricts));
        }
        Ok(self.config.clone())
    }
}

fn lost() -> Problem {
    let message =
        "the file is empty or missing, and its approvals, limits and providers are not dropped by accident";
    Problem::in_file(FILE, message, "put it back or, to go on with no settings, write a comment in it")
}
