//! A log that is synced often, and so has zeros after its records.

use std::fs;

use tenon_store::{Batch, Durability, LocalStore, Status, Store};

use crate::child::Child;
use crate::support::*;

const SYNCED: usize = 20;

/// A store whose run `a` has had many syncs, and that run's journal.
async fn often_synced(site: &Site) -> (LocalStore, Vec<Vec<u8>>) {
    let (store, journal) = (site.open(), vec![vec![1; 100]; SYNCED]);
    for bytes in &journal {
        let batch = Batch { durability: Durability::Disk, ..mark_with("a", Status::Paused, &bytes[..]) };
        commit(&store, "a", batch).await.unwrap();
    }
    let log = site.read("log");
    assert!(log.len() > end_of_records(&log) + 100_000);
    (store, journal)
}

fn end_of_records(log: &[u8]) -> usize {
    // Each of these records ends in one zero of its own, for its absent key-value write.
    log.iter().rposition(|byte| *byte != 0).unwrap() + 2
}

#[tokio::test]
async fn processes_see_what_others_write_over_the_zeros_and_past_them() {
    let site = Site::new();
    let ((store, mut expected), mut child) = (often_synced(&site).await, Child::start(&site));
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
    assert!(site.copy().open().journal("a").await.unwrap() == expected);
}

#[tokio::test]
async fn a_write_that_a_kill_cut_short_is_dropped_by_a_process_that_lives() {
    let site = Site::new();
    let (store, mut expected) = often_synced(&site).await;
    let start = end_of_records(&site.read("log"));
    assert_eq!(Child::start(&site).ask("append b 3000"), "ok");
    let mut log = site.read("log");
    log[start + 2000..].fill(0);
    site.write("log", &log);

    commit(&store, "a", entries("next")).await.unwrap();
    expected.push("next".into());
    assert_eq!(store.journal("a").await.unwrap(), expected);
    assert_eq!(status(&store, "b").await, None);
    assert!(end_of_records(&site.read("log")) < start + 100);
}

#[tokio::test]
async fn a_record_that_outlived_the_one_before_it_never_comes_back() {
    let site = Site::new();
    let (store, mut expected) = often_synced(&site).await;
    let (synced, start) = (site.read("synced"), end_of_records(&site.read("log")));
    let lost = || mark_with("a", Status::Paused, "lost");
    commit(&store, "a", lost()).await.unwrap();
    let end = end_of_records(&site.read("log"));
    commit(&store, "b", mark("b", Status::Completed)).await.unwrap();
    store.close().await;

    // The power failed when only the later of the two had reached the disk.
    let site = site.copy();
    let mut log = site.read("log");
    log[start..end].fill(0);
    site.write("log", &log);
    site.write("synced", &synced);
    let store = site.open();
    commit(&store, "a", lost()).await.unwrap();
    expected.push("lost".into());
    assert_eq!(store.journal("a").await.unwrap(), expected);
    assert_eq!(status(&store, "b").await, None);
    assert_eq!(site.read("log").len(), end_of_records(&site.read("log")));
}

#[tokio::test]
async fn zeros_are_no_damage_when_the_word_on_what_was_synced_is_lost() {
    let site = Site::new();
    let (store, expected) = often_synced(&site).await;
    store.close().await;
    let site = site.copy();
    fs::remove_file(site.dir.join("synced")).unwrap();
    assert_eq!(site.open().journal("a").await.unwrap(), expected);
}
