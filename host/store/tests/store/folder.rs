//! The store's folder: when it appears, how much of the disk it takes, and what happens when that is full.

use std::os::unix::fs::PermissionsExt;

use tenon_base::StoreError;
use tenon_store::{Pruned, RunFilter, Status, Store};

use crate::child::Child;
use crate::support::*;

#[tokio::test]
async fn only_a_write_creates_the_folder() {
    let temp = TempStore::new();
    let store = temp.open();
    assert!(listed(&store, RunFilter::default()).await.is_empty());
    assert_eq!(status(&store, "a").await, None);
    assert_eq!(store.kv_get(SCOPE, "key").await.unwrap(), None);
    assert_eq!(store.prune(&RunFilter::default()).await.unwrap(), Pruned::default());
    store.close().await;
    assert!(!temp.dir.exists());
    store.claim("a").await.unwrap();
    assert_eq!(temp.dir.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn closing_gives_up_claims() {
    let temp = TempStore::new();
    let store = temp.open();
    let fence = store.claim("a").await.unwrap().fence;
    store.append("a", fence, 0, status_batch("a", Status::Running)).await.unwrap();
    store.close().await;
    assert_eq!(store.renew("a", fence).await, Err(StoreError::Fenced("a".into())));
    assert_eq!(status(&store, "a").await, Some(Status::Interrupted));
}

#[tokio::test]
async fn many_claims_stay_apart_and_leave_nothing_behind() {
    let temp = TempStore::new();
    let (store, mut child) = (temp.open(), Child::start(&temp));
    child.ask("begin killed");
    assert!(store.signal("killed", "unread".into()).await.unwrap());
    let mut claims = Vec::new();
    for run in (0..1000).map(|number| number.to_string()) {
        claims.push((store.claim(&run).await.unwrap().fence, run));
    }
    child.kill();
    fastrand::Rng::with_seed(1).shuffle(&mut claims);
    let (released, held) = claims.split_at(500);
    released.iter().for_each(|(fence, run)| store.release(run, *fence));
    for (fence, run) in held {
        assert!(matches!(store.claim(run).await, Err(StoreError::Busy { .. })), "{run}");
        assert!(store.signal(run, run.clone().into()).await.unwrap());
        assert_eq!(store.renew(run, *fence).await.unwrap(), [run.as_bytes()]);
        store.release(run, *fence);
    }
    for (_, run) in released {
        assert!(!store.signal(run, "late".into()).await.unwrap(), "{run}");
    }

    assert_eq!(listed(&store, only(Status::Interrupted)).await, ["killed"]);
    store.claim("last").await.unwrap();
    assert!(temp.read("claimed").len() < 100);
    assert!(files_under(&temp.dir.join("signals")).is_empty());
    assert_eq!(files_under(&temp.dir.join("holders")).len(), 1);
}

#[tokio::test]
async fn a_claim_whose_files_are_deleted_ends_and_frees_no_other() {
    for lost in ["claimed", "holders"] {
        let temp = TempStore::new();
        let (store, mut child) = (temp.open(), Child::start(&temp));
        let fence = store.claim("a").await.unwrap().fence;
        let is_lost = |file: &std::path::PathBuf| file.starts_with(temp.dir.join(lost));
        files_under(&temp.dir)
            .into_iter()
            .filter(is_lost)
            .for_each(|file| std::fs::remove_file(file).unwrap());
        child.ask("begin a");
        assert_eq!(store.renew("a", fence).await, Err(StoreError::Fenced("a".into())), "{lost}");
        store.release("a", fence);
        assert_eq!(status(&store, "a").await, Some(Status::Running), "{lost}");
    }
}

#[tokio::test]
async fn pruning_gives_the_space_back() {
    let temp = TempStore::new();
    let store = temp.open();
    for number in 0..500 {
        let run = format!("run-{number}");
        commit(&store, &run, status_batch_with(&run, Status::Completed, vec![1; 10_000])).await.unwrap();
    }
    commit(&store, "waits", status_batch("waits", Status::Paused)).await.unwrap();
    store.close().await;
    assert!(temp.size() > 5_000_000);

    let pruned = store.prune(&only(Status::Completed)).await.unwrap();
    assert!(pruned.runs == 500 && pruned.bytes > 5_000_000, "{pruned:?}");
    store.close().await;
    assert!(temp.size() < 100_000, "{} bytes are left", temp.size());
    assert_eq!(store.journal("waits").await.unwrap(), [b"waits"]);
}

#[tokio::test]
async fn a_full_disk_refuses_the_commit_and_loses_nothing() {
    let temp = TempStore::new();
    let mut child = Child::start_with_file_limit(&temp, 8);
    assert_eq!(child.ask("append a 1000"), "ok");
    let refusal = child.ask("append a 100000");
    assert!(refusal.contains("free some disk space"), "{refusal}");
    assert_eq!(child.ask("append b 10"), "ok");
    child.kill();

    let store = temp.open();
    assert_eq!(store.journal("a").await.unwrap(), [[7; 1000]]);
    assert_eq!(store.journal("b").await.unwrap(), [[7; 10]]);
}

#[tokio::test]
async fn a_disk_too_full_for_sled_loses_nothing() {
    let temp = TempStore::new();
    let store = temp.open();
    for number in 0..300 {
        let run = format!("run-{number}");
        commit(&store, &run, status_batch(&run, Status::Completed)).await.unwrap();
    }
    store.close().await;
    let mut child = Child::start_with_file_limit(&temp, 1);
    let reply = child.ask("list");
    // sled may answer from memory and fail only when it closes.
    assert!(reply == "300" || reply.contains("free some disk space"), "{reply}");
    assert_eq!(listed(&store, RunFilter::default()).await.len(), 300);
}

#[tokio::test]
async fn pruning_on_a_full_disk_changes_nothing() {
    let temp = TempStore::new();
    let store = temp.open();
    commit(&store, "large", status_batch_with("large", Status::Paused, vec![1; 3 << 20])).await.unwrap();
    commit(&store, "scrap", status_batch("scrap", Status::Cancelled)).await.unwrap();
    store.close().await;
    let refusal = Child::start_with_file_limit(&temp, 4096).ask("prune");
    assert!(refusal.contains("needs 4 MB of free space"), "{refusal}");
    assert_eq!(listed(&store, RunFilter::default()).await, ["scrap", "large"]);
    assert!(files_under(&temp.dir.join("tmp")).is_empty());
}

#[tokio::test]
async fn a_store_that_is_moved_away_ends_its_claims_and_starts_afresh() {
    let temp = TempStore::new();
    let store = temp.open();
    let fence = store.claim("a").await.unwrap().fence;
    store.append("a", fence, 0, status_batch("a", Status::Running)).await.unwrap();
    assert_eq!(listed(&store, RunFilter::default()).await, ["a"]);
    std::fs::rename(&temp.dir, temp.root.path().join("bin")).unwrap();

    assert_eq!(store.append("a", fence, 1, entries("lost")).await, Err(StoreError::Fenced("a".into())));
    commit(&store, "b", status_batch("b", Status::Completed)).await.unwrap();
    assert_eq!(listed(&store, RunFilter::default()).await, ["b"]);
}
