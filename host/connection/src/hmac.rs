//! The type `hmac`: a header that holds an HMAC of parts of the request.

use jiff::Timestamp;
use reqwest::Request;
use reqwest::header::HeaderName;
use ring::hmac;
use serde::Deserialize;
use tenon_access::{BinaryEncoding, HmacAlgorithm, RequestSigner, SecretText, Secrets};
use tenon_base::{Fault, fault};

use crate::{body_of, host_of, sensitive_header, sha256};

const MAX_MESSAGE_PARTS: usize = 32;
const FIELDS: [(&str, TemplatePart); 9] = [
    ("body", TemplatePart::Body),
    ("body_sha256", TemplatePart::BodyDigest),
    ("method", TemplatePart::Method),
    ("host", TemplatePart::Host),
    ("path", TemplatePart::Path),
    ("query", TemplatePart::Query),
    ("path_and_query", TemplatePart::PathAndQuery),
    ("timestamp", TemplatePart::Seconds),
    ("timestamp_ms", TemplatePart::Milliseconds),
];

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HmacSettings {
    pub secret: SecretText,
    /// How the secret is written, if it is not the key itself.
    secret_encoding: Option<BinaryEncoding>,
    #[serde(default)]
    algorithm: HmacAlgorithm,
    #[serde(default)]
    encoding: BinaryEncoding,
    header: Option<SignatureHeader>,
    #[serde(default)]
    prefix: String,
    #[serde(default)]
    message: SignedTemplate,
    timestamp_header: Option<SignatureHeader>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct SignatureHeader(HeaderName);

impl TryFrom<String> for SignatureHeader {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        tenon_access::settable_header(&name).map(Self)
    }
}

/// What is signed, such as `{timestamp}.{body}`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct SignedTemplate(Vec<TemplatePart>);

#[derive(Clone, Debug, PartialEq)]
enum TemplatePart {
    Text(String),
    Body,
    BodyDigest,
    Method,
    Host,
    Path,
    Query,
    PathAndQuery,
    Seconds,
    Milliseconds,
}

impl Default for SignedTemplate {
    fn default() -> Self {
        Self(vec![TemplatePart::Body])
    }
}

impl TryFrom<String> for SignedTemplate {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let unknown = || {
            let known = FIELDS.map(|(name, _)| format!("{{{name}}}")).join(", ");
            format!("`message` has a `{{` that begins no part of the request; use {known}")
        };
        let text = |text: &str| (!text.is_empty()).then(|| TemplatePart::Text(text.to_owned()));
        let (mut parts, mut rest) = (Vec::new(), written.as_str());
        while let Some((before, opened)) = rest.split_once('{') {
            let (name, after) = opened.split_once('}').ok_or_else(unknown)?;
            parts.extend(text(before));
            parts.push(FIELDS.into_iter().find(|(known, _)| *known == name).ok_or_else(unknown)?.1);
            rest = after;
        }
        if parts.is_empty() {
            return Err("`message` names no part of the request; write one such as {body}".into());
        }
        parts.extend(text(rest));
        if parts.len() > MAX_MESSAGE_PARTS {
            return Err(format!("`message` has more than {MAX_MESSAGE_PARTS} parts; sign fewer"));
        }
        Ok(Self(parts))
    }
}

impl HmacSettings {
    pub fn check(&self) -> Result<(), String> {
        let signs_time = self
            .message
            .0
            .iter()
            .any(|part| matches!(part, TemplatePart::Seconds | TemplatePart::Milliseconds));
        if signs_time && self.timestamp_header.is_none() {
            return Err("`message` signs a time that the server is not told; set `timestamp_header`".into());
        }
        if self.prefix.contains(char::is_control) {
            return Err("`prefix` holds a line break or a control character; remove it".into());
        }
        Ok(())
    }

    pub fn signer(&self, secrets: &Secrets) -> Result<HmacSigner, Fault> {
        let secret = self.secret.render(secrets)?;
        let bytes = match self.secret_encoding {
            None => Some(secret.into_bytes()),
            Some(encoding) => encoding.decode(&secret),
        };
        let bytes = bytes.filter(|bytes| !bytes.is_empty()).ok_or_else(
            || fault!(Config, "its `secret` is empty, or is not in its `secret_encoding`"; "store it again"),
        )?;
        Ok(HmacSigner { key: self.algorithm.key(&bytes), settings: self.clone() })
    }
}

pub(crate) struct HmacSigner {
    key: hmac::Key,
    settings: HmacSettings,
}

impl HmacSigner {
    pub fn sign_data(&self, data: &[u8]) -> Vec<u8> {
        hmac::sign(&self.key, data).as_ref().to_vec()
    }
}

impl RequestSigner for HmacSigner {
    fn sign(&self, request: &mut Request) -> Result<(), Fault> {
        let HmacSettings { encoding, header, prefix, message, timestamp_header, .. } = &self.settings;
        let (now, url, mut context) = (Timestamp::now(), request.url(), hmac::Context::with_key(&self.key));
        for part in &message.0 {
            match part {
                TemplatePart::Text(text) => context.update(text.as_bytes()),
                TemplatePart::Body => context.update(body_of(request)),
                TemplatePart::BodyDigest => context.update(hex::encode(sha256(body_of(request))).as_bytes()),
                TemplatePart::Method => context.update(request.method().as_str().as_bytes()),
                TemplatePart::Host => context.update(host_of(url).as_bytes()),
                TemplatePart::Path => context.update(url.path().as_bytes()),
                TemplatePart::Query => context.update(url.query().unwrap_or_default().as_bytes()),
                TemplatePart::PathAndQuery => context.update(url[url::Position::BeforePath..].as_bytes()),
                TemplatePart::Seconds => context.update(now.as_second().to_string().as_bytes()),
                TemplatePart::Milliseconds => context.update(now.as_millisecond().to_string().as_bytes()),
            }
        }
        let signature = encoding.encode(context.sign());
        let name = header.clone().map_or(HeaderName::from_static("x-signature"), |header| header.0);
        request.headers_mut().insert(name, sensitive_header(&format!("{prefix}{signature}"))?);
        if let Some(SignatureHeader(name)) = timestamp_header {
            let is_fine = message.0.contains(&TemplatePart::Milliseconds);
            let time = if is_fine { now.as_millisecond() } else { now.as_second() };
            request.headers_mut().insert(name, time.into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_random_message_is_refused_or_keeps_all_of_its_text() {
        let pieces = ["{body}", "{path}", "{timestamp_ms}", "{", "}", ".", "\n", "é", "body", "{nope}"];
        let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            let written: String = (0..rng.usize(..6)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let Ok(SignedTemplate(parts)) = SignedTemplate::try_from(written.clone()) else { continue };
            let spelling = |part: TemplatePart| match part {
                TemplatePart::Text(text) => text,
                field => format!("{{{}}}", FIELDS.iter().find(|(_, known)| *known == field).unwrap().0),
            };
            assert_eq!(parts.into_iter().map(spelling).collect::<String>(), written);
            assert!(!written.contains("{nope}"));
            accepted += 1;
        }
        assert!(accepted > 300, "{accepted}");
    }
}
