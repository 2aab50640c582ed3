//! A base's documents, for a person who looks after them: listing, previewing, adding and removing.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tenon_base::{Error, Result, refused};

use crate::folder::{self, MAX_FILE_MB};
use crate::index::manifest::IndexManifest;
use crate::{Embedder, KnowledgeBase, extract, refresh};

const MAX_PREVIEW_CHUNKS: usize = 100;
const MAX_NAME_BYTES: usize = 1024;
/// The limit of common file systems.
const MAX_PART_BYTES: usize = 255;

/// A file of a base, with what the index has of it.
#[derive(Clone, Debug, Serialize)]
pub struct DocumentSummary {
    /// The file's path within the folder.
    pub name: String,
    /// The file's size.
    pub bytes: u64,
    /// Whether the next refresh has work to do for it.
    #[serde(rename = "pending")]
    pub is_pending: bool,
    /// The number of its chunks in the index.
    pub chunks: usize,
    /// Why the last refresh left it out.
    pub skipped: Option<String>,
}

/// A document as a search sees it.
#[derive(Clone, Debug, Serialize)]
pub struct DocumentPreview {
    /// The first chunks.
    pub chunks: Vec<PreviewChunk>,
    /// The number of chunks in all.
    pub total: usize,
    /// Why the document has no chunks.
    pub skipped: Option<String>,
}

/// One chunk of a [`DocumentPreview`].
#[derive(Clone, Debug, Serialize)]
pub struct PreviewChunk {
    /// The chunk's text.
    pub text: String,
    /// The page of a PDF, counted from 1.
    pub page: Option<u32>,
}

impl KnowledgeBase {
    /// The size above which a document is skipped.
    pub const MAX_DOCUMENT_BYTES: usize = MAX_FILE_MB << 20;

    /// The files in order of name. The index is only read, so this never asks for an embedding.
    pub async fn documents(&self, embedder: Option<&dyn Embedder>) -> Result<Vec<DocumentSummary>> {
        let embedder_id = embedder.map(Embedder::id);
        self.blocking(move |base| {
            let manifest = IndexManifest::load(&base.index_dir, &base.settings)
                .unwrap_or_else(|_| IndexManifest::empty(&base.settings));
            let lacks_vectors = embedder_id.is_some_and(|id| !manifest.embedded_by.contains(&id));
            let indexed = manifest.segments.iter().flat_map(|segment| &segment.documents);
            let chunks: HashMap<_, _> = indexed.map(|(name, numbers)| (name, numbers.len())).collect();
            let summary = |mut source: folder::SourceFile| {
                let known = manifest.documents.get(&source.name);
                let known = known.filter(|known| refresh::is_unchanged(&mut source, known));
                let chunks = known.and(chunks.get(&source.name)).copied().unwrap_or(0);
                DocumentSummary {
                    bytes: fs::symlink_metadata(base.documents_dir.join(&source.name))
                        .map_or(0, |it| it.len()),
                    is_pending: known.is_none() || (lacks_vectors && chunks > 0),
                    skipped: known.and_then(|known| known.skipped.clone()),
                    chunks,
                    name: source.name,
                }
            };
            Ok(folder::list(&base.documents_dir)?.into_iter().map(summary).collect())
        })
        .await
    }

    /// Reads a document as indexing would.
    pub async fn preview(&self, name: &str) -> Result<DocumentPreview> {
        let name = name.to_owned();
        self.blocking(move |base| {
            let source = folder::list(&base.documents_dir)?.into_iter().find(|source| source.name == name);
            let content = source.ok_or_else(|| missing(&name))?.read();
            let (chunks, skipped) =
                match content.0.and_then(|bytes| extract::chunks(&name, bytes, &base.settings)) {
                    Ok(chunks) => (chunks, None),
                    Err(reason) => (Vec::new(), Some(reason)),
                };
            let (total, shown) = (chunks.len(), chunks.into_iter().take(MAX_PREVIEW_CHUNKS));
            let chunks = shown.map(|chunk| PreviewChunk { text: chunk.text, page: chunk.page }).collect();
            Ok(DocumentPreview { chunks, total, skipped })
        })
        .await
    }

    /// The place of a document, with every link before its own name resolved. It is always within the folder.
    pub fn path_of(&self, name: &str) -> Result<PathBuf> {
        let is_part = |part: &str| (1..=MAX_PART_BYTES).contains(&part.len()) && !part.starts_with('.');
        let has_odd_character = name.contains(|it: char| it == '\\' || tenon_graph::is_control_or_bidi(it));
        if name.len() > MAX_NAME_BYTES || !name.split('/').all(is_part) || has_odd_character {
            return Err(refused!(Invalid,
                "{:?} cannot name a document", tenon_graph::abridged(name, 200);
                "give a name of up to {MAX_PART_BYTES} bytes that does not begin with a dot, and has no backslash or control character"
            ));
        }
        let root =
            self.documents_dir.canonicalize().map_err(|cause| Error::file(&self.documents_dir, cause))?;
        let is_no_folder =
            |inner: &&Path| fs::symlink_metadata(root.join(inner)).is_ok_and(|it| !it.is_dir());
        match Path::new(name).ancestors().skip(1).find(is_no_folder) {
            Some(inner) => {
                Err(refused!(Invalid, "{} is a file or a link", inner.display(); "choose another folder"))
            }
            None if fs::symlink_metadata(root.join(name)).is_ok_and(|it| it.is_dir()) => {
                Err(refused!(Invalid, "{name} is a folder"; "give a document's name"))
            }
            None => Ok(root.join(name)),
        }
    }

    /// Writes a document whole or not at all. A link of that name is replaced itself, and is never followed.
    pub async fn add_document(&self, name: &str, content: Vec<u8>, may_replace: bool) -> Result<()> {
        let (path, name) = (self.path_of(name)?, name.to_owned());
        let write = move |path: &Path| -> io::Result<()> {
            let folder = path.parent().expect("the path is within the base");
            fs::create_dir_all(folder)?;
            // The draft's name begins with a dot, so no refresh sees it.
            let mut draft =
                tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
            draft.write_all(&content)?;
            draft.as_file().sync_all()?;
            if may_replace { draft.persist(path) } else { draft.persist_noclobber(path) }?;
            Ok(())
        };
        tenon_base::blocking(move || {
            write(&path).map_err(|cause| match cause.kind() {
                io::ErrorKind::AlreadyExists => {
                    refused!(Conflict, "there is a document {name} already"; "replace it, or give another name")
                }
                _ => Error::file(&path, cause),
            })
        })
        .await
    }

    /// Deletes a document. The next refresh takes it out of the index.
    pub fn remove_document(&self, name: &str) -> Result<()> {
        let path = self.path_of(name)?;
        fs::remove_file(&path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => missing(name),
            _ => Error::file(&path, cause),
        })
    }
}

fn missing(name: &str) -> Error {
    refused!(Missing, "there is no document {name:.200}")
}
