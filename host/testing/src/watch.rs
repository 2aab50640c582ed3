//! Notices edits to a project, by polling, which works on every file system.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::files::walk;

const INTERVAL: Duration = Duration::from_millis(200);
/// These are large, and change only together with a lock file.
const PACKAGE_FOLDERS: [&str; 4] = ["node_modules", "vendor", "target", "__pycache__"];

/// Watches the files of a project, except hidden ones and installed packages.
pub struct Watcher {
    root: PathBuf,
    ignored: Option<PathBuf>,
    seen: FileStamps,
}

type FileStamps = Vec<(PathBuf, u64, SystemTime)>;

impl Watcher {
    /// Changes count from now on. `ignored` is a file that the caller writes itself.
    pub fn new(root: &Path, ignored: Option<&Path>) -> Self {
        let mut watcher =
            Self { root: root.to_owned(), ignored: ignored.map(Path::to_owned), seen: Vec::new() };
        watcher.seen = watcher.list();
        watcher
    }

    /// Returns once files have changed, and have then stayed as they are for a moment.
    pub async fn changed(&mut self) {
        let mut has_changed = false;
        loop {
            tokio::time::sleep(INTERVAL).await;
            let listing = tenon_base::block_in_place(|| self.list());
            match listing == self.seen {
                true if has_changed => return,
                true => {}
                false => (self.seen, has_changed) = (listing, true),
            }
        }
    }

    fn list(&self) -> FileStamps {
        let ignored = self.ignored.as_ref().and_then(|file| file.canonicalize().ok());
        let files = walk(&self.root, &|folder| !PACKAGE_FOLDERS.iter().any(|name| folder.ends_with(name)));
        let describe = |file: PathBuf| {
            let found = file.metadata().ok()?;
            Some((file, found.len(), found.modified().ok()?))
        };
        files.into_iter().filter(|file| Some(file) != ignored.as_ref()).filter_map(describe).collect()
    }
}
