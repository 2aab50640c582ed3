//! Knowledge bases: a folder of documents, searched by keyword and, with an [`Embedder`], by meaning.
//!
//! The documents are the source of truth. The index is a cache on disk, and a [`KnowledgeBase`] keeps none of
//! it in memory, so any number of processes can share it.

mod chunk;
mod documents;
mod embed;
mod extract;
mod folder;
mod index;
mod rank;
mod refresh;
mod settings;
mod terms;

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tenon_base::{Fault, FaultKind, blocking, fault, message};

pub use crate::documents::{DocumentPreview, DocumentSummary, PreviewChunk};
pub use crate::extract::office::{is_office_document, office_text};
use crate::index::{IndexError, WriteLock};
use crate::rank::Query;
pub use crate::rank::rank_texts;
use crate::refresh::Rebuild;
pub use crate::settings::KnowledgeSettings;

const MAX_QUERY_BYTES: usize = 100_000;

/// One folder of documents and its index. Clones are cheap.
#[derive(Clone, Debug)]
pub struct KnowledgeBase {
    documents_dir: Arc<PathBuf>,
    index_dir: Arc<PathBuf>,
    settings: Arc<KnowledgeSettings>,
}

/// Turns texts into vectors.
pub trait Embedder: Send + Sync {
    /// Names the provider and the model. Vectors are reused only under the same id.
    fn id(&self) -> String;

    /// One vector for each text, in order. A call has at most 64 texts.
    fn embed<'a>(&'a self, texts: &'a [String]) -> BoxFuture<'a, Result<Vec<Vec<f32>>, Fault>>;
}

/// How far a refresh has come. A step is one file read, or one batch of chunks embedded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefreshProgress {
    /// The steps finished.
    pub done: usize,
    /// The number of steps known so far. It grows once, when embedding starts.
    pub total: usize,
    /// The file that is being processed.
    pub file: String,
}

/// The state of a knowledge base after a refresh.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refreshed {
    /// The files that can be searched.
    pub documents: usize,
    /// The chunks of those files.
    pub chunks: usize,
    /// The files that this refresh found added, edited or removed.
    pub changed: usize,
    /// Every file that cannot be searched, whether or not it changed.
    pub skipped: Vec<Skipped>,
}

/// A file that is left out of the index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    /// The file's path within the folder.
    pub file: String,
    /// The cause and, where there is one, the remedy.
    pub reason: String,
}

/// A chunk that matches a query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    /// `SOURCE_NAME#N`, for the file's Nth chunk.
    pub id: String,
    /// The chunk's text.
    pub content: String,
    /// From 0 to 1; higher is better.
    pub score: f64,
    /// The file's path within the folder, with `/` between its parts.
    pub source_name: String,
    /// The page of a PDF, counted from 1.
    pub page: Option<u32>,
}

impl KnowledgeBase {
    /// Does no I/O. No other base may use `index_dir`, which the first refresh creates.
    pub fn new(
        documents_dir: impl Into<PathBuf>,
        index_dir: impl Into<PathBuf>,
        settings: KnowledgeSettings,
    ) -> Self {
        Self {
            documents_dir: Arc::new(documents_dir.into()),
            index_dir: Arc::new(index_dir.into()),
            settings: Arc::new(settings),
        }
    }

    /// Brings the index up to date with the folder.
    ///
    /// When nothing has changed, this takes no lock, writes nothing and reports no progress.
    pub async fn refresh(
        &self,
        embedder: Option<&dyn Embedder>,
        progress: &(dyn Fn(RefreshProgress) + Send + Sync),
    ) -> Result<Refreshed, Fault> {
        self.settings.validate()?;
        if let Some(unchanged) = refresh::if_current(self, embedder).await? {
            return Ok(unchanged);
        }
        let lock = WriteLock::acquire(&self.index_dir).await?;
        refresh::update(self, &lock, Rebuild::Nothing, embedder, progress).await
    }

    /// The best chunks as of the last refresh, best first. An argument of `None` uses the base's setting.
    ///
    /// An index that is missing or damaged, or lacks this embedder's vectors, is refreshed first.
    pub async fn search(
        &self,
        query: &str,
        top_k: Option<usize>,
        threshold: Option<f64>,
        embedder: Option<&dyn Embedder>,
    ) -> Result<Vec<Hit>, Fault> {
        self.settings.validate()?;
        let top_k = top_k.unwrap_or(self.settings.top_k);
        let threshold = threshold.or(self.settings.threshold);
        settings::check_retrieval(top_k, threshold, FaultKind::InvalidInput)?;
        if query.len() > MAX_QUERY_BYTES {
            let message = message!("the query has {} bytes", query.len(); "shorten it to {MAX_QUERY_BYTES}");
            return Err(fault!(InvalidInput, message));
        }
        let text = query.trim().to_owned();
        if text.is_empty() {
            return Ok(Vec::new());
        }
        let embedding = match embedder {
            Some(embedder) => {
                let vector = embed::unit_vectors(embedder, std::slice::from_ref(&text)).await?.remove(0);
                Some((embedder.id(), vector))
            }
            None => None,
        };
        let query = Arc::new(Query { text, embedding, top_k, threshold: threshold.unwrap_or(0.0) });
        let attempt = || {
            let query = query.clone();
            self.blocking(move |base| rank::best_chunks(base, &query))
        };

        match attempt().await {
            Err(IndexError::Damaged | IndexError::VectorsMissing) => {}
            outcome => return outcome.map_err(|error| error.into_fault(&self.index_dir)),
        }
        // A writer may just have replaced the files, so only a failure under the lock proves damage.
        let lock = WriteLock::acquire(&self.index_dir).await?;
        let rebuild = match attempt().await {
            Err(IndexError::Damaged) => Rebuild::Index,
            Err(IndexError::VectorsMissing) => Rebuild::Vectors,
            outcome => return outcome.map_err(|error| error.into_fault(&self.index_dir)),
        };
        refresh::update(self, &lock, rebuild, embedder, &|_| {}).await?;
        attempt().await.map_err(|error| error.into_fault(&self.index_dir))
    }

    async fn blocking<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let base = self.clone();
        blocking(move || work(&base)).await
    }
}

/// Identifies a text or a file by its content.
type ContentHash = [u8; 16];

fn digest(bytes: &[u8]) -> ContentHash {
    let hash = <sha2::Sha256 as sha2::Digest>::digest(bytes);
    std::array::from_fn(|index| hash[index])
}
