//! Where a redirect leads and what it does to the request, by the rules of `fetch`.

use bytes::Bytes;
use reqwest::header::{HeaderValue, LOCATION};
use reqwest::{Method, Response, StatusCode};
use tenon_base::{Fault, fault};
use url::{ParseError, Url};

use crate::Secrets;
use crate::grant::entry::HttpEntry;
use crate::request::{RequestHead, destination, normalise};

const BODY_HEADERS: &[&str] = &["content-encoding", "content-language", "content-location", "content-type"];
const SAME_ORIGIN_HEADERS: &[&str] = &["authorization", "cookie"];

/// Where a response redirects to, if it does. `from` is the URL without credentials.
pub(super) fn target(response: &Response, from: &Url) -> Result<Option<Url>, Fault> {
    let is_redirect = matches!(response.status().as_u16(), 301 | 302 | 303 | 307 | 308);
    let location = response.headers().get(LOCATION).filter(|_| is_redirect);
    // A relative location is relative to what the server saw.
    let resolved =
        location.map(|location| response.url().join(&String::from_utf8_lossy(location.as_bytes())));
    resolved.map(|url| checked(url, from)).transpose()
}

/// Removes what `entry` added to the URL from the `Location` that a guest will see. If that were only masked, the
/// guest could not follow it.
pub(super) fn remove_credentials(response: &mut Response, entry: &HttpEntry, secrets: &Secrets) {
    let Some(location) = response.headers().get(LOCATION) else { return };
    let target = response.url().join(&String::from_utf8_lossy(location.as_bytes())).ok();
    let Some(target) = target.filter(|target| entry.url.matches_origin(target)) else { return };
    let mut plain = target.clone();
    entry.injection.remove_from(&mut plain, entry.url.depth(), secrets);
    if plain != target
        && let Ok(location) = HeaderValue::from_str(plain.as_str())
    {
        response.headers_mut().insert(LOCATION, location);
    }
}

/// Checks a redirect's URL by the same rules as a guest's URL.
pub(super) fn checked(parsed: Result<Url, ParseError>, from: &Url) -> Result<Url, Fault> {
    parsed.map_err(|error| error.to_string().into()).and_then(normalise).map_err(|problem| {
        fault!(Network, "the redirect from {} cannot be followed: {problem}", destination(from))
    })
}

/// Rewrites a request for the next hop.
pub(super) fn follow(head: &mut RequestHead, body: &mut Bytes, status: StatusCode, target: Url) {
    let becomes_get = match status.as_u16() {
        301 | 302 => head.method == Method::POST,
        303 => head.method != Method::GET && head.method != Method::HEAD,
        _ => false,
    };
    if becomes_get {
        head.method = Method::GET;
        head.drop_headers(|name| BODY_HEADERS.contains(&name));
        body.clear();
    }
    if target.origin() != head.url.origin() {
        head.drop_headers(|name| SAME_ORIGIN_HEADERS.contains(&name));
    }
    head.url = target;
}
