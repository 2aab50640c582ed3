//! A connection's tokens, and where they are kept: in the store, encrypted under the vault's key.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use oauth2::TokenResponse;
use oauth2::basic::BasicTokenResponse;
use serde::{Deserialize, Serialize};
use tenon_access::{Masker, Vault};
use tenon_base::{Fault, StoreError, fault, lock};
use tenon_store::{Durability, KvWrite, Store};

use super::discovery::Discovered;

/// The store's scope for tokens. This is a stored format.
const SCOPE: &str = "connection-tokens";
/// A token is renewed this long before it expires, or after three quarters of a shorter life.
const RENEWAL_MARGIN_SECONDS: i64 = 60;
const MAX_CACHED: usize = 64;

/// The JSON of this type is a stored format. Times are in seconds since the Unix epoch.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OAuthTokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub obtained_at: i64,
    pub expires_at: Option<i64>,
    /// The access token before this one, which may still be valid and so is still masked.
    pub previous: Option<String>,
    /// Whether these tokens were obtained because a server answered 401.
    pub follows_rejection: bool,
    /// Where and as whom the tokens are renewed, if the settings do not say.
    pub discovered: Option<Discovered>,
}

impl OAuthTokens {
    pub(super) fn from_response(response: &BasicTokenResponse, obtained_at: i64) -> Self {
        let lifetime = response.expires_in().filter(|lifetime| !lifetime.is_zero());
        Self {
            access_token: response.access_token().secret().clone(),
            refresh_token: response.refresh_token().map(|token| token.secret().clone()),
            obtained_at,
            expires_at: lifetime.map(|lifetime| obtained_at.saturating_add_unsigned(lifetime.as_secs())),
            previous: None,
            follows_rejection: false,
            discovered: None,
        }
    }

    /// No access token, which counts as one that has expired.
    pub(super) fn expired() -> Self {
        Self { expires_at: Some(0), ..Self::default() }
    }

    pub(super) fn is_due(&self, now: i64) -> bool {
        let margin = |end: i64| RENEWAL_MARGIN_SECONDS.min((end - self.obtained_at) / 4);
        self.expires_at.is_some_and(|end| now >= end - margin(end))
    }

    pub(super) fn has_expired(&self, now: i64) -> bool {
        self.expires_at.is_some_and(|end| now >= end)
    }
}

/// Tokens as they are in the store, with a masker that is costly to make.
pub(crate) struct LoadedTokens {
    pub tokens: OAuthTokens,
    pub masker: Masker,
    sealed: Vec<u8>,
}

pub(crate) struct TokenStore {
    pub(super) store: Arc<dyn Store>,
    vault: Vault,
    loaded: Mutex<HashMap<String, Arc<LoadedTokens>>>,
}

impl TokenStore {
    pub fn new(store: Arc<dyn Store>, vault: Vault) -> Self {
        Self { store, vault, loaded: Mutex::default() }
    }

    /// Always reads the store, so that what another process has obtained or forgotten counts at once.
    pub async fn load(&self, key: &str) -> Result<Option<Arc<LoadedTokens>>, Fault> {
        let Some(sealed) = self.store.kv_get(SCOPE, key).await.map_err(store_fault)? else { return Ok(None) };
        if let Some(loaded) = lock(&self.loaded).get(key).filter(|loaded| loaded.sealed == sealed) {
            return Ok(Some(loaded.clone()));
        }
        let opened = self.vault.decrypt(key, sealed.clone())?;
        let tokens: OAuthTokens =
            opened.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| {
                fault!(Config,
                    "its stored tokens were not written with this vault key";
                    "use the key that wrote them, or drop them with `tenon connect NAME --forget`"
                )
            })?;
        let OAuthTokens { access_token, refresh_token, previous, discovered, .. } = tokens.clone();
        let secrets =
            [Some(access_token), refresh_token, previous, discovered.and_then(|it| it.client.client_secret)];
        let masker = tokio::task::spawn_blocking(|| Masker::of(secrets.into_iter().flatten())).await;
        let masker = masker.map_err(|_| fault!(Config, "its tokens cannot be masked"; "try again"))?;
        let (loaded, mut cache) = (Arc::new(LoadedTokens { tokens, masker, sealed }), lock(&self.loaded));
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(key.to_owned(), loaded.clone());
        Ok(Some(loaded))
    }

    /// Fails unless tokens could be encrypted. This comes before anything is spent to obtain them.
    pub(super) fn check_key(&self) -> Result<(), Fault> {
        self.vault.encrypt("", Vec::new()).map(drop)
    }

    /// Replaces or removes the tokens, and returns once that is on the disk.
    pub(super) async fn save(&self, key: &str, tokens: Option<&OAuthTokens>) -> Result<(), Fault> {
        let json = tokens.map(|tokens| serde_json::to_vec(tokens).expect("keys are text"));
        let sealed = json.map(|json| self.vault.encrypt(key, json)).transpose()?;
        self.store.kv_put(KvWrite::new(SCOPE, key, sealed), Durability::Disk).await.map_err(store_fault)
    }
}

pub(super) fn store_fault(error: StoreError) -> Fault {
    fault!(Network, "the store cannot be used for its tokens: {error}")
}
