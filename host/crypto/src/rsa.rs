//! RSA keys, signatures and encryption.

use rsa::pkcs1::{DecodeRsaPrivateKey, DecodeRsaPublicKey, EncodeRsaPrivateKey, EncodeRsaPublicKey};
use rsa::pkcs8::{EncodePrivateKey, EncodePublicKey};
use rsa::traits::{PrivateKeyParts, PublicKeyParts};
use rsa::{BoxedUint, Oaep, Pkcs1v15Encrypt, Pkcs1v15Sign, PrivateKey, Pss, PublicKey};
use serde::Deserialize;

use crate::hash::{Hash, with_hash};
use crate::key::{NEEDS_PRIVATE_KEY, SignatureScheme, malformed};
use crate::random::SeededRng;
use crate::{Result, require};

/// The search for one prime cannot be interrupted, and takes many seconds for larger keys.
const MAX_GENERATED_BITS: usize = 4096;
/// A private key of the greatest size takes less than this in DER.
const MAX_DER_BYTES: usize = 5 * PublicKey::MAX_SIZE / 8;
const UNUSABLE: &str = "the RSA key is malformed, or does not have from 1024 to 8192 bits";

pub(crate) struct RsaKey {
    public: PublicKey,
    private: Option<Box<PrivateKey>>,
}

/// OAEP with this hash, or else PKCS #1 v1.5.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Padding {
    oaep: Option<Hash>,
}

impl RsaKey {
    pub fn generate(bits: usize, exponent: u32, rng: &mut SeededRng) -> Result<Self> {
        require(
            (PublicKey::MIN_SIZE..=MAX_GENERATED_BITS).contains(&bits),
            format_args!("a new RSA key must have from {} to {MAX_GENERATED_BITS} bits", PublicKey::MIN_SIZE),
        )?;
        // With an even exponent, the search would never end.
        require(
            exponent >= 3 && exponent % 2 == 1,
            "the public exponent must be odd and at least 3; use 65537",
        )?;
        Self::from_private(PrivateKey::new_with_exp(rng.checked()?, bits, u64::from(exponent).into()).ok())
    }

    /// `parts` are `n` and `e`, then `d` for a private key, and then `p` and `q` if they are known.
    pub fn assemble(parts: &[Vec<u8>]) -> Result<Self> {
        let is_bounded = |part: &Vec<u8>| (1..=PublicKey::MAX_SIZE / 8 + 1).contains(&part.len());
        require(matches!(parts.len(), 2 | 3 | 5) && parts.iter().all(is_bounded), UNUSABLE)?;
        let number = |part: &Vec<u8>| {
            let zeros = part.iter().take_while(|byte| **byte == 0).count();
            BoxedUint::from_be_slice_vartime(&part[zeros.min(part.len() - 1)..])
        };
        let (n, e) = (number(&parts[0]), number(&parts[1]));
        let public = PublicKey::new(n.clone(), e.clone()).map_err(|_| UNUSABLE)?;
        let Some(d) = parts.get(2) else { return Ok(Self { public, private: None }) };
        Self::from_private(
            PrivateKey::from_components(n, e, number(d), parts[3..].iter().map(number).collect()).ok(),
        )
    }

    /// Reads a public or a private key in PKCS #1.
    pub fn from_pkcs1(der: &[u8]) -> Result<Self> {
        require(der.len() <= MAX_DER_BYTES, UNUSABLE)?;
        match PublicKey::from_pkcs1_der(der) {
            Ok(public) => Ok(Self { public, private: None }),
            Err(_) => Self::from_private(PrivateKey::from_pkcs1_der(der).ok()),
        }
    }

    fn from_private(private: Option<PrivateKey>) -> Result<Self> {
        let sizes = PublicKey::MIN_SIZE..=PublicKey::MAX_SIZE;
        let private =
            private.filter(|key| sizes.contains(&(key.n().bit_width() as usize))).ok_or(UNUSABLE)?;
        Ok(Self { public: private.to_public_key(), private: Some(Box::new(private)) })
    }

    pub fn is_private(&self) -> bool {
        self.private.is_some()
    }

    fn private(&self) -> Result<&PrivateKey> {
        Ok(self.private.as_deref().ok_or(NEEDS_PRIVATE_KEY)?)
    }

    pub fn to_spki(&self) -> Result<Vec<u8>> {
        Ok(self.public.to_public_key_der().map_err(malformed)?.into_vec())
    }

    pub fn to_pkcs8(&self) -> Result<Vec<u8>> {
        Ok(self.private()?.to_pkcs8_der().map_err(malformed)?.as_bytes().to_vec())
    }

    pub fn to_pkcs1(&self) -> Result<Vec<u8>> {
        Ok(match &self.private {
            Some(private) => private.to_pkcs1_der().map_err(malformed)?.as_bytes().to_vec(),
            None => self.public.to_pkcs1_der().map_err(malformed)?.into_vec(),
        })
    }

    /// `n` and `e`, and for a private key also `d`, `p`, `q`, `dp`, `dq` and `qi`.
    pub fn parts(&self) -> Vec<Vec<u8>> {
        let mut numbers = vec![self.public.n().as_ref().clone(), self.public.e().clone()];
        if let Some(key) = &self.private {
            numbers.push(key.d().clone());
            numbers.extend(key.primes().iter().map(|prime| prime.as_ref().clone()));
            numbers
                .extend([key.dp().cloned(), key.dq().cloned(), key.crt_coefficient()].into_iter().flatten());
        }
        numbers.iter().map(|number| number.to_be_bytes_trimmed_vartime().into()).collect()
    }

    pub fn sign(&self, scheme: &SignatureScheme, digest: &[u8], rng: &mut SeededRng) -> Result<Vec<u8>> {
        let (key, rng) = (self.private()?, rng.checked()?);
        with_hash!(scheme.required_hash()?, D, M => match (scheme.pss, scheme.salt_length) {
            (false, _) => key.sign_with_rng(rng, Pkcs1v15Sign::new::<D>(), digest),
            (true, Some(length)) => key.sign_with_rng(rng, Pss::<D>::new_with_salt(length.into()), digest),
            (true, None) => {
                let encoded_bytes = (key.n().bit_width() as usize - 1).div_ceil(8);
                let longest = encoded_bytes.saturating_sub(digest.len() + 2);
                key.sign_with_rng(rng, Pss::<D>::new_with_salt(longest), digest)
            }
        })
        .map_err(|_| {
            "the digest and the salt do not fit this RSA key; use a larger key or a shorter salt".into()
        })
    }

    pub fn verify(&self, scheme: &SignatureScheme, digest: &[u8], signature: &[u8]) -> Result<bool> {
        let salt_len = scheme.salt_length.map(usize::from);
        let verdict = with_hash!(scheme.required_hash()?, D, M => match scheme.pss {
            false => self.public.verify(Pkcs1v15Sign::new::<D>(), digest, signature),
            true => self.public.verify(Pss { salt_len, ..Pss::<D>::new() }, digest, signature),
        });
        Ok(verdict.is_ok())
    }

    pub fn encrypt(
        &self,
        padding: &Padding,
        data: &[u8],
        label: &[u8],
        rng: &mut SeededRng,
    ) -> Result<Vec<u8>> {
        let rng = rng.checked()?;
        match padding.oaep {
            Some(hash) => {
                with_hash!(hash, D, M => self.public.encrypt(rng, Oaep::<D>::new_with_label(label), data))
            }
            None => self.public.encrypt(rng, Pkcs1v15Encrypt, data),
        }
        .map_err(|_| {
            "the data is too long for this RSA key; encrypt it with AES, and only that key with RSA".into()
        })
    }

    pub fn decrypt(
        &self,
        padding: &Padding,
        data: &[u8],
        label: &[u8],
        rng: &mut SeededRng,
    ) -> Result<Vec<u8>> {
        let (key, rng) = (self.private()?, rng.checked()?);
        match padding.oaep {
            Some(hash) => {
                with_hash!(hash, D, M => key.decrypt_blinded(rng, Oaep::<D>::new_with_label(label), data))
            }
            None => key.decrypt_blinded(rng, Pkcs1v15Encrypt, data),
        }
        .map_err(|_| "the data cannot be decrypted; check the key, the padding and its hash".into())
    }
}
