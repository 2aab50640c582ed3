//! Sends requests to one repository, and logs in with the user's Docker credentials when challenged.

use docker_credential::{CredentialRetrievalError, DockerCredential};
use reqwest::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;

use tenon_base::message;

use super::OciReference;
use crate::http::{self, HttpClient};
use crate::{Error, Result, refuse};

const MAX_ANSWER_BYTES: u64 = 64 << 10;

pub(super) struct Session<'a> {
    reference: &'a OciReference,
    actions: &'static str,
    http: HttpClient,
    login: Option<Login>,
}

enum Login {
    Basic(String, String),
    Bearer(String),
}

impl<'a> Session<'a> {
    pub fn new(reference: &'a OciReference, actions: &'static str) -> Result<Self> {
        Ok(Self { reference, actions, http: HttpClient::new(&reference.url(""))?, login: None })
    }

    /// Sends a request, and fails unless it succeeds. `fill` is called again for a retry after logging in.
    pub async fn send(
        &mut self,
        method: Method,
        url: &Url,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let mut response = self.http.send(fill(self.request(method.clone(), url)?)).await?;
        // Only the registry itself may ask for the login, and not a server that it redirects to.
        if response.status() == StatusCode::UNAUTHORIZED && self.is_registry(response.url()) {
            let challenge = response.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
            self.login = self.log_in(challenge.unwrap_or_default()).await?;
            response = self.http.send(fill(self.request(method, url)?)).await?;
        }
        self.successful(response).await
    }

    fn is_registry(&self, url: &Url) -> bool {
        url.origin() == self.reference.url("").origin()
    }

    fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        let request = self.http.request(method, url)?;
        Ok(match self.login.as_ref().filter(|_| self.is_registry(url)) {
            Some(Login::Basic(user, password)) => request.basic_auth(user, Some(password)),
            Some(Login::Bearer(token)) => request.bearer_auth(token),
            None => request,
        })
    }

    async fn log_in(&self, challenge: &str) -> Result<Option<Login>> {
        let credential = self.credential()?;
        let is_bearer = challenge.get(..7).is_some_and(|scheme| scheme.eq_ignore_ascii_case("bearer "));
        let realm =
            parameter(challenge, "realm").filter(|_| is_bearer).and_then(|realm| Url::parse(realm).ok());
        let Some(mut realm) = realm else {
            let Some(DockerCredential::UsernamePassword(user, password)) = credential else {
                return Ok(None);
            };
            return Ok(Some(Login::Basic(user, password)));
        };
        let mut token_url = realm.clone();
        (token_url.query_pairs_mut())
            .append_pair("scope", &format!("repository:{}:{}", self.reference.repository(), self.actions))
            .extend_pairs(parameter(challenge, "service").map(|service| ("service", service)));
        let request = match credential {
            None => self.http.request(Method::GET, &token_url)?,
            Some(DockerCredential::UsernamePassword(user, password)) => {
                self.http.request(Method::GET, &token_url)?.basic_auth(user, Some(password))
            }
            Some(DockerCredential::IdentityToken(token)) => {
                let form =
                    [("grant_type", "refresh_token"), ("client_id", "tenon"), ("refresh_token", &token)];
                token_url.query_pairs_mut().extend_pairs(form);
                realm.set_query(None);
                let request = self.http.request(Method::POST, &realm)?;
                let body = token_url.query().unwrap_or_default().to_owned();
                request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body)
            }
        };
        let answer = json_of(self.successful(self.http.send(request).await?).await?).await;
        let token = ["token", "access_token"].iter().find_map(|key| answer[key].as_str());
        Ok(token.map(|token| Login::Bearer(token.to_owned())))
    }

    fn credential(&self) -> Result<Option<DockerCredential>> {
        use CredentialRetrievalError::{CredentialDecodingError, CredentialMismatchError};
        let key = self.reference.login_key();
        match docker_credential::get_credential(key).or_else(|first| match first {
            CredentialDecodingError | CredentialMismatchError => Err(first),
            _ => docker_credential::get_podman_credential(key),
        }) {
            Err(CredentialDecodingError | CredentialMismatchError) => {
                refuse(message!("the stored login for {key} is damaged"; "{}", self.login_remedy()))
            }
            // A credential helper fails when it has no login, and a public repository needs no login.
            found => Ok(found.ok()),
        }
    }

    fn login_remedy(&self) -> String {
        format!("run `docker login {0}` or `oras login {0}`", self.reference.registry())
    }

    async fn successful(&self, response: Response) -> Result<Response> {
        let (status, reference) = (response.status(), self.reference);
        if status.is_success() {
            return Ok(response);
        }
        let answer = json_of(response).await;
        let detail = answer["errors"][0]["message"]
            .as_str()
            .map(|text| format!(" ({:.200})", text.escape_debug().to_string()));
        let cause = format!("the registry answered {status} for {reference}{}", detail.unwrap_or_default());
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                refuse(message!("{cause}"; "{}", self.login_remedy()))
            }
            _ if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                Err(Error::System(message!("{cause}"; "try again later")))
            }
            StatusCode::NOT_FOUND if reference.is_unversioned() => refuse(message!(
                "{cause}, which means the tag `latest`"; "name a version, as in {reference}:1.0.0"
            )),
            _ => refuse(message!("{cause}"; "check the repository and the tag")),
        }
    }
}

async fn json_of(response: Response) -> Value {
    let body = http::read(response, MAX_ANSWER_BYTES).await.unwrap_or_default();
    serde_json::from_slice(&body).unwrap_or_default()
}

/// A quoted parameter of a challenge.
fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let mut pieces = challenge.split('"');
    std::iter::from_fn(|| pieces.next().zip(pieces.next())).find_map(|(before, value)| {
        let key = before.trim_end().strip_suffix('=')?.trim_end().rsplit([' ', ',']).next()?;
        key.eq_ignore_ascii_case(name).then_some(value)
    })
}
