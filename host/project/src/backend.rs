//! The project's store: a folder of its own, or a database that servers share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_base::Result;
use tenon_link::config::Database;
use tenon_link::{OWN_FOLDER, Workspace};
#[cfg(feature = "postgres")]
use tenon_postgres::PostgresStore;
use tenon_store::{LocalStore, Maintenance, MemoryStore, Store};

pub(crate) const OWN_TENANT: &str = "local";

/// A store with its concrete type. Whatever differs between the two stores, beyond the [`Store`] trait, is
/// decided here.
pub(crate) enum Backend {
    Local(Arc<LocalStore>),
    #[cfg(feature = "postgres")]
    Postgres(Arc<PostgresStore>),
    /// The store of a test or an evaluation.
    Memory(Arc<MemoryStore>),
}

impl Backend {
    /// Opens the part of the store that belongs to the project itself, or to one of its tenants.
    pub fn open(root: &Path, database: Option<&Database>, tenant: Option<&str>) -> Self {
        let name = stored_name(tenant);
        match database {
            #[cfg(feature = "postgres")]
            Some(database) if tenant.is_some() => Self::Postgres(database.store(&name).discreet().into()),
            #[cfg(feature = "postgres")]
            Some(database) => Self::Postgres(database.store(&name).into()),
            #[cfg(not(feature = "postgres"))]
            Some(database) => match *database {},
            None => Self::Local(local_store(root, &name).into()),
        }
    }

    pub fn store(&self) -> Arc<dyn Store> {
        match self {
            Self::Local(store) => store.clone(),
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => store.clone(),
            Self::Memory(store) => store.clone(),
        }
    }

    pub fn maintenance(&self) -> Result<Arc<dyn Maintenance>> {
        match self {
            Self::Local(store) => Ok(store.clone()),
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => Ok(store.clone()),
            Self::Memory(_) => Err(tenon_base::refused!(Invalid, "the store of a test is in memory")),
        }
    }

    pub fn database(&self) -> Option<&Database> {
        match self {
            Self::Local(_) | Self::Memory(_) => None,
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => Some(store.database()),
        }
    }

    /// The store that holds the vault and the tokens. Beside a local store they are files.
    pub fn secrets_store(&self) -> Option<&dyn Store> {
        match self {
            Self::Local(_) | Self::Memory(_) => None,
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => Some(&**store),
        }
    }

    /// Creates `.tenon`. A project on a database may be read-only, so there a failure is left for
    /// whatever needs the folder to report.
    pub fn make_own_folder(&self, workspace: &Workspace) -> Result<()> {
        match self {
            Self::Local(_) => workspace.make_own_folder(),
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => workspace.make_own_folder().or(Ok(())),
            Self::Memory(_) => Ok(()),
        }
    }

    pub async fn close(&self) {
        match self {
            Self::Local(store) => store.close().await,
            #[cfg(feature = "postgres")]
            Self::Postgres(store) => store.close().await,
            Self::Memory(_) => {}
        }
    }
}

pub(crate) fn stored_name(tenant: Option<&str>) -> String {
    tenant.map_or(OWN_TENANT.to_owned(), |name| format!("tenant:{name}"))
}

pub(crate) fn local_store(root: &Path, tenant: &str) -> LocalStore {
    LocalStore::open(local_folder(root), tenant)
}

pub(crate) fn local_folder(root: &Path) -> PathBuf {
    root.join(OWN_FOLDER).join("store")
}
