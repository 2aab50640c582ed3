//! Linked workflows, agents and tools, kept until their files change.
//!
//! Each use checks the stamps of the files that a definition was linked from, so an edit counts from the
//! next request. [`Service::reload`] checks all files, and so finds the changes that no use would notice.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tenon_base::files::{RACY, Stamp};
use tenon_base::{Error, Refusal, Result, lock};
use tenon_journal::now_us;
use tenon_link::{Catalog, Kind, Linker, Program, Snapshot};
use tenon_project::internals::{program_of, wrapper_of};
use tenon_project::{Project, Tool};

use super::exposure::ExposedAgent;
use super::{Change, Service};

/// How long a link error is cached. The error must expire, because its cause may not be in any file.
const ERROR_LIFETIME: Duration = Duration::from_secs(2);

type Stamps = BTreeMap<PathBuf, Option<Stamp>>;
type SharedSlot = Arc<tokio::sync::Mutex<Slot>>;

#[derive(Default)]
pub(super) struct LinkCache {
    slots: Mutex<HashMap<(Kind, String), SharedSlot>>,
    /// A counter of the changes that [`Service::reload`] has found.
    generation: AtomicU64,
    /// A counter of the changes to submissions, which have no file.
    submissions_version: AtomicU64,
    /// The submissions as of `submissions_version`.
    submissions: Mutex<Arc<Snapshot>>,
    /// The stamps of all files as of the last reload.
    seen: Mutex<Option<Stamps>>,
    /// The sources and plugins that linking has read or failed on.
    referenced: Mutex<BTreeSet<PathBuf>>,
    /// The refs that have a slot, though they name no file in `tools/`.
    exposed: Mutex<BTreeSet<String>>,
    pub exposed_names: Mutex<Option<super::exposure::Names>>,
    pub exposed_agent: Mutex<Option<Arc<ExposedAgent>>>,
    /// The broken definitions that are served as they last worked.
    stale: Mutex<BTreeSet<(&'static str, String)>>,
}

#[derive(Clone)]
enum Linked {
    Program(Arc<Program>),
    Tool(Tool),
}

impl Linked {
    fn program(&self) -> &Arc<Program> {
        match self {
            Self::Program(program) => program,
            Self::Tool(tool) => program_of(wrapper_of(tool)),
        }
    }
}

#[derive(Default)]
struct Slot {
    latest: Option<LinkAttempt>,
    last_good: Option<LastGood>,
}

struct LinkAttempt {
    served: Result<Linked>,
    /// Why `served` is not what the files now say.
    error: Option<String>,
    /// The stamps of the files that were read, or `None` if a file changed too recently to trust its stamp.
    stamps: Option<Stamps>,
    generation: u64,
    ended: Instant,
}

struct LastGood {
    linked: Linked,
    files: Vec<String>,
    /// The stamps of the settings and the version of the submissions with which the definition is known to
    /// link.
    linked_with: (Stamps, u64),
}

impl Service {
    /// Links again whatever has changed, and notifies the readers of [`Service::changes`].
    pub async fn reload(&self) {
        let (project, cache) = (self.project(), &self.0.linked);
        // Logging is enough, because each use of a definition reports a failure of the store or the
        // settings.
        if let Err(error) = project.submissions().refresh().await {
            tenon_base::throttled!(tracing::warn!("cannot read the settings and submissions again: {error}"));
        }
        lock(&self.0.tenants).values().chain([self]).for_each(Self::check_submissions);
        let mut catalog = project.internals().catalog();
        let files: Vec<_> = Kind::ALL.iter().flat_map(|kind| catalog.files(*kind).to_vec()).collect();
        let referenced = lock(&cache.referenced).clone();
        let paths = files.iter().map(|file| project.root().join(file)).chain(referenced);
        let now = stamps_of(paths.chain(settings(project)).chain([project.root().join("knowledge")]));
        let before = lock(&cache.seen).replace(now.clone());
        if let Some(before) = before {
            let stamp = |stamps: &Stamps, path: &PathBuf| stamps.get(path).copied().flatten();
            let changed =
                before.keys().chain(now.keys()).filter(|path| stamp(&before, path) != stamp(&now, path));
            let name =
                |path: &PathBuf| path.strip_prefix(project.root()).unwrap_or(path).display().to_string();
            let files: BTreeSet<_> = changed.map(name).collect();
            if files.is_empty() {
                return;
            }
            tracing::info!(files = files.len(), "reloading the definitions");
            cache.generation.fetch_add(1, Ordering::Relaxed);
            self.notify(|| Change::Definitions { files: files.into_iter().collect() });
        }
        let mut present = BTreeSet::new();
        for kind in [Kind::Workflow, Kind::Agent, Kind::Tool] {
            let files = catalog.files(kind);
            let own = files.iter().map(|file| (Catalog::name_of(file).to_owned(), file.clone()));
            let bundles = project.internals().workspace.named_bundles(kind);
            let bundles = bundles.into_iter().map(|named| (named.name, named.path.display().to_string()));
            for (name, file) in own.chain(bundles).collect::<Vec<_>>() {
                // Logging is enough, because each use of the definition reports the error.
                if self.linked(kind, &name).await.is_err() {
                    tracing::info!(file, "a definition cannot be linked; `tenon check` says why");
                }
                present.insert((kind.folder(), name));
            }
        }
        present.extend(lock(&cache.exposed).iter().map(|reference| (Kind::Tool.folder(), reference.clone())));
        lock(&cache.slots).retain(|(kind, name), _| present.contains(&(kind.folder(), name.clone())));
        lock(&cache.stale).retain(|definition| present.contains(definition));
    }

    /// Drops the cached links of changed submissions, which have no file and so no stamp.
    fn check_submissions(&self) {
        let (cache, shared) = (&self.0.linked, self.internals().workspace);
        let (mut seen, now) = (lock(&cache.submissions), shared.submissions.snapshot());
        if Arc::ptr_eq(&seen, &now) {
            return;
        }
        let changed = std::mem::replace(&mut *seen, now).differences(&seen);
        lock(&cache.slots).retain(|(kind, name), _| !changed.contains(&format!("{}/{name}", kind.folder())));
        cache.submissions_version.fetch_add(1, Ordering::Relaxed);
        cache.generation.fetch_add(1, Ordering::Relaxed);
        if !changed.is_empty() {
            let files = || changed.iter().map(|key| shared.submitter().file(key)).collect();
            self.notify(|| Change::Definitions { files: files() });
        }
    }

    /// Has each definition linked again at its next use. Call it after changing a package or an imported file,
    /// since a link that failed on one is otherwise kept for a moment.
    pub fn expire_links(&self) {
        self.0.linked.generation.fetch_add(1, Ordering::Relaxed);
    }

    /// How many definitions are broken, and run as they last worked.
    pub fn stale_count(&self) -> usize {
        lock(&self.0.linked.stale).len()
    }

    /// Caches the tools with these refs like those in `tools/`, in place of the refs of the previous call.
    pub(super) fn keep_linked<'a>(&self, references: impl IntoIterator<Item = &'a String>) {
        let cache = &self.0.linked;
        let now: BTreeSet<_> =
            references.into_iter().filter(|name| name.contains([':', '/'])).cloned().collect();
        let mut exposed = lock(&cache.exposed);
        for gone in exposed.difference(&now) {
            lock(&cache.slots).remove(&(Kind::Tool, gone.clone()));
            lock(&cache.stale).remove(&(Kind::Tool.folder(), gone.clone()));
        }
        for reference in &now {
            lock(&cache.slots).entry((Kind::Tool, reference.clone())).or_default();
        }
        *exposed = now;
    }

    pub(super) async fn program(&self, kind: Kind, reference: &str) -> Result<Arc<Program>> {
        Ok(self.linked(kind, reference).await?.program().clone())
    }

    /// The tool with this ref, as it is now or else as it last worked.
    pub async fn tool(&self, reference: &str) -> Result<Tool> {
        match self.linked(Kind::Tool, reference).await? {
            Linked::Tool(tool) => Ok(tool),
            Linked::Program(_) => unreachable!("a tool links as a tool"),
        }
    }

    async fn linked(&self, kind: Kind, reference: &str) -> Result<Linked> {
        let (project, cache) = (self.project(), &self.0.linked);
        self.check_submissions();
        let known = lock(&cache.slots).get(&(kind, reference.to_owned())).cloned();
        let (name, slot) = match known {
            Some(slot) => (reference.to_owned(), slot),
            None if project.internals().workspace.named_bundle(kind, reference).is_some() => {
                let name = reference.to_owned();
                (name.clone(), lock(&cache.slots).entry((kind, name)).or_default().clone())
            }
            // Only files get a slot, so that callers cannot fill the cache with spellings.
            None => match project
                .submissions()
                .in_turn(async { project.internals().catalog().find(kind, reference, &[]) })
                .await
            {
                Ok(file) => {
                    let name = Catalog::name_of(&file).to_owned();
                    (name.clone(), lock(&cache.slots).entry((kind, name)).or_default().clone())
                }
                Err(_) => return Box::pin(self.link(kind, reference)).await,
            },
        };
        let mut slot = slot.lock().await;
        let generation = cache.generation.load(Ordering::Relaxed);
        match slot.latest.as_ref().filter(|latest| latest.is_current(generation)) {
            Some(latest) => latest.served.clone(),
            None => Box::pin(self.relink(&mut slot, kind, name, generation)).await,
        }
    }

    /// Cached submissions give way if they take more than half of their memory, or leave too little for this link.
    async fn link(&self, kind: Kind, reference: &str) -> Result<Linked> {
        let (project, workspace) = (self.project(), self.internals().workspace);
        let limit = (workspace.config.recent().author_policy.definitions_memory_mb as usize) << 20;
        let exposed = lock(&self.0.linked.exposed_agent).clone();
        let attempt = || project.submissions().in_turn(link(project, kind, reference, exposed.as_deref()));
        let mut linked = attempt().await;
        if matches!(linked, Err(Error::Refused(Refusal::Busy | Refusal::TenantBusy, _))) {
            self.evict_submissions();
            linked = attempt().await;
        }
        if workspace.submissions.memory.bytes() > limit / 2 {
            self.evict_submissions();
        }
        linked
    }

    fn evict_submissions(&self) {
        let slots: Vec<_> = lock(&self.0.linked.slots).values().cloned().collect();
        for mut slot in slots.iter().filter_map(|slot| slot.try_lock().ok()) {
            if slot.last_good.as_ref().is_some_and(|good| good.linked.program().memory.bytes() > 0) {
                *slot = Slot::default();
            }
        }
    }

    async fn relink(&self, slot: &mut Slot, kind: Kind, name: String, generation: u64) -> Result<Linked> {
        let (project, cache, began) = (self.project(), &self.0.linked, now_us());
        let linked_with = (stamps_of(settings(project)), cache.submissions_version.load(Ordering::Relaxed));
        let mut served = self.link(kind, &name).await;
        // A shortage passes, so it is not cached.
        if served.as_ref().is_err_and(Error::is_shortage) {
            return served;
        }
        let error = served.as_ref().err().map(Error::to_string);
        let mut read = plugin_files(project);
        read.extend(bundle_files(project, name.rsplit(':').next().unwrap_or(&name)).into_iter().flatten());
        match &served {
            Ok(linked) => {
                let (pinned, catalog) = (linked.program().pin.files.keys(), project.internals().catalog());
                read.extend_from_slice(&linked.program().pin.watched);
                let is_bundled = linked.program().pin.bundle.is_some();
                let files = pinned.filter(|file| !is_bundled && has(&catalog, file)).cloned().collect();
                slot.last_good =
                    Some(LastGood { linked: linked.clone(), files, linked_with: linked_with.clone() });
            }
            Err(error) => {
                read.extend(error.problems().iter().map(|problem| project.root().join(&problem.file)));
                if let Some(good) = slot.last_good.as_mut().filter(|_| self.0.process.options.keeps_last_good)
                {
                    match good.may_serve(project, &linked_with).await {
                        true => served = Ok(good.linked.clone()),
                        // The last good link is dropped, so that settings which later become unreadable
                        // cannot bring it back.
                        false => slot.last_good = None,
                    }
                }
            }
        }
        read.extend(slot.last_good.iter().flat_map(|good| &good.files).map(|file| project.root().join(file)));
        lock(&cache.referenced).extend(read.iter().filter(|path| path.exists()).cloned());

        let definition = (kind.folder(), name);
        match (&served, &error) {
            (Ok(_), Some(cause)) => {
                if slot.latest.as_ref().is_none_or(|latest| latest.error != error) {
                    let (noun, name) = (kind.noun(), &definition.1);
                    tracing::warn!("the {noun} `{name}` goes on as it last worked:\n{cause}");
                }
                lock(&cache.stale).insert(definition);
            }
            _ => drop(lock(&cache.stale).remove(&definition)),
        }
        // A file that is added to a folder may change what a name means.
        let folders = Kind::ALL.map(|kind| project.root().join(kind.folder()));
        let stamps = stamps_of(read.into_iter().chain(folders).chain(linked_with.0.into_keys()));
        let racy = began.saturating_sub(RACY.as_micros() as u64)..=now_us();
        let is_settled = !stamps.values().flatten().any(|stamp| racy.contains(&stamp.changed_us));
        let (stamps, ended) = (is_settled.then_some(stamps), Instant::now());
        slot.latest = Some(LinkAttempt { served: served.clone(), error, stamps, generation, ended });
        served
    }
}

impl LinkAttempt {
    fn is_current(&self, generation: u64) -> bool {
        let are_current = |stamps: &Stamps| stamps.iter().all(|(path, stamp)| Stamp::of(path) == *stamp);
        self.generation == generation
            && (self.error.is_none() || self.ended.elapsed() < ERROR_LIFETIME)
            && self.stamps.as_ref().is_some_and(are_current)
    }
}

impl LastGood {
    /// Whether the last good link may still be served. Deleting a file or changing the settings is
    /// deliberate, and must take away what it forbids.
    async fn may_serve(&mut self, project: &Project, linked_with: &(Stamps, u64)) -> bool {
        let catalog = project.internals().catalog();
        let pin = &self.linked.program().pin;
        let has_bundle = |key: &str| bundle_files(project, key).is_some_and(|[file, _]| file.exists());
        if !self.files.iter().all(|file| has(&catalog, file))
            || pin.bundle.as_ref().is_some_and(|bundle| !has_bundle(&bundle.key))
        {
            return false;
        }
        // Settings that cannot be read allow no effect anyway.
        if self.linked_with != *linked_with
            && let Ok(mut linker) = Linker::new(project.internals().workspace)
        {
            let relinked = if pin.bundle.is_some() {
                Box::pin(Linker::relink(project.internals().workspace, pin.clone())).await
            } else {
                linker.use_files_of(pin);
                linker.program(&pin.main).await
            };
            if relinked.is_err() {
                return false;
            }
            self.linked_with = linked_with.clone();
        }
        true
    }
}

async fn link(
    project: &Project,
    kind: Kind,
    reference: &str,
    exposed: Option<&ExposedAgent>,
) -> Result<Linked> {
    let linked = match kind {
        Kind::Tool if let Some(agent) = exposed.filter(|agent| agent.has_tool(reference)) => {
            agent.link(project, reference).await.map(Linked::Tool)
        }
        Kind::Tool => project.tool(reference).await.map(Linked::Tool),
        Kind::Agent => {
            project.agent(reference).await.map(|agent| Linked::Program(program_of(&agent).clone()))
        }
        _ => project.workflow(reference).await.map(|workflow| Linked::Program(program_of(&workflow).clone())),
    };
    linked.map_err(Error::into_missing)
}

fn has(catalog: &Catalog, file: &str) -> bool {
    !catalog.text(file).is_err_and(|cause| cause.kind() == std::io::ErrorKind::NotFound)
}

fn settings(project: &Project) -> Vec<PathBuf> {
    project.internals().workspace.config.paths().cloned().chain([project.root().join("tenon.lock")]).collect()
}

fn stamps_of(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Stamps {
    paths.into_iter().map(|path| (path.as_ref().to_owned(), Stamp::of(path.as_ref()))).collect()
}

/// The file of the bundle with this name, and that of its signature.
fn bundle_files(project: &Project, name: &str) -> Option<[PathBuf; 2]> {
    let config = project.internals().workspace.config.recent();
    let file = project.root().join(config.bundles.get(name)?.path.as_ref()?);
    Some([file.clone(), file.with_added_extension("sig")])
}

fn plugin_files(project: &Project) -> Vec<PathBuf> {
    let config = project.internals().workspace.config.recent();
    config.plugin_files().map(|file| project.root().join(file)).collect()
}
