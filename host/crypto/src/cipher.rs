//! AES and its modes.

use aes::cipher::block_padding::{Padding, Pkcs7};
use aes::cipher::consts::*;
use aes::cipher::{
    BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, InnerIvInit, KeyInit,
    StreamCipher, StreamCipherCoreWrapper, StreamCipherSeek,
};
use aes::{Aes128, Aes192, Aes256, Block};
use aes_gcm::{AeadInOut, AesGcm};
use aes_kw::{AesKw, InnerInit};
use ctr::flavors::{Ctr32BE, Ctr128BE};
use ctr::{CtrCore, CtrFlavor};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use crate::{Result, require};

const BLOCK_BYTES: usize = 16;
/// Wrapping takes twelve block operations for every block, one after the other.
const MAX_WRAPPED_BYTES: usize = 1 << 20;

#[derive(Debug, Deserialize)]
#[serde(tag = "mode", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Cipher {
    Cbc {
        decrypt: bool,
        padding: bool,
    },
    Ecb {
        decrypt: bool,
        padding: bool,
    },
    /// The last `counter_bits` of the IV count blocks. The data begins `offset` bytes into the message.
    Ctr {
        counter_bits: u8,
        offset: u32,
    },
    /// The ciphertext ends in a tag of `tag_bytes`.
    Gcm {
        decrypt: bool,
        tag_bytes: u8,
    },
    /// A part of a GCM message, without authentication, for Node's `update`.
    GcmPart {
        offset: u32,
    },
    Kw {
        decrypt: bool,
    },
}

trait Aes: BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt + KeyInit {}
impl<T: BlockCipherEncrypt<BlockSize = U16> + BlockCipherDecrypt + KeyInit> Aes for T {}

impl Cipher {
    pub fn wraps_keys(&self) -> bool {
        matches!(self, Self::Kw { .. })
    }

    pub fn apply(&self, key: &[u8], data: &[u8], iv: &[u8], associated: &[u8]) -> Result<Vec<u8>> {
        match key.len() {
            16 => self.apply_with::<Aes128>(key, data.to_vec(), iv, associated),
            24 => self.apply_with::<Aes192>(key, data.to_vec(), iv, associated),
            _ => self.apply_with::<Aes256>(key, data.to_vec(), iv, associated),
        }
    }

    fn apply_with<A: Aes>(
        &self,
        key: &[u8],
        mut data: Vec<u8>,
        iv: &[u8],
        associated: &[u8],
    ) -> Result<Vec<u8>> {
        let aes = &A::new_from_slice(key).map_err(|_| "an AES key must have 16, 24 or 32 bytes")?;
        let block_iv = || Block::try_from(iv).map_err(|_| "the IV or counter must have 16 bytes");
        match *self {
            Self::Cbc { decrypt, padding } => {
                let iv = block_iv()?;
                in_blocks(&mut data, decrypt, padding, |blocks| match decrypt {
                    true => cbc::Decryptor::inner_iv_init(aes, &iv).decrypt_blocks(blocks),
                    false => cbc::Encryptor::inner_iv_init(aes, &iv).encrypt_blocks(blocks),
                })?;
            }
            Self::Ecb { decrypt, padding } => {
                in_blocks(&mut data, decrypt, padding, |blocks| match decrypt {
                    true => aes.decrypt_blocks(blocks),
                    false => aes.encrypt_blocks(blocks),
                })?
            }
            Self::Ctr { counter_bits, offset } => ctr(aes, block_iv()?, counter_bits, offset, &mut data)?,
            Self::Gcm { decrypt, tag_bytes } => {
                let tag_bytes = usize::from(tag_bytes);
                let lengths = "a GCM tag must have 4, 8, or 12 to 16 bytes";
                require(matches!(tag_bytes, 4 | 8 | 12..=16), lengths)?;
                if decrypt {
                    gcm_open(aes, iv, associated, tag_bytes, &mut data)?;
                } else {
                    let tag = gcm_seal(aes, iv, associated, &mut data)?;
                    data.extend(&tag[..tag_bytes]);
                }
            }
            Self::GcmPart { offset } => {
                // The library hides the first counter block, which is its first block of keystream, decrypted.
                let mut counter = Block::default();
                gcm_seal(aes, iv, &[], &mut counter)?;
                aes.decrypt_block(&mut counter);
                apply_keystream::<A, Ctr32BE>(aes, &counter, offset.into(), &mut data)?;
            }
            Self::Kw { decrypt } => return wrap(aes, decrypt, &data),
        }
        Ok(data)
    }
}

fn in_blocks(
    data: &mut Vec<u8>,
    decrypt: bool,
    padding: bool,
    apply: impl FnOnce(&mut [Block]),
) -> Result<()> {
    if padding && !decrypt {
        let (length, used) = (data.len(), data.len() % BLOCK_BYTES);
        data.resize(length - used + BLOCK_BYTES, 0);
        Pkcs7::raw_pad(&mut data[length - used..], used);
    }
    let (blocks, rest) = Block::slice_as_chunks_mut(data);
    require(rest.is_empty(), "the data's length is not a multiple of 16 bytes")?;
    apply(blocks);
    if padding && decrypt {
        let unpadded =
            Pkcs7::unpad_blocks(blocks).map_err(|_| "bad decrypt; check the key, the IV and the data")?;
        let length = unpadded.len();
        data.truncate(length);
    }
    Ok(())
}

fn ctr<A: Aes>(aes: &A, iv: Block, counter_bits: u8, offset: u32, data: &mut [u8]) -> Result<()> {
    require(matches!(counter_bits, 1..=128), "the counter's length must be from 1 to 128 bits")?;
    let (first, mask) = (u128::from_be_bytes(iv.into()), u128::MAX >> (128 - counter_bits));
    let bytes_up_to = |last_block: u128| last_block.saturating_add(1).saturating_mul(BLOCK_BYTES as u128);
    let (offset, length) = (u128::from(offset), data.len() as u128);
    require(offset + length <= bytes_up_to(mask), "the counter would repeat; give it more bits")?;
    // The counter wraps to zero without carrying into the bits above it.
    let wraps_at = bytes_up_to(mask - (first & mask));
    let (before, after) = data.split_at_mut(wraps_at.saturating_sub(offset).min(length) as usize);
    apply_keystream::<A, Ctr128BE>(aes, &iv, offset, before)?;
    apply_keystream::<A, Ctr128BE>(
        aes,
        &(first & !mask).to_be_bytes().into(),
        offset.saturating_sub(wraps_at),
        after,
    )
}

fn apply_keystream<A: Aes, F: CtrFlavor<U16>>(
    aes: &A,
    iv: &Block,
    offset: u128,
    data: &mut [u8],
) -> Result<()> {
    let mut stream = StreamCipherCoreWrapper::from_core(CtrCore::<&A, F>::inner_iv_init(aes, iv));
    stream.try_seek(offset).and_then(|()| stream.try_apply_keystream(data)).map_err(|error| error.to_string())
}

/// Encrypts in place, and returns the whole tag. The library needs a type for each length of IV.
fn gcm_seal<A: Aes>(aes: &A, iv: &[u8], associated: &[u8], data: &mut [u8]) -> Result<Block> {
    macro_rules! try_lengths {
        ($($length:ty),*) => {$(
            if let Ok(iv) = iv.try_into() {
                let sealed = AesGcm::<&A, $length>::from(aes).encrypt_inout_detached(iv, associated, data.into());
                return sealed.map_err(|_| "the data is too long for GCM".into());
            }
        )*};
    }
    try_lengths!(U12, U16, U8, U20, U24, U32, U48, U64, U96, U128, U256);
    Err("a GCM IV must have 8, 12, 16, 20, 24, 32, 48, 64, 96, 128 or 256 bytes; use 12".into())
}

/// Sealing a ciphertext decrypts it, and sealing that gives the tag. So no type is needed for each length of tag.
fn gcm_open<A: Aes>(
    aes: &A,
    iv: &[u8],
    associated: &[u8],
    tag_bytes: usize,
    data: &mut Vec<u8>,
) -> Result<()> {
    let tag = data.split_off(data.len().checked_sub(tag_bytes).ok_or("the data is shorter than its tag")?);
    gcm_seal(aes, iv, &[], data)?;
    let expected = gcm_seal(aes, iv, associated, &mut data.clone())?;
    let is_authentic = expected[..tag_bytes].ct_eq(&tag).into();
    require(
        is_authentic,
        "unable to authenticate data; check the key, the IV, the tag and the additional data",
    )
}

fn wrap<A: Aes>(aes: &A, decrypt: bool, data: &[u8]) -> Result<Vec<u8>> {
    let least = if decrypt { 24 } else { 16 };
    require(
        data.len().is_multiple_of(8) && (least..=MAX_WRAPPED_BYTES).contains(&data.len()),
        format_args!("AES-KW needs a multiple of 8 bytes, from {least} to {MAX_WRAPPED_BYTES}"),
    )?;
    let (wrapper, mut output) = (AesKw::inner_init(aes), vec![0; data.len() + 8]);
    let result =
        if decrypt { wrapper.unwrap_key(data, &mut output) } else { wrapper.wrap_key(data, &mut output) };
    result.map(<[u8]>::to_vec).map_err(|_| "the data was not wrapped with this key".into())
}
