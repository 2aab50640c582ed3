//! Conversations with chat front ends, whatever their protocol.
//!
//! A front end gives only its user's newest words and answers. All else is read from the store.

mod parts;
mod records;
mod replies;
mod stream;

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use tenon_base::{Error, Refusal, Result, digest, refused};
use tenon_journal::{Answer, Attachment, now_us};
use tenon_project::{Input, Resume, Scope};
use tenon_store::Status;

pub use self::parts::{CallEnd, ChatPart, OpenQuestion};
use self::records::{Latest, Response};
use self::replies::Replies;
pub use self::stream::ChatStream;
use super::exposure::question_of;
use super::{Runnable, Service};
use tenon_project::internals::Ticket;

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
    /// Any text that tells the user's last message from all others in the thread.
    pub identity: String,
    /// Any text that differs when the user asks for another response to the same message.
    pub attempt: String,
    /// What the user has just said, if anything.
    pub message: Option<ChatMessage>,
    /// Answers, each with the id of what was [`OpenQuestion`].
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
    /// Which question it may answer.
    pub answering: Answering,
}

/// The question that a [`ChatMessage`] answers, if that is open. Otherwise it begins a run.
#[derive(Clone, Debug, Default)]
pub enum Answering {
    /// The one that the user was last asked.
    #[default]
    Latest,
    /// The same, provided that the latest response has this [id](ChatStream::message_id).
    Response(String),
    /// None.
    Nothing,
}

/// What a user says to something that was [`OpenQuestion`].
#[derive(Clone, Debug)]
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

/// The digests by which a message is known again.
struct Marks {
    message: String,
    /// Of the message and its attempt.
    request: String,
}

/// An open question of the chat.
enum Question {
    OpenQuestion(Ticket),
    /// This run has one that the user has not been shown.
    Unseen(String),
}

impl Service {
    /// The chat in this thread, which need not have begun.
    pub fn chat(&self, runnable: Runnable, thread: String) -> Chat {
        Chat { service: self.clone(), runnable, thread }
    }
}

impl Chat {
    /// Does what a holder of `scopes` asks, whether or not it stays, and tells what comes of it.
    pub async fn send(&self, request: ChatRequest, scopes: &BTreeSet<Scope>) -> Result<ChatStream> {
        let (chat, scopes) = (self.clone(), scopes.clone());
        self.service.detached(|_| async move { chat.take(request, &scopes).await }).await
    }

    /// The whole response to the latest message, unless its run has ended and a reader has heard so.
    pub async fn rejoin(&self) -> Result<Option<ChatStream>> {
        let latest = self.latest().await?.filter(|latest| !latest.is_told);
        Ok(latest.map(|latest| self.tell(latest.response)))
    }

    async fn take(&self, request: ChatRequest, scopes: &BTreeSet<Scope>) -> Result<ChatStream> {
        let ChatRequest { identity, attempt, mut message, replies } = request;
        let of_message = digest(json!([self.key(), identity]).to_string());
        let marks = Marks { request: digest(json!([of_message, attempt]).to_string()), message: of_message };
        let (replies, latest) = (Replies::read(replies)?, self.latest().await?);
        // It is read first: if a copy of this message has closed it, that shows below.
        let question = match (&message, &replies, &latest) {
            (Some(message), None, Some(latest)) => self.question(latest, &message.answering).await?,
            _ => None,
        };
        let is_latest = |latest: &Latest| {
            // Until the end of a response has been sent, asking again is a retry.
            let is_retry = message.is_some() && (replies.is_some() || !latest.is_told);
            latest.request == marks.request || (latest.message == marks.message && is_retry)
        };
        let given = match latest.filter(is_latest) {
            Some(latest) => Some(latest.response),
            None if message.is_some() => self.response_to_answer(&marks.message).await?,
            None => None,
        };
        if let Some(response) = given {
            let is_replied_to =
                |them: &Replies| them.run_id == response.run_id && them.seen >= response.after;
            // A client that does not keep the responses still has the old message last.
            if replies.as_ref().is_none_or(|replies| message.is_some() && !is_replied_to(replies)) {
                return Ok(self.tell(response));
            }
            message = None;
        }
        match (replies, message) {
            (Some(replies), message) => self.reply(replies, message, marks, scopes).await,
            (None, Some(message)) => self.say(message, marks, question, scopes).await,
            (None, None) => Err(Error::Request(
                "the last message is not the user's, and nothing is answered; add a message".to_owned(),
            )),
        }
    }

    async fn reply(
        &self,
        replies: Replies,
        message: Option<ChatMessage>,
        marks: Marks,
        scopes: &BTreeSet<Scope>,
    ) -> Result<ChatStream> {
        let run_id = &replies.run_id;
        let outcome = self.service.project().outcome(run_id).await?;
        if outcome.thread_id.as_ref() != Some(&self.thread) {
            return Err(Error::Missing(format!("run {run_id} is not in this thread; answer it in its own")));
        }
        if replies.cancel() {
            permit(scopes, &[Scope::Run])?;
            if outcome.status != Status::Completed {
                self.service.cancel(run_id).await?;
            }
        }
        match message {
            Some(message) if replies.cancel() => return self.say(message, marks, None, scopes).await,
            Some(message) if replies.all_pass() => {
                let question = replies.question_in(&outcome).map(Question::OpenQuestion);
                return self.say(message, marks, question, scopes).await;
            }
            _ if replies.cancel() => {}
            message => {
                let answers = replies.answers_to(&outcome, message.as_ref().map(|message| &*message.text))?;
                answers.iter().try_for_each(|it| permit(scopes, Scope::for_resuming(it.answer.as_ref())))?;
                for resume in answers {
                    self.service.resume(run_id, resume).await?;
                }
            }
        }
        Ok(ChatStream::new(self, replies.run_id, replies.seen, false))
    }

    /// Answers the question, or else begins a run.
    async fn say(
        &self,
        message: ChatMessage,
        marks: Marks,
        question: Option<Question>,
        scopes: &BTreeSet<Scope>,
    ) -> Result<ChatStream> {
        let run_id = format!("chat-{:.32}", marks.request);
        // A late copy of the message that began a run is no answer, and is not the latest.
        let has_begun = self.service.project().internals().workspace.store.summary(&run_id).await?.is_some();
        let response = match question.filter(|_| !has_begun) {
            Some(Question::OpenQuestion(ticket)) => {
                self.answer(&ticket, message, &marks.message, scopes).await?
            }
            Some(Question::Unseen(run_id)) => {
                let clock = self.service.project().internals().history(&run_id).await?.event_clock;
                // The clock may have been set back since the run paused.
                Response { run_id, after: clock.last_id.max(now_us() + clock.shift) }
            }
            None => {
                permit(scopes, &[Scope::Run])?;
                let ChatMessage { text, attachments, state, .. } = message;
                let (id, thread) = (Some(run_id.clone()), Some(self.thread.clone()));
                let message = (!text.is_empty()).then_some(text);
                let input = Input { message, state, attachments, id, thread, ..Input::default() };
                self.service.start(self.runnable.clone(), input).await?;
                Response { run_id, after: 0 }
            }
        };
        if !has_begun || self.latest().await?.is_none() {
            self.note_latest(marks, response.clone()).await?;
        }
        Ok(self.tell(response))
    }

    async fn answer(
        &self,
        ticket: &Ticket,
        ChatMessage { text, attachments, .. }: ChatMessage,
        mark: &str,
        scopes: &BTreeSet<Scope>,
    ) -> Result<Response> {
        let answer = Answer::Text(text);
        permit(scopes, Scope::for_resuming(Some(&answer)))?;
        self.note_answer(mark, ticket).await?;
        let resume = Resume { attachments, pause: Some(ticket.pause.clone()), ..Resume::with(answer) };
        match self.service.resume_as(&ticket.run_id, resume, mark.to_owned()).await {
            Ok(_) => Ok(Response::to(ticket)),
            // A copy of this message may have come first.
            Err(error) => self.response_to_answer(mark).await?.ok_or(error),
        }
    }

    async fn question(&self, latest: &Latest, answering: &Answering) -> Result<Option<Question>> {
        match answering {
            Answering::Nothing => return Ok(None),
            Answering::Response(id) if *id != latest.response.id() => return Ok(None),
            _ => {}
        }
        let project = self.service.project();
        if let Some(ticket) = latest.asked.as_ref().and_then(|asked| asked.parse::<Ticket>().ok()) {
            match project.outcome(&ticket.run_id).await {
                Ok(run) if run.pauses.iter().any(|pause| pause.id == ticket.pause) => {
                    return Ok(Some(Question::OpenQuestion(ticket)));
                }
                Ok(_) | Err(Error::Refused(Refusal::Missing, _)) => {}
                Err(error) => return Err(error),
            }
        }
        let run_id = &latest.response.run_id;
        let asks = !latest.is_told && question_of(&project.outcome(run_id).await?).is_some();
        Ok(asks.then(|| Question::Unseen(run_id.clone())))
    }

    fn tell(&self, Response { run_id, after }: Response) -> ChatStream {
        ChatStream::new(self, run_id, after, true)
    }
}

fn permit(held: &BTreeSet<Scope>, any_of: &[Scope]) -> Result<()> {
    Scope::check(held, any_of).map_err(|message| refused!(Denied, message))
}
