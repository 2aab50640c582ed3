//! The type `aws_sigv4`: AWS Signature Version 4, in the `Authorization` header.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningInstructions,
    SigningSettings, UriPathNormalizationMode, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use reqwest::Request;
use serde::Deserialize;
use tenon_access::{RequestSigner, SecretText, Secrets};
use tenon_base::{Fault, fault};
use url::Url;

use crate::metadata::{AwsMetadata, MetadataService};
use crate::oauth::Address;
use crate::{body_of, sensitive_header};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// The signer panics if a query grows past 64 KB as it escapes it, and escaping can triple its length.
const MAX_URL_BYTES: usize = 16 << 10;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SigV4Settings {
    access_key_id: Option<SecretText>,
    secret_access_key: Option<SecretText>,
    session_token: Option<SecretText>,
    /// The service that gives the keys, in place of the three above.
    pub metadata: Option<AwsMetadata>,
    metadata_url: Option<Address>,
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
        if self.metadata.is_some() && !self.texts().is_empty() {
            return Err("this connection has both keys and `metadata`; keep one".into());
        }
        if self.metadata.is_none() && self.metadata_url.is_some() {
            return Err("`metadata_url` has no effect alone; set `metadata` to `ec2` or `container`".into());
        }
        if self.metadata.is_none() && (self.access_key_id.is_none() || self.secret_access_key.is_none()) {
            return Err(
                "this connection lacks a key; set `access_key_id` and `secret_access_key`, or `metadata`"
                    .into(),
            );
        }
        Ok(())
    }

    pub fn texts(&self) -> Vec<&SecretText> {
        [&self.access_key_id, &self.secret_access_key, &self.session_token].into_iter().flatten().collect()
    }

    /// The metadata service that gives the keys, if one does.
    pub fn source(&self, secrets: &Secrets) -> Result<Option<MetadataService>, Fault> {
        self.metadata
            .map(|kind| MetadataService::of_aws(kind, self.metadata_url.as_ref(), secrets))
            .transpose()
    }

    /// The keys in the settings.
    pub fn keys(&self, secrets: &Secrets) -> Result<Credentials, Fault> {
        let render = |text: &Option<SecretText>| text.as_ref().map(|text| text.render(secrets)).transpose();
        let (id, secret) = (render(&self.access_key_id)?, render(&self.secret_access_key)?);
        let (id, secret) = id.zip(secret).expect("the settings were checked");
        Ok(Credentials::new(id, secret, render(&self.session_token)?, None, "settings"))
    }

    pub fn signer(&self, keys: Credentials) -> SigV4Signer {
        SigV4Signer { keys, region: self.region.clone(), service: self.service.clone() }
    }
}

pub(crate) struct SigV4Signer {
    keys: Credentials,
    region: String,
    service: String,
}

impl RequestSigner for SigV4Signer {
    fn sign(&self, request: &mut Request) -> Result<(), Fault> {
        self.respell(request.url_mut());
        if request.url().as_str().len() > MAX_URL_BYTES {
            return Err(
                fault!(InvalidInput, "a URL that is signed for AWS may have 16 KB"; "send the data in the body"),
            );
        }
        request.headers_mut().remove("x-amz-security-token");
        // The signer's errors may quote a header.
        let signed = self.signed(request).ok_or_else(|| {
            fault!(InvalidInput, "the request cannot be signed for AWS"; "write its URL and its `x-amz` headers in ASCII")
        })?;
        for header in signed.into_parts().0 {
            request.headers_mut().insert(header.name(), sensitive_header(header.value())?);
        }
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
        let respelt =
            |text: &str| percent_encode(&percent_decode_str(text).collect::<Vec<_>>(), ESCAPED).to_string();
        if self.is_s3() {
            url.set_path(&url.path().split('/').map(respelt).collect::<Vec<_>>().join("/"));
        }
        let query = url.query().unwrap_or_default().replace('+', "%20");
        let pair = |pair: &str| pair.splitn(2, '=').map(respelt).collect::<Vec<_>>().join("=");
        let query = query.split('&').filter(|pair| !pair.is_empty()).map(pair).collect::<Vec<_>>().join("&");
        url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    }

    /// Only the headers that AWS requires are signed, since a proxy may change the others.
    fn signed(&self, request: &Request) -> Option<SigningInstructions> {
        let mut settings = SigningSettings::default();
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        if self.is_s3() {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        }
        let identity = self.keys.clone().into();
        let parameters =
            SigningParams::builder().identity(&identity).region(&self.region).name(&self.service);
        let parameters = parameters.time(SystemTime::now()).settings(settings).build().ok()?.into();
        let headers = request.headers().iter().map(|(name, value)| (name.as_str(), value));
        let headers: Vec<_> = headers
            .filter(|(name, _)| name.starts_with("x-amz") || matches!(*name, "content-type" | "content-md5"))
            .map(|(name, value)| Some((name, str::from_utf8(value.as_bytes()).ok()?)))
            .collect::<Option<_>>()?;
        let (method, body) = (request.method().as_str(), SignableBody::Bytes(body_of(request)));
        let signable =
            SignableRequest::new(method, request.url().as_str(), headers.into_iter(), body).ok()?;
        Some(sign(signable, &parameters).ok()?.into_parts().0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signer(service: &str) -> SigV4Signer {
        let keys = Credentials::new("AKIDEXAMPLE", "made-up", None, None, "test");
        SigV4Signer { keys, region: "us-east-1".into(), service: service.into() }
    }

    #[test]
    fn a_url_of_any_length_is_signed_or_refused() {
        for (piece, count, is_signed) in [("a&", 8000, true), ("%FF", 5400, true), ("a&", 30_000, false)] {
            let url = format!("https://example.com/?{}", piece.repeat(count));
            let mut request = Request::new(reqwest::Method::GET, url.parse().unwrap());
            assert_eq!(signer("sqs").sign(&mut request).is_ok(), is_signed);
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
