//! Fetches, publishes, signs and locks Tenon's plugins, and packs its bundles.
//!
//! This crate moves and verifies bytes, and edits `tenon.toml` and `tenon.lock`. It runs no component.

mod bundle;
mod cache;
mod files;
mod http;
mod lock;
mod oci;
mod settings;
mod signature;
mod source;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tenon_base::{Error, ErrorMessage, Result};

pub use self::bundle::{Bundle, check_path, pack_documents, unpack_documents};
pub use self::cache::PluginCache;
pub use self::files::{ProjectLock, replace, replace_privately};
pub use self::lock::{LOCK_FILE, LockedPlugin, PluginLock};
pub use self::oci::{Artifact, OciReference};
pub use self::settings::{PluginEntry, SettingsEditor};
pub use self::signature::{KeyPair, PublicKey, SignaturePolicy, Signed, SignedPayload, signature_file};
pub use self::source::{FetchedPlugin, MAX_PLUGIN_BYTES, PackageSource};

/// A SHA-256 digest, written `sha256:HEX`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest(String);

impl Digest {
    /// The digest of `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(tenon_base::digest(bytes))
    }

    /// The digest's 64 hex digits.
    pub fn hex(&self) -> &str {
        &self.0
    }
}

impl FromStr for Digest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_hex =
            |hex: &&str| hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        let hex = text.strip_prefix("sha256:").filter(is_hex);
        hex.map(|hex| Self(hex.to_owned()))
            .ok_or_else(|| "a digest is `sha256:` and 64 hex digits".to_owned())
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sha256:{}", self.0)
    }
}

fn refuse<T>(message: impl Into<ErrorMessage>) -> Result<T> {
    Err(Error::invalid(message))
}

fn too_large(limit: u64) -> String {
    match limit >> 20 {
        0 => format!("larger than the limit of {} KB", limit >> 10),
        megabytes => format!("larger than the limit of {megabytes} MB"),
    }
}
