//! Finds an MCP server's authorization server (RFC 9728 and RFC 8414).
//!
//! Discovery happens as a person signs in, or as a client obtains its own token. The result is kept with the tokens.

use http_auth::ChallengeParser;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenon_access::{HttpRequest, HttpResponse};
use tenon_base::{Fault, fault};
use url::{Position, Url};

use super::client::quoted;
use super::registration::Registration;
use super::settings::{Address, RESERVED_PARAMETERS};
use super::step_up::merged;
use super::{Client, reach};

const PROTECTED_RESOURCE: &str = "oauth-protected-resource";
const OFFLINE_ACCESS: &str = "offline_access";
/// Parameters that only the operator may put in a page's address. They choose what the tokens are for, directly or
/// through a request object (RFC 9101).
const AUDIENCE_PARAMETERS: [&str; 3] = ["request", "request_uri", "resource"];

/// The JSON of this type is a stored format. Its texts come from a server, and are never read as references.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Discovered {
    /// Only a sign-in has one.
    pub authorization_url: Option<Address>,
    pub token_url: Address,
    pub resource: String,
    pub scopes: Vec<String>,
    /// The scopes that calls have needed since, which the next sign-in adds.
    pub wanted_scopes: Vec<String>,
    pub client: Registration,
    pub issuer: String,
    /// Whether a sign-in's redirect must name the issuer.
    requires_iss: bool,
}

/// A server's metadata, and the address from which it came.
pub(super) struct ServerMetadata {
    pub json: Value,
    source: Url,
}

impl Discovered {
    /// A server could send a person to sign in at another issuer, and then be sent the code (RFC 9207).
    pub(super) fn check_issuer(&self, named: Option<&str>) -> Result<(), Fault> {
        let issuer = quoted(&self.issuer);
        match named {
            Some(named) if named != self.issuer => {
                Err(unusable(&format!("names the issuer {issuer}, but the sign-in did not come from it")))
            }
            None if self.requires_iss => Err(fault!(Config,
                "the sign-in has no `iss` to show that it came from {issuer}";
                "set `issuer` if you trust that server, or set `authorization_url`, `token_url` and `client_id` \
                 in place of `discover`"
            )),
            _ => Ok(()),
        }
    }
}

impl ServerMetadata {
    pub fn lists(&self, key: &str, wanted: &str) -> bool {
        self.texts(key).any(|text| text == wanted)
    }

    fn texts(&self, key: &str) -> impl Iterator<Item = String> {
        self.json[key].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned)
    }

    fn address(&self, key: &str) -> Result<Address, Fault> {
        Address::deserialize(&self.json[key]).map_err(|_| unusable(&format!("has no plain URL in `{key}`")))
    }
}

impl Client {
    /// A sign-in gives its `redirect_url`, and what the `earlier` one discovered so that no scope is lost.
    pub(super) async fn discover(
        &self,
        redirect_url: Option<&str>,
        earlier: Option<&Discovered>,
    ) -> Result<Discovered, Fault> {
        let server = self.settings.authority();
        let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" });
        let challenge =
            self.send(&server.url, json_request(Some(ping), "application/json, text/event-stream")).await?;
        let about_server = self.about_server(&challenge).await?;
        let resource = about_server.as_ref().map_or(Ok(server.clone()), |it| it.address("resource"))?;
        // A server that could name another's address would be sent that other server's tokens.
        if !covers(&resource.url, &server.url) {
            return Err(unusable(&format!(
                "is about {}, which is another server",
                quoted(&resource.written)
            )));
        }
        let about_issuer = match self.issuer(about_server.as_ref())? {
            Some(issuer) => self.about_issuer(&issuer).await?,
            None => self.about_own_issuer().await?,
        };
        let (issuer, token_url) =
            (about_issuer.address("issuer")?.written, self.endpoint(&about_issuer, "token_endpoint")?);

        let mut scopes = self.settings.scopes.clone();
        if scopes.is_empty() {
            let asked: Vec<_> = match parameter(&challenge, "scope") {
                Some(scopes) => scopes.split_whitespace().map(str::to_owned).collect(),
                None => about_server.iter().flat_map(|it| it.texts("scopes_supported")).collect(),
            };
            let earlier = earlier.filter(|earlier| earlier.issuer == issuer).into_iter();
            let kept = earlier.flat_map(|it| it.scopes.iter().chain(&it.wanted_scopes)).cloned();
            scopes = merged(asked.into_iter().chain(kept))?;
        }
        let authorization_url =
            redirect_url.map(|_| self.sign_in_page(&about_issuer, &mut scopes)).transpose()?;
        // An issuer that the server chose could pair another issuer's page with its own token endpoint.
        let may_be_mixed_up = self.settings.issuer.is_none()
            && authorization_url.as_ref().is_some_and(|page| page.url.origin() != token_url.url.origin());
        Ok(Discovered {
            authorization_url,
            token_url,
            resource: resource.written,
            scopes,
            wanted_scopes: Vec::new(),
            client: self.registration(&about_issuer, redirect_url).await?,
            issuer,
            requires_iss: may_be_mixed_up
                || about_issuer.json["authorization_response_iss_parameter_supported"] == true,
        })
    }

    /// An endpoint of the issuer's, checked before anything is sent there.
    pub(super) fn endpoint(&self, about_issuer: &ServerMetadata, key: &str) -> Result<Address, Fault> {
        let endpoint = about_issuer.address(key)?;
        reach::check(&self.settings, &about_issuer.source, &endpoint.url).map(|()| endpoint)
    }

    /// `challenge` is the answer to a request without a token. A server of MCP's revision 2025-03-26 answers 401,
    /// and has no metadata about itself.
    async fn about_server(&self, challenge: &HttpResponse) -> Result<Option<ServerMetadata>, Fault> {
        let server = &self.settings.authority().url;
        let named: Option<Url> = parameter(challenge, "resource_metadata").and_then(|url| url.parse().ok());
        named.iter().try_for_each(|named| reach::check(&self.settings, server, named))?;
        let may_be_older = named.is_none() && challenge.status == 401;
        let usual = [server, &root(server)].map(|url| well_known(url, PROTECTED_RESOURCE));
        match self.first_document(named.into_iter().chain(usual).collect()).await? {
            None if !may_be_older => Err(not_found(server)),
            found => Ok(found),
        }
    }

    /// The operator's `issuer`, or else the first that the server names.
    fn issuer(&self, about_server: Option<&ServerMetadata>) -> Result<Option<Url>, Fault> {
        let given = self.settings.issuer.as_ref().map(|issuer| issuer.url.clone());
        let Some(about_server) = about_server else { return Ok(given) };
        let mut named =
            about_server.texts("authorization_servers").filter_map(|it| Address::try_from(it).ok());
        let Some(given) = given else {
            let first =
                named.next().ok_or_else(|| unusable("has no plain URL in `authorization_servers`"))?;
            return reach::check(&self.settings, &about_server.source, &first.url).map(|()| Some(first.url));
        };
        if !named.any(|named| is_same_issuer(&named.url, &given)) {
            return Err(
                fault!(Config, "the server does not name {given} as an issuer"; "check its `issuer`"),
            );
        }
        Ok(Some(given))
    }

    async fn about_issuer(&self, issuer: &Url) -> Result<ServerMetadata, Fault> {
        let found = self.first_document(metadata_places(issuer)).await?.ok_or_else(|| not_found(issuer))?;
        if !is_same_issuer(&found.address("issuer")?.url, issuer) {
            return Err(unusable("is about another issuer than the one that was asked"));
        }
        Ok(found)
    }

    /// In the revision 2025-03-26 a server is its own issuer, and without metadata its endpoints have fixed paths.
    async fn about_own_issuer(&self) -> Result<ServerMetadata, Fault> {
        let source = root(&self.settings.authority().url);
        let Some(found) = self.first_document(metadata_places(&source)).await? else {
            let origin = source.origin().ascii_serialization();
            let json = json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "code_challenge_methods_supported": ["S256"],
            });
            return Ok(ServerMetadata { json, source });
        };
        if found.address("issuer")?.url.origin() != source.origin() {
            return Err(unusable("is about another issuer than the one that was asked"));
        }
        Ok(found)
    }

    fn sign_in_page(
        &self,
        about_issuer: &ServerMetadata,
        scopes: &mut Vec<String>,
    ) -> Result<Address, Fault> {
        if !about_issuer.lists("code_challenge_methods_supported", "S256") {
            return Err(unusable("does not offer PKCE with S256"));
        }
        let mut page = self.endpoint(about_issuer, "authorization_endpoint")?;
        let mut reserved = RESERVED_PARAMETERS.iter().chain(&AUDIENCE_PARAMETERS);
        if let Some(name) = reserved.find(|name| page.url.query_pairs().any(|(given, _)| given == **name)) {
            return Err(unusable(&format!("sets the parameter `{name}` in its `authorization_endpoint`")));
        }
        // OpenID Connect gives a refresh token only for this scope, and only with the person's consent.
        if !scopes.is_empty() && about_issuer.lists("scopes_supported", OFFLINE_ACCESS) {
            scopes.retain(|scope| scope != OFFLINE_ACCESS);
            scopes.push(OFFLINE_ACCESS.to_owned());
            page.url.query_pairs_mut().append_pair("prompt", "consent");
        }
        Ok(page)
    }

    async fn first_document(&self, mut places: Vec<Url>) -> Result<Option<ServerMetadata>, Fault> {
        places.dedup();
        for source in places {
            let response = self.send(&source, json_request(None, "application/json")).await?;
            let json: Value = serde_json::from_slice(&response.body).unwrap_or_default();
            if response.status == 200 && json.is_object() {
                return Ok(Some(ServerMetadata { json, source }));
            }
        }
        Ok(None)
    }
}

/// A GET, or with a body a POST. It has no URL yet.
pub(super) fn json_request(body: Option<Value>, accept: &str) -> HttpRequest {
    let mut headers = vec![("accept".to_owned(), accept.to_owned())];
    headers.extend(body.is_some().then(|| ("content-type".to_owned(), "application/json".to_owned())));
    let method = if body.is_some() { "POST" } else { "GET" }.to_owned();
    let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
    HttpRequest { method, headers, body, ..HttpRequest::default() }
}

/// The value of a parameter of a response's challenge, such as `Bearer scope="a b", error=x`.
fn parameter(response: &HttpResponse, name: &str) -> Option<String> {
    let headers = response.headers.iter().filter(|(header, _)| header == "www-authenticate");
    let challenges = headers.flat_map(|(_, value)| ChallengeParser::new(value).map_while(Result::ok));
    let mut parameters =
        challenges.filter(|it| it.scheme.eq_ignore_ascii_case("bearer")).flat_map(|it| it.params);
    parameters.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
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

/// Where an issuer's metadata may be, in the order that MCP prescribes.
fn metadata_places(issuer: &Url) -> Vec<Url> {
    let mut appended = issuer.clone();
    appended.set_path(&format!("{}/.well-known/openid-configuration", issuer.path().trim_end_matches('/')));
    vec![
        well_known(issuer, "oauth-authorization-server"),
        well_known(issuer, "openid-configuration"),
        appended,
    ]
}

fn is_same_issuer(one: &Url, other: &Url) -> bool {
    one.as_str().trim_end_matches('/') == other.as_str().trim_end_matches('/')
}

/// Whether `server` is at or beneath `resource`.
fn covers(resource: &Url, server: &Url) -> bool {
    let rest =
        server[..Position::AfterPath].strip_prefix(resource[..Position::AfterPath].trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn not_found(place: &Url) -> Fault {
    unusable(&format!("is not to be found at {}", place.origin().ascii_serialization()))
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
