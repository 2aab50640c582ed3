//! One function for each command.

mod agents;
mod answers;
mod authoring;
mod batch;
mod check;
mod guests;
mod mcp;
mod plugin;
mod run;
mod runs;
mod serve;
mod studio;

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use serde_json::json;
use tenon::{Project, Result, write_file};
use tokio::signal::unix::{SignalKind, signal};

use crate::args::{Args, Command};
use crate::{Exit, view};

/// What every command has.
pub struct Session {
    pub project: Project,
    pub is_json: bool,
    /// How to call `tenon` for this project, in hints.
    pub tenon: String,
}

pub async fn run(Args { project: dir, json: is_json, command }: Args) -> Result<Exit> {
    let mut command = match command {
        Command::Init { dir: inner, template } => {
            return init(&within(&dir, inner), template.as_deref(), is_json);
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "tenon", &mut script);
            view::print_text(&String::from_utf8_lossy(&script));
            return Ok(Exit::Completed);
        }
        command => command,
    };
    let session = Session { project: authoring::open(&dir, &mut command)?, is_json, tenon: invocation(&dir) };
    // A plugin's source is often a folder within a project.
    if dir == Path::new(".")
        && !matches!(command, Command::Plugin(_))
        && let Some(project) = tenon::scaffold::project_around(session.project.root())
    {
        let tenon = invocation(project);
        view::warning(format_args!("this folder is not a project; for the one around it, use `{tenon}`"));
    }
    if let Some(user) = session.project.store().user_locked_out_by_root() {
        view::warning(format_args!(
            "user {user} owns .tenon, and cannot use what root writes there; run Tenon as that user, \
             and give the files back with `chown -R {user} {}`",
            session.project.root().join(".tenon").display()
        ));
    }
    let exit = match command {
        Command::Init { .. } | Command::Completions { .. } => unreachable!("these need no project"),
        Command::Check { live } => session.check(live).await,
        Command::Run(run) => session.run(run).await,
        Command::Resume(resume) => session.resume(resume).await,
        Command::Chat(chat) => session.chat(chat).await,
        Command::Transcript { thread } => session.transcript(&thread).await,
        Command::Threads(command) => session.threads(command).await,
        Command::Var(command) => session.var(command).await,
        Command::Serve(serve) => session.serve(serve).await,
        Command::Studio(studio) => session.studio(studio).await,
        Command::Mcp { refs } => session.mcp(refs).await,
        Command::Token(command) => session.token(command).await,
        Command::Kb(command) => session.kb(command).await,
        Command::Replay { run, latest } => session.replay(&run, latest).await,
        Command::Runs { tenant, command } => session.runs_of(tenant.as_deref(), command).await,
        Command::Tool(command) => session.tool(command).await,
        Command::Node(command) => session.node(command).await,
        Command::Plugin(command) => session.plugin(&dir, command).await,
        Command::Export { kind, name, output } => session.export(kind, &name, &output).await,
    };
    session.project.close().await;
    exit
}

/// A folder that is given from the project's, or else the project's own.
fn within(dir: &Path, inner: Option<PathBuf>) -> PathBuf {
    inner.map_or(dir.into(), |inner| if dir == Path::new(".") { inner } else { dir.join(inner) })
}

fn invocation(dir: &Path) -> String {
    if dir == Path::new(".") {
        "tenon".to_owned()
    } else {
        format!("tenon -C {}", view::quoted(&dir.to_string_lossy()))
    }
}

fn init(dir: &Path, template: Option<&str>, is_json: bool) -> Result<Exit> {
    let template = tenon::scaffold::init(dir, template)?;
    let next = format!("{} {}", invocation(dir), template.first_command);
    if is_json {
        view::print_json(&json!({ "ok": true, "dir": dir, "next": next }));
    } else {
        view::note(format_args!("Made a project. Try it:\n  {next}"));
    }
    Ok(Exit::Completed)
}

impl Session {
    /// From now on, the first Ctrl-C or SIGTERM stops runs cleanly, and the second stops the process.
    fn stop_cleanly_on_signals(&self) {
        let (project, tenon) = (self.project.clone(), self.tenon.clone());
        let (Ok(mut interrupt), Ok(mut terminate)) =
            (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
        else {
            return;
        };
        tokio::spawn(async move {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            project.interrupt();
            let explain = async {
                tokio::time::sleep(std::time::Duration::from_millis(300)).await;
                view::note("Waiting for a request that is in flight. Press Ctrl-C again to stop at once.");
                std::future::pending().await
            };
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, () = explain => {} }
            project.store().abandon_runs().await;
            view::note(format_args!(
                "Stopped. To find the run, and then resume it:\n  {tenon} runs list --status interrupted"
            ));
            std::process::exit(Exit::Interrupted as i32);
        });
    }

    /// Says what a command did, when it has no result of its own.
    fn done(&self, fields: serde_json::Value, text: impl std::fmt::Display) -> Result<Exit> {
        if self.is_json {
            view::print_json(&fields);
        } else {
            view::note(text);
        }
        Ok(Exit::Completed)
    }
}
