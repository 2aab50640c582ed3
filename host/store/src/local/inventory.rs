//! The names that a copy of the whole store needs, and that the [`Store`](crate::Store) trait does not list.

use std::collections::{BTreeMap, BTreeSet};

use super::blobs::BlobName;
use super::fault::Result;
use super::folder::Folder;
use super::log_file::START;

/// What a local store holds.
#[derive(Debug, Default)]
pub struct Inventory {
    /// By name.
    pub tenants: BTreeMap<String, TenantInventory>,
}

/// What one tenant holds, beside its runs.
#[derive(Debug, Default)]
pub struct TenantInventory {
    /// The key-value scopes that were ever written.
    pub scopes: BTreeSet<String>,
    /// The digests of its blobs.
    pub blobs: BTreeSet<String>,
    /// The digests of the blobs that each run needs.
    pub needs: BTreeMap<String, BTreeSet<String>>,
}

pub fn revision(folder: &Folder) -> Result<Option<String>> {
    if !folder.is_present()? {
        return Ok(None);
    }
    let view = folder.log.lock()?.view();
    Ok(Some(format!("{:016x}:{}", view.log.id, view.end)))
}

pub fn inventory(folder: &Folder, known: Vec<String>) -> Result<Inventory> {
    if !folder.is_present()? {
        return Ok(Inventory::default());
    }
    let mut tenants: BTreeMap<_, _> =
        known.into_iter().map(|name| (name, TenantInventory::default())).collect();
    let view = folder.log.lock()?.view();
    view.scan(START, |_, _, record| {
        let holdings = tenants.entry(record.tenant.to_owned()).or_default();
        holdings.scopes.extend(record.kv.map(|change| change.scope.to_owned()));
        if let Some(step) = record.step.filter(|step| !step.blobs.is_empty()) {
            let needs = holdings.needs.entry(step.run.to_owned()).or_default();
            needs.extend(step.blobs.into_iter().map(str::to_owned));
        }
        Ok(())
    })?;
    for (tenant, holdings) in &mut tenants {
        let blobs = BlobName::all_of(&folder.dir, tenant)?;
        holdings.blobs = blobs.iter().map(|blob| blob.digest().to_owned()).collect();
    }
    Ok(Inventory { tenants })
}
