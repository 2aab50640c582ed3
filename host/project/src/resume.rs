//! Resuming a run, answering its pauses, and cancelling it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use serde_json::json;
use tenon_base::{Error, Result, StoreError, refused};
use tenon_engine::{Signal, StartReason, drive};
use tenon_journal::{
    Answer, Attachment, End, Entry, EventClock, History, Journal, Outcome, Purpose, Resumed, Start,
    SubmittedAnswer, Warning, now_us,
};
use tenon_link::{Linker, Pin, Program};
use tenon_sandbox::Permit;
use tenon_store::{Durability, Status};

use crate::profiles::check_same_profile;
use crate::project::Resumer;

/// How often a run that another process is advancing is polled at first.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(25);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(2);
const MAX_SIGNAL_BYTES: usize = 64 << 10;
/// How long the process that holds a run may take to record a signal.
const RECEIPT_TIMEOUT: Duration = Duration::from_secs(5);

/// Whether anyone still waits for the outcome.
pub(crate) type IsAwaited<'a> = &'a (dyn Fn() -> bool + Sync);

/// How to resume a run.
#[derive(Clone, Debug, Default)]
pub struct Resume {
    /// The answer to a pause.
    pub answer: Option<Answer>,
    /// Files that come with a person's text. They replace `attachments` in the state.
    pub attachments: Vec<Attachment>,
    /// The pause to answer. It is needed only if several are open.
    pub pause: Option<String>,
    /// Whether a failed run continues with the present definitions.
    pub latest: bool,
    /// Makes the answer safe to repeat: the same answer with the same key never answers a later pause.
    pub key: Option<String>,
}

impl Resume {
    /// Answers the only open pause.
    pub fn with(answer: Answer) -> Self {
        Self { answer: Some(answer), ..Self::default() }
    }
}

/// The token that the journal stores with an answer, by which a repeated answer is recognised.
pub fn answer_token(resume: &Resume) -> String {
    let given = |key| json!([key, resume.pause, resume.answer, Attachment::list(&resume.attachments)]);
    let of_key = |key| tenon_base::digest(given(key).to_string());
    resume.key.as_ref().map_or_else(tenon_base::new_id, of_key)
}

/// What the engine needs to continue a run.
pub struct Reopened {
    /// The linked workflow.
    pub program: Arc<Program>,
    /// The permit, which the caller holds until the run stops.
    pub permit: Option<Permit>,
}

impl<'a> Resumer<'a> {
    /// Resumes a run. The journal stores `token` with the answer.
    pub(crate) async fn resume(
        self,
        run_id: &str,
        resume: Resume,
        token: String,
        is_approver: bool,
        is_awaited: IsAwaited<'_>,
    ) -> Result<Outcome> {
        self.project.journals().summary(run_id).await?;
        let attachments = (!resume.attachments.is_empty()).then(|| Attachment::list(&resume.attachments));
        if attachments.is_some() && !matches!(resume.answer, Some(Answer::Text(_))) {
            return Err(refused!(Invalid, "files go only with a message"; "add one"));
        }
        Attachment::save(resume.attachments, &*self.workspace.store).await?;
        let given = resume.answer.map(|answer| SubmittedAnswer {
            answer,
            attachments,
            token: token.clone(),
            is_approver,
            by: self.project.actor.clone(),
        });
        let (journal, pause) = match (self.claim_existing(run_id).await, &given) {
            (Err(Error::Store(StoreError::Busy { .. })), Some(given)) => {
                let History { pauses, start, .. } = self.project.journals().history(run_id).await?;
                check_same_profile(self.project, &start)?;
                let pause = match pauses.closed_by(&token) {
                    Some(closed) => closed,
                    None => {
                        let open = pauses.choose(resume.pause.as_deref())?;
                        pauses.answer(&open, given).map(|_| open)?
                    }
                };
                let signal = Signal::Answer { pause: pause.clone(), given: given.clone() };
                (self.claim_after(run_id, &signal, is_awaited).await?, Some(pause))
            }
            (Err(busy @ Error::Store(StoreError::Busy { .. })), None) => {
                return self
                    .project
                    .journals()
                    .history_if_stopped(run_id, &[Status::Completed, Status::Paused])
                    .await?
                    .map(|history| self.report(&history, run_id))
                    .ok_or(busy);
            }
            (claimed, _) => (claimed?, resume.pause),
        };
        let history = self.project.environment().history_of(&journal).await?;
        let status = history.status();
        let is_answered = history.pauses.closed_by(&token).is_some();
        let refuse = |why: &str| Err(refused!(Invalid, "run {run_id} {why}"));
        let answer = match (given.filter(|_| !is_answered), status) {
            (None, _) if is_answered && status != Status::Interrupted => {
                return Ok(self.report(&history, run_id));
            }
            (_, Status::Cancelled) => {
                return refuse("was cancelled for good; start a new run, or fork this one");
            }
            _ if resume.latest && status != Status::Failed => {
                return refuse("has not failed, so it keeps the definitions that it began with");
            }
            (Some(_), Status::Interrupted) if pause.is_none() && history.pauses.list().is_empty() => {
                return refuse(
                    "was interrupted, and has no open pause yet; resume it without an answer first",
                );
            }
            (Some(given), _) => Some((history.pauses.choose(pause.as_deref())?, given)),
            (None, _) if pause.is_some() && !is_answered => {
                return refuse("was given a pause but no answer to it");
            }
            (None, Status::Paused) if !history.pauses.expiries().is_empty() => None,
            (None, Status::Completed | Status::Paused) => return Ok(self.report(&history, run_id)),
            (None, _) => None,
        };
        let latest = if resume.latest {
            Some(self.latest_program(&self.project.journals().pin_of(&history).await?).await?)
        } else {
            None
        };
        self.resume_claimed(history, journal, answer, latest).await
    }

    pub(crate) async fn cancel(self, run_id: &str) -> Result<Outcome> {
        let journal = self.claim_after(run_id, &Signal::Cancel, &|| true).await?;
        match self.project.environment().history_of(&journal).await {
            Err(error) if error.is_shortage() => self.cancel_unread(&journal, &error.message()).await,
            Err(Error::Store(StoreError::Damaged(_))) => self.cancel_unread(&journal, "it is damaged").await,
            read => cancel_claimed(&journal, read?).await,
        }
    }

    /// Cancels a run whose journal cannot be read. The run's summary has all that cancelling needs.
    async fn cancel_unread(self, journal: &Journal, cause: &str) -> Result<Outcome> {
        let summary = self.project.journals().summary(journal.run_id()).await?;
        close_cancelled(journal, summary.status, &summary.workflow, summary.started_ms * 1000).await?;
        let message = format!("the run is cancelled, but its state and usage are not shown: {cause}");
        let warnings = vec![Warning { node_id: String::new(), message }];
        Ok(Outcome { warnings, ..Outcome::empty(summary.run_id, Status::Cancelled) })
    }

    pub(crate) async fn resume_claimed(
        self,
        mut history: History,
        journal: Journal,
        answer: Option<(String, SubmittedAnswer)>,
        latest: Option<Arc<Program>>,
    ) -> Result<Outcome> {
        let Reopened { program, permit: _permit } =
            self.reopen(&mut history, &journal, answer, latest, false).await?;
        drive(&self.project.runner, program, history, journal, StartReason::Resumed).await
    }

    /// Links a run's program, and records that the run continues.
    pub(crate) async fn reopen(
        self,
        history: &mut History,
        journal: &Journal,
        answer: Option<(String, SubmittedAnswer)>,
        latest: Option<Arc<Program>>,
        unattended: bool,
    ) -> Result<Reopened> {
        check_same_profile(self.project, &history.start)?;
        let profile = history.start.profile.is_none().then(|| self.workspace.config.profile().to_owned());
        let answering =
            answer.as_ref().map(|(pause, given)| history.pauses.answer(pause, given)).transpose()?;
        let permit = self.project.capacity().admit().await?;
        let (program, blobs) = match latest {
            Some(program) => (program.clone(), program.pin.save(&*self.workspace.store).await?),
            None => (
                Linker::relink(self.workspace, self.project.journals().pin_of(history).await?).await?.into(),
                Vec::new(),
            ),
        };
        let pin = blobs.first().filter(|pin| **pin != history.pin).cloned();
        if unattended && self.project.store().is_shared() {
            program.check_nothing_missing()?;
        }
        let entries: Vec<_> =
            [Entry::Resumed(Resumed { pin, profile, unattended, time: now_us(), ..Resumed::default() })]
                .into_iter()
                .chain(
                    (!history.is_restored && self.project.store().was_moved(history.start.time))
                        .then_some(Entry::Restored),
                )
                .chain(answering.into_iter().flatten())
                .collect();
        journal.add(&entries);
        journal.describe(&history.start.workflow, history.start.time, Status::Running, blobs);
        journal.commit(Durability::Process).await?;
        let mut clock = history.event_clock;
        clock.apply(&entries[0]);
        self.note_event_shift(clock);
        let resolved =
            answer.as_ref().and_then(|(pause, given)| history.pauses.event_of(pause, &given.answer));
        if let Some((frame, kind)) = resolved {
            self.project.runner.emit(journal.run_id(), frame, || kind);
        }
        entries.into_iter().for_each(|entry| history.apply(entry, Purpose::Resume));
        Ok(Reopened { program, permit })
    }

    pub(crate) fn report(self, history: &History, run_id: &str) -> Outcome {
        let outcome = history.outcome(run_id);
        self.note_event_shift(history.event_clock);
        self.project.runner.announce(outcome)
    }

    fn note_event_shift(self, clock: EventClock) {
        self.project.event_shift.iter().for_each(|shift| shift.store(clock.shift, Ordering::Relaxed));
    }

    /// Links the pinned workflow again, from the present files.
    pub(crate) async fn latest_program(self, pin: &Pin) -> Result<Arc<Program>> {
        if let Some(named) = self.project.bundles().called_by(pin) {
            return Ok(self.project.bundles().tool(&named).boxed().await?.wrapper.program);
        }
        if let Some(bundle) = &pin.bundle {
            return Ok(self.project.bundles().latest(bundle).boxed().await?.program);
        }
        let (linker, main) = self.latest_linker(pin).await?;
        Ok(linker.program(&main).boxed().await?.into())
    }

    /// A linker, and the file that now holds the pin's main workflow.
    pub(crate) async fn latest_linker(self, pin: &Pin) -> Result<(Linker<'a>, String)> {
        let mut linker = self.project.linker().await?;
        let present = linker.catalog.present_file(&pin.main);
        // A workflow that was given as text has no file, so its pinned text is used.
        if let Some(text) = pin.files.get(&pin.main).filter(|_| present.is_none()) {
            linker.catalog.add(&pin.main, text.clone());
        }
        Ok((linker, present.unwrap_or_else(|| pin.main.clone())))
    }

    async fn claim_existing(self, run_id: &str) -> Result<Journal> {
        self.project.journals().summary(run_id).await?;
        Ok(Journal::claim(self.workspace.store.clone(), run_id).await?)
    }

    /// Whether the run's journal shows the signal. If not, the signal must be sent again.
    async fn check_received(self, run_id: &str, signal: &Signal, busy: &StoreError) -> Result<bool> {
        let history = match self.project.journals().history(run_id).await {
            Err(error) if error.is_shortage() && matches!(signal, Signal::Cancel) => return Ok(false),
            read => read?,
        };
        let is_received = match signal {
            Signal::Answer { pause, given } if history.pauses.was_answered_by(pause, &given.token) => true,
            // If another answer has closed the pause, this one is refused.
            Signal::Answer { pause, .. } => history.pauses.choose(Some(pause)).map(|_| false)?,
            _ => history.is_cancelling,
        };
        match busy {
            // In a shared store, the lease of a holder that is dead or suspended ends by itself.
            StoreError::Busy { holder, .. } if !is_received && !self.project.store().is_shared() => {
                Err(Error::Store(StoreError::Unavailable(format!(
                    "{holder} holds run {run_id} and does not respond; if it is suspended, continue it, and it will do as asked, or kill it"
                ))))
            }
            _ => Ok(is_received),
        }
    }

    /// The message that carries a signal. A long signal goes through a blob.
    pub(crate) async fn encode(self, signal: &Signal) -> Result<Vec<u8>> {
        let encode = |signal: &Signal| serde_json::to_vec(signal).expect("a signal has only text keys");
        let message = encode(signal);
        if message.len() <= MAX_SIGNAL_BYTES {
            return Ok(message);
        }
        Ok(encode(&Signal::Stored(self.workspace.store.put_blob(message).await?)))
    }

    /// Sends `signal` to each process that holds the run, until the run can be claimed. Gives up once the
    /// signal is received and no caller waits.
    async fn claim_after(self, run_id: &str, signal: &Signal, is_awaited: IsAwaited<'_>) -> Result<Journal> {
        let message = self.encode(signal).await?;
        let (began, mut signalled, mut unconfirmed_since) = (Instant::now(), None, None::<Instant>);
        loop {
            match self.claim_existing(run_id).await {
                Err(Error::Store(busy @ StoreError::Busy { .. })) => {
                    let is_received = signalled.as_ref() == Some(&busy) && unconfirmed_since.is_none();
                    if *self.project.environment().interrupted.borrow() || (is_received && !is_awaited()) {
                        return Err(busy.into());
                    }
                    if signalled.as_ref() != Some(&busy)
                        && self.workspace.store.signal(run_id, message.clone()).await?
                    {
                        (signalled, unconfirmed_since) = (Some(busy), Some(Instant::now()));
                    } else if unconfirmed_since.take_if(|since| since.elapsed() > RECEIPT_TIMEOUT).is_some()
                        && !self.check_received(run_id, signal, &busy).await?
                    {
                        signalled = None;
                    }
                    tokio::time::sleep(poll_interval(began, MIN_POLL_INTERVAL)).await;
                }
                claimed => return claimed,
            }
        }
    }
}

/// Cancels a run that has been claimed and read.
pub async fn cancel_claimed(journal: &Journal, mut history: History) -> Result<Outcome> {
    let Start { workflow, time, .. } = &history.start;
    if let Some(end) = close_cancelled(journal, history.status(), workflow, *time).await? {
        history.apply(end, Purpose::Resume);
    }
    Ok(history.outcome(journal.run_id()))
}

/// Returns the entry that ends the run, unless it was cancelled before.
async fn close_cancelled(
    journal: &Journal,
    status: Status,
    workflow: &str,
    started_us: u64,
) -> Result<Option<Entry<'static>>> {
    match status {
        Status::Completed => Err(refused!(Invalid, "run {} has already completed", journal.run_id())),
        Status::Cancelled => Ok(None),
        _ => {
            let end = Entry::End(End { status: Status::Cancelled, error: None, time: now_us() });
            journal.describe(workflow, started_us, Status::Cancelled, Vec::new());
            journal.close(Some(&end)).await?;
            Ok(Some(end))
        }
    }
}

/// The time between two polls of a run. It is a tenth of the wait so far, so that thousands of callers can
/// wait cheaply.
pub fn poll_interval(began: Instant, shortest: Duration) -> Duration {
    (began.elapsed() / 10).clamp(shortest, MAX_POLL_INTERVAL)
}
