//! HTTP for sources: encrypted unless it stays on this machine, and bounded in size and time.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, Url, redirect};
use tenon_access::{explain_tls_failure, is_on_loopback, trusted_client};

use crate::{Error, Result, refused, too_large};

const MAX_REDIRECTS: usize = 10;
const SILENCE: Duration = Duration::from_secs(60);
const WHOLE_REQUEST: Duration = Duration::from_secs(30 * 60);

pub(crate) struct Http {
    client: reqwest::Client,
    /// What the operator named. The servers that it leads to are a stranger's choice.
    start: Url,
}

impl Http {
    pub fn new(start: &Url) -> Result<Self> {
        let first = start.clone();
        let policy = redirect::Policy::custom(move |attempt| match attempt.previous().len() {
            hops if hops > MAX_REDIRECTS => attempt.error("it redirects too often"),
            _ if may_lead(&first, attempt.url()) => attempt.follow(),
            _ => attempt.error("it redirects to an address that is not HTTPS"),
        });
        let builder = trusted_client(start).map_err(|fault| Error::Unavailable(fault.message))?;
        let client = builder.redirect(policy).referer(false).timeout(WHOLE_REQUEST).build();
        Ok(Self { client: client.map_err(|error| unreachable_at(start, &error))?, start: start.clone() })
    }

    pub fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        if !may_lead(&self.start, url) {
            return refused(format!("{} is not HTTPS; plain HTTP is only for this machine", shown(url)));
        }
        Ok(self.client.request(method, url.clone()))
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let (client, request) = request.build_split();
        let request = request.map_err(|error| unreachable_at(&self.start, &error))?;
        let url = request.url().clone();
        // An upload is silent for as long as it takes.
        let patience = if request.method() == Method::PUT { WHOLE_REQUEST } else { SILENCE };
        within(patience, &url, client.execute(request)).await
    }
}

pub(crate) fn may_lead(start: &Url, next: &Url) -> bool {
    next.scheme() == "https" || (next.scheme() == "http" && is_on_loopback(start) && is_on_loopback(next))
}

/// The body, unless it is announced or turns out to be longer than `limit`.
pub(crate) async fn read(mut response: Response, limit: u64) -> Result<Vec<u8>> {
    let url = response.url().clone();
    let oversized =
        || refused(format!("what {} sends is {}; check the address", shown(&url), too_large(limit)));
    if response.content_length().is_some_and(|length| length > limit) {
        return oversized();
    }
    let mut body = Vec::new();
    while let Some(chunk) = within(SILENCE, &url, response.chunk()).await? {
        if (body.len() + chunk.len()) as u64 > limit {
            return oversized();
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

async fn within<T>(
    patience: Duration,
    url: &Url,
    work: impl Future<Output = reqwest::Result<T>>,
) -> Result<T> {
    match tokio::time::timeout(patience, work).await {
        Ok(result) => result.map_err(|error| unreachable_at(url, &error)),
        Err(late) => Err(unreachable_at(url, &late)),
    }
}

fn unreachable_at(url: &Url, error: &(dyn std::error::Error + 'static)) -> Error {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    let problem = error.downcast_ref().and_then(explain_tls_failure);
    let problem = problem.unwrap_or_else(|| format!("{cause}; check the address and the network"));
    Error::Unavailable(format!("cannot fetch {}: {problem}", shown(url)))
}

/// Without its query, which may hold a token.
pub(crate) fn shown(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}
