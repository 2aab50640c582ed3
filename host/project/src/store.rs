//! Administering the store as a whole: checking, backing up, restoring and moving it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::join_all;
use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::geteuid;
use tenon_base::files::Stamp;
use tenon_base::{Result, lock, refused};
use tenon_link::{is_project, unwritable};
#[cfg(feature = "postgres")]
use tenon_postgres::{Moved, MovedEntry};
use tenon_store::{LocalStore, RunFilter, Store};

use crate::backend::{Backend, local_folder, stored_name};
#[cfg(feature = "postgres")]
use crate::backend::{OWN_TENANT, local_store};
use crate::project::StoreAdmin;

/// An empty file in the local store, written when that was last moved.
const MOVED: &str = "moved";
const HOW_TO_MOVE: &str = "`tenon runs move` copies that folder's data into an empty database, and \
                           TENON_STORE=local reads it where it is";

impl<'a> StoreAdmin<'a> {
    /// Fails if this process could store no run in the local store. Nothing is written.
    pub fn check_writable(self) -> Result<()> {
        for folder in self.folder().iter().flat_map(|folder| folder.ancestors()) {
            match access(folder, Access::WRITE_OK) {
                Err(Errno::NOENT) => {}
                allowed => return allowed.map_err(|cause| unwritable(folder, cause.into())),
            }
        }
        Ok(())
    }

    /// The id of the user who owns `.tenon`, if this process runs as root and the owner is another user.
    /// The files that root writes there are private, so they lock the owner out.
    pub fn user_locked_out_by_root(self) -> Option<u32> {
        let owner = || Some(self.folder()?.parent()?.metadata().ok()?.uid());
        geteuid().is_root().then(owner)?.filter(|owner| *owner != 0)
    }

    /// Releases the runs of a process that is about to exit, waiting at most a second. Without this call,
    /// runs in a shared store stay claimed until their leases end.
    pub async fn abandon_runs(self) {
        let tenants: Vec<_> = lock(&self.project.shared.tenants).values().cloned().collect();
        // The claims on a local store end with the process.
        let all = tenants.iter().chain([&self.project.shared]).filter(|_| self.is_shared());
        let closing = all.map(|shared| shared.backend.close());
        if tokio::time::timeout(Duration::from_secs(1), join_all(closing)).await.is_err() {
            tracing::warn!("the store did not answer, so runs stay claimed until their leases end");
        }
    }

    /// Writes the whole local store, as of one moment, to a file. Runs may go on meanwhile.
    pub async fn backup(self, file: &Path) -> Result<()> {
        self.project.check_operator("back the store up")?;
        // An empty backup would take the place of a good one.
        if !is_project(self.project.root()) {
            let root = self.project.root().display();
            return Err(refused!(
                Invalid, "{root} is not a project, so nothing is backed up"; "choose one with -C"
            ));
        }
        Ok(self.local_store("back it up with `pg_dump --format=custom`")?.backup(file).await?)
    }

    /// Fills an empty local store from a backup. The runs may have continued since the backup was taken,
    /// so each run pauses with an unknown outcome before any request that is not safe to repeat.
    pub async fn restore(self, file: &Path) -> Result<()> {
        self.project.check_operator("restore the store")?;
        let store = self.local_store(
            "restore a dump with `pg_restore`, or restore this file with TENON_STORE=local \
             and then run `tenon runs move`",
        )?;
        self.project.make_own_folder()?;
        Ok(store.restore(file).await?)
    }

    /// Copies the local store, with all its tenants, tokens and vaults, into the empty database that
    /// the settings name: all of it, verified, or nothing. The local files stay as they are.
    #[cfg(feature = "postgres")]
    pub async fn move_to_database(self) -> Result<Moved> {
        self.project.check_operator("move the store")?;
        let database = self.project.shared.backend.database().ok_or_else(|| {
            let remedy = "set `store = \"postgres://…\"` in tenon.toml, or TENON_STORE";
            refused!(Invalid, "there is no database to move the store to"; "{remedy}")
        })?;
        let local = local_store(self.project.root(), OWN_TENANT);
        let tenants: Vec<_> = self.project.tenants()?.iter().map(|name| stored_name(Some(name))).collect();
        let tokens = self.project.tokens().rows_of_file()?.into_iter().map(|write| (None, write));
        let key = |(tenant, write): (Option<String>, tenon_store::KvWrite)| MovedEntry {
            tenant: stored_name(tenant.as_deref()),
            scope: write.scope,
            key: write.key,
            value: write.value.unwrap_or_default(),
        };
        let beside: Vec<_> =
            tokens.chain(self.project.variables().rows_of_vault_files().await?).map(key).collect();
        let moved = database.take_over(&local, &tenants, &beside).await;
        local.close().await;
        let (moved, marker) = (moved?, local_folder(self.project.root()).join(MOVED));
        if local_folder(self.project.root()).exists() {
            std::fs::write(&marker, "").map_err(|cause| unwritable(&marker, cause))?;
        }
        Ok(moved)
    }

    /// Whether a local run that started at this time was copied to a database, where it may have continued.
    pub(crate) fn was_moved(self, started_us: u64) -> bool {
        let moved = self.folder().and_then(|folder| Stamp::of(&folder.join(MOVED)));
        moved.is_some_and(|moved| started_us <= moved.changed_us)
    }

    /// A warning for the operator if the store is a database, and earlier local runs have
    /// yet to be [moved](Self::move_to_database) there.
    pub async fn unmoved_runs(self) -> Option<String> {
        let local = self.unmoved_store().await?;
        let first = RunFilter { limit: Some(1), ..RunFilter::default() };
        let tenants = self.project.tenants().unwrap_or_default();
        for tenant in tenants.iter().map(|name| Some(name.as_str())).chain([None]) {
            if local.of_tenant(&stored_name(tenant)).list(&first).await.is_ok_and(|runs| !runs.is_empty()) {
                return Some(format!(
                    "the store is now PostgreSQL, but .tenon/store still has runs; {HOW_TO_MOVE}"
                ));
            }
        }
        None
    }

    /// The same warning, for one run that the database lacks.
    pub(crate) async fn unmoved_run(self, run_id: &str) -> Option<String> {
        self.unmoved_store().await?.summary(run_id).await.ok()??;
        Some(format!("the store is now PostgreSQL, but this run is still in .tenon/store; {HOW_TO_MOVE}"))
    }

    /// The local store, if it exists and has not been moved. The database is queried only if it exists.
    #[cfg(feature = "postgres")]
    async fn unmoved_store(self) -> Option<LocalStore> {
        let database = self.project.shared.backend.database()?;
        let may_be_unmoved =
            self.project.tenant_name().is_none() && local_folder(self.project.root()).exists();
        (may_be_unmoved && !database.has_taken_over().await.ok()?)
            .then(|| local_store(self.project.root(), OWN_TENANT))
    }

    #[cfg(not(feature = "postgres"))]
    async fn unmoved_store(self) -> Option<LocalStore> {
        None
    }

    fn folder(self) -> Option<PathBuf> {
        (!self.is_shared()).then(|| local_folder(self.project.root()))
    }

    #[cfg_attr(not(feature = "postgres"), expect(unused_variables))]
    fn local_store(self, remedy: &str) -> Result<&'a LocalStore> {
        match &self.project.shared.backend {
            Backend::Local(store) => Ok(store),
            Backend::Memory(_) => Err(refused!(Invalid, "the store of a test is in memory")),
            #[cfg(feature = "postgres")]
            Backend::Postgres(store) => Err(refused!(
                Invalid, "the store is the PostgreSQL database {}", store.database().place(); "{remedy}"
            )),
        }
    }

    /// Whether the store is on PostgreSQL, where processes on other machines may advance runs too.
    pub fn is_shared(self) -> bool {
        self.project.shared.backend.database().is_some()
    }

    /// Reloads submissions and variables for a request, whose sender may just have changed them through
    /// another server.
    pub async fn catch_up(self) -> Result<()> {
        match self.project.shared.backend.secrets_store() {
            Some(_) => Ok(self.workspace.refresh_from_store(Duration::ZERO).await?),
            None => self.workspace.refresh_submissions().await,
        }
    }
}
