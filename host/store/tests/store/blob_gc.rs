//! What keeps a blob, and what frees it. The first cases are part of the conformance suite.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use tenon_store::{Batch, Durability, KvWrite, RunFilter, Status, Store};

use crate::support::*;

async fn put(store: &dyn Store, content: impl Into<Vec<u8>>) -> String {
    store.put_blob(content.into()).await.unwrap()
}

/// Ends the leases of blobs, with a run that names them and is pruned.
async fn use_once(store: &dyn Store, digests: &[&String]) {
    commit(store, "used", naming("used", Status::Completed, format!("{digests:?}"))).await.unwrap();
    assert_eq!(store.prune(&only(Status::Completed)).await.unwrap().runs, 1);
}

fn naming(run: &str, status: Status, text: impl Into<Vec<u8>>) -> Batch {
    Batch { summary: Some(summary(run, status, now_ms())), ..entries(text) }
}

async fn stored<const N: usize>(store: &dyn Store, digests: [&String; N]) -> [bool; N] {
    let mut found = [false; N];
    for (found, digest) in found.iter_mut().zip(digests) {
        *found = store.has_blob(digest).await.unwrap();
    }
    found
}

pub async fn a_blob_lasts_while_a_journal_a_value_or_a_blob_names_it(store: &dyn Store, other: &dyn Store) {
    let [in_run, in_value, inner] = [put(store, "1").await, put(store, "2").await, put(store, "3").await];
    let outer = put(store, format!(r#"{{"file": "{inner}"}}"#)).await;
    let all = [&in_run, &in_value, &outer, &inner];
    commit(store, "waits", status_batch("waits", Status::Paused)).await.unwrap();
    commit(store, "waits", entries(format!(r#"“{in_run}” \"{outer}\""#))).await.unwrap();
    store.kv_put(set("file", &*in_value), Durability::Process).await.unwrap();
    other.kv_put(set("file", format!("{all:?}")), Durability::Process).await.unwrap();
    use_once(store, &all).await;
    assert_eq!(stored(store, all).await, [true; 4]);

    store.kv_put(set("file", "another"), Durability::Process).await.unwrap();
    assert_eq!(store.prune(&only(Status::Completed)).await.unwrap().runs, 0);
    assert_eq!(stored(store, all).await, [true, false, true, true]);
    assert_eq!(store.delete_runs(&["waits".into(), "absent".into()]).await.unwrap().runs, 1);
    assert_eq!(stored(store, all).await, [false; 4]);
}

pub async fn a_digest_is_found_at_any_offset(store: &dyn Store, _: &dyn Store) {
    let (mut random, mut text, mut digests) = (fastrand::Rng::with_seed(1), Vec::new(), Vec::new());
    for number in 0..60 {
        let digest = put(store, number.to_string()).await;
        let is_named = number % 3 != 1;
        text.extend(digest.bytes().chain((!is_named).then_some(b'0')));
        if number < 59 {
            let filler: Vec<_> = (0..random.usize(..200)).map(|_| b"0a9f\"x\0"[random.usize(..7)]).collect();
            text.extend([b" ", &filler[..], b"\n"].concat());
        }
        digests.push((digest, is_named));
    }
    commit(store, "waits", status_batch_with("waits", Status::Paused, text)).await.unwrap();
    use_once(store, &digests.iter().map(|(digest, _)| digest).collect::<Vec<_>>()).await;
    for (number, (digest, is_named)) in digests.iter().enumerate() {
        assert_eq!(store.has_blob(digest).await.unwrap(), *is_named, "blob {number}");
    }
}

pub async fn a_lease_keeps_a_blob_that_is_yet_to_be_named(store: &dyn Store, other: &dyn Store) {
    let [fresh, again, used] = [put(store, "1").await, put(store, "2").await, put(store, "3").await];
    put(other, "3").await;
    commit(store, "a", naming("a", Status::Completed, format!("{again} {used}"))).await.unwrap();
    tokio::time::sleep(Duration::from_millis(2)).await;
    put(store, "2").await;
    assert_eq!(store.prune(&RunFilter::default()).await.unwrap().runs, 1);
    assert_eq!(stored(store, [&fresh, &again, &used]).await, [true, true, false]);
    assert!(other.has_blob(&used).await.unwrap());
}

pub async fn runs_are_found_by_their_first_batch(store: &dyn Store, other: &dyn Store) {
    commit(store, "first", status_batch_with("first", Status::Paused, "a needle here")).await.unwrap();
    commit(store, "later", status_batch("later", Status::Paused)).await.unwrap();
    commit(store, "later", entries("needle")).await.unwrap();
    commit(other, "theirs", status_batch_with("theirs", Status::Paused, "needle")).await.unwrap();
    assert_eq!(store.find_runs(b"needle").await.unwrap(), ["first"]);
}

#[tokio::test]
async fn a_lease_runs_out_after_a_day() {
    let temp = TempStore::new();
    let store = temp.open();
    let digest = put(&store, "upload").await;
    for (hours, is_kept) in [(23, true), (25, false)] {
        let lease = File::open(&files_under(&temp.dir.join("leases"))[0]).unwrap();
        lease.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
        store.prune(&RunFilter::default()).await.unwrap();
        assert_eq!(store.has_blob(&digest).await.unwrap(), is_kept);
    }
    assert!(files_under(&temp.dir.join("leases")).is_empty());
}

#[tokio::test]
async fn dead_values_and_their_blobs_are_in_no_backup_and_leave_the_log_with_any_pruning() {
    let temp = TempStore::new();
    let (store, file) = (temp.open(), temp.root.path().join("backup"));
    let digest = put(&store, "SECRET file").await;
    store.kv_put(set("changed", format!("SECRET {digest}")), Durability::Process).await.unwrap();
    use_once(&store, &[&digest]).await;
    let deletion = KvWrite { value: None, ..set("SECRET name", "") };
    for write in [set("changed", "public"), set("SECRET name", "SECRET"), deletion] {
        store.kv_put(write, Durability::Process).await.unwrap();
    }
    assert_eq!(store.kv_keys(SCOPE, "", None, 9).await.unwrap(), ["changed"]);
    let holds = |file: &_, text| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(text);
    store.backup(&file).await.unwrap();
    assert!(holds(&file, "public") && !holds(&file, "SECRET"));
    assert_eq!(store.prune(&RunFilter::default()).await.unwrap().runs, 0);
    assert!(!files_under(&temp.dir).iter().any(|file| holds(file, "SECRET")));
}
