//! Compiled code by content, in a folder that only this user can write.
//!
//! What it holds is native code, so it is never kept in a project. It may be deleted at any time,
//! and where there is no such folder, everything is compiled anew.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};

const MAX_BYTES: u64 = 1 << 30;

/// The SHA-256 of `bytes`, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The folder of all that Tenon caches for this user.
pub fn cache_root() -> Option<PathBuf> {
    let chosen = env::var_os("TENON_CACHE_DIR").and_then(|dir| std::path::absolute(dir).ok());
    chosen.or_else(|| Some(dirs::cache_dir()?.join("tenon")))
}

/// The folder `name` in the user's cache, if it can be made and no one else can open it.
pub fn cache_folder(name: &str) -> Option<PathBuf> {
    let dir = cache_root()?.join(name);
    make_private(&dir).ok()?.then(|| dir.canonicalize().ok())?
}

pub(crate) struct Cache {
    dir: Option<PathBuf>,
    /// Tells apart the code of different wasmtime versions, settings and processors.
    suffix: String,
}

impl Cache {
    pub fn open(engine: &wasmtime::Engine) -> Self {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self { dir: cache_folder("code"), suffix: format!("{:016x}", hasher.finish()) }
    }

    /// Where the entry is, or would be.
    pub fn path(&self, key: &str) -> Option<PathBuf> {
        Some(self.dir.as_ref()?.join(format!("{key}.{}", self.suffix)))
    }

    /// A failure costs only a later compilation, so it is not reported.
    pub fn put(&self, key: &str, bytes: &[u8]) {
        let (Some(dir), Some(path)) = (&self.dir, self.path(key)) else { return };
        let _ = write_whole(dir, &path, bytes);
        // Listing the folder takes longer than compiling a body, so only one key in 16 does it.
        if key.starts_with('0') {
            let _ = trim(dir);
        }
    }
}

fn write_whole(dir: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = tempfile::NamedTempFile::new_in(dir)?;
    write_sparse(file.as_file(), bytes)?;
    // Without this, a loss of power could leave a file of the right name and the wrong code.
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(Into::into)
}

/// Two thirds of a memory image are zeros, which take no room as holes.
fn write_sparse(file: &fs::File, bytes: &[u8]) -> io::Result<()> {
    static ZEROS: [u8; 32 << 10] = [0; _];
    for (index, chunk) in bytes.chunks(ZEROS.len()).enumerate() {
        if chunk != ZEROS {
            file.write_all_at(chunk, (index * ZEROS.len()) as u64)?;
        }
    }
    file.set_len(bytes.len() as u64)
}

fn trim(dir: &Path) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
        files.push((metadata.accessed()?, metadata.blocks() * 512, path));
    }
    files.sort_unstable();
    let mut kept = 0;
    for (_, size, path) in files.iter().rev() {
        kept += size;
        if kept > MAX_BYTES {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

fn make_private(dir: &Path) -> io::Result<bool> {
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::DirBuilderExt;

    fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    // A new pipe belongs to this process's user, whose id the standard library does not give.
    let user = fs::File::from(OwnedFd::from(io::pipe()?.0)).metadata()?.uid();
    let metadata = fs::metadata(dir)?;
    Ok(metadata.uid() == user && metadata.mode() & 0o077 == 0)
}
