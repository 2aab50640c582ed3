use std::fs;
use std::sync::Mutex;

use futures_util::future::BoxFuture;
use tenon_base::{Fault, FaultKind};
use tenon_knowledge::{Embedder, Hit, Refreshed};

use crate::{Fixture, chunks_of};

type Answer = fn(&[String]) -> Result<Vec<Vec<f32>>, Fault>;

struct Scripted {
    id: &'static str,
    answer: Answer,
    embedded: Mutex<Vec<String>>,
}

impl Scripted {
    fn new(answer: Answer) -> Self {
        Self { id: "scripted/topics", answer, embedded: Mutex::default() }
    }

    fn take_embedded(&self) -> Vec<String> {
        std::mem::take(&mut self.embedded.lock().unwrap())
    }

    async fn refresh(&self, fixture: &Fixture) -> Result<Refreshed, Fault> {
        fixture.base.refresh(Some(self), &|_| {}).await
    }

    async fn search(&self, fixture: &Fixture, query: &str) -> Result<Vec<Hit>, Fault> {
        fixture.base.search(query, None, None, Some(self)).await
    }
}

impl Embedder for Scripted {
    fn id(&self) -> String {
        self.id.to_owned()
    }

    fn embed<'a>(&'a self, texts: &'a [String]) -> BoxFuture<'a, Result<Vec<Vec<f32>>, Fault>> {
        Box::pin(async move {
            (self.answer)(texts).inspect(|_| self.embedded.lock().unwrap().extend_from_slice(texts))
        })
    }
}

/// Animals count 3 in the first dimension, and vehicles 4 in the last.
fn by_topic(texts: &[String]) -> Result<Vec<Vec<f32>>, Fault> {
    let vector = |text: &String| {
        let has = |words: [&str; 3]| f32::from(words.iter().any(|word| text.contains(word)));
        [vec![3.0 * has(["dog", "puppy", "cat"])], vec![0.0; 17], vec![4.0 * has(["car", "truck", "van"])]]
            .concat()
    };
    Ok(texts.iter().map(vector).collect())
}

const FILES: &[(&str, &str)] = &[("both.txt", "dog truck"), ("dog.txt", "dog"), ("part.txt", "XK42")];

#[tokio::test]
async fn the_score_is_the_cosine_lifted_by_keywords() {
    let (fixture, model) = (Fixture::new(FILES), Scripted::new(by_topic));
    model.refresh(&fixture).await.unwrap();
    let scores = async |query| -> Vec<String> {
        let hits = model.search(&fixture, query).await.unwrap();
        hits.iter().map(|hit| format!("{} {:.2}", hit.source_name, hit.score)).collect()
    };
    assert_eq!(scores("puppy").await, ["dog.txt 1.00", "both.txt 0.60"]);
    assert_eq!(scores("truck").await, ["both.txt 0.88"]);
    assert_eq!(scores("xk42").await, ["part.txt 0.43"]);
    model.take_embedded();
    assert_eq!(scores(" ").await.len() + model.take_embedded().len(), 0);
}

#[tokio::test]
async fn a_text_is_embedded_once_for_each_model() {
    let fixture = Fixture::with(chunks_of(1), &[("a.txt", "dog car dog")]);
    let model = Scripted::new(by_topic);
    model.refresh(&fixture).await.unwrap();
    assert_eq!(model.take_embedded(), ["dog", "car"]);

    let other = Scripted { id: "scripted/other", ..Scripted::new(by_topic) };
    other.refresh(&fixture).await.unwrap();
    assert_eq!(other.take_embedded(), ["dog", "car"]);

    fs::remove_file(fixture.path("a.txt")).unwrap();
    fixture.write("b.txt", "car van dog");
    fixture.refresh().await;
    model.refresh(&fixture).await.unwrap();
    assert_eq!(model.take_embedded(), ["van"]);

    fs::remove_file(&fixture.index_files("manifest")[0]).unwrap();
    model.refresh(&fixture).await.unwrap();
    assert_eq!(model.take_embedded(), [""; 0]);
}

fn numbered_words(count: usize) -> String {
    (0..count).map(|number| format!("w{number} ")).collect()
}

#[tokio::test]
async fn a_failure_keeps_the_vectors_already_paid_for() {
    let fixture = Fixture::with(chunks_of(1), &[("a.txt", &numbered_words(200))]);
    let failing = Scripted::new(|texts| match texts.iter().any(|text| text == "w150") {
        true => Err(Fault::new(FaultKind::Network, "no response")),
        false => by_topic(texts),
    });
    assert_eq!(failing.refresh(&fixture).await.unwrap_err().kind, FaultKind::Network);
    assert_eq!(fixture.sources("w150").await, ["a.txt"]);

    let model = Scripted::new(by_topic);
    model.refresh(&fixture).await.unwrap();
    assert_eq!((failing.take_embedded().len(), model.take_embedded().len()), (128, 72));
}

#[tokio::test]
async fn concurrent_refreshes_embed_each_text_once() {
    let (fixture, model) = (Fixture::new(FILES), Scripted::new(by_topic));
    tokio::try_join!(model.refresh(&fixture), model.refresh(&fixture)).unwrap();
    assert_eq!(model.take_embedded().len(), FILES.len());
}

#[tokio::test]
async fn unused_vectors_are_retired_and_used_ones_kept() {
    let fixture = Fixture::with(chunks_of(1), &[("a.txt", &numbered_words(200)), ("b.txt", "dog")]);
    let model = Scripted::new(by_topic);
    let size = || fs::metadata(&fixture.index_files(".vectors")[0]).unwrap().len();
    model.refresh(&fixture).await.unwrap();
    let before = size();
    fs::remove_file(fixture.path("a.txt")).unwrap();
    model.refresh(&fixture).await.unwrap();
    assert!(size() < before / 100);
    model.take_embedded();
    assert_eq!(model.search(&fixture, "puppy").await.unwrap()[0].content, "dog");
    assert_eq!(model.take_embedded(), ["puppy"]);
}

#[tokio::test]
async fn retired_vectors_come_back_with_their_documents_for_a_month() {
    let words = numbered_words(200);
    let fixture = Fixture::with(chunks_of(1), &[("a.txt", &words), ("b.txt", "dog")]);
    let (model, document) = (Scripted::new(by_topic), fixture.path("a.txt"));
    model.refresh(&fixture).await.unwrap();
    let embedded_after = async |text: &str| {
        model.take_embedded();
        fs::write(&document, text).unwrap();
        model.refresh(&fixture).await.unwrap();
        model.take_embedded().len()
    };
    let retired_bytes =
        || fixture.index_files(".retired").iter().map(|file| file.metadata().unwrap().len()).sum::<u64>();
    for _ in 0..3 {
        assert_eq!(embedded_after("").await, 0);
        assert!(retired_bytes() > 200 * 19 * 4);
        assert_eq!(embedded_after(&numbered_words(50)).await, 0);
        assert_eq!(embedded_after(&words).await, 0);
        assert!(retired_bytes() < 100, "a vector is in one file at a time");
    }
    model.search(&fixture, "puppy").await.unwrap();
    assert_eq!(model.take_embedded(), ["puppy"]);

    embedded_after("").await;
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(31 * 24 * 3600);
    for file in fixture.index_files(".retired") {
        fs::File::open(file).unwrap().set_modified(long_ago).unwrap();
    }
    assert_eq!((embedded_after("cat").await, retired_bytes()), (1, 0));
    assert_eq!(embedded_after(&words).await, 200);

    embedded_after("").await;
    fs::remove_file(&fixture.index_files(".vectors")[0]).unwrap();
    assert_eq!(embedded_after(&words).await, 201, "deleting the vectors discards the retired ones too");
}

#[tokio::test]
async fn damaged_vectors_are_replaced() {
    let (fixture, model) = (Fixture::new(FILES), Scripted::new(by_topic));
    let expected = model.search(&fixture, "puppy").await.unwrap();
    let path = &fixture.index_files(".vectors")[0];
    let intact = fs::read(path).unwrap();
    for offset in (0..24).chain((24..intact.len()).step_by(13)) {
        let mut flipped = intact.clone();
        flipped[offset] ^= 1;
        for damaged in [&intact[..offset], &flipped] {
            fs::write(path, damaged).unwrap();
            model.take_embedded();
            assert_eq!(model.search(&fixture, "puppy").await.unwrap(), expected);
        }
        assert!(offset < 24 || model.take_embedded().len() == 2, "more than the query and one chunk");
    }
}

#[tokio::test]
async fn a_wrong_answer_names_the_model() {
    let answers: [(Answer, &str); 4] = [
        (|_| Ok(Vec::new()), "0 vectors for 1 texts"),
        (|_| Ok(vec![Vec::new()]), "0 dimensions"),
        (|_| Ok(vec![vec![f32::NAN]]), "not finite"),
        (|_| Ok(vec![vec![1.0, 2.0]]), "2 dimensions after giving 19"),
    ];
    let fixture = Fixture::new(FILES);
    Scripted::new(by_topic).refresh(&fixture).await.unwrap();
    for (answer, words) in answers {
        let fault = Scripted::new(answer).search(&fixture, "dog").await.unwrap_err();
        assert!(fault.message.contains("scripted/topics") && fault.message.contains(words), "{fault:?}");
    }
}
