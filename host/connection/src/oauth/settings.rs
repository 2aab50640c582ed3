//! The keys of a connection of the type `oauth2`.

use std::collections::BTreeMap;

use jsonwebtoken::Algorithm;
use serde::{Deserialize, Serialize};
use tenon_access::{SecretText, is_on_loopback};
use url::Url;

use crate::jwt::{JwtClaims, check_claims, check_plain, default_algorithm};

/// The parameters that Tenon sets.
pub(super) const RESERVED_PARAMETERS: [&str; 15] = [
    "assertion",
    "client_assertion",
    "client_assertion_type",
    "client_id",
    "client_secret",
    "code",
    "code_challenge",
    "code_challenge_method",
    "code_verifier",
    "grant_type",
    "redirect_uri",
    "refresh_token",
    "response_type",
    "scope",
    "state",
];

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OAuthSettings {
    pub grant: GrantType,
    pub token_url: Option<Address>,
    /// An MCP server, which names the other addresses.
    pub discover: Option<Address>,
    /// The only authorization server that discovery may lead to.
    pub issuer: Option<Address>,
    pub client_id: Option<SecretText>,
    /// A document that describes the client. Its address is the client's id at servers that take such ids.
    pub client_metadata_url: Option<Address>,
    pub client_secret: Option<SecretText>,
    pub client_auth: Option<ClientAuth>,
    #[serde(default)]
    pub scopes: Vec<String>,
    /// Further parameters of each request to `token_url` or `device_url`.
    #[serde(default)]
    pub params: BTreeMap<String, String>,
    pub authorization_url: Option<Address>,
    pub redirect_url: Option<Address>,
    pub device_url: Option<Address>,
    /// The first refresh token. Those that replace it are kept in the store.
    pub refresh_token: Option<SecretText>,
    /// The key of the assertion for `jwt_bearer`, and for other grants the key that authenticates the client.
    pub key: Option<SecretText>,
    #[serde(default = "default_algorithm")]
    pub algorithm: Algorithm,
    pub key_id: Option<String>,
    #[serde(default)]
    pub claims: JwtClaims,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GrantType {
    ClientCredentials,
    AuthorizationCode,
    RefreshToken,
    DeviceCode,
    JwtBearer,
}

/// Where the client's secret goes.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ClientAuth {
    Basic,
    Post,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Address {
    pub url: Url,
    /// Servers compare a redirect's URL and an audience letter by letter.
    pub written: String,
}

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
        };
        let url = Url::parse(&written).ok().filter(|url| is_plain(url) && !written.contains(['{', '*', '#']));
        let url = url.ok_or(
            "an address here is not a plain URL; write it as in https://login.example.com/token, with no \
             variable or password",
        )?;
        Ok(Self { url, written })
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.written
    }
}

impl OAuthSettings {
    /// The address that the operator trusts with the tokens.
    pub fn authority(&self) -> &Address {
        self.token_url.as_ref().or(self.discover.as_ref()).expect("the settings were checked")
    }

    pub fn needs_sign_in(&self) -> bool {
        matches!(self.grant, GrantType::AuthorizationCode | GrantType::DeviceCode)
    }

    pub fn check(&self) -> Result<(), String> {
        let grant = serde_json::json!(self.grant);
        let [is_browser, is_device, is_seeded, is_assertion] = [
            GrantType::AuthorizationCode,
            GrantType::DeviceCode,
            GrantType::RefreshToken,
            GrantType::JwtBearer,
        ]
        .map(|kind| self.grant == kind);
        let is_given = self.discover.is_none();
        let has_secret = self.client_secret.is_some() || self.key.is_some();
        self.check_discovery(has_secret)?;
        for (key, is_set, is_required, is_allowed) in [
            ("discover", !is_given, false, is_browser || self.grant == GrantType::ClientCredentials),
            ("client_metadata_url", self.client_metadata_url.is_some(), false, is_browser),
            ("token_url", self.token_url.is_some(), is_given, true),
            (
                "client_id",
                self.client_id.is_some(),
                if is_given { !is_assertion || self.client_secret.is_some() } else { has_secret },
                true,
            ),
            ("authorization_url", self.authorization_url.is_some(), is_given && is_browser, is_browser),
            ("redirect_url", self.redirect_url.is_some(), false, is_browser),
            ("device_url", self.device_url.is_some(), is_device, is_device),
            ("refresh_token", self.refresh_token.is_some(), is_seeded, is_seeded),
            (
                "key",
                self.key.is_some(),
                is_assertion || self.key_id.is_some() || !self.claims.is_empty(),
                true,
            ),
        ] {
            if is_required && !is_set {
                return Err(format!("this connection with the grant {grant} has no `{key}`; add it"));
            } else if is_set && !is_allowed {
                return Err(format!("the grant {grant} takes no `{key}`; remove it, or change `grant`"));
            }
        }
        match (self.client_secret.is_some(), self.key.is_some()) {
            (false, false) if self.grant == GrantType::ClientCredentials => {
                return Err(format!("the grant {grant} has no credential; add `client_secret` or `key`"));
            }
            (true, true) if !is_assertion => {
                return Err("this connection has both `client_secret` and `key`; keep one".into());
            }
            _ => {}
        }
        if let Some(Address { url, .. }) = &self.redirect_url
            && (url.scheme() != "http" || !is_on_loopback(url))
        {
            return Err(
                "`redirect_url` is not on this machine; write one such as http://127.0.0.1:8765/callback"
                    .into(),
            );
        }
        let in_link = self.authorization_url.iter().flat_map(|address| address.url.query_pairs());
        let mut names = self.params.keys().cloned().chain(in_link.map(|(name, _)| name.into_owned()));
        if let Some(name) = names.find(|name| RESERVED_PARAMETERS.contains(&name.as_str())) {
            return Err(format!("Tenon sets the parameter `{name}` itself; leave it out"));
        }
        self.params.values().try_for_each(|value| check_plain("params", value))?;
        check_claims(&self.claims)
    }

    fn check_discovery(&self, has_secret: bool) -> Result<(), &'static str> {
        let is_document = |it: &Address| it.url.scheme() == "https" && it.url.path() != "/";
        Err(match self.discover {
            None if self.issuer.is_some() || self.client_metadata_url.is_some() => {
                "`issuer` and `client_metadata_url` are only for `discover`; remove them, or add it"
            }
            Some(_) if self.token_url.is_some() || self.authorization_url.is_some() => {
                "`discover` takes no other address for tokens or signing in; remove those, or it"
            }
            Some(_) if (has_secret || self.client_id.is_some()) && self.issuer.is_none() => {
                "the server at `discover` could choose where this client's credentials and codes go; set \
                 `issuer` to the authorization server at which the client is registered"
            }
            Some(_) if !self.client_metadata_url.iter().all(is_document) => {
                "`client_metadata_url` needs HTTPS and a path; write one such as https://example.com/tenon.json"
            }
            _ => return Ok(()),
        })
    }
}
