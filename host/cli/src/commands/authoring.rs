//! `install`, `plugin new` and `plugin build`, and the stand-ins of `tool call` and `node call`.

use std::path::{Path, PathBuf};

use serde_json::json;
use tenon::authoring::{self, BuildOptions, NewPackages, TrialSetup};
use tenon::{Project, Result};

use super::{CommandContext, within};
use crate::args::{AuthoringCommand, Command, InstallArgs, MockArgs, NodeCommand, ToolCommand};
use crate::{Exit, input, view};

/// Opens the project. A call gets the stand-ins that it asks for, and the full ref of what it names.
pub(super) fn open(dir: tenon::ProjectDir, command: &mut Command) -> Result<Project> {
    let (Command::Tool(ToolCommand::Call { name, mocks, .. })
    | Command::Node(NodeCommand::Call { name, mocks, .. })) = command
    else {
        return Project::open(dir);
    };
    let MockArgs { plugin, http } = mocks;
    let http = http.as_deref().map(|replies| input::json(replies, "the list of replies")).transpose()?;
    let trial = TrialSetup { plugin: plugin.take(), http };
    *name = trial.reference(name);
    trial.open(dir)
}

impl CommandContext {
    pub(super) async fn install(&self, InstallArgs { packages, python, php }: InstallArgs) -> Result<Exit> {
        let new = match (python, php) {
            (true, _) => NewPackages { python: packages, ..NewPackages::default() },
            (_, true) => NewPackages { php: packages, ..NewPackages::default() },
            _ => NewPackages { npm: packages, ..NewPackages::default() },
        };
        let locks = authoring::install_packages(&self.project, &new).await?;
        let text = match &locks[..] {
            [] => format!("The project lists no packages. Add one with `{} install NAME`.", self.tenon),
            locks => format!("Installed the packages. Commit {}.", locks.join(" and ")),
        };
        self.done(json!({ "ok": true, "locks": locks }), text)
    }

    pub(super) async fn author(&self, dir: &Path, command: AuthoringCommand) -> Result<Exit> {
        let shown = |path: &PathBuf| view::quoted(&path.to_string_lossy()).to_string();
        match command {
            AuthoringCommand::New { folder, lang } => {
                let folder = within(dir, folder);
                let file = authoring::new_plugin(&folder, lang)?;
                self.done(
                    json!({ "ok": true, "dir": folder, "file": file }),
                    format_args!(
                        "Wrote {}. Build it:\n  tenon plugin build {}",
                        file.display(),
                        shown(&folder)
                    ),
                )
            }
            AuthoringCommand::Build { folder, output, build_dir, readable, trust } => {
                let options = BuildOptions { build_dir, readable, is_trusted: trust };
                let built =
                    authoring::build_plugin(&within(dir, folder), output.as_deref(), &options).await?;
                if !built.warnings.trim().is_empty() {
                    view::note(built.warnings.trim_end());
                }
                let tools: Vec<_> = built.manifest.tools.iter().map(|tool| &tool.name).collect();
                let nodes: Vec<_> = built.manifest.nodes.iter().map(|node| &node.name).collect();
                let (tenon, file) = (&self.tenon, shown(&built.file));
                let calls = [("tool", tools.first()), ("node", nodes.first())].map(|(kind, name)| {
                    let call = |name: &&String| {
                        format!("  {tenon} {kind} call {} JSON --plugin {file}\n", view::quoted(name))
                    };
                    name.map(call).unwrap_or_default()
                });
                let size = indicatif::DecimalBytes(built.bytes as u64);
                self.done(
                    json!({ "ok": true, "file": built.file, "bytes": built.bytes, "tools": tools, "nodes": nodes }),
                    format_args!("Wrote {file} ({size}). Try it, or install it:\n{}  {tenon} plugin add {file}", calls.concat()),
                )
            }
        }
    }
}
