//! SHA-256 digests in hexadecimal, under which blobs and cached code are stored.

use sha2::{Digest, Sha256};

const DIGEST_LEN: usize = 64;

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn is_digest(text: &str) -> bool {
    text.len() == DIGEST_LEN && text.as_bytes().iter().all(is_hex_digit)
}

pub fn is_hex_digit(byte: &u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'a'..=b'f')
}

/// Finds each run of exactly 64 hex digits. Scanning each window backwards skips most bytes.
pub fn digests_in(mut bytes: &[u8]) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            let (head, tail) = bytes.split_at_checked(DIGEST_LEN)?;
            if let Some(last_other) = head.iter().rposition(|byte| !is_hex_digit(byte)) {
                bytes = &bytes[last_other + 1..];
                continue;
            }
            let further_digits = tail.iter().take_while(|byte| is_hex_digit(byte)).count();
            bytes = &tail[further_digits..];
            if further_digits == 0 {
                return str::from_utf8(head).ok();
            }
        }
    })
}
