//! Knowledge bases, used as the runtime uses them.

mod formats;
mod hybrid;
mod index;
mod keywords;
mod office;
mod pdf;

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tenon_knowledge::{Hit, KnowledgeBase, KnowledgeSettings, Refreshed};

struct Fixture {
    folder: TempDir,
    base: KnowledgeBase,
}

impl Fixture {
    fn new(files: &[(&str, &str)]) -> Self {
        Self::with(KnowledgeSettings::default(), files)
    }

    fn with(settings: KnowledgeSettings, files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let base = KnowledgeBase::new(folder.path().join("documents"), folder.path().join("index"), settings);
        let fixture = Self { folder, base };
        fs::create_dir(fixture.path("")).unwrap();
        files.iter().for_each(|(name, text)| fixture.write(name, text));
        fixture
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("documents").join(name)
    }

    fn index_dir(&self) -> PathBuf {
        self.folder.path().join("index")
    }

    fn index_files(&self, suffix: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.index_dir()).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.to_string_lossy().ends_with(suffix)).collect()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    async fn refresh(&self) -> Refreshed {
        self.base.refresh(None, &|_| {}).await.unwrap()
    }

    async fn search(&self, query: &str) -> Vec<Hit> {
        self.refresh().await;
        self.base.search(query, None, None, None).await.unwrap()
    }

    async fn sources(&self, query: &str) -> Vec<String> {
        self.search(query).await.into_iter().map(|hit| hit.source_name).collect()
    }

    /// Checks that exactly these files are skipped, each with a reason that has the given words.
    async fn assert_skips(&self, expected: &[(&str, &str)]) {
        let skipped = self.refresh().await.skipped;
        assert_eq!(skipped.len(), expected.len(), "{skipped:#?}");
        for (skipped, (file, words)) in skipped.iter().zip(expected) {
            assert!(
                skipped.file == *file && skipped.reason.contains(words),
                "{skipped:?} is not {file}: {words}"
            );
        }
    }
}

fn chunks_of(chunk_words: usize) -> KnowledgeSettings {
    KnowledgeSettings { chunk_words, chunk_overlap: 0, ..KnowledgeSettings::default() }
}
