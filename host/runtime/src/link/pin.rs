//! The definitions that a run began with, kept as one blob so that later edits cannot reach it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tenon_sandbox::digest;
use tenon_store::Store;

use crate::{Error, Result};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pin {
    /// The file of the workflow that runs first.
    pub main: String,
    /// Texts by path.
    pub files: BTreeMap<String, String>,
    /// Digests by plugin name.
    pub plugins: BTreeMap<String, String>,
    /// The knowledge base that each reference meant. Their documents are not pinned.
    pub knowledge: BTreeMap<String, String>,
    /// The names by which guests could call tools.
    pub granted_tools: Vec<String>,
    /// The plugins' components, by digest. Each is a blob of its own.
    #[serde(skip)]
    pub components: BTreeMap<String, Arc<[u8]>>,
}

impl Pin {
    /// Returns the digests of its blobs, its own first.
    pub async fn save(&self, store: &dyn Store) -> Result<Vec<String>> {
        let own = serde_json::to_vec(self).expect("a pin has only text keys");
        let own_digest = digest(&own);
        let components = self.components.iter().map(|(digest, wasm)| (digest, &wasm[..]));
        let mut digests = Vec::new();
        for (digest, bytes) in [(&own_digest, &own[..])].into_iter().chain(components).collect::<Vec<_>>() {
            if !store.has_blob(digest).await? {
                store.put_blob(bytes.to_vec()).await?;
            }
            digests.push(digest.clone());
        }
        Ok(digests)
    }

    pub async fn load(store: &dyn Store, digest: &str) -> Result<Self> {
        let mut pin: Self = serde_json::from_slice(&blob(store, digest).await?).map_err(|cause| {
            Error::System(format!("the run's definitions cannot be read ({cause}); a newer Tenon may"))
        })?;
        for digest in pin.plugins.values() {
            pin.components.insert(digest.clone(), blob(store, digest).await?.into());
        }
        Ok(pin)
    }
}

async fn blob(store: &dyn Store, digest: &str) -> Result<Vec<u8>> {
    store.blob(digest).await?.ok_or_else(|| lost(digest))
}

fn lost(digest: &str) -> Error {
    Error::System(format!("the store has lost the run's definitions (blob {digest}); restore a backup"))
}
