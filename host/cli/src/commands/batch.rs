//! `run --each`.

use std::fs;
use std::num::NonZeroUsize;
use std::pin::pin;

use futures_util::StreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use tenon::{Input, Kind, Record, Result, Status};
use tenon_base::refused;

use super::CommandContext;
use crate::{Exit, args, input, view};

const DEFAULT_JOBS: NonZeroUsize = NonZeroUsize::new(4).expect("4 is not 0");

impl CommandContext {
    pub(super) async fn run_each(&self, args: &args::RunArgs, file: &str, mut base: Input) -> Result<Exit> {
        let file = file.trim_start_matches('@');
        let failures = args.failures.as_ref().and_then(|failures| fs::canonicalize(failures).ok());
        if failures.is_some() && failures == fs::canonicalize(file).ok() {
            return Err(
                refused!(Invalid, "--failures would overwrite the input {file}"; "name another file"),
            );
        }
        let text = input::text(file)?;
        let lines: Vec<_> = text.lines().collect();
        let total = lines.iter().filter(|line| !line.trim().is_empty()).count();
        let workflow = self.prepare(&self.project, Kind::Workflow, &args.workflow).await?;
        base.attachments = self.attach(&args.attach).await?;
        self.stop_cleanly_on_signals();

        let style = ProgressStyle::with_template("{bar:30.cyan} {pos}/{len} · {eta} left {msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new(total as u64).with_style(style);
        let (mut failed, mut completed, mut paused) = (Vec::new(), 0, 0);
        let mut outdated = 0;
        let mut records = pin!(workflow.run_each(&text, &base, args.jobs.unwrap_or(DEFAULT_JOBS)));
        while let Some(Record { line, outcome }) = records.next().await {
            let mut result = match &outcome {
                Ok(outcome) => json!(outcome),
                Err(error) => {
                    json!({ "status": Status::Failed, "error": { "kind": error.kind(), "message": error.to_string() } })
                }
            };
            result["line"] = line.into();
            view::print_json_beside(&bar, &result);
            if let (Ok(outcome), Some(out)) = (&outcome, &args.out) {
                self.save_files(&outcome.files, Some(out)).await?;
            }
            outdated += usize::from(outcome.as_ref().is_ok_and(|outcome| outcome.is_outdated));
            match outcome.map_or(Status::Failed, |outcome| outcome.status) {
                Status::Completed => completed += 1,
                Status::Paused => paused += 1,
                Status::Running | Status::Interrupted => {}
                Status::Failed | Status::Cancelled => {
                    let cause = result["error"]["message"].as_str().unwrap_or("its run was cancelled");
                    bar.suspend(|| view::error(format_args!("line {line}: {cause}")));
                    failed.push(format!("{}\n", lines[line - 1]));
                    bar.set_message(format!("· {} failed", failed.len()));
                }
            }
            bar.inc(1);
        }
        bar.finish_and_clear();
        if let Some(path) = &args.failures {
            super::write_file(path, failed.concat().as_bytes())?;
        }

        let unfinished = total - completed - paused - failed.len();
        view::note(format_args!(
            "{completed} completed, {} failed, {paused} paused, {unfinished} unfinished.",
            failed.len()
        ));
        if outdated > 0 {
            view::warning(format_args!(
                "the definitions have been edited since {} ran, whose results are marked `outdated`; \
                 to run all lines afresh, with their effects, name a new batch with --id",
                view::count(outdated, "line")
            ));
        }
        if unfinished + failed.len() > 0 {
            view::note("Run the same command to go on; completed lines are not run again.");
        }
        let exits = [(unfinished, Exit::Interrupted), (failed.len(), Exit::Failed), (paused, Exit::Paused)];
        Ok(exits.into_iter().find(|(count, _)| *count > 0).map_or(Exit::Completed, |(_, exit)| exit))
    }
}
