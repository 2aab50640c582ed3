//! Classifies the HTTP client's errors, and words them for users.

use std::error::Error;

use reqwest::Method;
use tenon_base::{Fault, fault, message};
use tenon_graph::root_cause;
use url::Url;

use super::clients::NoPublicAddress;
use super::tls::explain_tls_failure;
use crate::request::destination;

/// A connection error covers the name lookup, a proxy's tunnel and the TLS handshake.
pub(super) fn nothing_was_sent(error: &reqwest::Error) -> bool {
    error.is_connect() || error.is_builder()
}

pub(super) fn found_no_public_address(error: &reqwest::Error) -> bool {
    causes(error).any(|cause| cause.is::<NoPublicAddress>())
}

/// The fault for a request to `url` that got no whole response.
pub(super) fn no_response(url: &Url, error: reqwest::Error) -> Fault {
    // The URL in the client's error may hold credentials.
    let error = error.without_url();
    let (origin, cause) = (url.origin().ascii_serialization(), root_cause(&error));
    let proxy = error.proxy_url().map(|proxy| proxy.origin().ascii_serialization());
    let message = if let Some(problem) = explain_tls_failure(&error) {
        let through = proxy.map(|proxy| format!(" through the proxy {proxy}")).unwrap_or_default();
        problem.context(format_args!("cannot connect to {origin}{through}"))
    } else if let Some(proxy) = proxy {
        message!(
            "cannot reach {origin} through the proxy {proxy} ({cause})";
            "check HTTPS_PROXY, HTTP_PROXY and NO_PROXY"
        )
    } else if error.is_dns() {
        message!(
            "cannot find the host of {origin} ({cause})"; "check its spelling, and that the network is up"
        )
    } else if error.is_connect() {
        message!(
            "cannot connect to {origin} ({cause})"; "check the scheme and port, and that the server is up"
        )
    } else if error.is_builder() {
        message!("cannot send a request to {} ({cause})", destination(url))
    } else {
        message!(
            "{} gave no complete response ({cause})", destination(url); "it may have acted on the request"
        )
    };
    fault!(Network, message)
}

/// The fault for a request that `first` accepted and redirected to `last`, which answered 429 or 503.
pub(super) fn refused_after_delivery(method: &Method, first: &str, last: &Url, status: u16) -> Fault {
    let last = destination(last);
    let message = format!(
        "{first} may have acted on the {method}, but it redirected to {last}, which answered {status}"
    );
    fault!(Network, message)
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}
