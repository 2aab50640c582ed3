//! The triggers of `tenon.toml`: what their runs begin with, and how to list and try them.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value, json};
use tenon_base::{Result, refused};
use tenon_graph::{State, Template, TemplateScope, suggest};
use tenon_journal::{Outcome, now_us};
use tenon_store::{RunFilter, RunSummary};
use tenon_trigger::{Trigger, TriggerSource, TriggerTarget, is_started_by, new_occasion, run_id};

use crate::project::Triggers;
use crate::{Input, NewEvent};

const NEXT_TIMES: usize = 3;
const RECENT_RUNS: usize = 10;
/// How many of a workflow's newest runs are searched for a trigger's last.
const RUNS_SEARCHED: usize = 1000;

/// A trigger, as `tenon trigger list` shows it.
#[derive(Clone, Debug, Serialize)]
pub struct TriggerSummary {
    /// The trigger's name.
    pub name: String,
    /// The workflow that it runs, or else `event NAME`.
    pub workflow: String,
    /// What fires it, in words.
    pub when: String,
    /// A schedule's next times.
    pub next: Vec<Timestamp>,
    /// The newest run that it started.
    pub last_run: Option<RunSummary>,
    /// The ten newest runs that it started.
    pub recent_runs: Vec<RunSummary>,
}

/// One occasion on which a trigger starts its workflow.
pub struct Firing {
    /// The workflow to run.
    pub workflow: String,
    /// The input, which always has an id.
    pub input: Input,
    /// The value of `trigger` in the state.
    pub trigger: Value,
    /// Whether a run with this id may have been started before.
    pub may_repeat: bool,
}

impl Firing {
    /// `details` is an object, whose members follow `name`.
    pub fn new(name: &str, trigger: &Trigger, run_id: String, details: Value) -> Self {
        let (state, timezone) = (trigger.state.clone(), trigger.timezone.clone());
        let mut members = Map::from_iter([("name".to_owned(), name.into())]);
        if let Value::Object(details) = details {
            members.extend(details);
        }
        let input = Input { id: Some(run_id), state, timezone, ..Input::default() };
        let workflow = trigger.workflow().expect("a trigger that sends an event starts no run").to_owned();
        Self { workflow, input, trigger: members.into(), may_repeat: true }
    }
}

/// The event that a webhook sends. `request` has the `body`, `headers` and `query` that the templates read.
pub fn event_of(name: &str, key: &str, mut request: Value, id: Option<String>) -> Result<NewEvent> {
    let (state, clock) = (State::new(request.as_object().cloned().unwrap_or_default()), || now_us() / 1000);
    let render = |text| {
        let rendered = Template::parse(text).render_whole(&mut TemplateScope::new(&state, &clock));
        rendered.map_err(|fault| refused!(Invalid, fault.message))
    };
    Ok(NewEvent { name: render(name)?, key: render(key)?, data: request["body"].take(), id, ttl: None })
}

impl Triggers<'_> {
    /// The triggers, by name.
    pub async fn list(self) -> Result<Vec<TriggerSummary>> {
        let (config, mut linker) = (self.workspace.config.current()?, self.project.linker().await?);
        let mut summaries = Vec::new();
        for (name, trigger) in &config.triggers {
            let name = name.get_ref().clone();
            let workflow = match &trigger.target {
                TriggerTarget::Workflow(workflow) => workflow.clone(),
                TriggerTarget::Event { name, .. } => format!("event {name}"),
            };
            let listed = linker.listed_name(&workflow).unwrap_or_else(|_| workflow.clone());
            let filter =
                RunFilter { workflow: Some(listed), limit: Some(RUNS_SEARCHED), ..RunFilter::default() };
            let runs = self.project.runs(&filter).await?.into_iter();
            let recent_runs: Vec<_> =
                runs.filter(|run| is_started_by(&run.run_id, &name)).take(RECENT_RUNS).collect();
            let last_run = recent_runs.first().cloned();
            let (when, next) = match &trigger.source {
                TriggerSource::Schedule(schedule) => {
                    let times =
                        std::iter::successors(Some(Timestamp::now()), |time| schedule.times.after(*time));
                    (schedule.times.to_string(), times.skip(1).take(NEXT_TIMES).collect())
                }
                TriggerSource::Webhook(webhook) => {
                    (format!("POST /hooks/{name} ({})", webhook.verifier.scheme()), Vec::new())
                }
                TriggerSource::Run(watch) => {
                    let runs =
                        watch.workflows.as_ref().map_or("any run".to_owned(), |names| names.join(" or "));
                    (format!("{runs} has {}", watch.status), Vec::new())
                }
            };
            summaries.push(TriggerSummary { name, workflow, when, next, last_run, recent_runs });
        }
        Ok(summaries)
    }

    /// Runs a trigger's workflow now, with a sample of `trigger` in its state. `overrides` replace fields of that
    /// sample. A schedule's own times fire as they would have.
    pub async fn fire(self, name: &str, overrides: Map<String, Value>) -> Result<Outcome> {
        let Firing { workflow, input, trigger, .. } = self.sample(name, overrides)?;
        let workflow = self.project.workflow(&workflow).await?;
        workflow.begin(workflow.triggered_start(input, trigger)?, Vec::new(), Default::default()).await
    }

    /// The occasion that [`Triggers::fire`] makes up.
    #[doc(hidden)]
    pub fn sample(self, name: &str, overrides: Map<String, Value>) -> Result<Firing> {
        let config = self.workspace.config.current()?;
        let Some(trigger) = config.triggers.get(name) else {
            let help = suggest(name, config.triggers.keys().map(|known| known.get_ref()));
            return Err(refused!(Missing, "tenon.toml has no trigger `{name:.80}`"; "{help}"));
        };
        if trigger.workflow().is_none() {
            return Err(refused!(Invalid,
                "the trigger `{name}` sends an event, and starts no run"; "try it with `tenon send EVENT KEY JSON`"
            ));
        }
        let mut details = match &trigger.source {
            TriggerSource::Schedule(_) => {
                json!({ "scheduled_for": format!("{:.0}", Timestamp::now()), "previous": null })
            }
            TriggerSource::Webhook(_) => json!({ "body": {}, "headers": {}, "query": {} }),
            TriggerSource::Run(watch) => {
                let workflow = watch.workflows.iter().flatten().next().map_or("sample", String::as_str);
                let error = json!({ "kind": "guest_error", "message": "This is a sample." });
                let error = (watch.status == tenon_store::Status::Failed).then_some(error);
                json!({ "run_id": "sample", "workflow": workflow, "error": error, "reply": "", "pauses": [] })
            }
        };
        for (field, value) in overrides {
            let Some(sample) = details.get_mut(&field) else {
                let help = suggest(&field, details.as_object().into_iter().flat_map(Map::keys));
                return Err(refused!(Invalid, "the trigger `{name}` has no field `{field:.80}`"; "{help}"));
            };
            *sample = value;
        }
        Ok(Firing::new(name, trigger, run_id(&[name], &new_occasion()), details))
    }
}
