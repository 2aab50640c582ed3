//! A connection's tokens, and where they are kept: in the store, encrypted under the vault's key.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_access::{Masker, Vault};
use tenon_base::{Fault, StoreError, fault, lock};
use tenon_store::{Durability, KvWrite, Store};

use super::discovery::Discovered;

/// The store's scope for tokens. This is a stored format.
const SCOPE: &str = "connection-tokens";
const MAX_TOKEN_BYTES: usize = 16 << 10;
/// A token is renewed this long before it expires, or after three quarters of a shorter life.
const RENEWAL_MARGIN_SECONDS: i64 = 60;
const MAX_CACHED: usize = 64;

/// The JSON of this type is a stored format. Times are in seconds since the Unix epoch.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tokens {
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

impl Tokens {
    pub(super) fn from_response(answer: &Value, obtained_at: i64) -> Result<Self, Fault> {
        let token = |key: &str| answer[key].as_str().filter(|it| (1..=MAX_TOKEN_BYTES).contains(&it.len()));
        let access_token = token("access_token").filter(|it| it.bytes().all(|byte| byte.is_ascii_graphic()));
        let access_token = access_token.ok_or_else(|| {
            fault!(Config, "the server's answer has no `access_token` of up to 16 KB"; "check its `token_url`")
        })?;
        let lifetime = seconds(&answer["expires_in"]).filter(|seconds| *seconds > 0);
        Ok(Self {
            access_token: access_token.to_owned(),
            refresh_token: token("refresh_token").map(str::to_owned),
            obtained_at,
            expires_at: lifetime.map(|seconds| obtained_at + i64::from(seconds)),
            previous: None,
            follows_rejection: false,
            discovered: None,
        })
    }

    pub(super) fn is_due(&self, now: i64) -> bool {
        let margin = |end: i64| RENEWAL_MARGIN_SECONDS.min((end - self.obtained_at) / 4);
        self.expires_at.is_some_and(|end| now >= end - margin(end))
    }

    pub(super) fn has_expired(&self, now: i64) -> bool {
        self.expires_at.is_some_and(|end| now >= end)
    }
}

/// Reads a number of seconds, which some servers send as text.
pub(super) fn seconds(value: &Value) -> Option<u32> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    Some(number as u32)
}

/// Tokens as they are in the store, with a masker that is costly to make.
pub(crate) struct LoadedTokens {
    pub tokens: Tokens,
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
        let tokens: Tokens = opened.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| {
            fault!(Config,
                "its stored tokens were not written with this vault key";
                "use the key that wrote them, or drop them with `tenon connect NAME --forget`"
            )
        })?;
        let Tokens { access_token, refresh_token, previous, discovered, .. } = tokens.clone();
        let secrets =
            [Some(access_token), refresh_token, previous, discovered.and_then(|it| it.client_secret)];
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
    pub(super) async fn save(&self, key: &str, tokens: Option<&Tokens>) -> Result<(), Fault> {
        let json = tokens.map(|tokens| serde_json::to_vec(tokens).expect("keys are text"));
        let sealed = json.map(|json| self.vault.encrypt(key, json)).transpose()?;
        self.store.kv_put(KvWrite::new(SCOPE, key, sealed), Durability::Disk).await.map_err(store_fault)
    }
}

pub(super) fn store_fault(error: StoreError) -> Fault {
    fault!(Network, "the store cannot be used for its tokens: {error}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_of_any_lifetime_is_used_at_first_and_is_due_before_it_expires() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..1000 {
            let lifetime = rng.u32(1..=u32::MAX >> rng.clone().u32(..31));
            let written = if rng.bool() { json!(lifetime) } else { json!(lifetime.to_string()) };
            let tokens =
                Tokens::from_response(&json!({ "access_token": "a", "expires_in": written }), 1000).unwrap();
            let end = 1000 + i64::from(lifetime);
            assert!(!tokens.is_due(1000) && !tokens.is_due(end - 61) && !tokens.has_expired(end - 1));
            assert!(tokens.is_due(end - i64::from(lifetime >= 4)) && tokens.has_expired(end));
        }
    }
}
