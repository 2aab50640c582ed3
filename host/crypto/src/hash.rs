//! Digests, HMAC and CRC-32.

use hmac::{KeyInit, Mac};
use serde::Deserialize;
use sha2::Digest;
use sha2::digest::common::hazmat::SerializableState;

use crate::Result;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Hash {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
    #[serde(rename = "sha512-224")]
    Sha512_224,
    #[serde(rename = "sha512-256")]
    Sha512_256,
    #[serde(rename = "sha3-224")]
    Sha3_224,
    #[serde(rename = "sha3-256")]
    Sha3_256,
    #[serde(rename = "sha3-384")]
    Sha3_384,
    #[serde(rename = "sha3-512")]
    Sha3_512,
}

/// Evaluates `$body` with `$digest` as the type of `$hash`, and `$mac` as the type of its HMAC.
macro_rules! with_hash {
    ($hash:expr, $digest:ident, $mac:ident => $body:expr) => {
        with_hash!(@match $hash, $digest, $mac, $body,
            Md5 md5 Hmac, Sha1 sha1 Hmac,
            Sha224 sha2 Hmac, Sha256 sha2 Hmac, Sha384 sha2 Hmac, Sha512 sha2 Hmac,
            Sha512_224 sha2 Hmac, Sha512_256 sha2 Hmac,
            Sha3_224 sha3 SimpleHmac, Sha3_256 sha3 SimpleHmac, Sha3_384 sha3 SimpleHmac, Sha3_512 sha3 SimpleHmac)
    };
    (@match $hash:expr, $digest:ident, $mac:ident, $body:expr, $($name:ident $library:ident $hmac:ident),*) => {
        match $hash {
            $($crate::hash::Hash::$name => {
                type $digest = $library::$name;
                #[allow(dead_code, reason = "some bodies need only the digest")]
                type $mac = hmac::$hmac<$digest>;
                $body
            })*
        }
    };
}
pub(crate) use with_hash;

impl Hash {
    /// The digest of what `state` has absorbed, followed by `data`.
    pub fn digest(self, data: &[u8], state: &[u8]) -> Result<Vec<u8>> {
        with_hash!(self, D, M => Ok(resume::<D>(state)?.chain_update(data).finalize().to_vec()))
    }

    /// The state after `data`. The guest keeps it, so it can hash more than it can hold.
    pub fn absorb(self, data: &[u8], state: &[u8]) -> Result<Vec<u8>> {
        with_hash!(self, D, M => Ok(resume::<D>(state)?.chain_update(data).serialize().to_vec()))
    }

    pub fn hmac(self, key: &[u8], data: &[u8]) -> Result<Vec<u8>> {
        with_hash!(self, D, M => {
            let mac = M::new_from_slice(key).map_err(|error| error.to_string())?;
            Ok(mac.chain_update(data).finalize().into_bytes().to_vec())
        })
    }
}

fn resume<D: Digest + SerializableState>(state: &[u8]) -> Result<D> {
    if state.is_empty() {
        return Ok(D::new());
    }
    let resumed = state.try_into().ok().and_then(|state| D::deserialize(state).ok());
    resumed.ok_or_else(|| "the state is not one that `absorb` gave for this hash".into())
}

pub(crate) fn crc32(initial: u32, data: &[u8]) -> Vec<u8> {
    let mut hasher = crc32fast::Hasher::new_with_initial(initial);
    hasher.update(data);
    hasher.finalize().to_be_bytes().to_vec()
}
