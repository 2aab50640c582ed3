//! Keys on elliptic curves: ECDSA and ECDH on the NIST curves, Ed25519 and X25519.

use p256::ecdsa::signature::Signer;
use p256::ecdsa::signature::hazmat::{PrehashSigner, PrehashVerifier};
use p256::elliptic_curve::sec1::ToSec1Point;
use p256::elliptic_curve::{ALGORITHM_OID, Generate};
use rsa::pkcs8::der::asn1::{BitStringRef, OctetStringRef};
use rsa::pkcs8::der::{Decode, Encode};
use rsa::pkcs8::{
    AlgorithmIdentifierRef, AssociatedOid, EncodePrivateKey, ObjectIdentifier, PrivateKeyInfoRef,
    SubjectPublicKeyInfoRef,
};

use crate::key::{NEEDS_PRIVATE_KEY, SignatureScheme, malformed};
use crate::random::SeededRng;
use crate::{Result, require};

const ED25519_OID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");
const X25519_OID: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.110");
const CANNOT_SIGN: &str = "an X25519 key makes no signatures; use Ed25519";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Curve {
    P256,
    P384,
    P521,
    Ed25519,
    X25519,
}

/// A valid key. A NIST curve's point is uncompressed.
pub(crate) struct CurveKey {
    pub curve: Curve,
    point: Vec<u8>,
    secret: Option<Vec<u8>>,
}

/// Matches on a curve. The first arm is for the NIST curves, and names the curve's library.
macro_rules! match_curve {
    ($curve:expr, $nist:ident => $body:expr, $($other:pat => $other_body:expr),+ $(,)?) => {
        match $curve {
            Curve::P256 => { use p256 as $nist; $body }
            Curve::P384 => { use p384 as $nist; $body }
            Curve::P521 => { use p521 as $nist; $body }
            $($other => $other_body),+
        }
    };
}

impl Curve {
    pub const ALL: [Self; 5] = [Self::P256, Self::P384, Self::P521, Self::Ed25519, Self::X25519];

    /// The curve's name in a JWK.
    pub fn name(self) -> &'static str {
        ["P-256", "P-384", "P-521", "Ed25519", "X25519"][self as usize]
    }

    pub fn identifier(self) -> AlgorithmIdentifierRef<'static> {
        let (oid, curve) = match self {
            Self::P256 => (ALGORITHM_OID, Some(&p256::NistP256::OID)),
            Self::P384 => (ALGORITHM_OID, Some(&p384::NistP384::OID)),
            Self::P521 => (ALGORITHM_OID, Some(&p521::NistP521::OID)),
            Self::Ed25519 => (ED25519_OID, None),
            Self::X25519 => (X25519_OID, None),
        };
        AlgorithmIdentifierRef { oid, parameters: curve.map(Into::into) }
    }
}

impl CurveKey {
    pub fn generate(curve: Curve, rng: &mut SeededRng) -> Result<Self> {
        let secret = match_curve!(curve,
            nist => nist::SecretKey::try_generate_from_rng(rng).map_err(|error| error.to_string())?.to_bytes().to_vec(),
            _ => rng.bytes::<32>()?.to_vec(),
        );
        Self::from_secret(curve, secret)
    }

    /// `parts` are the point, and then the secret of a private key, whose point may be empty.
    pub fn assemble(curve: Curve, parts: &[Vec<u8>]) -> Result<Self> {
        let point = parts.first().map_or(&[][..], Vec::as_slice);
        let Some(secret) = parts.get(1) else { return Self::from_point(curve, point) };
        let key = Self::from_secret(curve, secret.clone())?;
        require(
            point.is_empty() || point == key.point,
            "the key's public part does not match its private part",
        )?;
        Ok(key)
    }

    pub fn from_point(curve: Curve, point: &[u8]) -> Result<Self> {
        let point = match_curve!(curve,
            nist => nist::PublicKey::from_sec1_bytes(point).ok().map(|key| key.to_sec1_point(false).as_bytes().to_vec()),
            _ => (point.len() == 32).then(|| point.to_vec()),
        );
        let point = point.ok_or_else(|| format!("the public key is not a point of {}", curve.name()))?;
        Ok(Self { curve, point, secret: None })
    }

    fn from_secret(curve: Curve, secret: Vec<u8>) -> Result<Self> {
        let point = match_curve!(curve,
            nist => {
                let key = nist::SecretKey::from_bytes(secret[..].try_into().map_err(malformed)?).map_err(malformed)?;
                key.public_key().to_sec1_point(false).as_bytes().to_vec()
            },
            Curve::Ed25519 => ed25519_dalek::SigningKey::from(array(&secret)?).verifying_key().to_bytes().to_vec(),
            Curve::X25519 => x25519_dalek::x25519(array(&secret)?, x25519_dalek::X25519_BASEPOINT_BYTES).to_vec(),
        );
        Ok(Self { curve, point, secret: Some(secret) })
    }

    /// Reads what PKCS #8 wraps, which for a NIST curve is SEC 1.
    pub fn from_private_der(curve: Curve, der: &[u8]) -> Result<Self> {
        let secret = match_curve!(curve,
            nist => nist::SecretKey::from_sec1_der(der).map_err(malformed)?.to_bytes().to_vec(),
            _ => <&OctetStringRef>::from_der(der).map_err(malformed)?.as_bytes().to_vec(),
        );
        Self::from_secret(curve, secret)
    }

    pub fn is_private(&self) -> bool {
        self.secret.is_some()
    }

    fn secret(&self) -> Result<&[u8]> {
        Ok(self.secret.as_deref().ok_or(NEEDS_PRIVATE_KEY)?)
    }

    pub fn to_spki(&self) -> Result<Vec<u8>> {
        let subject_public_key = BitStringRef::from_bytes(&self.point).map_err(malformed)?;
        SubjectPublicKeyInfoRef { algorithm: self.curve.identifier(), subject_public_key }
            .to_der()
            .map_err(malformed)
    }

    pub fn to_pkcs8(&self) -> Result<Vec<u8>> {
        let secret = self.secret()?;
        match_curve!(self.curve,
            nist => {
                let key = nist::SecretKey::from_slice(secret).map_err(malformed)?;
                Ok(key.to_pkcs8_der().map_err(malformed)?.as_bytes().to_vec())
            },
            _ => {
                let inner = OctetStringRef::new(secret).and_then(|secret| secret.to_der()).map_err(malformed)?;
                let inner = OctetStringRef::new(&inner).map_err(malformed)?;
                PrivateKeyInfoRef::new(self.curve.identifier(), inner).to_der().map_err(malformed)
            },
        )
    }

    pub fn to_sec1(&self) -> Result<Vec<u8>> {
        match_curve!(self.curve,
            nist => {
                let key = nist::SecretKey::from_slice(self.secret()?).map_err(malformed)?;
                Ok(key.to_sec1_der().map_err(malformed)?.to_vec())
            },
            _ => Err("SEC 1 holds only keys on P-256, P-384 and P-521; use PKCS #8".into()),
        )
    }

    pub fn parts(&self) -> Vec<Vec<u8>> {
        [Some(self.point.clone()), self.secret.clone()].into_iter().flatten().collect()
    }

    /// ECDSA signs a digest, with the nonce of RFC 6979. Ed25519 signs the message itself.
    pub fn sign(&self, scheme: &SignatureScheme, data: &[u8]) -> Result<Vec<u8>> {
        let secret = self.secret()?;
        match_curve!(self.curve,
            nist => {
                scheme.required_hash()?;
                let key = nist::ecdsa::SigningKey::from_slice(secret).map_err(malformed)?;
                let signature: nist::ecdsa::Signature = key.sign_prehash(data).map_err(|_| "the digest is too short")?;
                Ok(if scheme.der { signature.to_der().as_bytes().to_vec() } else { signature.to_vec() })
            },
            Curve::Ed25519 => Ok(ed25519_dalek::SigningKey::from(array(secret)?).sign(data).to_bytes().to_vec()),
            Curve::X25519 => Err(CANNOT_SIGN.into()),
        )
    }

    pub fn verify(&self, scheme: &SignatureScheme, data: &[u8], signature: &[u8]) -> Result<bool> {
        let verdict = match_curve!(self.curve,
            nist => {
                use nist::ecdsa::{Signature, VerifyingKey};
                scheme.required_hash()?;
                let signature = if scheme.der { Signature::from_der(signature) } else { Signature::from_slice(signature) };
                signature.and_then(|signature| VerifyingKey::from_sec1_bytes(&self.point)?.verify_prehash(data, &signature))
            },
            Curve::Ed25519 => ed25519_dalek::VerifyingKey::from_bytes(&array(&self.point)?)
                .and_then(|key| key.verify_strict(data, &signature.try_into()?)),
            Curve::X25519 => return Err(CANNOT_SIGN.into()),
        );
        Ok(verdict.is_ok())
    }

    pub fn agree(&self, peer: &Self) -> Result<Vec<u8>> {
        require(self.curve == peer.curve, "the two keys are on different curves")?;
        let secret = self.secret()?;
        match_curve!(self.curve,
            nist => {
                let peer = nist::PublicKey::from_sec1_bytes(&peer.point).map_err(malformed)?;
                Ok(nist::SecretKey::from_slice(secret).map_err(malformed)?.diffie_hellman(&peer).raw_secret_bytes().to_vec())
            },
            Curve::X25519 => {
                let shared = x25519_dalek::StaticSecret::from(array(secret)?).diffie_hellman(&array(&peer.point)?.into());
                require(shared.was_contributory(), "the public key has a small order, so the secret would be zero")?;
                Ok(shared.to_bytes().to_vec())
            },
            Curve::Ed25519 => Err("an Ed25519 key cannot agree on a secret; use X25519".into()),
        )
    }
}

fn array(bytes: &[u8]) -> Result<[u8; 32]> {
    bytes.try_into().map_err(malformed)
}
