//! The one path by which a request leaves the host.

mod clients;
mod failure;
mod rate_limit;
mod redirect;
mod response;
mod stream;
mod tls;

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HeaderValue, RANGE};
use tenon_base::{Fault, QualifiedName, fault};
use url::Url;

use self::clients::{Clients, ConnectionRoute};
pub use self::clients::{is_on_loopback, trusted_client, trusted_http1_client};
use self::rate_limit::RequestWindows;
pub use self::stream::HttpStream;
pub use self::tls::explain_tls_failure;
use crate::grant::entry::HttpEntry;
use crate::grant::injection::may_be_token;
use crate::mask::Masker;
use crate::message::is_refusal;
use crate::request::{RequestHead, destination};
use crate::{Authenticator, Credential, Grant, HttpRequest, HttpResponse, Secrets, TraceParent};

/// The limit is the same as that of `fetch`.
const MAX_REDIRECTS: usize = 20;
/// Headers that ask for a slice of a response, which could hold a slice of a credential.
const RANGE_HEADERS: &[&str] = &["if-range", "range", "request-range"];
/// Headers by which some servers take another method than the one that was checked.
pub(crate) const METHOD_OVERRIDES: &[&str] =
    &["x-http-method", "x-http-method-override", "x-method-override"];

/// Sends granted requests. Share one value, since it holds the open connections and the rate limits.
pub struct Egress {
    secrets: Secrets,
    connections: Option<Arc<dyn Authenticator>>,
    clients: Clients,
    rate_limiter: RequestWindows,
    is_offline: bool,
}

/// Proof that a request has waited for its grant's `rate`.
pub struct RatePermit(());

/// Why a request got no response.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{fault}")]
pub struct SendError {
    /// What went wrong, with credentials masked.
    pub fault: Fault,
    /// False only if the request definitely reached no server.
    pub maybe_delivered: bool,
}

impl From<Fault> for SendError {
    /// A failure that leaves no doubt about what was delivered.
    fn from(fault: Fault) -> Self {
        Self { fault, maybe_delivered: false }
    }
}

impl Egress {
    /// Does no I/O: clients are built, and trusted roots loaded, when first needed.
    pub fn new(secrets: Secrets) -> Self {
        let (clients, rate_limiter) = Default::default();
        Self { secrets, connections: None, clients, rate_limiter, is_offline: false }
    }

    /// An egress that fails every request, and opens no connection.
    pub fn offline(secrets: Secrets) -> Self {
        Self { is_offline: true, ..Self::new(secrets) }
    }

    /// Lets grants name these connections.
    pub fn with_connections(self, connections: Arc<dyn Authenticator>) -> Self {
        Self { connections: Some(connections), ..self }
    }

    /// The connections that grants may name.
    pub fn connections(&self) -> Result<&dyn Authenticator, Fault> {
        self.connections
            .as_deref()
            .ok_or_else(|| fault!(Config, "no connection can be used here"; "remove `auth`"))
    }

    /// The source of the credentials that are added to requests.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Checks a request against `grant`, adds credentials, follows redirects, and masks the
    /// response, whose body may be `max_response_bytes` long once decompressed.
    ///
    /// Nothing is retried, and only connecting has a time limit: drop the future to give up.
    pub async fn send(
        &self,
        who: &QualifiedName,
        grant: &Grant,
        request: HttpRequest,
        max_response_bytes: usize,
    ) -> Result<HttpResponse, SendError> {
        let permit = self.wait_for_rate(who, grant, &request).await;
        self.send_with_permit(permit, who, grant, request, max_response_bytes).await
    }

    /// Waits until the grant's `rate` lets the request leave.
    pub async fn wait_for_rate(
        &self,
        who: &QualifiedName,
        grant: &Grant,
        request: &HttpRequest,
    ) -> RatePermit {
        if grant.http.iter().any(|entry| entry.rate.is_some())
            && let Some(entry) = RequestHead::parse(who, request).ok().and_then(|head| grant.entry_for(&head))
        {
            self.rate_limiter.wait(who, entry).await;
        }
        RatePermit(())
    }

    /// Like [`Self::send`], for a caller that has already called [`Self::wait_for_rate`].
    pub async fn send_with_permit(
        &self,
        _: RatePermit,
        who: &QualifiedName,
        grant: &Grant,
        request: HttpRequest,
        max_response_bytes: usize,
    ) -> Result<HttpResponse, SendError> {
        let mut chain = RedirectChain {
            has_waited: true,
            ..self.redirect_chain(who, grant, self.credentials(grant), true)
        };
        let result = async {
            let (response, url) = chain.run(request).await?;
            let response = response::read(response, &url, &chain.masker, max_response_bytes).await?;
            Ok(HttpResponse { follows_delivery: chain.has_changed_method, ..response })
        };
        result.await.map_err(|fault| chain.error(fault))
    }

    /// Like [`Self::send`], but a successful response is read as it arrives.
    ///
    /// This is for the operator's services, many of which take a placeholder such as `none` for a
    /// key. Masking one would corrupt their replies, so a successful response is masked only for
    /// credentials that could be tokens. Only these services are told the current [`TraceParent`].
    pub async fn stream(
        &self,
        who: &QualifiedName,
        grant: &Grant,
        mut request: HttpRequest,
        max_response_bytes: usize,
    ) -> Result<HttpStream, SendError> {
        request.headers.extend(TraceParent::current().map(|span| (TraceParent::HEADER.into(), span.into())));
        let credentials = self.credentials(grant);
        let tokens = self.secrets.masker_of(credentials.iter().filter(|text| may_be_token(text)).cloned());
        let mut chain = self.redirect_chain(who, grant, credentials, false);
        let result = async {
            let (response, url) = chain.run(request).await?;
            let is_success = response.status().is_success();
            let masker =
                if is_success { tokens.and(&chain.connections_masker) } else { chain.masker.clone() };
            HttpStream::open(response, url, masker, max_response_bytes).await
        };
        result.await.map_err(|fault| chain.error(fault))
    }

    /// Collects the credentials of all entries, since a server may echo one entry's credential under another.
    fn credentials(&self, grant: &Grant) -> Vec<String> {
        grant.http.iter().flat_map(|entry| entry.injection.credentials(&self.secrets)).collect()
    }

    fn redirect_chain<'a>(
        &'a self,
        who: &'a QualifiedName,
        grant: &'a Grant,
        credentials: Vec<String>,
        accepts_gzip: bool,
    ) -> RedirectChain<'a> {
        let masker = self.secrets.masker_of(credentials);
        RedirectChain {
            egress: self,
            who,
            grant,
            masker,
            connections_masker: Masker::default(),
            accepts_gzip,
            has_waited: false,
            has_changed_method: false,
            maybe_delivered: false,
        }
    }
}

impl fmt::Debug for Egress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Egress").finish_non_exhaustive()
    }
}

/// One request and its redirects.
struct RedirectChain<'a> {
    egress: &'a Egress,
    who: &'a QualifiedName,
    grant: &'a Grant,
    masker: Masker,
    /// The part of `masker` that is for the secrets of connections.
    connections_masker: Masker,
    accepts_gzip: bool,
    /// Whether the next hop has already waited for the rate.
    has_waited: bool,
    has_changed_method: bool,
    maybe_delivered: bool,
}

impl RedirectChain<'_> {
    /// Returns the last hop's response with its body unread, and its URL without credentials.
    async fn run(&mut self, request: HttpRequest) -> Result<(reqwest::Response, Url), Fault> {
        // Each hop adds its credentials to a copy of `head`, so no credential reaches the next hop.
        let mut head = RequestHead::parse(self.who, &request)?;
        let mut body = Bytes::from(request.body);
        let (first, first_method) = (destination(&head.url), head.method.clone());
        let mut entry = self.grant.admit(self.who, &head)?;
        if self.egress.is_offline {
            return Err(fault!(Denied, "a test sends nothing, so {first} was not asked"));
        }
        // A server may echo another entry's token. That of this entry is masked once it has been obtained.
        for name in self.grant.connections().into_iter().filter(|name| Some(*name) != entry.auth.as_deref()) {
            self.mask(&self.egress.connections()?.masker(name).await);
        }
        for _ in 0..=MAX_REDIRECTS {
            let mut response = self.send_authenticated(entry, &head, &body).await?;
            if request.returns_redirects {
                redirect::remove_credentials(&mut response, entry, &self.egress.secrets);
                return Ok((response, head.url));
            }
            let Some(mut target) = redirect::target(&response, &head.url)? else {
                // Callers retry after 429 or 503, but a server that redirects a POST to a GET has usually
                // acted on the POST.
                let status = response.status().as_u16();
                self.has_changed_method = head.method != first_method;
                if is_refusal(status) && self.has_changed_method {
                    return Err(failure::refused_after_delivery(&first_method, &first, &head.url, status));
                }
                return Ok((response, head.url));
            };
            let previous = head.url.clone();
            if entry.url.matches_origin(&target) {
                entry.injection.remove_from(&mut target, entry.url.depth(), &self.egress.secrets);
            }
            redirect::follow(&mut head, &mut body, response.status(), target);
            // The server may have copied a credential into the URL, and it must not reach another entry.
            if !self.grant.entry_for(&head).is_some_and(|next| std::ptr::eq(next, entry)) {
                head.url = redirect::checked(self.masker.text(head.url.as_str()).parse(), &previous)?;
            }
            entry = self.grant.admit(self.who, &head).map_err(|denial| {
                Fault::new(denial.kind, format!("after a redirect from {}, {denial}", destination(&previous)))
            })?;
        }
        Err(fault!(Network, "{first} redirected more than {MAX_REDIRECTS} times"))
    }

    fn error(&self, fault: Fault) -> SendError {
        let fault = Fault::new(fault.kind, self.masker.text(fault.to_string()));
        SendError { fault, maybe_delivered: self.maybe_delivered }
    }

    fn mask(&mut self, secrets: &Masker) {
        for masker in [&mut self.masker, &mut self.connections_masker] {
            *masker = std::mem::take(masker).and(secrets);
        }
    }

    /// Sends one hop with the credential of its entry's connection. After a 401 it is sent once more, if the
    /// connection has another token.
    async fn send_authenticated(
        &mut self,
        entry: &HttpEntry,
        head: &RequestHead,
        body: &Bytes,
    ) -> Result<reqwest::Response, Fault> {
        let Some(name) = &entry.auth else { return self.send_hop(entry, head, body.clone(), None).await };
        let (connections, was_delivered) = (self.egress.connections()?, self.maybe_delivered);
        let credential = connections.credential(name, None).await?;
        self.mask(&credential.masker);
        let response = self.send_hop(entry, head, body.clone(), Some(&credential)).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        // The server has not acted on a request that it answered with 401.
        let is_delivered = std::mem::replace(&mut self.maybe_delivered, was_delivered);
        let renewed = connections.credential(name, Some(&credential)).await?;
        if renewed.authorization() == credential.authorization() {
            self.maybe_delivered = is_delivered;
            return Ok(response);
        }
        self.mask(&renewed.masker);
        self.send_hop(entry, head, body.clone(), Some(&renewed)).await
    }

    async fn send_hop(
        &mut self,
        entry: &HttpEntry,
        head: &RequestHead,
        body: Bytes,
        credential: Option<&Credential>,
    ) -> Result<reqwest::Response, Fault> {
        let mut request = self.outgoing(entry, head, body)?;
        let client = self.egress.clients.get(ConnectionRoute::of(entry, &head.url), &head.url).await?;
        if !std::mem::take(&mut self.has_waited) {
            self.egress.rate_limiter.wait(self.who, entry).await;
        }
        // A signature covers the time, so it is made after the wait.
        credential.map_or(Ok(()), |credential| credential.apply(&mut request))?;
        let result = client.execute(request).await;
        self.maybe_delivered |= !result.as_ref().is_err_and(failure::nothing_was_sent);
        result.map_err(|error| {
            if failure::found_no_public_address(&error) {
                self.grant.non_public_denial(self.who, head)
            } else {
                failure::no_response(&head.url, error)
            }
        })
    }

    /// The request as it goes on the wire.
    fn outgoing(
        &self,
        entry: &HttpEntry,
        head: &RequestHead,
        body: Bytes,
    ) -> Result<reqwest::Request, Fault> {
        let mut wire = head.clone();
        wire.drop_headers(|name| {
            (self.masker.has_credentials() && RANGE_HEADERS.contains(&name))
                || (entry.methods.is_some() && METHOD_OVERRIDES.contains(&name))
        });
        entry.injection.apply(&mut wire, entry.url.depth(), &self.egress.secrets).map_err(|fault| {
            let message = format!("`{}` needs a credential for {}, but {fault}", self.who, entry.url);
            Fault::new(fault.kind, message)
        })?;
        // A slice of a compressed stream cannot be decompressed.
        let encoding =
            if self.accepts_gzip && !wire.headers.contains_key(RANGE) { "gzip" } else { "identity" };
        wire.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(encoding));
        // Many servers refuse these methods without a length, so it is set as `fetch` sets it.
        if body.is_empty() && matches!(wire.method.as_str(), "POST" | "PUT" | "PATCH") {
            wire.headers.insert(CONTENT_LENGTH, HeaderValue::from(0));
        }

        let mut request = reqwest::Request::new(wire.method, wire.url);
        *request.headers_mut() = wire.headers;
        *request.body_mut() = Some(body.into());
        Ok(request)
    }
}
