//! Tenants, and the grants that they set for their own code.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use tenon_access::{Egress, Secrets, TenantGrant};

use super::{Backend, Shared};
use crate::tenancy::{GRANTS, Shelf, Shelved, Tenancy, Tenant};
use crate::{Error, Project, Refusal, Result, lock};

const MAX_GRANT_BYTES: usize = 64 << 10;

impl Project {
    /// The project as the tenant `[tenants.NAME]` has it. Through this handle every method sees the
    /// tenant's own definitions, runs, threads, attachments, key-value data and variables, and of
    /// the project only what its terms share.
    pub fn tenant(&self, name: &str) -> Result<Self> {
        self.check_operator("act as a tenant")?;
        // A slip in the settings locks no tenant out.
        let config = self.shared.config.current().unwrap_or_else(|_| self.shared.config.recent());
        config.check_tenant(name)?;
        let mut tenants = lock(&self.shared.tenancy.tenants);
        let shared = tenants.entry(name.to_owned()).or_insert_with(|| self.shared.of_tenant(name).into());
        Ok(Self { shared: shared.clone(), ..self.clone() })
    }

    /// `None` for the project itself.
    pub fn tenant_name(&self) -> Option<&str> {
        self.shared.tenancy.tenant.as_ref().map(|tenant| tenant.name.as_str())
    }

    /// The names that [`Project::tenant`] takes.
    pub fn tenants(&self) -> Result<Vec<String>> {
        Ok(self.shared.config.current()?.tenants.keys().map(|name| name.get_ref().clone()).collect())
    }

    /// The grants that a tenant has set, as it wrote them, by the name of a tool, node type or component.
    pub async fn grants(&self) -> Result<BTreeMap<String, Value>> {
        self.check_tenant()?;
        let stock = self.shared.tenancy.shelf.present(&*self.shared.store).await?;
        let read = |item: &Shelved| serde_json::from_slice(&item.bytes).unwrap_or_default();
        Ok(stock.list(GRANTS).map(|(name, item)| (name.to_owned(), read(item))).collect())
    }

    /// Sets what a tenant's own code of this name may do. `grant` has the keys `http`, `model`,
    /// `tools` and `state` of a `[grants.NAME]` table, and must lie within the tenant's terms.
    pub async fn set_grant(&self, name: &str, grant: &Value) -> Result<()> {
        self.check_tenant()?;
        let written = grant.to_string().into_bytes();
        if written.len() > MAX_GRANT_BYTES {
            return Err(Error::Refused(Refusal::TooLarge, "a grant may have 64 KB; list less".to_owned()));
        }
        let (grant, item) = (TenantGrant::read(grant).map_err(Error::Request)?, Shelved::new(written.into()));
        let _turn = self.shared.tenancy.shelf.turn.lock().await;
        self.stock_with("grant", GRANTS, name, &item).await?;
        let ceiling = self.shared.config.recent().terms.http.clone().unwrap_or_default();
        ceiling.check(&grant).map_err(|cause| Error::Refused(Refusal::Denied, cause))?;
        self.shelve(GRANTS, name, Some(item)).await
    }

    /// Revokes a tenant's grant, also for runs that are under way.
    pub async fn remove_grant(&self, name: &str) -> Result<()> {
        self.check_tenant()?;
        let _turn = self.turn_to_remove("grant for", GRANTS, name).await?;
        self.shelve(GRANTS, name, None).await
    }

    /// For what reaches the project's files or the whole store.
    pub(crate) fn check_operator(&self, action: &str) -> Result<()> {
        match self.tenant_name() {
            Some(_) => Err(Error::Refused(Refusal::Denied, format!("only the operator may {action}"))),
            None => Ok(()),
        }
    }

    fn check_tenant(&self) -> Result<()> {
        let message = "only tenants store grants; the project's are in tenon.toml, those of submitted code \
                       under [grants.\"submitted:NAME\"]";
        self.tenant_name().map(drop).ok_or_else(|| Error::Refused(Refusal::Denied, message.to_owned()))
    }
}

impl Shared {
    /// Each field is either the tenant's own, or holds nothing of any tenant's.
    fn of_tenant(&self, name: &str) -> Self {
        let backend = Backend::open(&self.root, self.backend.database(), Some(name));
        let (vault, shelf) = (self.vault.of_tenant(name), Arc::<Shelf>::default());
        let secrets = Secrets::from_map(BTreeMap::<String, String>::new()).with_vault(vault.clone());
        Self {
            config: self.config.of_tenant(name, shelf.clone()),
            store: backend.store(),
            backend,
            tenancy: Tenancy {
                tenant: Some(Tenant {
                    name: name.to_owned(),
                    egress: Egress::new(secrets.clone()),
                    operators_store: self.store.clone(),
                    operators_vault: self.vault.clone(),
                }),
                shelf,
                operators_copy: self.tenancy.operators_copy.clone(),
                runs: self.tenancy.runs.clone(),
                limits_load: true.into(),
                ..Tenancy::default()
            },
            vault,
            secrets,
            root: self.root.clone(),
            egress: self.egress.clone(),
            mcp: self.mcp.clone(),
            components: self.components.clone(),
            registered: self.registered.clone(),
            canned_http: self.canned_http.clone(),
            interrupted: self.interrupted.clone(),
        }
    }
}
