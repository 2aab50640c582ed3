//! Keeping a handle's copies of a shared store's vault and submissions recent.

use std::time::{Duration, Instant};

use tenon_access::Vault;
use tenon_base::StoreError;
use tenon_store::Store;

use super::Workspace;

/// A stored format: where a shared store keeps the vault of the project and of each tenant.
pub const VAULT_SCOPE: &str = "vault";
pub const SEALED_VAULT: &str = "sealed";

/// One reading serves all who asked before it began, so a crowd costs the store no more than one.
#[derive(Default)]
pub struct Copies(tokio::sync::Mutex<Option<Reading>>);

struct Reading {
    began: Instant,
    ended: Instant,
    result: Result<(), StoreError>,
}

impl Workspace {
    /// Afterwards the copies have every change that is older than `max_age`.
    pub async fn refresh_copies(&self, max_age: Duration) -> Result<(), StoreError> {
        let tenant = self.tenant.as_ref();
        let (store, vault) = tenant
            .map_or((&self.store, &self.vault), |tenant| (&tenant.operators_store, &tenant.operators_vault));
        let own = async {
            if tenant.is_some() {
                read_vault(&*self.store, &self.vault).await?;
            }
            if self.config.recent().accept_submissions {
                self.submissions.present(&*self.store).await?;
            }
            Ok(())
        };
        let (operators, own) = tokio::join!(
            self.operators_copy.refresh(max_age, read_vault(&**store, vault)),
            self.copies.refresh(max_age, own),
        );
        operators.and(own)
    }
}

impl Copies {
    async fn refresh(
        &self,
        max_age: Duration,
        read: impl Future<Output = Result<(), StoreError>>,
    ) -> Result<(), StoreError> {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        // A failure may have taken long, and those who waited behind it would each take as long.
        let serves = |last: &&Reading| match last.result {
            Ok(()) => last.began + max_age >= asked,
            Err(_) => last.ended >= asked,
        };
        if let Some(last) = last.as_ref().filter(serves) {
            return last.result.clone();
        }
        let (began, result) = (Instant::now(), read.await);
        *last = Some(Reading { began, ended: Instant::now(), result: result.clone() });
        result
    }
}

async fn read_vault(store: &dyn Store, vault: &Vault) -> Result<(), StoreError> {
    let sealed = store.kv_get(VAULT_SCOPE, SEALED_VAULT).await;
    vault.update(sealed.clone().map_err(|error| error.to_string()));
    sealed.map(drop)
}
