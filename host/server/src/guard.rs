//! The middleware around every request. Its checks keep other sites' pages away from a local server.

use std::net::IpAddr;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tenon::continue_trace;
use tenon_base::refused;

use crate::AppState;
use crate::error::{ApiError, ApiResult};

/// Default headers, which keep a browser from treating untrusted text as a page.
const SAFE_HEADERS: [(HeaderName, &str); 3] = [
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Guard {
    is_loopback: bool,
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl Guard {
    pub fn new(listening_on: IpAddr, hosts: Vec<String>, origins: Vec<String>) -> tenon::Result<Self> {
        if let Some(host) =
            hosts.iter().find(|host| name_of(host).as_ref() != Some(host) || host.contains('*'))
        {
            return Err(refused!(Invalid,
                "`{host}` is not a host's name"; "write it as in api.example.com, with no scheme or port"
            ));
        }
        let is_origin =
            |origin: &str| authority_of(origin).and_then(name_of).is_some() && !origin.contains('*');
        if let Some(origin) = origins.iter().find(|origin| !is_origin(origin)) {
            return Err(refused!(
                Invalid, "`{origin}` is not an origin"; "write it as in https://app.example.com, with no path"
            ));
        }
        Ok(Self { is_loopback: listening_on.is_loopback(), hosts, origins })
    }

    /// Returns the origin, if it is another site's and is allowed.
    fn admit(&self, headers: &HeaderMap) -> ApiResult<Option<HeaderValue>> {
        let host = match headers.get_all(header::HOST).iter().collect::<Vec<_>>()[..] {
            [host] => host.to_str().unwrap_or_default(),
            _ => return Err(ApiError::invalid("a request needs exactly one `Host` header")),
        };
        if !name_of(host).is_some_and(|name| self.answers_to(&name)) {
            return Err(ApiError::forbidden(format!(
                "this server does not answer to the Host `{host}`; start it with --allow-host NAME"
            )));
        }
        let Some(origin) = headers.get(header::ORIGIN) else { return Ok(None) };
        let text = origin.to_str().unwrap_or_default();
        if self.origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(text)) {
            return Ok(Some(origin.clone()));
        }
        match authority_of(text) {
            Some(authority) if authority.eq_ignore_ascii_case(host) => Ok(None),
            _ => Err(ApiError::forbidden(format!(
                "pages from the Origin `{text}` may not call this server; start it with --allow-origin ORIGIN"
            ))),
        }
    }

    /// A page can rebind a name of its own to this server, but not an address.
    fn answers_to(&self, name: &str) -> bool {
        match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) if address.is_loopback() || !self.is_loopback => true,
            _ => ["localhost"]
                .into_iter()
                .chain(self.hosts.iter().map(String::as_str))
                .any(|own| own.eq_ignore_ascii_case(name)),
        }
    }
}

/// The host of `HOST` or `HOST:PORT`.
fn name_of(authority: &str) -> Option<String> {
    let authority = authority.parse::<Authority>().ok().filter(|_| !authority.contains('@'))?;
    let has_only_port = authority.port().is_some() || authority.as_str() == authority.host();
    has_only_port.then(|| authority.host().to_owned())
}

fn authority_of(origin: &str) -> Option<&str> {
    origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"))
}

pub async fn middleware(State(app): State<AppState>, request: Request, next: Next) -> Response {
    let (began, method) = (Instant::now(), request.method().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();
    let traceparent = request.headers().get("traceparent").cloned();
    let traceparent = traceparent.as_ref().and_then(|header| header.to_str().ok());
    let mut response = match app.guard.admit(request.headers()) {
        Err(refusal) => refusal.into_response(),
        Ok(None) => continue_trace(traceparent, next.run(request)).await,
        Ok(Some(origin)) => continue_trace(traceparent, with_cors(origin, request, next)).await,
    };
    for (name, value) in SAFE_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    app.metrics.observe(route, response.status(), began.elapsed());
    if let Some(refusal) = response.extensions().get::<ApiError>()
        && refusal.status == StatusCode::INTERNAL_SERVER_ERROR
    {
        tracing::error!("{method} {route}: {}", refusal.message);
    }
    let (status, duration_ms) = (response.status().as_u16(), began.elapsed().as_millis() as u64);
    tracing::debug!(%method, route, status, duration_ms, "answered a request");
    response
}

/// Answers a request with CORS headers, for an origin that the operator has allowed.
async fn with_cors(origin: HeaderValue, request: Request, next: Next) -> Response {
    let text = HeaderValue::from_static;
    let mut response = if request.method() == Method::OPTIONS {
        let asked = request.headers().get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
        let allowed = [
            (header::ACCESS_CONTROL_ALLOW_METHODS, text("GET, POST, PUT, DELETE")),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, asked.unwrap_or(text("authorization"))),
            (header::ACCESS_CONTROL_MAX_AGE, text("600")),
        ];
        (StatusCode::NO_CONTENT, allowed).into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().extend([
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
        (header::ACCESS_CONTROL_EXPOSE_HEADERS, text("*")),
        (header::VARY, text("origin")),
    ]);
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(listening_on: &str, host: &str, origin: Option<&str>) -> bool {
        let (hosts, origins) = (vec!["api.example.com".into()], vec!["https://app.example.com".into()]);
        let guard = Guard::new(listening_on.parse().unwrap(), hosts, origins).unwrap();
        let given = [(header::HOST, host)].into_iter().chain(origin.map(|origin| (header::ORIGIN, origin)));
        guard.admit(&given.map(|(name, value)| (name, value.parse().unwrap())).collect()).is_ok()
    }

    #[test]
    fn only_the_servers_own_names_are_hosts() {
        for host in ["localhost", "LOCALHOST:80", "127.0.0.1:7", "[::1]:7", "api.example.com:443"] {
            assert!(admits("127.0.0.1", host, None), "{host}");
        }
        let look_alikes =
            ["localhost.example.org", "127.0.0.1.example.org", "a@localhost", "localhost:x", ""];
        for host in look_alikes.into_iter().chain(["example.com", "localhost/a", "x.api.example.com"]) {
            assert!(!admits("127.0.0.1", host, None) && !admits("0.0.0.0", host, None), "{host}");
        }
        assert!(admits("0.0.0.0", "192.0.2.1:7", None) && !admits("127.0.0.1", "192.0.2.1:7", None));
    }

    #[test]
    fn only_its_own_pages_and_named_sites_are_origins() {
        for origin in ["http://localhost:7", "https://app.example.com"] {
            assert!(admits("127.0.0.1", "localhost:7", Some(origin)), "{origin}");
        }
        for origin in ["null", "", "http://localhost:8", "http://localhost", "http://app.example.com"] {
            assert!(!admits("127.0.0.1", "localhost:7", Some(origin)), "{origin}");
        }
    }
}
