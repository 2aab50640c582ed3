//! `run`, `resume` and `replay`.

use std::path::Path;

use tenon::{Answer, Input, Outcome, Pause, PauseKind, Project, Result, Resume, Status, Workflow};

use super::Session;
use crate::view::progress::Progress;
use crate::{Exit, args, input, view};

impl Session {
    pub(super) async fn run(&self, args: args::Run) -> Result<Exit> {
        let input = Input {
            message: args.message_file.as_deref().map(input::text).transpose()?.or(args.message.clone()),
            state: input::state(args.state.as_deref())?,
            id: args.id.clone(),
            thread: args.thread.clone(),
            timezone: args.timezone.clone(),
            locale: args.locale.clone(),
            strict: args.strict,
        };
        if let Some(file) = &args.each {
            return self.run_each(&args, file, input).await;
        }
        let (project, progress) = self.watched(args.events);
        let workflow = workflow(&project, &args.workflow).await?;
        self.stop_cleanly_on_signals();
        let outcome = workflow.run(input).await?;
        self.see_through(&project, &progress, outcome).await
    }

    pub(super) async fn resume(&self, args: args::Resume) -> Result<Exit> {
        let verdict = [(args.retry, Answer::Retry), (args.fail, Answer::Fail)]
            .into_iter()
            .find(|(is_given, _)| *is_given);
        let answer = verdict
            .map(|(_, answer)| answer)
            .or(args.done.map(Answer::Done))
            .or(args.message.map(Answer::Text));
        let (project, progress) = self.watched(args.events);
        self.stop_cleanly_on_signals();
        let outcome =
            project.resume(&args.run, Resume { answer, pause: args.pause, latest: args.latest }).await?;
        self.see_through(&project, &progress, outcome).await
    }

    pub(super) async fn replay(&self, run: &str, latest: bool) -> Result<Exit> {
        let replayed = match Path::new(run).is_file() {
            true => self.project.replay_exported(input::text(run)?.into_bytes()).await?,
            false => self.project.replay(run, latest).await?,
        };
        match &replayed.difference {
            _ if self.is_json => view::print_json(&replayed),
            Some(difference) => view::outcome::show_difference(difference),
            None => {
                view::print_text(&replayed.outcome.reply);
                view::note(format_args!(
                    "Every step matches the journal; the run is {}.",
                    replayed.outcome.status
                ));
            }
        }
        Ok(if replayed.difference.is_none() { Exit::Completed } else { Exit::Failed })
    }

    /// The project, with its events shown as progress or printed.
    pub(super) fn watched(&self, prints_events: bool) -> (Project, Progress) {
        let progress = Progress::new(prints_events);
        let listener = progress.clone();
        (self.project.with_listener(move |event| listener.show(event)), progress)
    }

    /// Asks on the terminal for as long as the run pauses, then reports it.
    pub(super) async fn see_through(
        &self,
        project: &Project,
        progress: &Progress,
        outcome: Outcome,
    ) -> Result<Exit> {
        let outcome = self.answer_on_terminal(project, progress, outcome).await?;
        if self.is_json && !progress.prints_events() {
            view::print_json(&outcome);
        } else if !progress.prints_events() {
            view::print_text(&outcome.reply);
        }
        view::outcome::explain(&outcome, &self.tenon);
        Ok(outcome.status.into())
    }

    pub(super) async fn answer_on_terminal(
        &self,
        project: &Project,
        progress: &Progress,
        mut outcome: Outcome,
    ) -> Result<Outcome> {
        while outcome.status == Status::Paused
            && !self.is_json
            && !progress.prints_events()
            && input::is_interactive()
        {
            let Some(pause) = outcome.pauses.first() else { break };
            let Some(answer) = ask(pause).await else { break };
            let resume = Resume { pause: Some(pause.id.clone()), ..Resume::with(answer) };
            outcome = project.resume(&outcome.run_id, resume).await?;
        }
        Ok(outcome)
    }
}

/// A name, or else a file in the working folder or in the project.
pub(super) async fn workflow(project: &Project, name: &str) -> Result<Workflow> {
    let path = Path::new(name);
    let is_definition = path.extension().is_some_and(|extension| {
        ["json", "yaml", "yml"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    });
    if !is_definition && !name.contains('/') {
        return project.workflow(name).await;
    }
    let candidates =
        [path.to_owned(), project.root().join(path), project.root().join("workflows").join(path)];
    project
        .workflow_in(candidates.iter().find(|candidate| candidate.exists()).map_or(path, |found| found))
        .await
}

async fn ask(pause: &Pause) -> Option<Answer> {
    view::outcome::show_question(pause);
    if pause.kind == PauseKind::Input {
        return input::line("> ").await.map(Answer::Text);
    }
    loop {
        match input::line("[r]etry, [d]one or [f]ail? ").await?.trim() {
            "r" | "retry" => return Some(Answer::Retry),
            "f" | "fail" => return Some(Answer::Fail),
            "d" | "done" => return input::line("The body of its response: ").await.map(Answer::Done),
            _ => {}
        }
    }
}
