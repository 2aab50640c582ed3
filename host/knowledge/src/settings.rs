//! A `[knowledge.NAME]` table of `tenon.toml`.

use serde::{Deserialize, Serialize};
use tenon_base::{Fault, FaultKind, fault, message};

const MAX_TOP_K: usize = 100;
const MAX_CHUNK_WORDS: usize = 10_000;

/// How one knowledge base is named, cut up and searched.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct KnowledgeSettings {
    /// Other names of the base, such as its id in Studio.
    pub aliases: Vec<String>,
    /// The most hits, for a search that gives no `top_k`: 5 by default.
    pub top_k: usize,
    /// The lowest score, for a search that gives no `threshold`.
    pub threshold: Option<f64>,
    /// The provider from which the caller makes an [`Embedder`](crate::Embedder).
    pub embeddings_provider: Option<String>,
    /// The embeddings model.
    pub embeddings_model: Option<String>,
    /// The most words in a chunk, overlap included: 200 by default.
    pub chunk_words: usize,
    /// The words that a chunk repeats from the one before: 20 by default.
    pub chunk_overlap: usize,
}

impl Default for KnowledgeSettings {
    fn default() -> Self {
        Self {
            aliases: Vec::new(),
            top_k: 5,
            threshold: None,
            embeddings_provider: None,
            embeddings_model: None,
            chunk_words: 200,
            chunk_overlap: 20,
        }
    }
}

impl KnowledgeSettings {
    /// Refuses numbers that are out of range, as every refresh and search does.
    pub fn validate(&self) -> Result<(), Fault> {
        let Self { chunk_words, chunk_overlap, .. } = *self;
        let message = if !(1..=MAX_CHUNK_WORDS).contains(&chunk_words) {
            message!("`chunk_words` is {chunk_words}"; "use a number from 1 to {MAX_CHUNK_WORDS}")
        } else if chunk_overlap > chunk_words / 2 {
            message!(
                "`chunk_overlap` is {chunk_overlap}"; "use at most {}, half of `chunk_words`", chunk_words / 2
            )
        } else {
            return check_retrieval(self.top_k, self.threshold, FaultKind::Config);
        };
        Err(fault!(Config, message))
    }
}

pub(crate) fn check_retrieval(top_k: usize, threshold: Option<f64>, kind: FaultKind) -> Result<(), Fault> {
    if !(1..=MAX_TOP_K).contains(&top_k) {
        return Err(Fault::new(kind, message!("`top_k` is {top_k}"; "use a number from 1 to {MAX_TOP_K}")));
    }
    match threshold {
        Some(threshold) if !(0.0..=1.0).contains(&threshold) => {
            Err(Fault::new(kind, message!("`threshold` is {threshold}"; "use a number from 0 to 1")))
        }
        _ => Ok(()),
    }
}
