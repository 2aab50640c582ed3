//! Minisign signatures over a component's digest together with its needs.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::{Cursor, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use minisign::{KeyAlgorithm, SecretKey, SecretKeyBox, SignatureBox};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tenon_access::Needs;
use tenon_base::{message, refused};

use crate::{Digest, Error, Result, files, refuse};

pub(crate) const MAX_SIGNATURE_BYTES: u64 = 64 << 10;

/// The data that a signature covers.
#[derive(Clone, Copy)]
pub struct SignedPayload<'a> {
    /// The component's digest.
    pub digest: &'a Digest,
    /// The capabilities that the component asks for.
    pub needs: &'a Needs,
}

impl SignedPayload<'_> {
    /// The text that is signed.
    pub fn text(&self) -> String {
        let mut needs = json!(self.needs);
        needs.sort_all_objects();
        format!("tenon plugin 1\n{}\n{needs}\n", self.digest)
    }
}

/// A key that an operator names under `[signers]`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PublicKey(minisign::PublicKey);

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let key = minisign::PublicKey::from_base64(text.trim());
        key.map(Self).map_err(|_| "this is not a minisign public key; give the last line of its `.pub` file")
    }
}

/// The operator's requirements for one plugin's signature.
#[derive(Clone, Copy)]
pub struct SignaturePolicy<'a> {
    /// The trusted keys, by name.
    pub signers: &'a BTreeMap<String, PublicKey>,
    /// Whether a signature by a trusted key is required.
    pub is_required: bool,
    /// The name of the one key that must have signed.
    pub signer: Option<&'a str>,
}

/// The result of verifying a component's signature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "status", content = "key")]
pub enum Signed {
    /// The component has no signature.
    Unsigned,
    /// The signature is by an untrusted key with this id, so it was not verified.
    Unknown(String),
    /// The signature is valid, and is by the trusted key of this name.
    Verified(String),
}

impl SignaturePolicy<'_> {
    /// Verifies a signature, and fails unless it meets the policy.
    pub fn enforce(&self, payload: SignedPayload, signature: Option<&str>) -> Result<Signed> {
        if let Some(signer) = self.signer.filter(|signer| !self.signers.contains_key(*signer)) {
            return refuse(message!(
                "there is no signer `{signer}`"; "name its key under [signers] in tenon.toml"
            ));
        }
        let signed = self.verify(payload, signature)?;
        let found = match &signed {
            Signed::Verified(name) if self.signer.is_none_or(|signer| signer == name) => return Ok(signed),
            _ if !self.is_required && self.signer.is_none() => return Ok(signed),
            Signed::Verified(name) => format!("its signature is by `{name}`"),
            Signed::Unknown(id) => format!("its signature is by the key {id}, which [signers] does not name"),
            Signed::Unsigned => "it has no signature".to_owned(),
        };
        refuse(match self.signer {
            Some(signer) => {
                message!("{found}, and `{signer}` must have signed it"; "get a build that they signed")
            }
            None => message!(
                "{found}, and `require_signatures` is on";
                "get a signed build, and name its key under [signers] in tenon.toml"
            ),
        })
    }

    /// Verifies a signature. A missing signature or an unknown key is not an error here.
    pub fn verify(&self, payload: SignedPayload, signature: Option<&str>) -> Result<Signed> {
        let Some(text) = signature else { return Ok(Signed::Unsigned) };
        let parsed =
            SignatureBox::from_string(text).ok().filter(|_| text.len() as u64 <= MAX_SIGNATURE_BYTES);
        let Some(signature) = parsed else {
            return refuse(message!("its signature is damaged"; "fetch it again, or have it signed again"));
        };
        // This check needs no key, and catches a component that was rebuilt after it was signed.
        let named = signature.trusted_comment().ok().and_then(|comment| comment.parse::<Digest>().ok());
        if let Some(named) = named.filter(|named| named != payload.digest) {
            return refuse(message!(
                "its signature is for {named}, and these bytes are {}", payload.digest; "have it signed again"
            ));
        }
        let mut keys: Vec<_> =
            self.signers.iter().filter(|(_, key)| key.0.keynum() == signature.keynum()).collect();
        keys.sort_by_key(|(name, _)| Some(name.as_str()) != self.signer);
        let Some((name, PublicKey(key))) = keys.first() else {
            let id: Vec<_> = signature.keynum().iter().rev().copied().collect();
            return Ok(Signed::Unknown(hex::encode_upper(id)));
        };
        match minisign::verify(key, &signature, Cursor::new(payload.text()), true, false, false) {
            Ok(()) => Ok(Signed::Verified((*name).clone())),
            Err(_) => refuse(message!(
                "its signature by `{name}` is bad, as these are not the bytes and needs that were signed";
                "do not use this copy"
            )),
        }
    }
}

/// An author's signing key.
pub struct KeyPair {
    secret: SecretKey,
    public: minisign::PublicKey,
}

impl KeyPair {
    /// `signing.key` in `TENON_CONFIG_DIR`, or in the user's configuration folder.
    pub fn default_file() -> Result<PathBuf> {
        match tenon_access::key_folder() {
            Some(folder) => Ok(folder.join("signing.key")),
            None => refuse(message!(
                "there is no folder for the signing key"; "set TENON_CONFIG_DIR, or name a file"
            )),
        }
    }

    /// Writes a new secret key that only its owner can read, and its public key to `FILE.pub`.
    pub fn create(file: &Path, password: Option<String>) -> Result<Self> {
        if file.exists() {
            return refuse(message!(
                "{} exists, and a key is never overwritten", file.display(); "choose another file"
            ));
        }
        let pair = match &password {
            Some(_) => minisign::KeyPair::generate_encrypted_keypair(KeyAlgorithm::Ed25519, password.clone()),
            None => minisign::KeyPair::generate_unencrypted_keypair(KeyAlgorithm::Ed25519),
        };
        let texts =
            pair.and_then(|pair| Ok((pair.sk.to_box(None)?.into_string(), pair.pk.to_box()?.into_string())));
        let (secret, public) =
            texts.map_err(|cause| Error::System(message!("cannot make a key: {cause}")))?;
        let write = || {
            file.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut created = OpenOptions::new().write(true).create_new(true).mode(0o600).open(file)?;
            created.write_all(secret.as_bytes()).and_then(|()| created.sync_all())
        };
        write().map_err(|cause| files::unwritable(file, &cause))?;
        files::replace(&file.with_added_extension("pub"), public.as_bytes())?;
        Self::open(file, password)
    }

    /// Reads a secret key that Tenon or minisign made.
    pub fn open(file: &Path, password: Option<String>) -> Result<Self> {
        let Some(text) = files::text(file, MAX_SIGNATURE_BYTES)? else {
            return refuse(message!("there is no key {}", file.display(); "`tenon plugin keygen` makes one"));
        };
        let boxed = || SecretKeyBox::from_string(&text);
        let secret = boxed()
            .and_then(SecretKey::from_unencrypted_box)
            .or_else(|_| SecretKey::from_box(boxed()?, Some(password.unwrap_or_default())));
        let pair = secret
            .and_then(|secret| Ok(Self { public: minisign::PublicKey::from_secret_key(&secret)?, secret }));
        pair.map_err(|cause| {
            let remedy =
                "give a minisign secret key and, if it is encrypted, its password in TENON_KEY_PASSWORD";
            refused!(Invalid, "cannot use the key {} ({cause})", file.display(); "{remedy}")
        })
    }

    /// The public key, as `[signers]` takes it.
    pub fn public(&self) -> String {
        self.public.to_base64()
    }

    /// A signature in minisign's format. Its trusted comment is the digest.
    pub fn sign(&self, payload: SignedPayload) -> Result<String> {
        let (text, digest) = (payload.text(), payload.digest.to_string());
        minisign::sign(
            Some(&self.public),
            &self.secret,
            text.as_bytes(),
            Some(&digest),
            Some("a Tenon plugin"),
        )
        .map(SignatureBox::into_string)
        .map_err(|cause| refused!(Invalid, "cannot sign: {cause}"; "check the key"))
    }
}

/// Where a component's signature is kept: `FILE.sig`.
pub fn signature_file(component: &Path) -> PathBuf {
    component.with_added_extension("sig")
}

pub(crate) fn looks_like_signature(text: &str) -> bool {
    text.starts_with("untrusted comment:")
}
