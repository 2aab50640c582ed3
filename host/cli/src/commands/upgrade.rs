//! `runs upgrade`.

use tenon::{Result, RunFilter, Status, Upgrade};

use super::CommandContext;
use crate::args::UpgradeArgs;
use crate::{Exit, view};

impl CommandContext {
    pub(super) async fn upgrade(&self, arguments: UpgradeArgs) -> Result<Exit> {
        let UpgradeArgs { runs, workflow, dry_run, allow_changed_tools } = arguments;
        let upgrade = Upgrade { runs, workflow, dry_run, allow_changed_tools };
        let report = self.project.upgrade(&upgrade).await?;
        if self.is_json {
            view::print_json(&report);
        } else {
            if !report.left.is_empty() {
                self.list(&report.left, ["RUN", "WORKFLOW", "REASON"], "", |left| {
                    [left.run_id.clone(), left.workflow.clone(), left.reason.clone()]
                });
            }
            let (verb, moved) = (
                if dry_run { "Would upgrade" } else { "Upgraded" },
                view::count(report.upgraded.len(), "run"),
            );
            view::note(format_args!(
                "{verb} {moved}; {} up to date already, {} left behind.",
                report.current,
                report.left.len()
            ));
        }
        if upgrade.runs.is_empty() {
            let statuses = vec![Status::Paused, Status::Running, Status::Interrupted];
            self.note_tenant_runs(RunFilter { statuses, workflow: upgrade.workflow, ..RunFilter::default() })
                .await?;
        }
        Ok(if report.left.is_empty() { Exit::Completed } else { Exit::Failed })
    }
}
