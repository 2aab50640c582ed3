//! The manifest lists an index's documents and segments. Replacing it switches to a new index atomically.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::segment::{self, SegmentInfo};
use super::{IndexError, records};
use crate::folder::FileVersion;
use crate::{ContentHash, KnowledgeSettings, Refreshed, Skipped};

const FILE: &str = "manifest";
/// The version of the readers of documents. A new one has every file read again, and keeps the vectors.
const READERS: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct IndexManifest {
    chunking: (usize, usize),
    pub documents: BTreeMap<String, DocumentInfo>,
    pub segments: Vec<SegmentInfo>,
    /// The ids of the embedders that have a vector for every chunk.
    pub embedded_by: Vec<String>,
    readers: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DocumentInfo {
    pub stamp: Option<FileVersion>,
    pub digest: ContentHash,
    /// Why the file has no chunks.
    pub skipped: Option<String>,
}

impl IndexManifest {
    pub fn empty(settings: &KnowledgeSettings) -> Self {
        Self {
            chunking: (settings.chunk_words, settings.chunk_overlap),
            documents: BTreeMap::new(),
            segments: Vec::new(),
            embedded_by: Vec::new(),
            readers: READERS,
        }
    }

    pub fn load(index_dir: &Path, settings: &KnowledgeSettings) -> Result<Self, IndexError> {
        let manifest: Self = records::RecordReader::open(&index_dir.join(FILE))?.get(0)?;
        if manifest.chunking == Self::empty(settings).chunking && manifest.readers == READERS {
            Ok(manifest)
        } else {
            Err(IndexError::Damaged)
        }
    }

    /// Makes this manifest the current one, and deletes the files that it does not need.
    pub fn publish(&self, index_dir: &Path) -> io::Result<()> {
        let mut writer = records::Writer::default();
        writer.push(self)?;
        writer.save(index_dir, FILE)?;
        for entry in fs::read_dir(index_dir)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_needed = self.segments.iter().any(|info| info.file == name);
            if name.ends_with(".draft") || name.ends_with(segment::SUFFIX) && !is_needed {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    pub fn summary(&self, changed: usize) -> Refreshed {
        let skipped: Vec<Skipped> = (self.documents.iter())
            .filter_map(|(file, document)| {
                Some(Skipped { reason: document.skipped.clone()?, file: file.clone() })
            })
            .collect();
        let chunks = self.segments.iter().map(SegmentInfo::chunks).sum();
        Refreshed { documents: self.documents.len() - skipped.len(), chunks, changed, skipped }
    }
}
