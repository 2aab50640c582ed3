//! The stored records of a chat, which keep a message from being handled twice or answering the wrong
//! question.

use serde::{Deserialize, Serialize};
use serde_json::json;
use tenon_base::{Result, digest};
use tenon_journal::Outcome;
use tenon_project::internals::{ANSWERS, CHATS};
use tenon_store::{Durability, KvWrite, Status};

use super::{Chat, MessageDigests, QuestionId, Runnable};

/// A response: everything that a run says after one event.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ChatResponse {
    pub run_id: String,
    pub after: u64,
}

/// The chat's latest message, and what came of it.
#[derive(Serialize, Deserialize)]
pub(super) struct Latest {
    #[serde(flatten)]
    pub response: ChatResponse,
    /// The digest of the request. The next field is the digest of the message alone.
    pub request: String,
    #[serde(default)]
    pub message: String,
    /// Whether a reader has received the end of the run.
    #[serde(rename = "is_told")]
    pub is_delivered: bool,
    /// The id of the last question that a reader has been asked since the message.
    #[serde(default)]
    pub asked: Option<String>,
    #[serde(skip)]
    stored: Vec<u8>,
}

impl ChatResponse {
    /// The response to a question's answer. It begins after `seen`, because the response that asked may
    /// begin at `seen` and ids must differ.
    pub fn to(question_id: &QuestionId) -> Self {
        Self { run_id: question_id.run_id.clone(), after: question_id.seen.saturating_add(1) }
    }

    pub fn id(&self) -> String {
        format!("{}:{}", self.run_id, self.after)
    }
}

impl Chat {
    /// The record of the latest message, or `None` if there is none or its run has been pruned.
    pub(super) async fn latest(&self) -> Result<Option<Latest>> {
        let store = self.service.store();
        let Some(stored) = store.kv_get(CHATS, &self.key()).await? else { return Ok(None) };
        let Ok(latest) = serde_json::from_slice::<Latest>(&stored) else {
            tenon_base::throttled!(tracing::warn!(
                "the record of a chat's last response cannot be read, and is ignored"
            ));
            return Ok(None);
        };
        Ok(store.summary(&latest.response.run_id).await?.map(|_| Latest { stored, ..latest }))
    }

    pub(super) async fn record_latest(
        &self,
        MessageDigests { message, request }: MessageDigests,
        response: ChatResponse,
    ) -> Result<()> {
        let latest =
            Latest { response, request, message, is_delivered: false, asked: None, stored: Vec::new() };
        self.put(KvWrite::new(CHATS, &self.key(), serde_json::to_vec(&latest).ok())).await
    }

    /// Records that a reader is being asked a question, which the next message then answers.
    pub(super) async fn record_question(&self, question_id: &str) -> Result<()> {
        match self.latest().await?.filter(|latest| latest.asked.as_deref() != Some(question_id)) {
            Some(latest) => {
                self.update_latest(Latest { asked: Some(question_id.to_owned()), ..latest }).await
            }
            None => Ok(()),
        }
    }

    /// Records that a reader has received all of a run, if the run has ended.
    pub(super) async fn record_delivered(&self, Outcome { run_id, status, .. }: &Outcome) -> Result<()> {
        if !matches!(status, Status::Completed | Status::Failed | Status::Cancelled) {
            return Ok(());
        }
        match self.latest().await?.filter(|latest| latest.response.run_id == *run_id && !latest.is_delivered)
        {
            Some(latest) => self.update_latest(Latest { is_delivered: true, ..latest }).await,
            None => Ok(()),
        }
    }

    /// Records an answer before it is given to the run. The journal then says whether the answer counted.
    pub(super) async fn record_answer(&self, message_digest: &str, question_id: &QuestionId) -> Result<()> {
        self.put(KvWrite::new(ANSWERS, message_digest, Some(question_id.to_string().into_bytes()))).await
    }

    /// The response to the message with this digest, if that message has answered a question.
    pub(super) async fn response_to_answer(&self, message_digest: &str) -> Result<Option<ChatResponse>> {
        let store = self.service.store();
        let Some(stored) = store.kv_get(ANSWERS, message_digest).await? else {
            return Ok(None);
        };
        let question_id: QuestionId = String::from_utf8_lossy(&stored).parse()?;
        let QuestionId { run_id, pause, .. } = &question_id;
        let has_counted = store.summary(run_id).await?.is_some()
            && self.service.internals().history(run_id).await?.pauses.was_answered_by(pause, message_digest);
        Ok(has_counted.then(|| ChatResponse::to(&question_id)))
    }

    pub(super) fn key(&self) -> String {
        let (kind, name) = match &self.runnable {
            Runnable::Workflow(name) => ("workflow", name),
            Runnable::Agent(name) => ("agent", name),
        };
        digest(json!([kind, name, self.thread]).to_string())
    }

    /// Replaces the latest record, and fails if a newer message has come meanwhile.
    async fn update_latest(&self, latest: Latest) -> Result<()> {
        let write = KvWrite::new(CHATS, &self.key(), serde_json::to_vec(&latest).ok());
        self.put(KvWrite { expected: Some(Some(latest.stored)), ..write }).await
    }

    async fn put(&self, write: KvWrite) -> Result<()> {
        Ok(self.service.store().kv_put(write, Durability::Process).await?)
    }
}
