//! `run`, `resume` and `replay`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon::{Answer, Error, Input, Kind, Outcome, Project, Result, Resume, Status, Workflow};

use super::CommandContext;
use super::answers::{answer_of, ask, show_changed_calls};
use super::files::prepare_out;
use crate::view::progress::ProgressView;
use crate::{Exit, args, input, view};

impl CommandContext {
    pub(super) async fn run(&self, args: args::RunArgs) -> Result<Exit> {
        prepare_out(args.out.as_deref())?;
        // A file may be large, so it is passed on as text.
        let state_file =
            args.state.as_deref().and_then(|it| it.strip_prefix('@')).filter(|_| args.each.is_none());
        let state_text = state_file.map(input::text).transpose()?;
        let mut input = Input {
            message: args.message_file.as_deref().map(input::text).transpose()?.or(args.message.clone()),
            state: input::state(args.state.as_deref().filter(|_| state_text.is_none()))?,
            attachments: Vec::new(),
            id: args.id.clone(),
            thread: args.thread.clone(),
            timezone: args.timezone.clone(),
            locale: args.locale.clone(),
            strict: args.strict,
        };
        if let Some(file) = &args.each {
            return self.run_each(&args, file, input).await;
        }
        let (project, progress) = self.watched_run(args.events);
        let workflow = self.prepare(&project, Kind::Workflow, &args.workflow).await?;
        input.attachments = self.attach(&args.attach).await?;
        self.stop_cleanly_on_signals();
        let outcome = match state_text {
            Some(state) => workflow.run_json(state, input).await?,
            None => workflow.run(input).await?,
        };
        self.run_to_end(&project, &progress, outcome, args.out.as_deref()).await
    }

    /// Links the workflow or the agent that is about to run, and shows its warnings.
    pub(super) async fn prepare(&self, project: &Project, kind: Kind, name: &str) -> Result<Workflow> {
        // A run id or a thread that is only in the local store would begin again.
        project.store().unmoved_runs().await.into_iter().for_each(view::warning);
        let linked = match bundle_file(project, name) {
            Some(file) => project.bundle(&file).await?,
            None if kind == Kind::Agent => project.agent(name).await?,
            None => workflow(project, name).await?,
        };
        view::problems::show_before_run(linked.warnings(), &self.tenon);
        Ok(linked)
    }

    pub(super) async fn resume(&self, args: args::ResumeArgs) -> Result<Exit> {
        prepare_out(args.out.as_deref())?;
        let (answer, attachments) = (answer_of(&args)?, self.attach(&args.attach).await?);
        let (project, progress) = self.watched_run(args.events);
        if let Some(Answer::Decide(decision)) = &answer {
            show_changed_calls(&project, &args.run, args.pause.as_deref(), decision).await?;
        }
        self.stop_cleanly_on_signals();
        let outcome = project
            .resume(
                &args.run,
                Resume { answer, attachments, pause: args.pause, latest: args.latest, key: None },
            )
            .await?;
        self.run_to_end(&project, &progress, outcome, args.out.as_deref()).await
    }

    pub(super) async fn replay(&self, run: &str, latest: bool) -> Result<Exit> {
        let replayed = match Path::new(run).is_file() {
            true => self.project.replays().run_exported(input::text(run)?.into_bytes()).await?,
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

    /// Returns a handle to the project that prints its events or shows them as progress.
    pub(super) fn watched(&self, prints_events: bool) -> (Project, ProgressView) {
        let progress = ProgressView::new(prints_events, false);
        (self.watched_by(&progress), progress)
    }

    /// Like `watched`, for a run whose state is shown only as JSON.
    fn watched_run(&self, prints_events: bool) -> (Project, ProgressView) {
        let (project, progress) = self.watched(prints_events);
        (if self.is_json || prints_events { project } else { project.without_state() }, progress)
    }

    pub(super) fn watched_by(&self, progress: &ProgressView) -> Project {
        let (progress, tenon) = (progress.clone(), Arc::from(&*self.tenon));
        self.project.clone().acting_as(tenon::Actor::CommandLine).with_listener(move |event| {
            progress.show(event);
            progress.show_lasting_pause(event, &tenon);
        })
    }

    /// Asks on the terminal for as long as the run pauses, then reports it.
    pub(super) async fn run_to_end(
        &self,
        project: &Project,
        progress: &ProgressView,
        outcome: Outcome,
        out: Option<&Path>,
    ) -> Result<Exit> {
        let outcome = self.answer_on_terminal(project, progress, outcome).await?;
        if self.is_json && !progress.prints_events() {
            view::print_json(&outcome);
        } else if !progress.prints_events() && !progress.has_streamed(&outcome.reply) {
            view::print_text(&outcome.reply);
        }
        progress.show_sources();
        view::outcome::explain(&outcome, &self.tenon);
        self.save_files(&outcome.files, out).await?;
        Ok(outcome.status.into())
    }

    pub(super) async fn answer_on_terminal(
        &self,
        project: &Project,
        progress: &ProgressView,
        mut outcome: Outcome,
    ) -> Result<Outcome> {
        while outcome.status == Status::Paused
            && !self.is_json
            && !progress.prints_events()
            && input::is_interactive()
        {
            let Some(pause) = outcome.pauses.iter().find(|pause| pause.is_question()) else { break };
            let Some(answer) = ask(project, &outcome.run_id, pause).await else { break };
            let resume = Resume { pause: Some(pause.id.clone()), ..Resume::with(answer) };
            match project.resume(&outcome.run_id, resume).await {
                Ok(resumed) => outcome = resumed,
                // A refused answer leaves its pause open, to be asked again, unless the pause has expired.
                Err(refusal @ Error::Refused(tenon::Refusal::Invalid, _)) => {
                    view::error(refusal);
                    outcome = match pause.is_overdue() {
                        true => project.resume(&outcome.run_id, Resume::default()).await?,
                        false => project.outcome(&outcome.run_id).await?,
                    };
                }
                Err(error) => return Err(error),
            }
        }
        Ok(outcome)
    }
}

/// Finds a workflow by name, or else as a file in the working folder or in the project.
async fn workflow(project: &Project, name: &str) -> Result<Workflow> {
    let path = Path::new(name);
    let is_definition = path.extension().is_some_and(|extension| {
        ["json", "yaml", "yml"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    });
    if !is_definition && !name.contains('/') {
        return project.workflow(name).await;
    }
    project.workflow_in(&locate(path, &[project.root(), &project.root().join("workflows")])).await
}

/// The project's file comes before one in the working folder, unless the path begins with `./` or `../`.
fn locate(path: &Path, folders: &[&Path]) -> PathBuf {
    let is_here = (path.starts_with(".") || path.starts_with("..")) && path.exists();
    let mut candidates = folders.iter().map(|folder| folder.join(path));
    candidates.find(|file| !is_here && file.exists()).unwrap_or_else(|| path.to_owned())
}

/// A plain word is a definition's name, whatever files there are.
fn bundle_file(project: &Project, name: &str) -> Option<PathBuf> {
    Some(locate(Path::new(name), &[project.root()]))
        .filter(|file| name.contains(['.', '/']) && tenon::is_bundle(file))
}
