//! A log that is synced often, and so has zeros after its records.

use std::fs;

use tenon_store::{Batch, Durability, LocalStore, Status, Store};

use crate::child::Child;
use crate::support::*;

const SYNCED: usize = 20;

/// A store whose run `a` has had many syncs, and that run's journal.
async fn often_synced(temp: &TempStore) -> (LocalStore, Vec<Vec<u8>>) {
    let (store, journal) = (temp.open(), vec![vec![1; 100]; SYNCED]);
    for bytes in &journal {
        let batch =
            Batch { durability: Durability::Disk, ..status_batch_with("a", Status::Paused, &bytes[..]) };
        commit(&store, "a", batch).await.unwrap();
    }
    let log = temp.read("log");
    assert!(log.len() > end_of_records(&log) + 100_000);
    (store, journal)
}

fn end_of_records(log: &[u8]) -> usize {
    // Each of these records ends in one zero of its own, for its absent key-value write.
    log.iter().rposition(|byte| *byte != 0).unwrap() + 2
}

#[tokio::test]
async fn processes_see_what_others_write_over_the_zeros_and_past_them() {
    let temp = TempStore::new();
    let ((store, mut expected), mut child) = (often_synced(&temp).await, Child::start(&temp));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let most = if random.u8(..6) == 0 { 150_000 } else { 300 };
        let bytes = vec![7; random.usize(1..most)];
        if random.bool() {
            assert_eq!(child.ask(&format!("append a {}", bytes.len())), "ok");
        } else {
            let batch = Batch { durability: Durability::Disk, ..entries(&bytes[..]) };
            commit(&store, "a", batch).await.unwrap();
        }
        expected.push(bytes);
    }
    assert!(store.journal("a").await.unwrap() == expected);
    assert!(temp.copy().open().journal("a").await.unwrap() == expected);
}

#[tokio::test]
async fn a_live_process_drops_the_torn_write_of_a_killed_process() {
    let temp = TempStore::new();
    let (store, mut expected) = often_synced(&temp).await;
    let start = end_of_records(&temp.read("log"));
    assert_eq!(Child::start(&temp).ask("append b 3000"), "ok");
    let mut log = temp.read("log");
    log[start + 2000..].fill(0);
    temp.write("log", &log);

    commit(&store, "a", entries("next")).await.unwrap();
    expected.push("next".into());
    assert_eq!(store.journal("a").await.unwrap(), expected);
    assert_eq!(status(&store, "b").await, None);
    assert!(end_of_records(&temp.read("log")) < start + 100);
}

#[tokio::test]
async fn a_record_after_a_lost_record_is_dropped_for_good() {
    let temp = TempStore::new();
    let (store, mut expected) = often_synced(&temp).await;
    let (synced, start) = (temp.read("synced"), end_of_records(&temp.read("log")));
    let lost = || status_batch_with("a", Status::Paused, "lost");
    commit(&store, "a", lost()).await.unwrap();
    let end = end_of_records(&temp.read("log"));
    commit(&store, "b", status_batch("b", Status::Completed)).await.unwrap();
    store.close().await;

    // The power failed when only the later of the two had reached the disk.
    let temp = temp.copy();
    let mut log = temp.read("log");
    log[start..end].fill(0);
    temp.write("log", &log);
    temp.write("synced", &synced);
    let store = temp.open();
    commit(&store, "a", lost()).await.unwrap();
    expected.push("lost".into());
    assert_eq!(store.journal("a").await.unwrap(), expected);
    assert_eq!(status(&store, "b").await, None);
    assert_eq!(temp.read("log").len(), end_of_records(&temp.read("log")));
}

#[tokio::test]
async fn zeros_are_not_damage_when_the_synced_file_is_lost() {
    let temp = TempStore::new();
    let (store, expected) = often_synced(&temp).await;
    store.close().await;
    let temp = temp.copy();
    fs::remove_file(temp.dir.join("synced")).unwrap();
    assert_eq!(temp.open().journal("a").await.unwrap(), expected);
}
