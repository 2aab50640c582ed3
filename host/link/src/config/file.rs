//! The settings as they are now. They are parsed again only when a file, or a variable in an address, has changed.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::{fs, io};

use tenon_access::Vault;
use tenon_base::files::{FileReader, Stamp, Version};
use tenon_base::{Problem, Result, lock};

use super::addresses::StoredVariables;
use super::{Config, FILE, profile_file};

pub struct ConfigFile {
    path: PathBuf,
    /// The profile's name and file.
    profile: Option<(String, PathBuf)>,
    /// The operator's vault. It depends on the choice of the store, and so is unknown at the first read.
    vault: OnceLock<Vault>,
    /// An empty file, which tells a new process that the project has had settings other than grants.
    marker: PathBuf,
    reader: FileReader,
    loaded: Mutex<LoadedSettings>,
}

#[derive(Default)]
struct LoadedSettings {
    /// The last settings that could be used, and their text.
    config: Arc<Config>,
    text: Arc<str>,
    profile_text: Arc<str>,
    /// The stored variables, if those settings read any.
    variables: Option<Arc<StoredVariables>>,
    /// The `restricts` of those settings, or `None` until settings are loaded.
    restricts: Option<bool>,
    /// The result of the last read, which holds while the files have these stamps.
    current: Option<([Option<Stamp>; 2], Parsed)>,
}

#[derive(Clone)]
struct Parsed {
    config: Result<Arc<Config>>,
    /// The stored variables, if the result depends on them.
    variables: Option<Arc<StoredVariables>>,
}

impl ConfigFile {
    /// `own_folder` is where the project keeps its data.
    pub fn of_project(root: &Path, own_folder: &Path) -> Self {
        let (path, marker, reader) =
            (root.join(FILE), own_folder.join("has-settings"), FileReader::default());
        if marker.exists() {
            reader.expect(&path);
        }
        Self { path, profile: None, vault: OnceLock::new(), marker, reader, loaded: Mutex::default() }
    }

    /// Lays this profile over the file. An empty name means no profile.
    pub fn with_profile(self, name: &str) -> Self {
        let profile = (name.to_owned(), self.path.with_file_name(profile_file(name)));
        Self { profile: (!name.is_empty()).then_some(profile), ..self }
    }

    /// The name of the profile, which is empty if there is none.
    pub fn profile(&self) -> &str {
        self.profile.as_ref().map_or("", |(name, _)| name)
    }

    /// `tenon.toml`, and the profile's file if there is one.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.path].into_iter().chain(self.profile.as_ref().map(|(_, path)| path))
    }

    pub(crate) fn read_variables_from(&self, vault: Vault) {
        self.vault.get_or_init(|| vault);
    }

    /// The same file, with nothing read yet.
    pub(crate) fn unloaded(&self) -> Self {
        let (path, marker) = (self.path.clone(), self.marker.clone());
        let (profile, vault) = (self.profile.clone(), OnceLock::new());
        Self { path, profile, vault, marker, reader: FileReader::default(), loaded: Mutex::default() }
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
            let stamps = self.stamps();
            let cached = lock(&self.loaded).current.clone().filter(|(of, _)| *of == stamps);
            if let Some((_, parsed)) = cached.filter(|(_, parsed)| self.still_has(&parsed.variables)) {
                return parsed.config;
            }
            let (text, stamp) = self.read(&self.path)?.map(|Version { text, stamp }| (text, stamp)).unzip();
            let (profile_text, profile_stamp) = self.read_profile()?.map(|it| (it.text, it.stamp)).unzip();
            let (mut loaded, stamps) = (lock(&self.loaded), [stamp, profile_stamp]);
            // The stamps are checked again so that a slow reader cannot restore settings that a later reader has
            // replaced.
            if self.stamps() == stamps {
                let is_lost = text.is_none() && loaded.text.is_empty() && self.marker.exists();
                let parsed = match is_lost {
                    true => lost(FILE),
                    false => {
                        self.update(&mut loaded, text.unwrap_or_default(), profile_text.unwrap_or_default())
                    }
                };
                let is_reliable = stamps.into_iter().flatten().all(Stamp::is_reliable);
                loaded.current = is_reliable.then(|| (stamps, parsed.clone()));
                return parsed.config;
            }
        }
    }

    /// The text of the current settings, for an edit, which must not begin from a half-written file.
    pub fn text(&self) -> Result<Arc<str>> {
        self.current().map(|_| lock(&self.loaded).text.clone())
    }

    fn stamps(&self) -> [Option<Stamp>; 2] {
        [Stamp::of(&self.path), self.profile.as_ref().and_then(|(_, path)| Stamp::of(path))]
    }

    fn stored_variables(&self) -> StoredVariables {
        self.vault.get().map_or(Ok(Vec::new()), |vault| vault.list().map_err(|fault| fault.to_string()))
    }

    fn still_has(&self, variables: &Option<Arc<StoredVariables>>) -> bool {
        variables.as_ref().is_none_or(|variables| **variables == self.stored_variables())
    }

    /// Reads a file, and returns `None` if it does not exist.
    fn read(&self, path: &Path) -> Result<Option<Version>> {
        let is_missing = |cause: &io::Error| cause.kind() == io::ErrorKind::NotFound;
        let mut read = self.reader.read(path);
        if read.as_ref().is_err_and(is_missing) {
            self.reader.wait_for_missing(path.parent().expect("it is in the project's folder"));
            read = self.reader.read(path);
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match read {
            Err(cause) if is_missing(&cause) => Ok(None),
            read => Ok(Some(read.map_err(|cause| tenon_base::files::unreadable(&name, cause))?)),
        }
    }

    /// A process never falls back from its profile to the plain settings.
    fn read_profile(&self) -> Result<Option<Version>> {
        let Some((name, path)) = &self.profile else { return Ok(None) };
        let gone = || Problem::in_file(&profile_file(name), "the profile's file is gone", "put it back");
        Ok(Some(self.read(path)?.ok_or_else(gone)?))
    }

    fn update(&self, loaded: &mut LoadedSettings, text: Arc<str>, profile_text: Arc<str>) -> Parsed {
        if text.is_empty() && loaded.restricts == Some(true) {
            return lost(FILE);
        }
        if profile_text.is_empty() && !loaded.profile_text.is_empty() {
            return lost(&profile_file(self.profile()));
        }
        let is_same =
            text == loaded.text && profile_text == loaded.profile_text && loaded.restricts.is_some();
        if !(is_same && self.still_has(&loaded.variables)) {
            let (read, profile) =
                (OnceCell::new(), self.profile.as_ref().map(|_| (self.profile(), &*profile_text)));
            let config = Config::parse_with(&text, profile, &|| read.get_or_init(|| self.stored_variables()));
            let variables = read.into_inner().map(Arc::new);
            let config = match config {
                Ok(config) => config,
                Err(error) => return Parsed { config: Err(error), variables },
            };
            let restricts = Some(config.restricts);
            *loaded = LoadedSettings {
                config: config.into(),
                text,
                profile_text,
                variables,
                restricts,
                current: None,
            };
        }
        Parsed { config: Ok(loaded.config.clone()), variables: loaded.variables.clone() }
    }
}

fn lost(file: &str) -> Parsed {
    let message =
        "the file is empty or missing, and its approvals, limits and providers are not dropped by accident";
    let problem =
        Problem::in_file(file, message, "put it back or, to go on with no settings, write a comment in it");
    Parsed { config: Err(problem.into()), variables: None }
}
