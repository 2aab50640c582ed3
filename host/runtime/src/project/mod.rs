//! An open project: its settings, store, vault and egress, as the operator or one tenant has them.
//!
//! What links or runs something is added to [`Project`] in `api`.

mod admission;
pub(crate) mod backend;
mod copies;
mod knowledge;
mod reading;
mod tenants;
mod variables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use tenon_access::{CannedHttp, Egress, Secrets, Vault};
use tenon_graph::throttled;
use tenon_package::PluginCache;
use tenon_store::Store;
use tokio::sync::watch;

use self::backend::Backend;
pub(crate) use self::knowledge::Base;
use self::tenants::Tenancy;
use crate::component::Components;
use crate::config::ConfigFile;
use crate::files::FileReader;
use crate::tenancy::Settings;
use crate::{Error, Event, EventKind, Listener, Outcome, Result, lock};

pub(crate) const OWN_FOLDER: &str = ".tenon";

/// A folder of definitions, with its store. Cloning is cheap, and clones share everything.
///
/// Definitions are read when a [`Workflow`](crate::Workflow) or a [`Tool`](crate::Tool) is made, and grants at each effect.
#[derive(Clone)]
pub struct Project {
    pub(crate) shared: Arc<Shared>,
    pub(crate) listener: Option<Listener>,
    /// Whether a run may leave a long `delay` to the store's timers, and return as still running.
    pub(crate) uses_timers: bool,
    /// Whether its runs belong to a service, and so wait through any outage of the store.
    pub(crate) is_served: bool,
    /// Tells a listener that numbers events how far the ids of a resumed run are from the clock.
    pub(crate) event_shift: Option<Arc<AtomicU64>>,
}

pub(crate) struct Shared {
    pub root: PathBuf,
    pub config: Settings,
    /// Reads the definitions and their sources.
    pub files: Arc<FileReader>,
    pub tenancy: Tenancy,
    pub store: Arc<dyn Store>,
    pub backend: Backend,
    pub vault: Vault,
    pub secrets: Secrets,
    pub mcp: Arc<tenon_mcp::Servers>,
    pub egress: Arc<Egress>,
    pub components: Arc<Components>,
    /// Plugins that the embedding program supplied, by name.
    pub registered: BTreeMap<String, Arc<[u8]>>,
    /// In a trial, what answers the HTTP of the runs that it starts.
    pub canned_http: OnceLock<Arc<CannedHttp>>,
    pub interrupted: watch::Sender<bool>,
}

impl Project {
    /// Opens the project in `dir`. Only the choice of its store is read now, and nothing is written.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::with_plugins(dir, [])
    }

    /// Like [`Project::open`], with components whose tools and node types become `NAME/MEMBER`.
    /// They are treated as installed plugins, and get only what `[grants.NAME]` allows.
    pub fn with_plugins<'a>(
        dir: impl AsRef<Path>,
        plugins: impl IntoIterator<Item = (&'a str, Vec<u8>)>,
    ) -> Result<Self> {
        let dir = dir.as_ref();
        let root = fs::canonicalize(dir).ok().filter(|root| root.is_dir()).ok_or_else(|| {
            Error::Request(format!("there is no folder {}; `tenon init` makes a project", dir.display()))
        })?;
        let config = ConfigFile::of_project(&root, &root.join(OWN_FOLDER));
        let backend = Backend::open(&root, config.database()?.as_ref(), None);
        let vault = Vault::of_project(&root);
        let vault = if backend.database().is_some() { vault.stored_in_database() } else { vault };
        let secrets = Secrets::from_environment().with_vault(vault.clone());
        let shared = Shared {
            config: Settings::of_project(config),
            files: Arc::default(),
            tenancy: Tenancy::default(),
            store: backend.store(),
            backend,
            egress: Egress::new(secrets.clone()).into(),
            mcp: tenon_mcp::Servers::new(&root, secrets.clone()).into(),
            vault,
            secrets,
            components: Arc::default(),
            registered: plugins.into_iter().map(|(name, wasm)| (name.to_owned(), wasm.into())).collect(),
            canned_http: OnceLock::new(),
            interrupted: watch::Sender::new(false),
            root,
        };
        Ok(Self {
            shared: shared.into(),
            listener: None,
            uses_timers: false,
            is_served: false,
            event_shift: None,
        })
    }

    /// The same project, reporting the events of what is done through it to `listener`.
    pub fn with_listener(&self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self.clone() }
    }

    /// The project's folder.
    pub fn root(&self) -> &Path {
        &self.shared.root
    }

    /// Stops every run of this project, now and later, as soon as no request that must not be
    /// repeated is in flight. Each returns as interrupted, and can be resumed by another [`Project`].
    pub fn interrupt(&self) {
        self.shared.interrupted.send_replace(true);
    }

    /// Flushes exported traces, ends MCP servers, and puts the store in order. No data is lost without it,
    /// but the next start is slower, and in a shared store runs may look busy until their leases end.
    pub async fn close(&self) {
        crate::flush_traces().await;
        let tenants: Vec<_> = lock(&self.shared.tenancy.tenants).values().cloned().collect();
        for tenant in tenants {
            tenant.backend.close().await;
        }
        // A tenant only borrows the servers.
        let servers = self.tenant_name().is_none().then(|| self.shared.mcp.close());
        tokio::join!(futures_util::future::OptionFuture::from(servers), self.shared.backend.close());
    }

    /// With a shared store the project may be read-only, and what still needs the folder says so itself.
    pub(crate) fn make_own_folder(&self) -> Result<()> {
        self.shared
            .make_own_folder()
            .or_else(|error| if self.has_shared_store() { Ok(()) } else { Err(error) })
    }

    pub(crate) fn announce(&self, outcome: &Outcome) {
        if let Some(listener) = &self.listener {
            listener(&Event { kind: EventKind::of_outcome(outcome), run_id: &outcome.run_id, frame: "" });
        }
    }
}

impl Shared {
    pub(crate) fn shelf(&self) -> PluginCache {
        PluginCache::new(&self.root, self.root.join(OWN_FOLDER).join("plugins"))
    }

    /// Makes `.tenon`, which keeps itself out of git.
    pub(crate) fn make_own_folder(&self) -> Result<()> {
        let folder = self.root.join(OWN_FOLDER);
        let make = || -> io::Result<()> {
            if !fs::exists(folder.join(".gitignore"))? {
                fs::create_dir_all(&folder)?;
                fs::write(folder.join(".gitignore"), "*\n")?;
            }
            // A project that cannot be written may still have all that it needs.
            if let Err(error) = self.config.update_marker() {
                throttled!(tracing::info!("cannot update the marker of the settings: {error}"));
            }
            Ok(())
        };
        make().map_err(|cause| unwritable(&folder, cause))
    }
}

pub(crate) fn unwritable(folder: &Path, cause: io::Error) -> Error {
    Error::System(format!(
        "cannot write to {}: {cause}; the project's data is kept there, so let this user write to it",
        folder.display()
    ))
}
