//! Embeds Tenon, registers a component, and runs a workflow that uses it as a node type.
//!
//! Usage: `embed CSV_PLUGIN.wasm TABLE.csv`

use std::error::Error;
use std::{env, fs};

use tenon::{EventKind, Input, Project};

const WORKFLOW: &str = r#"
nodes:
  - {id: start, type: start, next: summarize}
  - id: summarize
    type: csv/summarize
    data: {text: "{{input}}", output_key: summary}
    next: {default: done, empty: nothing}
  - {id: done, type: stop, data: {reply: "The table has {{summary.rows}} rows."}}
  - {id: nothing, type: stop, data: {reply: The table is empty.}}
"#;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, plugin, table] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: embed CSV_PLUGIN.wasm TABLE.csv".into());
    };
    // Runs are stored in the project's folder.
    let folder = tempfile::tempdir()?;
    let project = Project::with_plugins(&folder, [("csv", fs::read(plugin)?)])?.with_listener(|event| {
        if let EventKind::StepCompleted { node_id, handle, .. } = &event.kind {
            eprintln!("{node_id} left by {handle}");
        }
    });

    let workflow = project.workflow_from("count.yaml", WORKFLOW.to_owned()).await?;
    let outcome = workflow.run(Input::message(fs::read_to_string(table)?)).await?;
    project.close().await;
    match outcome.error {
        Some(failure) => return Err(failure.into()),
        None => println!("{}", outcome.reply),
    }
    Ok(())
}
