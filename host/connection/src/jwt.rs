//! Signed JSON Web Tokens: the type `jwt`, and the assertions of OAuth 2.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::hmac;
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, Ed25519KeyPair, RsaEncoding, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tenon_access::{SecretText, Secrets};
use tenon_base::{Fault, fault};

pub(crate) const DEFAULT_LIFETIME_SECONDS: u32 = 300;
/// Servers refuse a token that was issued in their future, so `iat` allows for a clock that is ahead.
const BACKDATED_SECONDS: i64 = 10;

pub(crate) type Claims = Map<String, Value>;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JwtSettings {
    pub key: SecretText,
    #[serde(default)]
    pub algorithm: Algorithm,
    pub key_id: Option<String>,
    #[serde(default)]
    pub claims: Claims,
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

pub(crate) fn check_claims(claims: &Claims) -> Result<(), String> {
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

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Algorithm {
    Hs256,
    Hs384,
    Hs512,
    #[default]
    Rs256,
    Rs384,
    Rs512,
    Ps256,
    Es256,
    Es384,
    #[serde(rename = "EdDSA")]
    EdDsa,
}

impl Algorithm {
    pub fn is_symmetric(self) -> bool {
        matches!(self, Self::Hs256 | Self::Hs384 | Self::Hs512)
    }
}

pub(crate) struct SigningKey {
    algorithm: Algorithm,
    material: KeyMaterial,
    /// The `kid` and the `iss` that a service account's file gives.
    key_id: Option<String>,
    issuer: Option<String>,
}

enum KeyMaterial {
    Hmac(Box<hmac::Key>),
    Rsa(Box<RsaKeyPair>, &'static dyn RsaEncoding),
    Ecdsa(Box<EcdsaKeyPair>),
    Ed25519(Box<Ed25519KeyPair>),
}

/// The key file of a service account of Google's. Its `token_uri` is ignored, since only settings give addresses.
#[derive(Deserialize)]
struct ServiceAccount {
    private_key: String,
    private_key_id: Option<String>,
    client_email: Option<String>,
}

impl SigningKey {
    pub fn load(key: &SecretText, algorithm: Algorithm, secrets: &Secrets) -> Result<Self, Fault> {
        let text = key.render(secrets)?;
        let (text, key_id, issuer) = match serde_json::from_str::<ServiceAccount>(&text) {
            Ok(account) => (account.private_key, account.private_key_id, account.client_email),
            Err(_) => (text, None, None),
        };
        let material = KeyMaterial::parse(&text, algorithm).ok_or_else(|| {
            let wanted = match algorithm {
                _ if algorithm.is_symmetric() => "a shared secret, and not a key in PEM",
                Algorithm::Es256 | Algorithm::Es384 | Algorithm::EdDsa => {
                    "an unencrypted private key in PKCS #8, as `openssl pkcs8 -topk8 -nocrypt` writes it"
                }
                _ => "an unencrypted RSA private key of 2048 to 4096 bits, in PEM",
            };
            let algorithm = json!(algorithm);
            fault!(Config, "its `key` does not suit the algorithm {algorithm}"; "set `algorithm`, or give {wanted}")
        })?;
        Ok(Self { algorithm, material, key_id, issuer })
    }

    /// Signs data as JWS does, so an ECDSA signature is its two numbers side by side.
    pub fn sign(&self, data: &[u8]) -> Result<Vec<u8>, Fault> {
        let random = SystemRandom::new();
        let signature = match &self.material {
            KeyMaterial::Hmac(key) => Ok(hmac::sign(key, data).as_ref().to_vec()),
            KeyMaterial::Rsa(key, padding) => {
                let mut signature = vec![0; key.public().modulus_len()];
                key.sign(*padding, &random, data, &mut signature).map(|()| signature)
            }
            KeyMaterial::Ecdsa(key) => key.sign(&random, data).map(|signature| signature.as_ref().to_vec()),
            KeyMaterial::Ed25519(key) => Ok(key.sign(data).as_ref().to_vec()),
        };
        signature.map_err(|_| fault!(Config, "its `key` cannot sign"; "make a new one"))
    }

    pub fn token(&self, key_id: Option<&str>, mut claims: Claims, lifetime: u32) -> Result<String, Fault> {
        let mut header = json!({ "alg": self.algorithm, "typ": "JWT" });
        if let Some(id) = key_id.or(self.key_id.as_deref()) {
            header["kid"] = id.into();
        }
        if let Some(issuer) = &self.issuer {
            claims.entry("iss").or_insert_with(|| issuer.as_str().into());
        }
        let issued = crate::now() - BACKDATED_SECONDS;
        claims.insert("iat".into(), issued.into());
        claims.insert("exp".into(), (issued + i64::from(lifetime)).into());
        let signed =
            [header, claims.into()].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(self.sign(signed.as_bytes())?)))
    }
}

impl KeyMaterial {
    fn parse(text: &str, algorithm: Algorithm) -> Option<Self> {
        let shared = |hash| {
            let is_secret = !text.is_empty() && !text.starts_with("-----BEGIN");
            is_secret.then(|| Self::Hmac(hmac::Key::new(hash, text.as_bytes()).into()))
        };
        // A key in an environment variable often has its line breaks written as `\n`.
        let der = || PrivateKeyDer::from_pem_slice(text.replace("\\n", "\n").as_bytes()).ok();
        let rsa = |padding: &'static dyn RsaEncoding| {
            let key = match der()? {
                PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
                key => RsaKeyPair::from_pkcs8(key.secret_der()),
            };
            Some(Self::Rsa(key.ok()?.into(), padding))
        };
        let ecdsa = |curve| {
            let key = EcdsaKeyPair::from_pkcs8(curve, der()?.secret_der(), &SystemRandom::new());
            Some(Self::Ecdsa(key.ok()?.into()))
        };
        match algorithm {
            Algorithm::Hs256 => shared(hmac::HMAC_SHA256),
            Algorithm::Hs384 => shared(hmac::HMAC_SHA384),
            Algorithm::Hs512 => shared(hmac::HMAC_SHA512),
            Algorithm::Rs256 => rsa(&signature::RSA_PKCS1_SHA256),
            Algorithm::Rs384 => rsa(&signature::RSA_PKCS1_SHA384),
            Algorithm::Rs512 => rsa(&signature::RSA_PKCS1_SHA512),
            Algorithm::Ps256 => rsa(&signature::RSA_PSS_SHA256),
            Algorithm::Es256 => ecdsa(&signature::ECDSA_P256_SHA256_FIXED_SIGNING),
            Algorithm::Es384 => ecdsa(&signature::ECDSA_P384_SHA384_FIXED_SIGNING),
            Algorithm::EdDsa => Some(Self::Ed25519(
                Ed25519KeyPair::from_pkcs8_maybe_unchecked(der()?.secret_der()).ok()?.into(),
            )),
        }
    }
}
