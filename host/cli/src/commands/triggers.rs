//! `trigger`.

use tenon::Result;

use super::CommandContext;
use crate::args::TriggerCommand;
use crate::{Exit, input, view};

impl CommandContext {
    pub(super) async fn trigger(&self, command: TriggerCommand) -> Result<Exit> {
        match command {
            TriggerCommand::List => {
                let header = ["NAME", "WORKFLOW", "WHEN", "NEXT", "LAST RUN", "STATUS"];
                let none = "There are no triggers; add a [triggers.NAME] table to tenon.toml.";
                Ok(self.list(&self.project.triggers().list().await?, header, none, |trigger| {
                    let next = trigger
                        .next
                        .first()
                        .map(|time| view::local_time(time.as_microsecond().cast_unsigned()));
                    let (id, status) = trigger
                        .last_run
                        .clone()
                        .map(|run| (run.run_id, run.status.to_string()))
                        .unwrap_or_default();
                    let (name, workflow) = (trigger.name.clone(), trigger.workflow.clone());
                    [name, workflow, trigger.when.clone(), next.unwrap_or_default(), id, status]
                }))
            }
            TriggerCommand::Fire { name, fields } => {
                let fields = input::object(fields.as_deref().unwrap_or("{}"), "the trigger's fields")?;
                let (project, progress) = self.watched(false);
                self.stop_cleanly_on_signals();
                let outcome = project.triggers().fire(&name, fields).await?;
                self.run_to_end(&project, &progress, outcome, None).await
            }
        }
    }
}
