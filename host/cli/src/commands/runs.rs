//! `runs`.

use serde_json::json;
use tenon::{Error, Result, RunFilter, RunSummary};

use super::Session;
use crate::args::{Filter, Runs};
use crate::{Exit, view};

impl Session {
    pub(super) async fn runs(&self, command: Runs) -> Result<Exit> {
        let project = &self.project;
        match command {
            Runs::List { filter, limit, after } => {
                let runs = project
                    .runs(&RunFilter { after, limit: Some(limit.get()), ..run_filter(filter)? })
                    .await?;
                self.list_runs(&runs, limit.get());
                // Older runs would have come at the end.
                if runs.len() < limit.get() {
                    project.unmoved_runs().await.into_iter().for_each(view::warning);
                }
                Ok(Exit::Completed)
            }
            Runs::Show { run } => {
                let trace = project.trace(&run).await?;
                if self.is_json {
                    view::print_json(&trace);
                } else {
                    view::trace::show(&trace);
                }
                Ok(Exit::Completed)
            }
            Runs::Cancel { run } => {
                self.done(json!(project.cancel(&run).await?), format_args!("Cancelled run {run}."))
            }
            Runs::Prune { filter } => {
                let pruned = project.prune(run_filter(filter)?).await?;
                let (runs, freed) =
                    (view::count(pruned.runs as usize, "run"), indicatif::DecimalBytes(pruned.bytes));
                self.done(json!(pruned), format_args!("Deleted {runs} and freed {freed}."))
            }
            Runs::Fork { run, from, latest } => {
                let (project, progress) = self.watched(false);
                self.stop_cleanly_on_signals();
                let outcome = project.fork(&run, from, latest).await?;
                view::note(format_args!("The new run is {}.", outcome.run_id));
                self.see_through(&project, &progress, outcome).await
            }
            Runs::Export { run, output } => {
                super::write_file(&output, &project.export_run(&run).await?)?;
                let file = view::quoted(&output.to_string_lossy());
                self.done(
                    json!({ "ok": true, "file": output }),
                    format_args!("Wrote {file}. Test with it:\n  {} replay {file}", self.tenon),
                )
            }
            Runs::Backup { file } => {
                project.backup(&file).await?;
                self.done(json!({ "ok": true, "file": file }), format_args!("Wrote {}.", file.display()))
            }
            Runs::Restore { file } => {
                project.restore(&file).await?;
                self.done(json!({ "ok": true }), format_args!("Restored the store from {}.", file.display()))
            }
            Runs::Move => {
                let moved = project.move_store().await?;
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

    fn list_runs(&self, runs: &[RunSummary], limit: usize) {
        if self.is_json {
            return view::print_json(&runs);
        }
        let row = |run: &RunSummary| {
            [
                run.run_id.clone(),
                run.status.to_string(),
                view::local_time(run.started_ms * 1000),
                run.workflow.clone(),
            ]
        };
        view::table(
            ["RUN", "STATUS", "STARTED", "WORKFLOW"],
            runs.iter().map(row).collect(),
            "There are no such runs.",
        );
        if let Some(last) = runs.last().filter(|_| runs.len() == limit) {
            view::note(format_args!("For the next page, add --after {}", view::quoted(&last.run_id)));
        }
    }
}

fn run_filter(Filter { status, workflow, older_than }: Filter) -> Result<RunFilter> {
    let cutoff = |age| {
        jiff::ZonedDateTime::now()
            .checked_sub(age)
            .map(|time| time.timestamp().as_millisecond().max(0) as u64)
    };
    let updated_before_ms = older_than
        .map(cutoff)
        .transpose()
        .map_err(|cause| Error::Request(format!("{cause}; give an age such as 30d")))?;
    Ok(RunFilter { statuses: status, workflow, updated_before_ms, ..RunFilter::default() })
}
