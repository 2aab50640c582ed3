//! Cryptography for guests, from the RustCrypto crates. `wit/plugin.wit` lists each operation's inputs.
//!
//! Every operation is a pure function. One that needs randomness takes a seed from the guest, whose random
//! bytes are journaled, so a resumed call gets the same key or signature again.

mod cipher;
mod curve;
mod hash;
mod kdf;
mod key;
mod random;
mod rsa;

use std::sync::atomic::AtomicBool;

use serde::Deserialize;
use subtle::ConstantTimeEq;

use self::cipher::Cipher;
use self::hash::Hash;
use self::kdf::{Hkdf, Pbkdf2, Scrypt};
use self::key::{ExportFormat, ImportFormat, Key, KeyType, NewKey, SignatureScheme};
use self::random::SeededRng;
use self::rsa::Padding;

/// An operation with its options.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct CryptoRequest(CryptoOperation);

/// The error is a message for the guest's author. It never quotes an input, because inputs may be secret.
pub type Result<T> = std::result::Result<T, String>;

/// How long an operation may keep a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    /// About a millisecond at most.
    Instant,
    /// Milliseconds, or time in proportion to the inputs.
    Short,
    /// Up to several seconds.
    Long,
}

/// Hashing or encrypting this many bytes is instant.
const INSTANT_BYTES: usize = 256 << 10;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum CryptoOperation {
    Digest { hash: Hash },
    Absorb { hash: Hash },
    Hmac { hash: Hash },
    Crc32 { initial: u32 },
    Equal {},
    Pbkdf2(Pbkdf2),
    Hkdf(Hkdf),
    Scrypt(Scrypt),
    Aes(Cipher),
    GenerateKey(NewKey),
    AssembleKey { r#type: KeyType },
    ImportKey { format: ImportFormat },
    ExportKey { format: ExportFormat },
    Sign(SignatureScheme),
    Verify(SignatureScheme),
    Encrypt(Padding),
    Decrypt(Padding),
    Agree {},
}

impl CryptoRequest {
    /// Estimates the time that [`CryptoRequest::run`] takes on these inputs.
    pub fn cost(&self, inputs: &[Vec<u8>]) -> Cost {
        use CryptoOperation::*;
        let is_small = inputs.iter().map(Vec::len).sum::<usize>() <= INSTANT_BYTES;
        match &self.0 {
            Digest { .. } | Absorb { .. } | Hmac { .. } | Crc32 { .. } | Equal {} if is_small => {
                Cost::Instant
            }
            Aes(cipher) if is_small && !cipher.wraps_keys() => Cost::Instant,
            Pbkdf2(_)
            | Scrypt(_)
            | GenerateKey(NewKey { r#type: KeyType::Rsa, .. })
            | ImportKey { format: ImportFormat::Encrypted } => Cost::Long,
            _ => Cost::Short,
        }
    }

    /// The memory that [`CryptoRequest::run`] needs, beyond a few copies of its inputs.
    pub fn memory_bytes(&self) -> usize {
        if let CryptoOperation::Scrypt(scrypt) = &self.0 { scrypt.memory_bytes() } else { 0 }
    }

    /// Performs the operation. Inputs that are left out count as empty. Setting `is_cancelled` stops the
    /// search for an RSA key, which is the only operation whose time its options do not bound.
    pub fn run(&self, inputs: &[Vec<u8>], is_cancelled: &AtomicBool) -> Result<Vec<Vec<u8>>> {
        let [a, b, c, d] = [0, 1, 2, 3].map(|index| inputs.get(index).map_or(&[][..], Vec::as_slice));
        let rng = |seed| SeededRng::new(seed, is_cancelled);
        let output = match &self.0 {
            CryptoOperation::Digest { hash } => hash.digest(a, b)?,
            CryptoOperation::Absorb { hash } => hash.absorb(a, b)?,
            CryptoOperation::Hmac { hash } => hash.hmac(a, b)?,
            CryptoOperation::Crc32 { initial } => hash::crc32(*initial, a),
            CryptoOperation::Equal {} => vec![a.ct_eq(b).unwrap_u8()],
            CryptoOperation::Pbkdf2(pbkdf2) => pbkdf2.derive(a, b)?,
            CryptoOperation::Hkdf(hkdf) => hkdf.derive(a, b, c)?,
            CryptoOperation::Scrypt(scrypt) => scrypt.derive(a, b)?,
            CryptoOperation::Aes(cipher) => cipher.apply(a, b, c, d)?,
            CryptoOperation::GenerateKey(new) => return Key::generate(new, &mut rng(a))?.describe(),
            CryptoOperation::AssembleKey { r#type } => return Key::assemble(*r#type, inputs)?.describe(),
            CryptoOperation::ImportKey { format } => return Key::import(*format, a, b)?.describe(),
            CryptoOperation::ExportKey { format } => return Key::read(a)?.export(*format, b, &mut rng(c)),
            CryptoOperation::Sign(scheme) => Key::read(a)?.sign(scheme, b, &mut rng(c))?,
            CryptoOperation::Verify(scheme) => vec![Key::read(a)?.verify(scheme, b, c)?.into()],
            CryptoOperation::Encrypt(padding) => Key::read(a)?.rsa()?.encrypt(padding, b, c, &mut rng(d))?,
            CryptoOperation::Decrypt(padding) => Key::read(a)?.rsa()?.decrypt(padding, b, c, &mut rng(d))?,
            CryptoOperation::Agree {} => Key::read(a)?.agree(&Key::read(b)?)?,
        };
        Ok(vec![output])
    }
}

/// Fails with `message` unless the condition holds.
fn require(condition: bool, message: impl std::fmt::Display) -> Result<()> {
    if condition { Ok(()) } else { Err(message.to_string()) }
}
