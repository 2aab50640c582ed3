//! The grants that tenants set for their own code.

use std::collections::BTreeMap;

use serde_json::Value;
use tenon_access::TenantGrant;
use tenon_base::{Error, Result, refused};
use tenon_link::{GRANTS, SubmittedFile};

use crate::project::Grants;

const MAX_GRANT_BYTES: usize = 64 << 10;

impl Grants<'_> {
    /// The grants that a tenant has set, as it wrote them, by the name of a tool, node type or component.
    pub async fn list(self) -> Result<BTreeMap<String, Value>> {
        self.check_tenant()?;
        let snapshot = self.workspace.submissions.reload(&*self.workspace.store).await?;
        let read = |item: &SubmittedFile| serde_json::from_slice(&item.bytes).unwrap_or_default();
        Ok(snapshot.list(GRANTS).map(|(name, item)| (name.to_owned(), read(item))).collect())
    }

    /// Sets what a tenant's own code of this name may do. `grant` has the keys `http`, `model`,
    /// `tools` and `state` of a `[grants.NAME]` table, and must stay within what `[tenants.NAME]` allows.
    pub async fn set(self, name: &str, grant: &Value) -> Result<()> {
        self.check_tenant()?;
        let written = grant.to_string().into_bytes();
        if written.len() > MAX_GRANT_BYTES {
            return Err(refused!(TooLarge, "a grant may have 64 KB"; "list less"));
        }
        let (grant, item) =
            (TenantGrant::read(grant).map_err(Error::invalid)?, SubmittedFile::new(written.into()));
        let _guard = self.workspace.submissions.write_lock.lock().await;
        self.project.submissions().snapshot_with("grant", GRANTS, name, &item).await?;
        let ceiling = self.workspace.config.recent().author_policy.http.clone().unwrap_or_default();
        ceiling.check(&grant).map_err(|cause| refused!(Denied, cause))?;
        self.project.submissions().write(GRANTS, name, Some(item)).await
    }

    /// Revokes a tenant's grant, also for runs that are under way.
    pub async fn remove(self, name: &str) -> Result<()> {
        self.check_tenant()?;
        let _guard = self.project.submissions().lock_for_removal("grant for", GRANTS, name).await?;
        self.project.submissions().write(GRANTS, name, None).await
    }

    fn check_tenant(self) -> Result<()> {
        let message = "only tenants store grants; the project's are in tenon.toml, those of submitted code \
                       under [grants.\"submitted:NAME\"]";
        self.project.tenant_name().map(drop).ok_or_else(|| refused!(Denied, message.to_owned()))
    }
}
