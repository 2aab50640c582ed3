//! Key derivation. Nothing can interrupt it, so its parameters are bounded, well above OWASP's advice.

use serde::Deserialize;
use sha2::Digest;

use crate::hash::{Hash, with_hash};
use crate::{Result, require};

/// The limit on an output, a salt or a context. Their lengths multiply each other's cost.
const MAX_BYTES: usize = 64 << 10;
/// The limit on PBKDF2's iterations, summed over the blocks of its output.
pub(crate) const MAX_ITERATIONS: u64 = 10_000_000;
/// The limit on scrypt's `N * r * p`, which allows `N = 2^20` with `r = 8`.
const MAX_SCRYPT_WORK: u128 = 1 << 23;
/// The limit on scrypt's `r * p`, which is the length of what it hashes with PBKDF2.
const MAX_SCRYPT_WIDTH: u128 = 4096;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pbkdf2 {
    hash: Hash,
    iterations: u32,
    length: usize,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hkdf {
    hash: Hash,
    length: usize,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scrypt {
    n: u32,
    r: u32,
    p: u32,
    length: usize,
}

impl Pbkdf2 {
    pub fn derive(&self, password: &[u8], salt: &[u8]) -> Result<Vec<u8>> {
        let mut output = new_output(self.length, salt)?;
        require(self.iterations > 0, "PBKDF2 needs at least one iteration")?;
        with_hash!(self.hash, D, M => {
            let most = MAX_ITERATIONS / self.length.div_ceil(D::output_size()).max(1) as u64;
            let excess = format_args!("PBKDF2 takes at most {most} iterations for an output of this length; ask for fewer");
            require(u64::from(self.iterations) <= most, excess)?;
            pbkdf2::pbkdf2::<M>(password, salt, self.iterations, &mut output).map_err(|error| error.to_string())?;
        });
        Ok(output)
    }
}

impl Hkdf {
    pub fn derive(&self, key: &[u8], salt: &[u8], info: &[u8]) -> Result<Vec<u8>> {
        let mut output = new_output(self.length, info)?;
        with_hash!(self.hash, D, M => hkdf::GenericHkdf::<M>::new(Some(salt), key).expand(info, &mut output))
            .map_err(|_| "HKDF gives at most 255 times the length of its hash; ask for fewer bytes")?;
        Ok(output)
    }
}

impl Scrypt {
    pub fn derive(&self, password: &[u8], salt: &[u8]) -> Result<Vec<u8>> {
        let (mut output, parameters) = (new_output(self.length, salt)?, self.parameters()?);
        if !output.is_empty() {
            scrypt::scrypt(password, salt, &parameters, &mut output).map_err(|error| error.to_string())?;
        }
        Ok(output)
    }

    /// Parameters that will be refused need no memory.
    pub fn memory_bytes(&self) -> usize {
        self.parameters().map_or(0, |_| 128 * self.r as usize * (self.n + self.p) as usize)
    }

    fn parameters(&self) -> Result<scrypt::Params> {
        let width = u128::from(self.r) * u128::from(self.p);
        require(self.n > 1 && self.n.is_power_of_two(), "scrypt's N must be a power of two, and at least 2")?;
        require(
            width <= MAX_SCRYPT_WIDTH && width * u128::from(self.n) <= MAX_SCRYPT_WORK,
            format_args!(
                "scrypt allows N * r * p up to {MAX_SCRYPT_WORK}, and r * p up to {MAX_SCRYPT_WIDTH}; lower them"
            ),
        )?;
        scrypt::Params::new(self.n.ilog2() as u8, self.r, self.p)
            .map_err(|_| "scrypt's r and p must be at least 1".into())
    }
}

fn new_output(length: usize, context: &[u8]) -> Result<Vec<u8>> {
    require(
        length.max(context.len()) <= MAX_BYTES,
        format_args!("a derived key, its salt and its info may each have at most {MAX_BYTES} bytes"),
    )?;
    Ok(vec![0; length])
}
