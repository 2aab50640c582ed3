//! What the engine is given to run programs with.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tenon_base::{MemoryAccount, MemoryReservation, Result};
use tenon_journal::{Event, EventKind, Listener, Outcome};
use tenon_link::Workspace;
use tokio::sync::watch;

use super::kv_quota::KvQuota;
use super::reading::Readers;

/// What all the runs of the project, or of one tenant, share.
pub struct Environment {
    pub workspace: Arc<Workspace>,
    pub mcp: Arc<tenon_mcp::Servers>,
    pub interrupted: watch::Sender<bool>,
    /// Whether runs and memory are counted against `[capacity]`.
    pub limits_load: AtomicBool,
    is_store_shared: bool,
    memory: Arc<MemoryAccount>,
    pub kv: KvQuota,
    pub(super) readers: Readers,
}

/// An environment, with the choices of whoever starts a run in it.
#[derive(Clone)]
pub struct Runner {
    pub environment: Arc<Environment>,
    pub listener: Option<Listener>,
    /// Whether a run may leave a long `delay` to the store's timers, and return as still running.
    pub uses_timers: bool,
    /// Whether the runs belong to a service, and so wait through any outage of the store.
    pub is_served: bool,
}

impl Environment {
    pub fn new(workspace: Workspace, is_store_shared: bool) -> Self {
        Self {
            mcp: tenon_mcp::Servers::new(&workspace.root, workspace.secrets.clone()).into(),
            workspace: workspace.into(),
            interrupted: watch::Sender::new(false),
            limits_load: false.into(),
            is_store_shared,
            memory: Arc::default(),
            kv: KvQuota::default(),
            readers: Readers::default(),
        }
    }

    pub fn of_tenant(&self, name: &str, workspace: Workspace) -> Self {
        Self {
            workspace: workspace.into(),
            mcp: self.mcp.clone(),
            interrupted: self.interrupted.clone(),
            limits_load: true.into(),
            is_store_shared: self.is_store_shared,
            memory: MemoryAccount::of_tenant(name).into(),
            kv: KvQuota::default(),
            readers: Readers::default(),
        }
    }

    pub fn has_shared_store(&self) -> bool {
        self.is_store_shared
    }

    /// An empty reservation, which counts only where the load is limited.
    pub fn hold(&self) -> MemoryReservation {
        let rooms = self.limits_load.load(Ordering::Relaxed).then(|| self.config.recent().rooms(0));
        self.memory.hold(rooms.map(|rooms| (rooms.own.host_bytes, rooms.all.host_bytes)))
    }

    /// Reserves memory for a request. `bytes` is called only if memory is counted.
    pub fn hold_for(&self, bytes: impl FnOnce() -> usize) -> Result<MemoryReservation> {
        let held = self.hold();
        held.reserve(if held.counts() { bytes() } else { 0 }).map(|()| held)
    }
}

impl Deref for Environment {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.workspace
    }
}

impl Runner {
    pub fn new(environment: Arc<Environment>) -> Self {
        Self { environment, listener: None, uses_timers: false, is_served: false }
    }

    pub fn announce(&self, outcome: &Outcome) {
        if let Some(listener) = &self.listener {
            listener(&Event { kind: EventKind::of_outcome(outcome), run_id: &outcome.run_id, frame: "" });
        }
    }
}
