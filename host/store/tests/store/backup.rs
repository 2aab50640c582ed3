//! Backing up and restoring.

use std::fs;
use std::path::PathBuf;

use tenon_store::{Batch, LocalStore, RESTORED_ENTRY, RunFilter, Status, Store};

use crate::support::*;

/// Backs up a store with two tenants and a live run. Returns the file, and the digest of a blob.
async fn back_up(temp: &TempStore) -> (PathBuf, String) {
    let store = temp.open();
    let digest = store.put_blob("component".into()).await.unwrap();
    let batch = Batch {
        blobs: vec![digest.clone()],
        kv: Some(set("key", "1")),
        ..status_batch("a", Status::Running)
    };
    commit(&store, "a", batch).await.unwrap();
    store.claim("a").await.unwrap();
    commit(&LocalStore::open(&temp.dir, "other"), "b", status_batch("b", Status::Paused)).await.unwrap();
    let file = temp.root.path().join("backup");
    store.backup(&file).await.unwrap();
    (file, digest)
}

#[tokio::test]
async fn a_backup_restores_every_tenant() {
    let (source, target) = (TempStore::new(), TempStore::new());
    let (file, digest) = back_up(&source).await;
    let store = target.open();
    store.restore(&file).await.unwrap();
    assert_eq!(listed(&store, only(Status::Interrupted)).await, ["a"]);
    assert_eq!(store.kv_get(SCOPE, "key").await.unwrap().unwrap(), b"1");
    assert_eq!(store.blob(&digest).await.unwrap().unwrap(), b"component");
    assert_eq!(store.claim("a").await.unwrap().next_seq, 2);
    assert_eq!(LocalStore::open(&target.dir, "other").journal("b").await.unwrap(), [b"b", RESTORED_ENTRY]);
}

#[tokio::test]
async fn a_restore_marks_the_resumable_runs() {
    let (source, target) = (TempStore::new(), TempStore::new());
    let (store, file) = (source.open(), source.root.path().join("backup"));
    let statuses = [Status::Running, Status::Paused, Status::Failed, Status::Completed, Status::Cancelled];
    for status in statuses {
        let run = status.to_string();
        for batch in [status_batch(&run, Status::Running), status_batch(&run, status), Batch::default()] {
            commit(&store, &run, batch).await.unwrap();
        }
    }
    store.backup(&file).await.unwrap();
    let restored = target.open();
    restored.restore(&file).await.unwrap();
    for (status, is_marked) in statuses.into_iter().zip([true, true, true, false, false]) {
        let mut expected = store.journal(&status.to_string()).await.unwrap();
        expected.extend(is_marked.then(|| RESTORED_ENTRY.to_vec()));
        assert_eq!(restored.journal(&status.to_string()).await.unwrap(), expected, "{status}");
    }
}

#[tokio::test]
async fn restoring_never_overwrites() {
    let (source, target) = (TempStore::new(), TempStore::new());
    let (file, _) = back_up(&source).await;
    let store = target.open();
    commit(&store, "mine", status_batch("mine", Status::Paused)).await.unwrap();
    assert_fails(store.restore(&file).await, "already has runs");
    assert_eq!(listed(&store, RunFilter::default()).await, ["mine"]);
}

#[tokio::test]
async fn a_backup_with_wider_damage_restores_nothing() {
    let (source, target) = (TempStore::new(), TempStore::new());
    let (file, _) = back_up(&source).await;
    let (store, whole) = (target.open(), fs::read(&file).unwrap());
    for place in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[place] ^= 0xff;
        for bytes in [&flipped[..], &whole[..place]] {
            let changed = tempfile::NamedTempFile::new_in(source.root.path()).unwrap();
            fs::write(&changed, bytes).unwrap();
            assert_fails(store.restore(changed.path()).await, "backup");
        }
    }
    assert!(!target.dir.exists());
}

#[tokio::test]
async fn unusable_paths_and_newer_backups_are_explained() {
    let temp = TempStore::new();
    let (file, _) = back_up(&temp).await;
    let (store, nowhere) = (temp.open(), temp.root.path().join("missing/backup"));
    assert_fails(store.backup(&nowhere).await, "cannot write the backup");
    assert_fails(store.backup(&temp.dir.join("log")).await, "is inside the store");
    assert_fails(store.restore(&nowhere).await, "cannot read the backup");
    fs::write(&file, "tenon-backup 3\n").unwrap();
    assert_fails(store.restore(&file).await, "use a newer Tenon");
}
