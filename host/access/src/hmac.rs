//! The choices that the HMAC of a connection and that of a webhook share.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use serde::Deserialize;

/// The hash function of an HMAC.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "these are the functions' names")]
pub enum HmacAlgorithm {
    Sha1,
    #[default]
    Sha256,
    Sha384,
    Sha512,
}

impl HmacAlgorithm {
    /// A key that signs with this function.
    pub fn key(self, secret: &[u8]) -> hmac::Key {
        let algorithm = match self {
            Self::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => hmac::HMAC_SHA256,
            Self::Sha384 => hmac::HMAC_SHA384,
            Self::Sha512 => hmac::HMAC_SHA512,
        };
        hmac::Key::new(algorithm, secret)
    }
}

/// How a signature or a key is written as text.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BinaryEncoding {
    /// Two digits for each byte, written in lower case and read in either.
    #[default]
    Hex,
    /// The standard alphabet, with padding.
    Base64,
}

impl BinaryEncoding {
    /// The text for these bytes.
    pub fn encode(self, bytes: impl AsRef<[u8]>) -> String {
        match self {
            Self::Hex => hex::encode(bytes),
            Self::Base64 => BASE64_STANDARD.encode(bytes),
        }
    }

    /// The bytes, unless the text is not in this encoding.
    pub fn decode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Hex => hex::decode(text).ok(),
            Self::Base64 => BASE64_STANDARD.decode(text).ok(),
        }
    }
}
