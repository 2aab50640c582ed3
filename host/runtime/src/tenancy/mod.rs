//! Strangers in a project: what they have submitted, and the terms on which it runs.
//!
//! A tenant is a [`Shared`] of its own, with its own part of the store, its own vault and its own
//! view of the settings. Nothing above that takes a tenant's name.

mod admission;
mod copies;
mod kv_quota;
mod memory;
mod quotas;
mod reading;
mod settings;
mod shelf;
mod terms;
mod variables;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicIsize};
use std::sync::{Arc, Mutex};

use tenon_access::{Egress, Vault};
use tenon_sandbox::Gate;
use tenon_store::Store;

pub(crate) use self::kv_quota::{KvLimit, KvQuota};
pub use self::memory::Held;
pub(crate) use self::memory::aside;
pub(crate) use self::quotas::Quotas;
pub(crate) use self::settings::Settings;
pub(crate) use self::shelf::{COMPONENTS, GRANTS, Shelf, Shelved, Stock};
pub(crate) use self::terms::{CapacityTable, Terms, check_name};
use crate::api::Shared;
use crate::link::Owner;

#[derive(Default)]
pub(crate) struct Tenancy {
    /// `None` for the project itself.
    pub tenant: Option<Tenant>,
    /// The project's tenants that have been opened.
    pub tenants: Mutex<BTreeMap<String, Arc<Shared>>>,
    pub shelf: Arc<Shelf>,
    pub copies: copies::Copies,
    /// Of the operator's vault, whose one copy the project and all its tenants use.
    pub operators_copy: Arc<copies::Copies>,
    pub kv: KvQuota,
    /// One for the project and all its tenants.
    pub runs: Arc<Gate>,
    pub limits_load: AtomicBool,
    /// Its part of what every [`Held`] holds.
    pub held_bytes: AtomicIsize,
    pub readers: reading::Readers,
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
    pub(crate) async fn refresh_submissions(&self) -> crate::Result<()> {
        let accepts_submissions = self.config.current()?.accept_submissions;
        if self.has_shared_store() {
            // A vault that cannot be read says so to whatever needs it.
            let refreshed = self.refresh_copies(shelf::FRESH_FOR).await;
            refreshed.or_else(|error| if accepts_submissions { Err(error) } else { Ok(()) })?;
        } else if accepts_submissions {
            self.tenancy.shelf.refresh(&*self.store).await?;
        }
        Ok(())
    }
}
