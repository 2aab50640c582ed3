//! Finds an MCP server's authorization server (RFC 9728 and RFC 8414), and registers a client there (RFC 7591).
//!
//! The server chooses these addresses, so each must be at the origin that the operator named, or else be public
//! and use HTTPS. Discovery happens only as a person signs in, and its result is kept with the tokens.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenon_access::{Grant, HttpRequest};
use tenon_base::{Fault, fault};
use url::{Position, Url};

use super::Client;
use super::client::quoted;
use super::settings::Address;

const PROTECTED_RESOURCE: &str = "oauth-protected-resource";
const OFFLINE_ACCESS: &str = "offline_access";

/// The JSON of this type is a stored format. Its texts come from a server, and are never read as references.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Discovered {
    pub authorization_url: Address,
    pub token_url: Address,
    pub resource: String,
    pub scopes: Vec<String>,
    pub client_id: String,
    pub client_secret: Option<String>,
    issuer: String,
    /// Whether the issuer says that it names itself in each redirect.
    sends_issuer: bool,
}

impl Discovered {
    /// A server could send a person to sign in at another issuer, and then be sent the code (RFC 9207).
    pub(super) fn check_issuer(&self, named: Option<&str>) -> Result<(), Fault> {
        if named.map_or(!self.sends_issuer, |named| named == self.issuer) {
            return Ok(());
        }
        Err(unusable(&format!(
            "names the issuer {}, but the sign-in did not come from it",
            quoted(&self.issuer)
        )))
    }
}

/// The grant of every request that follows from discovery at `server`.
pub(super) fn grant_around(server: &Address) -> Grant {
    let destinations = json!({ "http": [server.url.origin().ascii_serialization(), "https://*:*"] });
    Grant::deserialize(destinations).unwrap_or_default()
}

pub(super) fn out_of_reach(place: &str) -> Fault {
    fault!(Denied,
        "discovery led to {}, which is neither the server's own address nor a public one with HTTPS", quoted(place);
        "if you trust it, set `authorization_url`, `token_url` and `client_id` in place of `discover`"
    )
}

impl Client {
    pub(super) async fn discover(&self, server: &Address, redirect_url: &str) -> Result<Discovered, Fault> {
        let challenge = self.challenge(&server.url).await?;
        let named = parameter(&challenge, "resource_metadata").and_then(|url| url.parse().ok());
        let usual =
            [well_known(&server.url, PROTECTED_RESOURCE), well_known(&root(&server.url), PROTECTED_RESOURCE)];
        let about_server = self.first_document(named.into_iter().chain(usual)).await?;
        let resource = address(&about_server["resource"], "resource")?;
        // A server that could name another's address would be sent that other server's tokens.
        if !covers(&resource.url, &server.url) {
            return Err(unusable(&format!(
                "is about {}, which is another server",
                quoted(&resource.written)
            )));
        }

        let issuer = address(&about_server["authorization_servers"][0], "authorization_servers")?.url;
        let mut appended = issuer.clone();
        appended
            .set_path(&format!("{}/.well-known/openid-configuration", issuer.path().trim_end_matches('/')));
        let usual =
            ["oauth-authorization-server", "openid-configuration"].map(|name| well_known(&issuer, name));
        let about_issuer = self.first_document(usual.into_iter().chain([appended])).await?;
        let stated = address(&about_issuer["issuer"], "issuer")?;
        if stated.url.as_str().trim_end_matches('/') != issuer.as_str().trim_end_matches('/') {
            return Err(unusable("is about another issuer than the one that was asked"));
        }
        if !texts(&about_issuer["code_challenge_methods_supported"]).any(|method| method == "S256") {
            return Err(unusable("does not offer PKCE with S256"));
        }

        let mut authorization_url = self.endpoint(server, &about_issuer, "authorization_endpoint")?;
        let token_url = self.endpoint(server, &about_issuer, "token_endpoint")?;
        let mut scopes = match parameter(&challenge, "scope") {
            _ if !self.settings.scopes.is_empty() => self.settings.scopes.clone(),
            Some(scopes) => scopes.split_whitespace().map(str::to_owned).collect(),
            None => texts(&about_server["scopes_supported"]).collect(),
        };
        // OpenID Connect gives a refresh token only for this scope, and only with the person's consent.
        if !scopes.is_empty() && texts(&about_issuer["scopes_supported"]).any(|scope| scope == OFFLINE_ACCESS)
        {
            scopes.retain(|scope| scope != OFFLINE_ACCESS);
            scopes.push(OFFLINE_ACCESS.to_owned());
            authorization_url.url.query_pairs_mut().append_pair("prompt", "consent");
        }
        let (client_id, client_secret) = match self.render(&self.settings.client_id)? {
            Some(id) => (id, None),
            None => self.register(&about_issuer, redirect_url).await?,
        };
        Ok(Discovered {
            authorization_url,
            token_url,
            resource: resource.written,
            scopes,
            client_id,
            client_secret,
            issuer: stated.written,
            sends_issuer: about_issuer["authorization_response_iss_parameter_supported"] == true,
        })
    }

    /// The `WWW-Authenticate` header with which the server answers a request that has no token.
    async fn challenge(&self, server: &Url) -> Result<String, Fault> {
        let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" });
        let response =
            self.send(server, json_request(Some(ping), "application/json, text/event-stream")).await?;
        Ok(response.header("www-authenticate").unwrap_or_default().to_owned())
    }

    async fn first_document(&self, places: impl Iterator<Item = Url>) -> Result<Value, Fault> {
        let mut last = String::new();
        for place in places {
            let response = self.send(&place, json_request(None, "application/json")).await?;
            match serde_json::from_slice::<Value>(&response.body) {
                Ok(document) if response.status == 200 && document.is_object() => return Ok(document),
                _ => last = place.origin().ascii_serialization(),
            }
        }
        Err(unusable(&format!("is not to be found at {last}")))
    }

    /// An endpoint of the issuer's, checked before a person is sent anywhere.
    fn endpoint(&self, server: &Address, about_issuer: &Value, key: &str) -> Result<Address, Fault> {
        let endpoint = address(&about_issuer[key], key)?;
        let request = HttpRequest { url: endpoint.url.to_string(), ..json_request(None, "*/*") };
        let checked = grant_around(server).check_http(&self.sender(), &request);
        checked.map_err(|_| out_of_reach(&endpoint.written)).map(|()| endpoint)
    }

    async fn register(
        &self,
        about_issuer: &Value,
        redirect_url: &str,
    ) -> Result<(String, Option<String>), Fault> {
        const REMEDY: &str =
            "register a public client with the service, and set `client_id` and `redirect_url`";
        let endpoint = address(&about_issuer["registration_endpoint"], "registration_endpoint")
            .map_err(|_| fault!(Config, "the authorization server registers no clients"; "{REMEDY}"))?;
        let client = json!({
            "client_name": "Tenon",
            "application_type": "native",
            "redirect_uris": [redirect_url],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        });
        let response = self.send(&endpoint.url, json_request(Some(client), "application/json")).await?;
        let answer: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let text = |key: &str| {
            answer[key].as_str().filter(|text| (1..=4096).contains(&text.len())).map(str::to_owned)
        };
        let id = text("client_id").ok_or_else(|| {
            let said = quoted(&format!("{} {}", response.status, text("error").unwrap_or_default()));
            fault!(Config, "the authorization server did not register Tenon ({said})"; "{REMEDY}")
        })?;
        Ok((id, text("client_secret")))
    }
}

/// A GET, or with a body a POST. It has no URL yet.
fn json_request(body: Option<Value>, accept: &str) -> HttpRequest {
    let mut headers = vec![("accept".to_owned(), accept.to_owned())];
    headers.extend(body.is_some().then(|| ("content-type".to_owned(), "application/json".to_owned())));
    let method = if body.is_some() { "POST" } else { "GET" }.to_owned();
    let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
    HttpRequest { method, headers, body, ..HttpRequest::default() }
}

/// The value of a parameter of a challenge, such as `Bearer scope="a b", error=x`.
fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = challenge;
    loop {
        let (before, after) = rest.split_once('=')?;
        let value;
        (value, rest) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once([',', ' ']).unwrap_or((after, "")),
        };
        if before.rsplit([',', ' ']).next() == Some(name) {
            return Some(value);
        }
    }
}

fn root(url: &Url) -> Url {
    let mut root = url.clone();
    root.set_path("");
    root.set_query(None);
    root
}

fn well_known(url: &Url, name: &str) -> Url {
    let mut place = root(url);
    place.set_path(&format!("/.well-known/{name}{}", url.path().trim_end_matches('/')));
    place
}

/// Whether `server` is at or beneath `resource`.
fn covers(resource: &Url, server: &Url) -> bool {
    let rest =
        server[..Position::AfterPath].strip_prefix(resource[..Position::AfterPath].trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn address(value: &Value, key: &str) -> Result<Address, Fault> {
    Address::deserialize(value).map_err(|_| unusable(&format!("has no plain URL in `{key}`")))
}

fn texts(list: &Value) -> impl Iterator<Item = String> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned)
}

fn unusable(problem: &str) -> Fault {
    fault!(Config,
        "the server's OAuth metadata {problem}";
        "check `discover`, or set `authorization_url`, `token_url` and `client_id` in its place"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_is_found_among_others_that_quote_its_name() {
        let others =
            ["realm=\"a, scope=no\"", "error=invalid_token", "x_scope=\"no\"", "error_description=\"\""];
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let mut parts: Vec<_> = others.into_iter().filter(|_| rng.bool()).collect();
            assert_eq!(parameter(&format!("Bearer {}", parts.join(", ")), "scope"), None);
            parts.insert(rng.usize(..=parts.len()), "scope=\"a b\"");
            let challenge = format!("Bearer {}", parts.join(if rng.bool() { ", " } else { "," }));
            assert_eq!(parameter(&challenge, "scope"), Some("a b"), "{challenge}");
        }
    }

    #[test]
    fn a_resource_covers_only_its_own_origin_and_path() {
        let server = "https://a.test/mcp/v1".parse().unwrap();
        let is_covered = |resource: &str| covers(&resource.parse().unwrap(), &server);
        assert!(
            ["https://a.test", "https://a.test/mcp/", "https://a.test/mcp/v1"].into_iter().all(is_covered)
        );
        assert!(
            !["https://a.te", "https://a.test/mc", "http://a.test", "https://a.test:1"]
                .into_iter()
                .any(is_covered)
        );
    }
}
