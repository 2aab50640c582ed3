//! `eval`.

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use tenon::Result;
use tenon::testing::eval::{EvalOptions, Evaluation, EvaluationProgress, Results, Verdict};

use super::CommandContext;
use crate::args::EvalArgs;
use crate::{Exit, view};

impl CommandContext {
    pub(super) async fn eval(&self, args: EvalArgs) -> Result<Exit> {
        if args.list {
            return self.list_evaluations(&args.name);
        }
        // The baseline is found first, so that `latest` is not the new one, and a typo costs nothing.
        let open = |reference: &String| Results::open_any(&self.project, &args.name, reference);
        let baseline = args.baseline.as_ref().map(open).transpose()?;
        let results = match &args.show {
            Some(reference) => open(reference)?,
            None => {
                let stopped = self
                    .first_signal("Stopped. Run the same command to go on; no finished case runs again.")?;
                tokio::select! {
                    results = Box::pin(self.run_evaluation(&args)) => results?,
                    () = stopped => return Ok(Exit::Interrupted),
                }
            }
        };
        if let Some(file) = &args.out {
            super::write_file(file, results.to_json_lines().as_bytes())?;
        }

        let (mut summary, mut comparisons) = (results.summary(), results.compare_variants());
        if let Some(baseline) = &baseline {
            match results.compare_with(baseline) {
                Ok(more) => comparisons.extend(more),
                Err(error) => summary.failures.push(error.to_string()),
            }
        } else if args.fail_if_worse && comparisons.is_empty() {
            summary
                .failures
                .push("nothing was compared; give --fail-if-worse a --baseline, or two variants".to_owned());
        }
        let losses =
            comparisons.iter().filter(|it| args.fail_if_worse && it.overall.verdict == Verdict::Worse);
        summary
            .failures
            .extend(losses.map(|it| format!("`{}` is worse than `{}`", it.candidate, it.baseline)));
        if self.is_json {
            let mut fields = json!(summary);
            fields["ok"] = summary.failures.is_empty().into();
            (fields["comparisons"], fields["samples"]) =
                (json!(comparisons), json!(Vec::from_iter(results.samples())));
            view::print_json(&fields);
        } else {
            view::eval::show(&results, &summary, &comparisons, args.cases);
        }
        if args.show.is_none() && !summary.is_finished {
            view::note("`max_cost` was reached. Raise it, and run the same command to go on.");
        }
        Ok(if summary.failures.is_empty() { Exit::Completed } else { Exit::Failed })
    }

    async fn run_evaluation(&self, args: &EvalArgs) -> Result<Results> {
        let EvalArgs { name, repeats, limit, threshold, .. } = args;
        let options = EvalOptions {
            variants: args.variants.clone(),
            repeats: *repeats,
            limit: *limit,
            threshold: *threshold,
        };
        let evaluation = Evaluation::load(&self.project, name, &options).await?;
        let resumed = match &args.resume {
            Some(reference) => Some(Results::open(&self.project, name, reference)?),
            None if args.fresh => None,
            None => evaluation.unfinished(),
        };
        let style = ProgressStyle::with_template("{bar:30.cyan} {pos}/{len} · {eta} left")
            .expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style);
        let on_progress = |EvaluationProgress { id, done, total, sample }: EvaluationProgress| {
            if sample.is_none() && resumed.is_some() {
                view::note(format_args!(
                    "Going on with evaluation {id}, which has {done} of {total} samples."
                ));
            }
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        };
        let results = evaluation.run(resumed.as_ref(), args.jobs, on_progress).await;
        bar.finish_and_clear();
        results
    }

    fn list_evaluations(&self, name: &str) -> Result<Exit> {
        let ids = Results::ids(&self.project, name);
        let summaries = ids.iter().rev().map(|id| Ok(Results::open(&self.project, name, id)?.summary()));
        let summaries = summaries.collect::<Result<Vec<_>>>()?;
        Ok(self.list(
            &summaries,
            ["ID", "CASES", "STATE", "SCORES"],
            "There are no evaluations of that name yet.",
            |it| {
                let scores = it
                    .variants
                    .iter()
                    .map(|variant| format!("{} {}", variant.name, view::eval::score(variant.score)));
                let state = if it.is_finished { "finished" } else { "unfinished" };
                [it.id.clone(), it.cases.to_string(), state.to_owned(), Vec::from_iter(scores).join(", ")]
            },
        ))
    }
}
