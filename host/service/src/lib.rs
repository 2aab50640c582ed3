//! A project kept running: what any server needs, whatever protocol it speaks.

mod chat;
mod due_runs;
mod exposure;
mod feed;
mod follow;
mod health;
mod link_cache;
mod load_crashes;
mod recover;
mod remote_runs;
mod retention;
mod run_task;
mod stored_events;
mod trial;
mod triggers;
mod waits;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use tenon_base::{Result, lock, throttled};
use tenon_journal::Actor;
use tenon_project::Project;
use tenon_project::internals::Internals;
use tenon_store::{Status, Store};
use tokio::sync::{broadcast, watch};

pub use self::chat::{
    Answering, CallEnd, Chat, ChatMessage, ChatPart, ChatReply, ChatRequest, ChatStream, OpenQuestion,
};
pub use self::exposure::{Exposed, Exposure};
pub use self::feed::RunEvent;
pub use self::follow::Follower;
pub use self::health::Health;
pub use self::run_task::{RunHandle, Runnable};
pub use self::trial::{LogLine, Trial};
pub use self::triggers::{Delivered, Hook};

const RELOAD_INTERVAL: Duration = Duration::from_millis(250);
const RECOVERY_INTERVAL: Duration = Duration::from_secs(3);
const MAX_UNREAD_CHANGES: usize = 256;

/// A project whose runs go on in the background, whoever waits for them. Cloning is cheap.
///
/// Workflows are linked once, and again when their files change.
#[derive(Clone)]
pub struct Service(Arc<ServiceState>, Option<Actor>);

struct ServiceState {
    project: Project,
    /// A number that tells this service's runs from those of the other services in the process.
    number: usize,
    linked: link_cache::LinkCache,
    /// The tenants' services that have been used so far, by name.
    tenants: Mutex<BTreeMap<String, Service>>,
    unrecovered: recover::Failures,
    alarms: waits::AlarmClock,
    changes: broadcast::Sender<Change>,
    process: Arc<ProcessState>,
}

/// What the services of one process share.
struct ProcessState {
    options: ServiceOptions,
    projects: Mutex<Vec<Project>>,
    feeds: feed::Feeds,
    /// How many run tasks have not ended.
    tasks: watch::Sender<usize>,
    is_stopping: watch::Sender<bool>,
    /// Whether the process continues a shared store's runs when they are due.
    takes_due_runs: AtomicBool,
    /// Whether the process wakes sleeping runs, and so may unload them.
    wakes_runs: AtomicBool,
    is_store_lost: AtomicBool,
    activity: Mutex<Activity>,
}

/// How a [`Service`] behaves. An error that has no caller to receive it is logged with `tracing`.
#[derive(Clone)]
pub struct ServiceOptions {
    /// Whether a definition that an edit has broken goes on running as it last worked.
    pub keeps_last_good: bool,
}

/// What the services of a process have done since it began.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// The runs that are being advanced now.
    pub running: u64,
    /// How often a run has ended, paused or been stopped.
    pub stops: HashMap<Status, u64>,
    /// The interrupted runs that were recovered.
    pub recovered: u64,
    /// The runs whose claim the process lost, for example because it stalled for a whole lease.
    pub fenced: u64,
    /// The tokens that finished steps read.
    pub prompt_tokens: u64,
    /// The tokens that finished steps wrote.
    pub completion_tokens: u64,
}

/// A notice that a client should read something again.
#[derive(Clone, Debug, Serialize, strum::IntoStaticStr)]
#[serde(tag = "event", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Change {
    /// Anything may have changed.
    Resync,
    /// Files were written or removed.
    Definitions {
        /// The files' paths in the project.
        files: Vec<String>,
    },
    /// This process began or stopped advancing a run, or the run has a new question.
    Run {
        /// The run's id.
        run_id: String,
        /// The run's status.
        status: Status,
    },
}

impl Service {
    /// Makes a service, which starts no work until it is asked to.
    pub fn new(project: Project, options: ServiceOptions) -> Self {
        let process = ProcessState {
            options,
            projects: Mutex::default(),
            feeds: feed::Feeds::default(),
            tasks: watch::Sender::new(0),
            is_stopping: watch::Sender::new(false),
            takes_due_runs: false.into(),
            wakes_runs: false.into(),
            is_store_lost: false.into(),
            activity: Mutex::default(),
        };
        Self::sharing(project, process.into())
    }

    /// A service for another project, which shares this one's bounds on memory and stops with it.
    pub fn beside(&self, project: Project) -> Self {
        Self::sharing(project, self.0.process.clone())
    }

    /// The service for one of the project's tenants. It links definitions as they are used.
    pub fn tenant(&self, name: &str) -> Result<Self> {
        let project = self.project().tenant(name)?;
        Ok(lock(&self.0.tenants).entry(name.to_owned()).or_insert_with(|| self.beside(project)).clone())
    }

    fn sharing(project: Project, process: Arc<ProcessState>) -> Self {
        let number = {
            let mut projects = lock(&process.projects);
            projects.push(project.clone());
            projects.len()
        };
        let changes = broadcast::Sender::new(MAX_UNREAD_CHANGES);
        let (linked, tenants, unrecovered, alarms) = Default::default();
        let state = ServiceState { project, number, linked, tenants, unrecovered, alarms, changes, process };
        Self(Arc::new(state), None)
    }

    /// The same service, recording `actor` as the one who starts runs and answers pauses through it.
    pub fn acting_as(self, actor: Actor) -> Self {
        Self(self.0, Some(actor))
    }

    fn actor(&self) -> Option<Actor> {
        self.1.clone()
    }

    /// The project that the service runs.
    pub fn project(&self) -> &Project {
        &self.0.project
    }

    /// Links every definition and limits the project's load. From then until [`Service::stop`], the service
    /// reloads edits and recovers interrupted runs by itself, for its tenants too.
    pub async fn keep_up(&self) {
        self.project().capacity().enforce();
        self.0.process.wakes_runs.store(true, Ordering::Relaxed);
        self.reload().await;
        let (reloader, recoverer) = (self.clone(), self.clone());
        self.spawn_until_stopping(async move {
            loop {
                tokio::time::sleep(RELOAD_INTERVAL).await;
                reloader.reload().await;
            }
        });
        let watcher = self.clone();
        self.spawn_until_stopping(async move { watcher.watch_store().await });
        if self.project().store().is_shared() {
            self.0.process.takes_due_runs.store(true, Ordering::Relaxed);
            return self.spawn_until_stopping(async move { recoverer.take_due_runs().await });
        }
        self.spawn_until_stopping(async move {
            loop {
                recoverer.check_alarms();
                recoverer.recover().await;
                for tenant in
                    recoverer.tenant_names().iter().filter_map(|name| recoverer.tenant_to_recover(name))
                {
                    tenant.check_alarms();
                    tenant.recover().await;
                }
                tokio::time::sleep(RECOVERY_INTERVAL).await;
            }
        });
    }

    /// Changes from now on, until the service stops. A reader that falls behind gets a `Resync`.
    pub fn changes(&self) -> impl Stream<Item = Change> + Send + use<> {
        let later = stream::unfold(self.0.changes.subscribe(), |mut changes| async {
            match changes.recv().await {
                Ok(change) => Some((change, changes)),
                Err(broadcast::error::RecvError::Lagged(_)) => Some((Change::Resync, changes.resubscribe())),
                Err(broadcast::error::RecvError::Closed) => None,
            }
        });
        stream::iter([Change::Resync]).chain(later).take_until(self.until_stopping())
    }

    /// The counts of this service and of those beside it.
    pub fn activity(&self) -> Activity {
        lock(&self.0.process.activity).clone()
    }

    /// Gives the runs of this service and of those beside it `grace` to end, then interrupts the
    /// rest and waits until they have stopped.
    pub async fn stop(&self, grace: Duration) {
        let ProcessState { is_stopping, tasks, projects, .. } = &*self.0.process;
        let idle = || async { drop(tasks.subscribe().wait_for(|count| *count == 0).await) };
        is_stopping.send_replace(true);
        let _ = tokio::time::timeout(grace, idle()).await;
        lock(projects).iter().for_each(Project::interrupt);
        tokio::select! { () = idle() => {}, () = self.until_store_times_out() => {} }
    }

    /// Closes the projects of this service and of those beside it.
    pub async fn close(&self) {
        let projects = lock(&self.0.process.projects).clone();
        for project in projects {
            project.close().await;
        }
    }

    fn internals(&self) -> Internals<'_> {
        self.project().internals()
    }

    fn store(&self) -> &dyn Store {
        &*self.internals().workspace.store
    }

    fn until_stopping(&self) -> impl Future<Output = ()> + Send + use<> {
        until_set(self.0.process.is_stopping.subscribe())
    }

    fn until_interrupted(&self) -> impl Future<Output = ()> + Send + use<> {
        until_set(self.internals().environment.interrupted.subscribe())
    }

    fn spawn_until_stopping(&self, work: impl Future<Output = ()> + Send + 'static) {
        let stopping = self.until_stopping();
        tokio::spawn(async {
            tokio::select! { () = work => {}, () = stopping => {} }
        });
    }

    fn notify(&self, change: impl FnOnce() -> Change) {
        if self.0.changes.receiver_count() > 0 {
            let _ = self.0.changes.send(change());
        }
    }

    fn tenant_names(&self) -> Vec<String> {
        let names = self.project().tenants();
        names
            .inspect_err(|error| throttled!(tracing::warn!("cannot look for tenants' runs: {error}")))
            .unwrap_or_default()
    }

    fn tenant_to_recover(&self, name: &str) -> Option<Self> {
        let tenant = self.tenant(name);
        tenant
            .inspect_err(|error| {
                throttled!(tracing::warn!(tenant = name, "cannot look for a tenant's runs: {error}"))
            })
            .ok()
    }

    fn key_of(&self, run_id: &str) -> feed::FeedKey {
        (self.0.number, run_id.to_owned())
    }
}

async fn until_set(mut flag: watch::Receiver<bool>) {
    let _ = flag.wait_for(|is_set| *is_set).await;
}
