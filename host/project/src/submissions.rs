//! Definitions and components that untrusted authors submit. They are kept in the store, and never in the
//! project's files.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Serialize;
use tenon_base::{Error, Owner, Problem, Refusal, Result, message, refused};
use tenon_graph::Document;
use tenon_link::config::check_name;
use tenon_link::{Kind, Linker, Snapshot, Submittable, SubmittedFile};
use tenon_quota::DefinitionMemory;
use tokio::sync::MutexGuard;

use crate::project::Submissions;
use crate::{Edit, LocatedProblem};

/// A submitted definition or component.
#[derive(Clone, Debug, Serialize)]
pub struct Submission {
    /// The kind of submission.
    pub kind: Submittable,
    /// The submission's name.
    pub name: String,
    /// The file name that problems show.
    pub file: String,
    /// A digest that changes whenever the content does.
    pub version: String,
    /// The length of the content.
    pub bytes: usize,
}

impl<'a> Submissions<'a> {
    pub(crate) async fn submit(
        self,
        kind: Submittable,
        name: &str,
        content: Vec<u8>,
        version: Option<&str>,
    ) -> Result<(Submission, Vec<Problem>)> {
        let (item, _guard) =
            (check_content(kind, content)?, self.workspace.submissions.write_lock.lock().await);
        let snapshot = self.snapshot_with(kind.noun(), kind.folder(), name, &item).await?;
        self.check_version(kind, name, version)?;
        let warnings = self.validate(kind, name, snapshot).await.inspect_err(|_| self.forget_code(name))?;
        let submission = self.describe(kind, name, &item);
        self.write(kind.folder(), name, Some(item)).await.map(|()| (submission, warnings))
    }

    /// Deletes a submission and its key-value data, unless `version` is given and outdated. Runs that have
    /// begun keep their copy of the submission.
    pub async fn withdraw(self, kind: Submittable, name: &str, version: Option<&str>) -> Result<()> {
        self.check_accepting()?;
        let _guard =
            self.lock_for_removal(&format!("submitted {}", kind.noun()), kind.folder(), name).await?;
        self.check_version(kind, name, version)?;
        let sort = if let Submittable::Definition(kind) = kind { kind.ref_prefix() } else { "plugin" };
        let scope = tenon_link::component::kv_scope(sort, &self.workspace.submitter().qualify(name));
        // The data is deleted first, so that a deletion which is cut short can be repeated.
        self.project.environment().kv.clear(&*self.workspace.store, &scope).await?;
        self.forget_code(name);
        self.write(kind.folder(), name, None).await
    }

    /// The submissions of the project, or of the tenant that this handle acts as.
    pub async fn list(self) -> Result<Vec<Submission>> {
        let snapshot = self.workspace.submissions.reload(&*self.workspace.store).await?;
        let of_kind = |kind: Submittable| {
            snapshot.list(kind.folder()).map(move |(name, item)| self.describe(kind, name, item))
        };
        Ok(Kind::ALL
            .map(Submittable::from)
            .into_iter()
            .chain([Submittable::Component])
            .flat_map(of_kind)
            .collect())
    }

    /// Reloads what other processes have submitted, at most once a second. Loading a definition does this
    /// by itself.
    pub async fn refresh(self) -> Result<()> {
        self.workspace.refresh_submissions().await
    }

    /// Does work that reads submitted definitions on a thread that serves no requests, and on only one at a time.
    pub fn in_turn<T: 'a>(self, work: impl Future<Output = T> + Send + 'a) -> BoxFuture<'a, T> {
        Box::pin(self.workspace.submissions.in_turn(Box::pin(work)))
    }

    /// Whether this name means a submission, and not a file of the project's.
    pub fn contains(self, kind: Kind, name: &str) -> bool {
        self.project.catalog().named(kind, name).is_some_and(|file| Owner::of_file(&file).is_restricted())
    }

    /// The problems that submitting would find, if saving `edit` would submit it.
    pub(crate) async fn check_edit(
        self,
        Edit { kind, name, text, .. }: &Edit,
        edits_files: bool,
    ) -> Result<Option<Vec<LocatedProblem>>> {
        let is_new = || {
            self.workspace.config.recent().accept_submissions
                && self.project.catalog().named(*kind, name).is_none()
        };
        if !(self.project.tenant_name().is_some() || self.contains(*kind, name) || (!edits_files && is_new()))
        {
            return Ok(None);
        }
        let (kind, _guard) = (Submittable::from(*kind), self.workspace.submissions.write_lock.lock().await);
        let item = check_content(kind, text.clone().into())?;
        let validated = self
            .validate(kind, name, self.snapshot_with(kind.noun(), kind.folder(), name, &item).await?)
            .await;
        self.forget_code(name);
        let problems = match validated {
            Ok(problems) | Err(Error::Definitions(problems) | Error::Compile(problems)) => problems,
            Err(error) => return Err(error),
        };
        let file = self.describe(kind, name, &item).file;
        let document = Document::parse(&file, text).ok();
        let place = |problem: Problem| {
            let own = document.as_ref().filter(|_| problem.file == file);
            LocatedProblem::new(problem, own)
        };
        Ok(Some(problems.into_iter().map(place).collect()))
    }

    async fn validate(self, kind: Submittable, name: &str, snapshot: Snapshot) -> Result<Vec<Problem>> {
        let mut linker = Linker::new(self.workspace)?;
        let same_name = match kind {
            Submittable::Definition(kind) if self.workspace.named_bundle(kind, name).is_some() => {
                Some(Owner::Project)
            }
            Submittable::Definition(kind) => {
                linker.catalog.named(kind, name).map(|file| Owner::of_file(&file))
            }
            Submittable::Component => linker.plugin_key(name).map(|key| key.owner()),
        };
        // A tenant's names shadow the project's, and a refusal would reveal the project's names.
        if self.project.tenant_name().is_none() && same_name.is_some_and(|owner| !owner.is_restricted()) {
            let noun = kind.noun();
            return Err(refused!(Conflict, "the project has its own {noun} `{name}`"; "choose another name"));
        }
        self.forget_code(name);
        linker.catalog.set_snapshot(Arc::new(snapshot));
        // Only one submission is checked at a time, so it has an account of its own that no cache can fill.
        let limit_mb = self.workspace.config.recent().author_policy.definitions_memory_mb;
        linker.catalog.memory = DefinitionMemory::new(Arc::default(), limit_mb, false);
        self.workspace.submissions.turns.run(Box::pin(linker.check_submitted(kind, name))).await
    }

    fn describe(self, kind: Submittable, name: &str, item: &SubmittedFile) -> Submission {
        Submission {
            kind,
            name: name.to_owned(),
            file: self.workspace.submitter().file(&format!("{}/{name}.{}", kind.folder(), item.extension)),
            version: item.version().to_owned(),
            bytes: item.bytes.len(),
        }
    }

    fn check_version(self, kind: Submittable, name: &str, version: Option<&str>) -> Result<()> {
        let snapshot = self.workspace.submissions.snapshot();
        if version.is_none() || version == snapshot.get(kind.folder(), name).map(SubmittedFile::version) {
            return Ok(());
        }
        Err(refused!(Outdated, "the {} `{name}` has changed since it was read", kind.noun(); "read it again"))
    }

    /// The submissions as they would be with `item`. Fails if they would exceed the quota.
    pub(crate) async fn snapshot_with(
        self,
        what: &str,
        folder: &str,
        name: &str,
        item: &SubmittedFile,
    ) -> Result<Snapshot> {
        self.check_accepting()?;
        check_name(what, name).map_err(Error::invalid)?;
        self.check_rate()?;
        let before = self.workspace.submissions.reload(&*self.workspace.store).await?;
        let (after, config) = (before.with(folder, name, Some(item.clone())), self.workspace.config.recent());
        let ((count, bytes), (count_before, bytes_before), terms) =
            (after.size(), before.size(), &config.author_policy);
        let (most, setting) = if count > terms.max_definitions.max(count_before) {
            (format!("{} definitions and grants", terms.max_definitions), "max_definitions")
        } else if bytes > ((terms.definitions_mb as usize) << 20).max(bytes_before) {
            (format!("{} MB of definitions", terms.definitions_mb), "definitions_mb")
        } else {
            return Ok(after);
        };
        let message =
            message!("no more than {most} may be stored"; "delete some, or raise `{setting}` in tenon.toml");
        Err(refused!(Quota, message))
    }

    /// Stores or deletes a submission. The write has a task of its own, so that dropping the future cannot
    /// leave it half done.
    pub(crate) async fn write(
        self,
        folder: &'static str,
        name: &str,
        item: Option<SubmittedFile>,
    ) -> Result<()> {
        if let Some(item) = &item {
            self.project.quotas().check_disk(item.bytes.len()).await?;
        }
        self.project.make_own_folder()?;
        let (workspace, name) = (self.project.shared.workspace.clone(), name.to_owned());
        let change =
            async move { workspace.submissions.change(&*workspace.store, folder, &name, item).await };
        Ok(tokio::spawn(change).await.map_err(|cause| Error::System(cause.to_string().into()))??)
    }

    /// Takes the lock on changes, and fails if there is nothing to remove.
    pub(crate) async fn lock_for_removal(
        self,
        what: &str,
        folder: &str,
        name: &str,
    ) -> Result<MutexGuard<'a, ()>> {
        let submissions = &self.workspace.submissions;
        let guard = submissions.write_lock.lock().await;
        let is_there = submissions.reload(&*self.workspace.store).await?.get(folder, name).is_some();
        is_there
            .then_some(guard)
            .ok_or_else(|| refused!(Missing, "there is no {what} `{name}`"; "check its name"))
    }

    fn check_rate(self) -> Result<()> {
        if self.workspace.submissions.rate.admit(self.workspace.config.recent().author_policy.submission_rate)
        {
            return Ok(());
        }
        let refusal = if self.project.tenant_name().is_some() { Refusal::TenantBusy } else { Refusal::Busy };
        let message = message!(
            "as many submissions have been sent as may be"; "send them more slowly, or raise `submission_rate` in tenon.toml"
        );
        Err(Error::Refused(refusal, message))
    }

    fn check_accepting(self) -> Result<()> {
        if self.workspace.config.current()?.accept_submissions {
            return Ok(());
        }
        let message = "this project takes no submissions; set `accept_submissions = true` in tenon.toml";
        Err(refused!(Denied, message.to_owned()))
    }

    /// Evicts a submission's compiled code, so that a long series of submissions does not fill the memory.
    fn forget_code(self, name: &str) {
        self.workspace.components.forget(&self.workspace.submitter().qualify(name));
    }
}

fn check_content(kind: Submittable, content: Vec<u8>) -> Result<SubmittedFile> {
    let (noun, most) = (kind.noun(), kind.max_bytes());
    if content.len() > most {
        return Err(refused!(TooLarge, "a submitted {noun} may have {} MB", most >> 20; "make it smaller"));
    }
    let item = SubmittedFile::new(content.into());
    if kind != Submittable::Component && (item.extension == "wasm" || str::from_utf8(&item.bytes).is_err()) {
        return Err(refused!(Invalid, "a {noun} is a text"; "send JSON or YAML in UTF-8"));
    }
    Ok(item)
}
