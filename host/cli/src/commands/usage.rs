//! `runs usage`.

use tenon::{Result, RunFilter, Used};

use super::CommandContext;
use super::runs::time_ago;
use crate::args::{UsageArgs, UsageGroup};
use crate::{Exit, view};

impl CommandContext {
    pub(super) async fn usage(&self, UsageArgs { by, workflow, since }: UsageArgs) -> Result<Exit> {
        let (filter, since_ms) =
            (RunFilter { workflow, ..RunFilter::default() }, since.map_or(Ok(0), time_ago)?);
        let report = self.project.journals().total_usage(filter.clone(), since_ms).await?;
        if self.is_json {
            view::print_json(&report);
        } else {
            let (title, groups) = match by {
                UsageGroup::Model => ("MODEL", &report.models),
                UsageGroup::Day => ("DAY (UTC)", &report.days),
                UsageGroup::Workflow => ("WORKFLOW", &report.workflows),
            };
            let rows = groups.iter().map(|(name, used)| row(name, used)).chain([row("total", &report.total)]);
            view::table([title, "RUNS", "PROMPT", "COMPLETION", "COST (USD)"], rows.collect(), "");
        }
        for run in &report.unreadable {
            view::warning(format_args!("run {} is not counted: {}", run.run_id, run.message));
        }
        self.note_tenant_runs(filter).await?;
        Ok(Exit::Completed)
    }
}

fn row(name: &str, Used { runs, usage }: &Used) -> [String; 5] {
    let [runs, prompt, completion] =
        [*runs, usage.prompt_tokens, usage.completion_tokens].map(|it| it.to_string());
    let cost = usage.estimated_cost.map_or("unknown".to_owned(), |cost| format!("{cost:.4}"));
    [name.to_owned(), runs, prompt, completion, cost]
}
