//! The files that a body imports, gathered into one archive.
//!
//! A compiler reads only that archive, and a run's pin holds it, so a paused run keeps the code that it
//! began with.

mod project_files;

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tenon_base::{Fault, digest, fault};
use tenon_sandbox::{Sandbox, snapshot_key};

pub use self::project_files::{
    COMPOSER_INSTALLED, COMPOSER_PACKAGES, NPM_PACKAGES, PYTHON_PACKAGES, ProjectFiles, is_in_package,
};
use crate::{BuildPolicy, Language, js, php, python};

/// The most that one body may import.
pub(crate) const MAX_BYTES: usize = 64 << 20;

/// The content of files, by their paths in the project.
pub(crate) type ImportedFiles = BTreeMap<String, Vec<u8>>;

/// The files that a body imports, as a tar archive. The archive is a stored format.
#[derive(Clone, Default)]
pub struct Imports {
    digest: String,
    archive: Arc<[u8]>,
}

/// What an earlier gathering found, which holds while the paths that it looked at are unchanged.
#[derive(Serialize, Deserialize)]
struct Gathered {
    versions: BTreeMap<String, String>,
    digest: String,
}

impl Imports {
    /// Takes an archive that was stored under this digest.
    pub fn stored(digest: String, archive: Arc<[u8]>) -> Self {
        Self { digest, archive }
    }

    /// Whether the body imports no file.
    pub fn is_empty(&self) -> bool {
        self.archive.is_empty()
    }

    /// The archive's digest, which is empty if there are no files.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// The archive.
    pub fn archive(&self) -> &Arc<[u8]> {
        &self.archive
    }

    pub(crate) fn files(&self) -> Result<BTreeMap<String, &[u8]>, Fault> {
        let mut archive = tar::Archive::new(Cursor::new(&self.archive[..]));
        let file = |entry: std::io::Result<tar::Entry<_>>| {
            let entry = entry.ok()?;
            let content =
                self.archive.get(entry.raw_file_position() as usize..)?.get(..entry.size() as usize)?;
            Some((String::from_utf8(entry.path_bytes().into()).ok()?, content))
        };
        let files = archive.entries_with_seek().ok().and_then(|entries| entries.map(file).collect());
        files.ok_or_else(|| fault!(Config, "the imported files are damaged"; "restore a backup"))
    }

    fn pack(files: &ImportedFiles) -> Result<Self, Fault> {
        if files.is_empty() {
            return Ok(Self::default());
        }
        let mut builder = tar::Builder::new(Vec::new());
        for (path, content) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            builder
                .append_data(&mut header, path, &content[..])
                .map_err(|cause| fault!(Compile, "cannot import {path:?}: {cause}"; "rename the file"))?;
        }
        let archive = builder.into_inner().expect("writing to memory does not fail");
        Ok(Self { digest: digest(&archive), archive: archive.into() })
    }
}

impl std::fmt::Debug for Imports {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_tuple("Imports").field(&self.digest).finish()
    }
}

/// Gathers the files that a body imports. `folder` holds the body's file, and is relative to the project.
pub fn imports<'a>(
    language: Language,
    body: &'a str,
    folder: &'a str,
    project: &'a ProjectFiles,
    policy: &'a BuildPolicy,
) -> BoxFuture<'a, Result<Imports, Fault>> {
    Box::pin(async move {
        match language {
            Language::Js | Language::Ts => {
                let requests = js::requests_for_files(language, body, policy).await?;
                if requests.is_empty() {
                    return Ok(Imports::default());
                }
                let wanted: Vec<_> =
                    requests.iter().map(|request| (request.key(), request.is_required)).collect();
                let key = json!([js::SCRIPTS_VERSION, folder, wanted]);
                cached(&key.to_string(), project, js::gather(&requests, folder, project, policy)).await
            }
            Language::Php => php::imports(body, folder, project).await,
            Language::Python => python::imports(body, project).await,
            Language::Rust => Ok(Imports::default()),
        }
    })
}

/// Awaits `gather` only if a path that it looked at last time has changed. `key` must determine what
/// `gather` finds among given files.
pub(crate) async fn cached(
    key: &str,
    project: &ProjectFiles,
    gather: impl Future<Output = Result<ImportedFiles, Fault>>,
) -> Result<Imports, Fault> {
    let (sandbox, key) = (Sandbox::shared()?, digest(format!("imports {} {key}", project.scope())));
    let archive_key = |digest_of_archive: &str| snapshot_key(&digest(format!("archive {digest_of_archive}")));
    if let Some(record) = sandbox.cached_build(&key)
        && let Ok(Gathered { versions, digest }) = serde_json::from_slice(&record)
        && project.are_unchanged(versions)
        && let Some(archive) = sandbox.cached_build(&archive_key(&digest))
    {
        return Ok(Imports::stored(digest, archive.into()));
    }
    let imports = Imports::pack(&gather.await?)?;
    if let Some(versions) = project.reliable_versions() {
        let record = Gathered { versions, digest: imports.digest.clone() };
        sandbox.cache_build(&archive_key(&imports.digest), &imports.archive);
        sandbox.cache_build(&key, &serde_json::to_vec(&record).expect("it has only text keys"));
    }
    Ok(imports)
}
