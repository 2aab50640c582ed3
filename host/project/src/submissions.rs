//! Definitions and components that strangers submit. They are kept in the store, and never in the
//! project's files.

use std::sync::Arc;

use serde::Serialize;
use tenon_base::{Error, Owner, Problem, Result, refused};
use tenon_graph::Document;
use tenon_link::config::check_name;
use tenon_link::{Kind, Linker, Snapshot, Submittable, SubmittedFile};
use tokio::sync::MutexGuard;

use crate::{Edit, PlacedProblem, Project};

/// Something that has been submitted.
#[derive(Clone, Debug, Serialize)]
pub struct Submission {
    /// What it is.
    pub kind: Submittable,
    /// Its name.
    pub name: String,
    /// What problems call it.
    pub file: String,
    /// Differs whenever its content does.
    pub version: String,
    /// The length of its content.
    pub bytes: usize,
}

impl Project {
    /// Checks and compiles something, stores it in place of any with its name, and returns it with
    /// its warnings. Nothing changes if it has an error, or if `version` is not that of what it replaces.
    ///
    /// It needs `accept_submissions`, and has none of the grants of the project's code of any name.
    pub async fn submit(
        &self,
        kind: Submittable,
        name: &str,
        content: Vec<u8>,
        version: Option<&str>,
    ) -> Result<(Submission, Vec<Problem>)> {
        let (item, _turn) = (admitted(kind, content)?, self.shared.submissions.write_lock.lock().await);
        let stock = self.stock_with(kind.noun(), kind.folder(), name, &item).await?;
        self.check_version(kind, name, version)?;
        let warnings = self.vet(kind, name, stock).await.inspect_err(|_| self.forget_code(name))?;
        let submission = self.describe(kind, name, &item);
        self.shelve(kind.folder(), name, Some(item)).await.map(|()| (submission, warnings))
    }

    /// Deletes a submission and its key-value data, on the same terms. Runs that have begun keep
    /// their copy of it.
    pub async fn withdraw(&self, kind: Submittable, name: &str, version: Option<&str>) -> Result<()> {
        self.check_accepting()?;
        let _turn = self.turn_to_remove(&format!("submitted {}", kind.noun()), kind.folder(), name).await?;
        self.check_version(kind, name, version)?;
        let sort = match kind {
            Submittable::Definition(kind) => kind.ref_prefix(),
            Submittable::Component => "plugin",
        };
        let scope = tenon_link::component::kv_scope(sort, &self.shared.submitter().qualify(name));
        // The data goes first, so that a deletion which is cut short can be repeated.
        self.shared.environment.kv.clear(&*self.shared.store, &scope).await?;
        self.forget_code(name);
        self.shelve(kind.folder(), name, None).await
    }

    /// All that has been submitted through this handle.
    pub async fn submissions(&self) -> Result<Vec<Submission>> {
        let stock = self.shared.submissions.reload(&*self.shared.store).await?;
        let of_kind = |kind: Submittable| {
            stock.list(kind.folder()).map(move |(name, item)| self.describe(kind, name, item))
        };
        Ok(Kind::ALL
            .map(Submittable::from)
            .into_iter()
            .chain([Submittable::Component])
            .flat_map(of_kind)
            .collect())
    }

    /// Takes up what other processes have submitted, unless that was done within the last second.
    /// Whatever links a definition does this by itself.
    pub async fn refresh(&self) -> Result<()> {
        self.shared.refresh_submissions().await
    }

    /// [`Project::refresh`] for a request, whose sender may have changed something through another
    /// server a moment ago.
    pub async fn catch_up(&self) -> Result<()> {
        if !self.has_shared_store() {
            return self.refresh().await;
        }
        Ok(self.shared.refresh_from_store(std::time::Duration::ZERO).await?)
    }

    /// Whether this name means a submission, and not a file of the project's.
    pub fn is_submitted(&self, kind: Kind, name: &str) -> bool {
        self.catalog().named(kind, name).is_some_and(|file| Owner::of_file(&file).is_restricted())
    }

    /// The problems that [`Project::submit`] would find, if saving `edit` would submit it.
    pub(super) async fn check_as_submission(
        &self,
        Edit { kind, name, text, .. }: &Edit,
        edits_files: bool,
    ) -> Result<Option<Vec<PlacedProblem>>> {
        let is_new =
            || self.shared.config.recent().accept_submissions && self.catalog().named(*kind, name).is_none();
        if !(self.tenant_name().is_some() || self.is_submitted(*kind, name) || (!edits_files && is_new())) {
            return Ok(None);
        }
        let (kind, _turn) = (Submittable::from(*kind), self.shared.submissions.write_lock.lock().await);
        let item = admitted(kind, text.clone().into())?;
        let vetted =
            self.vet(kind, name, self.stock_with(kind.noun(), kind.folder(), name, &item).await?).await;
        self.forget_code(name);
        let problems = match vetted {
            Ok(problems) | Err(Error::Definitions(problems) | Error::Compile(problems)) => problems,
            Err(error) => return Err(error),
        };
        let file = self.describe(kind, name, &item).file;
        let document = Document::parse(&file, text).ok();
        let place = |problem: Problem| {
            let own = document.as_ref().filter(|_| problem.file == file);
            PlacedProblem::new(problem, own)
        };
        Ok(Some(problems.into_iter().map(place).collect()))
    }

    /// A linker that knows of recent submissions.
    #[doc(hidden)]
    pub async fn linker(&self) -> Result<Linker<'_>> {
        self.shared.refresh_submissions().await?;
        Linker::new(&self.shared)
    }

    async fn vet(&self, kind: Submittable, name: &str, stock: Snapshot) -> Result<Vec<Problem>> {
        let mut linker = Linker::new(&self.shared)?;
        let namesake = match kind {
            Submittable::Definition(kind) => {
                linker.catalog.named(kind, name).map(|file| Owner::of_file(&file))
            }
            Submittable::Component => linker.plugin_key(name).map(|key| key.owner()),
        };
        // A tenant's names come first for it, and it must not learn the project's.
        if self.tenant_name().is_none() && namesake.is_some_and(|owner| !owner.is_restricted()) {
            let noun = kind.noun();
            return Err(Error::Conflict(format!(
                "the project has its own {noun} `{name}`; choose another name"
            )));
        }
        self.forget_code(name);
        linker.catalog.set_snapshot(Arc::new(stock));
        linker.check_submitted(kind, name).await
    }

    fn describe(&self, kind: Submittable, name: &str, item: &SubmittedFile) -> Submission {
        Submission {
            kind,
            name: name.to_owned(),
            file: self.shared.submitter().file(&format!("{}/{name}.{}", kind.folder(), item.extension)),
            version: item.version().to_owned(),
            bytes: item.bytes.len(),
        }
    }

    fn check_version(&self, kind: Submittable, name: &str, version: Option<&str>) -> Result<()> {
        let stock = self.shared.submissions.snapshot();
        if version.is_none() || version == stock.get(kind.folder(), name).map(SubmittedFile::version) {
            return Ok(());
        }
        Err(Error::Outdated(format!(
            "the {} `{name}` has changed since it was read; read it again",
            kind.noun()
        )))
    }

    /// What would be stored with `item`, if the terms allow that much.
    pub(super) async fn stock_with(
        &self,
        what: &str,
        folder: &str,
        name: &str,
        item: &SubmittedFile,
    ) -> Result<Snapshot> {
        self.check_accepting()?;
        check_name(what, name).map_err(Error::Request)?;
        let before = self.shared.submissions.reload(&*self.shared.store).await?;
        let (after, config) = (before.with(folder, name, Some(item.clone())), self.shared.config.recent());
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
            format!("no more than {most} may be stored; delete some, or raise `{setting}` in tenon.toml");
        Err(refused!(Quota, message))
    }

    /// In a task of its own, so that a caller who goes away cannot leave a change half announced.
    pub(super) async fn shelve(
        &self,
        folder: &'static str,
        name: &str,
        item: Option<SubmittedFile>,
    ) -> Result<()> {
        self.make_own_folder()?;
        let (shared, name) = (self.shared.clone(), name.to_owned());
        let change = async move { shared.submissions.change(&*shared.store, folder, &name, item).await };
        Ok(tokio::spawn(change).await.map_err(|cause| Error::System(cause.to_string().into()))??)
    }

    /// The turn to make a change, if there is such a thing to remove.
    pub(super) async fn turn_to_remove(
        &self,
        what: &str,
        folder: &str,
        name: &str,
    ) -> Result<MutexGuard<'_, ()>> {
        let shelf = &self.shared.submissions;
        let turn = shelf.turn.lock().await;
        let is_there = shelf.reload(&*self.shared.store).await?.get(folder, name).is_some();
        is_there
            .then_some(turn)
            .ok_or_else(|| Error::Missing(format!("there is no {what} `{name}`; check its name")))
    }

    fn check_accepting(&self) -> Result<()> {
        if self.shared.config.current()?.accept_submissions {
            return Ok(());
        }
        let message = "this project takes no submissions; set `accept_submissions = true` in tenon.toml";
        Err(refused!(Denied, message.to_owned()))
    }

    /// So that a long series of submissions does not fill the process with code.
    fn forget_code(&self, name: &str) {
        self.shared.components.forget(&self.shared.submitter().qualify(name));
    }
}

fn admitted(kind: Submittable, content: Vec<u8>) -> Result<SubmittedFile> {
    let (noun, most) = (kind.noun(), kind.max_bytes());
    if content.len() > most {
        let message = format!("a submitted {noun} may have {} MB; make it smaller", most >> 20);
        return Err(refused!(TooLarge, message));
    }
    let item = SubmittedFile::new(content.into());
    if kind != Submittable::Component && (item.extension == "wasm" || str::from_utf8(&item.bytes).is_err()) {
        return Err(Error::Request(format!("a {noun} is a text; send JSON or YAML in UTF-8")));
    }
    Ok(item)
}
