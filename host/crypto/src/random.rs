//! The generator that expands a guest's seed.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use chacha20::ChaCha20Rng;
use chacha20::rand_core::{SeedableRng, TryCryptoRng, TryRng};

/// A generator that fails if it has no seed, or once the guest has stopped waiting for the result.
pub(crate) struct SeededRng<'a> {
    generator: Option<ChaCha20Rng>,
    is_cancelled: &'a AtomicBool,
}

impl<'a> SeededRng<'a> {
    pub fn new(seed: &[u8], is_cancelled: &'a AtomicBool) -> Self {
        Self { generator: seed.try_into().ok().map(ChaCha20Rng::from_seed), is_cancelled }
    }

    pub fn generator(&mut self) -> io::Result<&mut ChaCha20Rng> {
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(io::Error::other("the call has ended"));
        }
        self.generator
            .as_mut()
            .ok_or_else(|| io::Error::other("this operation needs a seed of 32 random bytes"))
    }

    /// Checks the seed first, because the libraries' errors would not name it as the cause.
    pub fn checked(&mut self) -> crate::Result<&mut Self> {
        self.generator().map_err(|error| error.to_string())?;
        Ok(self)
    }

    pub fn bytes<const N: usize>(&mut self) -> crate::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.try_fill_bytes(&mut bytes).map(|()| bytes).map_err(|error| error.to_string())
    }
}

impl TryRng for SeededRng<'_> {
    type Error = io::Error;

    fn try_next_u32(&mut self) -> io::Result<u32> {
        self.generator()?.try_next_u32().map_err(io::Error::other)
    }

    fn try_next_u64(&mut self) -> io::Result<u64> {
        self.generator()?.try_next_u64().map_err(io::Error::other)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        self.generator()?.try_fill_bytes(bytes).map_err(io::Error::other)
    }
}

impl TryCryptoRng for SeededRng<'_> {}
