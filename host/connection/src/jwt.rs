//! Signed JSON Web Tokens: the type `jwt`, and the assertions of OAuth 2.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, AlgorithmFamily, EncodingKey, Header};
use rsa::pkcs1::{DecodeRsaPrivateKey, EncodeRsaPrivateKey};
use rsa::pkcs8::DecodePrivateKey;
use rsa::traits::PublicKeyParts;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tenon_access::{SecretText, Secrets};
use tenon_base::{Fault, fault};

pub(crate) const DEFAULT_LIFETIME_SECONDS: u32 = 300;
/// Servers refuse a token that was issued in their future, so `iat` allows for a clock that is ahead.
const BACKDATED_SECONDS: i64 = 10;
/// A smaller key is unsafe, and a larger one would let a tenant spend seconds on each signature.
const RSA_BITS: std::ops::RangeInclusive<u32> = 2048..=4096;
/// This is more than a key of 4096 bits takes, and bounds the work of reading one.
const MAX_KEY_BYTES: usize = 2600;

pub(crate) type JwtClaims = Map<String, Value>;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JwtSettings {
    pub key: SecretText,
    #[serde(default = "default_algorithm")]
    pub algorithm: Algorithm,
    pub key_id: Option<String>,
    #[serde(default)]
    pub claims: JwtClaims,
    lifetime_seconds: Option<u32>,
}

impl JwtSettings {
    pub fn check(&self) -> Result<(), String> {
        if !(60..=86_400).contains(&self.lifetime_seconds()) {
            return Err("`lifetime_seconds` is out of range; give 60 to 86400".into());
        }
        check_claims(&self.claims)
    }

    pub fn lifetime_seconds(&self) -> u32 {
        self.lifetime_seconds.unwrap_or(DEFAULT_LIFETIME_SECONDS)
    }
}

pub(crate) fn check_claims(claims: &JwtClaims) -> Result<(), String> {
    if claims.contains_key("iat") || claims.contains_key("exp") {
        return Err("Tenon sets the claims `iat` and `exp` itself; leave them out".into());
    }
    check_plain("claims", &json!(claims).to_string())
}

/// Refuses a reference in a setting that is sent as it stands.
pub(crate) fn check_plain(setting: &str, text: &str) -> Result<(), String> {
    if text.contains("{{") {
        return Err(format!("`{setting}` takes no variable; write its value here"));
    }
    Ok(())
}

pub(crate) fn default_algorithm() -> Algorithm {
    Algorithm::RS256
}

pub(crate) struct JwtKey {
    algorithm: Algorithm,
    key: EncodingKey,
    /// The `kid` and the `iss` that a service account's file gives.
    key_id: Option<String>,
    issuer: Option<String>,
}

/// The key file of a service account of Google's. Its `token_uri` is ignored, since only settings give addresses.
#[derive(Deserialize)]
struct ServiceAccount {
    private_key: String,
    private_key_id: Option<String>,
    client_email: Option<String>,
}

impl JwtKey {
    pub fn load(key: &SecretText, algorithm: Algorithm, secrets: &Secrets) -> Result<Self, Fault> {
        let text = key.render(secrets)?;
        let (text, key_id, issuer) = match serde_json::from_str::<ServiceAccount>(&text) {
            Ok(account) => (account.private_key, account.private_key_id, account.client_email),
            Err(_) => (text, None, None),
        };
        let key = parse_key(&text, algorithm.family()).ok_or_else(|| unsuitable(algorithm))?;
        Ok(Self { algorithm, key, key_id, issuer })
    }

    /// Signs data as JWS does, so an ECDSA signature is its two numbers side by side.
    pub fn sign(&self, data: &[u8]) -> Result<Vec<u8>, Fault> {
        let signature = jsonwebtoken::crypto::sign(data, &self.key, self.algorithm).ok();
        signature
            .and_then(|it| BASE64_URL_SAFE_NO_PAD.decode(it).ok())
            .ok_or_else(|| unsuitable(self.algorithm))
    }

    pub fn token(&self, key_id: Option<&str>, mut claims: JwtClaims, lifetime: u32) -> Result<String, Fault> {
        let mut header = Header::new(self.algorithm);
        header.kid = key_id.or(self.key_id.as_deref()).map(str::to_owned);
        if let Some(issuer) = &self.issuer {
            claims.entry("iss").or_insert_with(|| issuer.as_str().into());
        }
        let issued = crate::now() - BACKDATED_SECONDS;
        claims.insert("iat".into(), issued.into());
        claims.insert("exp".into(), (issued + i64::from(lifetime)).into());
        jsonwebtoken::encode(&header, &claims, &self.key).map_err(|_| unsuitable(self.algorithm))
    }
}

/// A key on a curve is checked only as it signs.
fn parse_key(text: &str, family: AlgorithmFamily) -> Option<EncodingKey> {
    let der = || {
        // A key in an environment variable often has its line breaks written as `\n`.
        let key = PrivateKeyDer::from_pem_slice(text.replace("\\n", "\n").as_bytes()).ok();
        key.filter(|key| key.secret_der().len() <= MAX_KEY_BYTES)
    };
    match family {
        AlgorithmFamily::Hmac if text.starts_with("-----BEGIN") => None,
        AlgorithmFamily::Hmac => EncodingKey::from_secret(text.as_bytes()).ok(),
        AlgorithmFamily::Ec => Some(EncodingKey::from_ec_der(der()?.secret_der())),
        AlgorithmFamily::Ed => Some(EncodingKey::from_ed_der(der()?.secret_der())),
        AlgorithmFamily::Rsa => {
            let key = match der()? {
                PrivateKeyDer::Pkcs1(key) => rsa::PrivateKey::from_pkcs1_der(key.secret_pkcs1_der()).ok(),
                key => rsa::PrivateKey::from_pkcs8_der(key.secret_der()).ok(),
            };
            let key = key.filter(|key| RSA_BITS.contains(&key.n().bit_width()))?;
            Some(EncodingKey::from_rsa_der(key.to_pkcs1_der().ok()?.as_bytes()))
        }
    }
}

fn unsuitable(algorithm: Algorithm) -> Fault {
    let wanted = match algorithm.family() {
        AlgorithmFamily::Hmac => "a shared secret, and not a key in PEM",
        AlgorithmFamily::Rsa => "an unencrypted RSA private key of 2048 to 4096 bits, in PEM",
        AlgorithmFamily::Ec | AlgorithmFamily::Ed => {
            "an unencrypted private key in PKCS #8, as `openssl pkcs8 -topk8 -nocrypt` writes it"
        }
    };
    fault!(Config, "its `key` does not suit the algorithm {algorithm:?}"; "set `algorithm`, or give {wanted}")
}
