//! The HTTP client for plugins: HTTPS except on loopback, with limits on size and time.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, Url, redirect};
use tenon_access::{explain_tls_failure, is_on_loopback, trusted_client};
use tenon_base::message;

use crate::{Error, Result, refuse, too_large};

const MAX_REDIRECTS: usize = 10;
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub(crate) struct HttpClient {
    client: reqwest::Client,
    /// The URL that the operator gave. The servers that it redirects to are untrusted.
    start: Url,
}

impl HttpClient {
    pub fn new(start: &Url) -> Result<Self> {
        let first = start.clone();
        let policy = redirect::Policy::custom(move |attempt| match attempt.previous().len() {
            hops if hops > MAX_REDIRECTS => attempt.error("it redirects too often"),
            _ if may_follow(&first, attempt.url()) => attempt.follow(),
            _ => attempt.error("it redirects to an address that is not HTTPS"),
        });
        let builder = trusted_client(start).map_err(|fault| Error::System(fault.message))?;
        let client = builder.redirect(policy).referer(false).timeout(REQUEST_TIMEOUT).build();
        Ok(Self { client: client.map_err(|error| fetch_error(start, &error))?, start: start.clone() })
    }

    pub fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        if !may_follow(&self.start, url) {
            return refuse(message!("{} is not HTTPS", redacted(url); "plain HTTP is only for this machine"));
        }
        Ok(self.client.request(method, url.clone()))
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let (client, request) = request.build_split();
        let request = request.map_err(|error| fetch_error(&self.start, &error))?;
        let url = request.url().clone();
        // No response arrives until an upload has finished, so an upload gets the longer timeout.
        let timeout = if request.method() == Method::PUT { REQUEST_TIMEOUT } else { IDLE_TIMEOUT };
        with_timeout(timeout, &url, client.execute(request)).await
    }
}

pub(crate) fn may_follow(start: &Url, next: &Url) -> bool {
    next.scheme() == "https" || (next.scheme() == "http" && is_on_loopback(start) && is_on_loopback(next))
}

/// Reads the body, and refuses one whose declared or actual length is over `limit`.
pub(crate) async fn read(mut response: Response, limit: u64) -> Result<Vec<u8>> {
    let url = response.url().clone();
    let oversized =
        || refuse(message!("what {} sends is {}", redacted(&url), too_large(limit); "check the address"));
    if response.content_length().is_some_and(|length| length > limit) {
        return oversized();
    }
    let mut body = Vec::new();
    while let Some(chunk) = with_timeout(IDLE_TIMEOUT, &url, response.chunk()).await? {
        if (body.len() + chunk.len()) as u64 > limit {
            return oversized();
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

async fn with_timeout<T>(
    timeout: Duration,
    url: &Url,
    work: impl Future<Output = reqwest::Result<T>>,
) -> Result<T> {
    match tokio::time::timeout(timeout, work).await {
        Ok(result) => result.map_err(|error| fetch_error(url, &error)),
        Err(late) => Err(fetch_error(url, &late)),
    }
}

fn fetch_error(url: &Url, error: &(dyn std::error::Error + 'static)) -> Error {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    let problem = error.downcast_ref().and_then(explain_tls_failure);
    let problem = problem.unwrap_or_else(|| message!("{cause}"; "check the address and the network"));
    Error::System(problem.context(format_args!("cannot fetch {}", redacted(url))))
}

/// The URL without its query, which may hold a token.
pub(crate) fn redacted(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}
