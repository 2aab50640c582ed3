//! From a run's events to what a chat shows.
//!
//! Events may be missing, since the journal keeps no tokens or tool calls. The pieces are well formed
//! all the same: each text ends, each call comes before its end, and a run that ends leaves none open.

use std::collections::{HashMap, HashSet, VecDeque};

use serde::Deserialize;
use serde_json::Value;
use tenon_journal::{Decision, Failure, Outcome, Pause, PauseKind, PendingTool};
use tenon_model::Citation;
use tenon_store::Status;

use super::Ticket;
use crate::RunEvent;

/// One part of a response. Ids are unique in their thread.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the variants say what their fields are")]
pub enum ChatPart {
    /// A text begins. Several may be open at once.
    TextStart { id: String },
    /// More of a text.
    Text { id: String, delta: String },
    /// A text is whole.
    TextEnd { id: String },
    /// A model's reasoning begins.
    ReasoningStart { id: String },
    /// More of it.
    Reasoning { id: String, delta: String },
    /// It is whole.
    ReasoningEnd { id: String },
    /// The response cites a source.
    Source { id: String, citation: Citation },
    /// A tool is called or, if the end is going to ask about it, would be.
    Call { id: String, name: String, arguments: Value, awaits_approval: bool },
    /// A call is over.
    CallEnd { id: String, end: CallEnd },
    /// The run has stopped, and waits for what is `asked`.
    End { outcome: Box<Outcome>, asked: Vec<OpenQuestion> },
}

/// How a call ended.
#[derive(Clone, Debug)]
pub enum CallEnd {
    /// With this result, which is null if no event gave it.
    Returned(Value),
    /// With this error.
    Failed(String),
    /// A person rejected it.
    Rejected,
}

/// A pause, or one call of an approval.
#[derive(Clone, Debug)]
pub struct OpenQuestion {
    /// What a reply to it quotes.
    pub id: String,
    /// What sort of answer it takes.
    pub kind: PauseKind,
    /// The question.
    pub prompt: String,
    /// For an approval, the id of the [`ChatPart::Call`].
    pub call: Option<String>,
}

/// The fields of the events that matter here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Heard {
    frame: String,
    node_id: String,
    delta: String,
    publish_reply: bool,
    publish_reasoning: bool,
    reasoning: String,
    citations: Vec<Citation>,
    name: String,
    call_id: String,
    inputs: Value,
    result: Value,
    is_error: bool,
    error: Option<Failure>,
    id: String,
    pending_tools: Vec<PendingTool>,
}

/// A frame, and a node's id.
type Place = (String, String);

struct OpenCall {
    id: String,
    place: Place,
    tool: PendingTool,
    /// The approval that it waited for.
    pause: Option<String>,
    is_shown: bool,
    has_begun: bool,
}

#[derive(Default)]
pub(super) struct Narrator {
    run_id: String,
    /// The reader knows of the events up to this one, so they give no pieces.
    seen: u64,
    /// Whether the pieces make a new message, which has none of the calls that are open by then.
    begins_message: bool,
    latest: u64,
    /// Each with its id and its words so far.
    texts: Vec<(Place, String, String)>,
    /// The whole texts since the last question, so that the reply is not said twice.
    said: HashSet<String>,
    /// The ids of the open pieces of reasoning.
    thoughts: Vec<(Place, String)>,
    /// Where the reasoning of the present reply has come as tokens, so that it is not told twice.
    has_streamed_reasoning: HashSet<Place>,
    /// The address and the title of each source that has been told.
    sources: HashSet<(String, String)>,
    calls: Vec<OpenCall>,
    approvals: HashSet<String>,
    /// By pause.
    pub decisions: HashMap<String, Decision>,
    pieces: VecDeque<ChatPart>,
    is_live: bool,
}

impl Narrator {
    pub fn new(run_id: &str, seen: u64, begins_message: bool) -> Self {
        Self { run_id: run_id.to_owned(), seen, begins_message, latest: seen, ..Self::default() }
    }

    pub fn next_piece(&mut self) -> Option<ChatPart> {
        self.pieces.pop_front()
    }

    pub fn lacks_decisions(&self) -> bool {
        self.calls.iter().flat_map(|call| &call.pause).any(|pause| !self.decisions.contains_key(pause))
    }

    pub fn hear(&mut self, event: &RunEvent) {
        if event.id > self.seen {
            self.go_live();
            self.latest = event.id;
        }
        let Ok(mut heard) = serde_json::from_str::<Heard>(event.json()) else { return };
        let place = (std::mem::take(&mut heard.frame), std::mem::take(&mut heard.node_id));
        let new_id = format!("{}:{}", self.run_id, event.id);
        let is_meant = |call: &OpenCall| {
            call.place == place && call.tool.call_id == heard.call_id && call.tool.name == heard.name
        };
        match event.name() {
            "token" if heard.publish_reply && !heard.delta.is_empty() => {
                self.end_thoughts(Some(&place));
                self.add_text(place, new_id, heard.delta)
            }
            "reasoning" if heard.publish_reasoning && !heard.delta.is_empty() => {
                self.has_streamed_reasoning.insert(place.clone());
                self.add_thought(place, new_id, heard.delta);
            }
            "annotations" => {
                let is_told = self.has_streamed_reasoning.remove(&place);
                if heard.publish_reasoning && !is_told && !heard.reasoning.is_empty() {
                    self.add_thought(place.clone(), new_id.clone(), heard.reasoning);
                }
                self.end_thoughts(Some(&place));
                for (position, citation) in heard.citations.into_iter().enumerate() {
                    let source = (citation.url.clone(), citation.title.clone());
                    if heard.publish_reply && self.is_live && self.sources.insert(source) {
                        self.tell(ChatPart::Source { id: format!("{new_id}:{position}"), citation });
                    }
                }
            }
            "tool_call" => {
                self.end_texts(Some(&place));
                let approved = self.calls.iter().position(|call| !call.has_begun && is_meant(call));
                let tool = PendingTool { name: heard.name, arguments: heard.inputs, call_id: heard.call_id };
                let mut call = match approved {
                    Some(index) => self.calls.remove(index),
                    None => {
                        OpenCall { id: new_id, place, tool, pause: None, is_shown: false, has_begun: true }
                    }
                };
                call.has_begun = true;
                self.show(&mut call, false);
                self.calls.push(call);
            }
            "tool_result" => {
                let Some(index) = self.calls.iter().rposition(is_meant) else { return };
                let end = match heard.is_error {
                    true => CallEnd::Failed(tenon_graph::text_of(&heard.result).into_owned()),
                    false => CallEnd::Returned(heard.result),
                };
                let call = self.calls.remove(index);
                self.end_call(call, end);
            }
            "tool_approval_required" => self.note_approval(place, &heard.id, &heard.pending_tools),
            "human_input_required" => self.said.clear(),
            "step_completed" | "step_failed" => {
                self.end_texts(Some(&place));
                self.end_calls(Some(&place), heard.error.map(|failure| failure.message));
            }
            "trace_started" => self.end_texts(None),
            _ => {}
        }
    }

    /// Returns the id of the question that it ends with, if it does.
    pub fn end(&mut self, outcome: &Outcome) -> Option<String> {
        self.go_live();
        self.end_texts(None);
        let mut asked = Vec::new();
        match outcome.status {
            Status::Paused => {
                // What goes on with this message takes every open call to be in it.
                let is_open = |id: &str| outcome.pauses.iter().any(|pause| pause.id == id);
                self.show_all(|call| !call.pause.as_deref().is_some_and(is_open), false);
                let first = |kind| outcome.pauses.iter().find(|pause| pause.kind == kind);
                let question = first(PauseKind::Input).or(first(PauseKind::UnknownOutcome));
                if let Some(question) = question.filter(|_| self.latest > self.seen || self.begins_message) {
                    self.say(format!("{}:question", self.latest), &question.prompt);
                }
                outcome.pauses.iter().for_each(|pause| self.ask(pause, &mut asked));
            }
            Status::Completed => {
                self.end_calls(None, None);
                if !self.said.contains(outcome.reply.trim()) {
                    self.say("reply".to_owned(), &outcome.reply);
                }
            }
            status => {
                let cause = outcome.error.as_ref().map(|failure| failure.message.clone());
                self.end_calls(None, Some(cause.unwrap_or_else(|| format!("the run was {status}"))));
            }
        }
        let question =
            asked.iter().find(|asked| asked.kind == PauseKind::Input).map(|asked| asked.id.clone());
        self.tell(ChatPart::End { outcome: outcome.clone().into(), asked });
        question
    }

    fn ask(&mut self, pause: &Pause, asked: &mut Vec<OpenQuestion>) {
        self.note_approval((String::new(), pause.node_id.clone()), &pause.id, &pause.pending_tools);
        let shown = self.show_all(|call| call.pause.as_ref() == Some(&pause.id), true);
        let mut ids: Vec<_> = shown.into_iter().map(Some).collect();
        ids.extend((pause.kind != PauseKind::Approval).then_some(None));
        for (position, call) in ids.into_iter().enumerate() {
            let (run_id, seen) = (self.run_id.clone(), self.latest);
            let id = Ticket { seen, pause: pause.id.clone(), call: position, run_id }.to_string();
            asked.push(OpenQuestion { id, kind: pause.kind, prompt: pause.prompt.clone(), call });
        }
    }

    /// Its calls are shown when they begin, or when the run stops for them.
    fn note_approval(&mut self, place: Place, pause: &str, tools: &[PendingTool]) {
        if !self.approvals.insert(pause.to_owned()) {
            return;
        }
        self.calls.extend(tools.iter().enumerate().map(|(position, tool)| OpenCall {
            id: format!("{}:{pause}:{position}", self.run_id),
            place: place.clone(),
            tool: tool.clone(),
            pause: Some(pause.to_owned()),
            is_shown: !self.is_live,
            has_begun: false,
        }));
    }

    /// Returns their ids.
    fn show_all(&mut self, is_meant: impl Fn(&OpenCall) -> bool, awaits_approval: bool) -> Vec<String> {
        let (mut calls, mut ids) = (std::mem::take(&mut self.calls), Vec::new());
        for call in calls.iter_mut().filter(|call| is_meant(call)) {
            self.show(call, awaits_approval);
            ids.push(call.id.clone());
        }
        self.calls = calls;
        ids
    }

    fn show(&mut self, call: &mut OpenCall, awaits_approval: bool) {
        if !std::mem::replace(&mut call.is_shown, true) {
            let PendingTool { name, arguments, .. } = call.tool.clone();
            self.tell(ChatPart::Call { id: call.id.clone(), name, arguments, awaits_approval });
        }
    }

    fn end_call(&mut self, mut call: OpenCall, end: CallEnd) {
        let decision = call.pause.as_ref().and_then(|pause| self.decisions.get(pause));
        let is_rejected = decision.is_some_and(|decision| !decision.approves(&call.tool.call_id));
        self.show(&mut call, false);
        self.tell(ChatPart::CallEnd { id: call.id, end: if is_rejected { CallEnd::Rejected } else { end } });
    }

    /// For those whose results no event has given. No `place` means all.
    fn end_calls(&mut self, place: Option<&Place>, error: Option<String>) {
        let over: Vec<_> =
            self.calls.extract_if(.., |call| place.is_none_or(|place| call.place == *place)).collect();
        for call in over {
            self.end_call(call, error.clone().map_or(CallEnd::Returned(Value::Null), CallEnd::Failed));
        }
    }

    fn add_text(&mut self, place: Place, new_id: String, delta: String) {
        let index = self.texts.iter().position(|(open, ..)| *open == place).unwrap_or(self.texts.len());
        if index == self.texts.len() {
            self.tell(ChatPart::TextStart { id: new_id.clone() });
            self.texts.push((place, new_id, String::new()));
        }
        let (_, id, words) = &mut self.texts[index];
        words.push_str(&delta);
        let id = id.clone();
        self.tell(ChatPart::Text { id, delta });
    }

    fn add_thought(&mut self, place: Place, new_id: String, delta: String) {
        let open = self.thoughts.iter().find(|(open, _)| *open == place).map(|(_, id)| id.clone());
        let id = open.unwrap_or_else(|| {
            self.tell(ChatPart::ReasoningStart { id: new_id.clone() });
            self.thoughts.push((place, new_id.clone()));
            new_id
        });
        self.tell(ChatPart::Reasoning { id, delta });
    }

    /// No `place` means all.
    fn end_thoughts(&mut self, place: Option<&Place>) {
        let over: Vec<_> =
            self.thoughts.extract_if(.., |(open, _)| place.is_none_or(|place| *open == *place)).collect();
        over.into_iter().for_each(|(_, id)| self.tell(ChatPart::ReasoningEnd { id }));
    }

    /// Ends any reasoning too. No `place` means all.
    fn end_texts(&mut self, place: Option<&Place>) {
        self.end_thoughts(place);
        let over: Vec<_> =
            self.texts.extract_if(.., |(open, ..)| place.is_none_or(|place| *open == *place)).collect();
        for (_, id, words) in over {
            self.said.insert(words.trim().to_owned());
            self.tell(ChatPart::TextEnd { id });
        }
    }

    fn say(&mut self, label: String, text: &str) {
        if !text.trim().is_empty() {
            self.add_text(Place::default(), format!("{}:{label}", self.run_id), text.to_owned());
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

    fn tell(&mut self, piece: ChatPart) {
        self.pieces.extend(self.is_live.then_some(piece));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn random_event(random: &mut fastrand::Rng, id: u64) -> RunEvent {
        let names =
            ["token", "token", "tool_call", "tool_result", "tool_approval_required", "step_completed"];
        let name = random
            .choice(
                names.into_iter().chain(["trace_started", "reasoning", "annotations"]).collect::<Vec<_>>(),
            )
            .unwrap();
        let (node_id, call_id) = (random.u8(..2).to_string(), random.u8(..2).to_string());
        let pending = json!([{ "name": "t", "arguments": {}, "call_id": call_id }]);
        let event = json!({
            "event": name, "node_id": node_id, "delta": "x", "publish_reply": true, "name": "t",
            "publish_reasoning": true, "reasoning": "y", "citations": [{ "url": random.u8(..3).to_string() }],
            "call_id": call_id, "id": format!("p{}", random.u8(..4)), "pending_tools": pending,
        });
        RunEvent::new(id, &event)
    }

    #[test]
    fn any_events_give_pieces_that_open_once_and_close_once() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let mut narrator = Narrator::new("r", random.u64(..20), true);
            (1..random.u64(1..40)).for_each(|id| narrator.hear(&random_event(&mut random, id)));
            narrator.end(&Outcome {
                run_id: "r".to_owned(),
                status: random.choice([Status::Completed, Status::Failed, Status::Cancelled]).unwrap(),
                reply: "x".to_owned(),
                state: Default::default(),
                pauses: Vec::new(),
                error: None,
                warnings: Vec::new(),
                usage: tenon_model::Usage::default().into(),
                thread_id: None,
                is_outdated: false,
            });
            let (mut open, mut used) = (HashSet::new(), HashSet::new());
            assert!(matches!(narrator.pieces.back(), Some(ChatPart::End { .. })));
            while let Some(piece) = narrator.next_piece() {
                match piece {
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
                    ChatPart::End { .. } => assert!(open.is_empty(), "{open:?}"),
                }
            }
        }
    }
}
