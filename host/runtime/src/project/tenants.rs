//! A tenant is a [`Shared`] of its own, with its own part of the store, its own vault and its own
//! view of the settings. Nothing above that takes a tenant's name.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use tenon_access::{Egress, Secrets, Vault};
use tenon_sandbox::FairSemaphore;
use tenon_store::Store;

use super::copies::Copies;
use super::reading::Readers;
use super::{Backend, Project, Shared};
use crate::owner::Owner;
use crate::tenancy::{FRESH_FOR, KvQuota, MemoryAccount, Shelf};
use crate::{Error, Refusal, Result, lock};

#[derive(Default)]
pub(crate) struct Tenancy {
    /// `None` for the project itself.
    pub tenant: Option<Tenant>,
    /// The project's tenants that have been opened.
    pub tenants: Mutex<BTreeMap<String, Arc<Shared>>>,
    pub shelf: Arc<Shelf>,
    pub copies: Copies,
    /// Of the operator's vault, whose one copy the project and all its tenants use.
    pub operators_copy: Arc<Copies>,
    pub kv: KvQuota,
    /// One for the project and all its tenants.
    pub runs: Arc<FairSemaphore>,
    pub limits_load: AtomicBool,
    pub memory: Arc<MemoryAccount>,
    pub readers: Readers,
}

pub(crate) struct Tenant {
    pub name: String,
    /// Knows its vault, and neither the operator's nor the environment.
    pub egress: Egress,
    /// Says which key all vaults are under.
    pub operators_store: Arc<dyn Store>,
    /// Has the secrets of shared tools and of providers.
    pub operators_vault: Vault,
}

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

    /// For what reaches the project's files or the whole store.
    pub(crate) fn check_operator(&self, action: &str) -> Result<()> {
        match self.tenant_name() {
            Some(_) => Err(Error::Refused(Refusal::Denied, format!("only the operator may {action}"))),
            None => Ok(()),
        }
    }
}

impl Shared {
    /// Whose the definitions are that callers of this handle bring.
    pub(crate) fn caller(&self) -> Owner {
        if self.tenancy.tenant.is_some() { Owner::Tenant } else { Owner::Project }
    }

    /// Whose its submissions are.
    pub(crate) fn submitter(&self) -> Owner {
        if self.tenancy.tenant.is_some() { Owner::Tenant } else { Owner::Submitter }
    }

    /// A grant's credentials are those of whoever wrote it.
    pub(crate) fn egress_of(&self, who: &str) -> &Egress {
        match &self.tenancy.tenant {
            Some(tenant) if Owner::of_grant(who).is_stranger() => &tenant.egress,
            _ => &self.egress,
        }
    }

    /// Takes up what other processes have submitted, and the vault of a shared store.
    pub(crate) async fn refresh_submissions(&self) -> Result<()> {
        let accepts_submissions = self.config.current()?.accept_submissions;
        if self.has_shared_store() {
            // A vault that cannot be read says so to whatever needs it.
            let refreshed = self.refresh_copies(FRESH_FOR).await;
            refreshed.or_else(|error| if accepts_submissions { Err(error) } else { Ok(()) })?;
        } else if accepts_submissions {
            self.tenancy.shelf.refresh(&*self.store).await?;
        }
        Ok(())
    }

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
                memory: MemoryAccount::of_tenant(name).into(),
                operators_copy: self.tenancy.operators_copy.clone(),
                runs: self.tenancy.runs.clone(),
                limits_load: true.into(),
                ..Tenancy::default()
            },
            vault,
            secrets,
            root: self.root.clone(),
            files: self.files.clone(),
            egress: self.egress.clone(),
            mcp: self.mcp.clone(),
            components: self.components.clone(),
            registered: self.registered.clone(),
            canned_http: self.canned_http.clone(),
            interrupted: self.interrupted.clone(),
        }
    }
}
