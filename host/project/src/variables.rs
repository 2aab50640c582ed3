//! Variables and credentials. Their vault is a file, or an encrypted value in a shared store.

use std::time::Duration;

use tenon_access::{Variable, VariableKind, Vault};
use tenon_base::{Result, StoreError, message, refused};
use tenon_link::{SEALED_VAULT, VAULT_SCOPE};
use tenon_store::{Durability, KvWrite, Store};

use crate::project::Variables;

/// The name of a stored value that only the vaults' encryption key can decrypt. This is a stored format.
const KEY_PROOF: &str = "key-proof";
const MAX_TENANT_VARIABLES: usize = 100;

impl<'a> Variables<'a> {
    /// The stored variables, by name.
    pub async fn list(self) -> Result<Vec<Variable>> {
        if self.database().is_some() {
            self.workspace.refresh_from_store(Duration::ZERO).await?;
        }
        Ok(self.workspace.vault.list()?)
    }

    /// Stores a variable, within the number that a tenant may have. A credential stays a credential.
    pub async fn set(self, name: &str, value: &str, kind: VariableKind) -> Result<()> {
        let _guard = self.workspace.submissions.write_lock.lock().await;
        self.project.make_own_folder()?;
        self.change_vault(|vault| {
            let stored = vault.list()?;
            let is_the_credential = |old: &Variable| old.name == name && old.kind == VariableKind::Credential;
            if kind != VariableKind::Credential && stored.iter().any(is_the_credential) {
                return Err(refused!(Conflict,
                    "{name} is a credential, and its kind cannot be changed";
                    "delete it first, or choose another name"
                ));
            }
            if self.project.tenant_name().is_some()
                && stored.iter().filter(|other| other.name != name).count() >= MAX_TENANT_VARIABLES
            {
                let message =
                    message!("a tenant may have {MAX_TENANT_VARIABLES} variables"; "delete one first");
                return Err(refused!(Quota, message));
            }
            Ok(vault.set(name, value, kind)?)
        })
        .await
    }

    /// Removes a variable, and says whether there was one.
    pub async fn remove(self, name: &str) -> Result<bool> {
        self.change_vault(|vault| Ok(vault.remove(name)?)).await
    }

    /// Fails unless a variable can have this name.
    #[doc(hidden)]
    pub fn check_name(self, name: &str) -> Result<()> {
        Ok(Vault::check_name(name)?)
    }

    /// Moves a stored value. `tenon::refactor` also changes what refers to it.
    #[doc(hidden)]
    pub async fn rename(self, from: &str, to: &str) -> Result<()> {
        self.change_vault(|vault| Ok(vault.rename(from, to)?)).await
    }

    /// A variable in encrypted form, for [`Self::restore`].
    #[doc(hidden)]
    pub fn sealed(self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.workspace.vault.seal_variable(name)?)
    }

    #[doc(hidden)]
    pub async fn restore(self, name: &str, sealed: &[u8]) -> Result<()> {
        self.change_vault(|vault| Ok(vault.restore_variable(name, sealed)?)).await
    }

    /// Applies `edit` to the vault, and applies it again if another server changes the vault meanwhile.
    pub(crate) async fn change_vault<T>(self, edit: impl Fn(&Vault) -> Result<T>) -> Result<T> {
        let vault = &self.workspace.vault;
        let Some(store) = self.database() else { return edit(vault) };
        loop {
            let before = store.kv_get(VAULT_SCOPE, SEALED_VAULT).await?;
            let draft = vault.draft(before.clone());
            let outcome = edit(&draft)?;
            let after = draft.sealed()?;
            if after != before {
                agree_on_key(self.operators_store(), vault).await?;
                if !compare_and_swap(store, SEALED_VAULT, before, after).await? {
                    continue;
                }
            }
            // The change is stored, whether or not this process can read it back just now.
            if let Err(error) = self.workspace.refresh_from_store(Duration::ZERO).await {
                tracing::warn!("cannot read the changed variables back: {error}");
            }
            return Ok(outcome);
        }
    }

    /// Fails if the vaults are under a key that this process lacks, or a shared store cannot be
    /// reached. In a shared store, the first server that has a key decides the key for all servers.
    pub async fn check_key(self) -> Result<()> {
        let (store, vault) = (self.operators_store(), &self.workspace.vault);
        if self.database().is_none() {
            return Ok(vault.check_files_open()?);
        }
        if store.kv_get(VAULT_SCOPE, KEY_PROOF).await?.is_some() || vault.key_check_value().is_ok() {
            agree_on_key(store, vault).await?;
        }
        Ok(())
    }

    /// The vault files as rows for a shared store, each with its tenant.
    #[cfg_attr(not(feature = "postgres"), expect(dead_code))]
    pub(crate) async fn rows_of_vault_files(self) -> Result<Vec<(Option<String>, KvWrite)>> {
        let (own, mut rows) = (Vault::of_project(self.project.root()), Vec::new());
        let tenants = own.tenants()?.into_iter().map(|name| (own.of_tenant(&name), Some(name)));
        for (vault, tenant) in tenants.chain([(own.clone(), None)]) {
            // Listing fails for a vault that this key cannot decrypt, which no server could use.
            if !vault.list()?.is_empty() {
                rows.push((tenant, write(SEALED_VAULT, vault.sealed()?)));
            }
        }
        let proof = match self.workspace.store.kv_get(VAULT_SCOPE, KEY_PROOF).await? {
            proof if rows.is_empty() => proof,
            Some(proof) => own.check_key(proof.clone()).map(|()| Some(proof))?,
            None => Some(own.key_check_value()?),
        };
        rows.extend(proof.map(|proof| (None, write(KEY_PROOF, Some(proof)))));
        Ok(rows)
    }

    /// The store that holds the vault, unless the vault is a file.
    fn database(self) -> Option<&'a dyn Store> {
        self.project.shared.backend.secrets_store()
    }

    fn operators_store(self) -> &'a dyn Store {
        &**self.workspace.tenant.as_ref().map_or(&self.workspace.store, |tenant| &tenant.operators_store)
    }
}

async fn agree_on_key(operators_store: &dyn Store, vault: &Vault) -> Result<()> {
    loop {
        if let Some(proof) = operators_store.kv_get(VAULT_SCOPE, KEY_PROOF).await? {
            return Ok(vault.check_key(proof)?);
        }
        compare_and_swap(operators_store, KEY_PROOF, None, Some(vault.key_check_value()?)).await?;
    }
}

fn write(key: &str, value: Option<Vec<u8>>) -> KvWrite {
    KvWrite { scope: VAULT_SCOPE.to_owned(), key: key.to_owned(), expected: None, value }
}

/// Returns false if the key no longer holds `before`.
async fn compare_and_swap(
    store: &dyn Store,
    key: &str,
    before: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
) -> Result<bool> {
    match store.kv_put(KvWrite { expected: Some(before), ..write(key, value) }, Durability::Disk).await {
        Err(StoreError::KvConflict) => Ok(false),
        written => Ok(written.map(|()| true)?),
    }
}
