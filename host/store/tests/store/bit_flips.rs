//! One flipped bit, anywhere in a log or a backup.

use std::fs;

use tenon_base::StoreError;
use tenon_store::{Batch, Durability, KvWrite, LocalStore, RunFilter, Status, Store};

use crate::support::*;

/// The run and the key that each record of the sample's log has, in order. The first value is overwritten.
const RECORDS: [(Option<&str>, Option<&str>); 6] = [
    (Some("a"), None),
    (None, Some("old")),
    (Some("b"), None),
    (None, Some("new")),
    (Some("a"), None),
    (Some("b"), Some("both")),
];

/// A closed store, and its log's length before the first record and after each.
async fn sample() -> (TempStore, Vec<usize>) {
    let temp = TempStore::new();
    let (store, mut ends) = (temp.open(), vec![40]);
    for (run, value) in RECORDS {
        let kv = value.map(|value| set(if run.is_some() { "other" } else { "key" }, value));
        match run {
            Some(run) => {
                commit(&store, run, Batch { kv, ..status_batch(run, Status::Paused) }).await.unwrap()
            }
            None => store.kv_put(kv.unwrap(), Durability::Process).await.unwrap(),
        }
        ends.push(temp.read("log").len());
    }
    store.close().await;
    // sled is removed, because it has undamaged copies of short values.
    fs::remove_dir_all(temp.dir.join("sled")).unwrap();
    (temp, ends)
}

/// Lists what reads as damaged, and checks that everything else is intact.
async fn losses(store: &LocalStore) -> Vec<&'static str> {
    let mut lost = Vec::new();
    for run in ["a", "b"] {
        match store.journal(run).await {
            Err(StoreError::Damaged(message)) if message.contains(&format!("run {run} ")) => lost.push(run),
            journal => {
                let mut journal = journal.unwrap();
                journal.pop_if(|last| last == tenon_store::RESTORED_ENTRY);
                assert_eq!(journal, [run.as_bytes(); 2]);
            }
        }
    }
    for (key, value) in [("key", "new"), ("other", "both")] {
        match store.kv_get(SCOPE, key).await {
            Err(StoreError::Damaged(message)) if message.contains(&format!("{key:?}")) => lost.push(value),
            found => assert_eq!(found.unwrap().unwrap(), value.as_bytes()),
        }
    }
    lost
}

fn flipped(bytes: &[u8], place: usize, bit: u8) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[place] ^= 1 << bit;
    bytes
}

#[tokio::test]
async fn a_flipped_bit_loses_only_its_record_even_after_pruning_or_a_backup() {
    let (original, ends) = sample().await;
    let (log, mut random) = (original.read("log"), fastrand::Rng::with_seed(1));
    // The checksum, the lowest and highest bytes of the length, the names, and the rest of each record.
    let places = ends.windows(2).enumerate().flat_map(|(index, ends)| {
        [0, 4, 7, 8, 15, ends[1] - ends[0] - 2].map(|place| (index, ends[0] + place))
    });
    for (index, place) in places {
        let temp = original.copy();
        temp.write("log", &flipped(&log, place, random.u8(..8)));
        if random.bool() {
            fs::remove_file(temp.dir.join("synced")).unwrap();
        }
        let (run, value) = RECORDS[index];
        let expected: Vec<_> = run.into_iter().chain(value.filter(|value| *value != "old")).collect();
        let (store, backup) = (temp.open(), temp.root.path().join("backup"));
        assert_eq!(losses(&store).await, expected, "byte {place}");
        assert_eq!(store.claim("a").await.unwrap().next_seq, 2, "byte {place}");

        commit(&store, "scrap", status_batch("scrap", Status::Completed)).await.unwrap();
        assert_eq!(store.prune(&only(Status::Completed)).await.unwrap().runs, 1);
        assert_eq!(losses(&store).await, expected, "byte {place}, after pruning");
        store.backup(&backup).await.unwrap();
        let target = TempStore::new();
        target.open().restore(&backup).await.unwrap();
        assert_eq!(losses(&target.open()).await, expected, "byte {place}, restored");
    }
}

#[tokio::test]
async fn every_bit_of_a_record_is_traced_to_its_run() {
    let (original, ends) = sample().await;
    let (temp, log) = (original.copy(), original.read("log"));
    let store = temp.open();
    assert!(losses(&store).await.is_empty());
    for (place, bit) in (ends[0]..ends[1]).flat_map(|place| (0..8).map(move |bit| (place, bit))) {
        temp.write("log", &flipped(&log, place, bit));
        assert_eq!(losses(&store).await, ["a"], "bit {bit} of byte {place}");
    }
}

#[tokio::test]
async fn a_flipped_bit_in_the_first_line_costs_nothing() {
    let (original, ends) = sample().await;
    for place in 0..ends[0] {
        let temp = original.copy();
        temp.write("log", &flipped(&original.read("log"), place, 1 + 3 * (place as u8 % 3)));
        assert!(losses(&temp.open()).await.is_empty(), "byte {place}");
    }
}

#[tokio::test]
async fn a_flipped_bit_beyond_what_is_known_to_be_synced_shortens_no_journal() {
    let (original, ends) = sample().await;
    let (temp, empty) = (original.copy(), original.copy());
    // A store without a `synced` file writes one, here for a log without records.
    empty.write("log", &original.read("log")[..ends[0]]);
    fs::remove_file(empty.dir.join("synced")).unwrap();
    assert_eq!(status(&empty.open(), "a").await, None);
    temp.write("synced", &empty.read("synced"));
    temp.write("log", &flipped(&flipped(&original.read("log"), ends[4] + 20, 3), ends[5] + 20, 3));
    assert_eq!(losses(&temp.open()).await, ["a", "b", "both"]);
}

#[tokio::test]
async fn damage_ends_when_its_run_is_pruned_and_its_key_is_set_or_deleted() {
    let (original, ends) = sample().await;
    let temp = original.copy();
    temp.write("log", &flipped(&flipped(&original.read("log"), ends[3] + 20, 0), ends[5] + 20, 0));
    let store = temp.open();
    assert_eq!(losses(&store).await, ["b", "new", "both"]);
    store.kv_put(set("key", "mended"), Durability::Process).await.unwrap();
    store.kv_put(KvWrite { value: None, ..set("other", "") }, Durability::Process).await.unwrap();
    assert_eq!(store.delete_runs(&["b".into()]).await.unwrap().runs, 1);
    assert_eq!(listed(&store, RunFilter::default()).await, ["a"]);
    assert_eq!(store.kv_entries(SCOPE, "", None, 9).await.unwrap(), [("key".into(), "mended".into())]);
}

#[tokio::test]
async fn a_flipped_bit_in_a_backup_costs_at_most_one_record() {
    let (temp, _) = sample().await;
    let (store, file) = (temp.open(), temp.root.path().join("backup"));
    let digest = store.put_blob("component".into()).await.unwrap();
    store.backup(&file).await.unwrap();
    let (whole, mut outcomes) = (fs::read(&file).unwrap(), Vec::new());
    for place in (0..whole.len()).step_by(5) {
        fs::write(&file, flipped(&whole, place, place as u8 % 8)).unwrap();
        let target = TempStore::new();
        let restored = target.open();
        restored.restore(&file).await.unwrap();
        assert_eq!(restored.blob(&digest).await.unwrap().unwrap(), b"component");
        outcomes.push(losses(&restored).await.join(" "));
    }
    outcomes.dedup();
    assert_eq!(outcomes, ["", "a", "b", "new", "a", "b both", ""]);
}

#[tokio::test]
async fn a_damaged_blob_is_left_out_of_a_backup() {
    let (temp, _) = sample().await;
    let (store, file, target) = (temp.open(), temp.root.path().join("backup"), TempStore::new());
    let digest = store.put_blob("component".into()).await.unwrap();
    fs::write(&files_under(&temp.dir.join("blobs"))[0], "bomponent").unwrap();
    store.backup(&file).await.unwrap();
    target.open().restore(&file).await.unwrap();
    assert!(losses(&target.open()).await.is_empty());
    assert_eq!(target.open().blob(&digest).await, Ok(None));
    // New runs that use the blob then store it again.
    assert_eq!(store.has_blob(&digest).await, Ok(false));
    assert_fails(store.blob(&digest).await, "does not match its digest");
}
