//! Pruning that remembers ids, and measuring and erasing a tenant.

use std::sync::{Arc, Mutex};

use tenon_store::{Batch, Durability, LocalStore, Maintenance, Pruning, RunFilter, Status, Store};

use crate::cluster::Postgres;
use crate::support::*;

fn pruning(tenant: &str, until: impl Fn(&str) -> Option<u64> + Send + Sync + 'static) -> Pruning {
    Pruning {
        tenant: tenant.into(),
        filters: vec![only(Status::Completed)],
        spared: Default::default(),
        remember_until: Arc::new(until),
    }
}

async fn is_remembered(store: &dyn Store, run: &str) -> bool {
    let claim = store.claim(run).await.unwrap();
    store.release(run, claim.fence);
    claim.is_remembered
}

async fn remembers_measures_and_erases(store: &dyn Maintenance, other: &dyn Maintenance) {
    for run in ["kept", "expired", "forgotten"] {
        commit(store, run, status_batch(run, Status::Completed)).await.unwrap();
    }
    // This much makes the local store build its index and its filter ahead of the swap.
    commit(store, "paused", status_batch_with("paused", Status::Paused, vec![b'x'; 2 << 20])).await.unwrap();
    commit(other, "theirs", status_batch("theirs", Status::Completed)).await.unwrap();
    let until = |run: &str| match run {
        "kept" => Some(u64::MAX),
        "expired" => Some(now_ms() - 1),
        _ => None,
    };
    let prunings = vec![pruning(TENANT, until), pruning("other", |_| Some(now_ms() + 600_000))];
    assert_eq!(store.prune_tenants(prunings.clone()).await.unwrap().runs, 4);
    assert!(is_remembered(store, "kept").await);
    assert_eq!(store.prune_tenants(prunings).await.unwrap().runs, 0);
    for (run, here, there) in [
        ("kept", true, false),
        ("expired", false, false),
        ("forgotten", false, false),
        ("theirs", false, true),
    ] {
        assert_eq!(
            (is_remembered(store, run).await, is_remembered(other, run).await),
            (here, there),
            "{run}"
        );
    }

    let (stored, written) = (store.stored_bytes().await.unwrap(), store.written_bytes());
    assert!((2 << 20..(2 << 20) + 1000).contains(&stored), "{stored}");
    let digest = store.put_blob(vec![1; 100_000]).await.unwrap();
    store.kv_put(set("key", vec![2; 50_000]), Durability::Process).await.unwrap();
    for added in [store.stored_bytes().await.unwrap() - stored, store.written_bytes() - written] {
        assert!((150_000..150_200).contains(&added), "{added}");
    }
    let contents = store.contents().await.unwrap();
    assert!(contents.scopes.contains(SCOPE) && Vec::from_iter(contents.blobs) == [digest]);

    assert_eq!(store.erase().await.unwrap().runs, 1);
    assert_eq!(store.stored_bytes().await.unwrap(), 0);
    assert!(!is_remembered(store, "kept").await && is_remembered(other, "theirs").await);
}

#[tokio::test]
async fn the_local_store_remembers_measures_and_erases() {
    let temp = TempStore::new();
    remembers_measures_and_erases(&temp.open(), &LocalStore::open(&temp.dir, "other")).await;
}

#[tokio::test]
async fn postgres_remembers_measures_and_erases() {
    let database = process(&Postgres::shared().database(), 15);
    remembers_measures_and_erases(&database.store(TENANT), &database.store("other")).await;
}

/// The policy is called once the runs have been chosen, so it can act in the midst of the rewrite.
#[tokio::test(flavor = "multi_thread")]
async fn commits_go_on_during_a_rewrite_and_a_chosen_run_that_is_claimed_or_changed_stays_whole() {
    let temp = TempStore::new();
    let store = Arc::new(temp.open());
    let blob = store.put_blob(b"a file".to_vec()).await.unwrap();
    for run in ["claimed", "changed", "left"] {
        let first = Batch { kv: Some(set("key", run)), ..status_batch(run, Status::Running) };
        commit(&*store, run, Batch { blobs: vec![blob.clone()], ..first }).await.unwrap();
        let summary = Some(summary(run, Status::Completed, now_ms() + 1));
        commit(&*store, run, Batch { summary, ..entries("end") }).await.unwrap();
    }
    let (meddler, runtime) = (Mutex::new(Some(store.clone())), tokio::runtime::Handle::current());
    let meddle = move |_: &str| {
        if let Some(store) = meddler.lock().unwrap().take() {
            runtime.block_on(async {
                store.claim("claimed").await.unwrap();
                commit(&*store, "changed", entries("more")).await.unwrap();
                commit(&*store, "new", status_batch_with("new", Status::Paused, vec![b'x'; 200_000]))
                    .await
                    .unwrap();
            });
        }
        Some(u64::MAX)
    };
    assert_eq!(store.prune_tenants(vec![pruning(TENANT, meddle)]).await.unwrap().runs, 1);
    assert_eq!(store.journal("claimed").await.unwrap(), [&b"claimed"[..], b"end"]);
    assert_eq!(store.journal("changed").await.unwrap(), [&b"changed"[..], b"end", b"more"]);
    assert_eq!(store.kv_get(SCOPE, "key").await.unwrap().unwrap(), b"left");
    assert!(store.has_blob(&blob).await.unwrap() && status(&*store, "new").await == Some(Status::Paused));

    store.close().await;
    assert_eq!(store.prune(&RunFilter::default()).await.unwrap().runs, 3);
    assert!(is_remembered(&*store, "left").await && !is_remembered(&*store, "changed").await);
}
