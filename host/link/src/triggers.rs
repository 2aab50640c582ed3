//! Checks that each trigger names things that exist.

use tenon_trigger::TriggerSource;

use super::linker::unresolved;
use super::{Catalog, Kind, Linker};
use crate::catalog::Unresolved;

impl Linker<'_> {
    /// The name under which the runs of the workflow with this name or alias are listed.
    pub fn listed_name(&mut self, workflow: &str) -> Result<String, Unresolved> {
        if self.project.named_bundle(Kind::Workflow, workflow).is_some() {
            return Ok(workflow.to_owned());
        }
        let file = self.catalog.find(Kind::Workflow, workflow, &[])?;
        Ok(Catalog::name_of(&file).to_owned())
    }

    pub(super) fn check_triggers(&mut self) {
        let config = self.config.clone();
        for (name, trigger) in &config.triggers {
            let problem = |(message, help)| config.problem(name, message, help);
            let missing = trigger.workflow().and_then(|workflow| self.listed_name(workflow).err());
            let mut problems = Vec::from_iter(missing.map(problem));
            match &trigger.source {
                TriggerSource::Schedule(_) => {}
                // The secret may be set only where the project is served.
                TriggerSource::Webhook(webhook) => {
                    let fault = webhook
                        .verifier
                        .secret()
                        .and_then(|secret| secret.render(&self.project.secrets).err());
                    problems.extend(fault.map(|fault| problem(unresolved(fault)).into_warning()));
                }
                // A name with a space, such as `chat support`, is not a workflow's.
                TriggerSource::Run(watch) => {
                    for watched in watch.workflows.iter().flatten().filter(|name| !name.contains(' ')) {
                        match self.listed_name(watched) {
                            Ok(listed) if listed == *watched => {}
                            Ok(listed) => problems.push(problem((
                                format!("`watch` takes no alias, such as `{watched}`"),
                                format!("write `{listed}`"),
                            ))),
                            Err(cause) => problems.push(problem(cause)),
                        }
                    }
                }
            }
            self.problems.extend(problems);
        }
    }
}
