//! The tools that the operator offers to other programs' models.

mod code_mode;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use serde_json::Value;
use tenon_base::{Error, Fault, Refusal, Result, StoreError, fault, lock, refused};
use tenon_graph::{Language, ToolSpec, suggest};
use tenon_journal::{Answer, Event, EventKind, Outcome, Pause, PauseKind};
use tenon_link::config::Config;
use tenon_model::{ToolDeclaration, outgoing_name};
use tenon_project::internals::{tool_result, wrapper_of};
use tenon_project::{Called, Resume};
use tenon_store::Status;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

pub(crate) use self::code_mode::ExposedAgent;
use super::Service;

/// How often to poll a run that waits for someone else.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A choice among the tools, plugins, agents and workflows of a [`Service`], each as a tool.
///
/// The caller is a model, so an exposure never decides on an approval.
#[derive(Clone)]
pub struct Exposure {
    service: Service,
    /// The entries to expose. `None` means those in the settings.
    entries: Option<Arc<[String]>>,
    /// The language of code mode. `None` means what the settings say.
    code_mode: Option<Language>,
}

/// What [`Exposure::tools`] finds.
#[derive(Clone, Debug, Default)]
pub struct Exposed {
    /// The tools that can be called, each under a name that every provider accepts.
    pub tools: Vec<ToolSpec>,
    /// Why the other tools cannot be called.
    pub errors: Vec<Error>,
}

/// What is exposed now.
struct Chosen {
    /// Each name that callers see, with its ref.
    tools: Vec<(String, String)>,
    errors: Vec<Error>,
}

/// The ref of each name, under these settings and entries.
pub(super) struct Names {
    config: Arc<Config>,
    entries: Option<Arc<[String]>>,
    code_mode: Option<Language>,
    references: BTreeMap<String, String>,
}

impl Service {
    /// Exposes what `entries` name. Without entries, it exposes what `expose` in the settings names at each
    /// use.
    pub fn exposure(&self, entries: Vec<String>) -> Exposure {
        Exposure {
            service: self.clone(),
            entries: (!entries.is_empty()).then(|| entries.into()),
            code_mode: None,
        }
    }
}

impl Exposure {
    /// Offers `run_code` and `find_tools` in place of the tools. `language` is JavaScript or Python.
    pub fn with_code_mode(self, language: Language) -> Self {
        Self { code_mode: Some(language), ..self }
    }

    /// Links every exposed tool. A broken tool does not hide the others.
    pub async fn tools(&self) -> Result<Exposed> {
        let config = self.service.internals().workspace.config.current()?;
        let (chosen, mut exposed) = (self.chosen().await?, Exposed::default());
        self.cache_names(config, &chosen.tools);
        for (name, reference) in chosen.tools {
            match self.service.tool(&reference).await {
                Ok(tool) => exposed.tools.push(ToolSpec { name, ..tool.spec().clone() }),
                Err(error) => exposed.errors.push(error),
            }
        }
        exposed.errors.extend(chosen.errors);
        Ok(exposed)
    }

    /// Calls a tool. If that takes longer than `wait_ms`, it is unfinished, and goes on as a run.
    pub async fn call(
        &self,
        name: &str,
        mut input: Value,
        listener: impl Fn(&Event) + Send + Sync + 'static,
    ) -> Result<Called> {
        let tool = self.service.tool(&self.reference_of(name).await?).await?;
        if let Err(fault) = check_argument_names(name, tool.spec(), &input) {
            return Ok(Called::Failed(fault.into()));
        }
        tool.spec().input_schema.repair(&mut input);
        let (started, mut run_id) = watch::channel(None);
        let calling = self.service.detached(|task| async move {
            let listening = task.heard_by(move |event| {
                if let EventKind::TraceStarted { .. } = event.kind {
                    started.send_replace(Some(event.run_id.to_string()));
                }
                listener(event);
            });
            listening.internals().adopt(tool).call(input).await
        });
        // A call that only computes is no run, and can only be waited for.
        let overdue = async {
            sleep(self.wait_timeout()).await;
            run_id.wait_for(Option::is_some).await.ok()?.clone()
        };
        tokio::select! {
            biased;
            called = calling => match called {
                Err(Error::Store(StoreError::Fenced(run_id))) => self.service.project().outcome(&run_id).await.map(tool_result),
                called => called,
            },
            Some(run_id) = overdue => self.service.project().outcome(&run_id).await.map(tool_result),
        }
    }

    /// Continues an unfinished call. `answer` goes to the question `pause`, unless that question is closed,
    /// or without `pause` to the first question. This then waits until the call ends or asks again, for at
    /// most `wait` or `wait_ms`, whichever is less.
    pub async fn resume(
        &self,
        run_id: &str,
        answer: Option<String>,
        pause: Option<String>,
        wait: Duration,
    ) -> Result<Called> {
        let (project, deadline) = (self.service.project(), Instant::now() + wait.min(self.wait_timeout()));
        self.check_is_exposed_run(run_id).await?;
        let outcome = project.outcome(run_id).await?;
        let is_named = |open: &&Pause| pause.as_ref().is_none_or(|id| *id == open.id);
        let named: Vec<_> = outcome.pauses.iter().filter(is_named).collect();
        let mut handle = None;
        if let Some(text) = answer.filter(|_| pause.is_none() || !named.is_empty()) {
            let question = named.iter().find(|open| open.kind == PauseKind::Input);
            let pause = question.map(|open| open.id.clone()).ok_or_else(|| {
                refused!(Conflict,
                    "run {run_id} asks no such question, and only a person approves"; "leave out `answer`"
                )
            })?;
            let resume = Resume { pause: Some(pause), ..Resume::with(Answer::Text(text)) };
            // The caller is a model, which never counts as an approver.
            handle = Some(
                self.service.resume_with_scopes(run_id, resume, &[tenon_project::Scope::Run].into()).await?,
            );
        } else if outcome.status == Status::Interrupted {
            match self.service.resume(run_id, Resume::default()).await {
                Err(Error::Store(StoreError::Busy { .. })) => {}
                resumed => handle = Some(resumed?),
            }
        }
        if let Some(handle) = handle {
            tokio::select! {
                biased;
                reached = handle.outcome() => {
                    let reached = reached.inspect_err(|error| tracing::info!(run_id, "a resumed call did not end here: {error}"));
                    if let Some(outcome) = reached.ok().filter(|outcome| !waits_for_others(outcome)) {
                        return Ok(tool_result(outcome));
                    }
                }
                () = sleep_until(deadline) => {}
                () = self.service.until_stopping() => {}
            }
        }
        let mut last_read = None;
        loop {
            let summary = project.journals().summary(run_id).await?;
            let is_time_up = Instant::now() >= deadline || *self.service.0.process.is_stopping.borrow();
            if is_time_up || (summary.status != Status::Running && last_read.as_ref() != Some(&summary)) {
                let outcome = project.outcome(run_id).await?;
                if is_time_up || !waits_for_others(&outcome) {
                    return Ok(tool_result(outcome));
                }
                last_read = Some(summary);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Listing reads every exposed plugin, so a name keeps its ref until the next listing or a change
    /// of the settings.
    async fn reference_of(&self, name: &str) -> Result<String> {
        let (project, known) = (self.service.project(), &self.service.0.linked.exposed_names);
        project.submissions().refresh().await?;
        let config = project.internals().workspace.config.current()?;
        let holds = |known: &&Names| {
            Arc::ptr_eq(&known.config, &config)
                && (&known.entries, known.code_mode) == (&self.entries, self.code_mode)
        };
        let kept = lock(known).as_ref().filter(holds).and_then(|known| known.references.get(name).cloned());
        if let Some(reference) = kept {
            return Ok(reference);
        }
        let names = self.chosen().await?.tools;
        self.cache_names(config, &names);
        let found = names.iter().find(|(known, _)| known == name);
        found.map(|(_, reference)| reference.clone()).ok_or_else(|| {
            let (name, known) = (format!("{name:.80}"), names.iter().map(|(known, _)| known));
            refused!(Missing, "there is no tool `{name}`"; "{}", suggest(&name, known))
        })
    }

    fn cache_names(&self, config: Arc<Config>, names: &[(String, String)]) {
        let references = names.iter().cloned().collect();
        let names = Names { config, entries: self.entries.clone(), code_mode: self.code_mode, references };
        *lock(&self.service.0.linked.exposed_names) = Some(names);
    }

    /// Refuses a run that is not a call of an exposed tool, since this caller may not read or answer other
    /// runs.
    async fn check_is_exposed_run(&self, run_id: &str) -> Result<()> {
        match self.service.project().journals().summary(run_id).await {
            Ok(run) => {
                for (_, reference) in self.chosen().await?.tools {
                    let tool = self.service.tool(&reference).await;
                    if tool.is_ok_and(|tool| wrapper_of(&tool).name() == run.workflow) {
                        return Ok(());
                    }
                }
            }
            Err(Error::Refused(Refusal::Missing, _)) => {}
            Err(error) => return Err(error),
        }
        Err(refused!(Invalid, "no call of these tools is the run `{run_id:.80}`"; "give its `run_id`"))
    }

    async fn chosen(&self) -> Result<Chosen> {
        self.service.project().submissions().in_turn(self.choose()).await
    }

    async fn choose(&self) -> Result<Chosen> {
        let project = self.service.project();
        let config = project.internals().workspace.config.current()?;
        let entries: Vec<&String> = match &self.entries {
            Some(entries) => entries.iter().collect(),
            None => config.mcp_server.expose.iter().map(|entry| entry.get_ref()).collect(),
        };
        let (mut linker, mut references, mut errors) =
            (project.internals().linker().await?, IndexSet::new(), Vec::new());
        let (code_mode, mut sets) = (self.code_mode.or(config.mcp_server.code_mode), Vec::new());
        for entry in entries {
            let found = match code_mode.and_then(|_| linker.exposed_set(entry)) {
                Some(checked) => checked.map(|()| sets.push(entry.clone())),
                None => linker.exposed_by(entry).await.map(|found| references.extend(found)),
            };
            errors.extend(found.err().map(|(cause, help)| refused!(Missing, "{cause}"; "{help}")));
        }
        errors.extend(linker.check().err());
        let declared: Vec<_> = references
            .into_iter()
            .map(|name| ToolDeclaration { name, ..ToolDeclaration::default() })
            .collect();
        let tools = declared
            .iter()
            .map(|tool| (outgoing_name(&tool.name, &declared).into_owned(), tool.name.clone()));
        let mut chosen = Chosen { tools: tools.collect(), errors };
        if let Some(language) = code_mode {
            Box::pin(self.behind_code(&mut chosen, sets, language)).await;
        }
        self.service.keep_linked(chosen.tools.iter().map(|(_, reference)| reference));
        Ok(chosen)
    }

    fn wait_timeout(&self) -> Duration {
        Duration::from_millis(self.service.internals().workspace.config.recent().mcp_server.wait_ms.into())
    }
}

/// Refuses an unknown argument while a declared argument is missing, since the unknown one may be a typo.
fn check_argument_names(name: &str, spec: &ToolSpec, input: &Value) -> Result<(), Fault> {
    let schema = &spec.input_schema;
    let absent: Vec<_> = schema.fields().filter(|field| input.get(field).is_none()).collect();
    if absent.is_empty() {
        return Ok(());
    }
    // A workflow takes its message beside its schema.
    let is_message = |key: &str| key == "input" && name.starts_with("workflow_");
    let mut keys = input.as_object().into_iter().flat_map(|arguments| arguments.keys());
    let Some(unknown) = keys.find(|key| !schema.allows_field(key) && !is_message(key)) else { return Ok(()) };
    Err(fault!(InvalidInput, "`{name}` has no argument `{unknown:.80}`"; "{}", suggest(unknown, absent)))
}

/// Whether a run goes on, or waits for what only a person can give.
fn waits_for_others(outcome: &Outcome) -> bool {
    match outcome.status {
        Status::Paused => question_of(outcome).is_none(),
        status => status == Status::Running,
    }
}

/// The id of the first pause that takes text.
pub(super) fn question_of(outcome: &Outcome) -> Option<String> {
    outcome.pauses.iter().find(|pause| pause.kind == PauseKind::Input).map(|pause| pause.id.clone())
}
