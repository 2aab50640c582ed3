//! Embeds each chunk that has no vector yet.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use tenon_base::{Fault, fault, message};

use crate::index::manifest::IndexManifest;
use crate::index::segment::Segment;
use crate::index::vectors::{MAX_DIMENSIONS, Vectors};
use crate::index::{IndexError, WriteLock};
use crate::refresh::ProgressCounter;
use crate::{ContentHash, Embedder};

const BATCH: usize = 64;

/// Chunks of one segment that are embedded in one call.
struct EmbedBatch {
    segment: usize,
    chunks: Vec<(usize, ContentHash)>,
    first_file: String,
}

pub async fn missing_chunks(
    lock: &WriteLock,
    manifest: &Arc<IndexManifest>,
    embedder: &dyn Embedder,
    steps: &mut ProgressCounter<'_>,
) -> Result<(), IndexError> {
    let (shared, embedder_id) = (manifest.clone(), embedder.id());
    let (mut vectors, batches) = lock.run(move |index_dir| plan(index_dir, &shared, &embedder_id)).await?;
    steps.add(batches.len());
    for EmbedBatch { segment, chunks, first_file } in batches {
        steps.report(&first_file);
        let (numbers, keys): (Vec<usize>, Vec<ContentHash>) = chunks.into_iter().unzip();
        let shared = manifest.clone();
        let read_texts = move |index_dir: &Path| -> Result<Vec<String>, IndexError> {
            let mut segment = Segment::open(index_dir, &shared.segments[segment])?;
            numbers.into_iter().map(|number| Ok(segment.chunk(number)?.text)).collect()
        };
        let texts = lock.run(read_texts).await?;
        let batch: Vec<_> = keys.into_iter().zip(unit_vectors(embedder, &texts).await?).collect();
        vectors = lock.run(move |_| vectors.append(&batch).map(|()| vectors)).await?;
        steps.finish(&first_file);
    }
    Ok(())
}

fn plan(
    index_dir: &Path,
    manifest: &IndexManifest,
    embedder_id: &str,
) -> Result<(Vectors, Vec<EmbedBatch>), IndexError> {
    let digests = manifest.segments.iter().map(|info| Segment::open(index_dir, info)?.digests());
    let digests = digests.collect::<Result<Vec<_>, _>>()?;
    let needed: HashSet<ContentHash> = digests.iter().flatten().copied().collect();
    let mut vectors = Vectors::open(index_dir, embedder_id)?;
    let stored = vectors.keys()?;
    let mut missing = &needed - &stored;
    vectors.restore(&mut missing)?;
    // Unused vectors slow every search.
    if !needed.is_empty() && stored.difference(&needed).count() > needed.len().max(BATCH) {
        vectors.retire_all_but(&needed)?;
    }
    let mut batches: Vec<EmbedBatch> = Vec::new();
    for (segment, info) in manifest.segments.iter().enumerate() {
        for (file, numbers) in &info.documents {
            let chunks = numbers.clone().map(|number| (number, digests[segment][number]));
            for chunk in chunks.filter(|(_, digest)| missing.remove(digest)) {
                match batches.last_mut() {
                    Some(batch) if batch.segment == segment && batch.chunks.len() < BATCH => {
                        batch.chunks.push(chunk);
                    }
                    _ => batches.push(EmbedBatch { segment, chunks: vec![chunk], first_file: file.clone() }),
                }
            }
        }
    }
    Ok((vectors, batches))
}

/// Calls the embedder, checks its answer, and scales each vector to length 1.
pub async fn unit_vectors(embedder: &dyn Embedder, texts: &[String]) -> Result<Vec<Vec<f32>>, Fault> {
    let mut vectors = embedder.embed(texts).await?;
    let refuse = |answer: String| {
        let message =
            message!("the embeddings model {} gave {answer}", embedder.id(); "check `embeddings_model`");
        Err(fault!(Config, message))
    };
    if vectors.len() != texts.len() {
        return refuse(format!("{} vectors for {} texts", vectors.len(), texts.len()));
    }
    for vector in &mut vectors {
        if !(1..=MAX_DIMENSIONS).contains(&vector.len()) {
            return refuse(format!("a vector of {} dimensions", vector.len()));
        }
        let length = vector.iter().map(|&number| f64::from(number).powi(2)).sum::<f64>().sqrt();
        if !length.is_finite() {
            return refuse("a number that is not finite".to_owned());
        }
        if length > 0.0 {
            vector.iter_mut().for_each(|number| *number = (f64::from(*number) / length) as f32);
        }
    }
    Ok(vectors)
}
