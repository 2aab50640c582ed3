//! Conversations with chat front ends, whatever their protocol.
//!
//! A front end sends only its user's newest message and answers. Everything else is read from the store.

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
use self::records::{ChatResponse, Latest};
use self::replies::Replies;
pub use self::stream::ChatStream;
use super::exposure::question_of;
use super::{Runnable, Service};
use tenon_project::internals::QuestionId;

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
    /// Answers, each with the id of its [`OpenQuestion`].
    pub replies: Vec<(String, ChatReply)>,
}

/// A user's message.
#[derive(Clone, Debug, Default)]
pub struct ChatMessage {
    /// The message's text.
    pub text: String,
    /// The attached files.
    pub attachments: Vec<Attachment>,
    /// The initial state, if the message begins a run.
    pub state: Map<String, Value>,
    /// The question that the message may answer.
    pub answering: Answering,
}

/// The question that a [`ChatMessage`] answers. If that question is not open, the message begins a run.
#[derive(Clone, Debug, Default)]
pub enum Answering {
    /// The question that the user was last asked.
    #[default]
    Latest,
    /// The last question, provided that the latest response has this [id](ChatStream::message_id).
    Response(String),
    /// No question.
    Nothing,
}

/// A user's reply to an [`OpenQuestion`].
#[derive(Clone, Debug)]
pub enum ChatReply {
    /// The answer to a question.
    Text(String),
    /// A decision on one tool call.
    Verdict {
        /// Whether the call may run.
        approved: bool,
        /// Arguments to replace.
        edits: Option<Map<String, Value>>,
        /// A message for the model.
        reason: Option<String>,
    },
    /// No answer: someone else may have given it.
    Pass,
    /// The run is to be cancelled.
    Cancel,
}

/// The digests by which a repeated message is recognised.
struct MessageDigests {
    message: String,
    /// The digest of the message together with its attempt.
    request: String,
}

/// An open question of the chat.
enum Question {
    Shown(QuestionId),
    /// This run has a question that the user has not been shown.
    Unseen(String),
}

impl Service {
    /// The chat in this thread, which need not have begun.
    pub fn chat(&self, runnable: Runnable, thread: String) -> Chat {
        Chat { service: self.clone(), runnable, thread }
    }
}

impl Chat {
    /// Handles a request from a holder of `scopes`, and streams the response. The work goes on if the caller
    /// disconnects.
    pub async fn send(&self, request: ChatRequest, scopes: &BTreeSet<Scope>) -> Result<ChatStream> {
        let (chat, scopes) = (self.clone(), scopes.clone());
        self.service.detached(|_| async move { chat.handle(request, &scopes).await }).await
    }

    /// Streams the whole response to the latest message again, unless its run has ended and a reader got the
    /// end.
    pub async fn rejoin(&self) -> Result<Option<ChatStream>> {
        let latest = self.latest().await?.filter(|latest| !latest.is_delivered);
        Ok(latest.map(|latest| self.stream(latest.response)))
    }

    async fn handle(&self, request: ChatRequest, scopes: &BTreeSet<Scope>) -> Result<ChatStream> {
        let ChatRequest { identity, attempt, mut message, replies } = request;
        let of_message = digest(json!([self.key(), identity]).to_string());
        let digests =
            MessageDigests { request: digest(json!([of_message, attempt]).to_string()), message: of_message };
        let (replies, latest) = (Replies::read(replies)?, self.latest().await?);
        // The question is read first, so that the checks below notice if a copy of this message has closed
        // it.
        let question = match (&message, &replies, &latest) {
            (Some(message), None, Some(latest)) => self.question(latest, &message.answering).await?,
            _ => None,
        };
        let is_latest = |latest: &Latest| {
            // Until the end of a response has been sent, asking again is a retry.
            let is_retry = message.is_some() && (replies.is_some() || !latest.is_delivered);
            latest.request == digests.request || (latest.message == digests.message && is_retry)
        };
        let given = match latest.filter(is_latest) {
            Some(latest) => Some(latest.response),
            None if message.is_some() => self.response_to_answer(&digests.message).await?,
            None => None,
        };
        if let Some(response) = given {
            let is_replied_to =
                |them: &Replies| them.run_id == response.run_id && them.seen >= response.after;
            // A client that does not keep the responses still has the old message last.
            if replies.as_ref().is_none_or(|replies| message.is_some() && !is_replied_to(replies)) {
                return Ok(self.stream(response));
            }
            message = None;
        }
        match (replies, message) {
            (Some(replies), message) => self.reply(replies, message, digests, scopes).await,
            (None, Some(message)) => self.handle_message(message, digests, question, scopes).await,
            (None, None) => Err(refused!(
                Invalid, "the last message is not the user's, and nothing is answered"; "add a message"
            )),
        }
    }

    async fn reply(
        &self,
        replies: Replies,
        message: Option<ChatMessage>,
        digests: MessageDigests,
        scopes: &BTreeSet<Scope>,
    ) -> Result<ChatStream> {
        let run_id = &replies.run_id;
        let outcome = self.service.project().outcome(run_id).await?;
        if outcome.thread_id.as_ref() != Some(&self.thread) {
            return Err(refused!(Missing, "run {run_id} is not in this thread"; "answer it in its own"));
        }
        if replies.cancel() {
            check_scopes(scopes, &[Scope::Run])?;
            if outcome.status != Status::Completed {
                self.service.cancel(run_id).await?;
            }
        }
        match message {
            Some(message) if replies.cancel() => {
                return self.handle_message(message, digests, None, scopes).await;
            }
            Some(message) if replies.all_pass() => {
                let question = replies.question_in(&outcome).map(Question::Shown);
                return self.handle_message(message, digests, question, scopes).await;
            }
            _ if replies.cancel() => {}
            message => {
                let answers = replies.answers_to(&outcome, message.as_ref().map(|message| &*message.text))?;
                answers
                    .iter()
                    .try_for_each(|it| check_scopes(scopes, Scope::for_resuming(it.answer.as_ref())))?;
                for resume in answers {
                    self.service.resume_with_scopes(run_id, resume, scopes).await?;
                }
            }
        }
        Ok(ChatStream::new(self, replies.run_id, replies.seen, false))
    }

    /// Answers the question, or else begins a run.
    async fn handle_message(
        &self,
        message: ChatMessage,
        digests: MessageDigests,
        question: Option<Question>,
        scopes: &BTreeSet<Scope>,
    ) -> Result<ChatStream> {
        let run_id = format!("chat-{:.32}", digests.request);
        // A late copy of the message that began a run must neither answer a question nor become the latest
        // message.
        let has_begun = self.service.store().summary(&run_id).await?.is_some();
        let question = question.filter(|_| !has_begun);
        if question.is_some() {
            // The chat's records are stored even if the run then refuses the answer.
            self.service.project().quotas().check_disk(0).await?;
        }
        let response = match question {
            Some(Question::Shown(question_id)) => {
                self.answer(&question_id, message, &digests.message, scopes).await?
            }
            Some(Question::Unseen(run_id)) => {
                let clock = self.service.internals().history(&run_id).await?.event_clock;
                // The clock may have been set back since the run paused.
                ChatResponse { run_id, after: clock.last_id.max(now_us() + clock.shift) }
            }
            None => {
                check_scopes(scopes, &[Scope::Run])?;
                let ChatMessage { text, attachments, state, .. } = message;
                let (id, thread) = (Some(run_id.clone()), Some(self.thread.clone()));
                let message = (!text.is_empty()).then_some(text);
                let input = Input { message, state, attachments, id, thread, ..Input::default() };
                self.service.start(self.runnable.clone(), input).await?;
                ChatResponse { run_id, after: 0 }
            }
        };
        if !has_begun || self.latest().await?.is_none() {
            self.record_latest(digests, response.clone()).await?;
        }
        Ok(self.stream(response))
    }

    async fn answer(
        &self,
        question_id: &QuestionId,
        ChatMessage { text, attachments, .. }: ChatMessage,
        message_digest: &str,
        scopes: &BTreeSet<Scope>,
    ) -> Result<ChatResponse> {
        let answer = Answer::Text(text);
        check_scopes(scopes, Scope::for_resuming(Some(&answer)))?;
        self.record_answer(message_digest, question_id).await?;
        let resume = Resume { attachments, pause: Some(question_id.pause.clone()), ..Resume::with(answer) };
        match self.service.resume_as(&question_id.run_id, resume, message_digest.to_owned(), scopes).await {
            Ok(_) => Ok(ChatResponse::to(question_id)),
            // A copy of this message may have come first.
            Err(error) => self.response_to_answer(message_digest).await?.ok_or(error),
        }
    }

    async fn question(&self, latest: &Latest, answering: &Answering) -> Result<Option<Question>> {
        match answering {
            Answering::Nothing => return Ok(None),
            Answering::Response(id) if *id != latest.response.id() => return Ok(None),
            _ => {}
        }
        let project = self.service.project();
        if let Some(question_id) = latest.asked.as_ref().and_then(|asked| asked.parse::<QuestionId>().ok()) {
            match project.outcome(&question_id.run_id).await {
                Ok(run) if run.pauses.iter().any(|pause| pause.id == question_id.pause) => {
                    return Ok(Some(Question::Shown(question_id)));
                }
                Ok(_) | Err(Error::Refused(Refusal::Missing, _)) => {}
                Err(error) => return Err(error),
            }
        }
        let run_id = &latest.response.run_id;
        let asks = !latest.is_delivered && question_of(&project.outcome(run_id).await?).is_some();
        Ok(asks.then(|| Question::Unseen(run_id.clone())))
    }

    fn stream(&self, ChatResponse { run_id, after }: ChatResponse) -> ChatStream {
        ChatStream::new(self, run_id, after, true)
    }
}

fn check_scopes(held: &BTreeSet<Scope>, any_of: &[Scope]) -> Result<()> {
    Scope::check(held, any_of).map_err(|message| refused!(Denied, message))
}
