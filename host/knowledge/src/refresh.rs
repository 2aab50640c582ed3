//! Compares the folder with the manifest, and indexes the difference.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use tenon_base::Fault;

use crate::folder::{self, SourceFile};
use crate::index::manifest::{DocumentInfo, IndexManifest};
use crate::index::segment::{Segment, SegmentWriter};
use crate::index::{IndexError, WriteLock};
use crate::{Embedder, KnowledgeBase, RefreshProgress, Refreshed, embed, extract};

/// What an update rebuilds, even if the manifest says that it is current.
#[derive(Clone, Copy, PartialEq)]
pub enum Rebuild {
    Nothing,
    Vectors,
    Index,
}

/// The base's summary, if there is nothing to do.
pub async fn if_current(
    base: &KnowledgeBase,
    embedder: Option<&dyn Embedder>,
) -> Result<Option<Refreshed>, Fault> {
    let embedder_id = embedder.map(Embedder::id);
    base.blocking(move |base| {
        let sources = folder::list(&base.documents_dir)?;
        let Ok(manifest) = IndexManifest::load(&base.index_dir, &base.settings) else {
            tracing::info!("the index in {} is missing or outdated, and is built", base.index_dir.display());
            return Ok(None);
        };
        let is_current = embedder_id.is_none_or(|id| manifest.embedded_by.contains(&id))
            && sources.len() == manifest.documents.len()
            && sources.into_iter().zip(&manifest.documents).all(|(mut source, (name, document))| {
                source.name == *name && is_unchanged(&mut source, document) && source.stamp == document.stamp
            });
        Ok(is_current.then(|| manifest.summary(0)))
    })
    .await
}

pub fn is_unchanged(source: &mut SourceFile, document: &DocumentInfo) -> bool {
    source.stamp.is_some() && source.stamp == document.stamp || source.read().digest() == document.digest
}

pub async fn update(
    base: &KnowledgeBase,
    lock: &WriteLock,
    rebuild: Rebuild,
    embedder: Option<&dyn Embedder>,
    progress: &(dyn Fn(RefreshProgress) + Send + Sync),
) -> Result<Refreshed, Fault> {
    let attempt = async |old| {
        let mut steps = ProgressCounter { done: 0, total: 0, progress };
        let (mut manifest, changed) = index_files(base, lock, old, &mut steps).await?;
        if rebuild == Rebuild::Vectors {
            manifest.embedded_by.clear();
        }
        // The manifest is published before embedding, so that keyword search works even if embedding fails.
        publish(lock, &manifest).await?;
        if let Some(embedder) = embedder.filter(|embedder| !manifest.embedded_by.contains(&embedder.id())) {
            embed::missing_chunks(lock, &Arc::new(manifest.clone()), embedder, &mut steps).await?;
            manifest.embedded_by.push(embedder.id());
            publish(lock, &manifest).await?;
        }
        Ok(manifest.summary(changed))
    };
    let mut outcome = match base.blocking(|base| IndexManifest::load(&base.index_dir, &base.settings)).await {
        Ok(old) if rebuild != Rebuild::Index => attempt(old).await,
        _ => Err(IndexError::Damaged),
    };
    if let Err(IndexError::Damaged) = outcome {
        outcome = attempt(IndexManifest::empty(&base.settings)).await;
    }
    outcome.map_err(|error| error.into_fault(&base.index_dir))
}

async fn publish(lock: &WriteLock, manifest: &IndexManifest) -> Result<(), IndexError> {
    let manifest = manifest.clone();
    Ok(lock.run(move |index_dir| manifest.publish(index_dir)).await?)
}

/// Writes segments for the changed files. Returns the next manifest and the number of changed files.
async fn index_files(
    base: &KnowledgeBase,
    lock: &WriteLock,
    old: IndexManifest,
    steps: &mut ProgressCounter<'_>,
) -> Result<(IndexManifest, usize), IndexError> {
    let (mut manifest, to_read, removed) = base.blocking(|base| compare(&base.documents_dir, old)).await?;
    let changed = to_read.len() + removed;
    if changed == 0 {
        return Ok((manifest, 0));
    }
    let unchanged: HashSet<String> = manifest.documents.keys().cloned().collect();
    let mut writer = SegmentWriter::default();
    steps.add(to_read.len());
    for mut source in to_read {
        let (name, settings) = (source.name.clone(), base.settings.clone());
        steps.report(&name);
        let index_file = move |index_dir: &Path| -> Result<_, IndexError> {
            let content = source.read();
            let mut document = DocumentInfo { stamp: source.stamp, digest: content.digest(), skipped: None };
            match content.0.and_then(|bytes| extract::chunks(&source.name, bytes, &settings)) {
                Ok(chunks) => writer.add(index_dir, source.name, chunks)?,
                Err(reason) => document.skipped = Some(reason),
            }
            Ok((writer, document))
        };
        let document;
        (writer, document) = lock.run(index_file).await?;
        steps.finish(&name);
        manifest.documents.insert(name, document);
    }
    manifest.embedded_by.clear();
    let manifest = lock.run(move |index_dir| repack(index_dir, manifest, &unchanged, writer)).await?;
    Ok((manifest, changed))
}

/// Keeps only unchanged documents in the manifest. Also returns the files to read and the number removed.
fn compare(
    documents_dir: &Path,
    mut manifest: IndexManifest,
) -> Result<(IndexManifest, Vec<SourceFile>, usize), Fault> {
    let mut known = std::mem::take(&mut manifest.documents);
    let mut to_read = Vec::new();
    for mut source in folder::list(documents_dir)? {
        match known.remove(&source.name) {
            Some(document) if is_unchanged(&mut source, &document) => {
                manifest.documents.insert(source.name, DocumentInfo { stamp: source.stamp, ..document });
            }
            _ => to_read.push(source),
        }
    }
    Ok((manifest, to_read, known.len()))
}

/// Rewrites each segment that is small or has stale documents, keeping its unchanged documents.
fn repack(
    index_dir: &Path,
    mut manifest: IndexManifest,
    unchanged: &HashSet<String>,
    mut writer: SegmentWriter,
) -> Result<IndexManifest, IndexError> {
    for info in std::mem::take(&mut manifest.segments) {
        let kept: Vec<_> = info.documents.iter().filter(|(name, _)| unchanged.contains(name)).collect();
        if kept.len() == info.documents.len() && !info.is_small() {
            manifest.segments.push(info);
            continue;
        }
        let mut segment = Segment::open(index_dir, &info)?;
        for (name, numbers) in kept {
            let chunks = numbers.clone().map(|number| segment.chunk(number)).collect::<Result<_, _>>()?;
            writer.add(index_dir, name.clone(), chunks)?;
        }
    }
    manifest.segments.extend(writer.finish(index_dir)?);
    Ok(manifest)
}

/// Counts an update's steps for its caller.
pub struct ProgressCounter<'a> {
    done: usize,
    total: usize,
    progress: &'a (dyn Fn(RefreshProgress) + Send + Sync),
}

impl ProgressCounter<'_> {
    pub fn add(&mut self, steps: usize) {
        self.total += steps;
    }

    pub fn report(&self, file: &str) {
        (self.progress)(RefreshProgress { done: self.done, total: self.total, file: file.to_owned() });
    }

    pub fn finish(&mut self, file: &str) {
        self.done += 1;
        self.report(file);
    }
}
