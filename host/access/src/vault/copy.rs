//! A vault that is kept in a database. It travels sealed, and whoever has the database carries it.

use std::sync::{Arc, Mutex, MutexGuard};

use tenon_graph::{Fault, FaultKind, lock};

use super::{Entries, Vault, sealing};

const COMMON_KEY: &str = "give every server and command of this store the same TENON_VAULT_KEY";

/// What stands in for a vault's file.
#[derive(Debug)]
pub(super) struct Copy {
    /// `None` if there is no vault yet. An error says why it has never been fetched.
    sealed: Mutex<Result<Option<Vec<u8>>, String>>,
    is_draft: bool,
}

impl Vault {
    /// The same vault, read from what [`Vault::update`] gives it and never from a file.
    pub fn stored_in_database(self) -> Self {
        let sealed = Err("it has not been read from the store".to_owned()).into();
        Self { copy: Some(Arc::new(Copy { sealed, is_draft: false })), ..self }
    }

    /// Takes what was fetched. After a failure, what was fetched before stays.
    pub fn update(&self, fetched: Result<Option<Vec<u8>>, String>) {
        if let Some(mut sealed) = self.copy.as_deref().map(Copy::sealed)
            && (fetched.is_ok() || sealed.is_err())
        {
            *sealed = fetched;
        }
    }

    /// A vault in memory under the same key, which can be changed and then [`Vault::sealed`].
    pub fn draft(&self, sealed: Option<Vec<u8>>) -> Self {
        Self { copy: Some(Arc::new(Copy { sealed: Ok(sealed).into(), is_draft: true })), ..self.clone() }
    }

    /// Its variables, encrypted; `None` if it has never had any.
    pub fn sealed(&self) -> Result<Option<Vec<u8>>, Fault> {
        match &self.copy {
            Some(copy) => copy.sealed().clone().map_err(unusable),
            None => self.read_file(),
        }
    }

    /// Bytes that hold nothing, and that only this vault's key opens.
    pub fn key_check_value(&self) -> Result<Vec<u8>, Fault> {
        self.seal_for_others(&Entries::new())
    }

    /// Fails unless this vault's key is the one that made `proof`.
    pub fn check_key(&self, proof: Vec<u8>) -> Result<(), Fault> {
        self.open_from_others(proof).map(drop)
    }

    pub(super) fn open_from_others(&self, sealed: Vec<u8>) -> Result<Entries, Fault> {
        sealing::check_version(&sealed).map_err(unusable)?;
        sealing::open(sealed, &self.common_key()?)
            .ok_or_else(|| unusable(format!("it was not written with {:?}; {COMMON_KEY}", self.key)))
    }

    pub(super) fn change_copy<T>(
        &self,
        copy: &Copy,
        edit: impl FnOnce(&mut Entries) -> T,
    ) -> Result<T, Fault> {
        if !copy.is_draft {
            return Err(unusable("this is only a copy; change it through its project".to_owned()));
        }
        let mut entries = self.read()?;
        let outcome = edit(&mut entries);
        *copy.sealed() = Ok(Some(self.seal_for_others(&entries)?));
        Ok(outcome)
    }

    fn seal_for_others(&self, entries: &Entries) -> Result<Vec<u8>, Fault> {
        sealing::seal(entries, &self.common_key()?).map_err(|error| unusable(error.to_string()))
    }

    /// None is made here, since the other machines would not have it.
    fn common_key(&self) -> Result<ring::aead::LessSafeKey, Fault> {
        if self.key.is_absent() {
            let how = "`openssl rand -hex 32` makes one, if no other has it yet";
            return Err(unusable(format!("this process has no key; {COMMON_KEY} ({how})")));
        }
        self.key.load().map_err(unusable)
    }
}

impl Copy {
    fn sealed(&self) -> MutexGuard<'_, Result<Option<Vec<u8>>, String>> {
        lock(&self.sealed)
    }
}

fn unusable(problem: String) -> Fault {
    Fault::new(FaultKind::Config, format!("cannot use the vault in the shared store: {problem}"))
}
