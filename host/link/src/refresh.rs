//! Refreshes a workspace's cached vault and submissions from a shared store.

use std::time::{Duration, Instant};

use tenon_access::Vault;
use tenon_base::StoreError;
use tenon_store::Store;

use super::Workspace;

/// A stored format: where a shared store keeps the vault of the project and of each tenant.
pub const VAULT_SCOPE: &str = "vault";
pub const SEALED_VAULT: &str = "sealed";

/// Lets concurrent callers share one read, so that many callers cost the store no more than one.
#[derive(Default)]
pub struct SharedRead(tokio::sync::Mutex<Option<LastRead>>);

struct LastRead {
    began: Instant,
    ended: Instant,
    result: Result<(), StoreError>,
}

impl Workspace {
    /// Refreshes the cached vault and submissions, so that they have every change older than `max_age`.
    pub async fn refresh_from_store(&self, max_age: Duration) -> Result<(), StoreError> {
        let tenant = self.tenant.as_ref();
        let (store, vault) = tenant
            .map_or((&self.store, &self.vault), |tenant| (&tenant.operators_store, &tenant.operators_vault));
        let own = async {
            if tenant.is_some() {
                read_vault(&*self.store, &self.vault).await?;
            }
            if self.config.recent().accept_submissions {
                self.submissions.reload(&*self.store).await?;
            }
            Ok(())
        };
        let (operators, own) = tokio::join!(
            self.operators_refresh.refresh(max_age, read_vault(&**store, vault)),
            self.own_refresh.refresh(max_age, own),
        );
        operators.and(own)
    }
}

impl SharedRead {
    async fn refresh(
        &self,
        max_age: Duration,
        read: impl Future<Output = Result<(), StoreError>>,
    ) -> Result<(), StoreError> {
        let asked = Instant::now();
        let mut last = self.0.lock().await;
        // A failure may have been slow, so the callers that waited behind it share it and do not each try
        // again.
        let serves = |last: &&LastRead| match last.result {
            Ok(()) => last.began + max_age >= asked,
            Err(_) => last.ended >= asked,
        };
        if let Some(last) = last.as_ref().filter(serves) {
            return last.result.clone();
        }
        let (began, result) = (Instant::now(), read.await);
        *last = Some(LastRead { began, ended: Instant::now(), result: result.clone() });
        result
    }
}

async fn read_vault(store: &dyn Store, vault: &Vault) -> Result<(), StoreError> {
    let sealed = store.kv_get(VAULT_SCOPE, SEALED_VAULT).await;
    vault.update(sealed.clone().map_err(|error| error.to_string()));
    sealed.map(drop)
}
