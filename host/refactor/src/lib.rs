//! Renaming and deleting a project's definitions, handles and variables, and undoing that.
//!
//! A [`Refactoring`] is first planned, which changes nothing. `sources` reads the project's files as lists of
//! `scalars`, `roles` says which of those can name something, and `usages` finds the ones that name the
//! subject. `rename` and `delete` turn the usages into `steps`. The `log` stores the steps before the first is
//! taken, so a refactoring that fails or is cut short can be rolled back.

mod delete;
mod kept;
mod log;
mod plan;
mod rename;
mod request;
mod rewrite;
mod roles;
mod runs;
mod scalars;
mod sources;
mod steps;
mod usages;

use std::sync::Arc;

use tenon_base::{Error, Result, new_id, refused};
use tenon_project::Project;

pub use self::log::Applied;
use self::log::{UndoLog, UndoRecord};
use self::plan::Planned;
pub use self::plan::{FileChange, Hunk, Mention, Plan};
pub use self::request::{Refactoring, Subject};
pub use self::runs::AffectedRun;
use self::sources::Sources;
use self::steps::RefactorStep;

/// Plans, applies and undoes the refactorings of a project. Only the operator's handle may.
#[derive(Clone)]
pub struct Refactorings {
    project: Project,
    log: Arc<UndoLog>,
}

/// The terms on which a refactoring is applied.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// The [`Plan::version`] that was shown. If the plan has changed since, nothing is done.
    pub version: Option<String>,
    /// Whether to go ahead although the plan [`needs_force`](Plan::needs_force).
    pub force: bool,
    /// Whether to [forget](Refactorings::forget) the refactoring at once, so that what it deletes is gone for good.
    pub erase: bool,
}

impl Refactorings {
    /// Fails for a tenant's handle.
    pub fn of(project: &Project) -> Result<Self> {
        match project.tenant_name() {
            Some(_) => Err(refused!(Denied, "only the operator may change the project's files")),
            None => Ok(Self { project: project.clone(), log: UndoLog::of(project).into() }),
        }
    }

    /// What a refactoring would change, and what it would leave to a person. Nothing is written.
    pub async fn plan(&self, refactoring: &Refactoring) -> Result<Plan> {
        check_finished(&self.history()?)?;
        Ok(self.planned(refactoring, &new_id(), None).await?.plan)
    }

    /// Carries out a refactoring, whole or not at all. It goes on even if the caller stops waiting.
    pub async fn apply(&self, refactoring: Refactoring, terms: Terms) -> Result<Applied> {
        self.exclusively(move |this| async move {
            check_finished(&this.log.summaries(true)?)?;
            let id = new_id();
            let planned = this.planned(&refactoring, &id, None).await?;
            let record = this.carry_out(UndoRecord::new(id, refactoring), planned, &terms).await?;
            if terms.erase {
                this.erase_for_good(&record).await?;
            }
            this.erase_expired().await;
            Ok(record.summary(true))
        })
        .await
    }

    /// The refactorings that can be undone, newest first.
    pub fn history(&self) -> Result<Vec<Applied>> {
        self.log.summaries(self.log.is_idle())
    }

    /// Undoes a refactoring, by default the newest. Edits that were made since are kept. `force` is as in
    /// [`Terms`], and also goes ahead in another store than the refactoring was made with.
    pub async fn undo(&self, id: Option<String>, force: bool) -> Result<Applied> {
        self.exclusively(move |this| async move {
            let record = this.log.find(id.as_deref())?;
            if !force {
                kept::check_receipt(&this.project, &record).await?;
            }
            if record.is_finished {
                check_finished(&this.log.summaries(true)?)?;
                let mut inverse = UndoRecord::new(new_id(), record.refactoring.clone());
                inverse.is_undo = true;
                let planned = match record.refactoring.reversed() {
                    Some(reversed) => this.planned(&reversed, &inverse.id, Some(record.time_ms)).await?,
                    None => delete::plan_undo(&this.project, &record).await?,
                };
                this.carry_out(inverse, planned, &Terms { force, ..Terms::default() }).await?;
            } else {
                steps::roll_back(&this.project, &record.steps).await?;
            }
            this.log.remove(&record.id).map(|()| record.summary(true))
        })
        .await
    }

    /// Erases what was kept to undo a refactoring, such as a deleted tool's data or a deleted credential.
    /// `force` goes ahead in another store than the refactoring was made with.
    pub async fn forget(&self, id: Option<String>, force: bool) -> Result<Applied> {
        self.exclusively(move |this| async move {
            let record = this.log.find(id.as_deref())?;
            if !force {
                kept::check_receipt(&this.project, &record).await?;
            }
            this.erase_for_good(&record).await.map(|()| record.summary(true))
        })
        .await
    }

    /// Erases what has been kept for more than 30 days. A failure is only logged, and the next call does the rest.
    pub async fn forget_expired(&self) {
        let has_old_records = self.log.expired().is_ok_and(|records| !records.is_empty());
        if has_old_records || kept::expired(&self.project).await.is_ok_and(|ids| !ids.is_empty()) {
            let erasing = self.exclusively(|this| async move {
                this.erase_expired().await;
                Ok(())
            });
            erasing.await.unwrap_or_else(warn_of_expired);
        }
    }

    /// `undone_ms` is the time of the rename that this one undoes.
    async fn planned(&self, refactoring: &Refactoring, id: &str, undone_ms: Option<u64>) -> Result<Planned> {
        let project = &self.project;
        let sources = Sources::read(project, refactoring.needs_settings()).await?;
        let planned = match refactoring {
            Refactoring::Rename { kind: Subject::Definition(kind), name, to } => {
                rename::definition(project, &sources, *kind, name, to, undone_ms).await
            }
            Refactoring::Rename { kind: Subject::Variable, name, to } => {
                rename::variable(project, &sources, name, to, undone_ms.is_some()).await
            }
            Refactoring::RenameHandle { node, name, to } => {
                rename::handle(project, &sources, node, name, to).await
            }
            Refactoring::Delete { kind: Subject::Definition(kind), name } => {
                delete::definition(project, sources, *kind, name, id).await
            }
            Refactoring::Delete { kind: Subject::Variable, name } => {
                delete::variable(project, &sources, name).await
            }
        };
        Ok(planned?.finish(refactoring))
    }

    async fn carry_out(&self, mut record: UndoRecord, planned: Planned, terms: &Terms) -> Result<UndoRecord> {
        let Planned { plan, steps } = planned;
        if terms.version.as_ref().is_some_and(|version| *version != plan.version) {
            return Err(
                refused!(Outdated, "the project has changed since this was planned"; "look at the new plan"),
            );
        }
        if let Some(run) = plan.runs.first().filter(|_| plan.needs_force && !terms.force) {
            return Err(refused!(Conflict,
                "unfinished runs, such as {}, would go on with the wrong settings or data", run.run_id;
                "let them finish, cancel them, or use `force`"
            ));
        }
        record.uses_store = steps.iter().any(|step| !matches!(step, RefactorStep::File(_)));
        record.steps = steps;
        if record.uses_store {
            kept::write_receipt(&self.project, &record).await?;
        }
        self.log.write(&record)?;
        if let Err(failure) = steps::take(&self.project, &record.steps).await {
            match failure.is_rolled_back {
                true => self.log.remove(&record.id)?,
                false => tracing::warn!("a refactoring stopped halfway; `tenon undo` rolls it back"),
            }
            return Err(failure.error);
        }
        record.is_finished = true;
        if record.refactoring.reversed().is_some() {
            // The steps hold copies of the settings, and so of any key that is written there.
            record.steps.clear();
        }
        if record.is_undo { self.log.remove(&record.id) } else { self.log.write(&record) }?;
        Ok(record)
    }

    async fn erase_expired(&self) {
        let erase = async {
            for record in self.log.expired()? {
                self.erase(&record).await?;
            }
            // A refactoring that was cut short needs its data to be rolled back, however old it is.
            let left = self.log.summaries(true)?;
            for id in kept::expired(&self.project).await? {
                if left.iter().all(|applied| applied.id != id) {
                    kept::erase(&self.project, &id).await?;
                }
            }
            Ok(())
        };
        erase.await.unwrap_or_else(warn_of_expired);
    }

    /// Returns whether any key-value data was kept.
    async fn erase(&self, record: &UndoRecord) -> Result<bool> {
        let keeps_data = record.steps.iter().any(|step| matches!(step, RefactorStep::MoveData { .. }));
        let had_data = keeps_data && kept::erase(&self.project, &record.id).await?;
        self.log.remove(&record.id).map(|()| had_data)
    }

    async fn erase_for_good(&self, record: &UndoRecord) -> Result<()> {
        if self.erase(record).await? { kept::compact(&self.project).await } else { Ok(()) }
    }

    /// Runs `work` in a task of its own, so that dropping the caller cannot stop it halfway.
    async fn exclusively<T, Work>(&self, work: impl FnOnce(Self) -> Work + Send + 'static) -> Result<T>
    where
        T: Send + 'static,
        Work: Future<Output = Result<T>> + Send,
    {
        let this = self.clone();
        let task = tokio::spawn(Box::pin(async move {
            this.project.internals().workspace.make_own_folder()?;
            let log = this.log.clone();
            let _lock = tenon_base::blocking(move || log.lock()).await?;
            work(this).await
        }));
        match task.await.map_err(|error| error.try_into_panic()) {
            Ok(result) => result,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            Err(Err(_)) => {
                Err(refused!(Conflict, "Tenon is stopping"; "`tenon undo --list` shows what was done"))
            }
        }
    }
}

fn warn_of_expired(error: Error) {
    tracing::warn!("cannot clear away old refactorings: {error}");
}

fn check_finished(history: &[Applied]) -> Result<()> {
    match history.iter().find(|applied| applied.is_interrupted) {
        Some(Applied { summary, .. }) => {
            Err(refused!(Conflict, "“{summary}” was cut short"; "undo it first, as `tenon undo` does"))
        }
        None => Ok(()),
    }
}
