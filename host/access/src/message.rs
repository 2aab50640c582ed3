//! HTTP messages as guests and the journal see them: without credentials.
//!
//! Their JSON form is a stored format. A body is a string if it is UTF-8, `{"base64": "…"}` if it
//! is not, and absent if it is empty.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// A request before credentials are added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpRequest {
    /// The method, as the guest wrote it.
    pub method: String,
    /// The address, as the guest wrote it.
    pub url: String,
    /// The headers, as names and values.
    pub headers: Vec<(String, String)>,
    /// Whether a redirect is returned to the sender, and not followed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub returns_redirects: bool,
    /// The body; empty for none.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "stored_body")]
    pub body: Vec<u8>,
}

impl HttpRequest {
    /// Whether this is a GET or a HEAD, which may be sent twice without harm.
    pub fn is_safe(&self) -> bool {
        ["GET", "HEAD"].iter().any(|safe| self.method.eq_ignore_ascii_case(safe))
    }
}

/// A response after credentials are masked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HttpResponse {
    /// The status code.
    pub status: u16,
    /// The address that answered, after redirects.
    pub url: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// Whether a server accepted the request and redirected it to a GET, which this response answers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_delivery: bool,
    /// The body, decompressed.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "stored_body")]
    pub body: Vec<u8>,
}

impl HttpResponse {
    /// Whether the server declined to act for now: 429 or 503. The request may be sent again.
    pub fn is_refusal(&self) -> bool {
        is_refusal(self.status)
    }

    /// The wait that `Retry-After` asks for, which may be of any length. A date is counted from
    /// the response's own `Date` if it has one, so that the two clocks need not agree.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?;
        if let Ok(seconds) = value.parse() {
            return Some(Duration::from_secs(seconds));
        }
        let until = httpdate::parse_http_date(value).ok()?;
        let sent = self.header("date").and_then(|date| httpdate::parse_http_date(date).ok());
        Some(until.duration_since(sent.unwrap_or_else(SystemTime::now)).unwrap_or_default())
    }

    /// The first header with this lower-case name.
    pub fn header(&self, wanted: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.trim())
    }
}

pub(crate) fn is_refusal(status: u16) -> bool {
    matches!(status, 429 | 503)
}

pub(crate) mod stored_body {
    use std::borrow::Cow;

    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum StoredBody<'a> {
        Text(Cow<'a, str>),
        Binary { base64: String },
    }

    pub fn serialize<S: Serializer>(body: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(body) {
            Ok(text) => StoredBody::Text(text.into()),
            Err(_) => StoredBody::Binary { base64: BASE64_STANDARD.encode(body) },
        }
        .serialize(serializer)
    }

    /// Also uses base64 for UTF-8 with control characters, which take six bytes each in JSON.
    pub fn serialize_compactly<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        if bytes.iter().all(|byte| *byte >= b' ' || b"\t\n\r".contains(byte)) {
            return serialize(bytes, serializer);
        }
        StoredBody::Binary { base64: BASE64_STANDARD.encode(bytes) }.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        match StoredBody::deserialize(deserializer)? {
            StoredBody::Text(text) => Ok(text.into_owned().into_bytes()),
            StoredBody::Binary { base64 } => BASE64_STANDARD.decode(base64).map_err(de::Error::custom),
        }
    }
}
