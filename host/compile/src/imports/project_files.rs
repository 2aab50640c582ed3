//! The part of a project that bodies may import from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use tenon_base::files::{FileReader, Stamp};
use tenon_base::lock;

use super::MAX_BYTES;

/// The folder in which `tenon install` puts npm's packages.
pub const NPM_PACKAGES: &str = "node_modules";
/// The folder in which `tenon install` puts Python's packages.
pub const PYTHON_PACKAGES: &str = "python_modules";
/// The folder in which Composer puts PHP's packages.
pub const COMPOSER_PACKAGES: &str = "vendor";
/// Composer's list of what it has installed.
pub const COMPOSER_INSTALLED: &str = "vendor/composer/installed.json";
/// These paths change whenever packages are installed.
const INSTALL_MARKERS: [&str; 3] = [NPM_PACKAGES, "node_modules/.package-lock.json", PYTHON_PACKAGES];

/// Reads the files that one body may import, and records what it has looked at.
///
/// Paths are relative to the project. Links are followed, and a path counts as missing if it leads out of the
/// project, into a hidden folder, or to a file that `is_private` names.
#[derive(Clone)]
pub struct ProjectFiles(Arc<Reader>);

struct Reader {
    root: PathBuf,
    is_private: Box<dyn Fn(&str) -> bool + Send + Sync>,
    /// The real paths of the folders in which some guest may write.
    writable: Vec<PathBuf>,
    texts: Arc<FileReader>,
    /// The version of each path that was looked at. A folder that was listed ends in a slash.
    versions: Mutex<BTreeMap<String, String>>,
    /// Whether a file changed so recently that its next change could leave its version the same.
    is_racy: AtomicBool,
    bytes_read: AtomicUsize,
}

/// Whether a path is within an installed package.
pub fn is_in_package(path: &str) -> bool {
    path.split('/').any(|part| part == NPM_PACKAGES || part == PYTHON_PACKAGES)
}

/// `vendor/` is also a usual name for a project's own files, so it counts only once Composer's list was found.
fn is_installed(path: &str, versions: &BTreeMap<String, String>) -> bool {
    let has_composer = versions.get(COMPOSER_INSTALLED).is_some_and(|version| !version.is_empty());
    is_in_package(path) || (has_composer && Path::new(path).starts_with(COMPOSER_PACKAGES))
}

impl ProjectFiles {
    /// `root` is the project's real path.
    pub fn new(
        root: &Path,
        texts: Arc<FileReader>,
        is_private: impl Fn(&str) -> bool + Send + Sync + 'static,
        writable: Vec<PathBuf>,
    ) -> Self {
        Self(Arc::new(Reader {
            root: root.to_owned(),
            is_private: Box::new(is_private),
            writable,
            texts,
            versions: Mutex::default(),
            is_racy: false.into(),
            bytes_read: 0.into(),
        }))
    }

    /// The paths whose change may alter what was read. Installed packages are watched as a whole.
    pub fn watched(&self) -> Vec<PathBuf> {
        let versions = lock(&self.0.versions);
        let own = versions.iter().filter(|(path, version)| {
            *path == COMPOSER_INSTALLED || !(is_installed(path, &versions) || *version == "folder")
        });
        let markers = INSTALL_MARKERS.into_iter().filter(|_| !versions.is_empty());
        own.map(|(path, _)| path.as_str()).chain(markers).map(|path| self.0.root.join(path)).collect()
    }

    /// Everything that decides which files may be read, for the keys of caches.
    pub(crate) fn scope(&self) -> String {
        format!("{:?} {:?}", self.0.root, self.0.writable)
    }

    /// The path that `path` leads to, if it exists and may be imported.
    pub(crate) fn real_path(&self, path: &str) -> Option<String> {
        let is_plain = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        if !is_plain || self.record(path).is_empty() {
            return None;
        }
        let real = self.0.root.join(path).canonicalize().ok()?;
        let real = real.strip_prefix(&self.0.root).ok()?.to_str()?;
        // pnpm keeps its packages in a hidden folder within `node_modules`.
        let mut own_parts = real.split('/').take_while(|part| !is_in_package(part));
        (!own_parts.any(|part| part.starts_with('.')) && !(self.0.is_private)(real)).then(|| real.to_owned())
    }

    pub(crate) fn metadata(&self, path: &str) -> io::Result<fs::Metadata> {
        fs::metadata(self.0.root.join(self.real_path(path).ok_or(io::ErrorKind::NotFound)?))
    }

    pub(crate) fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let real = self.real_path(path).ok_or(io::ErrorKind::NotFound)?;
        let full = self.0.root.join(&real);
        let metadata = fs::metadata(&full)?;
        let length = metadata.len() as usize;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        // A guest that could change this code would gain the grants of the body that imports it.
        if self.0.writable.iter().any(|folder| full.starts_with(folder)) {
            return Err(io::Error::other("a `dirs` grant lets a guest write there, so it must hold no code"));
        }
        if self.0.bytes_read.fetch_add(length, Ordering::Relaxed) + length > MAX_BYTES {
            return Err(io::Error::other(format!("a body imports at most {} MB", MAX_BYTES >> 20)));
        }
        // An editor may be halfway through saving the project's own code, and `FileReader` waits for it.
        let is_source = [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".json", ".py", ".php"]
            .iter()
            .any(|ending| real.ends_with(ending));
        let is_own_source = is_source && !is_installed(&real, &lock(&self.0.versions));
        match is_own_source {
            true => Ok(self.0.texts.read(&full)?.text.as_bytes().to_vec()),
            false => fs::read(full),
        }
    }

    /// The names in a folder, in order. A folder that may not be imported from has none.
    pub(crate) fn list(&self, folder: &str) -> Vec<String> {
        self.record(&format!("{}/", if folder.is_empty() { "." } else { folder }));
        let entries = self.real_path(folder).and_then(|real| fs::read_dir(self.0.root.join(real)).ok());
        let names =
            entries.into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The files at or below a path. A file or a folder that `is_wanted` refuses is left out.
    pub(crate) fn walk(&self, path: &str, is_wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
        // Links can make a loop of folders, so each real folder is entered once, and none above `path` is.
        let above = Path::new(path).ancestors().skip(1);
        let mut visited: BTreeSet<_> = above.map(|folder| self.real_path(folder.to_str()?)).collect();
        let (mut waiting, mut found) = (vec![path.to_owned()], Vec::new());
        while let Some(path) = waiting.pop() {
            match is_wanted(&path).then(|| self.metadata(&path)) {
                Some(Ok(metadata)) if metadata.is_dir() && visited.insert(self.real_path(&path)) => {
                    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
                    waiting.extend(self.list(&path).iter().rev().map(|entry| format!("{prefix}{entry}")));
                }
                Some(Ok(metadata)) if metadata.is_file() => found.push(path),
                _ => {}
            }
        }
        found
    }

    pub(super) fn are_unchanged(&self, versions: BTreeMap<String, String>) -> bool {
        let are_unchanged = versions.iter().all(|(path, version)| self.version_of(path) == *version);
        if are_unchanged {
            lock(&self.0.versions).extend(versions);
        }
        are_unchanged
    }

    pub(super) fn reliable_versions(&self) -> Option<BTreeMap<String, String>> {
        (!self.0.is_racy.load(Ordering::Relaxed)).then(|| lock(&self.0.versions).clone())
    }

    fn record(&self, path: &str) -> String {
        lock(&self.0.versions).entry(path.to_owned()).or_insert_with(|| self.version_of(path)).clone()
    }

    /// The version is empty if nothing is at the path.
    fn version_of(&self, path: &str) -> String {
        let full = self.0.root.join(path);
        match fs::metadata(&full) {
            Err(_) => String::new(),
            Ok(metadata) if metadata.is_dir() && !path.ends_with('/') => "folder".to_owned(),
            Ok(metadata) => {
                let stamp = Stamp::from(&metadata);
                self.0.is_racy.fetch_or(!stamp.is_reliable(), Ordering::Relaxed);
                format!("{stamp:?}")
            }
        }
    }
}
