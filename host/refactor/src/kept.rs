//! What a store keeps for undoing: a deletion's key-value data, and a receipt for each refactoring that used it.
//!
//! The log is in the project's folder, while a profile, a backup or another machine may bring another store. So the
//! receipts, which travel with the data, tell whether this is the right store, and when its data expires.

use tenon_base::{Result, refused};
use tenon_project::Project;
use tenon_store::{Durability, KvWrite, Store};

use crate::log::{UndoRecord, has_expired};
use crate::steps::move_data;

/// The scope with the time of each refactoring, by its id. This is a stored format.
const RECEIPTS: &str = "refactorings";

/// The scope in which the deletion with this id keeps key-value data. This is a stored format.
pub(crate) fn scope(id: &str) -> String {
    format!("deleted:{id}")
}

pub(crate) async fn write_receipt(project: &Project, record: &UndoRecord) -> Result<()> {
    let write = KvWrite::new(RECEIPTS, &record.id, Some(record.time_ms.to_string().into()));
    Ok(store(project).kv_put(write, Durability::Disk).await?)
}

pub(crate) async fn check_receipt(project: &Project, record: &UndoRecord) -> Result<()> {
    if !record.uses_store || store(project).kv_get(RECEIPTS, &record.id).await?.is_some() {
        return Ok(());
    }
    Err(refused!(Conflict,
        "“{}” was made with another store, which has its data", record.refactoring;
        "use the same profile and store as then, or use `force` to go on without that data"
    ))
}

/// The ids of the refactorings whose data this store no longer has to keep.
pub(crate) async fn expired(project: &Project) -> Result<Vec<String>> {
    let (mut pages, mut ids) = (store(project).kv_pages(RECEIPTS, "", 256), Vec::new());
    while let Some(receipts) = pages.next().await? {
        let is_old = |time: &[u8]| serde_json::from_slice(time).is_ok_and(has_expired);
        ids.extend(receipts.into_iter().filter(|(_, time)| is_old(time)).map(|(id, _)| id));
    }
    Ok(ids)
}

/// Deletes a refactoring's data, also for each tenant. Returns whether there was any.
pub(crate) async fn erase(project: &Project, id: &str) -> Result<bool> {
    let had_data = project.definitions().has_data(&scope(id)).await?;
    move_data(project, &scope(id), None).await?;
    store(project).kv_put(KvWrite::new(RECEIPTS, id, None), Durability::Process).await?;
    Ok(had_data)
}

/// Rewrites the local store's files, which hold deleted values until then.
pub(crate) async fn compact(project: &Project) -> Result<()> {
    Ok(store(project).delete_runs(&[]).await.map(drop)?)
}

fn store(project: &Project) -> &dyn Store {
    &*project.internals().workspace.store
}
