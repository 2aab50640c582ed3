//! Blobs: one file each, named by its tenant and its digest.

use std::fs;
use std::path::{Path, PathBuf};

use super::fault::{Fault, Result};
use super::{files, os};
use crate::digest_of;

/// The name of a blob's file: 32 hex digits for the tenant, a dash, and the digest.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BlobName(String);

impl BlobName {
    /// `None` unless the digest is well formed, so that no name can lead out of the folder.
    pub fn new(tenant: &str, digest: &str) -> Option<Self> {
        is_hex(digest, 64).then(|| Self::join(tenant, digest))
    }

    pub fn of(tenant: &str, bytes: &[u8]) -> Self {
        Self::join(tenant, &digest_of(bytes))
    }

    pub fn parse(name: &str) -> Option<Self> {
        let (tenant, digest) = name.split_once('-')?;
        (is_hex(tenant, 32) && is_hex(digest, 64)).then(|| Self(name.to_owned()))
    }

    /// The blobs of all tenants.
    pub fn all(dir: &Path) -> Result<Vec<Self>> {
        let paths = files::children(&dir.join(files::BLOBS))?;
        Ok(paths.iter().filter_map(|path| Self::parse(path.file_name()?.to_str()?)).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn digest(&self) -> &str {
        &self.0[33..]
    }

    pub fn matches(&self, bytes: &[u8]) -> bool {
        digest_of(bytes) == self.digest()
    }

    pub fn path(&self, dir: &Path) -> PathBuf {
        dir.join(files::BLOBS).join(&self.0)
    }

    pub fn read(&self, dir: &Path) -> Result<Option<Vec<u8>>> {
        match files::if_present(fs::read(self.path(dir)))? {
            Some(bytes) if !self.matches(&bytes) => {
                Err(Fault::Damaged(format!("{}/{} does not match its digest", files::BLOBS, self.0)))
            }
            found => Ok(found),
        }
    }

    /// Stores the bytes durably, replacing a damaged copy.
    pub fn write(&self, dir: &Path, bytes: &[u8]) -> Result<()> {
        let path = self.path(dir);
        if files::if_present(fs::read(&path))?.is_some_and(|stored| stored == bytes) {
            // Whoever wrote it may have been killed before its name was synced.
            return Ok(os::sync_dir(&dir.join(files::BLOBS))?);
        }
        Ok(files::publish(files::draft(dir, bytes)?, &path)?)
    }

    fn join(tenant: &str, digest: &str) -> Self {
        Self(format!("{}-{digest}", &digest_of(tenant.as_bytes())[..32]))
    }
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
