//! `tenon.toml` as it is now, parsed again only when it has changed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tenon_graph::Problem;

use super::{Config, FILE};
use crate::files::{FileReader, Stamp, Version};
use crate::{Result, lock};

pub(crate) struct ConfigFile {
    pub(super) path: PathBuf,
    reader: FileReader,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    /// The last settings that could be used, and their text.
    config: Arc<Config>,
    text: Arc<str>,
    /// What the file says for as long as it has this stamp.
    current: Option<(Option<Stamp>, Result<Arc<Config>>)>,
}

impl ConfigFile {
    pub fn of_project(root: &Path) -> Self {
        Self { path: root.join(FILE), reader: FileReader::default(), loaded: Mutex::default() }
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
                let current = loaded.take_up(text.unwrap_or_default());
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
            read => Ok(Some(read.map_err(|cause| crate::files::unreadable(FILE, cause))?)),
        }
    }
}

impl Loaded {
    fn take_up(&mut self, text: Arc<str>) -> Result<Arc<Config>> {
        if text.is_empty() && !self.only_grants() {
            let message = "the file is empty or missing, and its approvals, limits and providers are not dropped by accident";
            let help = "put it back or, to go on with no settings, write a comment in it";
            return Err(Problem::in_file(FILE, message, help).into());
        }
        if text != self.text {
            (self.config, self.text) = (Config::parse(&text)?.into(), text);
        }
        Ok(self.config.clone())
    }

    /// Whether to lose these settings would only take access away.
    fn only_grants(&self) -> bool {
        let tables = self.text.trim_start_matches('\u{feff}').parse::<toml::Table>().unwrap_or_default();
        tables.keys().all(|key| key == "grants")
            && self.config.grants.values().all(|grant| !grant.limits_state())
    }
}
