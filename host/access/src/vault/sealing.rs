//! The vault's file: a line that names the format, a nonce, and JSON under ChaCha20-Poly1305.

use std::io;

use ring::aead::{Aad, LessSafeKey, NONCE_LEN, Nonce};
use ring::rand::{SecureRandom, SystemRandom};

use tenon_base::{ErrorMessage, message};

use super::VaultContents;

const ANY_VERSION: &[u8] = b"tenon-vault ";
const HEADER: &[u8] = b"tenon-vault 1\n";

pub(super) fn seal(entries: &VaultContents, key: &LessSafeKey) -> io::Result<Vec<u8>> {
    seal_bytes(serde_json::to_vec(entries)?, "", key)
}

/// The result opens only under the same `label`. The vault's own label is empty.
pub(super) fn seal_bytes(mut content: Vec<u8>, label: &str, key: &LessSafeKey) -> io::Result<Vec<u8>> {
    let (nonce, context) = (random::<NONCE_LEN>()?, [HEADER, label.as_bytes()].concat());
    key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(context), &mut content)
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
pub(super) fn open(sealed: Vec<u8>, key: &LessSafeKey) -> Option<VaultContents> {
    serde_json::from_slice(&open_bytes(sealed, "", key)?).ok()
}

pub(super) fn open_bytes(mut sealed: Vec<u8>, label: &str, key: &LessSafeKey) -> Option<Vec<u8>> {
    let (header, rest) = sealed.split_at_mut_checked(HEADER.len())?;
    let (nonce, content) = rest.split_first_chunk_mut()?;
    let context = Aad::from([&*header, label.as_bytes()].concat());
    Some(key.open_in_place(Nonce::assume_unique_for_key(*nonce), context, content).ok()?.to_vec())
}

pub(super) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| io::Error::other("the system gave no random numbers"))?;
    Ok(bytes)
}
