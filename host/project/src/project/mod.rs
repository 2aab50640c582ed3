//! An open project: its settings, store, vault and egress, as the operator or one tenant sees them.

mod groups;
mod methods;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

use tenon_access::CannedHttp;
use tenon_base::{Result, lock, refused};
use tenon_engine::{Environment, Runner};
use tenon_journal::{Actor, Event};
use tenon_link::config::ConfigFile;
use tenon_link::{Catalog, Linker, OWN_FOLDER, Workspace};
use tenon_sandbox::FairSemaphore;

pub use self::groups::*;
use crate::Workflow;
use crate::backend::Backend;
use crate::profiles::ProjectDir;

/// A folder of definitions, with its store. Cloning is cheap, and clones share everything.
///
/// Definitions are read when a [`Workflow`] or a [`Tool`](crate::Tool) is made, and grants at each effect.
#[derive(Clone)]
pub struct Project {
    pub(crate) shared: Arc<Shared>,
    pub(crate) runner: Runner,
    /// Tells a listener that numbers events how far the ids of a resumed run are from the clock.
    pub(crate) event_shift: Option<Arc<AtomicU64>>,
    /// Whom the journal names for the runs that this handle starts and the pauses that it answers.
    pub(crate) actor: Option<Actor>,
}

/// The state that all handles of the project, or of one tenant, share.
pub(crate) struct Shared {
    pub workspace: Arc<Workspace>,
    pub environment: Arc<Environment>,
    pub backend: Backend,
    /// The project's tenants that have been opened.
    pub tenants: Mutex<BTreeMap<String, Arc<Shared>>>,
    /// Limits the runs of the project and all its tenants together.
    pub runs: Arc<FairSemaphore>,
    /// The queue of deletions of threads, which keeps one caller's many from delaying another's.
    pub deletions: Arc<tokio::sync::Mutex<()>>,
    pub inbox: crate::overview::InboxCache,
    pub run_details: crate::summary_cache::SummaryCache<crate::RunDetails>,
    /// The canned replies that answer the HTTP requests of a trial's runs.
    pub canned_http: OnceLock<Arc<CannedHttp>>,
}

impl Project {
    /// Opens the project in `dir`. Only the choice of its store is read now, and nothing is written.
    /// `TENON_PROFILE` chooses the profile, unless `dir` is a [`ProjectDir`] that names one.
    pub fn open(dir: impl Into<ProjectDir>) -> Result<Self> {
        Self::with_plugins(dir, [])
    }

    /// Like [`Project::open`], with `tenon.PROFILE.toml` laid over `tenon.toml`. An empty name means no profile.
    pub fn open_profile(dir: impl AsRef<Path>, profile: &str) -> Result<Self> {
        Self::open(ProjectDir { profile: Some(profile.to_owned()), ..dir.into() })
    }

    /// Like [`Project::open`], with components whose tools and node types become `NAME/MEMBER`.
    /// They are treated as installed plugins, and get only what `[grants.NAME]` allows.
    pub fn with_plugins<'a>(
        dir: impl Into<ProjectDir>,
        plugins: impl IntoIterator<Item = (&'a str, Vec<u8>)>,
    ) -> Result<Self> {
        let dir = dir.into();
        let (profile, dir) = (dir.chosen_profile(), &dir.dir);
        let root = fs::canonicalize(dir).ok().filter(|root| root.is_dir()).ok_or_else(
            || refused!(Invalid, "there is no folder {}", dir.display(); "`tenon init` makes a project"),
        )?;
        if !profile.is_empty() {
            tenon_link::config::check_profile(&root, &profile)?;
        }
        let config = ConfigFile::of_project(&root, &root.join(OWN_FOLDER)).with_profile(&profile);
        let backend = Backend::open(&root, config.database()?.as_ref(), None);
        let is_shared = backend.database().is_some();
        let registered = plugins.into_iter().map(|(name, wasm)| (name.to_owned(), wasm.into())).collect();
        let workspace = Arc::new(Workspace::new(root, config, backend.store(), is_shared, registered));
        Ok(Self::of_parts(workspace.clone(), Environment::new(workspace), backend))
    }

    pub(crate) fn of_parts(workspace: Arc<Workspace>, environment: Environment, backend: Backend) -> Self {
        let environment = Arc::new(environment);
        let runner = Runner::new(environment.clone());
        let shared = Shared {
            workspace,
            environment,
            backend,
            tenants: Mutex::default(),
            deletions: Arc::default(),
            runs: Arc::default(),
            inbox: Default::default(),
            run_details: Default::default(),
            canned_http: OnceLock::new(),
        };
        Self { shared: shared.into(), runner, event_shift: None, actor: None }
    }

    /// The same project, reporting the events of what is done through it to `listener`.
    pub fn with_listener(&self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Self { runner: Runner { listener: Some(Arc::new(listener)), ..self.runner.clone() }, ..self.clone() }
    }

    /// The same project, recording `actor` as the one who starts runs and answers pauses through it.
    pub fn acting_as(self, actor: impl Into<Option<Actor>>) -> Self {
        Self { actor: actor.into(), ..self }
    }

    /// The same project, whose runs leave [`Outcome::state`](tenon_journal::Outcome::state) empty unless it has to be
    /// read from the store. That saves parsing and copying a large state which the caller does not need.
    pub fn without_state(self) -> Self {
        Self { runner: Runner { omits_state: true, ..self.runner }, ..self }
    }

    /// The project's folder.
    pub fn root(&self) -> &Path {
        &self.workspace().root
    }

    /// The profile that the project was opened under.
    pub fn profile(&self) -> Option<&str> {
        Some(self.workspace().config.profile()).filter(|name| !name.is_empty())
    }

    /// Stops every run of this project, now and later, as soon as no request that must not be
    /// repeated is in flight. Each run returns as interrupted, and can be resumed by another [`Project`].
    pub fn interrupt(&self) {
        self.environment().interrupted.send_replace(true);
    }

    /// Flushes exported traces, ends MCP servers, and closes the store. No data is lost without this call,
    /// but the next start is slower, and in a shared store runs may look busy until their leases end.
    pub async fn close(&self) {
        tenon_telemetry::flush_traces().await;
        self.shared.finish_writes().await;
        let tenants: Vec<_> = lock(&self.shared.tenants).values().cloned().collect();
        for tenant in tenants {
            tenant.finish_writes().await;
            tenant.backend.close().await;
        }
        // The MCP servers belong to the project, so closing a tenant leaves them running.
        let servers = self.tenant_name().is_none().then(|| self.environment().mcp.close());
        tokio::join!(futures_util::future::OptionFuture::from(servers), self.shared.backend.close());
    }

    /// The project as the tenant `[tenants.NAME]` sees it. Through this handle, every method sees the
    /// tenant's own definitions, runs, threads, attachments, key-value data and variables, and only those
    /// parts of the project that the settings share with the tenant.
    pub fn tenant(&self, name: &str) -> Result<Self> {
        self.check_operator("act as a tenant")?;
        // A typo in the settings must not lock tenants out.
        let config = self.workspace().config.current().unwrap_or_else(|_| self.workspace().config.recent());
        config.check_tenant(name).map(|()| self.open_tenant(name))
    }

    /// Like [`Project::tenant`], also for a tenant that the settings no longer have.
    pub(crate) fn open_tenant(&self, name: &str) -> Self {
        let mut tenants = lock(&self.shared.tenants);
        let shared = tenants.entry(name.to_owned()).or_insert_with(|| self.shared.of_tenant(name).into());
        let runner = Runner { environment: shared.environment.clone(), ..self.runner.clone() };
        Self { shared: shared.clone(), runner, ..self.clone() }
    }

    /// The tenant's name, or `None` for the project itself.
    pub fn tenant_name(&self) -> Option<&str> {
        self.workspace().tenant_name()
    }

    /// The names that [`Project::tenant`] takes.
    pub fn tenants(&self) -> Result<Vec<String>> {
        Ok(self.workspace().config.current()?.tenants.keys().map(|name| name.get_ref().clone()).collect())
    }

    /// Refuses a tenant. Every action on the project's files or on the whole store calls this first.
    pub(crate) fn check_operator(&self, action: &str) -> Result<()> {
        match self.tenant_name() {
            Some(_) => Err(refused!(Denied, "only the operator may {action}")),
            None => Ok(()),
        }
    }

    /// A linker that knows of recent submissions.
    pub(crate) async fn linker(&self) -> Result<Linker<'_>> {
        self.workspace().refresh_submissions().await?;
        Linker::new(self.workspace())
    }

    pub(crate) fn catalog(&self) -> Catalog {
        Linker::without_settings(self.workspace()).catalog
    }

    pub(crate) async fn link(&self, linker: Linker<'_>, file: &str) -> Result<Workflow> {
        Ok(Workflow { project: self.clone(), program: linker.program(file).await?.into() })
    }

    pub(crate) fn make_own_folder(&self) -> Result<()> {
        self.shared.backend.make_own_folder(self.workspace())
    }

    pub(crate) fn workspace(&self) -> &Workspace {
        &self.shared.workspace
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.shared.environment
    }
}

impl Shared {
    /// A refresh token that is on its way, and a tenant's last spending, must reach the store before that closes.
    async fn finish_writes(&self) {
        if let Some(meters) = &self.environment.meters {
            meters.spending.flush().await;
        }
        if let Some(tenant) = &self.workspace.tenant {
            tenant.connections.close().await;
        }
        self.workspace.connections.close().await;
    }

    fn of_tenant(&self, name: &str) -> Self {
        let backend = Backend::open(&self.workspace.root, self.backend.database(), Some(name));
        let workspace = Arc::new(self.workspace.of_tenant(name, backend.store()));
        let mut environment = self.environment.of_tenant(name, workspace.clone());
        environment.meters = backend.maintenance().ok().map(tenon_quota::TenantMeters::new);
        Self {
            environment: environment.into(),
            workspace,
            backend,
            tenants: Mutex::default(),
            deletions: Arc::default(),
            runs: self.runs.clone(),
            inbox: Default::default(),
            run_details: Default::default(),
            canned_http: self.canned_http.clone(),
        }
    }
}
