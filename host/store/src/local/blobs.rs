//! Blobs: one file each, named by its tenant and its digest.
//!
//! A lease is an empty file of the same name in another folder. Its modification time is its start.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tenon_base::{StoreError, digest, is_hex_digit};

use super::error::Result;
use super::{files, os};
use crate::{BlobHead, limits};

/// The extension that a blob's file gets once it has failed its check.
const DAMAGED: &str = "damaged";
const COMPARED_BYTES: usize = 256 << 10;

/// The name of a blob's file: 32 hex digits for the tenant, a dash, and the digest.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BlobName(String);

impl BlobName {
    /// Returns `None` unless the digest is well formed, so that no name can lead out of the folder.
    pub fn new(tenant: &str, digest: &str) -> Option<Self> {
        is_hex(digest, 64).then(|| Self::join(tenant, digest))
    }

    pub fn of(tenant: &str, bytes: &[u8]) -> Self {
        Self::join(tenant, &digest(bytes))
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (tenant, digest) = name.split_once('-')?;
        (is_hex(tenant, 32) && is_hex(digest, 64)).then(|| Self(name.to_owned()))
    }

    /// The blobs of all tenants.
    pub fn all(dir: &Path) -> Result<Vec<Self>> {
        let paths = files::children(&dir.join(files::BLOBS))?;
        let names: BTreeSet<_> = paths.iter().filter_map(|path| path.file_stem()?.to_str()).collect();
        Ok(names.into_iter().filter_map(Self::parse).collect())
    }

    /// The blobs of one tenant.
    pub fn all_of(dir: &Path, tenant: &str) -> Result<Vec<Self>> {
        Self::all_of_any(dir, &[tenant])
    }

    /// The blobs of these tenants.
    pub fn all_of_any(dir: &Path, tenants: &[&str]) -> Result<Vec<Self>> {
        let prefixes: BTreeSet<_> = tenants.iter().map(|tenant| Self::join(tenant, "").0).collect();
        Ok(Self::all(dir)?.into_iter().filter(|name| prefixes.contains(&name.0[..33])).collect())
    }

    /// The leases of all tenants, each with the time at which it began.
    pub fn leases(dir: &Path) -> Result<Vec<(Self, u64)>> {
        let mut leases = Vec::new();
        for path in files::children(&dir.join(files::LEASES))? {
            let began_ms = limits::unix_ms(fs::metadata(&path)?.modified()?);
            leases.extend(path.file_name().and_then(|name| Some((Self::parse(name.to_str()?)?, began_ms))));
        }
        Ok(leases)
    }

    /// When this blob's lease began, if it has one.
    pub fn lease(&self, dir: &Path) -> Result<Option<u64>> {
        let metadata = files::if_present(fs::metadata(dir.join(files::LEASES).join(&self.0)))?;
        Ok(metadata.map(|metadata| metadata.modified()).transpose()?.map(limits::unix_ms))
    }

    /// The same tenant's blob with another digest.
    pub fn sibling(&self, digest: &str) -> Self {
        Self([&self.0[..33], digest].concat())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn digest(&self) -> &str {
        &self.0[33..]
    }

    pub fn matches(&self, bytes: &[u8]) -> bool {
        digest(bytes) == self.digest()
    }

    pub fn path(&self, dir: &Path) -> PathBuf {
        dir.join(files::BLOBS).join(&self.0)
    }

    /// Renames a damaged file. The blob then counts as missing, so whoever has its bytes stores it again.
    pub fn read(&self, dir: &Path) -> Result<Option<Vec<u8>>> {
        let (path, aside) = (self.path(dir), self.path(dir).with_extension(DAMAGED));
        let found = match files::if_present(fs::read(&path))? {
            Some(bytes) if self.matches(&bytes) => return Ok(Some(bytes)),
            Some(bytes) => files::if_present(fs::rename(path, aside)).map(|_| Some(bytes))?,
            None => files::if_present(fs::read(aside))?,
        };
        match found {
            Some(bytes) if !self.matches(&bytes) => Err(StoreError::Damaged(format!(
                "the stored file {} is damaged: it does not match its digest; attach that file or run those \
                 definitions again, which repairs it, or restore a backup",
                self.digest()
            ))
            .into()),
            found => Ok(found),
        }
    }

    /// A damaged copy counts too, so that the reader goes on to learn of the damage.
    pub fn head(&self, dir: &Path, length: usize) -> Result<Option<BlobHead>> {
        for path in [self.path(dir), self.path(dir).with_extension(DAMAGED)] {
            if let Some(file) = files::if_present(File::open(path))? {
                let mut head = BlobHead { size: file.metadata()?.len() as usize, start: Vec::new() };
                file.take(length as u64).read_to_end(&mut head.start)?;
                return Ok(Some(head));
            }
        }
        Ok(None)
    }

    /// Reads the blob without checking it, if it may be JSON and so name other blobs. Otherwise returns no
    /// bytes.
    pub fn read_if_json(&self, dir: &Path) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Some(mut file) = files::if_present(File::open(self.path(dir)))? {
            (&file).take(1).read_to_end(&mut bytes)?;
            if matches!(bytes[..], [b'{' | b'[' | b'"']) {
                file.read_to_end(&mut bytes)?;
            }
        }
        Ok(bytes)
    }

    /// The caller holds the log's lock, so that no sweep is under way.
    pub fn begin_lease(&self, dir: &Path) -> Result<()> {
        fs::create_dir_all(dir.join(files::LEASES))?;
        // The file system's own clock is too coarse to compare with the times of runs.
        Ok(File::create(dir.join(files::LEASES).join(&self.0))?.set_modified(SystemTime::now())?)
    }

    pub fn end_lease(&self, dir: &Path) -> Result<()> {
        Ok(files::if_present(fs::remove_file(dir.join(files::LEASES).join(&self.0))).map(drop)?)
    }

    pub fn remove(&self, dir: &Path) -> Result<()> {
        files::if_present(fs::remove_file(self.path(dir)))?;
        self.remove_damaged_copy(dir)
    }

    /// Stores the bytes durably, replacing a damaged copy.
    pub fn write(&self, dir: &Path, bytes: &[u8]) -> Result<()> {
        let path = self.path(dir);
        if files::if_present(holds(&path, bytes))? == Some(true) {
            // The earlier writer may have been killed before it synced the folder.
            return Ok(os::sync_dir(&dir.join(files::BLOBS))?);
        }
        files::publish(files::write_temp(dir, bytes)?, &path)?;
        self.remove_damaged_copy(dir)
    }

    fn remove_damaged_copy(&self, dir: &Path) -> Result<()> {
        Ok(files::if_present(fs::remove_file(self.path(dir).with_extension(DAMAGED))).map(drop)?)
    }

    fn join(tenant: &str, digest: &str) -> Self {
        Self(format!("{}-{digest}", &tenon_base::digest(tenant.as_bytes())[..32]))
    }
}

/// Compares piece by piece, since a blob may be large.
fn holds(path: &Path, bytes: &[u8]) -> std::io::Result<bool> {
    let (mut file, mut stored) = (File::open(path)?, vec![0; bytes.len().min(COMPARED_BYTES)]);
    if file.metadata()?.len() != bytes.len() as u64 {
        return Ok(false);
    }
    for piece in bytes.chunks(COMPARED_BYTES) {
        file.read_exact(&mut stored[..piece.len()])?;
        if stored[..piece.len()] != *piece {
            return Ok(false);
        }
    }
    Ok(true)
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.as_bytes().iter().all(is_hex_digit)
}
