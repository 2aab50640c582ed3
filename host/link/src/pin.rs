//! The definitions that a run began with, kept as one blob so that later edits cannot reach it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tenon_base::{Error, QualifiedName, Result, digest, message};
use tenon_compile::PhpClass;
use tenon_openapi::Operation;
use tenon_package::{Digest, PackageSource, PluginCache};
use tenon_store::Store;

use crate::Bundled;

/// Operations by the name of their API, and then by id.
pub type PinnedApis = BTreeMap<String, BTreeMap<String, Arc<Operation>>>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pin {
    /// The file of the workflow that runs first.
    pub main: String,
    /// The text of each file, by path.
    pub files: BTreeMap<String, String>,
    /// The digest of the files that each body imports, by the file of the body's definition.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub imports: BTreeMap<String, String>,
    /// What each PHP class said of itself, by the file of its definition.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub classes: BTreeMap<String, PhpClass>,
    /// The operations that the program can call, without the files that describe them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub apis: PinnedApis,
    /// The digest of each plugin, by name.
    pub plugins: BTreeMap<String, String>,
    /// The provenance of each plugin that has any, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub provenance: BTreeMap<String, Provenance>,
    /// The knowledge base that each reference meant. Their documents are not pinned.
    pub knowledge: BTreeMap<QualifiedName, String>,
    /// The names by which guests could call tools.
    pub granted_tools: Vec<QualifiedName>,
    /// The bundle that the whole program came in, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bundle: Option<Bundled>,
    /// The plugins' components, the bodies' imports and a bundle's blobs, by digest. Each is a blob of its own.
    #[serde(skip)]
    pub components: BTreeMap<String, Wasm>,
    /// The paths beyond `files` whose change may alter the operations, or what the bodies import.
    #[serde(skip)]
    pub watched: Vec<PathBuf>,
    /// The pin's own digest, computed once. Only a program's pin is saved, and a program never changes.
    #[serde(skip)]
    pub digest: OnceLock<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub id: Option<String>,
    pub signature: Option<String>,
    /// The descriptions that the plugin's toolchain left out.
    pub docs: Option<String>,
}

/// A component's bytes. Most runs need only its digest, since its code is cached and its blob is stored.
#[derive(Clone)]
pub enum Wasm {
    Bytes(Arc<[u8]>),
    /// A copy in the plugin cache. The name and the source serve to fetch the plugin again if the copy is
    /// damaged.
    Cached(Arc<(PluginCache, String, PackageSource, Digest)>),
    Stored,
}

impl Wasm {
    /// Reads the bytes, which are checked to have this digest.
    pub async fn read(&self, digest: &str, store: &dyn Store) -> Result<Arc<[u8]>> {
        match self {
            Self::Bytes(wasm) => Ok(wasm.clone()),
            Self::Stored => blob(store, digest).await.map(Arc::from),
            Self::Cached(cached) => {
                let (cache, name, source, digest) = &**cached;
                Ok(match cache.get(digest) {
                    Some(copy) => copy.into(),
                    None => cache.load(name, source, digest).await?.into(),
                })
            }
        }
    }
}

impl Pin {
    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| digest(self.to_bytes()))
    }

    fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a pin has only text keys")
    }

    /// Stores the pin and its components. Returns the digests of the blobs, the pin's own first.
    pub async fn save(&self, store: &dyn Store) -> Result<Vec<String>> {
        let own_digest = self.digest().to_owned();
        if !store.has_blob(&own_digest).await? {
            store.put_blob(self.to_bytes()).await?;
        }
        let mut digests = vec![own_digest];
        for (digest, wasm) in &self.components {
            if !store.has_blob(digest).await? {
                store.put_blob(wasm.read(digest, store).await?.to_vec()).await?;
            }
            digests.push(digest.clone());
        }
        Ok(digests)
    }

    pub async fn load(store: &dyn Store, digest: &str) -> Result<Self> {
        let mut pin: Self = serde_json::from_slice(&blob(store, digest).await?).map_err(|cause| {
            Error::System(message!("the run's definitions cannot be read ({cause})"; "a newer Tenon may"))
        })?;
        let bundled = pin.bundle.iter().flat_map(|bundle| bundle.contents.blobs()).map(Digest::hex);
        let digests = pin.plugins.values().chain(pin.imports.values()).map(String::as_str).chain(bundled);
        pin.components = digests.map(|digest| (digest.to_owned(), Wasm::Stored)).collect();
        Ok(pin)
    }
}

async fn blob(store: &dyn Store, digest: &str) -> Result<Vec<u8>> {
    store.blob(digest).await?.ok_or_else(|| lost(digest))
}

fn lost(digest: &str) -> Error {
    Error::System(message!("the store has lost the run's definitions (blob {digest})"; "restore a backup"))
}
