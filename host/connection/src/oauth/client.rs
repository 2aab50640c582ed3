//! Requests to an authorization server (RFC 6749 and RFC 7523).

use std::sync::Arc;
use std::time::Duration;

use oauth2::basic::{BasicClient, BasicTokenResponse};
use oauth2::{AuthType, ClientId, ClientSecret, EndpointNotSet, EndpointSet, RefreshToken, Scope, TokenUrl};
use serde_json::json;
use tenon_access::{Egress, HttpRequest, HttpResponse, SecretText};
use tenon_base::{Fault, FaultKind, Owner, digest, fault};
use tenon_graph::abridged;
use url::{Position, Url};

use super::discovery::Discovered;
use super::settings::{ClientAuth, GrantType};
use super::tokens::OAuthTokens;
use super::transport::Transport;
use super::{OAuthSettings, reach};
use crate::jwt::{DEFAULT_LIFETIME_SECONDS, JwtClaims, JwtKey};
use crate::{ConnectionSource, random_text};

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_RESPONSE_BYTES: usize = 256 << 10;
const MAX_QUOTED_CHARS: usize = 300;

/// The `oauth2` crate's client, of whose endpoints only the one for tokens is set.
type TokenClient = BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

#[derive(Clone)]
pub(crate) struct Client {
    pub name: String,
    pub settings: OAuthSettings,
    pub discovered: Option<Discovered>,
    pub egress: Arc<Egress>,
    pub source: Arc<dyn ConnectionSource>,
}

/// Why a renewal gave no access token.
pub(super) struct RenewalFailure {
    pub fault: Fault,
    /// The refresh token with which the server has nevertheless replaced the one that was sent.
    pub successor: Option<String>,
}

impl From<Fault> for RenewalFailure {
    fn from(fault: Fault) -> Self {
        Self { fault, successor: None }
    }
}

impl Client {
    /// The key of this connection's tokens in the store, which is a stored format. It covers what the tokens were
    /// issued for, so edited settings never send them to another server, and undoing the edit finds them again.
    pub fn storage_key(&self) -> Result<String, Fault> {
        let OAuthSettings { grant, scopes, params, .. } = &self.settings;
        let key = self.refresh_key()?;
        Ok(if *grant == GrantType::RefreshToken {
            digest(json!([key, scopes, params]).to_string())
        } else {
            key
        })
    }

    /// The key of the tokens that hold the latest refresh token. Connections that were given the same refresh token
    /// share its successors, while each has access tokens for its own scopes under [`Self::storage_key`].
    pub fn refresh_key(&self) -> Result<String, Fault> {
        let OAuthSettings { grant, client_id, refresh_token, key, scopes, params, claims, issuer, .. } =
            &self.settings;
        let subject = match grant {
            // Neither a new name nor new scopes may cause the first refresh token to be sent again.
            GrantType::RefreshToken => json!(self.render(refresh_token)?),
            GrantType::JwtBearer => json!([self.name, scopes, params, claims, self.render(key)?]),
            _ => json!([self.name, scopes, params, issuer]),
        };
        Ok(digest(
            json!([grant, self.settings.authority().url.as_str(), self.render(client_id)?, subject])
                .to_string(),
        ))
    }

    /// A digest of what [`Self::renew`] would send in place of `old`.
    pub(super) fn renewal_digest(&self, old: Option<&OAuthTokens>) -> Result<String, Fault> {
        let OAuthSettings { client_secret, client_auth, key, algorithm, key_id, claims, .. } = &self.settings;
        let credentials =
            json!([self.render(client_secret)?, client_auth, self.render(key)?, algorithm, key_id, claims]);
        let old = old.map(|old| (&old.access_token, &old.refresh_token));
        Ok(digest(json!([self.name, self.storage_key()?, credentials, old]).to_string()))
    }

    /// Obtains tokens without a person, in place of `old`.
    pub(super) async fn renew(mut self, old: Option<&OAuthTokens>) -> Result<OAuthTokens, RenewalFailure> {
        if !matches!(self.settings.grant, GrantType::ClientCredentials | GrantType::JwtBearer) {
            self.discovered = old.and_then(|old| old.discovered.clone());
            return self.refresh(old).await;
        }
        if self.settings.discover.is_some() {
            self.discovered = Some(Box::pin(self.discover(None, None)).await?);
        }
        // The transport turns this into the grant `jwt_bearer` where that is set.
        let (protocol, transport, asked_at) = (self.protocol()?, Transport::new(&self), crate::now());
        let request = protocol.exchange_client_credentials().add_scopes(self.scopes());
        Ok(self.tokens(&transport, request.request_async(&transport).await, asked_at)?)
    }

    async fn refresh(&self, old: Option<&OAuthTokens>) -> Result<OAuthTokens, RenewalFailure> {
        let token = match old.and_then(|old| old.refresh_token.clone()) {
            None => self.render(&self.settings.refresh_token)?,
            stored => stored,
        };
        let token = RefreshToken::new(token.ok_or_else(|| match old {
            Some(_) => fault!(Config,
                "its token is no longer valid, and the server gave no refresh token";
                "ask for one, often with the scope `offline_access`, and run `tenon connect {}`", self.name
            ),
            None => fault!(Config, "nobody has signed in"; "run `tenon connect {}`", self.name),
        })?);
        let scopes = if self.settings.needs_sign_in() { Vec::new() } else { self.scopes() };
        let (protocol, transport, asked_at) = (self.protocol()?, Transport::new(self), crate::now());
        let result =
            protocol.exchange_refresh_token(&token).add_scopes(scopes).request_async(&transport).await;
        let tokens = self
            .tokens(&transport, result, asked_at)
            .map_err(|fault| RenewalFailure { fault, successor: transport.take_refresh_token() })?;
        // A server that does not rotate refresh tokens sends none.
        Ok(OAuthTokens { refresh_token: tokens.refresh_token.or(Some(token.secret().clone())), ..tokens })
    }

    pub(super) fn protocol(&self) -> Result<TokenClient, Fault> {
        let (found, (id, secret)) = (self.discovered.as_ref(), self.identity()?);
        let token_url = found.map_or(self.settings.authority(), |found| &found.token_url).url.clone();
        let auth_type = match self.settings.client_auth.or(found.map(|found| found.client.client_auth)) {
            Some(ClientAuth::Post) => AuthType::RequestBody,
            _ => AuthType::BasicAuth,
        };
        let mut protocol = BasicClient::new(ClientId::new(id.unwrap_or_default())).set_auth_type(auth_type);
        if let Some(secret) = secret {
            protocol = protocol.set_client_secret(ClientSecret::new(secret));
        }
        Ok(protocol.set_token_uri(TokenUrl::from_url(token_url)))
    }

    /// The tokens that an exchange gave, or why it gave none.
    pub(super) fn tokens(
        &self,
        transport: &Transport,
        result: Result<BasicTokenResponse, impl std::error::Error>,
        asked_at: i64,
    ) -> Result<OAuthTokens, Fault> {
        let response = transport.explained(result, "`access_token` of up to 16 KB", "token_url")?;
        Ok(OAuthTokens {
            discovered: self.discovered.clone(),
            ..OAuthTokens::from_response(&response, asked_at)
        })
    }

    pub(super) fn scopes(&self) -> Vec<Scope> {
        let scopes = self.discovered.as_ref().map_or(&self.settings.scopes, |found| &found.scopes);
        scopes.iter().cloned().map(Scope::new).collect()
    }

    /// The parameter that names the MCP server that the tokens are for (RFC 8707).
    pub(super) fn resource(&self) -> Option<(&'static str, String)> {
        Some(("resource", self.discovered.as_ref()?.resource.clone()))
    }

    /// The client's id and secret.
    pub(super) fn identity(&self) -> Result<(Option<String>, Option<String>), Fault> {
        let secret = self.render(&self.settings.client_secret)?;
        Ok(match &self.discovered {
            Some(Discovered { client, .. }) => {
                (Some(client.client_id.clone()), secret.or(client.client_secret.clone()))
            }
            None => (self.render(&self.settings.client_id)?, secret),
        })
    }

    /// Sends a request to `url`, and follows no redirect.
    pub(super) async fn send(&self, url: &Url, request: HttpRequest) -> Result<HttpResponse, Fault> {
        let (place, who) = (&url[..Position::AfterPath], Owner::Project.qualify(&self.name));
        let is_discovered = self.settings.discover.is_some();
        let grant =
            if is_discovered { reach::grant(&self.settings) } else { self.source.grant_for(place)? };
        let request = HttpRequest { url: url.to_string(), returns_redirects: true, ..request };
        let sending = self.egress.send(&who, &grant, request, MAX_RESPONSE_BYTES);
        let response = tokio::time::timeout(REQUEST_TIMEOUT, sending).await.map_err(|_| {
            fault!(Network, "{place} did not answer within {} s", REQUEST_TIMEOUT.as_secs(); "try again later")
        })?;
        response.map_err(|error| match error.fault.kind {
            FaultKind::Denied if is_discovered => reach::out_of_reach(place),
            _ => error.fault,
        })
    }

    pub(super) fn render(&self, text: &Option<SecretText>) -> Result<Option<String>, Fault> {
        text.as_ref().map(|text| text.render(self.egress.secrets())).transpose()
    }

    /// A JWT for the token endpoint. The operator's `claims` replace those in `usual`.
    pub(super) fn assertion(
        &self,
        usual: impl IntoIterator<Item = (&'static str, String)>,
    ) -> Result<String, Fault> {
        let OAuthSettings { key, algorithm, key_id, claims, .. } = &self.settings;
        let key = key.as_ref().expect("the settings were checked");
        let audience =
            self.discovered.as_ref().map_or(&self.settings.authority().written, |found| &found.issuer);
        let usual = usual.into_iter().chain([("aud", audience.clone()), ("jti", random_text()?)]);
        let claims: JwtClaims =
            usual.map(|(name, value)| (name.into(), value.into())).chain(claims.clone()).collect();
        let key = JwtKey::load(key, *algorithm, self.egress.secrets())?;
        key.token(key_id.as_deref(), claims, DEFAULT_LIFETIME_SECONDS)
    }
}

/// A server's text, made short and safe for a terminal.
pub(super) fn quoted(text: &str) -> String {
    let plain = text.replace(|character: char| !character.is_ascii_graphic(), " ");
    abridged(plain.trim(), MAX_QUOTED_CHARS).into_owned()
}
