//! The connections of the project, or of one tenant, as the egress path uses them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tenon_access::{AuthFuture, Authenticator, Credential, Egress, Grant, Masker, Proof, Secrets, Vault};
use tenon_base::{Fault, digest, fault, lock};
use tenon_store::Store;

use crate::jwt::{JwtKey, JwtSettings};
use crate::metadata::{CloudIdentity, Identities, MetadataService};
use crate::oauth::{Client, LoadedTokens, OAuthSettings, Renewals, TokenStore};
use crate::settings::Scheme;
use crate::{Connection, SignInPrompt};

/// Where the settings of connections come from.
pub trait ConnectionSource: Send + Sync {
    /// The connection with this name, as it is set now.
    fn find(&self, name: &str) -> Result<Arc<Connection>, Fault>;

    /// The grant under which a connection may ask this address for tokens.
    fn grant_for(&self, url: &str) -> Result<Grant, Fault>;
}

/// Obtains, keeps and renews the credentials of one owner's connections.
pub struct Connections {
    source: Arc<dyn ConnectionSource>,
    /// The egress of requests for tokens, which knows no connection.
    egress: Arc<Egress>,
    renewals: Renewals,
    /// The latest token of each connection of the type `jwt`.
    jwts: Mutex<HashMap<String, SignedJwt>>,
    identities: Identities,
}

#[derive(Clone)]
struct SignedJwt {
    token: String,
    masker: Masker,
    /// A digest of the key and the settings that made the token.
    made_from: String,
    usable: std::ops::Range<i64>,
}

impl Connections {
    /// Does no I/O. Tokens are kept in `store`, encrypted under the key of `vault`.
    pub fn new(
        source: Arc<dyn ConnectionSource>,
        secrets: Secrets,
        vault: Vault,
        store: Arc<dyn Store>,
    ) -> Self {
        let renewals = Renewals::new(TokenStore::new(store, vault));
        let egress = Egress::new(secrets).into();
        Self { source, egress, renewals, jwts: Mutex::default(), identities: Identities::default() }
    }

    /// Signs a person in if the connection needs one. Any other connection is tried, as a request would try it.
    pub async fn connect(&self, name: &str, prompt: impl FnOnce(SignInPrompt)) -> Result<(), Fault> {
        match &self.source.find(name)?.0 {
            Scheme::Oauth2(settings) if settings.needs_sign_in() => {
                self.client(name, settings).sign_in(&self.renewals, prompt).await.map_err(about(name))
            }
            _ => self.credential(name, None).await.map(drop),
        }
    }

    /// Deletes a connection's stored tokens. The service is not asked to revoke them. A refresh token that
    /// one of `others` shares is kept.
    pub async fn forget(&self, name: &str, others: &[String]) -> Result<(), Fault> {
        let connection = self.source.find(name)?;
        let Scheme::Oauth2(settings) = &connection.0 else { return Ok(()) };
        let refresh_key = |other: &String| match &self.source.find(other).ok()?.0 {
            Scheme::Oauth2(settings) => self.client(other, settings).refresh_key().ok(),
            _ => None,
        };
        let kept: Vec<_> = others.iter().filter_map(refresh_key).collect();
        self.renewals.forget(&self.client(name, settings), &kept).await.map_err(about(name))
    }

    /// Waits until the tokens that are on their way have been stored.
    pub async fn close(&self) {
        self.renewals.finish().await;
    }

    fn secrets(&self) -> &Secrets {
        self.egress.secrets()
    }

    fn client(&self, name: &str, settings: &OAuthSettings) -> Client {
        let (egress, source) = (self.egress.clone(), self.source.clone());
        Client { name: name.to_owned(), settings: settings.clone(), discovered: None, egress, source }
    }

    /// Returns what a request carries, and a masker for any token in that.
    async fn proof(
        &self,
        name: &str,
        scheme: &Scheme,
        rejected: Option<&Credential>,
    ) -> Result<(Proof, Masker), Fault> {
        let bearer =
            |token: &str, masker: &Masker| (Proof::Authorization(format!("Bearer {token}")), masker.clone());
        let rejected = rejected.and_then(|it| it.authorization()?.strip_prefix("Bearer "));
        Ok(match scheme {
            Scheme::Oauth2(settings) => {
                let loaded =
                    self.renewals.current(self.client(name, settings), rejected.map(str::to_owned)).await?;
                bearer(&loaded.tokens.access_token, &loaded.masker)
            }
            Scheme::Jwt(settings) => self.jwt(name, settings).map(|jwt| bearer(&jwt.token, &jwt.masker))?,
            Scheme::Basic(settings) => {
                let encoded = settings.encoded(self.secrets())?;
                (Proof::Authorization(format!("Basic {encoded}")), self.secrets().masker_of([encoded]))
            }
            Scheme::Hmac(it) => (Proof::Signature(Arc::new(it.signer(self.secrets())?)), Masker::default()),
            Scheme::AwsSigv4(it) => {
                let (keys, masker) = match it.source(self.secrets())? {
                    Some(source) => self.identities.current(name, source, None, self.secrets()).await?,
                    None => (CloudIdentity::Aws(it.keys(self.secrets())?), Masker::default()),
                };
                let CloudIdentity::Aws(keys) = keys else { unreachable!("AWS's services give keys") };
                (Proof::Signature(Arc::new(it.signer(keys))), masker)
            }
            Scheme::GcpMetadata(it) => {
                let (token, masker) = self
                    .identities
                    .current(name, MetadataService::of_gcp(it), rejected, self.secrets())
                    .await?;
                let CloudIdentity::Token(token) = token else {
                    unreachable!("Google's service gives tokens")
                };
                bearer(&token, &masker)
            }
        })
    }

    /// A token serves for the first half of its life.
    fn jwt(&self, name: &str, settings: &JwtSettings) -> Result<SignedJwt, Fault> {
        let JwtSettings { key, algorithm, key_id, claims, .. } = settings;
        let (lifetime, now) = (settings.lifetime_seconds(), crate::now());
        let made_from =
            digest(json!([key.render(self.secrets())?, algorithm, key_id, claims, lifetime]).to_string());
        let will_do = |jwt: &&SignedJwt| jwt.made_from == made_from && jwt.usable.contains(&now);
        if let Some(jwt) = lock(&self.jwts).get(name).filter(will_do) {
            return Ok(jwt.clone());
        }
        let key = JwtKey::load(key, *algorithm, self.secrets())?;
        let token = key.token(key_id.as_deref(), claims.clone(), lifetime)?;
        // The rest of a token is useless without its signature.
        let masker = Masker::of(token.rsplit('.').next().map(str::to_owned));
        let jwt = SignedJwt { token, masker, made_from, usable: now..now + i64::from(lifetime / 2) };
        let mut jwts = lock(&self.jwts);
        jwts.retain(|_, jwt| jwt.usable.contains(&now));
        jwts.insert(name.to_owned(), jwt.clone());
        Ok(jwt)
    }

    async fn stored_tokens(&self, name: &str, settings: &OAuthSettings) -> Option<Arc<LoadedTokens>> {
        self.renewals.tokens.load(&self.client(name, settings).storage_key().ok()?).await.ok()?
    }

    fn settings_masker(&self, connection: &Connection) -> Masker {
        let values =
            connection.shared_secrets().into_iter().filter_map(|text| text.render(self.secrets()).ok());
        self.secrets().masker_of(values)
    }
}

impl Authenticator for Connections {
    fn credential<'a>(
        &'a self,
        name: &'a str,
        rejected: Option<&'a Credential>,
    ) -> AuthFuture<'a, Result<Credential, Fault>> {
        Box::pin(async move {
            let connection = self.source.find(name)?;
            let (proof, masker) = self.proof(name, &connection.0, rejected).await.map_err(about(name))?;
            Ok(Credential { proof, masker: masker.and(&self.settings_masker(&connection)) })
        })
    }

    fn masker<'a>(&'a self, name: &'a str) -> AuthFuture<'a, Masker> {
        Box::pin(async move {
            let Ok(connection) = self.source.find(name) else { return Masker::default() };
            let tokens = match &connection.0 {
                Scheme::Oauth2(settings) => {
                    self.stored_tokens(name, settings).await.map(|it| it.masker.clone())
                }
                Scheme::Jwt(_) => lock(&self.jwts).get(name).map(|jwt| jwt.masker.clone()),
                Scheme::AwsSigv4(_) | Scheme::GcpMetadata(_) => self.identities.masker(name),
                Scheme::Basic(_) | Scheme::Hmac(_) => None,
            };
            tokens.unwrap_or_default().and(&self.settings_masker(&connection))
        })
    }

    fn step_up<'a>(&'a self, name: &'a str, scopes: &'a str) -> AuthFuture<'a, Result<String, Fault>> {
        Box::pin(async move {
            match &self.source.find(name)?.0 {
                Scheme::Oauth2(it) => {
                    self.client(name, it).step_up(&self.renewals, scopes).await.map_err(about(name))
                }
                _ => Ok(format!("give the account of `{name}` the permission")),
            }
        })
    }

    fn sign(&self, name: &str, data: &[u8]) -> Result<Vec<u8>, Fault> {
        let signature = match &self.source.find(name)?.0 {
            Scheme::Hmac(settings) => settings.signer(self.secrets()).map(|signer| signer.sign_data(data)),
            Scheme::Jwt(it) => {
                JwtKey::load(&it.key, it.algorithm, self.secrets()).and_then(|key| key.sign(data))
            }
            _ => Err(fault!(Config, "it has no key that signs data"; "use one of the type `hmac` or `jwt`")),
        };
        signature.map_err(about(name))
    }
}

fn about(name: &str) -> impl Fn(Fault) -> Fault {
    move |fault| {
        Fault::new(fault.kind, fault.message.context(format_args!("cannot use the connection `{name}`")))
    }
}
