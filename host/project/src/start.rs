//! Starting runs.

use std::borrow::Cow;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use tenon_base::{Problem, Result, StoreError, refused};
use tenon_engine::{StartReason, WaitingGuest, drive};
use tenon_graph::{
    FileEntry, SharedMap, SharedValue, check_depth, parse_json, size_of_members, size_of_shared,
};
use tenon_journal::{Actor, Attachment, Entry, History, Journal, Outcome, Start, now_us};
use tenon_link::Program;
use tenon_sandbox::Permit;
use tenon_store::{Durability, Status};

use crate::Project;

const MAX_ID_BYTES: usize = 200;

/// A workflow that is checked and compiled, with everything that it uses. Later edits do not change it.
#[derive(Clone)]
pub struct Workflow {
    pub(crate) project: Project,
    pub(crate) program: Arc<Program>,
}

/// What a run begins with.
#[derive(Clone, Debug, Default)]
pub struct Input {
    /// Becomes `input` in the state. Without a message, `input` is what `state` has, or else empty.
    pub message: Option<String>,
    /// The initial state. No key may begin with `__`.
    pub state: Map<String, Value>,
    /// Files for the models and the tools, which the state lists at `attachments`.
    pub attachments: Vec<Attachment>,
    /// The run's id. Repeating an id continues that run, or returns its result.
    pub id: Option<String>,
    /// The conversation that the run belongs to.
    pub thread: Option<String>,
    /// An IANA time zone for dates in rules and templates; UTC by default.
    pub timezone: Option<String>,
    /// The locale in which JS formats and sorts, and what `{{__studio_locale}}` gives. The default is the
    /// `locale` of tenon.toml.
    pub locale: Option<String>,
    /// Whether the first warning fails the run.
    pub strict: bool,
}

impl Input {
    /// An input that has only a message.
    pub fn message(message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..Self::default() }
    }
}

/// The memory that an input takes.
pub fn input_bytes(input: &Input) -> usize {
    size_of_members(&input.state)
        + input.message.as_ref().map_or(0, String::len)
        + Attachment::held_bytes(&input.attachments)
}

/// How a batch or a tool starts a run, where that differs from [`Workflow::run`].
#[derive(Default)]
pub(crate) struct StartOptions {
    /// Whether an id that names a failed run resumes that run with the present definitions.
    pub retries_failed: bool,
    /// The run's permit, if the caller holds it already.
    pub permit: Option<Permit>,
    pub guest: Option<WaitingGuest>,
}

impl Workflow {
    /// The workflow's name.
    pub fn name(&self) -> &str {
        &self.program.name
    }

    /// The warnings that `check` gives for the workflow and for everything that it uses.
    pub fn warnings(&self) -> &[Problem] {
        &self.program.warnings
    }

    /// Runs the workflow until it completes, fails, pauses or is stopped.
    pub async fn run(&self, input: Input) -> Result<Outcome> {
        let attachments = input.attachments.clone();
        self.begin(self.start_of(input)?, attachments, StartOptions::default()).await
    }

    /// Like [`Workflow::run`], with the state as a JSON object, to which `input.state` adds. A large value in that
    /// text is parsed only if a template, a rule, a schema or the outcome needs to look inside it.
    pub async fn run_json(&self, state: String, input: Input) -> Result<Outcome> {
        let members = parse_json(&state).map_err(|cause| match parse_json::<IgnoredAny>(&state) {
            Ok(_) if !state.trim_start().starts_with('{') => {
                refused!(Invalid, "the state must be an object"; "put the value under a key")
            }
            checked => refused!(Invalid,
                "the state is not JSON: {}", checked.err().unwrap_or(cause); "write it as in {{\"key\": \"value\"}}"
            ),
        })?;
        drop(state);
        let attachments = input.attachments.clone();
        self.begin(self.start_over(members, input)?, attachments, StartOptions::default()).await
    }

    pub(crate) fn start_of(&self, input: Input) -> Result<Start> {
        self.start_over(SharedMap::new(), input)
    }

    /// The start of a run whose state is `state` with that of `input` over it.
    fn start_over(&self, state: SharedMap, input: Input) -> Result<Start> {
        // A caller who took such an id first would keep the trigger from starting its own run.
        let is_reserved = |id: &&String| {
            self.project.tenant_name().is_none() && !tenon_trigger::earlier_triggers(id).is_empty()
        };
        if let Some(id) = input.id.as_ref().filter(is_reserved) {
            return Err(refused!(Invalid,
                "`{id:.200}` has the form of the ids that triggers give their runs"; "choose an id without `~`"
            ));
        }
        self.start_with_any_id(state, input)
    }

    fn start_with_any_id(&self, mut state: SharedMap, input: Input) -> Result<Start> {
        for (what, id) in [("run", &input.id), ("thread", &input.thread)] {
            if id
                .as_ref()
                .is_some_and(|id| id.is_empty() || id.len() > MAX_ID_BYTES || id.contains(char::is_control))
            {
                return Err(refused!(
                    Invalid,
                    "a {what} id takes from 1 to {MAX_ID_BYTES} bytes, and no control characters"
                ));
            }
        }
        if let Some(Err(cause)) = input.timezone.as_deref().map(jiff::tz::TimeZone::get) {
            return Err(refused!(Invalid, "{cause}"; "give a zone such as Europe/Lisbon"));
        }
        state.extend(SharedValue::share_all(input.state));
        let message = state.entry("input".to_owned()).or_insert_with(|| Value::from("").into());
        input.message.into_iter().for_each(|text| *message = Value::from(text).into());
        // The digest and the journal both need the text of each value.
        state.values().for_each(SharedValue::keep_text);
        let listed = Attachment::list(&input.attachments);
        let given = tenon_base::digest(
            serde_json::to_vec(&(self.name(), &state, &input.thread, &listed)).expect("keys are text"),
        );
        // The defaults of a schema are not the caller's, so the files are listed before those are added.
        let files = state.values().flat_map(SharedValue::files).chain(FileEntry::all_in(&listed));
        let files = files.map(|file| file.storage_key).collect();
        let mut state = self.program.main.admit(state)?;
        state.extend((!input.attachments.is_empty()).then(|| ("attachments".to_owned(), listed.into())));
        Ok(Start {
            format: Default::default(),
            run_id: input.id.unwrap_or_else(tenon_base::new_id),
            workflow: self.name().to_owned(),
            pin: String::new(),
            profile: Some(self.project.workspace().config.profile().to_owned()),
            state,
            files,
            given,
            thread: input.thread,
            started_by: self.project.actor.clone(),
            fork_point: None,
            timezone: input.timezone.unwrap_or_else(|| "UTC".to_owned()),
            locale: input
                .locale
                .unwrap_or_else(|| self.project.workspace().config.recent().locale().to_owned()),
            strict: input.strict,
            canned_http: self.project.shared.canned_http.get().cloned(),
            traceparent: tenon_access::TraceParent::current(),
            time: now_us(),
        })
    }

    /// Like [`Workflow::start_of`], with `trigger` in the state.
    pub(crate) fn triggered_start(&self, mut input: Input, trigger: Value) -> Result<Start> {
        check_depth(&trigger, 1)?;
        // A sender's own JSON may look like the entry of a stored file, which must not open that file.
        let files = input.attachments.iter().map(|file| file.entry().storage_key.clone()).collect();
        let started_by = trigger["name"].as_str().map(|name| Actor::Trigger { name: name.to_owned() });
        // A schema that does not describe `trigger` need not allow that key.
        let mut trigger = Some(("trigger".to_owned(), trigger));
        if self.program.main.graph.input_schema.source().pointer("/properties/trigger").is_some() {
            input.state.extend(trigger.take());
        }
        let mut start = self.start_with_any_id(SharedMap::new(), input)?;
        start.state.extend(trigger.map(|(key, value)| (key, value.into())));
        Ok(Start { files, started_by, ..start })
    }

    pub(crate) async fn begin(
        &self,
        mut start: Start,
        attachments: Vec<Attachment>,
        StartOptions { retries_failed, mut permit, guest }: StartOptions,
    ) -> Result<Outcome> {
        let (project, store) = (&self.project, &self.project.workspace().store);
        let held = project
            .environment()
            .hold_for(|| size_of_shared(&start.state) + Attachment::held_bytes(&attachments))?;
        project.make_own_folder()?;
        let journal = loop {
            let journal = match Journal::claim(store.clone(), &start.run_id).await {
                Err(busy @ StoreError::Busy { .. }) => {
                    let ended = [Status::Completed, Status::Paused, Status::Failed, Status::Cancelled];
                    let history =
                        project.journals().history_if_stopped(&start.run_id, &ended).await?.ok_or(busy)?;
                    check_same(&start, &history)?;
                    return Ok(self.report(&history, &start.run_id));
                }
                claimed => claimed?,
            };
            if journal.is_remembered {
                return Err(refused!(Conflict,
                    "run {} has run already, and has since been pruned", start.run_id;
                    "to run it again, choose a new id"
                ));
            }
            if !journal.is_new().await {
                let history = project.environment().history_of(&journal).await?;
                check_same(&start, &history)?;
                let (resumer, is_outdated) = (project.resumer(), self.is_outdated(&history));
                return match history.status() {
                    Status::Interrupted => Ok(Outcome {
                        is_outdated,
                        ..resumer.resume_claimed(history, journal, None, None).await?
                    }),
                    Status::Failed if retries_failed => {
                        resumer.resume_claimed(history, journal, None, Some(self.program.clone())).await
                    }
                    _ => Ok(self.report(&history, &start.run_id)),
                };
            }
            if permit.is_none() {
                permit = project.capacity().admit().await?;
            }
            let mut blobs = self.program.pin.save(&**store).await?;
            blobs.extend(Attachment::save(attachments.clone(), &**store).await?);
            start.pin.clone_from(&blobs[0]);
            held.compute(|| journal.add([&Entry::Start(Cow::Borrowed(&start))]));
            journal.describe(&start.workflow, start.time, Status::Running, blobs);
            match journal.commit(Durability::Process).await {
                // A prune has just deleted a blob that this run shares with older runs, so the loop stores
                // it again.
                Err(StoreError::BlobMissing(_)) => {}
                committed => break committed.map(|()| journal)?,
            }
        };
        drop(attachments);
        let history = History::holding((History::new(start), held));
        let reason = guest.map_or(StartReason::Started, StartReason::Called);
        drive(&project.runner, self.program.clone(), history, journal, reason).await
    }

    fn report(&self, history: &History, run_id: &str) -> Outcome {
        Outcome { is_outdated: self.is_outdated(history), ..self.project.resumer().report(history, run_id) }
    }

    /// Whether a run has older definitions, since a caller may repeat an id after an edit.
    fn is_outdated(&self, history: &History) -> bool {
        history.pin != self.program.pin.digest()
    }
}

/// Fails unless a repeated run id comes with the same workflow and input as the first time.
pub fn check_same(asked: &Start, History { start: first, .. }: &History) -> Result<()> {
    if first.profile.is_some() && first.profile != asked.profile {
        return Err(
            refused!(Conflict, "run {} began under another profile", asked.run_id; "choose a new id"),
        );
    }
    // The same state may be written with its keys in another order.
    if first.given == asked.given
        || (&first.workflow, &first.state, &first.thread) == (&asked.workflow, &asked.state, &asked.thread)
    {
        return Ok(());
    }
    let id = &asked.run_id;
    Err(refused!(
        Conflict, "run {id} began with another workflow or other input"; "repeat that, or choose a new id"
    ))
}
