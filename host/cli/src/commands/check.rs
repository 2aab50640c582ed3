//! `tenon check`, with and without `--live`.

use serde_json::json;
use tenon::{Problem, Result};

use super::CommandContext;
use crate::{Exit, view};

impl CommandContext {
    pub(super) async fn check(&self, is_live: bool) -> Result<Exit> {
        let problems = self.project.check().await;
        let is_valid = !problems.iter().any(Problem::is_error);
        if !self.is_json {
            view::problems::show(&problems);
            if !(is_live && problems.is_empty()) {
                view::note(view::problems::summary(&problems));
            }
        }
        // A project with errors does not say for sure which models it uses.
        if is_live && is_valid {
            return self.check_live(&problems).await;
        }
        if self.is_json {
            view::print_json(&json!({ "ok": is_valid, "problems": problems }));
        } else if is_live {
            view::note("No model was tried. Correct the errors first.");
        }
        Ok(if is_valid { Exit::Completed } else { Exit::BadUsage })
    }

    async fn check_live(&self, problems: &[Problem]) -> Result<Exit> {
        let checks = self.project.registry().probe_models().await?;
        let is_ok = checks.iter().all(|check| check.error.is_none());
        let exit = if is_ok { Exit::Completed } else { Exit::Failed };
        if self.is_json {
            view::print_json(&json!({ "ok": is_ok, "problems": problems, "live": checks }));
            return Ok(exit);
        }

        let rows = checks.iter().map(|check| {
            let result = match (&check.model, &check.error) {
                (None, _) => "skipped",
                (_, Some(_)) => "failed",
                (_, None) => "ok",
            };
            let (model, protocol) =
                (check.model.as_deref().unwrap_or_default(), check.protocol.unwrap_or_default());
            [check.provider.as_str(), model, protocol, &format!("{} ms", check.duration_ms), result]
                .map(str::to_owned)
        });
        let header = ["PROVIDER", "MODEL", "PROTOCOL", "TIME", "RESULT"];
        view::table(header, rows.collect(), "The project has no real model to try.");
        for check in &checks {
            let provider = &check.provider;
            let name =
                check.model.as_ref().map_or_else(|| provider.clone(), |model| format!("{provider}/{model}"));
            check.warnings.iter().for_each(|warning| view::warning(format_args!("{name}: {warning}")));
            check.error.iter().for_each(|error| view::error(format_args!("{name}: {error}")));
        }
        Ok(exit)
    }
}
