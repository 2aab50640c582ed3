//! The vault's key: a long random text, in the environment or in a file of the user's.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use ring::aead::{CHACHA20_POLY1305, LessSafeKey, UnboundKey};
use ring::digest::{SHA256, digest};

use tenon_base::{ErrorMessage, message};

use super::sealing::random;
use super::write_privately;

const KEY_VARIABLE: &str = "TENON_VAULT_KEY";
/// The text is hashed once and not stretched, so it must be longer than a typical password.
const MIN_KEY_BYTES: usize = 32;

#[derive(Clone)]
pub(super) enum KeySource {
    Variable(String),
    File(PathBuf),
    /// The user has no home folder.
    Nowhere,
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The user's folder of Tenon's settings, in which the vault's key and the signing key are.
pub fn key_folder() -> Option<PathBuf> {
    let chosen = variable("TENON_CONFIG_DIR").and_then(|folder| std::path::absolute(folder).ok());
    chosen.or_else(|| Some(dirs::config_dir()?.join("tenon")))
}

impl KeySource {
    pub fn from_environment() -> Self {
        if let Some(key) = variable(KEY_VARIABLE) {
            return Self::Variable(key.to_string_lossy().into_owned());
        }
        key_folder().map_or(Self::Nowhere, |folder| Self::File(folder.join("vault.key")))
    }

    pub fn is_absent(&self) -> bool {
        match self {
            Self::Variable(_) => false,
            Self::File(path) => !path.exists(),
            Self::Nowhere => true,
        }
    }

    pub fn load(&self) -> Result<LessSafeKey, ErrorMessage> {
        let text = match self {
            Self::Variable(text) => text.clone(),
            Self::File(path) => fs::read_to_string(path).map_err(|error| {
                message!(
                    "cannot read {self:?} ({error})"; "put it back, or set {KEY_VARIABLE} to its content"
                )
            })?,
            Self::Nowhere => {
                return Err(message!(
                    "there is no folder for the vault's key"; "set TENON_CONFIG_DIR or {KEY_VARIABLE}"
                ));
            }
        };
        if text.trim().len() < MIN_KEY_BYTES {
            return Err(message!(
                "{self:?} is shorter than {MIN_KEY_BYTES} characters"; "make one with `openssl rand -hex 32`"
            ));
        }
        let key = UnboundKey::new(&CHACHA20_POLY1305, digest(&SHA256, text.trim().as_bytes()).as_ref());
        Ok(LessSafeKey::new(key.expect("the digest is as long as a key")))
    }

    pub fn load_or_create(&self) -> Result<LessSafeKey, ErrorMessage> {
        if let Self::File(path) = self
            && !path.exists()
        {
            create(path).map_err(|error| {
                message!("cannot create {self:?} ({error})"; "set TENON_CONFIG_DIR or {KEY_VARIABLE}")
            })?;
        }
        self.load()
    }
}

/// Creates the key file. All of a user's projects share it, so another process may create it first.
fn create(path: &Path) -> io::Result<()> {
    let text = hex::encode(random::<32>()?) + "\n";
    match write_privately(path, text.as_bytes(), |file| file.persist_noclobber(path)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => result,
    }
}

/// Shows where the key is, and never the key itself.
impl fmt::Debug for KeySource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(_) => write!(formatter, "the key in {KEY_VARIABLE}"),
            Self::File(path) => write!(formatter, "the key file {}", path.display()),
            Self::Nowhere => formatter.write_str("no key"),
        }
    }
}
