//! A project kept running: what any server needs, whatever protocol it speaks.

mod chat;
mod due;
mod elsewhere;
mod exposure;
mod feed;
mod follow;
mod health;
mod launch;
mod linked;
mod recover;
mod stored_events;
mod tally;
mod trial;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use tenon_base::{Result, lock, throttled};
use tenon_project::Project;
use tenon_store::Status;
use tokio::sync::{broadcast, watch};

pub use self::chat::{
    Answering, CallEnd, Chat, ChatMessage, ChatPart, ChatReply, ChatRequest, ChatStream, OpenQuestion,
};
pub use self::exposure::{Exposed, Exposure};
pub use self::feed::RunEvent;
pub use self::follow::Follower;
pub use self::health::Health;
pub use self::launch::{RunHandle, Runnable};
pub use self::trial::{LogLine, Trial};

const RELOAD_INTERVAL: Duration = Duration::from_millis(250);
const RECOVERY_INTERVAL: Duration = Duration::from_secs(3);
const MAX_UNREAD_CHANGES: usize = 256;

/// A project whose runs go on in the background, whoever waits for them. Cloning is cheap.
///
/// Workflows are linked once, and again when their files change.
#[derive(Clone)]
pub struct Service(Arc<Own>);

struct Own {
    project: Project,
    /// Tells its runs from those of the services beside it.
    number: usize,
    linked: linked::Cache,
    /// Those that have been asked for, by name.
    tenants: Mutex<BTreeMap<String, Service>>,
    unrecovered: recover::Failures,
    changes: broadcast::Sender<Change>,
    common: Arc<Common>,
}

/// What the services of one process share.
struct Common {
    options: ServiceOptions,
    projects: Mutex<Vec<Project>>,
    feeds: feed::Feeds,
    /// How many launches have not ended.
    tasks: watch::Sender<usize>,
    is_stopping: watch::Sender<bool>,
    /// Whether it takes up a shared store's runs when they are due.
    takes_due_runs: AtomicBool,
    is_store_lost: AtomicBool,
    activity: Mutex<Activity>,
}

/// How a [`Service`] behaves. Trouble that no caller is there to be told of is logged with `tracing`.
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
    /// The interrupted runs that were taken up.
    pub recovered: u64,
    /// The runs whose claim it lost, as by being stalled or cut off for a whole lease.
    pub fenced: u64,
    /// The tokens that finished steps read.
    pub prompt_tokens: u64,
    /// The tokens that they wrote.
    pub completion_tokens: u64,
}

/// A reason to read something again.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Change {
    /// Anything may have changed.
    Resync,
    /// Files were written or removed.
    Definitions {
        /// Their paths in the project.
        files: Vec<String>,
    },
    /// This process began or stopped advancing a run, or the run has a new question.
    Run {
        /// Its id.
        run_id: String,
        /// Where it stands.
        status: Status,
    },
}

impl Service {
    /// Starts nothing until it is asked to.
    pub fn new(project: Project, options: ServiceOptions) -> Self {
        let common = Common {
            options,
            projects: Mutex::default(),
            feeds: feed::Feeds::default(),
            tasks: watch::Sender::new(0),
            is_stopping: watch::Sender::new(false),
            takes_due_runs: false.into(),
            is_store_lost: false.into(),
            activity: Mutex::default(),
        };
        Self::sharing(project, common.into())
    }

    /// A service for another project, which shares this one's bounds on memory and stops with it.
    pub fn beside(&self, project: Project) -> Self {
        Self::sharing(project, self.0.common.clone())
    }

    /// The service of [`Project::tenant`]. It links definitions as they are used.
    pub fn tenant(&self, name: &str) -> Result<Self> {
        let project = self.project().tenant(name)?;
        Ok(lock(&self.0.tenants).entry(name.to_owned()).or_insert_with(|| self.beside(project)).clone())
    }

    fn sharing(project: Project, common: Arc<Common>) -> Self {
        let number = {
            let mut projects = lock(&common.projects);
            projects.push(project.clone());
            projects.len()
        };
        let changes = broadcast::Sender::new(MAX_UNREAD_CHANGES);
        let (linked, tenants, unrecovered) = Default::default();
        Self(Arc::new(Own { project, number, linked, tenants, unrecovered, changes, common }))
    }

    /// The project that it serves.
    pub fn project(&self) -> &Project {
        &self.0.project
    }

    /// Links every definition, and from then until [`Service::stop`] takes up edits and
    /// interrupted runs by itself, its tenants' too. It also calls [`tenon_project::Capacity::enforce`].
    pub async fn keep_up(&self) {
        self.project().capacity().enforce();
        self.reload().await;
        let (reloader, recoverer) = (self.clone(), self.clone());
        self.while_serving(async move {
            loop {
                tokio::time::sleep(RELOAD_INTERVAL).await;
                reloader.reload().await;
            }
        });
        let watcher = self.clone();
        self.while_serving(async move { watcher.watch_store().await });
        if self.project().store().is_shared() {
            self.0.common.takes_due_runs.store(true, Ordering::Relaxed);
            return self.while_serving(async move { recoverer.take_due_runs().await });
        }
        self.while_serving(async move {
            loop {
                recoverer.recover().await;
                for tenant in
                    recoverer.tenant_names().iter().filter_map(|name| recoverer.tenant_to_recover(name))
                {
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
        lock(&self.0.common.activity).clone()
    }

    /// Gives the runs of this service and of those beside it `grace` to end, then interrupts the
    /// rest and waits until they have stopped.
    pub async fn stop(&self, grace: Duration) {
        let Common { is_stopping, tasks, projects, .. } = &*self.0.common;
        let idle = || async { drop(tasks.subscribe().wait_for(|count| *count == 0).await) };
        is_stopping.send_replace(true);
        let _ = tokio::time::timeout(grace, idle()).await;
        lock(projects).iter().for_each(Project::interrupt);
        tokio::select! { () = idle() => {}, () = self.until_store_is_given_up() => {} }
    }

    /// Closes the projects of this service and of those beside it.
    pub async fn close(&self) {
        let projects = lock(&self.0.common.projects).clone();
        for project in projects {
            project.close().await;
        }
    }

    fn until_stopping(&self) -> impl Future<Output = ()> + Send + use<> {
        until_set(self.0.common.is_stopping.subscribe())
    }

    fn until_interrupted(&self) -> impl Future<Output = ()> + Send + use<> {
        until_set(self.project().internals().environment.interrupted.subscribe())
    }

    fn while_serving(&self, work: impl Future<Output = ()> + Send + 'static) {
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

    fn key_of(&self, run_id: &str) -> feed::Key {
        (self.0.number, run_id.to_owned())
    }
}

async fn until_set(mut flag: watch::Receiver<bool>) {
    let _ = flag.wait_for(|is_set| *is_set).await;
}
