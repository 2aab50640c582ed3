//! Requests to an authorization server (RFC 6749 and RFC 7523).

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenon_access::{Egress, HttpRequest, HttpResponse, Masker, SecretText};
use tenon_base::{Fault, FaultKind, Owner, QualifiedName, digest, fault, message};
use tenon_graph::abridged;
use url::{Position, Url, form_urlencoded};

use super::OAuthSettings;
use super::discovery::{Discovered, grant_around, out_of_reach};
use super::settings::{Address, ClientAuth, GrantType};
use super::tokens::Tokens;
use crate::jwt::{Claims, DEFAULT_LIFETIME_SECONDS, SigningKey};
use crate::{ConnectionSource, random_text};

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_RESPONSE_BYTES: usize = 256 << 10;
const MAX_QUOTED_CHARS: usize = 300;
/// The parameters that an error's text must not repeat.
const SECRET_PARAMETERS: [&str; 6] =
    ["assertion", "client_assertion", "code", "code_verifier", "device_code", "refresh_token"];

pub(super) type Form = Vec<(&'static str, String)>;

#[derive(Clone)]
pub(crate) struct Client {
    pub name: String,
    pub settings: OAuthSettings,
    pub discovered: Option<Discovered>,
    pub egress: Arc<Egress>,
    pub source: Arc<dyn ConnectionSource>,
}

/// Why the server gave nothing. `code` is OAuth's `error`, or is empty.
pub(super) struct Refusal {
    pub code: String,
    pub fault: Fault,
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self { code: String::new(), fault }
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
        let OAuthSettings { grant, client_id, refresh_token, key, scopes, params, claims, .. } =
            &self.settings;
        let subject = match grant {
            // Neither a new name nor new scopes may cause the first refresh token to be sent again.
            GrantType::RefreshToken => json!(self.render(refresh_token)?),
            GrantType::JwtBearer => json!([self.name, scopes, params, claims, self.render(key)?]),
            _ => json!([self.name, scopes, params]),
        };
        Ok(digest(
            json!([grant, self.settings.authority().url.as_str(), self.render(client_id)?, subject])
                .to_string(),
        ))
    }

    /// Obtains tokens without a person, in place of `old`.
    pub(super) async fn renew(&self, old: Option<&Tokens>) -> Result<Tokens, Fault> {
        let settings = &self.settings;
        let refresh_token = match old.and_then(|old| old.refresh_token.clone()) {
            None => self.render(&settings.refresh_token)?,
            stored => stored,
        };
        let mut form = match (settings.grant, &refresh_token) {
            (GrantType::ClientCredentials, _) => vec![("grant_type", "client_credentials".into())],
            (GrantType::JwtBearer, _) => vec![
                ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer".into()),
                ("assertion", self.assertion(self.scope().map(|scope| ("scope", scope)))?),
            ],
            (_, Some(token)) => {
                vec![("grant_type", "refresh_token".into()), ("refresh_token", token.clone())]
            }
            (_, None) if old.is_some() => {
                return Err(fault!(Config,
                    "its token is no longer valid, and the server gave no refresh token";
                    "ask for one, often with the scope `offline_access`, and run `tenon connect {}`", self.name
                ));
            }
            (_, None) => {
                return Err(fault!(Config, "nobody has signed in"; "run `tenon connect {}`", self.name));
            }
        };
        if !settings.needs_sign_in() {
            form.extend(self.scope().map(|scope| ("scope", scope)));
        }
        let mut tokens = self.request_tokens(form).await.map_err(|refusal| refusal.fault)?;
        // A server that does not rotate refresh tokens sends none.
        tokens.refresh_token = tokens.refresh_token.or(refresh_token);
        Ok(tokens)
    }

    pub(super) async fn request_tokens(&self, form: Form) -> Result<Tokens, Refusal> {
        let asked_at = crate::now();
        let address = self.discovered.as_ref().map_or(self.settings.authority(), |found| &found.token_url);
        let tokens = Tokens::from_response(&self.post(address, form).await?, asked_at)?;
        Ok(Tokens { discovered: self.discovered.clone(), ..tokens })
    }

    pub(super) fn scope(&self) -> Option<String> {
        let scopes = self.discovered.as_ref().map_or(&self.settings.scopes, |found| &found.scopes);
        Some(scopes.join(" ")).filter(|scope| !scope.is_empty())
    }

    /// The parameter that names the MCP server that the tokens are for (RFC 8707).
    pub(super) fn resource(&self) -> Option<(&'static str, String)> {
        Some(("resource", self.discovered.as_ref()?.resource.clone()))
    }

    /// The client's id and secret.
    pub(super) fn identity(&self) -> Result<(Option<String>, Option<String>), Fault> {
        Ok(match &self.discovered {
            Some(found) => (Some(found.client_id.clone()), found.client_secret.clone()),
            None => (self.render(&self.settings.client_id)?, self.render(&self.settings.client_secret)?),
        })
    }

    pub(super) fn sender(&self) -> QualifiedName {
        Owner::Project.qualify(&self.name)
    }

    /// Sends a request to `url`, and follows no redirect.
    pub(super) async fn send(&self, url: &Url, request: HttpRequest) -> Result<HttpResponse, Fault> {
        let (place, who, discover) = (&url[..Position::AfterPath], self.sender(), &self.settings.discover);
        let grant =
            discover.as_ref().map_or_else(|| self.source.grant_for(place), |it| Ok(grant_around(it)))?;
        let request = HttpRequest { url: url.to_string(), returns_redirects: true, ..request };
        let sending = self.egress.send(&who, &grant, request, MAX_RESPONSE_BYTES);
        let response = tokio::time::timeout(REQUEST_TIMEOUT, sending).await.map_err(|_| {
            fault!(Network, "{place} did not answer within {} s", REQUEST_TIMEOUT.as_secs(); "try again later")
        })?;
        response.map_err(|error| match error.fault.kind {
            FaultKind::Denied if discover.is_some() => out_of_reach(place),
            _ => error.fault,
        })
    }

    pub(super) fn render(&self, text: &Option<SecretText>) -> Result<Option<String>, Fault> {
        text.as_ref().map(|text| text.render(self.egress.secrets())).transpose()
    }

    /// Sends a form with the client's credentials, and returns the JSON of a successful answer.
    pub(super) async fn post(&self, address: &Address, mut form: Form) -> Result<Value, Refusal> {
        let mut headers = vec![
            ("content-type".to_owned(), "application/x-www-form-urlencoded".to_owned()),
            ("accept".to_owned(), "application/json".to_owned()),
        ];
        form.extend(self.resource());
        headers.extend(self.authenticate(&mut form)?.map(|value| ("authorization".to_owned(), value)));
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&form)
            .extend_pairs(&self.settings.params)
            .finish();
        let request = HttpRequest {
            method: "POST".to_owned(),
            headers,
            body: body.into_bytes(),
            ..HttpRequest::default()
        };
        let response = self.send(&address.url, request).await?;
        let answer: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        // GitHub and Slack report errors with the status 200.
        if (200..300).contains(&response.status) && !answer["error"].is_string() {
            return Ok(answer);
        }
        Err(self.refusal(&address.url[..Position::AfterPath], response.status, &answer, form))
    }

    /// Adds the client's credentials to a form, or returns them as the value of `Authorization`.
    fn authenticate(&self, form: &mut Form) -> Result<Option<String>, Fault> {
        let settings = &self.settings;
        let (Some(id), secret) = self.identity()? else { return Ok(None) };
        match secret {
            Some(secret) if settings.client_auth == Some(ClientAuth::Post) => {
                form.push(("client_secret", secret))
            }
            Some(secret) => {
                let pair =
                    [id, secret].map(|it| form_urlencoded::byte_serialize(it.as_bytes()).collect::<String>());
                return Ok(Some(format!("Basic {}", BASE64_STANDARD.encode(pair.join(":")))));
            }
            None if settings.key.is_some() && settings.grant != GrantType::JwtBearer => form.extend([
                ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".into()),
                ("client_assertion", self.assertion([("iss", id.clone()), ("sub", id.clone())])?),
            ]),
            None => {}
        }
        form.push(("client_id", id));
        Ok(None)
    }

    /// A JWT for the token endpoint. The operator's `claims` replace those in `usual`.
    fn assertion(&self, usual: impl IntoIterator<Item = (&'static str, String)>) -> Result<String, Fault> {
        let OAuthSettings { key, algorithm, key_id, claims, .. } = &self.settings;
        let key = key.as_ref().expect("the settings were checked");
        let usual = usual
            .into_iter()
            .chain([("aud", self.settings.authority().written.clone()), ("jti", random_text()?)]);
        let claims: Claims =
            usual.map(|(name, value)| (name.into(), value.into())).chain(claims.clone()).collect();
        let key = SigningKey::load(key, *algorithm, self.egress.secrets())?;
        key.token(key_id.as_deref(), claims, DEFAULT_LIFETIME_SECONDS)
    }

    fn refusal(&self, place: &str, status: u16, answer: &Value, form: Form) -> Refusal {
        let [code, description] =
            ["error", "error_description"].map(|key| answer[key].as_str().unwrap_or_default());
        let sent =
            form.into_iter().filter(|(name, _)| SECRET_PARAMETERS.contains(name)).map(|(_, value)| value);
        let masker = Masker::of(sent.chain(self.identity().ok().and_then(|(_, secret)| secret)));
        let said = quoted(&masker.text(format!("{status} {code} {description}")));
        let is_passing = status == 429 || status >= 500;
        let remedy = match (code, self.settings.grant) {
            _ if is_passing => "try again later".to_owned(),
            ("invalid_client", _) => {
                "check its `client_id` and its credential, or try `client_auth = \"post\"`".into()
            }
            ("invalid_grant", GrantType::RefreshToken) => "give it a new `refresh_token`".into(),
            ("invalid_grant" | "expired_token" | "access_denied", _) if self.settings.needs_sign_in() => {
                format!("sign in again with `tenon connect {}`", self.name)
            }
            _ => "check its settings against the service's".into(),
        };
        let kind = if is_passing { FaultKind::Network } else { FaultKind::Config };
        Refusal {
            code: code.to_owned(),
            fault: Fault::new(kind, message!("{place} answered {said}"; "{remedy}")),
        }
    }
}

/// A server's text, made short and safe for a terminal.
pub(super) fn quoted(text: &str) -> String {
    let plain = text.replace(|character: char| !character.is_ascii_graphic(), " ");
    abridged(plain.trim(), MAX_QUOTED_CHARS).into_owned()
}
