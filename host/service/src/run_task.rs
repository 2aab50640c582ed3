//! Advances each run in a task of its own, so that a caller who disconnects does not stop the run.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tenon_access::TraceParent;
use tenon_base::{Error, MemoryReservation, Refusal, Result, StoreError, lock, message};
use tenon_journal::{Event, EventKind, Outcome, Payload, Start, now_us};
use tenon_link::{Kind, Linker, Program};
use tenon_project::internals::{
    answer_token, begin, chat_name, check_same, input_bytes, program_of, start_of,
};
use tenon_project::{Input, Project, Resume, Scope, Workflow};
use tenon_store::Status;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::feed::FeedWriter;
use super::{Change, Follower, Service};

/// How often to poll a run that another request or process advances.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A workflow or an agent to run, by name or alias.
#[derive(Clone, Debug)]
pub enum Runnable {
    /// A workflow.
    Workflow(String),
    /// One turn of an agent.
    Agent(String),
}

/// A handle to a run that is stored and under way. Dropping the handle leaves the run going.
pub struct RunHandle {
    service: Service,
    accepted: Accepted,
    completion: RunEnding,
    is_under_way: bool,
}

enum RunEnding {
    Reached(Box<Outcome>),
    /// The run's task is still going. The receiver tells the task that a caller still waits.
    Awaited(JoinHandle<Result<Outcome>>, watch::Receiver<Option<Accepted>>),
    /// Another server has the run, or will have it when the run's timer ends.
    Remote,
}

#[derive(Clone)]
struct Accepted {
    run_id: String,
    /// The events that concern the caller come after this id.
    after: u64,
    /// Whether this request began the run.
    is_new: bool,
}

/// One request's work, which advances at most one run.
pub(super) struct RunTask {
    service: Service,
    accepted: watch::Sender<Option<Accepted>>,
    writer: Mutex<Option<FeedWriter>>,
    event_shift: Arc<AtomicU64>,
}

impl Service {
    /// Starts a run. If a run with the same id and input exists, this joins that run.
    pub async fn start(&self, runnable: Runnable, input: Input) -> Result<RunHandle> {
        let may_repeat = input.id.is_some();
        self.start_with(runnable, input, None, may_repeat).await
    }

    /// `trigger` is what a triggered run has under that key of its state. `may_repeat` is false for a new id.
    pub(super) async fn start_with(
        &self,
        runnable: Runnable,
        input: Input,
        trigger: Option<Value>,
        may_repeat: bool,
    ) -> Result<RunHandle> {
        self.launch(|run_task| async move {
            let (kind, name) = match &runnable {
                Runnable::Workflow(name) => (Kind::Workflow, name),
                Runnable::Agent(name) => (Kind::Agent, name),
            };
            let held = run_task.service.internals().environment.hold_for(|| input_bytes(&input))?;
            let program = match (run_task.service.program(kind, name).await, &input.id) {
                (Err(missing @ Error::Refused(Refusal::Missing, _)), Some(run_id)) => {
                    Box::pin(run_task.service.pinned_program(run_id, &runnable)).await?.ok_or(missing)?
                }
                (program, _) => program?,
            };
            run_task
                .begin(run_task.project().internals().workflow(program), input, trigger, may_repeat, held)
                .await
        })
        .await
    }

    /// The program that a run was pinned to, for a request that is repeated on a server without the run's
    /// files.
    async fn pinned_program(&self, run_id: &str, runnable: &Runnable) -> Result<Option<Arc<Program>>> {
        let project = self.project();
        let name = match runnable {
            Runnable::Workflow(name) => name.clone(),
            Runnable::Agent(name) => chat_name(name),
        };
        if !project.store().is_shared()
            || self.store().summary(run_id).await?.is_none_or(|run| run.workflow != name)
        {
            return Ok(None);
        }
        let pin = project.internals().pin_of(&project.internals().history(run_id).await?).await?;
        Ok(Some(Program { name, ..Linker::relink(project.internals().workspace, pin).await? }.into()))
    }

    /// [`Project::resume`], in the background. An answer that the run cannot take is a conflict.
    pub async fn resume(&self, run_id: &str, resume: Resume) -> Result<RunHandle> {
        self.resume_with_scopes(run_id, resume, &Scope::ALL.into()).await
    }

    /// Like [`Service::resume`], but refuses an answer to a question that needs a scope which the caller lacks.
    pub async fn resume_with_scopes(
        &self,
        run_id: &str,
        resume: Resume,
        scopes: &BTreeSet<Scope>,
    ) -> Result<RunHandle> {
        let token = answer_token(&resume);
        self.resume_as(run_id, resume, token, scopes).await
    }

    /// The journal keeps `token` with the answer.
    pub(super) async fn resume_as(
        &self,
        run_id: &str,
        resume: Resume,
        token: String,
        scopes: &BTreeSet<Scope>,
    ) -> Result<RunHandle> {
        let is_approver = scopes.contains(&Scope::Approve);
        let run_id = run_id.to_owned();
        let handle = self.launch(|run_task| async move {
            // A request with a key may be a repeat, whose answer was taken long ago.
            let (project, may_repeat) = (run_task.project(), resume.key.is_some());
            let began = (!may_repeat).then(now_us);
            let accept = |shift: u64| run_task.accept(&run_id, began.map_or(0, |began| began + shift));
            let (has_answer, is_awaited) = (resume.answer.is_some(), || !run_task.accepted.is_closed());
            // A run that is being advanced takes the answer itself, and sends this task no event.
            let until_answer_is_taken = async {
                while has_answer && run_task.accepted.borrow().is_none() {
                    tokio::time::sleep(POLL_INTERVAL).await;
                    // This task is already reading the journal of a stopped run, so only a running run's
                    // journal is read here.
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
                outcome = project.internals().resume(&run_id, resume, token.clone(), is_approver, &is_awaited) => outcome?,
                never = until_answer_is_taken => never,
            };
            // The run may have taken the answer and stopped between two polls.
            if has_answer && !may_repeat {
                accept(run_task.event_shift.load(Ordering::Relaxed));
            }
            Ok(outcome)
        });
        handle.await.map_err(Error::into_conflict)
    }

    /// [`Project::fork`], in the background.
    pub async fn fork(&self, run_id: &str, step: u64, latest: bool) -> Result<RunHandle> {
        let run_id = run_id.to_owned();
        self.launch(|run_task| async move { run_task.project().fork(&run_id, step, latest).await }).await
    }

    /// [`Project::cancel`], which goes through even if the caller does not wait.
    pub async fn cancel(&self, run_id: &str) -> Result<Outcome> {
        let run_id = run_id.to_owned();
        let (cancelling, _) = self.spawn(|run_task| async move {
            let outcome = run_task.service.project().cancel(&run_id).await?;
            run_task.service.notify(|| Change::Run { run_id, status: outcome.status });
            Ok(outcome)
        });
        joined(cancelling).await.map_err(Error::into_conflict)
    }

    /// Runs `work` to its end, even if the caller stops waiting.
    pub(super) async fn detached<T, Work>(&self, work: impl FnOnce(Arc<RunTask>) -> Work) -> Result<T>
    where
        T: Send + 'static,
        Work: Future<Output = Result<T>> + Send + 'static,
    {
        joined(self.spawn(work).0).await
    }

    /// Returns once `work` has a run under way, or has ended.
    pub(super) async fn launch<Work>(&self, work: impl FnOnce(Arc<RunTask>) -> Work) -> Result<RunHandle>
    where
        Work: Future<Output = Result<Outcome>> + Send + 'static,
    {
        self.check_takes_runs()?;
        let (mut task, mut waiting) = self.spawn(|run_task| {
            let work = work(run_task.clone());
            async move {
                let outcome = work.await;
                if outcome.as_ref().is_ok_and(|outcome| outcome.status == Status::Running) {
                    run_task.stop(Status::Running);
                }
                outcome
            }
        });
        let accepted = async { waiting.wait_for(Option::is_some).await.ok()?.clone() };
        let (is_under_way, accepted, completion) = tokio::select! {
            biased;
            Some(accepted) = accepted => (true, accepted, RunEnding::Awaited(task, waiting)),
            outcome = joined(&mut task) => match (waiting.borrow().clone(), outcome) {
                (Some(accepted), outcome) if continues_remotely(&outcome) => (true, accepted, RunEnding::Remote),
                (accepted, outcome) => {
                    let outcome = outcome?;
                    let reported = Accepted { run_id: outcome.run_id.clone(), after: 0, is_new: false };
                    (accepted.is_some(), accepted.unwrap_or(reported), RunEnding::Reached(outcome.into()))
                }
            },
        };
        Ok(RunHandle { service: self.clone(), accepted, completion, is_under_way })
    }

    fn spawn<T, Work>(
        &self,
        work: impl FnOnce(Arc<RunTask>) -> Work,
    ) -> (JoinHandle<Result<T>>, watch::Receiver<Option<Accepted>>)
    where
        T: Send + 'static,
        Work: Future<Output = Result<T>> + Send + 'static,
    {
        let (accepted, waiting) = watch::channel(None);
        let run_task = Arc::new(RunTask {
            service: self.clone(),
            accepted,
            writer: Mutex::default(),
            event_shift: Arc::default(),
        });
        let (work, guard) = (Box::pin(work(run_task.clone())), TaskGuard::new(run_task));
        let task = tokio::spawn(TraceParent::scope(TraceParent::current(), async move {
            let (result, TaskGuard(run_task)) = (work.await, &guard);
            result.map_err(|error| run_task.fail(error))
        }));
        (task, waiting)
    }
}

async fn joined<T>(task: impl Future<Output = Result<Result<T>, tokio::task::JoinError>>) -> Result<T> {
    task.await.unwrap_or_else(|_| Err(Error::System(message!("the work stopped unexpectedly"; "try again"))))
}

fn continues_remotely(completion: &Result<Outcome>) -> bool {
    matches!(
        completion,
        Ok(Outcome { status: Status::Running, .. }) | Err(Error::Store(StoreError::Fenced(_)))
    )
}

/// A guard that keeps the service from stopping, and cleans up however the task ends.
struct TaskGuard(Arc<RunTask>);

impl TaskGuard {
    fn new(run_task: Arc<RunTask>) -> Self {
        run_task.service.0.process.tasks.send_modify(|count| *count += 1);
        Self(run_task)
    }
}

impl Drop for TaskGuard {
    fn drop(&mut self) {
        self.0.stop(Status::Interrupted);
        self.0.service.0.process.tasks.send_modify(|count| *count -= 1);
    }
}

impl RunTask {
    /// The project, with its events going to the run's feed.
    pub fn project(self: &Arc<Self>) -> Project {
        let run_task = self.clone();
        let project = self.service.project().with_listener(move |event| run_task.on_event(event));
        let uses_timers = self.service.0.process.wakes_runs.load(Ordering::Relaxed);
        project.internals().for_launch(uses_timers, self.event_shift.clone()).acting_as(self.service.actor())
    }

    /// The project, with its events going to the run's feed and then to `listener`.
    pub fn heard_by(self: Arc<Self>, listener: impl Fn(&Event) + Send + Sync + 'static) -> Project {
        self.service.project().clone().acting_as(self.service.actor()).with_listener(move |event| {
            self.on_event(event);
            listener(event);
        })
    }

    fn on_event(&self, event: &Event) {
        let (service, process) = (&self.service, &self.service.0.process);
        let running = || Change::Run { run_id: event.run_id.to_string(), status: Status::Running };
        let outcome = event.kind.outcome();
        let mut writer = lock(&self.writer);
        // If the first event is an outcome, it only reports a run that had already stopped.
        if writer.is_none() && outcome.is_none() && !event.run_id.is_empty() {
            let is_new = matches!(event.kind, EventKind::TraceStarted { resumed: false, .. });
            let shift = self.event_shift.load(Ordering::Relaxed);
            let opened = writer.insert(process.feeds.open(service.key_of(&event.run_id), is_new, shift));
            lock(&process.activity).running += 1;
            self.accept_as(&event.run_id, opened.after, is_new);
            service.notify(running);
        }
        writer.iter().for_each(|writer| writer.push(event));
        drop(writer);
        match &event.kind {
            EventKind::StepCompleted { usage: Some(usage), .. } => {
                let mut activity = lock(&process.activity);
                activity.prompt_tokens = activity.prompt_tokens.saturating_add(usage.prompt_tokens);
                activity.completion_tokens =
                    activity.completion_tokens.saturating_add(usage.completion_tokens);
            }
            kind if kind.pause().is_some() => service.notify(running),
            _ => outcome.and_then(Payload::get).into_iter().for_each(|outcome| self.stop(outcome.status)),
        }
    }

    fn accept(&self, run_id: &str, after: u64) {
        self.accept_as(run_id, after, false);
    }

    fn accept_as(&self, run_id: &str, after: u64, is_new: bool) {
        self.accepted.send_modify(|accepted| {
            accepted.get_or_insert_with(|| Accepted { run_id: run_id.to_owned(), after, is_new });
        });
    }

    fn stop(&self, status: Status) {
        let Some(writer) = lock(&self.writer).take() else { return };
        let process = &self.service.0.process;
        let mut activity = lock(&process.activity);
        activity.running -= 1;
        *activity.stops.entry(status).or_default() += 1;
        drop(activity);
        self.service.notify(|| Change::Run { run_id: writer.key.1.clone(), status });
        process.feeds.close(writer, matches!(status, Status::Completed | Status::Cancelled));
    }

    /// Handles the task's error. A run that an outage of a shared store stopped is treated as fenced: some
    /// server continues it from the journal, which may lack the last events that this server sent.
    fn fail(&self, error: Error) -> Error {
        let (service, process) = (&self.service, &self.service.0.process);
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
        lock(&self.writer).take().into_iter().for_each(|writer| process.feeds.disown(writer));
        let mut activity = lock(&process.activity);
        (activity.running, activity.fenced) = (activity.running - 1, activity.fenced + 1);
        StoreError::Fenced(run_id).into()
    }

    async fn begin(
        &self,
        workflow: Workflow,
        input: Input,
        trigger: Option<Value>,
        may_repeat: bool,
        held: MemoryReservation,
    ) -> Result<Outcome> {
        let attachments = input.attachments.clone();
        // A submitted schema can make even a small input costly to validate.
        let program = program_of(&workflow);
        let is_costly = program.memory.bytes() > 0 && program.main.graph.input_schema.compiled_bytes() > 0;
        let check = || held.compute(|| start_of(&workflow, input, trigger));
        let start = match is_costly {
            true => self.service.project().submissions().in_turn(async { check() }).await?,
            false => check()?,
        };
        if !may_repeat {
            // The run makes its own reservation for its input.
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
            // The holder of the claim may not have stored the run yet.
            let is_joined = self.accepted.borrow().is_some();
            if !is_joined && let Ok(history) = self.service.internals().history(&start.run_id).await {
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

    /// Joins a running run of a shared store. Some server continues such a run, so a repeated request need
    /// not.
    async fn join_shared(&self, start: &Start) -> Result<Option<Outcome>> {
        let (project, run_id) = (self.service.project(), &start.run_id);
        if !self.service.takes_due_runs()
            || self.service.store().summary(run_id).await?.is_none_or(|run| run.status != Status::Running)
        {
            return Ok(None);
        }
        let history = project.internals().history(run_id).await?;
        check_same(start, &history)?;
        self.accept(run_id, 0);
        Ok(Some(Outcome { status: Status::Running, ..history.outcome(run_id) }))
    }

    async fn until_maybe_free(&self, run_id: &str) {
        let feed = self.service.0.process.feeds.watch(&self.service.key_of(run_id));
        match feed.filter(|feed| feed.borrow().is_live && self.accepted.borrow().is_some()) {
            Some(mut feed) => drop(feed.wait_for(|feed| !feed.is_live).await),
            None => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }
}

impl RunHandle {
    /// The run's id.
    pub fn run_id(&self) -> &str {
        &self.accepted.run_id
    }

    /// Whether this request began the run, and did not join, continue or report it.
    pub fn is_new(&self) -> bool {
        self.accepted.is_new
    }

    /// Whether the run is under way. It is not if it had already stopped, and is only being reported.
    pub fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    /// The run's events from this request on, or after the id `after` if that is later. The events of a run
    /// that was joined or only reported begin at its start.
    pub fn events(&self, after: u64) -> Follower {
        Follower::new(&self.service, self.run_id(), self.accepted.after.max(after))
    }

    /// Waits until the run ends, pauses or is stopped.
    pub async fn outcome(self) -> Result<Outcome> {
        match self.completion {
            RunEnding::Reached(outcome) => return Ok(*outcome),
            RunEnding::Awaited(task, _waiting) => match joined(task).await {
                completion if continues_remotely(&completion) => {}
                completion => return completion,
            },
            RunEnding::Remote => {}
        }
        self.service.until_remote_run_stops(&self.accepted.run_id).await
    }
}
