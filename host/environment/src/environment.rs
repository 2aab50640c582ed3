//! What the engine is given to run programs with.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tenon_access::Egress;
use tenon_base::{Fault, MemoryAccount, MemoryReservation, QualifiedName, Result};
use tenon_journal::{Event, EventKind, Listener, Outcome};
use tenon_link::config::{Config, ConfigView};
use tenon_link::mocks::Mocks;
use tenon_link::{Bundled, OpenKnowledgeBase, Workspace};
use tenon_store::Store;
use tokio::sync::{Semaphore, watch};

use crate::journal_reader::MAX_CONCURRENT_FETCHES;
use crate::kv_quota::KvQuota;

/// What all the runs of the project, or of one tenant, share.
pub struct Environment {
    /// The engine reaches the workspace only through the methods in this file.
    workspace: Arc<Workspace>,
    pub config: Arc<ConfigView>,
    pub store: Arc<dyn Store>,
    /// The egress that adds the operator's credentials.
    pub egress: Arc<Egress>,
    pub mcp: Arc<tenon_mcp::Servers>,
    /// Set for a case of a test or an evaluation.
    pub mocks: Option<Arc<dyn Mocks>>,
    /// Setting this flag stops every run, and leaves each ready to resume.
    pub interrupted: watch::Sender<bool>,
    /// The time of the first alarm that this process knows of. A service reads the stored alarms then.
    pub next_alarm_ms: watch::Sender<u64>,
    /// Whether runs and memory are counted against `[capacity]`.
    pub limits_load: AtomicBool,
    memory: Arc<MemoryAccount>,
    pub kv: KvQuota,
    /// Set for a tenant.
    pub meters: Option<tenon_quota::TenantMeters>,
    pub(crate) journal_fetches: Semaphore,
}

/// An environment, with the choices of whoever starts a run in it.
#[derive(Clone)]
pub struct Runner {
    pub environment: Arc<Environment>,
    pub listener: Option<Listener>,
    /// Whether a run that only sleeps may be unloaded, and return as still running.
    pub uses_timers: bool,
    /// Whether the runs belong to a service, and so wait through any outage of the store.
    pub is_served: bool,
    /// Whether the outcome of a run that was advanced leaves its state out.
    pub omits_state: bool,
}

impl Environment {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        let mcp = tenon_mcp::Servers::new(&workspace.root, workspace.secrets.clone());
        Self::with_servers(workspace.clone(), mcp.with_auth(workspace.connections.clone()).into())
    }

    /// A tenant shares the project's MCP servers and its interruption, and has budgets of its own.
    pub fn of_tenant(&self, name: &str, workspace: Arc<Workspace>) -> Self {
        Self {
            interrupted: self.interrupted.clone(),
            limits_load: true.into(),
            memory: MemoryAccount::of_tenant(name).into(),
            ..Self::with_servers(workspace, self.mcp.clone())
        }
    }

    pub fn with_servers(workspace: Arc<Workspace>, mcp: Arc<tenon_mcp::Servers>) -> Self {
        Self {
            config: workspace.config.clone(),
            store: workspace.store.clone(),
            egress: workspace.egress.clone(),
            workspace,
            mcp,
            mocks: None,
            interrupted: watch::Sender::new(false),
            next_alarm_ms: watch::Sender::new(u64::MAX),
            limits_load: false.into(),
            memory: Arc::default(),
            kv: KvQuota::default(),
            meters: None,
            journal_fetches: Semaphore::new(MAX_CONCURRENT_FETCHES),
        }
    }

    pub fn expect_alarm(&self, time_ms: u64) {
        self.next_alarm_ms.send_if_modified(|next| std::mem::replace(next, time_ms.min(*next)) > time_ms);
    }

    /// The folder in which granted paths are looked up.
    pub fn root(&self) -> &Path {
        &self.workspace.root
    }

    /// Returns `None` for the project itself.
    pub fn tenant_name(&self) -> Option<&str> {
        self.workspace.tenant_name()
    }

    /// The egress that adds the credentials of whoever wrote the grant.
    pub fn egress_of(&self, who: &QualifiedName) -> &Egress {
        self.workspace.egress_of(who)
    }

    /// Reads a variable of the vault that is not a secret.
    pub fn variable(&self, name: &str) -> Result<Option<String>, Fault> {
        self.workspace.vault.generic(name)
    }

    pub fn fill_address(&self, address: &str) -> Result<String, Fault> {
        self.workspace.fill_address(address)
    }

    /// Opens a knowledge base of the bundle if there is a bundle, and otherwise one of the project.
    pub fn open_knowledge_base(
        &self,
        config: &Config,
        bundle: Option<&Bundled>,
        name: &str,
    ) -> Result<OpenKnowledgeBase, Fault> {
        match bundle {
            Some(bundle) => self.workspace.open_bundled_base(config, bundle, name),
            None => self.workspace.open_knowledge_base(config, name),
        }
    }

    /// Reloads the settings, and the grants and variables that other processes have stored.
    pub async fn reload_settings(&self) -> Result<()> {
        self.workspace.refresh_submissions().await
    }

    /// An empty reservation, which counts only where the load is limited.
    pub fn hold(&self) -> MemoryReservation {
        let rooms = self.limits_load.load(Ordering::Relaxed).then(|| self.config.recent().capacity_limits(0));
        self.memory.hold(rooms.map(|rooms| (rooms.own.host_bytes, rooms.all.host_bytes)))
    }

    /// Reserves memory for a request. `bytes` is called only if memory is counted.
    pub fn hold_for(&self, bytes: impl FnOnce() -> usize) -> Result<MemoryReservation> {
        let held = self.hold();
        held.reserve(if held.counts() { bytes() } else { 0 }).map(|()| held)
    }
}

impl Runner {
    pub fn new(environment: Arc<Environment>) -> Self {
        Self { environment, listener: None, uses_timers: false, is_served: false, omits_state: false }
    }

    /// Gives an event to the listener. `kind` is called only if there is a listener.
    pub fn emit(&self, run_id: &str, frame: &str, kind: impl FnOnce() -> EventKind) {
        if let Some(listener) = &self.listener {
            listener(&Event::new(run_id.into(), frame, kind()));
        }
    }

    /// Reports an outcome to the listener, and gives it back. Only a listener that keeps it causes a copy.
    pub fn announce(&self, outcome: Outcome) -> Outcome {
        let outcome = Arc::new(outcome);
        self.emit(&outcome.run_id, "", || EventKind::of_outcome(outcome.clone()));
        Arc::unwrap_or_clone(outcome)
    }
}
