//! Runs a case, and gathers what the run did.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use tenon_base::{Error, FaultKind, Refusal, Result, lock, message, new_id};
use tenon_graph::{FileEntry, parse_json, text_of};
use tenon_journal::{Failure, Outcome, Span, SpanKind, Usage};
use tenon_link::Kind;
use tenon_project::internals::{Isolated, program_of, wrapper_of};
use tenon_project::{Input, NewEvent, Workflow};
use tenon_store::{Durability, KvWrite, Status};
use tokio::sync::OnceCell;

use crate::case::{CannedEvent, Case, CaseTarget};
use crate::mocks::{CaseMocks, Realism};
use crate::scratch::Scratch;

/// Links each target once, and gives each case a store and mocks of its own.
pub(crate) struct CaseRunner {
    base: Isolated,
    realism: Realism,
    /// By target, and for a node also by its data.
    workflows: Mutex<HashMap<(CaseTarget, String), LinkedOnce>>,
    kv_scopes: Mutex<HashMap<String, String>>,
}

type LinkedOnce = Arc<OnceCell<Result<Workflow>>>;

/// What a case's run did.
pub(crate) struct Observed {
    /// An object with the keys that `expect` takes.
    pub value: Value,
    /// What the case lacks or has wrong.
    pub gaps: Vec<String>,
    pub unused_answer: Option<usize>,
    pub unused_replies: Vec<(&'static str, usize)>,
    /// Whether a `wait` took each of the case's events.
    pub taken_events: Vec<bool>,
    pub usage: Usage,
    pub duration: Duration,
}

impl CaseRunner {
    pub fn new(base: Isolated, realism: Realism) -> Self {
        Self { base, realism, workflows: Mutex::default(), kv_scopes: Mutex::default() }
    }

    pub async fn link(&self, case: &Case) -> Result<Workflow> {
        let target = case.target.as_ref().expect("the case was checked");
        let data = case.input.clone().filter(|_| target.kind == Kind::Node).unwrap_or_else(|| json!({}));
        let linked = lock(&self.workflows).entry((target.clone(), data.to_string())).or_default().clone();
        let link = || async {
            let (project, name) = (&self.base.project, &target.name);
            let workflow = match target.kind {
                Kind::Agent => Box::pin(project.agent(name)).await?,
                Kind::Tool => wrapper_of(&Box::pin(project.tool(name)).await?).clone(),
                Kind::Node => Box::pin(self.base.node(name, &data)).await?,
                _ => Box::pin(project.workflow(name)).await?,
            };
            self.base.keep(&workflow).await.map(|()| workflow)
        };
        linked.get_or_init(link).await.clone()
    }

    /// Fails only if the case cannot be run at all.
    pub async fn run(&self, case: Arc<Case>) -> Result<Observed> {
        let (workflow, project) = (self.link(&case).await?, &self.base.project);
        let writable = project.internals().workspace.config.writable_dirs();
        let scratch = Scratch::new(project.root(), &writable, &case.files)
            .map_err(|cause| Error::System(message!("cannot write the case's `files`: {cause}")))?;
        let mocks = Arc::new(CaseMocks::new(case.clone(), self.realism.clone(), scratch));
        let isolated = self.base.for_case(mocks.clone());
        Box::pin(self.prepare(&isolated, &case)).await?;

        let kind = case.target.as_ref().map(|target| target.kind);
        let thread = (kind == Some(Kind::Agent) || !case.history.is_empty()).then(new_id);
        let (timezone, locale) = (case.timezone.clone(), case.locale.clone());
        let common = Input { state: case.state.clone(), thread, timezone, locale, ..Input::default() };
        let (mut earlier_usage, mut earlier_steps) = (Vec::new(), Vec::new());
        for (number, message) in (1..).zip(&case.history) {
            let input = Input { message: Some(message.clone()), ..common.clone() };
            let Outcome { run_id, status, error, usage, .. } =
                isolated.run(&workflow, input, None, None).await?;
            if !case.events.is_empty() {
                earlier_steps.extend(isolated.project.trace(&run_id).await?.spans);
            }
            let mut log = lock(&mocks.log);
            if status != Status::Completed {
                let cause = error.map(|error| format!(": {error}")).unwrap_or_default();
                log.gaps.insert(format!("message {number} of `history` ended as {status}{cause}"));
            }
            (log.requests, log.calls, log.prompts) = Default::default();
            earlier_usage.push(usage);
        }

        let arguments = (kind == Some(Kind::Tool)).then(|| arguments_of(&case));
        let input = Input { message: case.message.clone(), attachments: case.attached.clone(), ..common };
        let began = Instant::now();
        let ran = isolated.run(&workflow, input, case.trigger.clone(), arguments).await;
        let duration = began.elapsed();
        let (outcome, steps) = match ran {
            // A case may expect its input to be refused.
            Err(Error::Refused(Refusal::Invalid, message)) => {
                let error =
                    Some(Failure { kind: FaultKind::InvalidInput, message: message.into(), node_id: None });
                (Outcome { error, ..Outcome::empty(String::new(), Status::Failed) }, Vec::new())
            }
            ran => {
                let outcome = ran?;
                let steps = isolated.project.trace(&outcome.run_id).await?.spans;
                (outcome, steps)
            }
        };
        let usage = earlier_usage.into_iter().fold(outcome.usage, add_usage);
        let mut value = describe(&workflow, kind, outcome, &steps);
        (value["kv"], value["files"]) =
            (Box::pin(self.kv_of(&isolated, &case)).await?, mocks.scratch.contents());
        let log = std::mem::take(&mut *lock(&mocks.log));
        (value["requests"], value["prompts"]) = (log.requests.into(), log.prompts.into());
        value["calls"] = log.calls.into_values().collect();
        let unused_answer = (log.answers_given < case.answers.len()).then_some(log.answers_given);
        let (gaps, unused_replies) = (log.gaps.into_iter().collect(), mocks.unused_replies());
        earlier_steps.extend(steps);
        let taken_events = taken_events(&case, &earlier_steps);
        Ok(Observed { value, gaps, unused_answer, unused_replies, taken_events, usage, duration })
    }

    async fn prepare(&self, isolated: &Isolated, case: &Case) -> Result<()> {
        let internals = isolated.project.internals();
        for (owner, data) in &case.kv {
            let scope = self.kv_scope(owner).await?;
            for (key, value) in data {
                let write = KvWrite::new(&scope, key, Some(value.to_string().into_bytes()));
                internals.workspace.store.kv_put(write, Durability::Process).await?;
            }
        }
        for event in &case.events {
            let (name, key, data) =
                (event.name.clone(), text_of(&event.key).into_owned(), event.data.clone());
            internals.post(NewEvent { name, key, data, ..NewEvent::default() }, false).await?;
        }
        Ok(())
    }

    /// The data of each tool and node type that the case gives or expects data for.
    async fn kv_of(&self, isolated: &Isolated, case: &Case) -> Result<Value> {
        let expected = case.expect.get("kv").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        let (store, mut all) = (&isolated.project.internals().workspace.store, Map::new());
        for owner in BTreeSet::from_iter(expected.chain(case.kv.keys()).chain(&case.observed_kv)) {
            let entries = store.kv_entries(&self.kv_scope(owner).await?, "", None, usize::MAX).await?;
            let parsed = |(key, value): (String, Vec<u8>)| {
                let text = String::from_utf8_lossy(&value);
                (key, parse_json(&text).unwrap_or_else(|_| Value::from(&*text)))
            };
            all.insert(owner.clone(), entries.into_iter().map(parsed).collect());
        }
        Ok(all.into())
    }

    async fn kv_scope(&self, owner: &str) -> Result<String> {
        if let Some(scope) = lock(&self.kv_scopes).get(owner) {
            return Ok(scope.clone());
        }
        let scope = Box::pin(self.base.kv_scope(owner)).await?;
        lock(&self.kv_scopes).insert(owner.to_owned(), scope.clone());
        Ok(scope)
    }
}

/// A tool's arguments. One that is the name of an attachment stands for that file.
fn arguments_of(case: &Case) -> Value {
    let mut arguments = case.input.clone().unwrap_or_else(|| json!({}));
    for value in arguments.as_object_mut().into_iter().flat_map(Map::values_mut) {
        let is_named = |file: &&FileEntry| value.as_str() == Some(&file.name);
        if let Some(file) = case.attached.iter().map(|file| file.entry()).find(is_named) {
            *value = json!(file);
        }
    }
    arguments
}

fn add_usage(total: Usage, more: Usage) -> Usage {
    let estimated_cost = total.estimated_cost.zip(more.estimated_cost).map(|(left, right)| left + right);
    Usage { total_tokens: total.total_tokens + more.total_tokens, estimated_cost, ..total }
}

fn describe(workflow: &Workflow, kind: Option<Kind>, outcome: Outcome, steps: &[Span]) -> Value {
    let Outcome { status, reply, mut state, pauses, error, warnings, .. } = outcome;
    let nodes = program_of(workflow).workflows.values().flat_map(|workflow| &workflow.graph.nodes);
    let mut visits: Map<_, _> =
        nodes.filter(|node| node.kind != "start").map(|node| (node.id.clone(), 0.into())).collect();
    count_visits(steps, &mut visits);
    let (result, handle) = match kind {
        Some(Kind::Tool) => (state.shift_remove("result"), None),
        Some(Kind::Node) => (None, steps.first().and_then(|step| step.detail.get("handle")).cloned()),
        _ => (None, None),
    };
    json!({
        "status": status, "reply": reply, "state": state, "result": result, "handle": handle, "error": error,
        "pauses": pauses, "path": path_of(steps), "visits": visits,
        "warnings": Vec::from_iter(warnings.into_iter().map(|warning| warning.message)),
        "program_errors": program_errors(steps),
    })
}

/// Events of one name and key are taken in the order in which they were sent.
fn taken_events(case: &Case, steps: &[Span]) -> Vec<bool> {
    let mut waits = effects_of("event", steps);
    waits.retain(|wait| wait.detail.contains_key("result"));
    let take = |event: &CannedEvent| {
        let fits = |wait: &&Span| {
            let request = &wait.detail["request"];
            request["name"] == event.name && text_of(&request["key"]) == text_of(&event.key)
        };
        waits.iter().position(fits).map(|index| waits.swap_remove(index)).is_some()
    };
    case.events.iter().map(take).collect()
}

/// The messages with which a model's programs failed. An agent goes on after those.
pub(crate) fn program_errors(steps: &[Span]) -> Vec<&str> {
    let programs =
        effects_of("tool", steps).into_iter().filter(|call| call.detail["request"]["name"] == "run_code");
    programs.filter_map(|program| program.detail.get("error")?["message"].as_str()).collect()
}

/// The effects of one kind at any depth, without those whose outcome was copied from an earlier attempt.
fn effects_of<'a>(kind: &str, spans: &'a [Span]) -> Vec<&'a Span> {
    let within = |span: &'a Span| {
        let is_wanted = span.detail.get("effect").is_some_and(|effect| effect == kind)
            && span.detail.get("reused").is_none_or(|reused| reused == false);
        is_wanted.then_some(span).into_iter().chain(effects_of(kind, &span.children))
    };
    spans.iter().flat_map(within).collect()
}

pub(crate) fn path_of(steps: &[Span]) -> Vec<&str> {
    steps.iter().map(|step| step.name.as_str()).collect()
}

fn count_visits(spans: &[Span], visits: &mut Map<String, Value>) {
    for span in spans {
        if let Some(count) = visits.get_mut(&span.name).filter(|_| span.kind == SpanKind::Step) {
            *count = (count.as_u64().unwrap_or(0) + 1).into();
        }
        count_visits(&span.children, visits);
    }
}

/// Runs `work` on other threads, and stops it if the result is no longer wanted.
pub(crate) async fn spawned<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let mut task = tokio::task::JoinSet::new();
    task.spawn(work);
    let joined = task.join_next().await.expect("there is one task");
    joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
