//! A guest's request, parsed once, so that what is checked is what is sent.

use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tenon_base::{ErrorMessage, Fault, FaultKind, QualifiedName, message};
use tenon_graph::abridged;
use url::Url;

use crate::HttpRequest;

const MAX_QUOTED_CHARS: usize = 200;
/// The HTTP client's limit on a URL's length, minus space for credentials.
const MAX_URL_BYTES: usize = 60_000;
/// `HeaderMap` panics when it outgrows its index, and a guest must not be able to cause that.
const MAX_HEADERS: usize = 256;

/// Headers that the host sets. A guest's values for them are dropped, as `fetch` drops them.
const RESERVED_HEADERS: &[&str] = &[
    // Framing and the connection.
    "connection",
    "content-length",
    "expect",
    "host",
    "http2-settings",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    // These could make a server echo a credential in a form that the masker cannot read.
    "accept-charset",
    "accept-encoding",
];

/// Headers by which some servers route in place of the host and path that were checked.
const REROUTING_HEADERS: &[&str] = &["x-forwarded-host", "x-original-url", "x-rewrite-url"];

/// A request without its body.
#[derive(Clone)]
pub(crate) struct RequestHead {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
}

impl RequestHead {
    pub fn parse(who: &QualifiedName, request: &HttpRequest) -> Result<Self, Fault> {
        let invalid = |problem: ErrorMessage| {
            Fault::new(
                FaultKind::InvalidInput,
                problem.context(format_args!("`{who}` made an invalid request")),
            )
        };
        let url = Url::parse(&request.url).map_err(|error| format!("the URL is not valid ({error})").into());
        let mut head = Self {
            method: parse_method(&request.method).map_err(|problem| invalid(problem.into()))?,
            url: url.and_then(normalise).map_err(invalid)?,
            headers: parse_headers(&request.headers).map_err(|problem| invalid(problem.into()))?,
        };
        head.drop_headers(|name| is_reserved_header(name) || REROUTING_HEADERS.contains(&name));
        Ok(head)
    }

    /// Removes the headers that `unwanted` picks by their [`folded`] names.
    pub fn drop_headers(&mut self, unwanted: impl Fn(&str) -> bool) {
        let names: Vec<_> = self.headers.keys().filter(|name| unwanted(&folded(name))).cloned().collect();
        for name in names {
            self.headers.remove(name);
        }
    }
}

/// A header's name as CGI-style servers see it, which treat `X_Key` and `X-Key` as the same.
pub(crate) fn folded(name: &HeaderName) -> String {
    name.as_str().replace('_', "-")
}

fn is_reserved_header(name: &str) -> bool {
    RESERVED_HEADERS.contains(&name) || name.starts_with("proxy-")
}

/// Parses a method, and converts it to upper case.
pub(crate) fn parse_method(text: &str) -> Result<Method, String> {
    let method = Method::from_bytes(text.to_ascii_uppercase().as_bytes())
        .map_err(|_| format!("{:?} is not an HTTP method", abridged(text, MAX_QUOTED_CHARS)))?;
    // CONNECT opens a tunnel, and TRACE and TRACK echo the request with its credentials.
    if matches!(method.as_str(), "CONNECT" | "TRACE" | "TRACK") {
        return Err(format!("the method {method} is never sent"));
    }
    Ok(method)
}

pub(crate) fn parse_header_name(name: &str) -> Result<HeaderName, String> {
    name.parse().map_err(|_| format!("{:?} is not a header name", abridged(name, MAX_QUOTED_CHARS)))
}

/// Parses the name of a header that the operator wants on requests.
pub fn settable_header(name: &str) -> Result<HeaderName, String> {
    let name = parse_header_name(name)?;
    if is_reserved_header(name.as_str()) {
        return Err(format!("Tenon sets the header {name} itself; leave it out"));
    }
    Ok(name)
}

fn parse_headers(headers: &[(String, String)]) -> Result<HeaderMap, String> {
    if headers.len() > MAX_HEADERS {
        return Err(format!("it has more than {MAX_HEADERS} headers"));
    }
    let parse = |(name, value): &(String, String)| {
        let name = parse_header_name(name)?;
        let value = HeaderValue::from_bytes(value.trim_ascii().as_bytes())
            .map_err(|_| format!("the header {name} holds a line break or a control character"))?;
        Ok((name, value))
    };
    headers.iter().map(parse).collect()
}

/// The form in which a URL is both matched and sent. The parser has already dealt with case,
/// international names, numeric addresses, default ports and dot segments.
pub(crate) fn normalise(mut url: Url) -> Result<Url, ErrorMessage> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err("the URL must begin with https:// or http://".into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(message!("the URL holds a user name or password"; "use an Authorization header"));
    }
    url.set_fragment(None);
    if url.as_str().len() > MAX_URL_BYTES {
        return Err(format!("the URL is longer than {MAX_URL_BYTES} bytes").into());
    }
    if let Some(written) = url.domain() {
        let name = written.strip_suffix('.').unwrap_or(written).to_owned();
        if !is_host_name(&name) || url.set_host(Some(&name)).is_err() {
            return Err("the URL's host is not a valid name".into());
        }
    }
    Ok(url)
}

fn is_host_name(name: &str) -> bool {
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    name.len() <= 253 && name.split('.').all(|label| !label.is_empty() && label.bytes().all(is_name_byte))
}

/// Formats a URL for messages, without its query, which may hold secrets. The path is not shortened, because
/// a credential that a redirect put there could not be masked once cut.
pub(crate) fn destination(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path()
}
