//! Translates a run's events into the parts that a chat shows.
//!
//! Events may be missing, because the journal keeps no tokens or tool calls. The parts are well formed
//! anyway: each text ends, each call comes before its end, and a run that ends leaves nothing open.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use tenon_graph::FileEntry;
use tenon_journal::{Annotations, Decision, EventKind, Outcome, Pause, PauseKind, Payload, raw_json};
use tenon_model::Citation;
use tenon_store::Status;

use super::QuestionId;
use crate::RunEvent;

/// One part of a response. Ids are unique in their thread.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the variants say what their fields are")]
pub enum ChatPart {
    /// A text begins. Several texts may be open at once.
    TextStart { id: String },
    /// A text continues.
    Text { id: String, delta: String },
    /// A text is complete.
    TextEnd { id: String },
    /// A model's reasoning begins.
    ReasoningStart { id: String },
    /// The reasoning continues.
    Reasoning { id: String, delta: String },
    /// The reasoning is complete.
    ReasoningEnd { id: String },
    /// The response cites a source.
    Source { id: String, citation: Citation },
    /// The response has a file.
    File { entry: FileEntry },
    /// A tool is called, or will be called once a person approves. `parent` is the program that makes the call.
    Call { id: String, parent: Option<String>, name: String, arguments: Arc<RawValue>, awaits_approval: bool },
    /// A call is over.
    CallEnd { id: String, end: CallEnd },
    /// The run has stopped. It waits for answers to the questions in `asked`.
    End { outcome: Box<Outcome>, asked: Vec<OpenQuestion> },
}

/// How a call ended.
#[derive(Clone, Debug)]
pub enum CallEnd {
    /// The call returned this result, which is null if no event carried it.
    Returned(Payload<Value>),
    /// The call failed with this error.
    Failed(String),
    /// A person rejected the call.
    Rejected,
}

/// A pause, or one call of an approval, that waits for a reply.
#[derive(Clone, Debug)]
pub struct OpenQuestion {
    /// The id that a reply quotes.
    pub id: String,
    /// The kind of answer that the question takes.
    pub kind: PauseKind,
    /// The question's text.
    pub prompt: String,
    /// For an approval, the id of the [`ChatPart::Call`].
    pub call: Option<String>,
}

/// The node that an event came from.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct EventNode {
    frame: String,
    node_id: String,
}

struct OpenText {
    origin: EventNode,
    id: String,
    text: String,
}

struct OpenCall {
    id: String,
    origin: EventNode,
    name: String,
    call_id: String,
    /// The id of the part that shows the program which makes the call.
    parent: Option<String>,
    arguments: Arc<RawValue>,
    /// The id of the approval that the call waited for.
    pause: Option<String>,
    is_shown: bool,
    has_begun: bool,
}

#[derive(Default)]
pub(super) struct PartBuilder {
    run_id: String,
    /// The id of the last event that the client already has. Events up to that id give no parts.
    seen: u64,
    /// Whether the parts begin a new message, which must show the open calls again.
    begins_message: bool,
    latest_event: u64,
    texts: Vec<OpenText>,
    /// The complete texts since the last question, which keep the reply from being sent twice.
    finished_texts: HashSet<String>,
    /// The ids of the open parts of reasoning.
    reasoning: Vec<(EventNode, String)>,
    /// The nodes whose current reasoning came as tokens, so that their annotations must not repeat it.
    has_streamed_reasoning: HashSet<EventNode>,
    /// The address and the title of each source that has been sent.
    sources: HashSet<(String, String)>,
    calls: Vec<OpenCall>,
    approvals: HashSet<String>,
    /// The decisions on approvals, by the pause's id.
    pub decisions: HashMap<String, Decision>,
    /// The files that earlier responses of the run have had.
    pub sent_files: HashSet<FileEntry>,
    parts: VecDeque<ChatPart>,
    /// Whether the events are new to the client by now.
    is_live: bool,
}

impl PartBuilder {
    pub fn new(run_id: &str, seen: u64, begins_message: bool) -> Self {
        Self { run_id: run_id.to_owned(), seen, begins_message, latest_event: seen, ..Self::default() }
    }

    pub fn next_part(&mut self) -> Option<ChatPart> {
        self.parts.pop_front()
    }

    /// Whether the client has had earlier parts of the run.
    pub fn follows_earlier_parts(&self) -> bool {
        self.seen > 0
    }

    pub fn lacks_decisions(&self) -> bool {
        self.calls.iter().flat_map(|call| &call.pause).any(|pause| !self.decisions.contains_key(pause))
    }

    pub fn add_event(&mut self, RunEvent { id, event, .. }: &RunEvent) {
        if *id > self.seen {
            self.go_live();
            self.latest_event = *id;
        }
        let origin =
            |node_id: &str| EventNode { frame: event.frame.to_string(), node_id: node_id.to_owned() };
        let new_id = format!("{}:{id}", self.run_id);
        match &event.kind {
            EventKind::Token { node_id, delta, publish_reply: true } if !delta.is_empty() => {
                let origin = origin(node_id);
                self.end_reasoning(Some(&origin));
                self.add_text(origin, new_id, delta);
            }
            EventKind::Reasoning { node_id, delta, publish_reasoning: true } if !delta.is_empty() => {
                self.has_streamed_reasoning.insert(origin(node_id));
                self.add_reasoning(origin(node_id), new_id, delta);
            }
            EventKind::Annotations(annotations) => {
                self.add_annotations(origin(&annotations.node_id), new_id, annotations)
            }
            EventKind::ToolCall { node_id, name, call_id, parent_call_id, inputs } => {
                let origin = origin(node_id);
                let parent = self.part_of(&origin, parent_call_id.as_deref());
                self.end_texts(Some(&origin));
                let approved =
                    self.calls.iter().position(|call| !call.has_begun && call.is(&origin, name, call_id));
                let mut call = match approved {
                    Some(index) => self.calls.remove(index),
                    None => {
                        OpenCall { parent, ..OpenCall::new(new_id, origin, name, call_id, inputs.clone()) }
                    }
                };
                call.has_begun = true;
                self.show(&mut call, false);
                self.calls.push(call);
            }
            EventKind::ToolResult { node_id, name, call_id, result, is_error } => {
                let origin = origin(node_id);
                let Some(index) = self.calls.iter().rposition(|call| call.is(&origin, name, call_id)) else {
                    return;
                };
                let call = self.calls.remove(index);
                let end = if *is_error {
                    CallEnd::Failed(result.text().into_owned())
                } else {
                    CallEnd::Returned(result.clone())
                };
                self.end_call(call, end);
            }
            EventKind::ToolApprovalRequired(pause) => self.add_approval(origin(&pause.node_id), pause),
            EventKind::HumanInputRequired(_) => self.finished_texts.clear(),
            EventKind::StepCompleted { node_id, .. } => self.end_step(&origin(node_id), None),
            EventKind::StepFailed { node_id, error, .. } => {
                self.end_step(&origin(node_id), Some(error.to_string()))
            }
            EventKind::TraceStarted { .. } => self.end_texts(None),
            _ => {}
        }
    }

    /// Adds the last parts. Returns the id of the question for text that the response ends with, if any.
    pub fn end(&mut self, outcome: &Outcome) -> Option<String> {
        self.go_live();
        self.end_texts(None);
        let mut asked = Vec::new();
        match outcome.status {
            Status::Paused => {
                // The stream that continues this message assumes that the message has every open call.
                let is_open = |id: &str| outcome.pauses.iter().any(|pause| pause.id == id);
                self.show_all(|call| !call.pause.as_deref().is_some_and(is_open), false);
                let first = |kind| outcome.pauses.iter().find(|pause| pause.kind == kind);
                let question =
                    first(PauseKind::Input).or(first(PauseKind::UnknownOutcome)).or(first(PauseKind::Event));
                if let Some(question) =
                    question.filter(|_| self.latest_event > self.seen || self.begins_message)
                {
                    self.add_whole_text(&format!("{}:question", self.latest_event), &question.prompt);
                }
                outcome.pauses.iter().for_each(|pause| self.ask(pause, &mut asked));
            }
            Status::Completed => {
                self.end_calls(None, None);
                if !self.finished_texts.contains(outcome.reply.trim()) {
                    self.add_whole_text("reply", &outcome.reply);
                }
            }
            status => {
                let cause = outcome.error.as_ref().map(ToString::to_string);
                self.end_calls(None, Some(cause.unwrap_or_else(|| format!("the run was {status}"))));
            }
        }
        let question =
            asked.iter().find(|asked| asked.kind == PauseKind::Input).map(|asked| asked.id.clone());
        // A response that waits for an approval goes on later, and gets its files then.
        if outcome.status == Status::Completed || question.is_some() {
            let sent = std::mem::take(&mut self.sent_files);
            for entry in outcome.files.iter().filter(|entry| !sent.contains(*entry)) {
                self.push(ChatPart::File { entry: entry.clone() });
            }
        }
        self.push(ChatPart::End { outcome: outcome.clone().into(), asked });
        question
    }

    fn ask(&mut self, pause: &Pause, asked: &mut Vec<OpenQuestion>) {
        self.add_approval(EventNode { frame: String::new(), node_id: pause.node_id.clone() }, pause);
        let shown = self.show_all(|call| call.pause.as_ref() == Some(&pause.id), true);
        let mut ids: Vec<_> = shown.into_iter().map(Some).collect();
        ids.extend((pause.kind != PauseKind::Approval).then_some(None));
        for (position, call) in ids.into_iter().enumerate() {
            let (run_id, seen) = (self.run_id.clone(), self.latest_event);
            let id = QuestionId { seen, pause: pause.id.clone(), call: position, run_id }.to_string();
            asked.push(OpenQuestion { id, kind: pause.kind, prompt: pause.prompt.clone(), call });
        }
    }

    /// An approval's calls are shown later: when they begin, or when the run stops for them.
    fn add_approval(&mut self, origin: EventNode, pause: &Pause) {
        if !self.approvals.insert(pause.id.clone()) {
            return;
        }
        for (position, tool) in pause.pending_tools.iter().enumerate() {
            let id = format!("{}:{}:{position}", self.run_id, pause.id);
            let call =
                OpenCall::new(id, origin.clone(), &tool.name, &tool.call_id, raw_json(&tool.arguments));
            let parent = self.part_of(&origin, tool.parent_call_id.as_deref());
            self.calls.push(OpenCall {
                parent,
                pause: Some(pause.id.clone()),
                is_shown: !self.is_live,
                ..call
            });
        }
    }

    fn part_of(&self, origin: &EventNode, call_id: Option<&str>) -> Option<String> {
        let call_id = call_id?;
        self.calls
            .iter()
            .rfind(|call| call.origin == *origin && call.call_id == call_id)
            .map(|call| call.id.clone())
    }

    fn add_annotations(&mut self, origin: EventNode, new_id: String, annotations: &Annotations) {
        let was_streamed = self.has_streamed_reasoning.remove(&origin);
        if annotations.publish_reasoning && !was_streamed && !annotations.reasoning.is_empty() {
            self.add_reasoning(origin.clone(), new_id.clone(), &annotations.reasoning);
        }
        self.end_reasoning(Some(&origin));
        for (position, citation) in annotations.citations.iter().cloned().enumerate() {
            let source = (citation.url.clone(), citation.title.clone());
            if annotations.publish_reply && self.is_live && self.sources.insert(source) {
                self.push(ChatPart::Source { id: format!("{new_id}:{position}"), citation });
            }
        }
    }

    /// Shows the calls that match, and returns their ids.
    fn show_all(&mut self, matches: impl Fn(&OpenCall) -> bool, awaits_approval: bool) -> Vec<String> {
        let (mut calls, mut ids) = (std::mem::take(&mut self.calls), Vec::new());
        for call in calls.iter_mut().filter(|call| matches(call)) {
            self.show(call, awaits_approval);
            ids.push(call.id.clone());
        }
        self.calls = calls;
        ids
    }

    fn show(&mut self, call: &mut OpenCall, awaits_approval: bool) {
        if !std::mem::replace(&mut call.is_shown, true) {
            let (id, name, arguments) = (call.id.clone(), call.name.clone(), call.arguments.clone());
            self.push(ChatPart::Call { id, parent: call.parent.clone(), name, arguments, awaits_approval });
        }
    }

    fn end_step(&mut self, origin: &EventNode, error: Option<String>) {
        self.end_texts(Some(origin));
        self.end_calls(Some(origin), error);
    }

    fn end_call(&mut self, mut call: OpenCall, end: CallEnd) {
        let decision = call.pause.as_ref().and_then(|pause| self.decisions.get(pause));
        let is_rejected = decision.is_some_and(|decision| !decision.approves(&call.call_id));
        self.show(&mut call, false);
        self.push(ChatPart::CallEnd { id: call.id, end: if is_rejected { CallEnd::Rejected } else { end } });
    }

    /// Ends the calls whose results no event has carried. Without an `origin`, it ends those of every node.
    fn end_calls(&mut self, origin: Option<&EventNode>, error: Option<String>) {
        let ended: Vec<_> =
            self.calls.extract_if(.., |call| origin.is_none_or(|it| *it == call.origin)).collect();
        for call in ended {
            self.end_call(
                call,
                error.clone().map_or(CallEnd::Returned(Payload::new(Value::Null)), CallEnd::Failed),
            );
        }
    }

    fn add_text(&mut self, origin: EventNode, new_id: String, delta: &str) {
        let index = self.texts.iter().position(|open| open.origin == origin).unwrap_or(self.texts.len());
        if index == self.texts.len() {
            self.push(ChatPart::TextStart { id: new_id.clone() });
            self.texts.push(OpenText { origin, id: new_id, text: String::new() });
        }
        self.texts[index].text.push_str(delta);
        self.push(ChatPart::Text { id: self.texts[index].id.clone(), delta: delta.to_owned() });
    }

    fn add_reasoning(&mut self, origin: EventNode, new_id: String, delta: &str) {
        let open = self.reasoning.iter().find(|(open, _)| *open == origin).map(|(_, id)| id.clone());
        let id = open.unwrap_or_else(|| {
            self.push(ChatPart::ReasoningStart { id: new_id.clone() });
            self.reasoning.push((origin, new_id.clone()));
            new_id
        });
        self.push(ChatPart::Reasoning { id, delta: delta.to_owned() });
    }

    /// Without an `origin`, this ends the reasoning of every node.
    fn end_reasoning(&mut self, origin: Option<&EventNode>) {
        let ended: Vec<_> =
            self.reasoning.extract_if(.., |(open, _)| origin.is_none_or(|it| it == open)).collect();
        ended.into_iter().for_each(|(_, id)| self.push(ChatPart::ReasoningEnd { id }));
    }

    /// Ends texts and reasoning. Without an `origin`, it ends those of every node.
    fn end_texts(&mut self, origin: Option<&EventNode>) {
        self.end_reasoning(origin);
        let ended: Vec<_> =
            self.texts.extract_if(.., |open| origin.is_none_or(|it| *it == open.origin)).collect();
        for OpenText { id, text, .. } in ended {
            self.finished_texts.insert(text.trim().to_owned());
            self.push(ChatPart::TextEnd { id });
        }
    }

    fn add_whole_text(&mut self, label: &str, text: &str) {
        if !text.trim().is_empty() {
            self.add_text(EventNode::default(), format!("{}:{label}", self.run_id), text);
            self.end_texts(None);
        }
    }

    fn go_live(&mut self) {
        if !self.is_live {
            self.end_texts(None);
            self.calls.iter_mut().for_each(|call| call.is_shown &= !self.begins_message);
            self.is_live = true;
        }
    }

    fn push(&mut self, part: ChatPart) {
        self.parts.extend(self.is_live.then_some(part));
    }
}

impl OpenCall {
    fn new(id: String, origin: EventNode, name: &str, call_id: &str, arguments: Arc<RawValue>) -> Self {
        let (name, call_id) = (name.to_owned(), call_id.to_owned());
        Self {
            id,
            origin,
            name,
            call_id,
            parent: None,
            arguments,
            pause: None,
            is_shown: false,
            has_begun: false,
        }
    }

    fn is(&self, origin: &EventNode, name: &str, call_id: &str) -> bool {
        self.origin == *origin && self.call_id == call_id && self.name == name
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};
    use tenon_journal::{Changes, Event};

    use super::*;

    fn random_event(random: &mut fastrand::Rng, id: u64) -> RunEvent {
        let (node, call) = (random.u8(..2).to_string(), random.u8(..2).to_string());
        let fields = json!({
            "node_id": node, "publish_reply": true, "publish_reasoning": true, "reasoning": "y",
            "citations": [{ "url": random.u8(..3).to_string() }], "kind": "approval", "prompt": "",
            "id": format!("p{}", random.u8(..4)), "pending_tools": [{ "name": "t", "arguments": {}, "call_id": call }],
        });
        let (node_id, call_id, name, delta) = (node.into(), call.into(), "t".into(), "x".into());
        let kind = match random.u8(..9) {
            0 | 1 => EventKind::Token { node_id, delta, publish_reply: true },
            2 => EventKind::Reasoning { node_id, delta, publish_reasoning: true },
            3 => EventKind::ToolCall { node_id, name, call_id, parent_call_id: None, inputs: raw_json(&()) },
            4 => EventKind::ToolResult {
                node_id,
                name,
                call_id,
                result: Payload::new(fields),
                is_error: false,
            },
            5 => EventKind::ToolApprovalRequired(from_value(fields).unwrap()),
            6 => EventKind::Annotations(from_value(fields).unwrap()),
            7 => EventKind::TraceStarted { workflow: name, resumed: true },
            _ => EventKind::StepCompleted {
                node_id,
                node_type: name,
                node_title: None,
                handle: delta,
                duration_ms: 0.0,
                changes: Payload::new(Changes(Vec::new())),
                usage: None,
            },
        };
        let event = Event::new("r".into(), "", kind);
        let (json, kept) = (serde_json::to_string(&event).unwrap(), RunEvent::new(id, event));
        assert_eq!(kept.json(), json);
        assert!(json.starts_with(&format!(r#"{{"event":"{}","#, kept.event.name())));
        kept
    }

    #[test]
    fn any_events_give_parts_that_open_once_and_close_once() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let mut builder = PartBuilder::new("r", random.u64(..20), true);
            (1..random.u64(1..40)).for_each(|id| builder.add_event(&random_event(&mut random, id)));
            builder.end(&Outcome {
                run_id: "r".to_owned(),
                status: random.choice([Status::Completed, Status::Failed, Status::Cancelled]).unwrap(),
                reply: "x".to_owned(),
                state: Default::default(),
                files: Vec::new(),
                pauses: Vec::new(),
                error: None,
                warnings: Vec::new(),
                usage: tenon_model::TokenUsage::default().into(),
                thread_id: None,
                is_outdated: false,
            });
            let (mut open, mut used) = (HashSet::new(), HashSet::new());
            assert!(matches!(builder.parts.back(), Some(ChatPart::End { .. })));
            while let Some(part) = builder.next_part() {
                match part {
                    ChatPart::TextStart { id }
                    | ChatPart::ReasoningStart { id }
                    | ChatPart::Call { id, .. } => {
                        assert!(used.insert(id.clone()) && open.insert(id));
                    }
                    ChatPart::Text { id, .. } | ChatPart::Reasoning { id, .. } => assert!(open.contains(&id)),
                    ChatPart::Source { id, .. } => assert!(used.insert(id)),
                    ChatPart::TextEnd { id }
                    | ChatPart::ReasoningEnd { id }
                    | ChatPart::CallEnd { id, .. } => {
                        assert!(open.remove(&id))
                    }
                    ChatPart::File { .. } => panic!("the outcome has no files"),
                    ChatPart::End { .. } => assert!(open.is_empty(), "{open:?}"),
                }
            }
        }
    }
}
