//! Stores whose files a crash, a bad disk or a newer Tenon has changed.

use std::fs;

use tenon_store::{Batch, Durability, RunFilter, Status, Store};

use crate::support::*;

const BATCHES: usize = 6;

/// A closed store with one run, whose batch `n` holds `n` and sets a key to it.
struct Sample {
    temp: TempStore,
    /// The log's length after each batch.
    ends: Vec<usize>,
    /// The `synced` file as it was after the first batch.
    synced_early: Vec<u8>,
}

impl Sample {
    async fn new() -> Self {
        let temp = TempStore::new();
        let store = temp.open();
        let (mut ends, mut synced_early) = (Vec::new(), None);
        for bytes in journal(BATCHES) {
            let batch =
                Batch { kv: Some(set("key", &bytes[..])), ..status_batch_with("a", Status::Paused, bytes) };
            commit(&store, "a", Batch { durability: Durability::Disk, ..batch }).await.unwrap();
            ends.push(temp.read("log").len());
            synced_early.get_or_insert_with(|| temp.read("synced"));
        }
        assert_eq!(store.journal("a").await.unwrap(), journal(BATCHES));
        store.close().await;
        Self { temp, ends, synced_early: synced_early.unwrap() }
    }
}

fn journal(batches: usize) -> Vec<Vec<u8>> {
    (1..=batches).map(|number| vec![number as u8; 20 * number]).collect()
}

#[tokio::test]
async fn a_torn_tail_is_dropped_even_if_sled_had_seen_it() {
    let sample = Sample::new().await;
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let temp = sample.temp.copy();
        let mut log = temp.read("log");
        let tear = random.usize(sample.ends[0]..log.len());
        let whole = log.clone();
        match seed % 4 {
            0 => log.truncate(tear),
            1 => log[tear..].fill(0),
            2 => random.fill(&mut log[tear..]),
            _ => log[tear] ^= 0xff,
        }
        temp.write("log", &log);
        temp.write("synced", &sample.synced_early);

        let mut expected = journal(sample.ends.iter().filter(|end| log.starts_with(&whole[..**end])).count());
        let store = temp.open();
        assert_eq!(store.kv_get(SCOPE, "key").await.unwrap().as_ref(), expected.last(), "seed {seed}");
        commit(&store, "a", entries("next")).await.unwrap();
        expected.push("next".into());
        assert_eq!(store.journal("a").await.unwrap(), expected, "seed {seed}");
    }
}

#[tokio::test]
async fn wider_damage_to_synced_records_is_reported_and_left_alone() {
    let sample = Sample::new().await;
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let temp = sample.temp.copy();
        let mut log = temp.read("log");
        let place = random.usize(sample.ends[0]..log.len());
        if seed % 2 == 0 {
            log.truncate(place);
        } else {
            log[place] ^= 0xff;
        }
        temp.write("log", &log);
        let store = temp.open();
        assert_fails(store.journal("a").await, "is damaged");
        assert_fails(store.prune(&RunFilter::default()).await, "is damaged");
        assert_eq!(temp.read("log"), log, "seed {seed}");
    }
}

#[tokio::test]
async fn a_newer_or_foreign_store_is_refused_and_left_alone() {
    let sample = Sample::new().await;
    for (first_words, complaint) in [("tenon-store 3", "format version 3"), ("something else", "is damaged")]
    {
        let temp = sample.temp.copy();
        temp.write("log", &[first_words.as_bytes(), &temp.read("log")[first_words.len()..]].concat());
        let contents = || {
            let data = files_under(&temp.dir).into_iter().filter(|file| !file.ends_with("log.lock"));
            data.map(|file| fs::read(file).unwrap()).collect::<Vec<_>>()
        };
        let before = contents();
        let store = temp.open();
        assert_fails(store.claim("b").await, complaint);
        assert_fails(store.list(&RunFilter::default()).await, complaint);
        assert_fails(store.put_blob("new".into()).await, complaint);
        assert_fails(store.prune(&RunFilter::default()).await, complaint);
        store.close().await;
        assert!(contents() == before);
    }
}

#[tokio::test]
async fn a_store_of_version_1_is_read_as_it_is_and_gets_a_new_first_line_with_its_first_commit() {
    let temp = Sample::new().await.temp.copy();
    let present = temp.read("log");
    let old = [b"tenon-store 1", &present[13..]].concat();
    temp.write("log", &old);
    let store = temp.open();
    assert_eq!(store.journal("a").await.unwrap(), journal(BATCHES));
    store.backup(&temp.root.path().join("backup")).await.unwrap();
    assert_eq!(temp.read("log"), old);
    commit(&store, "a", entries("next")).await.unwrap();
    assert!(present.starts_with(b"tenon-store 2 ") && temp.read("log").starts_with(&present));
}

#[tokio::test]
async fn a_missing_log_is_not_taken_for_an_empty_store() {
    let temp = Sample::new().await.temp.copy();
    fs::remove_file(temp.dir.join("log")).unwrap();
    assert_fails(temp.open().claim("a").await, "log is missing");
}

#[tokio::test]
async fn everything_derived_from_the_log_is_rebuilt() {
    let Sample { temp: original, .. } = Sample::new().await;
    let store = original.open();
    // Enough for the filter of run ids to be saved, and then a session that makes sled write a snapshot.
    commit(&store, "b", status_batch_with("b", Status::Completed, vec![0; 200_000])).await.unwrap();
    store.close().await;
    assert_eq!(listed(&store, RunFilter::default()).await, ["b", "a"]);
    store.close().await;

    let mut derived = files_under(&original.dir.join("sled"));
    derived.extend(["seen", "synced"].map(|name| original.dir.join(name)));
    for (seed, file) in (0..6).flat_map(|seed| derived.iter().map(move |file| (seed, file))) {
        let mut random = fastrand::Rng::with_seed(seed);
        let temp = original.copy();
        let file = temp.dir.join(file.strip_prefix(&original.dir).unwrap());
        let mut bytes = fs::read(&file).unwrap();
        let place = random.usize(..bytes.len().min(2000));
        match seed % 3 {
            0 => bytes.truncate(place),
            1 => random.fill(&mut bytes[place..]),
            _ => bytes[place] ^= 0x10,
        }
        if seed == 0 { fs::remove_file(&file) } else { fs::write(&file, bytes) }.unwrap();
        let store = temp.open();
        assert_eq!(store.journal("a").await, Ok(journal(BATCHES)), "seed {seed}: {file:?}");
        assert_eq!(listed(&store, RunFilter::default()).await, ["b", "a"], "seed {seed}: {file:?}");
    }
}

#[tokio::test]
async fn a_damaged_blob_is_reported_and_can_be_stored_again() {
    let temp = TempStore::new();
    let store = temp.open();
    let digest = store.put_blob("component".into()).await.unwrap();
    fs::write(&files_under(&temp.dir.join("blobs"))[0], "compon").unwrap();
    assert_fails(store.blob(&digest).await, "does not match its digest");
    store.put_blob("component".into()).await.unwrap();
    assert_eq!(store.blob(&digest).await.unwrap().unwrap(), b"component");
}
