//! A cache of compiled code, keyed by content, in a folder that only this user can write.
//!
//! The cache holds native code, so it is never kept in a project. Users may delete it at any time. Each entry
//! ends in a checksum, and an entry that fails the check counts as missing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::checksum::{CheckedMarker, sum_in_parts};

/// The limit on the snapshots, and again on all other entries.
const MAX_BYTES: u64 = 1 << 30;
const LARGE_BYTES: usize = 8 << 20;
const SNAPSHOT_MARK: &str = "-snapshot";
/// Part of each entry's name, so that versions of Tenon with another layout can share the folder.
const LAYOUT: u32 = 2;
const CHECKSUM_BYTES: usize = size_of::<u32>();

/// The root folder of this user's cache.
pub fn cache_root() -> Option<PathBuf> {
    let chosen = env::var_os("TENON_CACHE_DIR").and_then(|dir| std::path::absolute(dir).ok());
    chosen.or_else(|| Some(dirs::cache_dir()?.join("tenon")))
}

/// Creates the folder `name` in the user's cache. Returns `None` if that fails or others can open it.
pub fn cache_folder(name: &str) -> Option<PathBuf> {
    let dir = cache_root()?.join(name);
    let cause =
        match make_private(&dir).and_then(|is_private| is_private.then(|| dir.canonicalize()).transpose()) {
            Ok(Some(dir)) => return Some(dir),
            Ok(None) => "it is not private to this user".to_owned(),
            Err(error) => error.to_string(),
        };
    tenon_base::throttled!(tracing::warn!("compiled code is not cached in {}: {cause}", dir.display()));
    None
}

/// The key for an entry that each edit may replace. Such entries never push out the engines and compiled code,
/// which take a toolchain or a long time to build again.
pub fn snapshot_key(digest: &str) -> String {
    format!("{digest}{SNAPSHOT_MARK}")
}

pub(crate) struct Cache {
    dir: Option<PathBuf>,
    /// A hash of the wasmtime version, its settings and the processor, which ends each file name.
    suffix: String,
}

impl Cache {
    pub fn open(engine: &wasmtime::Engine) -> Self {
        let mut hasher = DefaultHasher::new();
        (LAYOUT, engine.precompile_compatibility_hash()).hash(&mut hasher);
        Self { dir: cache_folder("code"), suffix: format!("{:016x}", hasher.finish()) }
    }

    /// The content of an entry, unless it is missing or damaged.
    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.path(key)?).ok()?;
        let (content, stored) = bytes.split_last_chunk()?;
        let is_valid = checksum_of_entry(key, content) == *stored;
        bytes.truncate(bytes.len() - CHECKSUM_BYTES);
        is_valid.then_some(bytes)
    }

    /// The path of an entry, unless it is missing or damaged. wasmtime can map the file with its checksum
    /// attached, since the ELF format ignores what follows the last section.
    pub fn checked_path(&self, key: &str) -> Option<PathBuf> {
        let (path, mut stored) = (self.path(key)?, [0; CHECKSUM_BYTES]);
        let file = fs::File::open(&path).ok()?;
        let metadata = file.metadata().ok()?;
        let receipt = CheckedMarker::of(&path, &metadata);
        if receipt.as_ref().is_some_and(CheckedMarker::is_fresh) {
            return Some(path);
        }
        let length = metadata.len().checked_sub(CHECKSUM_BYTES as u64)?;
        file.read_exact_at(&mut stored, length).ok()?;
        let mut hasher = hasher_for(key);
        hasher.combine(&sum_in_parts(&file, length).ok()?);
        let is_valid = hasher.finalize().to_le_bytes() == stored;
        receipt.iter().filter(|_| is_valid).for_each(CheckedMarker::write);
        is_valid.then_some(path)
    }

    /// Stores an entry. A failure only causes a later recompilation, so it is logged and not returned.
    pub fn put(&self, key: &str, bytes: &[u8]) {
        let (Some(dir), Some(path)) = (&self.dir, self.path(key)) else { return };
        let log = |error| {
            tenon_base::throttled!(tracing::warn!("cannot update the cache in {}: {error}", dir.display()))
        };
        write_atomically(dir, &path, bytes, checksum_of_entry(key, bytes)).unwrap_or_else(log);
        // Listing the folder takes longer than compiling a body, so only large entries and one key in 16 trim
        // the cache.
        if key.starts_with('0') || bytes.len() > LARGE_BYTES {
            trim(dir).unwrap_or_else(log);
        }
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        Some(self.dir.as_ref()?.join(format!("{key}.{}", self.suffix)))
    }
}

/// The checksum covers the key, so that a renamed file fails the check.
fn hasher_for(key: &str) -> crc32fast::Hasher {
    crc32fast::Hasher::new_with_initial(crc32fast::hash(key.as_bytes()))
}

fn checksum_of_entry(key: &str, content: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = hasher_for(key);
    hasher.update(content);
    hasher.finalize().to_le_bytes()
}

fn write_atomically(dir: &Path, path: &Path, bytes: &[u8], checksum: [u8; CHECKSUM_BYTES]) -> io::Result<()> {
    let file = tempfile::NamedTempFile::new_in(dir)?;
    write_sparse(file.as_file(), bytes)?;
    file.as_file().write_all_at(&checksum, bytes.len() as u64)?;
    // Without this sync, a power failure could leave a file with the right name and the wrong code.
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(Into::into)
}

/// Two thirds of a memory image are zeros, which take no disk space in a sparse file.
fn write_sparse(file: &fs::File, bytes: &[u8]) -> io::Result<()> {
    static ZEROS: [u8; 32 << 10] = [0; _];
    for (index, chunk) in bytes.chunks(ZEROS.len()).enumerate() {
        if chunk != ZEROS {
            file.write_all_at(chunk, (index * ZEROS.len()) as u64)?;
        }
    }
    Ok(())
}

fn trim(dir: &Path) -> io::Result<()> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir)? {
        let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
        files.push((metadata.accessed()?, metadata.blocks() * 512, path));
    }
    files.sort_unstable();
    let (mut snapshots, mut others) = (0, 0);
    for (_, size, path) in files.iter().rev() {
        let is_snapshot = path.file_stem().is_some_and(|key| key.to_string_lossy().contains(SNAPSHOT_MARK));
        let kept = if is_snapshot { &mut snapshots } else { &mut others };
        *kept += size;
        if *kept > MAX_BYTES {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

fn make_private(dir: &Path) -> io::Result<bool> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let metadata = fs::metadata(dir)?;
    Ok(metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o077 == 0)
}
