use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenon_knowledge::KnowledgeBase;

use crate::{Fixture, chunks_of};

/// The number of changed files, and each report of progress.
async fn refresh_watched(fixture: &Fixture) -> (usize, Vec<String>) {
    let reports = Mutex::new(Vec::new());
    let watch = |at: tenon_knowledge::RefreshProgress| {
        reports.lock().unwrap().push(format!("{}/{} {}", at.done, at.total, at.file));
    };
    let changed = fixture.base.refresh(None, &watch).await.unwrap().changed;
    (changed, reports.into_inner().unwrap())
}

#[tokio::test]
async fn only_changed_files_are_read() {
    let fixture = Fixture::new(&[("a.txt", "apple"), ("b.txt", "berry"), ("c.txt", "cherry")]);
    let first = fixture.refresh().await;
    assert_eq!((first.documents, first.chunks, first.changed), (3, 3, 3));
    fixture.write("a.txt", "apple");
    assert_eq!(refresh_watched(&fixture).await, (0, vec![]));

    fixture.write("b.txt", "melon");
    fs::remove_file(fixture.path("c.txt")).unwrap();
    assert_eq!(refresh_watched(&fixture).await, (2, vec!["0/1 b.txt".into(), "1/1 b.txt".into()]));
    assert_eq!(fixture.sources("apple melon").await, ["a.txt", "b.txt"]);
    assert_eq!(fixture.search("berry cherry").await, []);
    assert_eq!(fixture.index_files(".segment").len(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn an_edit_that_keeps_the_size_and_date_is_noticed() {
    // Only files older than two seconds are judged by their stamps.
    let settle = || tokio::time::sleep(Duration::from_millis(2100));
    let fixture = Fixture::new(&[("a.txt", "apple")]);
    let modified = fs::metadata(fixture.path("a.txt")).unwrap().modified().unwrap();
    settle().await;
    fixture.refresh().await;
    fixture.write("a.txt", "melon");
    fs::File::open(fixture.path("a.txt")).unwrap().set_modified(modified).unwrap();
    settle().await;
    assert_eq!(fixture.sources("melon").await, ["a.txt"]);
}

#[tokio::test]
async fn an_edited_index_answers_as_a_fresh_one_does() {
    let mut random = fastrand::Rng::with_seed(4);
    let fixture = Fixture::with(chunks_of(4), &[]);
    let mut files = BTreeMap::new();
    for _ in 0..60 {
        let name = format!("{}.txt", random.u8(..6));
        if random.u8(..4) == 0 && files.remove(&name).is_some() {
            fs::remove_file(fixture.path(&name)).unwrap();
        } else {
            let text: String = (0..random.u8(..20)).map(|_| format!("w{} ", random.u8(..8))).collect();
            fixture.write(&name, &text);
            files.insert(name, text);
        }
        let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
        assert_eq!(fixture.search("w0 w1").await, Fixture::with(chunks_of(4), &files).search("w0 w1").await);
    }
}

#[tokio::test]
async fn a_full_segment_is_left_alone_when_another_changes() {
    let large = format!("needle {}", "=".repeat(4 << 20));
    let fixture = Fixture::new(&[("large.txt", &large), ("small.txt", "thread")]);
    fixture.refresh().await;
    let before = fixture.index_files(".segment");
    fixture.write("small.txt", "yarn");
    assert_eq!(fixture.sources("needle thread yarn").await, ["large.txt", "small.txt"]);
    let kept = fixture.index_files(".segment").iter().filter(|file| before.contains(file)).count();
    assert_eq!((before.len(), kept), (2, 1));
}

#[tokio::test]
async fn damage_anywhere_never_changes_an_answer() {
    let fixture = Fixture::new(&[("a.txt", "apple pie"), ("b.txt", "apple and berry")]);
    let expected = fixture.search("apple berry").await;
    for path in [fixture.index_files("manifest"), fixture.index_files(".segment")].concat() {
        let intact = fs::read(&path).unwrap();
        for offset in 0..intact.len() {
            let mut flipped = intact.clone();
            flipped[offset] ^= 1 << (offset % 8);
            for damaged in [&flipped, &intact[..offset]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(fixture.base.search("apple berry", None, None, None).await.unwrap(), expected);
            }
        }
    }
}

#[tokio::test]
async fn a_refresh_rebuilds_around_a_lost_segment() {
    let fixture = Fixture::new(&[("a.txt", "apple")]);
    fixture.refresh().await;
    fs::remove_file(&fixture.index_files(".segment")[0]).unwrap();
    fixture.write("b.txt", "berry");
    assert_eq!(fixture.refresh().await.chunks, 2);
}

#[tokio::test]
async fn new_chunk_settings_rebuild_the_index() {
    let fixture = Fixture::new(&[("a.txt", "one two three four")]);
    assert_eq!(fixture.refresh().await.chunks, 1);
    let finer = KnowledgeBase::new(fixture.path(""), fixture.index_dir(), chunks_of(2));
    assert_eq!(finer.refresh(None, &|_| {}).await.unwrap().chunks, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_and_readers_that_share_only_the_folder_agree() {
    let fixture = Arc::new(Fixture::new(&[("fixed.txt", "anchor")]));
    let mut tasks = tokio::task::JoinSet::new();
    for task in 0..6 {
        let fixture = fixture.clone();
        tasks.spawn(async move {
            for round in 0..20 {
                let (name, word) = (format!("{task}.txt"), format!("t{task}r{round}"));
                fixture.write(&name, &word);
                assert_eq!(fixture.sources(&word).await, [name]);
                assert_eq!(fixture.sources("anchor").await, ["fixed.txt"]);
            }
        });
    }
    tasks.join_all().await;
}
