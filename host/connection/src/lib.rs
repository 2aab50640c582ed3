//! Tenon's connections: the `[connections.NAME]` tables, and the credentials that they give to requests.
//!
//! The egress path asks [`Connections`] for a credential as each request leaves. That happens outside the
//! journal, so a resumed request gets a fresh token and no token is ever recorded.

mod connections;
mod hmac;
mod jwt;
mod metadata;
mod oauth;
mod settings;
mod sigv4;

pub use connections::{ConnectionSource, Connections};
pub use oauth::SignInPrompt;
pub use settings::Connection;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::header::HeaderValue;
use ring::rand::{SecureRandom, SystemRandom};
use tenon_base::{Fault, fault};

/// Seconds since the Unix epoch.
fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// 256 random bits, as text that needs no escaping in a URL.
fn random_text() -> Result<String, Fault> {
    let mut bytes = [0; 32];
    SystemRandom::new().fill(&mut bytes).map_err(|_| fault!(Config, "the system gave no random numbers"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

fn sha256(bytes: &[u8]) -> ring::digest::Digest {
    ring::digest::digest(&ring::digest::SHA256, bytes)
}

fn sensitive_header(text: &str) -> Result<HeaderValue, Fault> {
    let mut value = HeaderValue::from_str(text).map_err(
        |_| fault!(Config, "a credential holds a line break or a control character"; "store it again"),
    )?;
    value.set_sensitive(true);
    Ok(value)
}

fn body_of(request: &reqwest::Request) -> &[u8] {
    request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default()
}

/// The value of the `Host` header.
fn host_of(url: &url::Url) -> &str {
    &url[url::Position::BeforeHost..url::Position::AfterPort]
}
