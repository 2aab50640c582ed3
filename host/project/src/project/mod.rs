//! An open project: its settings, store, vault and egress, as the operator or one tenant has them.
//!
//! What links or runs something is added to [`Project`] in `api`.

mod admission;
pub(crate) mod backend;
mod tenants;
mod variables;

use std::collections::BTreeMap;
use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

use tenon_access::CannedHttp;
use tenon_base::{Error, Result, lock};
use tenon_engine::{Environment, Runner};
use tenon_journal::Event;
use tenon_link::config::ConfigFile;
use tenon_link::{OWN_FOLDER, Workspace};
use tenon_sandbox::FairSemaphore;

use self::backend::Backend;

/// A folder of definitions, with its store. Cloning is cheap, and clones share everything.
///
/// Definitions are read when a [`Workflow`](crate::Workflow) or a [`Tool`](crate::Tool) is made, and grants at each effect.
#[derive(Clone)]
pub struct Project {
    #[doc(hidden)]
    pub shared: Arc<Shared>,
    #[doc(hidden)]
    pub runner: Runner,
    /// Tells a listener that numbers events how far the ids of a resumed run are from the clock.
    #[doc(hidden)]
    pub event_shift: Option<Arc<AtomicU64>>,
}

#[doc(hidden)]
pub struct Shared {
    pub workspace: Arc<Workspace>,
    pub environment: Arc<Environment>,
    pub backend: Backend,
    /// The project's tenants that have been opened.
    pub tenants: Mutex<BTreeMap<String, Arc<Shared>>>,
    /// Limits the runs of the project and all its tenants together.
    pub runs: Arc<FairSemaphore>,
    /// In a trial, what answers the HTTP of the runs that it starts.
    pub canned_http: OnceLock<Arc<CannedHttp>>,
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
        let is_shared = backend.database().is_some();
        let registered = plugins.into_iter().map(|(name, wasm)| (name.to_owned(), wasm.into())).collect();
        let workspace = Arc::new(Workspace::new(root, config, backend.store(), is_shared, registered));
        let environment = Arc::new(Environment::new(workspace.clone()));
        let runner = Runner::new(environment.clone());
        let shared = Shared {
            workspace,
            environment,
            backend,
            tenants: Mutex::default(),
            runs: Arc::default(),
            canned_http: OnceLock::new(),
        };
        Ok(Self { shared: shared.into(), runner, event_shift: None })
    }

    /// The same project, reporting the events of what is done through it to `listener`.
    pub fn with_listener(&self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { runner: Runner { listener: Some(Arc::new(listener)), ..self.runner.clone() }, ..self.clone() }
    }

    /// The project's folder.
    pub fn root(&self) -> &Path {
        &self.shared.root
    }

    /// Stops every run of this project, now and later, as soon as no request that must not be
    /// repeated is in flight. Each returns as interrupted, and can be resumed by another [`Project`].
    pub fn interrupt(&self) {
        self.shared.environment.interrupted.send_replace(true);
    }

    /// Flushes exported traces, ends MCP servers, and puts the store in order. No data is lost without it,
    /// but the next start is slower, and in a shared store runs may look busy until their leases end.
    pub async fn close(&self) {
        tenon_telemetry::flush_traces().await;
        let tenants: Vec<_> = lock(&self.shared.tenants).values().cloned().collect();
        for tenant in tenants {
            tenant.backend.close().await;
        }
        // A tenant only borrows the servers.
        let servers = self.tenant_name().is_none().then(|| self.shared.environment.mcp.close());
        tokio::join!(futures_util::future::OptionFuture::from(servers), self.shared.backend.close());
    }

    /// With a shared store the project may be read-only, and what still needs the folder says so itself.
    pub(crate) fn make_own_folder(&self) -> Result<()> {
        self.shared
            .make_own_folder()
            .or_else(|error| if self.has_shared_store() { Ok(()) } else { Err(error) })
    }
}

impl Deref for Shared {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}
