//! Garbage collection of blobs, by the rule in [`Store::put_blob`](crate::Store::put_blob).

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use tenon_base::digests_in;

use super::blobs::BlobName;
use super::error::Result;
use super::record::{BatchRecord, LogRecord};
use crate::limits;

/// Freeing a file this large takes long enough to delay commits.
const LARGE_BYTES: u64 = 1 << 20;
const MAX_OPEN_FILES: usize = 100;

pub struct BlobCollector<'a> {
    dir: &'a Path,
    /// The blobs for which no owner has been found so far.
    unowned: HashSet<BlobName>,
    /// The owned blobs that have not yet been searched for the digests of other blobs.
    unsearched: Vec<BlobName>,
    /// Each blob's lease has ended if it began at this time or before.
    lease_cutoffs: HashMap<BlobName, u64>,
    /// The leases that had ended when all were last listed.
    ended_leases: Vec<BlobName>,
}

impl<'a> BlobCollector<'a> {
    pub fn new(dir: &'a Path, blobs: Vec<BlobName>) -> Self {
        let cutoff_ms = limits::lease_cutoff_ms();
        let lease_cutoffs = blobs.iter().map(|name| (name.clone(), cutoff_ms)).collect();
        Self {
            dir,
            unowned: blobs.into_iter().collect(),
            unsearched: Vec::new(),
            lease_cutoffs,
            ended_leases: Vec::new(),
        }
    }

    /// Marks the blobs of a record that is kept.
    pub fn keep(&mut self, LogRecord { tenant, batch, kv, .. }: &LogRecord) {
        if self.unowned.is_empty() {
            return;
        }
        let in_value = kv.iter().filter_map(|change| change.value).flat_map(|value| digests_in(value.0));
        for digest in batch.iter().flat_map(digests_of).chain(in_value) {
            self.unsearched.extend(BlobName::new(tenant, digest).and_then(|name| self.unowned.take(&name)));
        }
    }

    /// Ends the leases of a deleted batch's blobs, if they began before its run was last updated.
    pub fn release(&mut self, tenant: &str, batch: &BatchRecord, updated_ms: u64) {
        for name in digests_of(batch).filter_map(|digest| BlobName::new(tenant, digest)) {
            if let Some(cutoff_ms) = self.lease_cutoffs.get_mut(&name) {
                *cutoff_ms = updated_ms.max(*cutoff_ms);
            }
        }
    }

    /// Ends every lease that has begun.
    pub fn release_all(&mut self) {
        let now_ms = limits::unix_ms(SystemTime::now());
        self.lease_cutoffs.values_mut().for_each(|cutoff_ms| *cutoff_ms = now_ms);
    }

    /// The blobs that no record so far, no lease and no other blob keeps.
    pub fn unowned(&mut self) -> Result<&HashSet<BlobName>> {
        for (name, began_ms) in BlobName::leases(self.dir)? {
            if self.has_ended(&name, began_ms) {
                self.ended_leases.push(name);
            } else {
                self.unsearched.extend(self.unowned.take(&name));
            }
        }
        self.search_owned().map(|()| &self.unowned)
    }

    /// Opens large unowned blobs. The system frees a deleted file's space only once the file is closed, which the
    /// caller can then do without the log's lock.
    pub fn open_large(&self) -> Vec<File> {
        let opened = self.unowned.iter().filter_map(|name| File::open(name.path(self.dir)).ok());
        let is_large = |file: &File| file.metadata().is_ok_and(|metadata| metadata.len() > LARGE_BYTES);
        opened.filter(is_large).take(MAX_OPEN_FILES).collect()
    }

    /// Deletes what [`Self::unowned`] found, unless it has gained an owner or a lease since. The caller holds the
    /// log's lock, so this looks at no other file.
    pub fn sweep(&mut self) -> Result<()> {
        for name in self.unowned.clone() {
            if self.is_leased(&name)? {
                self.unsearched.extend(self.unowned.take(&name));
            }
        }
        self.search_owned()?;
        self.unowned.iter().try_for_each(|name| name.remove(self.dir))?;
        for name in &self.ended_leases {
            if !self.is_leased(name)? {
                name.end_lease(self.dir)?;
            }
        }
        Ok(())
    }

    fn search_owned(&mut self) -> Result<()> {
        while !self.unowned.is_empty()
            && let Some(owner) = self.unsearched.pop()
        {
            for digest in digests_in(&owner.read_if_json(self.dir)?) {
                self.unsearched.extend(self.unowned.take(&owner.sibling(digest)));
            }
        }
        Ok(())
    }

    fn is_leased(&self, name: &BlobName) -> Result<bool> {
        Ok(name.lease(self.dir)?.is_some_and(|began_ms| !self.has_ended(name, began_ms)))
    }

    fn has_ended(&self, lease: &BlobName, began_ms: u64) -> bool {
        // A lease without a listed blob is another tenant's, or its blob is not written yet.
        began_ms <= self.lease_cutoffs.get(lease).copied().unwrap_or_else(limits::lease_cutoff_ms)
    }
}

fn digests_of<'a>(batch: &'a BatchRecord) -> impl Iterator<Item = &'a str> {
    batch.blobs.iter().copied().chain(digests_in(batch.entries.0))
}
