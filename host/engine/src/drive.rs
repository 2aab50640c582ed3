//! Advancing a claimed run until it ends, pauses or is stopped.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tenon_access::Halt;
use tenon_base::{Error, Remedy, Result, StoreError, lock, message, throttled};
use tenon_journal::{
    End, Entry, EventKind, Failure, History, Journal, OpenPauses, Outcome, SentEvent, SubmittedAnswer, Trace,
    now_us,
};
use tenon_link::Program;
use tenon_store::{Durability, Status};
use tenon_telemetry::Exporter;

use super::frame::Frame;
use crate::mode::Mode;
use crate::{CrashLoopGuard, Run, Runner, Stop, WaitingGuest, stop_notice};

/// How often a run commits its gathered entries and polls for signals from other processes.
const HEARTBEAT: Duration = Duration::from_millis(50);

/// After `EAGER_BEATS`, an idle run polls only once in `BEATS_PER_POLL`, so that thousands can wait cheaply.
const EAGER_BEATS: u64 = 20;
const BEATS_PER_POLL: u64 = 5;

/// A message from another process to the process that advances a run.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    Cancel,
    Answer {
        pause: String,
        given: SubmittedAnswer,
    },
    Event {
        pauses: Vec<String>,
        event: SentEvent,
    },
    /// The digest of a blob that holds a signal which was too long to send.
    Stored(String),
}

/// Why a run is advanced.
pub enum StartReason {
    Started,
    /// The run is new, and continues the guest of a direct call.
    Called(WaitingGuest),
    Resumed,
    /// A server has resumed the run by itself, after the run was interrupted.
    Recovered(CrashLoopGuard),
}

pub async fn drive(
    runner: &Runner,
    program: Arc<Program>,
    history: History,
    journal: Journal,
    reason: StartReason,
) -> Result<Outcome> {
    let id = journal.run_id().to_owned();
    let resumed = matches!(reason, StartReason::Resumed | StartReason::Recovered(_));
    if runner.is_served || runner.environment.store.has_transient_outages() {
        journal.wait_through_outages(runner.environment.interrupted.subscribe());
    }
    let run = Run::new(runner, &id, program, history, Mode::Live(journal.into()));
    match reason {
        StartReason::Called(guest) => *lock(&run.waiting_guest) = Some(guest),
        StartReason::Recovered(crash_guard) => *lock(&run.crash_guard) = Some(crash_guard),
        StartReason::Started | StartReason::Resumed => {}
    }
    let journal = run.mode.journal().expect("the run is live");
    run.emit("", || EventKind::TraceStarted { workflow: run.start.workflow.as_str().into(), resumed });

    tracing::info!(
        run_id = id,
        tenant = runner.environment.tenant_name(),
        workflow = run.start.workflow,
        resumed,
        "run started"
    );

    let (mut main, mut clock_task) = (Frame::main(&run), tokio::task::JoinSet::new());
    run.mocks().map(|_| clock_task.spawn(run.clone().skip_idle_time()));
    let (status, error, _no_more_effects) = tokio::select! {
        biased;
        (status, error) = run.advance(&mut main) => (status, error, None),
        (status, guard) = async { (run.until_stopped(journal).await, run.in_flight.write().await) } => (status, None, Some(guard)),
    };
    drop(clock_task);
    let alarm_ms = run.set_alarm(status).await.map_err(|error| run.stop_for(error));
    if let Some(error) = journal.failure() {
        return Err(stopped_by_store(&id, error));
    }
    // An interrupted run is left as a crash would leave it.
    let end = (!status.is_unfinished()).then(|| {
        journal.describe(&run.start.workflow, run.start.time, status, Vec::new());
        Entry::End(End { status, error: error.clone(), time: now_us() })
    });
    let wakes_ms = run.wakes_ms.get().copied().filter(|_| status == Status::Running);
    // A trial with canned replies must cause no real work.
    if run.start.canned_http.is_none() && (end.is_some() || wakes_ms.is_some()) {
        // A question beside a long `delay` needs its answer as much as that of a paused run.
        let status = if wakes_ms.is_some() { Status::Paused } else { status };
        let (config, questions) = (runner.environment.config.recent(), lock(&run.pauses).new_questions());
        let end = End { status, error: error.clone(), time: now_us() };
        stop_notice::post(journal, &config, &run.start.workflow, &end, questions);
    }
    let end = end.or(wakes_ms.map(|wakes_ms| {
        journal.describe_asleep(&run.start.workflow, run.start.time);
        Entry::Asleep { wakes_ms }
    }));
    // An orderly stop must not count as a crash that the run caused.
    let end = end.or_else(|| lock(&run.crash_guard).is_some().then_some(Entry::Cleared));
    journal.close_until(end.as_ref(), wakes_ms).await.map_err(|error| stopped_by_store(&id, &error))?;
    alarm_ms.into_iter().flatten().for_each(|time_ms| runner.environment.expect_alarm(time_ms));

    let outcome = Outcome {
        pauses: lock(&run.pauses).list(),
        error,
        warnings: lock(&run.warnings).iter().cloned().collect(),
        usage: (*lock(&run.usage)).into(),
        thread_id: run.start.thread.clone(),
        ..Outcome::empty(id, status)
    };
    let outcome = run.memory.compute(|| {
        let outcome = match runner.omits_state {
            true => main.progress.complete_without_state(outcome, &lock(&run.files)),
            false => main.progress.complete(outcome, &lock(&run.files)),
        };
        if status == Status::Running { outcome } else { runner.announce(outcome) }
    });
    tracing::info!(
        run_id = outcome.run_id,
        tenant = runner.environment.tenant_name(),
        %status,
        error_kind = outcome.error.as_ref().map(|failure| failure.kind.to_string()),
        node_id = outcome.error.as_ref().and_then(|failure| failure.node_id.as_deref()),
        "run stopped"
    );
    // An unfinished run exports these spans later, when it pauses or ends.
    if let Some(exporter) = Exporter::get().filter(|_| !status.is_unfinished() && run.mocks().is_none()) {
        exporter.export(
            &run.start,
            trace_so_far(runner.environment.clone(), outcome.run_id.clone(), status, journal.length()),
        );
    }
    Ok(outcome)
}

/// Reads the trace from the journal's first `length` bytes, since a resume may have added more by now.
async fn trace_so_far(
    environment: Arc<super::Environment>,
    run_id: String,
    status: Status,
    length: usize,
) -> Result<Trace> {
    let read = environment.read_journal(&run_id, 2, |batches| {
        let mut bytes = 0;
        let within = batches.iter().take_while(|batch| {
            bytes += batch.len();
            bytes <= length
        });
        let batches = &batches[..within.count()];
        tenon_base::block_in_place(|| Trace::read(&run_id, status, batches))
    });
    Ok(read.await?.0)
}

/// The error for a run that its store has stopped. A fenced run needs no resume: another process has it.
fn stopped_by_store(run_id: &str, error: &StoreError) -> Error {
    Error::Store(match error {
        StoreError::Fenced(_) => error.clone(),
        _ => StoreError::Interrupted(
            message!("{error}. The run stopped part way"; Remedy::Resume(run_id.to_owned())),
        ),
    })
}

impl Run {
    async fn advance(&self, main: &mut Frame) -> (Status, Option<Failure>) {
        let mut answered = self.answered.subscribe();
        loop {
            if self.catch_up_pauses().await.map_err(|error| self.stop_for(error)).is_err() {
                return (Status::Interrupted, None);
            }
            answered.mark_unchanged();
            let ended = main.run_in_turns().await;
            if let Err(error) = self.list_waits().await {
                self.stop_for(error);
                return (Status::Interrupted, None);
            }
            match ended {
                Ok(()) => return (Status::Completed, None),
                Err(Stop::Failed(failure)) => return (Status::Failed, Some(failure)),
                Err(Stop::Suspended)
                    if self.answer_from_mocks() || answered.has_changed().unwrap_or(false) => {}
                Err(Stop::Suspended) => return (Status::Paused, None),
            }
        }
    }

    async fn until_stopped(self: &Arc<Self>, journal: &Journal) -> Status {
        let mut interrupted = self.environment.interrupted.subscribe();
        let mut beat = 0;
        loop {
            beat += 1;
            tokio::select! {
                _ = interrupted.wait_for(|is_interrupted| *is_interrupted) => return Status::Interrupted,
                () = tokio::time::sleep(HEARTBEAT) => {}
                () = self.activity.became_idle(), if self.uses_timers => {}
            }
            if self.catch_up_pauses().await.map_err(|error| self.stop_for(error)).is_err() {
                return Status::Interrupted;
            }
            if self.sleeps_until().is_some_and(|wakes_ms| self.wakes_ms.set(wakes_ms).is_ok()) {
                return Status::Running;
            }
            if self.has_proved_harmless() && Box::pin(self.clear_crash_count()).await.is_err() {
                return Status::Interrupted;
            }
            if beat > EAGER_BEATS && beat % BEATS_PER_POLL != 0 && !journal.has_uncommitted() {
                continue;
            }
            // This reload keeps the cached settings fresh. The next effect reports a file that is wrong.
            if let Err(error) = self.environment.reload_settings().await {
                throttled!(tracing::warn!(run_id = &*self.id, "cannot read the submissions again: {error}"));
            }
            let signals =
                async { self.commit_to(journal, Durability::Process).await.and(journal.signals().await) };
            let Ok(signals) = signals.await.map_err(|error| self.stop_for(error)) else {
                return Status::Interrupted;
            };
            for message in &signals {
                let signal = self.read_signal(journal, message).await.inspect_err(|cause| {
                    tracing::error!(run_id = &*self.id, "an answer or a cancellation is lost: {cause}");
                });
                let Ok(signal) = signal else { continue };
                match signal {
                    Signal::Cancel => {
                        journal.add([&Entry::Cancelling]);
                        return journal
                            .commit(Durability::Process)
                            .await
                            .map_or(Status::Interrupted, |()| Status::Cancelled);
                    }
                    Signal::Answer { pause, given } => self.record_answer(pause, &given),
                    Signal::Event { pauses, event } => {
                        pauses.iter().for_each(|it| _ = self.receive(it, &event))
                    }
                    Signal::Stored(_) => {}
                }
                // The sender is about to report the answer as accepted, so the answer must survive a crash.
                if self.commit(Durability::Disk).await.is_err() {
                    return Status::Interrupted;
                }
            }
        }
    }

    async fn read_signal(&self, journal: &Journal, message: &[u8]) -> Result<Signal, String> {
        // The parser's own message could quote the answer.
        let parse = |json: &[u8]| serde_json::from_slice(json).map_err(|_| "it cannot be read".to_owned());
        let signal = parse(message)?;
        let Signal::Stored(digest) = signal else { return Ok(signal) };
        let stored = self.environment.store.blob(&digest).await.map_err(|error| error.to_string())?;
        let stored = stored.ok_or("it is not in the store")?;
        journal.adopt(digest);
        parse(&stored)
    }

    /// Records an answer if its pause is still open. The sender reads from the journal whose answer counted.
    fn record_answer(&self, pause: String, given: &SubmittedAnswer) {
        let mut pauses = lock(&self.pauses);
        let Ok(entries) = pauses.answer(&pause, given) else { return };
        if self.listener.is_some()
            && let Some((frame, kind)) = pauses.event_of(&pause, &given.answer)
        {
            self.emit(frame, || kind);
        }
        self.close_pause(&mut pauses, pause, entries);
    }

    /// Records the entries that close a pause, and has its call run again.
    pub(super) fn close_pause(&self, pauses: &mut OpenPauses, pause: String, entries: Vec<Entry<'static>>) {
        entries.iter().for_each(|entry| pauses.apply(entry));
        self.record(&entries);
        lock(&self.live_answers).insert(pause, entries);
        self.answered.send_replace(());
    }

    /// Stops the run where it is, because the store has failed.
    pub(super) fn stop_for(&self, error: StoreError) -> Halt {
        self.mode.journal().inspect(|journal| journal.stop(error));
        Halt::Suspended
    }
}
