//! The HTTP client that the `oauth2` crate is given, so that its requests take the one egress path.
//!
//! It adds what the crate lacks, which is RFC 7523's assertions. It also rewrites each answer in the standard's
//! form, because the crate refuses any other and a refused answer may hold the only valid refresh token.

use std::convert::Infallible;
use std::error::Error;
use std::pin::Pin;
use std::sync::Mutex;

use oauth2::AsyncHttpClient;
use oauth2::http::StatusCode;
use serde_json::{Value, json};
use tenon_access::{HttpRequest, Masker};
use tenon_base::{Fault, FaultKind, fault, lock, message};
use url::{Position, Url, form_urlencoded};

use super::Client;
use super::client::quoted;
use super::settings::GrantType;

const MAX_TOKEN_BYTES: usize = 16 << 10;
/// The time between polls for a device's tokens, unless the server gives one.
const POLL_SECONDS: u32 = 5;
/// The parameters that an error's text must not repeat.
const SECRET_PARAMETERS: [&str; 6] =
    ["assertion", "client_assertion", "code", "code_verifier", "device_code", "refresh_token"];

type Form = Vec<(String, String)>;

/// Carries the requests of one exchange.
pub(super) struct Transport<'a> {
    client: &'a Client,
    /// Why the last request failed. The crate sees only OAuth's `error`.
    failure: Mutex<Option<Fault>>,
    /// The refresh token of a successful answer. The crate drops it if the rest cannot be used.
    refresh_token: Mutex<Option<String>>,
}

/// Why the server gave nothing. `code` is OAuth's `error`, or is empty.
struct TokenRefusal {
    code: String,
    fault: Fault,
}

impl From<Fault> for TokenRefusal {
    fn from(fault: Fault) -> Self {
        Self { code: String::new(), fault }
    }
}

impl<'c> AsyncHttpClient<'c> for Transport<'_> {
    /// After an error of this type the crate would go on polling, also at an address that is wrong or denied.
    type Error = Infallible;
    type Future = Pin<Box<dyn Future<Output = Result<oauth2::HttpResponse, Infallible>> + Send + 'c>>;

    fn call(&'c self, request: oauth2::HttpRequest) -> Self::Future {
        Box::pin(async move {
            let (status, answer, failure) = match self.post(request).await {
                Ok(answer) => (StatusCode::OK, standardised(&answer), None),
                Err(TokenRefusal { code, fault }) => {
                    (StatusCode::BAD_REQUEST, json!({ "error": code }), Some(fault))
                }
            };
            *lock(&self.failure) = failure;
            *lock(&self.refresh_token) = answer["refresh_token"].as_str().map(str::to_owned);
            let mut response = oauth2::HttpResponse::new(answer.to_string().into_bytes());
            *response.status_mut() = status;
            Ok(response)
        })
    }
}

impl<'a> Transport<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client, failure: Mutex::default(), refresh_token: Mutex::default() }
    }

    pub fn take_refresh_token(&self) -> Option<String> {
        lock(&self.refresh_token).take()
    }

    /// Explains a failed exchange. `wanted` is what a successful answer holds, and `setting` names its address.
    /// The crate's own errors may quote the answer, so they are not shown.
    pub fn explained<T>(
        &self,
        result: Result<T, impl Error>,
        wanted: &str,
        setting: &str,
    ) -> Result<T, Fault> {
        let incomplete = || fault!(Config, "the server's answer has no {wanted}"; "check its `{setting}`");
        result.map_err(|_| lock(&self.failure).take().unwrap_or_else(incomplete))
    }

    /// Returns the JSON of a successful answer.
    async fn post(&self, request: oauth2::HttpRequest) -> Result<Value, TokenRefusal> {
        let url = Url::parse(&request.uri().to_string());
        let url = url.map_err(|cause| fault!(Config, "an address is not valid ({cause})"))?;
        let form = self.completed(form_urlencoded::parse(request.body()).into_owned().collect())?;
        let headers = request.headers().iter();
        let request = HttpRequest {
            method: "POST".to_owned(),
            headers: headers
                .filter_map(|(name, it)| Some((name.to_string(), it.to_str().ok()?.into())))
                .collect(),
            body: form_urlencoded::Serializer::new(String::new()).extend_pairs(&form).finish().into_bytes(),
            ..HttpRequest::default()
        };
        let sent = credentials(&request, form);
        let response = self.client.send(&url, request).await?;
        let answer: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        // GitHub and Slack report errors with the status 200.
        if (200..300).contains(&response.status) && !answer["error"].is_string() {
            return Ok(answer);
        }
        Err(self.refusal(&url[..Position::AfterPath], response.status, &answer, sent))
    }

    /// An assertion may be used only once, so each request gets its own.
    fn completed(&self, mut form: Form) -> Result<Form, Fault> {
        let (client, settings) = (self.client, &self.client.settings);
        let (id, _) = client.identity()?;
        form.retain(|(name, _)| name != "client_id" || id.is_some());
        let mut added = Vec::from_iter(client.resource());
        if settings.grant == GrantType::JwtBearer {
            let scope =
                form.iter().find(|(name, _)| name == "scope").map(|(_, scope)| ("scope", scope.clone()));
            form.retain(|(name, _)| name != "grant_type");
            added.push(("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer".into()));
            added.push(("assertion", client.assertion(scope)?));
        } else if let Some(id) = id.filter(|_| settings.key.is_some()) {
            added.push((
                "client_assertion_type",
                "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".into(),
            ));
            added.push(("client_assertion", client.assertion([("iss", id.clone()), ("sub", id)])?));
        }
        form.extend(added.into_iter().map(|(name, value)| (name.to_owned(), value)));
        form.extend(settings.params.clone());
        Ok(form)
    }

    fn refusal(&self, place: &str, status: u16, answer: &Value, sent: Vec<String>) -> TokenRefusal {
        let Client { name, settings, .. } = self.client;
        let [code, description] =
            ["error", "error_description"].map(|key| answer[key].as_str().unwrap_or_default());
        let secret = self.client.identity().ok().and_then(|(_, secret)| secret);
        let masker = Masker::of(sent.into_iter().chain(secret));
        let said = quoted(&masker.text(format!("{status} {code} {description}")));
        let is_passing = status == 429 || status >= 500;
        let remedy = match (code, settings.grant) {
            _ if is_passing => "try again later".to_owned(),
            ("invalid_client", _) => {
                "check its `client_id` and its credential, or try `client_auth = \"post\"`".into()
            }
            ("invalid_grant", GrantType::RefreshToken) => "give it a new `refresh_token`".into(),
            ("invalid_grant" | "expired_token" | "access_denied", _) if settings.needs_sign_in() => {
                format!("sign in again with `tenon connect {name}`")
            }
            _ => "check its settings against the service's".into(),
        };
        let kind = if is_passing { FaultKind::Network } else { FaultKind::Config };
        TokenRefusal {
            code: code.to_owned(),
            fault: Fault::new(kind, message!("{place} answered {said}"; "{remedy}")),
        }
    }
}

/// The credentials in a request with this form, as they are sent.
fn credentials(request: &HttpRequest, form: Form) -> Vec<String> {
    let headers = request.headers.iter().filter(|(name, _)| name == "authorization");
    let in_headers = headers.filter_map(|(_, value)| value.rsplit(' ').next()).map(str::to_owned);
    let in_form = form.into_iter().filter(|(name, _)| SECRET_PARAMETERS.contains(&name.as_str()));
    in_headers.chain(in_form.map(|(_, value)| value)).collect()
}

/// The fields that Tenon uses, as the standard writes them. Servers leave `token_type` out, send numbers as text
/// and `scope` as a list, and Google has its own name for a device's page.
fn standardised(answer: &Value) -> Value {
    let token = |key: &str| answer[key].as_str().filter(|it| (1..=MAX_TOKEN_BYTES).contains(&it.len()));
    let seconds = |key: &str| {
        let number = answer[key].as_f64().or_else(|| answer[key].as_str()?.parse().ok());
        number.map(|number| number as u32)
    };
    json!({
        "access_token": token("access_token").filter(|it| it.bytes().all(|byte| byte.is_ascii_graphic())),
        "token_type": "bearer",
        "refresh_token": token("refresh_token"),
        "expires_in": seconds("expires_in").unwrap_or(0),
        "device_code": token("device_code"),
        "user_code": token("user_code"),
        "verification_uri": token("verification_uri").or(token("verification_url")),
        "interval": seconds("interval").unwrap_or(POLL_SECONDS).max(1),
    })
}

#[cfg(test)]
mod tests {
    use oauth2::basic::BasicTokenResponse;

    use super::super::tokens::OAuthTokens;
    use super::*;

    #[test]
    fn a_token_of_any_lifetime_is_used_at_first_and_is_due_before_it_expires() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..1000 {
            let lifetime = rng.u32(1..=u32::MAX >> rng.clone().u32(..31));
            let written = if rng.bool() { json!(lifetime) } else { json!(lifetime.to_string()) };
            let answer =
                json!({ "access_token": "a", "expires_in": written, "scope": ["a"], "refresh_token": "" });
            let response: BasicTokenResponse =
                serde_json::from_str(&standardised(&answer).to_string()).unwrap();
            let (tokens, end) = (OAuthTokens::from_response(&response, 1000), 1000 + i64::from(lifetime));
            assert!(!tokens.is_due(1000) && !tokens.is_due(end - 61) && !tokens.has_expired(end - 1));
            assert!(tokens.is_due(end - i64::from(lifetime >= 4)) && tokens.has_expired(end));
            assert_eq!(tokens.refresh_token, None);
        }
    }
}
