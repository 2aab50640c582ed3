//! A vault that is stored in a database. The caller reads and writes the encrypted bytes.

use std::sync::{Arc, Mutex, MutexGuard};

use tenon_base::{ErrorMessage, Fault, fault, lock, message};

use super::{Vault, VaultContents, sealing};

const SHARED_KEY_REMEDY: &str = "give every server and command of this store the same TENON_VAULT_KEY";

/// The in-memory copy of the encrypted bytes, which replaces the vault's file.
#[derive(Debug)]
pub(super) struct DatabaseCopy {
    /// The bytes, or `None` if there is no vault yet. An error says why they have never been fetched.
    sealed: Mutex<Result<Option<Vec<u8>>, String>>,
    is_draft: bool,
}

impl Vault {
    /// Makes the vault read the bytes given to [`Vault::update`], and never a file.
    pub fn stored_in_database(self) -> Self {
        let sealed = Err("it has not been read from the store".to_owned()).into();
        Self { copy: Some(Arc::new(DatabaseCopy { sealed, is_draft: false })), ..self }
    }

    /// Replaces the copy with freshly fetched bytes. If the fetch failed, the earlier copy stays.
    pub fn update(&self, fetched: Result<Option<Vec<u8>>, String>) {
        if let Some(mut sealed) = self.copy.as_deref().map(DatabaseCopy::sealed)
            && (fetched.is_ok() || sealed.is_err())
        {
            *sealed = fetched;
        }
    }

    /// An editable vault in memory, under the same key. [`Vault::sealed`] returns the edited bytes.
    pub fn draft(&self, sealed: Option<Vec<u8>>) -> Self {
        Self {
            copy: Some(Arc::new(DatabaseCopy { sealed: Ok(sealed).into(), is_draft: true })),
            ..self.clone()
        }
    }

    /// The encrypted variables, or `None` if the vault has never had any.
    pub fn sealed(&self) -> Result<Option<Vec<u8>>, Fault> {
        match &self.copy {
            Some(copy) => copy.sealed().clone().map_err(unusable),
            None => self.read_file(),
        }
    }

    /// An empty encrypted vault, which [`Vault::check_key`] uses to check that a process has the same key.
    pub fn key_check_value(&self) -> Result<Vec<u8>, Fault> {
        self.seal_shared(&VaultContents::new())
    }

    /// Fails unless this vault's key is the one that made `proof`.
    pub fn check_key(&self, proof: Vec<u8>) -> Result<(), Fault> {
        self.open_shared(proof).map(drop)
    }

    pub(super) fn open_shared(&self, sealed: Vec<u8>) -> Result<VaultContents, Fault> {
        sealing::check_version(&sealed).map_err(unusable)?;
        sealing::open(sealed, &self.shared_key()?).ok_or_else(|| {
            unusable(message!("it was not written with {:?}", self.key; "{SHARED_KEY_REMEDY}"))
        })
    }

    pub(super) fn change_copy<T>(
        &self,
        copy: &DatabaseCopy,
        edit: impl FnOnce(&mut VaultContents) -> T,
    ) -> Result<T, Fault> {
        if !copy.is_draft {
            return Err(unusable(message!("this is only a copy"; "change it through its project")));
        }
        let mut entries = self.read()?;
        let outcome = edit(&mut entries);
        *copy.sealed() = Ok(Some(self.seal_shared(&entries)?));
        Ok(outcome)
    }

    fn seal_shared(&self, entries: &VaultContents) -> Result<Vec<u8>, Fault> {
        sealing::seal(entries, &self.shared_key()?).map_err(|error| unusable(error.to_string()))
    }

    /// Never creates a key, since the other machines would not have it.
    pub(super) fn shared_key(&self) -> Result<ring::aead::LessSafeKey, Fault> {
        if self.key.is_absent() {
            let how = "`openssl rand -hex 32` makes one, if no other has it yet";
            return Err(unusable(message!("this process has no key"; "{SHARED_KEY_REMEDY} ({how})")));
        }
        self.key.load().map_err(unusable)
    }
}

impl DatabaseCopy {
    fn sealed(&self) -> MutexGuard<'_, Result<Option<Vec<u8>>, String>> {
        lock(&self.sealed)
    }
}

fn unusable(problem: impl Into<ErrorMessage>) -> Fault {
    fault!(Config, problem.into().context("cannot use the vault in the shared store"))
}
