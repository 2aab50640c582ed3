//! One function for each command.

mod agents;
mod answers;
mod authoring;
mod batch;
mod check;
mod connect;
mod eval;
mod files;
mod guests;
mod import;
mod mcp;
mod plugin;
mod run;
mod runs;
mod send;
mod serve;
mod signals;
mod studio;
mod tenant;
mod test;
mod triggers;
mod upgrade;
mod usage;

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::json;
use tenon::{Project, Result, write_file};

use crate::args::{Args, Command};
use crate::{Exit, view};

/// The open project and the global options, which every command uses.
pub struct CommandContext {
    pub project: Project,
    pub is_json: bool,
    /// The command line that calls `tenon` for this project, for use in hints.
    pub tenon: String,
}

pub async fn run(Args { project: dir, profile, json: is_json, command }: Args) -> Result<Exit> {
    let mut command = match command {
        Command::Init { dir: inner, template } => {
            return init(&within(&dir, inner), template.as_deref(), is_json);
        }
        Command::Import(command) => return import::import(&dir, command, is_json).await,
        Command::BuildPhp { out } => return build_php(out.as_deref(), is_json).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "tenon", &mut script);
            view::print_text(&String::from_utf8_lossy(&script));
            return Ok(Exit::Completed);
        }
        command => command,
    };
    let project = authoring::open(tenon::ProjectDir { dir: dir.clone(), profile }, &mut command)?;
    let flag = project.profile().map(|name| format!(" --profile {name}")).unwrap_or_default();
    let context = CommandContext { project, is_json, tenon: invocation(&dir) + &flag };
    // A plugin's source is often a folder within a project.
    if dir == Path::new(".")
        && !matches!(command, Command::Plugin(_))
        && let Some(project) = tenon::scaffold::project_around(context.project.root())
    {
        let tenon = invocation(project);
        view::warning(format_args!("this folder is not a project; for the one around it, use `{tenon}`"));
    }
    if let Some(user) = context.project.store().user_locked_out_by_root() {
        view::warning(format_args!(
            "user {user} owns .tenon, and cannot use what root writes there; run Tenon as that user, \
             and give the files back with `chown -R {user} {}`",
            context.project.root().join(".tenon").display()
        ));
    }
    if matches!(
        command,
        Command::Tool(_) | Command::Node(_) | Command::Connect(_) | Command::Kb(_) | Command::Check { .. }
    ) {
        context.finish_renewals_on_signals();
    }
    let exit = start(&context, &dir, command).await;
    context.project.close().await;
    exit
}

/// This function is not async, so the futures of all the commands are off the stack while one of them runs.
fn start<'a>(context: &'a CommandContext, dir: &'a Path, command: Command) -> BoxFuture<'a, Result<Exit>> {
    match command {
        Command::Init { .. }
        | Command::Import(_)
        | Command::BuildPhp { .. }
        | Command::Completions { .. } => {
            unreachable!("these need no project")
        }
        Command::Check { live } => context.check(live).boxed(),
        Command::Install(install) => context.install(install).boxed(),
        Command::Run(run) => context.run(run).boxed(),
        Command::Test(test) => context.test(test).boxed(),
        Command::Eval(eval) => context.eval(eval).boxed(),
        Command::Resume(resume) => context.resume(resume).boxed(),
        Command::Chat(chat) => context.chat(chat).boxed(),
        Command::Transcript { thread } => async move { context.transcript(&thread).await }.boxed(),
        Command::Threads(command) => context.threads(command).boxed(),
        Command::Var(command) => context.var(command).boxed(),
        Command::Connect(connect) => context.connect(connect).boxed(),
        Command::Serve(serve) => context.serve(serve).boxed(),
        Command::Studio(studio) => context.studio(studio).boxed(),
        Command::Mcp { refs, code_mode } => context.mcp(refs, code_mode).boxed(),
        Command::Token(command) => context.token(command).boxed(),
        Command::Tenant(command) => context.tenant(command).boxed(),
        Command::Send(send) => context.send(send).boxed(),
        Command::Trigger(command) => context.trigger(command).boxed(),
        Command::Kb(command) => context.kb(command).boxed(),
        Command::Replay { run, latest } => async move { context.replay(&run, latest).await }.boxed(),
        Command::Runs { tenant, command } => {
            async move { context.runs_of(tenant.as_deref(), command).await }.boxed()
        }
        Command::Tool(command) => context.tool(command).boxed(),
        Command::Node(command) => context.node(command).boxed(),
        Command::Plugin(command) => context.plugin(dir, command).boxed(),
        Command::Export { kind, name, output } => {
            async move { context.export(kind, &name, &output).await }.boxed()
        }
    }
}

/// Resolves an optional folder against the project's folder.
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

async fn build_php(out: Option<&Path>, is_json: bool) -> Result<Exit> {
    let file = tenon::build_php_engine(out).await?;
    if is_json {
        view::print_json(&json!({ "ok": true, "file": file }));
    } else {
        view::note(format_args!("The PHP engine is {}.", file.display()));
    }
    Ok(Exit::Completed)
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

impl CommandContext {
    /// Prints entries as JSON, or as a table with one `row` for each.
    fn list<T: Serialize, const N: usize>(
        &self,
        entries: &[T],
        header: [&str; N],
        if_empty: &str,
        row: impl Fn(&T) -> [String; N],
    ) -> Exit {
        if self.is_json {
            view::print_json(&entries);
        } else {
            view::table(header, entries.iter().map(row).collect(), if_empty);
        }
        Exit::Completed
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
