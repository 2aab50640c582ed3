//! A project's cache of its locked components, by digest. The folder may be deleted at any time.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tenon_base::message;

use crate::{Digest, MAX_PLUGIN_BYTES, PackageSource, Result, files, refuse};

/// Timestamps are coarse, so a file changed this recently could change again and keep its stamp.
const TIMESTAMP_MARGIN_SECONDS: i64 = 2;

/// The folder `.tenon/plugins`. Its files are untrusted, so each is checked against its digest when read.
#[derive(Clone)]
pub struct PluginCache {
    root: PathBuf,
    folder: PathBuf,
}

impl PluginCache {
    /// The cache in `folder`, for the project at `root`.
    pub fn new(root: &Path, folder: PathBuf) -> Self {
        Self { root: root.to_owned(), folder }
    }

    /// Whether the component is cached and its source file, if any, is unchanged. Neither file is read.
    pub fn is_current(&self, source: &PackageSource, digest: &Digest) -> bool {
        let is_recorded = |file: Metadata| {
            fs::read_to_string(self.path(digest, "seen"))
                .is_ok_and(|seen| seen.lines().any(|line| line == stamp(&file)))
        };
        self.path(digest, "wasm").is_file() && self.source_file(source).is_none_or(is_recorded)
    }

    /// Loads the component that `name` is locked to. If its source file exists, the file must still match
    /// `digest`, so that a new build is never silently ignored.
    pub async fn load(&self, name: &str, source: &PackageSource, digest: &Digest) -> Result<Vec<u8>> {
        let file = self.source_file(source);
        if let Some(copy) = file.is_none().then(|| self.get(digest)).flatten() {
            return Ok(copy);
        }
        let wasm = source.fetch_again(&self.root, digest).await?;
        let found = Digest::of(&wasm);
        if found != *digest {
            return refuse(message!(
                "{source} has changed, from {digest} in tenon.lock to {found}";
                "restore it, or review and accept it with `tenon plugin update {name}`"
            ));
        }
        // A project that cannot be written to still runs.
        if (file.is_none() || !self.path(digest, "wasm").is_file())
            && let Err(error) = self.put(digest, &wasm)
        {
            tracing::info!(plugin = name, "cannot keep a copy of a plugin: {error}");
        }
        file.inspect(|file| self.record_stamp(digest, file));
        Ok(wasm)
    }

    /// The cached component, if it is present and matches its digest.
    pub fn get(&self, digest: &Digest) -> Option<Vec<u8>> {
        files::read(&self.path(digest, "wasm"), MAX_PLUGIN_BYTES)
            .ok()
            .filter(|wasm| Digest::of(wasm) == *digest)
    }

    /// Adds a component to the cache.
    pub fn put(&self, digest: &Digest, wasm: &[u8]) -> Result<()> {
        write(&self.path(digest, "wasm"), wasm)
    }

    /// Deletes every other component from the cache, ignoring failures.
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

    /// Records a source file that matched `digest`. Several may match, so a few earlier stamps are kept.
    fn record_stamp(&self, digest: &Digest, file: &Metadata) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().cast_signed();
        if now - file.ctime() > TIMESTAMP_MARGIN_SECONDS {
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

/// A file's stamp uses its ctime, which no program can set back.
fn stamp(file: &Metadata) -> String {
    format!("{} {} {}.{}", file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

/// Replaces a symlink in the cache instead of following it, because the cache is untrusted.
fn write(path: &Path, content: &[u8]) -> Result<()> {
    if path.is_symlink() {
        fs::remove_file(path).map_err(|cause| files::unwritable(path, &cause))?;
    }
    files::replace(path, content)
}
