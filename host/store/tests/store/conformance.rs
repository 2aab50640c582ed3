//! What any [`Store`] must do. Each case is given two tenants of one empty store.

use tenon_base::StoreError;
use tenon_store::{Batch, Claim, Durability, KvWrite, LocalStore, RunFilter, RunSummary, Status, Store};

use crate::blob_gc::*;
use crate::cluster::Postgres;
use crate::support::*;

macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        mod local {
            use super::*;
            $(
                #[tokio::test]
                async fn $case() {
                    let temp = TempStore::new();
                    super::$case(&temp.open(), &LocalStore::open(&temp.dir, "other")).await;
                }
            )*
        }

        mod postgres {
            use super::*;
            $(
                #[tokio::test]
                async fn $case() {
                    let database = process(&Postgres::shared().database(), 15);
                    super::$case(&database.store(TENANT), &database.store("other")).await;
                }
            )*
        }
    };
}

cases![
    a_run_exists_from_its_first_batch,
    a_run_has_one_claim_at_a_time,
    a_stale_fence_or_sequence_number_is_refused,
    a_repeated_append_commits_once,
    a_conflict_commits_nothing,
    a_key_changes_outside_any_run,
    a_running_run_without_a_claim_is_interrupted,
    signals_reach_only_the_present_claim,
    listings_are_newest_first_and_paged,
    any_text_is_a_run_id,
    large_batches_and_values_come_back_whole,
    blobs_are_found_by_digest,
    pruning_spares_claimed_runs_shared_blobs_and_keys,
    a_blob_lasts_while_a_journal_a_value_or_a_blob_names_it,
    a_digest_is_found_at_any_offset,
    a_lease_keeps_a_blob_that_is_yet_to_be_named,
    runs_are_found_by_their_first_batch,
    tenants_share_nothing,
    a_malformed_batch_is_refused,
    a_journal_is_read_from_any_batch,
    unclaimed_runs_are_due_oldest_first,
    keys_are_any_text_and_sort_by_their_bytes,
    exactly_one_concurrent_swap_succeeds,
];

/// The store in memory takes the cases about the operations that it has.
macro_rules! memory_cases {
    ($($case:ident),* $(,)?) => {
        mod memory {
            use tenon_store::MemoryStore;
            $(
                #[tokio::test]
                async fn $case() {
                    super::$case(&MemoryStore::default(), &MemoryStore::default()).await;
                }
            )*
        }
    };
}

memory_cases![
    a_run_exists_from_its_first_batch,
    a_run_has_one_claim_at_a_time,
    a_stale_fence_or_sequence_number_is_refused,
    a_repeated_append_commits_once,
    a_conflict_commits_nothing,
    signals_reach_only_the_present_claim,
    blobs_are_found_by_digest,
    a_journal_is_read_from_any_batch,
    keys_are_any_text_and_sort_by_their_bytes,
    exactly_one_concurrent_swap_succeeds,
];

async fn a_run_exists_from_its_first_batch(store: &dyn Store, _: &dyn Store) {
    let Claim { fence, next_seq, .. } = store.claim("a").await.unwrap();
    assert_eq!((next_seq, status(store, "a").await), (0, None));
    assert!(store.journal("a").await.unwrap().is_empty());
    store.append("a", fence, 0, status_batch("a", Status::Paused)).await.unwrap();
    store.append("a", fence, 1, entries("")).await.unwrap();
    store.release("a", fence);
    assert_eq!(store.journal("a").await.unwrap(), [&b"a"[..], b""]);
    assert_eq!(store.summary("a").await.unwrap(), Some(summary("a", Status::Paused, 1)));
    assert_eq!(store.claim("a").await.unwrap().next_seq, 2);
}

async fn a_run_has_one_claim_at_a_time(store: &dyn Store, _: &dyn Store) {
    let first = store.claim("a").await.unwrap();
    assert!(matches!(store.claim("a").await, Err(StoreError::Busy { .. })));
    store.release("a", first.fence);
    assert_ne!(store.claim("a").await.unwrap().fence, first.fence);
    store.release("a", first.fence);
    assert!(matches!(store.claim("a").await, Err(StoreError::Busy { .. })));
}

async fn a_stale_fence_or_sequence_number_is_refused(store: &dyn Store, _: &dyn Store) {
    let stale = store.claim("a").await.unwrap().fence;
    store.release("a", stale);
    let fence = store.claim("a").await.unwrap().fence;
    let foreign = store.claim("b").await.unwrap().fence;
    store.append("a", fence, 0, status_batch("a", Status::Running)).await.unwrap();
    let fenced = StoreError::Fenced("a".into());
    for (fence, seq) in [(stale, 1), (foreign, 1), (fence, 0), (fence, 2)] {
        assert_eq!(
            store.append("a", fence, seq, status_batch_with("a", Status::Failed, "late")).await,
            Err(fenced.clone())
        );
    }
    assert_eq!(store.renew("a", stale).await, Err(fenced));
    assert_eq!(store.journal("a").await.unwrap(), [b"a"]);
}

async fn a_repeated_append_commits_once(store: &dyn Store, _: &dyn Store) {
    let fence = store.claim("a").await.unwrap().fence;
    let create = KvWrite { expected: Some(None), ..set("key", "1") };
    let batch = Batch { kv: Some(create), ..status_batch("a", Status::Running) };
    store.append("a", fence, 0, batch.clone()).await.unwrap();
    store.append("a", fence, 0, batch).await.unwrap();
    assert_eq!(store.journal("a").await.unwrap(), [b"a"]);
}

async fn a_conflict_commits_nothing(store: &dyn Store, _: &dyn Store) {
    commit(store, "a", Batch { kv: Some(set("key", "1")), ..status_batch("a", Status::Paused) })
        .await
        .unwrap();
    let swap = |expected: Option<&str>| Batch {
        kv: Some(KvWrite { expected: Some(expected.map(Vec::from)), ..set("key", "2") }),
        ..status_batch("a", Status::Completed)
    };
    for expected in [None, Some("0"), Some("")] {
        assert_eq!(commit(store, "a", swap(expected)).await, Err(StoreError::KvConflict));
    }
    assert_eq!(
        (store.journal("a").await.unwrap().len(), status(store, "a").await),
        (1, Some(Status::Paused))
    );
    commit(store, "a", swap(Some("1"))).await.unwrap();
    assert_eq!(store.kv_get(SCOPE, "key").await.unwrap().unwrap(), b"2");
}

async fn a_running_run_without_a_claim_is_interrupted(store: &dyn Store, _: &dyn Store) {
    commit(store, "left", status_batch("left", Status::Running)).await.unwrap();
    commit(store, "held", status_batch("held", Status::Running)).await.unwrap();
    store.claim("held").await.unwrap();
    assert_eq!(listed(store, only(Status::Running)).await, ["held"]);
    assert_eq!(listed(store, only(Status::Interrupted)).await, ["left"]);
    assert_eq!(status(store, "held").await, Some(Status::Running));
    assert_eq!(status(store, "left").await, Some(Status::Interrupted));
}

async fn signals_reach_only_the_present_claim(store: &dyn Store, _: &dyn Store) {
    assert!(!store.signal("a", "early".into()).await.unwrap());
    let fence = store.claim("a").await.unwrap().fence;
    for message in ["one", "two"] {
        assert!(store.signal("a", message.into()).await.unwrap());
    }
    assert_eq!(store.renew("a", fence).await.unwrap(), [b"one", b"two"]);
    assert!(store.renew("a", fence).await.unwrap().is_empty());
    assert!(store.signal("a", "unread".into()).await.unwrap());
    store.release("a", fence);
    let fence = store.claim("a").await.unwrap().fence;
    assert!(store.renew("a", fence).await.unwrap().is_empty());
    assert!(store.signal("a", "for a".into()).await.unwrap());
    store.release("a", fence);
    let other = store.claim("b").await.unwrap().fence;
    assert!(store.renew("b", other).await.unwrap().is_empty());
    assert!(!store.signal("a", "late".into()).await.unwrap());
}

async fn listings_are_newest_first_and_paged(store: &dyn Store, _: &dyn Store) {
    for (run, status, time) in
        [("a", Status::Failed, 300), ("b", Status::Paused, 100), ("c", Status::Completed, 200)]
    {
        let summary = RunSummary { workflow: format!("for-{run}"), ..summary(run, status, time) };
        commit(store, run, Batch { summary: Some(summary), ..Batch::default() }).await.unwrap();
    }
    let all = RunFilter::default;
    assert_eq!(listed(store, RunFilter { limit: Some(2), ..all() }).await, ["a", "c"]);
    assert_eq!(listed(store, RunFilter { after: Some("c".into()), ..all() }).await, ["b"]);
    assert_eq!(listed(store, RunFilter { workflow: Some("for-c".into()), ..all() }).await, ["c"]);
    assert_eq!(listed(store, RunFilter { updated_before_ms: Some(200), ..all() }).await, ["b"]);
    assert_fails(store.list(&RunFilter { after: Some("z".into()), ..all() }).await, "no run z");
}

async fn any_text_is_a_run_id(store: &dyn Store, _: &dyn Store) {
    let runs = ["", "a", "a\0", "a/b", "..", "A", "día 1"];
    for run in runs {
        commit(store, run, status_batch(run, Status::Completed)).await.unwrap();
    }
    for run in runs {
        assert_eq!(store.journal(run).await.unwrap(), [run.as_bytes()]);
    }
    assert_eq!(listed(store, RunFilter::default()).await.len(), runs.len());
}

async fn large_batches_and_values_come_back_whole(store: &dyn Store, _: &dyn Store) {
    let bytes: Vec<u8> = (0..=250).cycle().take(1 << 20).collect();
    let batch =
        Batch { kv: Some(set("key", &bytes[1..])), ..status_batch_with("a", Status::Completed, &bytes[..]) };
    commit(store, "a", batch).await.unwrap();
    assert!(store.kv_get(SCOPE, "key").await.unwrap().unwrap() == bytes[1..]);
    assert!(store.journal("a").await.unwrap() == [bytes]);
}

async fn blobs_are_found_by_digest(store: &dyn Store, _: &dyn Store) {
    let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert!(!store.has_blob(digest).await.unwrap());
    for _ in 0..2 {
        assert_eq!(store.put_blob("abc".into()).await.unwrap(), digest);
    }
    assert!(store.has_blob(digest).await.unwrap());
    assert_eq!(store.blob(digest).await.unwrap().unwrap(), b"abc");
    assert_eq!(store.blob("../log").await.unwrap(), None);
}

async fn pruning_spares_claimed_runs_shared_blobs_and_keys(store: &dyn Store, _: &dyn Store) {
    let own = store.put_blob("own".into()).await.unwrap();
    let shared = store.put_blob("shared".into()).await.unwrap();
    let summary = Some(summary("done", Status::Completed, now_ms()));
    let done = Batch { blobs: vec![own.clone(), shared.clone()], summary, ..entries("done") };
    commit(store, "done", Batch { kv: Some(set("key", "kept")), ..done }).await.unwrap();
    commit(store, "waits", Batch { blobs: vec![shared.clone()], ..status_batch("waits", Status::Paused) })
        .await
        .unwrap();
    commit(store, "held", status_batch("held", Status::Completed)).await.unwrap();
    let fence = store.claim("held").await.unwrap().fence;

    assert_eq!(store.prune(&only(Status::Completed)).await.unwrap().runs, 1);
    assert_eq!(listed(store, RunFilter::default()).await, ["waits", "held"]);
    assert!(store.has_blob(&shared).await.unwrap() && !store.has_blob(&own).await.unwrap());
    assert_eq!(store.kv_get(SCOPE, "key").await.unwrap().unwrap(), b"kept");
    store.append("held", fence, 1, entries("more")).await.unwrap();
    assert_eq!(store.journal("held").await.unwrap(), [b"held", b"more"]);
    assert_eq!(store.claim("done").await.unwrap().next_seq, 0);
}

async fn tenants_share_nothing(store: &dyn Store, other: &dyn Store) {
    let digest = store.put_blob("mine".into()).await.unwrap();
    commit(store, "a", Batch { kv: Some(set("key", "mine")), ..status_batch("a", Status::Completed) })
        .await
        .unwrap();
    let fence = store.claim("a").await.unwrap().fence;

    assert!(listed(other, RunFilter::default()).await.is_empty());
    assert_eq!(other.kv_get(SCOPE, "key").await.unwrap(), None);
    assert!(other.kv_keys(SCOPE, "", None, 10).await.unwrap().is_empty());
    assert_eq!(other.blob(&digest).await.unwrap(), None);
    assert!(!other.signal("a", "cancel".into()).await.unwrap());
    assert_eq!(other.append("a", fence, 1, entries("theirs")).await, Err(StoreError::Fenced("a".into())));
    commit(other, "a", status_batch_with("a", Status::Completed, "theirs")).await.unwrap();
    store.release("a", fence);
    assert_eq!(other.prune(&RunFilter::default()).await.unwrap().runs, 1);
    assert_eq!(store.journal("a").await.unwrap(), [b"a"]);
}

async fn a_malformed_batch_is_refused(store: &dyn Store, _: &dyn Store) {
    let first = || status_batch("a", Status::Running);
    assert_fails(commit(store, "a", entries("first")).await, "needs a summary");
    assert_fails(commit(store, "a", status_batch("b", Status::Running)).await, "summary of run b");
    assert_fails(commit(store, "a", Batch { blobs: vec!["0".repeat(64)], ..first() }).await, "is not stored");
    assert_fails(
        commit(store, "a", Batch { kv: Some(set(&"k".repeat(5000), "")), ..first() }).await,
        "a key may",
    );
    assert_fails(store.claim(&"r".repeat(5000)).await, "a run id may");
    assert!(listed(store, RunFilter::default()).await.is_empty());
}

async fn a_key_changes_outside_any_run(store: &dyn Store, other: &dyn Store) {
    let if_absent = KvWrite { expected: Some(None), ..set("key", "first") };
    let scope = &if_absent.scope;
    store.kv_put(if_absent.clone(), Durability::Disk).await.unwrap();
    assert_eq!(store.kv_put(if_absent.clone(), Durability::Disk).await, Err(StoreError::KvConflict));
    store.kv_put(set("key", "second"), Durability::Process).await.unwrap();
    commit(store, "run", status_batch("run", Status::Completed)).await.unwrap();
    assert_eq!(store.prune(&RunFilter::default()).await.unwrap().runs, 1);
    assert_eq!(store.kv_get(scope, "key").await, Ok(Some("second".into())));
    assert_eq!(other.kv_get(scope, "key").await, Ok(None));
}

async fn a_journal_is_read_from_any_batch(store: &dyn Store, other: &dyn Store) {
    for batch in [status_batch("a", Status::Paused), entries("b"), entries("c")] {
        commit(store, "a", batch).await.unwrap();
    }
    assert_eq!(store.journal_from("a", 1).await.unwrap(), [b"b", b"c"]);
    for (store, first_seq) in [(store, 3), (store, u64::MAX), (other, 0)] {
        assert!(store.journal_from("a", first_seq).await.unwrap().is_empty());
    }
}

async fn unclaimed_runs_are_due_oldest_first(store: &dyn Store, other: &dyn Store) {
    use Status::{Completed, Paused, Running};
    let runs =
        [("old", Running), ("paused", Paused), ("held", Running), ("done", Completed), ("new", Running)];
    for (time, (run, status)) in (0..).zip(runs) {
        commit(store, run, Batch { summary: Some(summary(run, status, time)), ..entries("") }).await.unwrap();
    }
    store.claim("held").await.unwrap();
    assert!(other.due(10).await.unwrap().is_empty());
    assert_eq!(store.due(1).await.unwrap(), ["old"]);
    assert_eq!(status(store, "old").await, Some(Status::Interrupted));
    store.claim("old").await.unwrap();
    assert_eq!(store.due(usize::MAX).await.unwrap(), ["new"]);
}

async fn keys_are_any_text_and_sort_by_their_bytes(store: &dyn Store, _: &dyn Store) {
    let keys = ["", "\0", "%", "Z", "a", "a\0", "a\0b", "a_", "ab", "é", "\u{10ffff}"];
    for key in keys.iter().rev() {
        store.kv_put(set(key, *key), Durability::Process).await.unwrap();
    }
    assert_eq!(store.kv_keys(SCOPE, "", None, usize::MAX).await.unwrap(), keys);
    assert_eq!(store.kv_keys(SCOPE, "a", Some("a"), 2).await.unwrap(), ["a\0", "a\0b"]);
    assert_eq!(store.kv_keys(SCOPE, "%", None, 10).await.unwrap(), ["%"]);
    assert_eq!(store.kv_get(SCOPE, "").await.unwrap().unwrap(), b"");
}

async fn exactly_one_concurrent_swap_succeeds(store: &dyn Store, _: &dyn Store) {
    for (expected, value) in [(None, "1"), (Some("1"), "2")] {
        let write = || KvWrite { expected: Some(expected.map(Vec::from)), ..set("key", value) };
        let in_run =
            |run| commit(store, run, Batch { kv: Some(write()), ..status_batch(run, Status::Paused) });
        let outside = || store.kv_put(write(), Durability::Process);
        let outcomes: [_; 4] = tokio::join!(in_run("a"), in_run("b"), outside(), outside()).into();
        let conflicts = outcomes.iter().filter(|outcome| **outcome == Err(StoreError::KvConflict)).count();
        assert!(conflicts == 3 && outcomes.contains(&Ok(())), "{outcomes:?}");
    }
}
