//! The type `aws_sigv4`: AWS Signature Version 4, in the `Authorization` header.

use std::collections::BTreeMap;

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use reqwest::Request;
use reqwest::header::AUTHORIZATION;
use ring::hmac;
use serde::Deserialize;
use tenon_access::{RequestSigner, SecretText, Secrets};
use tenon_base::Fault;
use url::Url;

use crate::{body_of, host_of, sensitive_header, sha256};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const SESSION_TOKEN: &str = "x-amz-security-token";

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SigV4Settings {
    pub access_key_id: SecretText,
    pub secret_access_key: SecretText,
    pub session_token: Option<SecretText>,
    region: String,
    service: String,
}

impl SigV4Settings {
    pub fn check(&self) -> Result<(), String> {
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        for (key, value, example) in [("region", &self.region, "us-east-1"), ("service", &self.service, "s3")]
        {
            if value.is_empty() || !value.bytes().all(is_plain) {
                return Err(format!("`{key}` is not a name of AWS's; write one such as {example}"));
            }
        }
        Ok(())
    }

    pub fn signer(&self, secrets: &Secrets) -> Result<SigV4Signer, Fault> {
        Ok(SigV4Signer {
            access_key_id: self.access_key_id.render(secrets)?,
            secret_access_key: self.secret_access_key.render(secrets)?,
            session_token: self.session_token.as_ref().map(|token| token.render(secrets)).transpose()?,
            region: self.region.clone(),
            service: self.service.clone(),
        })
    }
}

pub(crate) struct SigV4Signer {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    region: String,
    service: String,
}

impl RequestSigner for SigV4Signer {
    fn sign(&self, request: &mut Request) -> Result<(), Fault> {
        self.respell(request.url_mut());
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string();
        let body_digest = hex::encode(sha256(body_of(request)));
        let headers = request.headers_mut();
        headers.insert("x-amz-date", sensitive_header(&time)?);
        headers.insert("x-amz-content-sha256", sensitive_header(&body_digest)?);
        match &self.session_token {
            Some(token) => headers.insert(SESSION_TOKEN, sensitive_header(token)?),
            None => headers.remove(SESSION_TOKEN),
        };
        let authorization = self.authorization(request, &time, &body_digest);
        request.headers_mut().insert(AUTHORIZATION, sensitive_header(&authorization)?);
        Ok(())
    }
}

impl SigV4Signer {
    /// S3 signs a path as it is sent. Other services drop its empty segments, and escape it a second time.
    fn is_s3(&self) -> bool {
        matches!(self.service.as_str(), "s3" | "s3-outposts" | "s3-object-lambda" | "s3express")
    }

    /// Escapes the URL as AWS does. Servers disagree on other spellings, such as `+` for a space.
    fn respell(&self, url: &mut Url) {
        let respelt = |text: &str| escaped(&percent_decode_str(text).collect::<Vec<_>>());
        if self.is_s3() {
            url.set_path(&url.path().split('/').map(respelt).collect::<Vec<_>>().join("/"));
        }
        let query = url.query().unwrap_or_default().replace('+', "%20");
        let pair = |pair: &str| pair.splitn(2, '=').map(respelt).collect::<Vec<_>>().join("=");
        let query = query.split('&').filter(|pair| !pair.is_empty()).map(pair).collect::<Vec<_>>().join("&");
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    }

    fn authorization(&self, request: &Request, time: &str, body_digest: &str) -> String {
        let (url, headers) = (request.url(), signed_headers(request));
        let names = headers.keys().copied().collect::<Vec<_>>().join(";");
        let (method, path, query) = (request.method(), self.canonical_path(url), canonical_query(url));
        let mut canonical = format!("{method}\n{path}\n{query}\n").into_bytes();
        for (name, value) in &headers {
            canonical.extend([name.as_bytes(), b":", value, b"\n"].concat());
        }
        canonical.extend(format!("\n{names}\n{body_digest}").bytes());

        let scope_parts = [&time[..8], &self.region, &self.service, "aws4_request"];
        let scope = scope_parts.join("/");
        let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex::encode(sha256(&canonical)));
        let mac = |key: Vec<u8>, data: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), data.as_bytes()).as_ref().to_vec()
        };
        let key = scope_parts.into_iter().fold(format!("AWS4{}", self.secret_access_key).into_bytes(), mac);
        let (id, signature) = (&self.access_key_id, hex::encode(mac(key, &text)));
        format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}")
    }

    fn canonical_path(&self, url: &Url) -> String {
        if self.is_s3() {
            return url.path().to_owned();
        }
        let segments = url.path().split('/').filter(|segment| !segment.is_empty());
        let path: String = segments.map(|segment| format!("/{}", escaped(segment.as_bytes()))).collect();
        if url.path().ends_with('/') { path + "/" } else { path }
    }
}

fn escaped(bytes: &[u8]) -> String {
    percent_encode(bytes, ESCAPED).to_string()
}

fn canonical_query(url: &Url) -> String {
    let pairs = url.query().into_iter().flat_map(|query| query.split('&'));
    let mut pairs: Vec<_> = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, ""))).collect();
    pairs.sort_unstable();
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

/// The headers that AWS requires to be signed. A proxy may change the others.
fn signed_headers(request: &Request) -> BTreeMap<&str, Vec<u8>> {
    let mut signed = BTreeMap::from([("host", host_of(request.url()).as_bytes().to_vec())]);
    for name in request.headers().keys().map(|name| name.as_str()) {
        if name.starts_with("x-amz") || matches!(name, "content-type" | "content-md5") {
            let values = request.headers().get_all(name).into_iter().map(|value| {
                let words = value.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
                words.collect::<Vec<_>>().join(&b' ')
            });
            signed.insert(name, values.collect::<Vec<_>>().join(&b','));
        }
    }
    signed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signer(service: &str) -> SigV4Signer {
        SigV4Signer {
            access_key_id: "AKIDEXAMPLE".into(),
            secret_access_key: "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY".into(),
            session_token: None,
            region: "us-east-1".into(),
            service: service.into(),
        }
    }

    /// These are `get-vanilla` and `get-vanilla-query-order-key-case` of AWS's test suite.
    #[test]
    fn signatures_are_those_that_aws_publishes() {
        for (query, signature) in [
            ("", "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"),
            (
                "?Param2=value2&Param1=value1",
                "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500",
            ),
        ] {
            let (url, time) = (format!("https://example.amazonaws.com/{query}"), "20150830T123600Z");
            let mut request = Request::new(reqwest::Method::GET, url.parse().unwrap());
            request.headers_mut().insert("x-amz-date", time.parse().unwrap());
            let header = signer("service").authorization(&request, time, &hex::encode(sha256(b"")));
            assert!(header.ends_with(&format!("SignedHeaders=host;x-amz-date, Signature={signature}")));
        }
    }

    /// The grant was checked against the first spelling.
    #[test]
    fn respelling_a_random_url_keeps_its_meaning() {
        let pieces = ["a", "/", "%2F", "+", "%20", "%", "é", "=", "&", "?", "~", "*", ".", "%2e", "%25", ":"];
        let meaning = |url: &Url| {
            let segments = url.path().split('/').map(|it| percent_decode_str(it).collect::<Vec<_>>());
            (segments.collect::<Vec<_>>(), url.query_pairs().into_owned().collect::<Vec<_>>())
        };
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..3000 {
            let rest: String = (0..rng.usize(..12)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let written: Url = format!("https://example.com/{rest}").parse().unwrap();
            let mut respelt = written.clone();
            signer("s3").respell(&mut respelt);
            assert_eq!(meaning(&respelt), meaning(&written), "{written}");
        }
    }
}
