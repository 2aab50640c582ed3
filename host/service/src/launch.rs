//! Advancing runs in tasks of their own, so that a caller who goes away harms none.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenon_access::TraceParent;
use tenon_base::{Error, MemoryReservation, Refusal, Result, StoreError, lock, message};
use tenon_journal::{Event, EventKind, Outcome, Payload, Start, now_us};
use tenon_link::{Kind, Linker, Program};
use tenon_project::internals::{answer_token, begin, chat_name, check_same, input_bytes, start_of};
use tenon_project::{Input, Project, Resume, Workflow};
use tenon_store::Status;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::feed::Writer;
use super::{Change, Follower, Service};

/// How often a run that another request or process advances is looked at.
const POLL: Duration = Duration::from_millis(50);

/// What a run can be of, by name or alias.
#[derive(Clone, Debug)]
pub enum Runnable {
    /// A workflow.
    Workflow(String),
    /// One turn of an agent.
    Agent(String),
}

/// A run that is stored and under way. Dropping this leaves it running.
pub struct RunHandle {
    service: Service,
    accepted: Accepted,
    ending: Ending,
    is_under_way: bool,
}

enum Ending {
    Reached(Box<Outcome>),
    /// The receiver shows that someone still waits.
    Awaited(JoinHandle<Result<Outcome>>, watch::Receiver<Option<Accepted>>),
    /// Another server has it, or will have when its timer ends.
    Elsewhere,
}

#[derive(Clone)]
struct Accepted {
    run_id: String,
    /// The events that concern the caller come after this id.
    after: u64,
}

/// One request's work, which advances at most one run.
pub(super) struct Launch {
    service: Service,
    accepted: watch::Sender<Option<Accepted>>,
    writer: Mutex<Option<Writer>>,
    event_shift: Arc<AtomicU64>,
}

impl Service {
    /// Starts a run. If its id is that of a run with the same input, this joins that one.
    pub async fn start(&self, runnable: Runnable, input: Input) -> Result<RunHandle> {
        self.launch(|launch| async move {
            let (kind, name) = match &runnable {
                Runnable::Workflow(name) => (Kind::Workflow, name),
                Runnable::Agent(name) => (Kind::Agent, name),
            };
            let held = launch.service.project().internals().environment.hold_for(|| input_bytes(&input))?;
            let program = match (launch.service.program(kind, name).await, &input.id) {
                (Err(missing @ Error::Refused(Refusal::Missing, _)), Some(run_id)) => {
                    Box::pin(launch.service.pinned_program(run_id, &runnable)).await?.ok_or(missing)?
                }
                (program, _) => program?,
            };
            launch.begin(launch.project().internals().workflow(program), input, held).await
        })
        .await
    }

    /// For a request that is repeated on a server which lacks the files of its run.
    async fn pinned_program(&self, run_id: &str, runnable: &Runnable) -> Result<Option<Arc<Program>>> {
        let project = self.project();
        let name = match runnable {
            Runnable::Workflow(name) => name.clone(),
            Runnable::Agent(name) => chat_name(name),
        };
        if !project.store().is_shared()
            || project
                .internals()
                .workspace
                .store
                .summary(run_id)
                .await?
                .is_none_or(|run| run.workflow != name)
        {
            return Ok(None);
        }
        let pin = project.internals().pin_of(&project.internals().history(run_id).await?).await?;
        Ok(Some(Linker::relink(project.internals().workspace, pin).await?.into()))
    }

    /// [`Project::resume`], in the background. An answer that the run cannot take is a conflict.
    pub async fn resume(&self, run_id: &str, resume: Resume) -> Result<RunHandle> {
        let token = answer_token(&resume);
        self.resume_as(run_id, resume, token).await
    }

    /// The journal keeps `token` with the answer.
    pub(super) async fn resume_as(&self, run_id: &str, resume: Resume, token: String) -> Result<RunHandle> {
        let run_id = run_id.to_owned();
        let launched = self.launch(|launch| async move {
            // A request with a key may be a repeat, whose answer was taken long ago.
            let (project, may_repeat) = (launch.project(), resume.key.is_some());
            let began = (!may_repeat).then(now_us);
            let accept = |shift: u64| launch.accept(&run_id, began.map_or(0, |began| began + shift));
            let (has_answer, is_awaited) = (resume.answer.is_some(), || !launch.accepted.is_closed());
            // A run that is being advanced takes the answer itself, and sends this launch no event.
            let until_heard = async {
                while has_answer && launch.accepted.borrow().is_none() {
                    tokio::time::sleep(POLL).await;
                    // A run that has stopped is being read by this launch, and is not to be read twice.
                    if project
                        .journals()
                        .summary(&run_id)
                        .await
                        .is_ok_and(|run| run.status == Status::Running)
                        && let Ok(history) = project.internals().history(&run_id).await
                        && history.pauses.closed_by(&token).is_some()
                    {
                        accept(history.event_clock.shift);
                    }
                }
                std::future::pending().await
            };
            let outcome = tokio::select! {
                biased;
                outcome = project.internals().resume(&run_id, resume, token.clone(), &is_awaited) => outcome?,
                never = until_heard => never,
            };
            // The run may have taken the answer and stopped between two looks.
            if has_answer && !may_repeat {
                accept(launch.event_shift.load(Ordering::Relaxed));
            }
            Ok(outcome)
        });
        launched.await.map_err(Error::into_conflict)
    }

    /// [`Project::fork`], in the background.
    pub async fn fork(&self, run_id: &str, step: u64, latest: bool) -> Result<RunHandle> {
        let run_id = run_id.to_owned();
        self.launch(|launch| async move { launch.project().fork(&run_id, step, latest).await }).await
    }

    /// [`Project::cancel`], which goes through even if the caller does not wait.
    pub async fn cancel(&self, run_id: &str) -> Result<Outcome> {
        let run_id = run_id.to_owned();
        let (cancelling, _) = self.spawn(|launch| async move {
            let outcome = launch.service.project().cancel(&run_id).await?;
            launch.service.notify(|| Change::Run { run_id, status: outcome.status });
            Ok(outcome)
        });
        joined(cancelling).await.map_err(Error::into_conflict)
    }

    /// Does `work` to its end, whoever waits.
    pub(super) async fn detached<T, Work>(&self, work: impl FnOnce(Arc<Launch>) -> Work) -> Result<T>
    where
        T: Send + 'static,
        Work: Future<Output = Result<T>> + Send + 'static,
    {
        joined(self.spawn(work).0).await
    }

    /// Returns once `work` has a run under way, or has ended.
    pub(super) async fn launch<Work>(&self, work: impl FnOnce(Arc<Launch>) -> Work) -> Result<RunHandle>
    where
        Work: Future<Output = Result<Outcome>> + Send + 'static,
    {
        self.check_takes_runs()?;
        let (mut task, mut waiting) = self.spawn(|launch| {
            let work = work(launch.clone());
            async move {
                let outcome = work.await;
                if outcome.as_ref().is_ok_and(|outcome| outcome.status == Status::Running) {
                    launch.stop(Status::Running);
                }
                outcome
            }
        });
        let accepted = async { waiting.wait_for(Option::is_some).await.ok()?.clone() };
        let (is_under_way, accepted, ending) = tokio::select! {
            biased;
            Some(accepted) = accepted => (true, accepted, Ending::Awaited(task, waiting)),
            outcome = joined(&mut task) => match (waiting.borrow().clone(), outcome) {
                (Some(accepted), outcome) if goes_on_elsewhere(&outcome) => (true, accepted, Ending::Elsewhere),
                (accepted, outcome) => {
                    let outcome = outcome?;
                    let reported = Accepted { run_id: outcome.run_id.clone(), after: 0 };
                    (accepted.is_some(), accepted.unwrap_or(reported), Ending::Reached(outcome.into()))
                }
            },
        };
        Ok(RunHandle { service: self.clone(), accepted, ending, is_under_way })
    }

    fn spawn<T, Work>(
        &self,
        work: impl FnOnce(Arc<Launch>) -> Work,
    ) -> (JoinHandle<Result<T>>, watch::Receiver<Option<Accepted>>)
    where
        T: Send + 'static,
        Work: Future<Output = Result<T>> + Send + 'static,
    {
        let (accepted, waiting) = watch::channel(None);
        let launch = Arc::new(Launch {
            service: self.clone(),
            accepted,
            writer: Mutex::default(),
            event_shift: Arc::default(),
        });
        let (work, counted) = (Box::pin(work(launch.clone())), Counted::new(launch));
        let task = tokio::spawn(TraceParent::scope(TraceParent::current(), async move {
            let (result, Counted(launch)) = (work.await, &counted);
            result.map_err(|error| launch.fail(error))
        }));
        (task, waiting)
    }
}

async fn joined<T>(task: impl Future<Output = Result<Result<T>, tokio::task::JoinError>>) -> Result<T> {
    task.await.unwrap_or_else(|_| Err(Error::System(message!("the work stopped unexpectedly"; "try again"))))
}

fn goes_on_elsewhere(ending: &Result<Outcome>) -> bool {
    matches!(ending, Ok(Outcome { status: Status::Running, .. }) | Err(Error::Store(StoreError::Fenced(_))))
}

/// Keeps the service from stopping, and tidies up however the task ends.
struct Counted(Arc<Launch>);

impl Counted {
    fn new(launch: Arc<Launch>) -> Self {
        launch.service.0.common.tasks.send_modify(|count| *count += 1);
        Self(launch)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.stop(Status::Interrupted);
        self.0.service.0.common.tasks.send_modify(|count| *count -= 1);
    }
}

impl Launch {
    /// The project, with its events going to the run's feed.
    pub fn project(self: &Arc<Self>) -> Project {
        let launch = self.clone();
        let project = self.service.project().with_listener(move |event| launch.hear(event));
        let uses_timers = self.service.takes_due_runs() && project.internals().workspace.store.has_timers();
        project.internals().for_launch(uses_timers, self.event_shift.clone())
    }

    pub fn service(&self) -> &Service {
        &self.service
    }

    pub fn hear(&self, event: &Event) {
        let (service, common) = (&self.service, &self.service.0.common);
        let running = || Change::Run { run_id: event.run_id.to_string(), status: Status::Running };
        let outcome = event.kind.outcome();
        let mut writer = lock(&self.writer);
        // An outcome that comes first only reports a run that had stopped before.
        if writer.is_none() && outcome.is_none() && !event.run_id.is_empty() {
            let is_new = matches!(event.kind, EventKind::TraceStarted { resumed: false, .. });
            let shift = self.event_shift.load(Ordering::Relaxed);
            let opened = writer.insert(common.feeds.open(service.key_of(&event.run_id), is_new, shift));
            lock(&common.activity).running += 1;
            self.accept(&event.run_id, opened.after);
            service.notify(running);
        }
        writer.iter().for_each(|writer| writer.push(event));
        drop(writer);
        match &event.kind {
            EventKind::StepCompleted { usage: Some(usage), .. } => {
                let mut activity = lock(&common.activity);
                activity.prompt_tokens = activity.prompt_tokens.saturating_add(usage.prompt_tokens);
                activity.completion_tokens =
                    activity.completion_tokens.saturating_add(usage.completion_tokens);
            }
            EventKind::HumanInputRequired(_)
            | EventKind::ToolApprovalRequired(_)
            | EventKind::OutcomeUnknown(_) => service.notify(running),
            _ => outcome.and_then(Payload::get).into_iter().for_each(|outcome| self.stop(outcome.status)),
        }
    }

    fn accept(&self, run_id: &str, after: u64) {
        self.accepted.send_modify(|accepted| {
            accepted.get_or_insert_with(|| Accepted { run_id: run_id.to_owned(), after });
        });
    }

    fn stop(&self, status: Status) {
        let Some(writer) = lock(&self.writer).take() else { return };
        let common = &self.service.0.common;
        let mut activity = lock(&common.activity);
        activity.running -= 1;
        *activity.stops.entry(status).or_default() += 1;
        drop(activity);
        self.service.notify(|| Change::Run { run_id: writer.key.1.clone(), status });
        common.feeds.close(writer, matches!(status, Status::Completed | Status::Cancelled));
    }

    /// A run that a shared store has stopped is as good as fenced: some server goes on with it, from
    /// the journal, which may lack what this one told of it last.
    fn fail(&self, error: Error) -> Error {
        let (service, common) = (&self.service, &self.service.0.common);
        let Some(run_id) = lock(&self.writer).as_ref().map(|writer| writer.key.1.clone()) else {
            return error;
        };
        let is_fenced = matches!(error, Error::Store(StoreError::Fenced(_)));
        if is_fenced {
            tracing::info!(run_id, "another process has taken the run over");
        } else {
            tracing::error!(run_id, "run {run_id} stopped: {error}");
        }
        if !(service.takes_due_runs() && (is_fenced || service.is_outage(&error))) {
            return error;
        }
        lock(&self.writer).take().into_iter().for_each(|writer| common.feeds.disown(writer));
        let mut activity = lock(&common.activity);
        (activity.running, activity.fenced) = (activity.running - 1, activity.fenced + 1);
        StoreError::Fenced(run_id).into()
    }

    async fn begin(&self, workflow: Workflow, input: Input, held: MemoryReservation) -> Result<Outcome> {
        let (attachments, may_repeat) = (input.attachments.clone(), input.id.is_some());
        let start = held.compute(|| start_of(&workflow, input))?;
        if !may_repeat {
            // The run counts what it is given.
            drop(held);
            return begin(&workflow, start, attachments).await;
        }
        loop {
            if let Some(running) = self.join_shared(&start).await? {
                return Ok(running);
            }
            let busy = match begin(&workflow, start.clone(), attachments.clone()).await {
                Err(busy @ Error::Store(StoreError::Busy { .. })) => busy,
                ended => return ended,
            };
            // Whoever has the claim may not have stored the run yet.
            let is_joined = self.accepted.borrow().is_some();
            if !is_joined && let Ok(history) = self.service.project().internals().history(&start.run_id).await
            {
                check_same(&start, &history)?;
                self.accept(&start.run_id, 0);
            }
            tokio::select! {
                () = self.until_maybe_free(&start.run_id) => {}
                () = self.accepted.closed() => return Err(busy),
                () = self.service.until_interrupted() => return self.service.project().outcome(&start.run_id).await,
            }
        }
    }

    /// A shared store's run needs no help from a request that repeats it, even while it has no server.
    async fn join_shared(&self, start: &Start) -> Result<Option<Outcome>> {
        let (project, run_id) = (self.service.project(), &start.run_id);
        if !self.service.takes_due_runs()
            || project
                .internals()
                .workspace
                .store
                .summary(run_id)
                .await?
                .is_none_or(|run| run.status != Status::Running)
        {
            return Ok(None);
        }
        let history = project.internals().history(run_id).await?;
        check_same(start, &history)?;
        self.accept(run_id, 0);
        Ok(Some(Outcome { status: Status::Running, ..history.outcome(run_id) }))
    }

    async fn until_maybe_free(&self, run_id: &str) {
        let feed = self.service.0.common.feeds.watch(&self.service.key_of(run_id));
        match feed.filter(|feed| feed.borrow().is_live && self.accepted.borrow().is_some()) {
            Some(mut feed) => drop(feed.wait_for(|feed| !feed.is_live).await),
            None => tokio::time::sleep(POLL).await,
        }
    }
}

impl RunHandle {
    /// The run's id.
    pub fn run_id(&self) -> &str {
        &self.accepted.run_id
    }

    /// False if the run had stopped before, and there was nothing to do but report it.
    pub fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    /// Its events from this launch on, or those after the id `after` if that is later. For a run
    /// that was joined or only reported, they begin at its start.
    pub fn events(&self, after: u64) -> Follower {
        Follower::new(&self.service, self.run_id(), self.accepted.after.max(after))
    }

    /// Waits until it ends, pauses or is stopped.
    pub async fn outcome(self) -> Result<Outcome> {
        match self.ending {
            Ending::Reached(outcome) => return Ok(*outcome),
            Ending::Awaited(task, _waiting) => match joined(task).await {
                ending if goes_on_elsewhere(&ending) => {}
                ending => return ending,
            },
            Ending::Elsewhere => {}
        }
        self.service.until_stopped_elsewhere(&self.accepted.run_id).await
    }
}
