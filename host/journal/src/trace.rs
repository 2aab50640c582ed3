//! Reads a journal as a tree of steps, their branches, their calls and the calls' effects.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use serde_json::{Map, Value, json};
use tenon_base::Result;
use tenon_store::Status;

use crate::{
    Actor, Annotations, CallKey, EffectClass, EffectKey, Entry, History, Outcome, Purpose, Step, Usage,
};

/// All that a run has done.
#[derive(Clone, Debug, Serialize)]
pub struct Trace {
    /// Where the run stands.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The name of the run's workflow.
    pub workflow: String,
    /// Who started the run, if that was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_by: Option<Actor>,
    /// When the run began, in microseconds since the Unix epoch.
    pub start_us: u64,
    /// The time until the run's last entry, pauses included.
    pub duration_us: u64,
    /// When the run last paused or failed before it was resumed, or else when it began.
    #[serde(skip)]
    pub resumed_us: u64,
    /// The steps of the run's main path.
    #[serde(rename = "steps")]
    pub spans: Vec<Span>,
}

/// One thing that a run did.
#[derive(Clone, Debug, Serialize)]
pub struct Span {
    /// The kind of span.
    pub kind: SpanKind,
    /// A node's id, a branch's id, a request or a message.
    pub name: String,
    /// When the span began, in microseconds since the Unix epoch.
    pub start_us: u64,
    /// The span's duration, or `None` if the span has not ended.
    pub duration_us: Option<u64>,
    /// The fields that depend on the kind, which `docs/runs.md` lists.
    #[serde(flatten)]
    pub detail: Map<String, Value>,
    /// The spans within this span.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Span>,
    /// The key of the effect, if the span is an effect.
    #[serde(skip)]
    pub effect: Option<EffectKey>,
}

/// The kinds of [`Span`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    /// A visit to a node.
    Step,
    /// A branch or a child workflow.
    Branch,
    /// A request, a call of a tool or a model, a question, a wait, or a use of stored data.
    Effect,
    /// A guest's message.
    Log,
    /// A prompt was shortened, or a history compacted.
    Context,
    /// An attempt that failed, or a use of the state that was denied.
    Failure,
}

impl Trace {
    pub fn read(run_id: &str, status: Status, batches: &[Vec<u8>]) -> Result<Self> {
        let history = History::read(batches, Purpose::Resume)?;
        let (start_us, mut tree) = (history.start.time, Tree::default());
        crate::parse(batches).flatten().for_each(|entry| tree.add(entry));
        Ok(Self {
            outcome: Outcome { status, ..history.outcome(run_id) },
            workflow: history.start.workflow,
            started_by: history.start.started_by,
            start_us,
            duration_us: tree.last_time.saturating_sub(start_us),
            resumed_us: tree.resumed.max(start_us),
            spans: tree.into_roots(),
        })
    }
}

/// Spans in the order of their first entry, so each comes after its parent.
#[derive(Default)]
struct Tree {
    spans: Vec<(Option<usize>, Span)>,
    frames: HashMap<String, usize>,
    visits: HashMap<(String, u32), usize>,
    effects: HashMap<CallKey, Vec<usize>>,
    /// The span of the effect that made each nested call.
    callers: HashMap<CallKey, usize>,
    occurrences: HashMap<CallKey, usize>,
    spent: HashMap<usize, tenon_model::TokenUsage>,
    /// The annotations that belong to the next result of each call.
    annotations: HashMap<CallKey, Annotations>,
    steps: u64,
    last_time: u64,
    last_end: u64,
    resumed: u64,
}

impl Tree {
    fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Visit { frame, visit, node, node_type, time } => {
                let span = self.visit(&frame, visit, time);
                self.spans[span].1.name = node.into_owned();
                self.describe(span, json!({ "node_type": node_type }));
            }
            Entry::Step(step) => self.add_step(&step),
            Entry::Failed(failed) => {
                let visit = self.visit(&failed.frame, failed.visit, failed.time);
                let span = self.push(Some(visit), SpanKind::Failure, failed.failure.message, failed.time);
                self.describe(span, json!({ "error_kind": failed.failure.kind }));
                self.end(span, failed.time);
                self.end(visit, failed.time);
            }
            Entry::Intent { at, kind, class, hash, request, time, .. } => {
                let request: Value = serde_json::from_str(request.get()).unwrap_or_default();
                let parent = self.call(&at, time);
                let span = self.push(Some(parent), SpanKind::Effect, kind.label(&request), time);
                self.describe(span, json!({ "effect": kind, "attempt": at.attempt + 1, "request": request }));
                if matches!(class, EffectClass::Nested | EffectClass::Workflow) {
                    let prefix = crate::nested_prefix(&at.path, &hash);
                    let occurrence = self
                        .occurrences
                        .entry(at.nested(prefix.clone()))
                        .and_modify(|count| *count += 1)
                        .or_default();
                    self.callers.insert(at.nested(format!("{prefix}{occurrence}")), span);
                }
                let effects = self.effects.entry(at.clone()).or_default();
                self.spans[span].1.effect = Some(EffectKey { call: at, index: effects.len() });
                effects.push(span);
            }
            Entry::Result { at, index, outcome, reused, time, .. } => {
                let Some(span) = self.effect(&at, index) else { return };
                self.end(span, time);
                let annotations = self.annotations.remove(&at).unwrap_or_default();
                self.describe(
                    span,
                    match (*outcome).clone() {
                        Ok(reply) => {
                            json!({ "result": annotated(reply.into_value(), annotations), "reused": reused })
                        }
                        Err(fault) => json!({ "error": fault }),
                    },
                );
            }
            Entry::Annotated { at, annotations, .. } => {
                self.annotations.insert(at, annotations.into_owned());
            }
            Entry::Pause { at, index, pause, time, .. } => {
                self.last_time = time;
                self.effect(&at, index)
                    .into_iter()
                    .for_each(|span| self.describe(span, json!({ "pause": pause.id })));
            }
            Entry::Answer { at, index, by: Some(by), time, .. } => {
                let Some(span) = self.effect(&at, index) else { return };
                // A request whose outcome is unknown can be asked about more than once.
                let answers = self.spans[span].1.detail.entry("answers").or_insert(json!([]));
                if let Value::Array(answers) = answers {
                    answers.push(json!({ "by": by, "time_us": time }));
                }
            }
            Entry::Log { at, level, message, time } => {
                let parent = self.call(&at, time);
                let span = self.push(Some(parent), SpanKind::Log, message.into_owned(), time);
                self.describe(span, json!({ "level": level }));
                self.end(span, time);
            }
            Entry::Note { at, name, detail, time } if name == crate::DENIAL_NOTE => {
                // Format 1 has only the message, as does a denial that was too long to keep whole.
                let of_text = |_| tenon_base::fault!(Denied, "{}", tenon_graph::text_of(&detail));
                let fault = serde_json::from_value(detail.clone()).unwrap_or_else(of_text);
                let parent = self.call(&at, time);
                let span = self.push(Some(parent), SpanKind::Failure, fault.to_string(), time);
                self.describe(span, json!({ "error_kind": fault.kind, "error": fault }));
                self.end(span, time);
            }
            Entry::Note { at, name, detail, time } => {
                let parent = self.call(&at, time);
                let span = self.push(Some(parent), SpanKind::Context, name.into_owned(), time);
                self.describe(span, json!({ "output": detail }));
                self.end(span, time);
            }
            Entry::Spent { frame, visit, usage, .. } => {
                let span = self.visit(&frame, visit, self.last_time);
                let total = self.spent.entry(span).or_default();
                *total += usage;
                let usage = Usage::from(*total);
                self.describe(span, json!({ "usage": usage }));
            }
            Entry::BranchesCancelled { at, time } => self.cancel_within(&at, time),
            Entry::Resumed(_) => {
                self.resumed = self.last_end;
                // The replies that these annotations came with were lost in a crash.
                self.annotations.clear();
            }
            Entry::End(end) => (self.last_time, self.last_end) = (end.time, end.time),
            _ => {}
        }
    }

    /// Ends all that is still under way within a node's step.
    fn cancel_within(&mut self, at: &CallKey, time: u64) {
        let step = self.visit(&at.frame, at.visit, time);
        let mut within = HashSet::from([step]);
        for span in step + 1..self.spans.len() {
            if self.spans[span].0.is_some_and(|parent| within.contains(&parent)) {
                within.insert(span);
                if self.spans[span].1.duration_us.is_none() {
                    // A branch has had a duration since its first step ended.
                    let branch = self.spans[span].0.filter(|it| self.spans[*it].1.kind == SpanKind::Branch);
                    for cancelled in branch.into_iter().chain([span]) {
                        self.describe(cancelled, json!({ "cancelled": true }));
                        self.end(cancelled, time);
                    }
                }
            }
        }
    }

    fn add_step(&mut self, step: &Step) {
        self.steps += 1;
        let span = self.visit(&step.frame, step.visit, step.time);
        self.spans[span].1.name = step.node.to_string();
        let changes =
            crate::event::as_object(&step.writes, serde_json::value::Serializer).unwrap_or_default();
        self.describe(span, json!({ "step": self.steps, "node_type": step.node_type, "handle": step.handle, "changes": changes }));
        if step.cached {
            self.describe(span, json!({ "checkpoint_hit": true }));
        }
        self.end(span, step.time + step.duration);
        self.spans[span].0.into_iter().for_each(|branch| self.end(branch, step.time + step.duration));
    }

    fn visit(&mut self, frame: &str, visit: u32, time: u64) -> usize {
        let key = (frame.to_owned(), visit);
        if let Some(span) = self.visits.get(&key) {
            return *span;
        }
        let parent = self.frame(frame, time);
        let span = self.push(parent, SpanKind::Step, String::new(), time);
        self.visits.insert(key, span);
        span
    }

    fn frame(&mut self, path: &str, time: u64) -> Option<usize> {
        if let Some(span) = self.frames.get(path) {
            return Some(*span);
        }
        let (outer, last) = path.rsplit_once('/')?;
        let (visit, label) = last.split_once(':')?;
        let parent = self.visit(outer, visit.parse().ok()?, time);
        let name = label.strip_prefix('>').and_then(|path| path.rsplit('>').next()).unwrap_or(label);
        let span =
            self.push(Some(parent), SpanKind::Branch, name.replace("%2F", "/").replace("%25", "%"), time);
        self.frames.insert(path.to_owned(), span);
        Some(span)
    }

    fn call(&mut self, at: &CallKey, time: u64) -> usize {
        self.callers.get(at).copied().unwrap_or_else(|| self.visit(&at.frame, at.visit, time))
    }

    fn effect(&self, at: &CallKey, index: usize) -> Option<usize> {
        self.effects.get(at)?.get(index).copied()
    }

    fn push(&mut self, parent: Option<usize>, kind: SpanKind, name: String, start_us: u64) -> usize {
        self.last_time = self.last_time.max(start_us);
        self.spans.push((
            parent,
            Span {
                kind,
                name,
                start_us,
                duration_us: None,
                detail: Map::new(),
                children: Vec::new(),
                effect: None,
            },
        ));
        self.spans.len() - 1
    }

    fn describe(&mut self, span: usize, fields: Value) {
        if let Value::Object(fields) = fields {
            self.spans[span].1.detail.extend(fields);
        }
    }

    fn end(&mut self, span: usize, time: u64) {
        self.last_time = self.last_time.max(time);
        let span = &mut self.spans[span].1;
        span.duration_us = Some(time.saturating_sub(span.start_us));
    }

    fn into_roots(mut self) -> Vec<Span> {
        let mut roots = Vec::new();
        while let Some((parent, mut span)) = self.spans.pop() {
            span.children.reverse();
            // A guest's timer, such as a request's timeout, ends with its call and leaves no entry.
            if span.duration_us.is_none() && span.detail.get("effect").is_some_and(|kind| kind == "sleep") {
                let caller = parent.map(|parent| &self.spans[parent].1);
                let end = caller.and_then(|caller| Some(caller.start_us + caller.duration_us?));
                span.duration_us = end.and_then(|end| end.checked_sub(span.start_us));
                span.detail.extend(span.duration_us.map(|_| ("cancelled".to_owned(), true.into())));
            }
            parent.map_or(&mut roots, |parent| &mut self.spans[parent].1.children).push(span);
        }
        roots.reverse();
        roots
    }
}

fn annotated(mut result: Value, Annotations { reasoning, citations, .. }: Annotations) -> Value {
    if let Value::Object(result) = &mut result {
        result.extend((!reasoning.is_empty()).then(|| ("reasoning".to_owned(), reasoning.into())));
        result.extend((!citations.is_empty()).then(|| ("citations".to_owned(), json!(citations))));
    }
    result
}
