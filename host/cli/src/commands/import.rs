//! `tenon import`.

use std::path::Path;

use serde_json::json;
use tenon::authoring::{ImportTask, Imported};
use tenon::{Problem, Project, Result};

use crate::args::ImportCommand;
use crate::{Exit, view};

/// What is left to do is the command's result, so it does not make the command fail.
pub(super) async fn import(dir: &Path, command: ImportCommand, is_json: bool) -> Result<Exit> {
    let ImportCommand::Studio { application } = command;
    let Imported { files, tasks } = tenon::authoring::import_studio(&application, dir).await?;
    if !is_json {
        view::note(format_args!("Wrote {}.", view::count(files.written.len(), "file")));
        tasks.iter().zip(1..).for_each(|(task, number)| view::print_text(&describe(task, number)));
        view::note("Checking the project.");
    }
    let project = Project::open(dir)?;
    let problems = project.check().await;
    project.close().await;
    if is_json {
        let is_valid = !problems.iter().any(Problem::is_error);
        view::print_json(&json!({
            "ok": true, "written": files.written, "kept": files.kept, "tasks": tasks,
            "check": { "ok": is_valid, "problems": problems },
        }));
    } else {
        view::problems::show(&problems);
        view::note(view::problems::summary(&problems));
    }
    Ok(Exit::Completed)
}

fn describe(ImportTask { file, message, help, settings }: &ImportTask, number: usize) -> String {
    let settings: String =
        settings.iter().flat_map(|text| text.lines()).map(|line| format!("\n     {line}")).collect();
    format!("{number}. {file}: {message}\n   To do: {help}{settings}")
}
