//! `runs`.

use serde_json::json;
use tenon::refactor::Refactorings;
use tenon::{Result, RunFilter, RunSummary};
use tenon_base::refused;

use super::CommandContext;
use crate::args::{Filter, RunsCommand};
use crate::{Exit, view};

impl CommandContext {
    pub(super) async fn runs_of(&self, tenant: Option<&str>, command: RunsCommand) -> Result<Exit> {
        let Some(name) = tenant else { return self.runs(command).await };
        let (project, tenon) = (self.project.tenant(name)?, self.tenon.clone());
        Self { project, tenon, is_json: self.is_json }.runs(command).await
    }

    async fn runs(&self, command: RunsCommand) -> Result<Exit> {
        let project = &self.project;
        match command {
            RunsCommand::List {
                filter,
                search: crate::args::SearchArgs { message, thread, error },
                limit,
                after,
            } => {
                let filter = run_filter(filter)?;
                let page = RunFilter { after, limit: Some(limit.get()), ..filter.clone() };
                let runs =
                    project.journals().search(&page, &tenon::RunQuery { message, thread, error }).await?;
                self.list_runs(&runs, limit.get());
                // Runs that were not moved would be listed last, so only the last page warns of them.
                if runs.len() < limit.get() {
                    project.store().unmoved_runs().await.into_iter().for_each(view::warning);
                }
                self.note_tenant_runs(filter).await?;
                Ok(Exit::Completed)
            }
            RunsCommand::Upgrade(upgrade) => self.upgrade(upgrade).await,
            RunsCommand::Usage(usage) => self.usage(usage).await,
            RunsCommand::Show { run } => {
                let trace = project.trace(&run).await?;
                if self.is_json {
                    view::print_json(&trace);
                } else {
                    view::trace::show(&trace);
                }
                Ok(Exit::Completed)
            }
            RunsCommand::Cancel { run } => {
                self.done(json!(project.cancel(&run).await?), format_args!("Cancelled run {run}."))
            }
            RunsCommand::Prune { filter } => {
                let filter = run_filter(filter)?;
                if let Ok(refactorings) = Refactorings::of(project) {
                    Box::pin(refactorings.forget_expired()).await;
                }
                let pruned = project.prune(filter.clone()).await?;
                self.note_tenant_runs(filter).await?;
                let (runs, freed) =
                    (view::count(pruned.runs as usize, "run"), indicatif::DecimalBytes(pruned.bytes));
                self.done(json!(pruned), format_args!("Deleted {runs} and freed {freed}."))
            }
            RunsCommand::Fork { run, from, latest } => {
                let (project, progress) = self.watched(false);
                self.stop_cleanly_on_signals();
                let outcome = project.fork(&run, from, latest).await?;
                view::note(format_args!("The new run is {}.", outcome.run_id));
                self.run_to_end(&project, &progress, outcome, None).await
            }
            RunsCommand::Export { run, output } => {
                super::write_file(&output, &project.replays().export(&run).await?)?;
                let file = view::quoted(&output.to_string_lossy());
                self.done(
                    json!({ "ok": true, "file": output }),
                    format_args!("Wrote {file}. Test with it:\n  {} replay {file}", self.tenon),
                )
            }
            RunsCommand::Backup { file } => {
                project.store().backup(&file).await?;
                self.done(json!({ "ok": true, "file": file }), format_args!("Wrote {}.", file.display()))
            }
            RunsCommand::Restore { file } => {
                project.store().restore(&file).await?;
                let rest = "Its unfinished runs may have gone on since, so each will ask before any request \
                            that is not safe to repeat.";
                self.done(
                    json!({ "ok": true }),
                    format_args!("Restored the store from {}. {rest}", file.display()),
                )
            }
            RunsCommand::Move => {
                let moved = project.store().move_to_database().await?;
                if moved.was_done {
                    return self
                        .done(json!(moved), "This store has been moved already; nothing was changed.");
                }
                let [runs, keys, blobs] = [(moved.runs, "run"), (moved.keys, "key"), (moved.blobs, "blob")]
                    .map(|(number, what)| view::count(number as usize, what));
                let rest = "The local store is unchanged; delete .tenon/store when you no longer need it.";
                self.done(
                    json!(moved),
                    format_args!("Copied and verified {runs}, {keys} and {blobs}. {rest}"),
                )
            }
        }
    }

    /// Says that tenants have runs too, so that nobody takes the project's own runs for all of them.
    pub(super) async fn note_tenant_runs(&self, filter: RunFilter) -> Result<()> {
        if self.project.tenant_name().is_some() {
            return Ok(());
        }
        let first = RunFilter { limit: Some(1), ..filter };
        for name in self.project.tenants().unwrap_or_default() {
            if !self.project.tenant(&name)?.runs(&first).await?.is_empty() {
                view::warning(format_args!(
                    "a tenant's runs are left out; for those, add --tenant {}",
                    view::quoted(&name)
                ));
            }
        }
        Ok(())
    }

    fn list_runs(&self, runs: &[RunSummary], limit: usize) {
        self.list(runs, ["RUN", "STATUS", "STARTED", "WORKFLOW"], "There are no such runs.", |run| {
            let started = view::local_time(run.started_ms * 1000);
            [run.run_id.clone(), run.status.to_string(), started, run.workflow.clone()]
        });
        if let Some(last) = runs.last().filter(|_| runs.len() == limit && !self.is_json) {
            view::note(format_args!("For the next page, add --after {}", view::quoted(&last.run_id)));
        }
    }
}

/// The time this long ago, in Unix milliseconds.
pub(super) fn time_ago(age: jiff::Span) -> Result<u64> {
    let time = jiff::ZonedDateTime::now().checked_sub(age);
    let time = time.map_err(|cause| refused!(Invalid, "{cause}"; "give an age such as 30d"))?;
    Ok(time.timestamp().as_millisecond().max(0) as u64)
}

fn run_filter(Filter { status, workflow, older_than }: Filter) -> Result<RunFilter> {
    let updated_before_ms = older_than.map(time_ago).transpose()?;
    Ok(RunFilter { statuses: status, workflow, updated_before_ms, ..RunFilter::default() })
}
