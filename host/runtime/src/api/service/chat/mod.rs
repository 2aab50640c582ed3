//! Conversations with chat front ends, whatever their protocol.
//!
//! A front end gives only its user's newest words and answers. All else is read from the store.

mod narration;
mod narrator;
mod ticket;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tenon_sandbox::digest;
use tenon_store::{Durability, KvWrite, Status};

pub use self::narration::Narration;
pub use self::narrator::{Asked, CallEnd, Piece};
use self::ticket::Ticket;
use super::exposure::question_of;
use super::{Runnable, Service};
use crate::{Answer, Attachment, Decision, Error, Input, Outcome, Pause, PauseKind};
use crate::{Refusal, Result, Resume, Scope};

const SCOPE: &str = "chats";

/// One thread with one agent or workflow.
#[derive(Clone)]
pub struct Chat {
    service: Service,
    runnable: Runnable,
    thread: String,
}

/// What a front end sends.
#[derive(Clone, Debug, Default)]
pub struct ChatRequest {
    /// Any text that is the same only in a repetition of this request.
    pub identity: String,
    /// What the user has just said, if anything.
    pub message: Option<ChatMessage>,
    /// Answers, each with the id of what was [`Asked`].
    pub replies: Vec<(String, ChatReply)>,
}

/// A user's message.
#[derive(Clone, Debug, Default)]
pub struct ChatMessage {
    /// The words.
    pub text: String,
    /// The files.
    pub attachments: Vec<Attachment>,
    /// The initial state, if it begins a run.
    pub state: Map<String, Value>,
    /// Whether it begins a run even if the last one waits for an answer.
    pub begins_anew: bool,
}

/// What a user says to something that was [`Asked`].
#[derive(Clone, Debug, Serialize)]
pub enum ChatReply {
    /// The answer to a question.
    Text(String),
    /// A decision on one tool call.
    Verdict {
        /// Whether it may run.
        approved: bool,
        /// Arguments to replace.
        edits: Option<Map<String, Value>>,
        /// Words for the model.
        reason: Option<String>,
    },
    /// No answer: someone else may have given it.
    Pass,
    /// The run is to be cancelled.
    Cancel,
}

/// What the store keeps of a chat: the run that took its latest message.
#[derive(Clone, Serialize, Deserialize)]
struct Latest {
    run_id: String,
    /// The digest of the request that brought the message.
    request: String,
    /// The response to it begins after this event.
    after: u64,
    /// Whether a reader has been told how the run ended.
    is_told: bool,
}

impl Service {
    /// The chat in this thread, which need not have begun.
    pub fn chat(&self, runnable: Runnable, thread: String) -> Chat {
        Chat { service: self.clone(), runnable, thread }
    }
}

impl Chat {
    /// Does what a holder of `scopes` asks, whether or not it stays, and tells what comes of it.
    pub async fn send(&self, request: ChatRequest, scopes: &BTreeSet<Scope>) -> Result<Narration> {
        let (chat, scopes) = (self.clone(), scopes.clone());
        self.service.detached(|_| async move { chat.take(request, &scopes).await }).await
    }

    /// The whole response to the latest message, unless its run has ended and a reader has heard so.
    pub async fn rejoin(&self) -> Result<Option<Narration>> {
        let latest = self.latest().await?.filter(|(latest, _)| !latest.is_told);
        Ok(latest.map(|(latest, _)| Narration::new(self, latest.run_id, latest.after, true)))
    }

    async fn take(&self, request: ChatRequest, scopes: &BTreeSet<Scope>) -> Result<Narration> {
        let ChatRequest { identity, message, replies } = request;
        let request = digest(json!([self.key(), identity, replies]).to_string());
        let latest = self.latest().await?.map(|(latest, _)| latest);
        if let Some(latest) = latest.as_ref().filter(|latest| latest.request == request) {
            return Ok(Narration::new(self, latest.run_id.clone(), latest.after, true));
        }
        let Some(Replies { run_id, seen, by_pause }) = Replies::read(replies)? else {
            let nothing = "the last message is not the user's, and nothing is answered; add a message";
            let message = message.ok_or_else(|| Error::Request(nothing.to_owned()))?;
            return self.say(message, request, latest.map(|latest| latest.run_id), scopes).await;
        };
        let outcome = self.service.project().outcome(&run_id).await?;
        if outcome.thread_id.as_ref() != Some(&self.thread) {
            return Err(Error::Missing(format!("run {run_id} is not in this thread; answer it in its own")));
        }
        let gives_up =
            by_pause.values().flat_map(BTreeMap::values).any(|reply| matches!(reply, ChatReply::Cancel));
        let mut answers = Vec::new();
        if gives_up {
            permit(scopes, &[Scope::Run])?;
            if outcome.status != Status::Completed {
                self.service.cancel(&run_id).await?;
            }
        } else {
            // A pause that is closed has had its answer, from this front end or from elsewhere.
            for pause in &outcome.pauses {
                let Some(replies) = by_pause.get(&pause.id) else { continue };
                let Some(answer) = answer_of(pause, replies)? else { continue };
                permit(scopes, Scope::for_resuming(Some(&answer)))?;
                answers.push(Resume { pause: Some(pause.id.clone()), ..Resume::with(answer) });
            }
        }
        let leaves_question =
            answers.is_empty() && question_of(&outcome).is_some_and(|id| by_pause.contains_key(&id));
        if let Some(message) = message.filter(|_| gives_up || leaves_question) {
            return self.say(message, request, Some(run_id), scopes).await;
        }
        for resume in answers {
            self.service.resume(&run_id, resume).await?;
        }
        Ok(Narration::new(self, run_id, seen, false))
    }

    /// Answers the question of the run `before` if it has one, and otherwise begins a run.
    async fn say(
        &self,
        ChatMessage { text, attachments, state, begins_anew }: ChatMessage,
        request: String,
        before: Option<String>,
        scopes: &BTreeSet<Scope>,
    ) -> Result<Narration> {
        let (project, mut asking) = (self.service.project(), None);
        if let Some(run_id) = before.filter(|_| !begins_anew) {
            asking = question_of(&project.outcome(&run_id).await?).map(|pause| (run_id, pause));
        }
        let launched = if let Some((run_id, pause)) = asking {
            let answer = Answer::Text(text);
            permit(scopes, Scope::for_resuming(Some(&answer)))?;
            self.service
                .resume(&run_id, Resume { attachments, pause: Some(pause), ..Resume::with(answer) })
                .await?
        } else {
            permit(scopes, &[Scope::Run])?;
            let (id, thread) = (Some(format!("chat-{request:.32}")), Some(self.thread.clone()));
            let message = (!text.is_empty()).then_some(text);
            let input = Input { message, state, attachments, id, thread, ..Input::default() };
            self.service.start(self.runnable.clone(), input).await?
        };
        let (run_id, after) = (launched.run_id().to_owned(), launched.began_after());
        if launched.is_under_way() {
            self.store(&Latest { run_id: run_id.clone(), request, after, is_told: false }, None).await?;
        }
        Ok(Narration::new(self, run_id, after, true))
    }

    /// Notes that a reader has had all of a run.
    async fn note_told(&self, Outcome { run_id, .. }: &Outcome) -> Result<()> {
        match self.latest().await?.filter(|(latest, _)| latest.run_id == *run_id && !latest.is_told) {
            Some((latest, stored)) => self.store(&Latest { is_told: true, ..latest }, Some(stored)).await,
            None => Ok(()),
        }
    }

    /// With the bytes that hold it. `None` also if its run has been pruned.
    async fn latest(&self) -> Result<Option<(Latest, Vec<u8>)>> {
        let store = &self.service.project().shared.store;
        let Some(stored) = store.kv_get(SCOPE, &self.key()).await? else { return Ok(None) };
        let Ok(latest) = serde_json::from_slice::<Latest>(&stored) else { return Ok(None) };
        Ok(store.summary(&latest.run_id).await?.map(|_| (latest, stored)))
    }

    async fn store(&self, latest: &Latest, in_place_of: Option<Vec<u8>>) -> Result<()> {
        let (expected, value) = (in_place_of.map(Some), serde_json::to_vec(latest).ok());
        let write = KvWrite { scope: SCOPE.to_owned(), key: self.key(), expected, value };
        Ok(self.service.project().shared.store.kv_put(write, Durability::Process).await?)
    }

    fn key(&self) -> String {
        let (sort, name) = match &self.runnable {
            Runnable::Workflow(name) => ("workflow", name),
            Runnable::Agent(name) => ("agent", name),
        };
        digest(json!([sort, name, self.thread]).to_string())
    }
}

/// The replies of one request.
struct Replies {
    run_id: String,
    /// The last event that their sender has been told of.
    seen: u64,
    /// Then by the position of the call.
    by_pause: BTreeMap<String, BTreeMap<usize, ChatReply>>,
}

impl Replies {
    fn read(replies: Vec<(String, ChatReply)>) -> Result<Option<Self>> {
        let mut all = None;
        for (id, reply) in replies {
            let Ticket { run_id, seen, pause, call } = id.parse()?;
            let all =
                all.get_or_insert_with(|| Self { run_id: run_id.clone(), seen, by_pause: BTreeMap::new() });
            if all.run_id != run_id {
                return Err(Error::Request(
                    "these answers are for several runs; send each run's apart".to_owned(),
                ));
            }
            all.seen = all.seen.max(seen);
            all.by_pause.entry(pause).or_default().insert(call, reply);
        }
        Ok(all)
    }
}

/// `None` if the replies all pass.
fn answer_of(pause: &Pause, replies: &BTreeMap<usize, ChatReply>) -> Result<Option<Answer>> {
    let refuse = |wanted: &str| Err(Error::Request(format!("pause {} takes {wanted}", pause.id)));
    match (pause.kind, replies.get(&0)) {
        _ if replies.values().all(|reply| matches!(reply, ChatReply::Pass)) => Ok(None),
        (PauseKind::Input, Some(ChatReply::Text(text))) => Ok(Some(Answer::Text(text.clone()))),
        (PauseKind::Input, _) => refuse("text, and no decision"),
        (PauseKind::UnknownOutcome, _) => refuse("no answer from a chat; settle it with `tenon resume`"),
        (PauseKind::Approval, _) => {
            let (mut decision, mut reasons) =
                (Decision { approved: true, ..Decision::default() }, Vec::new());
            for (position, call) in pause.pending_tools.iter().enumerate() {
                let Some(ChatReply::Verdict { approved, edits, reason }) = replies.get(&position) else {
                    return refuse("`approved`, true or false, for each of its calls at once");
                };
                decision.except.extend((!approved).then(|| call.call_id.clone()));
                decision.edits.extend(edits.clone().map(|edits| (call.call_id.clone(), edits)));
                reasons.extend(reason.as_deref());
            }
            decision.feedback = (!reasons.is_empty()).then(|| reasons.join("\n"));
            Ok(Some(Answer::Decide(decision)))
        }
    }
}

fn permit(held: &BTreeSet<Scope>, any_of: &[Scope]) -> Result<()> {
    Scope::check(held, any_of).map_err(|message| Error::Refused(Refusal::Denied, message))
}
