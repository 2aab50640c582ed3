//! Checks that a webhook's request comes from its sender, and says what makes another request a repeat of it.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use http::HeaderMap;
use ring::hmac;
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tenon_access::{BinaryEncoding, HmacAlgorithm, SecretText};
use tenon_base::{Result, digest, fault, refused};

/// How far a signed time may be from this machine's clock. The vendors' own libraries allow the same.
const TOLERANCE_SECONDS: u64 = 300;
/// How long a request that signs its time must be recognised as a repeat. It passes for twice the tolerance, and
/// the rest allows for a slow body and for servers whose clocks differ.
pub const REPLAY_WINDOW: Duration = Duration::from_secs(12 * TOLERANCE_SECONDS);
/// A header or a parameter whose name has one of these words does not reach a run.
const CREDENTIAL_WORDS: [&str; 14] = [
    "apikey",
    "assertion",
    "auth",
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "hmac",
    "jwt",
    "password",
    "secret",
    "sig",
    "signature",
    "token",
];

#[derive(Clone, Deserialize)]
#[serde(try_from = "VerifySettings")]
pub struct Verifier(VerifySettings);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct VerifySettings {
    scheme: SignatureScheme,
    secret: Option<SecretText>,
    header: Option<String>,
    query: Option<String>,
    prefix: Option<String>,
    algorithm: Option<HmacAlgorithm>,
    encoding: Option<BinaryEncoding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SignatureScheme {
    Github,
    Stripe,
    Slack,
    Standard,
    Hmac,
    Token,
    None,
}

/// A request as it arrived.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub headers: &'a HeaderMap,
    pub query: &'a str,
    pub body: &'a [u8],
}

/// What two deliveries of one event share.
#[derive(Debug, PartialEq)]
pub struct Identity {
    /// A digest. Without one, each delivery is a new event.
    pub key: Option<String>,
    /// Whether a recording of the request would pass at any later time.
    pub is_replayable: bool,
}

/// What a request's headers say was signed.
#[derive(Default)]
struct SignatureHeaders {
    /// The text that is signed before the body.
    preamble: String,
    /// One of these must be right. A sender gives several while it changes its secret.
    signatures: Vec<Vec<u8>>,
}

impl Verifier {
    pub fn scheme(&self) -> String {
        format!("{:?}", self.0.scheme).to_lowercase()
    }

    pub fn secret(&self) -> Option<&SecretText> {
        self.0.secret.as_ref()
    }

    pub fn is_slack(&self) -> bool {
        self.0.scheme == SignatureScheme::Slack
    }

    /// Refuses what can be refused before the body is read. `now` is in seconds since 1970.
    pub fn check_head(&self, request: Request, secret: &str, now: u64) -> Result<()> {
        self.signed(request, secret, now).map(drop)
    }

    pub fn verify(&self, request: Request, secret: &str, now: u64) -> Result<Identity> {
        let Some(SignatureHeaders { preamble, signatures }) = self.signed(request, secret, now)? else {
            let key = request.headers.get("idempotency-key").map(digest);
            return Ok(Identity { key, is_replayable: false });
        };
        let mut mac = hmac::Context::with_key(&self.key(secret)?);
        mac.update(preamble.as_bytes());
        mac.update(request.body);
        let expected = mac.sign();
        if !signatures.iter().any(|given| given.ct_eq(expected.as_ref()).into()) {
            return Err(
                refused!(Denied, "the signature does not fit the body"; "sign the exact bytes, with this webhook's secret"),
            );
        }
        // A retry is signed anew, so an event is known by its id wherever that is signed.
        #[derive(Default, Deserialize)]
        struct Ids {
            id: Option<String>,
            event_id: Option<String>,
        }
        let ids = || serde_json::from_slice::<Ids>(request.body).unwrap_or_default();
        let key = match self.0.scheme {
            SignatureScheme::Stripe => ids().id.map(digest),
            SignatureScheme::Slack => ids().event_id.map(digest),
            SignatureScheme::Standard => Some(digest(request.standard_header("id")?)),
            _ => None,
        };
        let key = key.unwrap_or_else(|| digest([preamble, digest(request.body)].concat()));
        Ok(Identity { key: Some(key), is_replayable: self.is_replayable() })
    }

    /// Whether the scheme signs no time, so that a recorded request passes for ever.
    fn is_replayable(&self) -> bool {
        matches!(self.0.scheme, SignatureScheme::Github | SignatureScheme::Hmac)
    }

    /// Whether a header or a query parameter must be kept from the run.
    pub fn is_credential(&self, name: &str) -> bool {
        let spaced = lower_words(name);
        let words: Vec<_> = spaced.split(['-', '_', '.']).collect();
        let is_own =
            [&self.0.header, &self.0.query].into_iter().flatten().any(|own| own.eq_ignore_ascii_case(name));
        let is_key = matches!(words[..], [.., "api" | "access" | "subscription" | "functions", "key"]);
        is_own || is_key || words.iter().any(|word| CREDENTIAL_WORDS.contains(word))
    }

    /// Returns `None` if the request needs no signature.
    fn signed(&self, request: Request, secret: &str, now: u64) -> Result<Option<SignatureHeaders>> {
        let hex_after = |text: &str, prefix: &str| hex::decode(text.strip_prefix(prefix)?).ok();
        let mut signed = SignatureHeaders::default();
        match self.0.scheme {
            SignatureScheme::None => return Ok(None),
            SignatureScheme::Token => return self.check_token(request, secret).map(|()| None),
            SignatureScheme::Github => {
                signed.signatures.extend(hex_after(request.header("x-hub-signature-256")?, "sha256="))
            }
            SignatureScheme::Stripe => {
                let fields = request.header("stripe-signature")?.split(',').map(str::trim);
                let time = fields.clone().find_map(|field| field.strip_prefix("t=")).unwrap_or_default();
                signed.preamble = format!("{}.", fresh(time, now)?);
                signed.signatures.extend(fields.filter_map(|field| hex_after(field, "v1=")));
            }
            SignatureScheme::Slack => {
                signed.signatures.extend(hex_after(request.header("x-slack-signature")?, "v0="));
                signed.preamble =
                    format!("v0:{}:", fresh(request.header("x-slack-request-timestamp")?, now)?);
            }
            SignatureScheme::Standard => {
                let given = request.standard_header("signature")?.split(' ');
                signed
                    .signatures
                    .extend(given.filter_map(|one| BASE64.decode(one.strip_prefix("v1,")?).ok()));
                let time = fresh(request.standard_header("timestamp")?, now)?;
                signed.preamble = format!("{}.{time}.", request.standard_header("id")?);
            }
            SignatureScheme::Hmac => {
                let given = request.header(self.0.header.as_deref().unwrap_or_default())?;
                let given = given.strip_prefix(self.0.prefix.as_deref().unwrap_or_default());
                signed
                    .signatures
                    .extend(given.and_then(|given| self.0.encoding.unwrap_or_default().decode(given)));
            }
        }
        if signed.signatures.is_empty() {
            let scheme = self.scheme();
            return Err(
                refused!(Denied, "the signature is not written as this webhook expects"; "check the settings of its scheme `{scheme}`"),
            );
        }
        Ok(Some(signed))
    }

    fn check_token(&self, request: Request, secret: &str) -> Result<()> {
        let given = match (&self.0.header, &self.0.query) {
            (Some(name), _) => request.header(name)?.into(),
            (_, Some(name)) => {
                let found =
                    url::form_urlencoded::parse(request.query.as_bytes()).find(|(key, _)| key == name);
                found.map(|(_, value)| value).unwrap_or_default()
            }
            _ => match request.header("authorization")?.split_once(' ') {
                Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim().into(),
                _ => "".into(),
            },
        };
        // Comparing digests hides the secret's length too.
        match digest(&*given).as_bytes().ct_eq(digest(secret).as_bytes()).into() {
            true => Ok(()),
            false => Err(refused!(Denied, "the token is missing or wrong"; "send this webhook's secret")),
        }
    }

    fn key(&self, secret: &str) -> Result<hmac::Key> {
        let algorithm = self.0.algorithm.unwrap_or_default();
        if self.0.scheme != SignatureScheme::Standard {
            return Ok(algorithm.key(secret.as_bytes()));
        }
        match BASE64.decode(secret.strip_prefix("whsec_").unwrap_or(secret)) {
            Ok(key) if !key.is_empty() => Ok(algorithm.key(&key)),
            _ => {
                Err(fault!(Config, "the secret is not in Base64"; "copy all of it, from `whsec_` on").into())
            }
        }
    }
}

impl<'a> Request<'a> {
    fn header(self, name: &str) -> Result<&'a str> {
        let value = self.headers.get(name).and_then(|value| value.to_str().ok());
        value.ok_or_else(|| refused!(Denied, "the request has no header `{name}`"; "give the sender this webhook's secret"))
    }

    /// Svix, which wrote the standard, sends the same headers under its own name.
    fn standard_header(self, name: &str) -> Result<&'a str> {
        self.header(&format!("svix-{name}")).or_else(|_| self.header(&format!("webhook-{name}")))
    }
}

/// Turns `accessToken` into `access-token`.
fn lower_words(name: &str) -> String {
    let (mut words, mut follows_lower) = (String::new(), false);
    for letter in name.chars() {
        words.extend((follows_lower && letter.is_ascii_uppercase()).then_some('-'));
        words.push(letter.to_ascii_lowercase());
        follows_lower = letter.is_ascii_lowercase();
    }
    words
}

fn fresh(time: &str, now: u64) -> Result<&str> {
    match time.parse::<u64>() {
        Ok(seconds) if seconds.abs_diff(now) <= TOLERANCE_SECONDS => Ok(time),
        _ => Err(
            refused!(Denied, "the signed time is not within five minutes of now"; "check both clocks, and sign the request again"),
        ),
    }
}

impl TryFrom<VerifySettings> for Verifier {
    type Error = String;

    fn try_from(table: VerifySettings) -> Result<Self, String> {
        let verifier = Self(table);
        let (VerifySettings { scheme, secret, header, query, prefix, algorithm, encoding }, name) =
            (&verifier.0, verifier.scheme());
        let (is_hmac, is_token) = (*scheme == SignatureScheme::Hmac, *scheme == SignatureScheme::Token);
        let options = [
            ("secret", secret.is_some(), *scheme != SignatureScheme::None),
            ("header", header.is_some(), is_hmac || is_token),
            ("query", query.is_some(), is_token && header.is_none()),
            ("prefix", prefix.is_some(), is_hmac),
            ("algorithm", algorithm.is_some(), is_hmac),
            ("encoding", encoding.is_some(), is_hmac),
        ];
        if let Some((option, ..)) = options.into_iter().find(|(_, is_given, applies)| *is_given && !applies) {
            return Err(format!("the scheme `{name}` takes no `{option}` here; remove it"));
        }
        if *scheme != SignatureScheme::None && secret.as_ref().is_none_or(SecretText::is_empty) {
            return Err(format!("the scheme `{name}` needs a `secret`; add secret = \"{{{{var.NAME}}}}\""));
        }
        // Anyone could guess such a secret.
        if secret.as_ref().is_some_and(SecretText::has_malformed_reference) {
            return Err(
                "the secret looks like the name of a variable; write {{env.NAME}} or {{var.NAME}}".into()
            );
        }
        if is_hmac && header.is_none() {
            return Err("the scheme `hmac` needs the `header` that has the signature; add its name".into());
        }
        Ok(verifier)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: u64 = 1_800_000_000;
    const SECRET: &str = "c2VjcmV0";

    fn verifier(settings: &str) -> Verifier {
        toml::from_str(&format!("secret = '{SECRET}'\n{settings}")).unwrap()
    }

    fn sign(key: &str, text: &str) -> hmac::Tag {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), text.as_bytes())
    }

    fn headers(scheme: &str, time: u64, body: &str) -> HeaderMap {
        let hex = |preamble: String| hex::encode(sign(SECRET, &(preamble + body)));
        let headers = match scheme {
            "github" => vec![("x-hub-signature-256", format!("sha256={}", hex(String::new())))],
            "stripe" => vec![("stripe-signature", format!("t={time},v1=00,v1={}", hex(format!("{time}."))))],
            "slack" => vec![
                ("x-slack-signature", format!("v0={}", hex(format!("v0:{time}:")))),
                ("x-slack-request-timestamp", time.to_string()),
            ],
            _ => vec![
                (
                    "webhook-signature",
                    format!("v1,{}", BASE64.encode(sign("secret", &format!("m.{time}.{body}")))),
                ),
                ("webhook-id", "m".to_owned()),
                ("webhook-timestamp", time.to_string()),
            ],
        };
        headers.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    fn verify(scheme: &str, headers: &HeaderMap, body: &[u8]) -> Result<Identity> {
        verifier(&format!("scheme = '{scheme}'")).verify(Request { headers, query: "", body }, SECRET, NOW)
    }

    #[test]
    fn a_request_with_any_bit_of_its_body_changed_or_a_header_missing_or_cut_is_refused() {
        let mut random = fastrand::Rng::with_seed(20);
        for scheme in ["github", "stripe", "slack", "standard"].repeat(100) {
            let body: String = (0..random.usize(1..200)).map(|_| random.char(..)).collect();
            let mut headers = headers(scheme, NOW, &body);
            let mut changed = body.clone().into_bytes();
            changed[random.usize(..body.len())] ^= 1 << random.u8(..8);
            assert!(verify(scheme, &headers, body.as_bytes()).is_ok(), "{scheme}");
            assert!(verify(scheme, &headers, &changed).is_err(), "{scheme}");
            let name = headers.keys().nth(random.usize(..headers.len())).unwrap().clone();
            let whole = headers.remove(&name).unwrap();
            assert!(verify(scheme, &headers, body.as_bytes()).is_err(), "{scheme} without {name}");
            headers.insert(&name, whole.as_bytes()[..random.usize(..whole.len())].try_into().unwrap());
            assert!(verify(scheme, &headers, body.as_bytes()).is_err(), "{scheme} with {headers:?}");
        }
    }

    #[test]
    fn a_retry_is_the_same_event_and_a_stale_one_is_refused() {
        let body = r#"{"id":"a","event_id":"a"}"#;
        for scheme in ["stripe", "slack", "standard"] {
            let signed_at = |time| verify(scheme, &headers(scheme, time, body), body.as_bytes()).ok();
            assert_eq!(signed_at(NOW - 300).unwrap(), signed_at(NOW + 300).unwrap(), "{scheme}");
            assert_eq!([signed_at(NOW - 301), signed_at(NOW + 301)], [None, None], "{scheme}");
        }
    }

    #[test]
    fn credentials_are_known_by_their_names() {
        let verifier = verifier("scheme = 'token'\nheader = 'X-Mine'");
        for name in ["Authorization", "cookie", "x-hub-signature-256", "X-Api-Key", "access_token", "x-mine"]
        {
            assert!(verifier.is_credential(name), "{name}");
        }
        for name in ["x-github-event", "idempotency-key", "author", "key", "design"] {
            assert!(!verifier.is_credential(name), "{name}");
        }
    }
}
