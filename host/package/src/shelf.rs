//! A project's copies of its locked components, by digest. The folder may be deleted at any time.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::{Digest, MAX_PLUGIN_BYTES, PackageSource, Result, files, refused};

/// File systems keep time coarsely, so a file this fresh could change again under the same stamp.
const SETTLING_SECONDS: i64 = 2;

/// `.tenon/plugins`. Nothing in it is trusted: a copy is checked whenever it is read.
#[derive(Clone)]
pub struct PluginCache {
    root: PathBuf,
    folder: PathBuf,
}

impl PluginCache {
    /// The shelf in `folder`, for the project at `root`.
    pub fn new(root: &Path, folder: PathBuf) -> Self {
        Self { root: root.to_owned(), folder }
    }

    /// Whether there is a copy, and a source file is as it was when last compared. It reads neither.
    pub fn is_current(&self, source: &PackageSource, digest: &Digest) -> bool {
        let is_noted = |file: Metadata| {
            fs::read_to_string(self.path(digest, "seen"))
                .is_ok_and(|seen| seen.lines().any(|line| line == stamp(&file)))
        };
        self.path(digest, "wasm").is_file() && self.source_file(source).is_none_or(is_noted)
    }

    /// The bytes with this digest, which `name` is locked to. A source file must still hold them if
    /// it exists, so that a new build is never silently ignored.
    pub async fn load(&self, name: &str, source: &PackageSource, digest: &Digest) -> Result<Vec<u8>> {
        let file = self.source_file(source);
        if let Some(copy) = file.is_none().then(|| self.get(digest)).flatten() {
            return Ok(copy);
        }
        let wasm = source.fetch_again(&self.root, digest).await?;
        let found = Digest::of(&wasm);
        if found != *digest {
            return refused(format!(
                "{source} has changed, from {digest} in tenon.lock to {found}; restore it, or review and accept it with `tenon plugin update {name}`"
            ));
        }
        // A project that cannot be written to still runs.
        if (file.is_none() || !self.path(digest, "wasm").is_file())
            && let Err(error) = self.put(digest, &wasm)
        {
            tracing::info!(plugin = name, "cannot keep a copy of a plugin: {error}");
        }
        file.inspect(|file| self.note(digest, file));
        Ok(wasm)
    }

    /// The copy, if it is there and sound.
    pub fn get(&self, digest: &Digest) -> Option<Vec<u8>> {
        files::read(&self.path(digest, "wasm"), MAX_PLUGIN_BYTES)
            .ok()
            .filter(|wasm| Digest::of(wasm) == *digest)
    }

    /// Keeps a copy.
    pub fn put(&self, digest: &Digest, wasm: &[u8]) -> Result<()> {
        write(&self.path(digest, "wasm"), wasm)
    }

    /// Deletes the other copies, as far as it can.
    pub fn keep_only<'a>(&self, digests: impl Iterator<Item = &'a Digest>) {
        let kept: Vec<_> = digests.map(Digest::hex).collect();
        for path in fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let stem = path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
            if format!("sha256:{stem}").parse::<Digest>().is_ok()
                && !kept.contains(&stem)
                && let Err(error) = fs::remove_file(&path)
            {
                tracing::info!("cannot delete the unused plugin {}: {error}", path.display());
            }
        }
    }

    /// Several files may hold the same component, so a few earlier stamps stay.
    fn note(&self, digest: &Digest, file: &Metadata) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
        if now - file.ctime() > SETTLING_SECONDS {
            let (path, new) = (self.path(digest, "seen"), stamp(file));
            let earlier = fs::read_to_string(&path).unwrap_or_default();
            let stamps: Vec<_> =
                [&*new].into_iter().chain(earlier.lines().filter(|line| *line != new).take(7)).collect();
            if let Err(error) = write(&path, stamps.join("\n").as_bytes()) {
                tracing::debug!("a plugin will be checked again at its next use: {error}");
            }
        }
    }

    fn source_file(&self, source: &PackageSource) -> Option<Metadata> {
        let PackageSource::File(path) = source else { return None };
        fs::metadata(self.root.join(path)).ok()
    }

    fn path(&self, digest: &Digest, extension: &str) -> PathBuf {
        self.folder.join(digest.hex()).with_extension(extension)
    }
}

/// No program can set back the time of an inode's last change.
fn stamp(file: &Metadata) -> String {
    format!("{} {} {}.{}", file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

/// A link that was planted on the shelf is replaced, and not followed.
fn write(path: &Path, content: &[u8]) -> Result<()> {
    if path.is_symlink() {
        fs::remove_file(path).map_err(|cause| files::unwritable(path, &cause))?;
    }
    files::replace(path, content)
}
