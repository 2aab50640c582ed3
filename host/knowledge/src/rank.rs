//! Scores every chunk against a query, and picks the best.

use std::collections::HashMap;
use std::path::Path;

use crate::index::IndexError;
use crate::index::manifest::IndexManifest;
use crate::index::segment::Segment;
use crate::index::vectors::Vectors;
use crate::{Hit, KnowledgeBase, terms};

/// BM25's `k1`: how quickly repeats of a term stop adding to the score.
const K1: f64 = 1.2;
/// BM25's `b`: the penalty for length. It is low, because a full chunk among short notes is not verbose.
const B: f64 = 0.4;

/// A perfect keyword match raises a chunk's score by this fraction of the gap between its cosine and 1.
const KEYWORD_LIFT: f64 = 0.5;

pub struct Query {
    pub text: String,
    /// The embedder's id, and the text's unit vector.
    pub embedding: Option<(String, Vec<f32>)>,
    pub top_k: usize,
    pub threshold: f64,
}

/// A number for each chunk of each segment.
type Scores = Vec<Vec<f64>>;

pub fn best_chunks(base: &KnowledgeBase, query: &Query) -> Result<Vec<Hit>, IndexError> {
    let manifest = IndexManifest::load(&base.index_dir, &base.settings)?;
    let open = |info| Segment::open(&base.index_dir, info);
    let mut segments = manifest.segments.iter().map(open).collect::<Result<Vec<_>, _>>()?;
    let mut scores = keyword_scores(&mut segments, &terms::of_query(&query.text))?;
    if let Some((embedder_id, vector)) = &query.embedding {
        let cosines = cosines(&base.index_dir, &mut segments, embedder_id, vector)?;
        for (score, cosine) in scores.iter_mut().flatten().zip(cosines) {
            *score = cosine + (1.0 - cosine) * KEYWORD_LIFT * *score;
        }
    }
    hits(&mut segments, &scores, query)
}

/// The positions of the texts that have a term of the query, best first. It needs no index.
pub fn rank_texts(query: &str, texts: &[String]) -> Vec<usize> {
    let (terms, mut lengths) = (terms::of_query(query), vec![0; texts.len()]);
    let mut counts = vec![vec![0; texts.len()]; terms.len()];
    for (position, text) in texts.iter().enumerate() {
        terms::for_each_word(text, |word| {
            lengths[position] += 1;
            // Stemming is slow, and keeps a word's first letter.
            if terms.iter().any(|term| !word.is_ascii() || term.as_bytes()[0] == word.as_bytes()[0])
                && let Ok(term) = terms.binary_search(&terms::stem(word).into_owned())
            {
                counts[term][position] += 1;
            }
        });
    }
    let (bm25, mut scores) = (Bm25::new(lengths.iter()), vec![0.0; texts.len()]);
    for counts in counts {
        let weight = bm25.weight(counts.iter().filter(|count| **count > 0).count());
        for ((score, count), length) in scores.iter_mut().zip(counts).zip(&lengths) {
            *score += weight * bm25.frequency(count, *length);
        }
    }
    let mut ranked: Vec<_> = (0..texts.len()).filter(|position| scores[*position] > 0.0).collect();
    ranked.sort_by(|left, right| scores[*right].total_cmp(&scores[*left]));
    ranked
}

/// What BM25 needs to know of a whole collection of texts.
struct Bm25 {
    text_count: f64,
    length_factor: f64,
}

impl Bm25 {
    fn new<'a>(lengths: impl Iterator<Item = &'a u32>) -> Self {
        let (texts, words) =
            lengths.fold((0_u64, 0), |(texts, words), length| (texts + 1, words + u64::from(*length)));
        Self { text_count: texts as f64, length_factor: K1 * B * texts as f64 / words as f64 }
    }

    /// The weight of a term that this many texts have.
    fn weight(&self, matches: usize) -> f64 {
        ((self.text_count - matches as f64 + 0.5) / (matches as f64 + 0.5)).ln_1p()
    }

    /// The part of a term's weight that a text of `length` words earns by having the term `count` times.
    fn frequency(&self, count: u32, length: u32) -> f64 {
        f64::from(count) / (f64::from(count) + K1 * (1.0 - B) + self.length_factor * f64::from(length))
    }
}

/// Each chunk's BM25 score, as a fraction of the query's highest possible score.
fn keyword_scores(segments: &mut [Segment], terms: &[String]) -> Result<Scores, IndexError> {
    let lengths = segments.iter_mut().map(Segment::lengths).collect::<Result<Vec<_>, _>>()?;
    let bm25 = Bm25::new(lengths.iter().flatten());
    let mut scores: Scores = lengths.iter().map(|lengths| vec![0.0; lengths.len()]).collect();
    let (mut known_terms, mut known_weight) = (0, 0.0);
    for term in terms {
        let postings =
            segments.iter_mut().map(|segment| segment.postings(term)).collect::<Result<Vec<_>, _>>()?;
        let matches = postings.iter().map(|postings| postings.chunk_count()).sum();
        if matches == 0 {
            continue;
        }
        let weight = bm25.weight(matches);
        known_terms += 1;
        known_weight += weight;
        for ((postings, lengths), scores) in postings.iter().zip(&lengths).zip(&mut scores) {
            for (chunk, count) in postings.iter() {
                scores[chunk] += weight * bm25.frequency(count, lengths[chunk]);
            }
        }
    }
    if known_terms > 0 {
        // A term that no chunk has weighs as much as the others do on average.
        let per_weight = f64::from(known_terms) / (known_weight * terms.len() as f64);
        // A chunk with each term once scores only 0.45. The curve raises that to 0.84, and half of the terms
        // to 0.54, so that a threshold chosen for cosines works for keywords too.
        scores.iter_mut().flatten().for_each(|score| *score = 1.0 - (1.0 - *score * per_weight).powi(3));
    }
    Ok(scores)
}

/// Each chunk's cosine to the query, or 0 if that is negative.
fn cosines(
    index_dir: &Path,
    segments: &mut [Segment],
    embedder_id: &str,
    query: &[f32],
) -> Result<Vec<f64>, IndexError> {
    let mut by_digest = HashMap::with_capacity(segments.iter().map(|segment| segment.info.chunks()).sum());
    Vectors::open(index_dir, embedder_id)?.compare(query, |digest, cosine| {
        by_digest.insert(*digest, cosine);
    })?;
    let mut cosines = Vec::new();
    for segment in segments {
        for digest in segment.digests()? {
            cosines
                .push(f64::from(*by_digest.get(&digest).ok_or(IndexError::VectorsMissing)?).clamp(0.0, 1.0));
        }
    }
    Ok(cosines)
}

struct Candidate<'a> {
    score: f64,
    name: &'a str,
    ordinal: usize,
    segment: usize,
    chunk: usize,
}

fn hits(segments: &mut [Segment], scores: &Scores, query: &Query) -> Result<Vec<Hit>, IndexError> {
    let mut best: Vec<Candidate> = Vec::new();
    let mut lowest = query.threshold.max(f64::MIN_POSITIVE);
    for (segment, info) in segments.iter().map(|segment| segment.info).enumerate() {
        for (name, chunks) in &info.documents {
            for (chunk, &score) in chunks.clone().zip(&scores[segment][chunks.clone()]) {
                if score < lowest {
                    continue;
                }
                // Name and position break ties, so the order does not depend on how the index was built.
                let ordinal = chunk - chunks.start + 1;
                let rank = best.partition_point(|other| {
                    (-other.score, other.name, other.ordinal) < (-score, name.as_str(), ordinal)
                });
                best.insert(rank, Candidate { score, name, ordinal, segment, chunk });
                best.truncate(query.top_k);
                lowest = best.get(query.top_k - 1).map_or(lowest, |last| last.score);
            }
        }
    }
    let hit = |Candidate { score, name, ordinal, segment, chunk }| {
        let chunk = segments[segment].chunk(chunk)?;
        let (id, source_name) = (format!("{name}#{ordinal}"), name.to_owned());
        Ok(Hit { id, content: chunk.text, score, source_name, page: chunk.page })
    };
    best.into_iter().map(hit).collect()
}
