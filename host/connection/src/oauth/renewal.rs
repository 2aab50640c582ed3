//! Renews a connection's tokens once, however many runs, processes and servers want new ones.
//!
//! A server that rotates refresh tokens revokes the whole sign-in if it sees one twice. So whoever renews holds a
//! claim in the store, which ends with its process, and puts the new tokens on the disk before anything uses them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tenon_base::{Fault, FaultKind, StoreError, fault, lock, throttled};
use tenon_store::{Fence, Store};
use tokio::time::{sleep, timeout};

use super::back_off::BackOff;
use super::client::{REQUEST_TIMEOUT, RenewalFailure};
use super::discovery::Discovered;
use super::tokens::{OAuthTokens, store_fault};
use super::{Client, LoadedTokens, TokenStore};

const CLAIM_POLL: Duration = Duration::from_millis(25);
const CLAIM_TIMEOUT: Duration = Duration::from_secs(90);
const SAVE_RETRY: Duration = Duration::from_secs(1);
/// A URL that always answers 401 must not make each request spend a token.
const REJECTION_QUIET_SECONDS: i64 = 10;

pub(crate) struct Renewals {
    pub tokens: Arc<TokenStore>,
    /// A lock for each storage key, so that only one caller in this process polls for the claim.
    queues: Mutex<HashMap<String, Arc<RenewalQueue>>>,
    back_off: Arc<BackOff>,
}

/// Holds the last renewal's failure and its time. Callers that were waiting then share it.
type RenewalQueue = tokio::sync::Mutex<Option<(Instant, Fault)>>;

impl Renewals {
    pub fn new(tokens: TokenStore) -> Self {
        Self { tokens: tokens.into(), queues: Mutex::default(), back_off: Arc::default() }
    }

    /// Returns tokens to send now. `rejected` is an access token that a server has just answered with 401.
    pub async fn current(
        &self,
        client: Client,
        rejected: Option<String>,
    ) -> Result<Arc<LoadedTokens>, Fault> {
        let (key, asked) = (client.storage_key()?, Instant::now());
        let stored = self.tokens.load(&key).await?;
        if let Some(stored) = stored.as_ref().filter(|stored| will_do(&stored.tokens, rejected.as_deref())) {
            return Ok(stored.clone());
        }
        let still_valid = stored.filter(|it| rejected.is_none() && !it.tokens.has_expired(crate::now()));
        let (mut failure, tokens) = (self.queue(&key).lock_owned().await, self.tokens.clone());
        let back_off = self.back_off.clone();
        // The task outlives a caller that gives up, since the answer may hold the only valid refresh token.
        let renewal = tokio::spawn(async move {
            if let Some((_, fault)) = failure.as_ref().filter(|(at, _)| *at >= asked) {
                return Err(fault.clone());
            }
            let renewed = renew(&tokens, &back_off, &key, &client, rejected.as_deref()).await;
            *failure = renewed.as_ref().err().map(|fault| (Instant::now(), fault.clone()));
            renewed
        });
        let renewed =
            renewal.await.unwrap_or_else(|_| Err(fault!(Network, "its renewal was stopped"; "try again")));
        renewed.or_else(|fault| still_valid.ok_or(fault))
    }

    /// Stores the tokens of a sign-in.
    pub(crate) async fn replace(&self, client: &Client, tokens: &OAuthTokens) -> Result<(), Fault> {
        let key = client.storage_key()?;
        let _claim = RenewalLock::take(&*self.tokens.store, &key).await?;
        self.tokens.save(&key, Some(tokens)).await
    }

    /// Changes what a sign-in discovered, and keeps its tokens.
    pub(super) async fn amend(
        &self,
        client: &Client,
        change: impl FnOnce(&mut Discovered) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let key = client.storage_key()?;
        let _claim = RenewalLock::take(&*self.tokens.store, &key).await?;
        let Some(mut tokens) = self.tokens.load(&key).await?.map(|it| it.tokens.clone()) else {
            return Ok(());
        };
        tokens.discovered.as_mut().map_or(Ok(()), change)?;
        self.tokens.save(&key, Some(&tokens)).await
    }

    /// Deletes a connection's tokens, except those under the keys in `kept`.
    pub(crate) async fn forget(&self, client: &Client, kept: &[String]) -> Result<(), Fault> {
        let keys = [client.refresh_key()?, client.storage_key()?];
        let _claim = RenewalLock::take(&*self.tokens.store, &keys[0]).await?;
        for key in keys.iter().filter(|key| !kept.contains(key)) {
            self.tokens.save(key, None).await?;
        }
        Ok(())
    }

    /// Waits for the renewals that are under way.
    pub async fn finish(&self) {
        let queues: Vec<_> = lock(&self.queues).values().cloned().collect();
        for queue in queues {
            if timeout(REQUEST_TIMEOUT + SAVE_RETRY, queue.lock()).await.is_err() {
                tracing::warn!("a connection's renewal has not ended, so its new tokens may be lost");
            }
        }
    }

    fn queue(&self, key: &str) -> Arc<RenewalQueue> {
        let mut queues = lock(&self.queues);
        queues.retain(|_, queue| Arc::strong_count(queue) > 1);
        queues.entry(key.to_owned()).or_default().clone()
    }
}

fn will_do(tokens: &OAuthTokens, rejected: Option<&str>) -> bool {
    let now = crate::now();
    let is_quiet =
        tokens.follows_rejection && (0..REJECTION_QUIET_SECONDS).contains(&(now - tokens.obtained_at));
    !tokens.is_due(now) && (rejected != Some(&tokens.access_token) || is_quiet)
}

async fn renew(
    store: &TokenStore,
    back_off: &BackOff,
    key: &str,
    client: &Client,
    rejected: Option<&str>,
) -> Result<Arc<LoadedTokens>, Fault> {
    let refresh_key = client.refresh_key()?;
    let _claim = RenewalLock::take(&*store.store, &refresh_key).await?;
    let stored = store.load(key).await?;
    if let Some(stored) = stored.as_ref().filter(|stored| will_do(&stored.tokens, rejected)) {
        return Ok(stored.clone());
    }
    store.check_key()?;
    let latest = store.load(&refresh_key).await?;
    let old = latest.as_ref().map(|latest| &latest.tokens);
    let request = client.renewal_digest(old)?;
    back_off.check(&request, Instant::now())?;
    let (tokens, failure) = match client.clone().renew(old).await {
        Ok(renewed) => {
            back_off.record(request, None, Instant::now());
            let previous = stored.map(|stored| stored.tokens.access_token.clone());
            (OAuthTokens { previous, follows_rejection: rejected.is_some(), ..renewed }, None)
        }
        Err(RenewalFailure { fault, successor: None }) => {
            back_off.record(request, Some(&fault), Instant::now());
            return Err(fault);
        }
        // The old refresh token is spent, so its successor is saved before the renewal fails.
        Err(RenewalFailure { fault, successor }) => {
            let kept = stored.map_or_else(OAuthTokens::expired, |stored| stored.tokens.clone());
            let tokens = OAuthTokens { refresh_token: successor, ..kept };
            back_off.record(client.renewal_digest(Some(&tokens))?, Some(&fault), Instant::now());
            (tokens, Some(fault))
        }
    };
    let save = || async {
        if refresh_key != key {
            store.save(&refresh_key, Some(&tokens)).await?;
        }
        store.save(key, Some(&tokens)).await
    };
    while let Err(fault) = save().await {
        if fault.kind != FaultKind::Network || tokens.refresh_token.is_none() {
            return Err(fault);
        }
        throttled!(tracing::warn!(connection = client.name, "trying again to keep a refresh token: {fault}"));
        sleep(SAVE_RETRY).await;
    }
    failure.map_or(Ok(()), Err)?;
    store.load(key).await?.ok_or_else(|| fault!(Config, "its tokens have just been forgotten"; "try again"))
}

/// The sole right to change one connection's tokens. It is the store's claim on a run that never begins.
struct RenewalLock<'a> {
    store: &'a dyn Store,
    id: String,
    fence: Fence,
}

impl<'a> RenewalLock<'a> {
    async fn take(store: &'a dyn Store, key: &str) -> Result<Self, Fault> {
        let (id, began) = (format!("connection-{}", &key[..32]), Instant::now());
        loop {
            match store.claim(&id).await {
                Ok(claim) => return Ok(Self { store, id, fence: claim.fence }),
                Err(StoreError::Busy { holder, .. }) if began.elapsed() > CLAIM_TIMEOUT => {
                    return Err(
                        fault!(Network, "{holder} is still renewing its tokens"; "try again, or stop that"),
                    );
                }
                Err(StoreError::Busy { .. }) => sleep(CLAIM_POLL).await,
                Err(error) => return Err(store_fault(error)),
            }
        }
    }
}

impl Drop for RenewalLock<'_> {
    fn drop(&mut self) {
        self.store.release(&self.id, self.fence);
    }
}
