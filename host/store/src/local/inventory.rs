//! Lists the tenants, scopes and blobs for a copy of the whole store, which `Store` cannot list.

use std::collections::{BTreeMap, BTreeSet};

use super::blobs::BlobName;
use super::error::Result;
use super::folder::StoreDir;
use super::log_file::START;

/// What one tenant holds, besides its runs.
#[derive(Debug, Default)]
pub struct TenantInventory {
    /// The key-value scopes that were ever written.
    pub scopes: BTreeSet<String>,
    /// The digests of its blobs.
    pub blobs: BTreeSet<String>,
    /// The digests of the blobs that each run needs.
    pub needs: BTreeMap<String, BTreeSet<String>>,
}

pub fn revision(folder: &StoreDir) -> Result<Option<String>> {
    if !folder.is_present()? {
        return Ok(None);
    }
    let view = folder.log.lock()?.view();
    Ok(Some(format!("{:016x}:{}", view.log.id, view.end)))
}

pub fn inventory(folder: &StoreDir, known: Vec<String>) -> Result<BTreeMap<String, TenantInventory>> {
    if !folder.is_present()? {
        return Ok(BTreeMap::new());
    }
    let mut tenants: BTreeMap<_, _> =
        known.into_iter().map(|name| (name, TenantInventory::default())).collect();
    let view = folder.log.lock()?.view();
    view.scan(START, |_, _, record| {
        let inventory = tenants.entry(record.tenant.to_owned()).or_default();
        inventory.scopes.extend(record.kv.map(|change| change.scope.to_owned()));
        if let Some(batch) = record.batch.filter(|batch| !batch.blobs.is_empty()) {
            let needs = inventory.needs.entry(batch.run.to_owned()).or_default();
            needs.extend(batch.blobs.into_iter().map(str::to_owned));
        }
        Ok(())
    })?;
    for (tenant, inventory) in &mut tenants {
        let blobs = BlobName::all_of(&folder.dir, tenant)?;
        inventory.blobs = blobs.iter().map(|blob| blob.digest().to_owned()).collect();
    }
    Ok(tenants)
}
