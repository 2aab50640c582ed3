//! The vault's file: a line that names the format, a nonce, and JSON under ChaCha20-Poly1305.

use std::io;

use ring::aead::{Aad, LessSafeKey, NONCE_LEN, Nonce};
use ring::rand::{SecureRandom, SystemRandom};

use tenon_base::{ErrorMessage, message};

use super::StoredVariables;

const ANY_VERSION: &[u8] = b"tenon-vault ";
const HEADER: &[u8] = b"tenon-vault 1\n";

pub(super) fn seal(entries: &StoredVariables, key: &LessSafeKey) -> io::Result<Vec<u8>> {
    let nonce = random::<NONCE_LEN>()?;
    let mut content = serde_json::to_vec(entries)?;
    key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(HEADER), &mut content)
        .map_err(|_| io::Error::other("it is too large to encrypt"))?;
    Ok([HEADER, &nonce, &content].concat())
}

pub(super) fn check_version(sealed: &[u8]) -> Result<(), ErrorMessage> {
    if sealed.starts_with(ANY_VERSION) && !sealed.starts_with(HEADER) {
        return Err(message!("a newer version of Tenon wrote it"; "upgrade"));
    }
    Ok(())
}

/// Returns `None` if the bytes are damaged or were encrypted with another key.
pub(super) fn open(mut sealed: Vec<u8>, key: &LessSafeKey) -> Option<StoredVariables> {
    let (header, rest) = sealed.split_at_mut_checked(HEADER.len())?;
    let (nonce, content) = rest.split_first_chunk_mut()?;
    let json = key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(header), content).ok()?;
    serde_json::from_slice(json).ok()
}

pub(super) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| io::Error::other("the system gave no random numbers"))?;
    Ok(bytes)
}
