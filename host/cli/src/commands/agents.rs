//! `chat`, `transcript`, `threads`, `var` and `kb`.

use std::io::{self, IsTerminal};

use serde_json::json;
use tenon::{Error, Input, Kind, Message, Refreshed, Result, Status, VariableKind};
use tenon_base::{message, refused};

use super::CommandContext;
use super::files::prepare_out;
use crate::args::{ChatArgs, KbCommand, ThreadsCommand, VarCommand};
use crate::view::progress::ProgressView;
use crate::{Exit, input, view};

impl CommandContext {
    pub(super) async fn chat(&self, args: ChatArgs) -> Result<Exit> {
        let progress = ProgressView::new(args.events, !self.is_json);
        let project = self.watched_by(&progress);
        let agent = self.prepare(&project, Kind::Agent, &args.agent).await?;
        prepare_out(args.out.as_deref())?;
        let thread = args.thread.clone().or(args.id.clone()).unwrap_or_else(tenon::new_id);
        let mut turn = Input {
            state: input::state(args.state.as_deref())?,
            attachments: self.attach(&args.attach).await?,
            id: args.id.clone(),
            thread: Some(thread.clone()),
            ..Input::default()
        };
        self.stop_cleanly_on_signals();
        let (mut given, mut exit) = (args.message.clone(), None);
        let prompt = if input::is_interactive() { "> " } else { "" };
        while let Some(message) =
            if args.message.is_some() { given.take() } else { input::try_line(prompt).await? }
        {
            if message.trim().is_empty() && args.message.is_none() {
                continue;
            }
            let attachments = std::mem::take(&mut turn.attachments);
            let outcome = agent.run(Input { message: Some(message), attachments, ..turn.clone() }).await?;
            exit = Some(self.run_to_end(&project, &progress, outcome, args.out.as_deref()).await?);
            // On a terminal, a turn that failed leaves the conversation as it was, ready for another try.
            if exit != Some(Status::Completed.into())
                && !(exit == Some(Exit::Failed) && input::is_interactive())
            {
                break;
            }
        }
        if args.thread.is_none() && exit == Some(Exit::Completed) && !self.is_json {
            view::note(format_args!(
                "To continue: {} chat {} --thread {}",
                self.tenon,
                view::quoted(&args.agent),
                view::quoted(&thread)
            ));
        }
        Ok(exit.unwrap_or(Exit::Completed))
    }

    pub(super) async fn transcript(&self, thread: &str) -> Result<Exit> {
        let conversations = self.project.threads().transcript(thread).await?;
        if self.is_json {
            view::print_json(&conversations);
            return Ok(Exit::Completed);
        }
        for conversation in &conversations {
            let agent = &conversation.agent;
            for message in conversation.turns.iter().flat_map(|turn| &turn.messages) {
                match message {
                    Message::User { text, .. } => view::print_text(&format!("user: {text}")),
                    Message::Tool { name, text, .. } => view::print_text(&format!("{name} gave: {text}")),
                    Message::Assistant { text, tool_calls, .. } => {
                        let said = (!text.is_empty()).then(|| format!("{agent}: {text}"));
                        let calls = tool_calls
                            .iter()
                            .map(|call| format!("{agent} called: {} {}", call.name, call.arguments));
                        said.into_iter().chain(calls).for_each(|line| view::print_text(&line));
                    }
                }
            }
        }
        Ok(Exit::Completed)
    }

    pub(super) async fn threads(&self, command: ThreadsCommand) -> Result<Exit> {
        match command {
            ThreadsCommand::List { limit, after } => {
                let threads = self.project.threads().list(after.as_deref(), limit).await?;
                Ok(self.list(&threads, ["THREAD", "AGENTS"], "There are no threads.", |thread| {
                    [thread.thread_id.clone(), thread.agents.join(", ")]
                }))
            }
            ThreadsCommand::Delete { thread } => {
                let turns = self.project.threads().delete(&thread).await?;
                let deleted = view::count(turns, "turn");
                self.done(
                    json!({ "ok": true, "turns": turns }),
                    format_args!("Deleted {deleted} and emptied the thread's runs."),
                )
            }
        }
    }

    pub(super) async fn var(&self, command: VarCommand) -> Result<Exit> {
        let project = &self.project;
        match command {
            VarCommand::Set { name, value, generic } => {
                let (name, value) = match (name.split_once('='), value) {
                    (Some((name, value)), None) => (name, Some(value.to_owned())),
                    (_, value) => (name.as_str(), value),
                };
                let kind = if generic { VariableKind::Generic } else { VariableKind::Credential };
                let value = value.filter(|value| value != "-");
                project.variables().set(name, &value.map_or_else(|| secret(name), Ok)?, kind).await?;
                self.done(
                    json!({ "ok": true }),
                    format_args!(
                        "Stored {name} as a {}.",
                        if generic { "generic variable" } else { "credential" }
                    ),
                )
            }
            VarCommand::Remove { name } if project.variables().remove(&name).await? => {
                self.done(json!({ "ok": true }), format_args!("Removed {name}."))
            }
            VarCommand::Remove { name } => Err(refused!(
                Invalid, "there is no variable {name}"; "`tenon var list` shows those there are"
            )),
            VarCommand::List => {
                let variables = project.variables().list().await?;
                Ok(self.list(&variables, ["NAME", "VALUE"], "There are no variables.", |variable| {
                    [variable.name.clone(), variable.value.as_deref().unwrap_or("(credential)").to_owned()]
                }))
            }
        }
    }

    pub(super) async fn kb(&self, command: KbCommand) -> Result<Exit> {
        let (project, progress) = self.watched(false);
        match command {
            KbCommand::Search { base, query, top_k, threshold } => {
                let (hits, refreshed) =
                    project.search(&base.unwrap_or_default(), &query, top_k, threshold).await?;
                progress.clear();
                warn_of_skipped(&refreshed);
                if self.is_json || hits.is_empty() {
                    return self.done(json!(hits), "Nothing matches.");
                }
                for hit in hits {
                    let page = hit.page.map(|page| format!(", page {page}")).unwrap_or_default();
                    view::print_text(&format!(
                        "{:.2}  {}{page}\n{}\n\n",
                        hit.score,
                        hit.source_name,
                        hit.content.trim_end()
                    ));
                }
                Ok(Exit::Completed)
            }
            KbCommand::Index { base } => {
                let all = Some(project.knowledge().list()).filter(|all| base.is_none() && !all.is_empty());
                let (mut results, mut lines) = (serde_json::Map::new(), Vec::new());
                for name in all.unwrap_or_else(|| vec![base.unwrap_or_default()]) {
                    let refreshed = project.knowledge().index(&name).await?;
                    progress.clear();
                    warn_of_skipped(&refreshed);
                    let (documents, chunks) = (
                        view::count(refreshed.documents, "document"),
                        view::count(refreshed.chunks, "chunk"),
                    );
                    lines.push(format!("{name}: {documents} in {chunks}; {} changed.", refreshed.changed));
                    results.insert(name, json!(refreshed));
                }
                self.done(results.into(), lines.join("\n"))
            }
        }
    }
}

fn warn_of_skipped(refreshed: &Refreshed) {
    for skipped in &refreshed.skipped {
        view::warning(format_args!("{} is left out: {}", skipped.file, skipped.reason));
    }
}

pub(super) fn secret(name: &str) -> Result<String> {
    if !io::stdin().is_terminal() {
        return Ok(input::text("-")?.trim_end_matches(['\r', '\n']).to_owned());
    }
    anstream::eprint!("{name}: ");
    console::Term::stderr()
        .read_secure_line()
        .map_err(|cause| Error::System(message!("cannot read the terminal: {cause}")))
}
