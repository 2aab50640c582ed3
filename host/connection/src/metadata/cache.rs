//! Keeps each connection's cloud identity until shortly before it expires.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use aws_credential_types::Credentials;
use tenon_access::{Masker, Secrets};
use tenon_base::{Fault, fault, lock};

use super::MetadataService;

/// The services have new credentials five minutes before the old ones expire.
const RENEWAL_MARGIN_SECONDS: i64 = 240;
/// A service that fails, or that has nothing newer, is left alone for this long.
const QUIET_SECONDS: i64 = 10;

#[derive(Clone)]
pub(crate) enum CloudIdentity {
    Aws(Credentials),
    Token(String),
}

/// The identities of connections, by name.
#[derive(Default)]
pub(crate) struct Identities(Mutex<HashMap<String, Arc<IdentitySlot>>>);

struct IdentitySlot {
    source: MetadataService,
    /// This is locked during a request to the service, so that concurrent callers share it.
    state: tokio::sync::Mutex<CachedIdentity>,
    /// Masks the present identity and the one before, which may still be valid.
    masker: Mutex<Masker>,
}

#[derive(Default)]
struct CachedIdentity {
    /// The identity, and when it expires.
    held: Option<(CloudIdentity, i64)>,
    failure: Option<Fault>,
    quiet: std::ops::Range<i64>,
}

impl Identities {
    /// Returns the identity to use now, and its masker. `rejected` is a token that has just been answered with 401.
    pub async fn current(
        &self,
        name: &str,
        source: MetadataService,
        rejected: Option<&str>,
        secrets: &Secrets,
    ) -> Result<(CloudIdentity, Masker), Fault> {
        let slot = self.slot(name, source);
        let mut state = slot.state.lock().await;
        if state.should_ask(rejected, crate::now()) {
            let fetched = Box::pin(slot.source.fetch(secrets)).await;
            if let Ok((new, _)) = &fetched {
                let old = state.held.iter().flat_map(|(old, _)| old.secrets());
                let secrets: Vec<_> = new.secrets().into_iter().chain(old).collect();
                let masker = tokio::task::spawn_blocking(|| Masker::of(secrets)).await;
                *lock(&slot.masker) =
                    masker.map_err(|_| fault!(Config, "its credentials cannot be masked"; "try again"))?;
            }
            state.record(fetched, rejected.is_some(), crate::now());
        }
        let identity = state.usable(crate::now())?;
        Ok((identity, lock(&slot.masker).clone()))
    }

    pub fn masker(&self, name: &str) -> Option<Masker> {
        lock(&self.0).get(name).map(|slot| lock(&slot.masker).clone())
    }

    fn slot(&self, name: &str, source: MetadataService) -> Arc<IdentitySlot> {
        let mut slots = lock(&self.0);
        if let Some(slot) = slots.get(name).filter(|slot| slot.source == source) {
            return slot.clone();
        }
        let slot = Arc::new(IdentitySlot { source, state: Default::default(), masker: Mutex::default() });
        slots.insert(name.to_owned(), slot.clone());
        slot
    }
}

impl CachedIdentity {
    fn should_ask(&self, rejected: Option<&str>, now: i64) -> bool {
        let is_rejected =
            matches!(&self.held, Some((CloudIdentity::Token(token), _)) if rejected == Some(token));
        (is_rejected || self.is_due(now)) && !self.quiet.contains(&now)
    }

    fn is_due(&self, now: i64) -> bool {
        self.held.as_ref().is_none_or(|(_, end)| now >= end - RENEWAL_MARGIN_SECONDS)
    }

    fn record(&mut self, fetched: Result<(CloudIdentity, i64), Fault>, follows_rejection: bool, now: i64) {
        self.failure = fetched.map(|held| self.held = Some(held)).err();
        if follows_rejection || self.is_due(now) {
            self.quiet = now..now + QUIET_SECONDS;
        }
    }

    /// A failed renewal does not matter while the old identity is valid. One that the service has just given is
    /// used whatever this machine's clock says of it.
    fn usable(&self, now: i64) -> Result<CloudIdentity, Fault> {
        let held = self.held.as_ref().filter(|(_, end)| self.failure.is_none() || now < *end);
        let failure = || self.failure.clone().expect("the service has been asked");
        held.map(|(identity, _)| identity.clone()).ok_or_else(failure)
    }
}

impl CloudIdentity {
    fn secrets(&self) -> Vec<String> {
        match self {
            Self::Token(token) => vec![token.clone()],
            Self::Aws(keys) => [keys.access_key_id(), keys.secret_access_key()]
                .into_iter()
                .chain(keys.session_token())
                .map(str::to_owned)
                .collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flaky_service_is_seldom_asked_and_a_valid_identity_outlasts_its_failures() {
        let (mut rng, mut state) = (fastrand::Rng::with_seed(5), CachedIdentity::default());
        let (mut valid_until, mut asked) = (0, Vec::new());
        for now in 0..50_000 {
            if state.should_ask(None, now) {
                let end = now + rng.i64(100..1000);
                let fetched = (rng.u8(..8) == 0).then(|| (CloudIdentity::Token(end.to_string()), end));
                valid_until = if fetched.is_some() { end } else { valid_until };
                state.record(fetched.ok_or_else(|| fault!(Network, "down")), false, now);
                asked.push(now);
            }
            let used = state.usable(now).ok().map(|identity| identity.secrets());
            assert_eq!(used, (now < valid_until).then(|| vec![valid_until.to_string()]));
        }
        assert!(asked.windows(2).filter(|pair| pair[1] - pair[0] < QUIET_SECONDS).count() < 5);
        assert!((500..2000).contains(&asked.len()), "{}", asked.len());
    }
}
