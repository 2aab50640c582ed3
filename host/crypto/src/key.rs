//! Public and private keys of any type, and the formats that hold them.

use rsa::pkcs8::der::asn1::AnyRef;
use rsa::pkcs8::der::{Decode, Encode, Tagged};
use rsa::pkcs8::pkcs5::pbes2;
use rsa::pkcs8::{
    AlgorithmIdentifierRef, EncryptedPrivateKeyInfoRef, PrivateKeyInfoRef, SubjectPublicKeyInfoRef,
};
use serde::Deserialize;

use crate::curve::{Curve, CurveKey};
use crate::hash::Hash;
use crate::kdf::MAX_ITERATIONS;
use crate::random::SeededRng;
use crate::rsa::RsaKey;
use crate::{Result, require};

pub(crate) const NEEDS_PRIVATE_KEY: &str = "this operation needs a private key, and was given a public one";
const UNKNOWN_TYPE: &str = "the key is not one of RSA, P-256, P-384, P-521, Ed25519 or X25519";
/// The limit on a key or a certificate.
const MAX_DER_BYTES: usize = 64 << 10;
/// The iterations of PBKDF2 that protect an exported key.
const EXPORT_ITERATIONS: u32 = 100_000;

pub(crate) enum Key {
    Rsa(RsaKey),
    Curve(CurveKey),
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum KeyType {
    Rsa,
    Curve(Curve),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewKey {
    pub r#type: KeyType,
    bits: Option<usize>,
    exponent: Option<u32>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ImportFormat {
    Spki,
    Pkcs8,
    Pkcs1,
    Sec1,
    Certificate,
    /// PKCS #8 under a passphrase.
    Encrypted,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ExportFormat {
    /// The numbers that a JWK holds.
    Parts,
    Pkcs1,
    Sec1,
    Encrypted,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SignatureScheme {
    /// The hash that made the digest. Ed25519 has none.
    hash: Option<Hash>,
    /// Whether RSA pads with PSS, and not as in PKCS #1 v1.5.
    pub pss: bool,
    /// The length of PSS's salt. Without it, signing uses the longest salt, and verifying accepts any.
    pub salt_length: Option<u16>,
    /// Whether an ECDSA signature is in DER, and not two numbers of fixed length.
    pub der: bool,
}

impl SignatureScheme {
    pub fn required_hash(&self) -> Result<Hash> {
        Ok(self.hash.ok_or("a signature with this key needs a hash, such as sha256")?)
    }
}

impl TryFrom<String> for KeyType {
    type Error = &'static str;

    fn try_from(name: String) -> std::result::Result<Self, Self::Error> {
        let curve = Curve::ALL.into_iter().find(|curve| curve.name() == name);
        curve.map(Self::Curve).or((name == "RSA").then_some(Self::Rsa)).ok_or(UNKNOWN_TYPE)
    }
}

impl KeyType {
    fn of(algorithm: AlgorithmIdentifierRef) -> Result<Self> {
        let curve = Curve::ALL.into_iter().find(|curve| curve.identifier() == algorithm);
        let is_rsa = algorithm.oid == rsa::pkcs1::ALGORITHM_OID;
        Ok(curve.map(Self::Curve).or(is_rsa.then_some(Self::Rsa)).ok_or(UNKNOWN_TYPE)?)
    }
}

impl Key {
    pub fn generate(new: &NewKey, rng: &mut SeededRng) -> Result<Self> {
        match new.r#type {
            KeyType::Rsa => {
                RsaKey::generate(new.bits.unwrap_or(2048), new.exponent.unwrap_or(65537), rng).map(Self::Rsa)
            }
            KeyType::Curve(curve) => CurveKey::generate(curve, rng).map(Self::Curve),
        }
    }

    pub fn assemble(key_type: KeyType, parts: &[Vec<u8>]) -> Result<Self> {
        match key_type {
            KeyType::Rsa => RsaKey::assemble(parts).map(Self::Rsa),
            KeyType::Curve(curve) => CurveKey::assemble(curve, parts).map(Self::Curve),
        }
    }

    /// Reads a key in either of the two formats that [`Key::describe`] gives.
    pub fn read(der: &[u8]) -> Result<Self> {
        let is_public = SubjectPublicKeyInfoRef::from_der(der).is_ok();
        Self::import(if is_public { ImportFormat::Spki } else { ImportFormat::Pkcs8 }, der, &[])
    }

    pub fn import(format: ImportFormat, der: &[u8], passphrase: &[u8]) -> Result<Self> {
        require(der.len() <= MAX_DER_BYTES, format_args!("a key may have at most {MAX_DER_BYTES} bytes"))?;
        match format {
            ImportFormat::Spki => Self::from_spki(der),
            ImportFormat::Pkcs8 => Self::from_pkcs8(der),
            ImportFormat::Pkcs1 => RsaKey::from_pkcs1(der).map(Self::Rsa),
            ImportFormat::Sec1 => Self::from_sec1(der),
            ImportFormat::Certificate => {
                Self::from_spki(&certified_key(der).ok_or("the certificate is malformed")?)
            }
            ImportFormat::Encrypted => Self::from_encrypted(der, passphrase),
        }
    }

    fn from_spki(der: &[u8]) -> Result<Self> {
        let info = SubjectPublicKeyInfoRef::from_der(der).map_err(malformed)?;
        let inner = info.subject_public_key.as_bytes().unwrap_or_default();
        let key = match KeyType::of(info.algorithm)? {
            KeyType::Rsa => Self::Rsa(RsaKey::from_pkcs1(inner)?),
            KeyType::Curve(curve) => Self::Curve(CurveKey::from_point(curve, inner)?),
        };
        if key.is_private() { Err(malformed(())) } else { Ok(key) }
    }

    fn from_pkcs8(der: &[u8]) -> Result<Self> {
        let info = PrivateKeyInfoRef::from_der(der).map_err(malformed)?;
        let inner = info.private_key.as_bytes();
        let key = match KeyType::of(info.algorithm)? {
            KeyType::Rsa => Self::Rsa(RsaKey::from_pkcs1(inner)?),
            KeyType::Curve(curve) => Self::Curve(CurveKey::from_private_der(curve, inner)?),
        };
        if key.is_private() { Ok(key) } else { Err(malformed(())) }
    }

    /// The library refuses a key that names another curve, so each is tried.
    fn from_sec1(der: &[u8]) -> Result<Self> {
        let mut curves = [Curve::P256, Curve::P384, Curve::P521].into_iter();
        let key = curves.find_map(|curve| CurveKey::from_private_der(curve, der).ok());
        Ok(Self::Curve(key.ok_or("the key is malformed, or is not on P-256, P-384 or P-521")?))
    }

    fn from_encrypted(der: &[u8], passphrase: &[u8]) -> Result<Self> {
        const UNSUPPORTED: &str = "the key is not encrypted with AES and PBKDF2-SHA-2 of usual strength; \
            convert it with `openssl pkcs8 -topk8 -v2 aes-256-cbc`";
        let info = EncryptedPrivateKeyInfoRef::from_der(der).map_err(|_| UNSUPPORTED)?;
        let kdf = info.encryption_algorithm.pbes2().and_then(|parameters| parameters.kdf.pbkdf2());
        let is_usual = |kdf: &pbes2::Pbkdf2Params| {
            kdf.prf != pbes2::Pbkdf2Prf::HmacWithSha1 && u64::from(kdf.iteration_count) <= MAX_ITERATIONS / 2
        };
        require(kdf.is_some_and(is_usual), UNSUPPORTED)?;
        Self::from_pkcs8(
            info.decrypt(passphrase).map_err(|_| "the passphrase does not decrypt the key")?.as_bytes(),
        )
    }

    fn is_private(&self) -> bool {
        match self {
            Self::Rsa(key) => key.is_private(),
            Self::Curve(key) => key.is_private(),
        }
    }

    fn to_pkcs8(&self) -> Result<Vec<u8>> {
        match self {
            Self::Rsa(key) => key.to_pkcs8(),
            Self::Curve(key) => key.to_pkcs8(),
        }
    }

    /// The name of the key's type, its public key in SPKI, and its private key in PKCS #8 if it has one.
    pub fn describe(&self) -> Result<Vec<Vec<u8>>> {
        let mut outputs = match self {
            Self::Rsa(key) => vec!["RSA".into(), key.to_spki()?],
            Self::Curve(key) => vec![key.curve.name().into(), key.to_spki()?],
        };
        if self.is_private() {
            outputs.push(self.to_pkcs8()?);
        }
        Ok(outputs)
    }

    pub fn export(
        &self,
        format: ExportFormat,
        passphrase: &[u8],
        rng: &mut SeededRng,
    ) -> Result<Vec<Vec<u8>>> {
        let der = match (format, self) {
            (ExportFormat::Parts, Self::Rsa(key)) => return Ok(key.parts()),
            (ExportFormat::Parts, Self::Curve(key)) => return Ok(key.parts()),
            (ExportFormat::Pkcs1, _) => self.rsa()?.to_pkcs1()?,
            (ExportFormat::Sec1, _) => self.on_curve()?.to_sec1()?,
            (ExportFormat::Encrypted, _) => {
                let (pkcs8, salt, iv) = (self.to_pkcs8()?, rng.bytes::<16>()?, rng.bytes()?);
                let parameters =
                    pbes2::Parameters::generate_pbkdf2_sha256_aes256cbc(EXPORT_ITERATIONS, &salt, iv);
                let info = PrivateKeyInfoRef::from_der(&pkcs8).map_err(malformed)?;
                let encrypted = info.encrypt_with_params(parameters.map_err(malformed)?, passphrase);
                encrypted.map_err(malformed)?.as_bytes().to_vec()
            }
        };
        Ok(vec![der])
    }

    pub fn rsa(&self) -> Result<&RsaKey> {
        if let Self::Rsa(key) = self { Ok(key) } else { Err("this operation needs an RSA key".into()) }
    }

    fn on_curve(&self) -> Result<&CurveKey> {
        if let Self::Curve(key) = self {
            Ok(key)
        } else {
            Err("this operation needs a key on a curve".into())
        }
    }

    pub fn sign(&self, scheme: &SignatureScheme, data: &[u8], rng: &mut SeededRng) -> Result<Vec<u8>> {
        match self {
            Self::Rsa(key) => key.sign(scheme, data, rng),
            Self::Curve(key) => key.sign(scheme, data),
        }
    }

    pub fn verify(&self, scheme: &SignatureScheme, data: &[u8], signature: &[u8]) -> Result<bool> {
        match self {
            Self::Rsa(key) => key.verify(scheme, data, signature),
            Self::Curve(key) => key.verify(scheme, data, signature),
        }
    }

    pub fn agree(&self, peer: &Self) -> Result<Vec<u8>> {
        self.on_curve()?.agree(peer.on_curve()?)
    }
}

/// The key that an X.509 certificate holds. Nothing else in the certificate is read or checked.
fn certified_key(der: &[u8]) -> Option<Vec<u8>> {
    let signed = *Vec::<AnyRef>::from_der(der).ok()?.first()?;
    let fields: Vec<AnyRef> = signed.decode_as().ok()?;
    // The optional version, the serial number, the algorithm, the issuer, the validity and the subject come first.
    fields.iter().skip_while(|field| field.tag().is_context_specific()).nth(5)?.to_der().ok()
}

pub(crate) fn malformed<E>(_: E) -> String {
    "the key is malformed, or is not in the format that was named".into()
}
