//! What programs are linked from: a project's files, settings, store and secrets.
//!
//! A tenant has a [`Workspace`] of its own, with its own part of the store, its own vault and its
//! own view of the settings. No code above this takes a tenant's name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use tenon_access::{Egress, Secrets, Vault};
use tenon_base::files::FileReader;
use tenon_base::{Error, Owner, QualifiedName, Result, message, throttled};
use tenon_connection::Connections;
use tenon_store::Store;

use super::refresh::SharedRead;
use super::submissions::{FRESH_FOR, SubmissionStore};
use crate::component::Components;
use crate::config::{ConfigFile, ConfigView, SettingsVariables};
use crate::connections::{ProjectConnections, TenantConnections};
use crate::descriptions::Descriptions;

pub const OWN_FOLDER: &str = ".tenon";

pub struct Workspace {
    pub root: PathBuf,
    pub config: Arc<ConfigView>,
    /// Reads the definitions and their sources.
    pub files: Arc<FileReader>,
    /// `None` for the project itself.
    pub tenant: Option<Tenant>,
    pub submissions: Arc<SubmissionStore>,
    pub store: Arc<dyn Store>,
    pub vault: Vault,
    pub secrets: Secrets,
    pub egress: Arc<Egress>,
    /// The operator's connections, which `egress` uses.
    pub connections: Arc<Connections>,
    pub components: Arc<Components>,
    pub(crate) descriptions: Arc<Descriptions>,
    /// Plugins that the embedding program supplied, by name.
    pub registered: BTreeMap<String, Arc<[u8]>>,
    /// Set for a test or an evaluation.
    pub isolation: Option<Isolation>,
    /// Whether the vaults are in the store, so that this process only caches them.
    is_vault_in_store: bool,
    pub(super) own_refresh: SharedRead,
    /// Refreshes the operator's vault, whose cached copy the project and all tenants share.
    pub(super) operators_refresh: Arc<SharedRead>,
}

pub struct Tenant {
    pub name: String,
    /// An egress that knows the tenant's vault, and neither the operator's vault nor the environment.
    pub egress: Egress,
    /// The tenant's own connections, which are the only ones that `egress` knows.
    pub connections: Arc<Connections>,
    /// The operator's store, which records the key that encrypts all vaults.
    pub operators_store: Arc<dyn Store>,
    /// The operator's vault, which has the secrets of shared tools and of providers.
    pub operators_vault: Vault,
}

/// How the workspace of a test or an evaluation differs from the project's.
#[derive(Clone, Default)]
pub struct Isolation {
    /// Texts that replace or add to the project's definitions, by file.
    pub overlay: Arc<BTreeMap<String, String>>,
    /// Set for a test, which sends nothing. It keeps its knowledge bases' indexes in this folder.
    pub offline_folder: Option<PathBuf>,
}

impl Workspace {
    pub fn new(
        root: PathBuf,
        config: ConfigFile,
        store: Arc<dyn Store>,
        is_vault_in_store: bool,
        registered: BTreeMap<String, Arc<[u8]>>,
    ) -> Self {
        let vault = Vault::of_project(&root);
        let vault = if is_vault_in_store { vault.stored_in_database() } else { vault };
        config.read_variables_from(vault.clone());
        let config = Arc::new(ConfigView::of_project(config));
        let vault = vault.beneath(Arc::new(SettingsVariables(config.clone())));
        let secrets = Secrets::from_environment().with_vault(vault.clone());
        let source = Arc::new(ProjectConnections(config.clone()));
        let connections = Arc::new(Connections::new(source, secrets.clone(), vault.clone(), store.clone()));
        Self {
            root,
            config,
            files: Arc::default(),
            tenant: None,
            submissions: Arc::default(),
            store,
            egress: Egress::new(secrets.clone()).with_connections(connections.clone()).into(),
            connections,
            vault,
            secrets,
            components: Arc::default(),
            descriptions: Arc::default(),
            registered,
            isolation: None,
            is_vault_in_store,
            own_refresh: SharedRead::default(),
            operators_refresh: Arc::default(),
        }
    }

    /// Makes a tenant's workspace. Each field is either the tenant's own, or holds nothing of any tenant's.
    pub fn of_tenant(&self, name: &str, store: Arc<dyn Store>) -> Self {
        let (vault, submissions) = (self.vault.of_tenant(name), Arc::<SubmissionStore>::default());
        let secrets = Secrets::from_map(BTreeMap::<String, String>::new()).with_vault(vault.clone());
        let config = Arc::new(self.config.of_tenant(name, submissions.clone()));
        let source = Arc::new(TenantConnections { config: config.clone(), submissions: submissions.clone() });
        let connections = Arc::new(Connections::new(source, secrets.clone(), vault.clone(), store.clone()));
        Self {
            config,
            tenant: Some(Tenant {
                name: name.to_owned(),
                egress: Egress::new(secrets.clone()).with_connections(connections.clone()),
                connections,
                operators_store: self.store.clone(),
                operators_vault: self.vault.clone(),
            }),
            submissions,
            store,
            vault,
            secrets,
            own_refresh: SharedRead::default(),
            root: self.root.clone(),
            files: self.files.clone(),
            egress: self.egress.clone(),
            connections: self.connections.clone(),
            components: self.components.clone(),
            descriptions: self.descriptions.clone(),
            registered: self.registered.clone(),
            isolation: self.isolation.clone(),
            is_vault_in_store: self.is_vault_in_store,
            operators_refresh: self.operators_refresh.clone(),
        }
    }

    /// The same definitions, settings and secrets, with the runs and their data in another store.
    pub fn isolated(&self, store: Arc<dyn Store>, isolation: Isolation) -> Self {
        Self {
            store,
            isolation: Some(isolation),
            tenant: None,
            submissions: Arc::default(),
            // The vault must not be looked for in the new store.
            is_vault_in_store: false,
            own_refresh: SharedRead::default(),
            operators_refresh: Arc::default(),
            root: self.root.clone(),
            config: self.config.clone(),
            files: self.files.clone(),
            vault: self.vault.clone(),
            secrets: self.secrets.clone(),
            egress: self.egress.clone(),
            connections: self.connections.clone(),
            components: self.components.clone(),
            descriptions: self.descriptions.clone(),
            registered: self.registered.clone(),
        }
    }

    /// Like [`Workspace::isolated`], with these variables in place of every secret, and no way out.
    pub fn offline(
        &self,
        store: Arc<dyn Store>,
        isolation: Isolation,
        variables: BTreeMap<String, String>,
    ) -> Self {
        let vault = Vault::fixed(variables);
        // The settings are read anew, because those that are loaded hold the project's egress.
        let config = Arc::new(ConfigView::of_project(self.config.unloaded()));
        config.read_variables_from(vault.clone());
        let vault = vault.beneath(Arc::new(SettingsVariables(config.clone())));
        let secrets = Secrets::from_map(BTreeMap::<String, String>::new()).with_vault(vault.clone());
        let source = Arc::new(ProjectConnections(config.clone()));
        let connections = Arc::new(Connections::new(source, secrets.clone(), vault.clone(), store.clone()));
        let egress = Egress::offline(secrets.clone()).into();
        Self { config, vault, secrets, egress, connections, ..self.isolated(store, isolation) }
    }

    /// `None` for the project itself.
    pub fn tenant_name(&self) -> Option<&str> {
        self.tenant.as_ref().map(|tenant| tenant.name.as_str())
    }

    /// The owner of the definitions that callers of this workspace bring.
    pub fn caller(&self) -> Owner {
        if self.tenant.is_some() { Owner::Tenant } else { Owner::Project }
    }

    /// The owner of this workspace's submissions.
    pub fn submitter(&self) -> Owner {
        if self.tenant.is_some() { Owner::Tenant } else { Owner::Submitter }
    }

    /// The egress that adds the credentials of whoever wrote this name's grant.
    pub fn egress_of(&self, who: &QualifiedName) -> &Egress {
        match &self.tenant {
            Some(tenant) if who.grantor() == Owner::Tenant => &tenant.egress,
            _ => &self.egress,
        }
    }

    /// Fills in a webhook's address. It reads only the operator's variables, whoever calls the webhook.
    pub fn fill_address(&self, address: &str) -> Result<String, tenon_base::Fault> {
        let vault = self.tenant.as_ref().map_or(&self.vault, |tenant| &tenant.operators_vault);
        tenon_graph::fill_address(address, |name| vault.generic(name))
    }

    /// Reads what other processes have submitted, and the vault of a shared store.
    pub async fn refresh_submissions(&self) -> Result<()> {
        let config = self.config.current();
        if self.is_vault_in_store {
            // An unreadable vault is reported later, to whatever needs a secret. The settings are read again,
            // since their addresses may name its variables.
            let refreshed = self.refresh_from_store(FRESH_FOR).await;
            if self.config.current()?.accept_submissions {
                refreshed?;
            }
        } else if config?.accept_submissions {
            self.submissions.refresh(&self.store).await?;
        }
        Ok(())
    }

    pub fn plugin_cache(&self) -> tenon_package::PluginCache {
        tenon_package::PluginCache::new(&self.root, self.root.join(OWN_FOLDER).join("plugins"))
    }

    /// Creates `.tenon`, with a `.gitignore` that keeps the folder out of git.
    pub fn make_own_folder(&self) -> Result<()> {
        let folder = self.root.join(OWN_FOLDER);
        let make = || -> io::Result<()> {
            if !fs::exists(folder.join(".gitignore"))? {
                fs::create_dir_all(&folder)?;
                fs::write(folder.join(".gitignore"), "*\n")?;
            }
            // A read-only project can still run, so this failure is only logged.
            if let Err(error) = self.config.update_marker() {
                throttled!(tracing::info!("cannot update the marker of the settings: {error}"));
            }
            Ok(())
        };
        make().map_err(|cause| unwritable(&folder, cause))
    }
}

pub fn unwritable(folder: &Path, cause: io::Error) -> Error {
    Error::System(message!(
        "cannot write to {}: {cause}", folder.display();
        "the project's data is kept there, so let this user write to it"
    ))
}
