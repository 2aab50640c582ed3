//! `test`.

use serde_json::json;
use tenon::Result;
use tenon::testing::{RecordedCase, Suite, TestFilter, Watcher, record_case};

use super::CommandContext;
use crate::args::TestArgs;
use crate::{Exit, view};

impl CommandContext {
    pub(super) async fn test(&self, mut args: TestArgs) -> Result<Exit> {
        if let Some(run) = &args.from_run {
            let RecordedCase { file, unstable_keys } = Box::pin(record_case(&self.project, run)).await?;
            view::note(format_args!(
                "Wrote {file}. It holds the run's data, so read it before you commit it."
            ));
            if !unstable_keys.is_empty() {
                view::note(format_args!(
                    "These keys of the state vary, and are not expected: {}.",
                    unstable_keys.join(", ")
                ));
            }
            args.names = vec![file];
        }
        if !args.watch {
            return self.test_once(&args).await;
        }
        let mut watcher = Watcher::new(self.project.root(), args.junit.as_deref());
        loop {
            if let Err(error) = self.test_once(&args).await {
                crate::report(&error, self.is_json);
            }
            view::note("Waiting for a change. Press Ctrl-C to stop.");
            watcher.changed().await;
        }
    }

    async fn test_once(&self, args: &TestArgs) -> Result<Exit> {
        let suite =
            Suite::load(&self.project, &TestFilter { names: args.names.clone(), case: args.case.clone() })?;
        let report = suite
            .run(args.jobs, |case| {
                if !self.is_json {
                    view::test::case(case)
                }
            })
            .await?;
        if let Some(file) = &args.junit {
            super::write_file(file, report.to_junit().as_bytes())?;
        }
        if self.is_json {
            let mut fields = json!(report);
            fields["ok"] = (report.failed == 0).into();
            view::print_json(&fields);
        } else {
            view::test::totals(&report);
        }
        Ok(if report.failed == 0 { Exit::Completed } else { Exit::Failed })
    }
}
