//! `tool`, `node` and `export`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tenon::{Called, Exported, Listing, Result, scaffold};

use super::CommandContext;
use super::files::prepare_out;
use crate::args::{ExportKind, NodeCommand, ToolCommand};
use crate::{Exit, input, view};

impl CommandContext {
    pub(super) async fn tool(&self, command: ToolCommand) -> Result<Exit> {
        match command {
            ToolCommand::New { name, lang } => self.made(
                scaffold::new_tool_in(lang, self.project.root(), &name)?,
                &format!("tool call {name} '{{\"name\": \"Ana\"}}'"),
            ),
            ToolCommand::List => {
                let none = "There are no tools; `tenon tool new NAME` writes one.";
                let Listing { entries, problems } = self.project.guests().tools().await?;
                self.list(&entries, ["TOOL", "DESCRIPTION"], none, |tool| {
                    // An operation's description is its summary, and then paragraphs from its API's manual.
                    let summary = tool.description.lines().next().filter(|_| tool.name.starts_with("api:"));
                    [tool.name.clone(), summary.unwrap_or(&tool.description).to_owned()]
                });
                view::problems::show(&problems);
                Ok(Exit::Completed)
            }
            ToolCommand::Call { name, input, out, .. } => {
                prepare_out(out.as_deref())?;
                let (input, (project, _progress)) = (input::json(&input, "the input")?, self.watched(false));
                let tool = project.tool(&name).await?;
                let (called, files) = tool.call_with_files(input).await?;
                let exit = self.called(called, |result| json!({ "ok": true, "result": result }));
                self.save_files(&files, out.as_deref()).await.map(|()| exit)
            }
        }
    }

    pub(super) async fn node(&self, command: NodeCommand) -> Result<Exit> {
        match command {
            NodeCommand::New { name, lang } => self.made(
                scaffold::new_node_in(lang, self.project.root(), &name)?,
                &format!("node call {name} --state '{{\"score\": 12}}'"),
            ),
            NodeCommand::List => {
                let none = "There are no custom nodes; `tenon node new NAME` writes one.";
                let Listing { entries, problems } = self.project.guests().node_types().await?;
                self.list(&entries, ["NODE", "HANDLES", "DESCRIPTION"], none, |node| {
                    [node.name.clone(), node.handles.join(", "), node.description.clone()]
                });
                view::problems::show(&problems);
                Ok(Exit::Completed)
            }
            NodeCommand::Call { name, data, state, .. } => {
                let (data, state) = (input::json(&data, "the data")?, input::state(state.as_deref())?);
                let called = self.watched(false).0.guests().call_node(&name, data, state).await?;
                Ok(self.called(
                    called,
                    |result| json!({ "ok": true, "handle": result["handle"], "state": result["state"] }),
                ))
            }
        }
    }

    pub(super) async fn export(&self, kind: ExportKind, name: &str, output: &Path) -> Result<Exit> {
        let component = match kind {
            ExportKind::Tool => self.project.guests().export_tool(name).await?,
            ExportKind::Node => self.project.guests().export_node(name).await?,
            ExportKind::Workflow => return self.bundled(self.project.export_workflow(name).await?, output),
            ExportKind::Agent => return self.bundled(self.project.export_agent(name).await?, output),
        };
        super::write_file(output, &component)?;
        let size = indicatif::DecimalBytes(component.len() as u64);
        self.done(
            json!({ "ok": true, "file": output, "bytes": component.len() }),
            format_args!("Wrote {} ({size}).", output.display()),
        )
    }

    fn bundled(&self, Exported { bytes, digest, warnings }: Exported, output: &Path) -> Result<Exit> {
        super::write_file(output, &bytes)?;
        warnings.iter().for_each(view::warning);
        let size = indicatif::DecimalBytes(bytes.len() as u64);
        self.done(
            json!({ "ok": true, "file": output, "bytes": bytes.len(), "digest": digest, "warnings": warnings }),
            format_args!("Wrote {} ({size}). It holds no grant; a refusal says which line to add.", output.display()),
        )
    }

    fn made(&self, file: PathBuf, trial: &str) -> Result<Exit> {
        self.done(
            json!({ "ok": true, "file": file }),
            format_args!("Wrote {}. Try it:\n  {} {trial}", file.display(), self.tenon),
        )
    }

    fn called(&self, called: Called, as_json: impl FnOnce(Value) -> Value) -> Exit {
        match called {
            Called::Returned(result) => {
                match result {
                    result if self.is_json => view::print_json(&as_json(result)),
                    Value::String(text) => view::print_text(&text),
                    result => view::print_text(&format!("{result:#}")),
                }
                Exit::Completed
            }
            Called::Failed(failure) => {
                if self.is_json {
                    view::print_json(&json!({ "ok": false, "error": failure }));
                }
                view::outcome::show_failure(&failure);
                Exit::Failed
            }
            Called::Unfinished(outcome) => {
                if self.is_json {
                    view::print_json(
                        &json!({ "ok": false, "run_id": outcome.run_id, "status": outcome.status, "pauses": outcome.pauses }),
                    );
                }
                view::outcome::explain(&outcome, &self.tenon);
                outcome.status.into()
            }
        }
    }
}
