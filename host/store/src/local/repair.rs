//! Repairs a frame that fails its checksum because of one flipped bit.
//!
//! Each bit of a frame changes the CRC-32 differently, so the checksum shows which bit flipped. Wider damage
//! can pass for one bit, once in 4,000 times in a frame of 128 KiB. So a repaired frame only shows where the
//! next begins and whose data it held. Its data is used only if a digest confirms it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::frame::{DiskFrame, HEADER_LEN};

/// CRC-32's polynomial, with its lowest power in the highest bit.
const POLYNOMIAL: u32 = 0xedb8_8320;

/// Returns the bad frame at `offset` as it was written, if one flipped bit explains the damage.
pub fn frame_at(file: &File, offset: u64, end: u64) -> io::Result<Option<Vec<u8>>> {
    let Some(room) = end.checked_sub(offset + HEADER_LEN as u64) else { return Ok(None) };
    let mut header = [0; HEADER_LEN];
    file.read_exact_at(&mut header, offset)?;
    if header == [0; HEADER_LEN] {
        return Ok(None);
    }
    let stated = u32::from_le_bytes([header[4], header[5], header[6], header[7]]);
    let mut lengths: Vec<_> = (0..u32::BITS).map(|bit| stated ^ (1 << bit)).chain([stated]).collect();
    lengths.sort_unstable();
    for length in lengths.into_iter().take_while(|length| u64::from(*length) <= room) {
        let mut bytes = vec![0; HEADER_LEN + length as usize];
        file.read_exact_at(&mut bytes, offset)?;
        bytes[4..HEADER_LEN].copy_from_slice(&length.to_le_bytes());
        if DiskFrame::first(&bytes).is_some() || length == stated && flip_back(&mut bytes) {
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}

/// Every variant of `bytes` with one bit flipped, for repairing header lines, which have no checksum.
pub fn one_bit_variants(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..bytes.len() * 8).map(|bit| {
        let mut neighbour = bytes.to_vec();
        flip(&mut neighbour, bit);
        neighbour
    })
}

/// Repairs a frame whose length field is right, and returns whether it succeeded.
fn flip_back(bytes: &mut [u8]) -> bool {
    let mut difference = crc32fast::hash(&bytes[4..]) ^ DiskFrame { bytes }.checksum();
    if difference.is_power_of_two() {
        flip(bytes, difference.trailing_zeros() as usize);
        return true;
    }
    // Runs the CRC's register backwards, until it holds only the bit that went in wrong.
    for bit in (HEADER_LEN * 8..bytes.len() * 8).rev() {
        difference =
            if difference >> 31 == 1 { ((difference ^ POLYNOMIAL) << 1) | 1 } else { difference << 1 };
        if difference == 1 {
            flip(bytes, bit);
            return true;
        }
    }
    false
}

fn flip(bytes: &mut [u8], bit: usize) {
    bytes[bit / 8] ^= 1 << (bit % 8);
}
