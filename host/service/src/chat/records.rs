//! What the store keeps of a chat, so that no message is taken twice or for the wrong question.

use serde::{Deserialize, Serialize};
use serde_json::json;
use tenon_base::{Result, digest};
use tenon_journal::Outcome;
use tenon_project::internals::{ANSWERS, CHATS};
use tenon_store::{Durability, KvWrite, Status};

use super::{Chat, Marks, Runnable, Ticket};

/// All that a run says after one event.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Response {
    pub run_id: String,
    pub after: u64,
}

/// The chat's latest message, and what came of it.
#[derive(Serialize, Deserialize)]
pub(super) struct Latest {
    #[serde(flatten)]
    pub response: Response,
    /// Its [`Marks`].
    pub request: String,
    #[serde(default)]
    pub message: String,
    /// Whether a reader has been told how the run ended.
    pub is_told: bool,
    /// The ticket of the last question that a reader has been asked since.
    #[serde(default)]
    pub asked: Option<String>,
    #[serde(skip)]
    stored: Vec<u8>,
}

impl Response {
    /// The one to a ticket's answer. The response that asked may begin at `seen`, and ids must differ.
    pub fn to(ticket: &Ticket) -> Self {
        Self { run_id: ticket.run_id.clone(), after: ticket.seen.saturating_add(1) }
    }

    pub fn id(&self) -> String {
        format!("{}:{}", self.run_id, self.after)
    }
}

impl Chat {
    /// `None` also if its run has been pruned.
    pub(super) async fn latest(&self) -> Result<Option<Latest>> {
        let store = &self.service.project().internals().workspace.store;
        let Some(stored) = store.kv_get(CHATS, &self.key()).await? else { return Ok(None) };
        let Ok(latest) = serde_json::from_slice::<Latest>(&stored) else {
            tenon_base::throttled!(tracing::warn!(
                "the record of a chat's last response cannot be read, and is ignored"
            ));
            return Ok(None);
        };
        Ok(store.summary(&latest.response.run_id).await?.map(|_| Latest { stored, ..latest }))
    }

    pub(super) async fn note_latest(
        &self,
        Marks { message, request }: Marks,
        response: Response,
    ) -> Result<()> {
        let latest = Latest { response, request, message, is_told: false, asked: None, stored: Vec::new() };
        self.put(CHATS, self.key(), None, serde_json::to_vec(&latest).ok()).await
    }

    /// Notes that a reader is being asked a question, which its next message then answers.
    pub(super) async fn note_asked(&self, ticket: &str) -> Result<()> {
        match self.latest().await?.filter(|latest| latest.asked.as_deref() != Some(ticket)) {
            Some(latest) => self.amend(Latest { asked: Some(ticket.to_owned()), ..latest }).await,
            None => Ok(()),
        }
    }

    /// Notes that a reader has had all of a run, if that has ended.
    pub(super) async fn note_told(&self, Outcome { run_id, status, .. }: &Outcome) -> Result<()> {
        if !matches!(status, Status::Completed | Status::Failed | Status::Cancelled) {
            return Ok(());
        }
        match self.latest().await?.filter(|latest| latest.response.run_id == *run_id && !latest.is_told) {
            Some(latest) => self.amend(Latest { is_told: true, ..latest }).await,
            None => Ok(()),
        }
    }

    /// This comes before the answer is given. The journal says whether it then counted.
    pub(super) async fn note_answer(&self, mark: &str, ticket: &Ticket) -> Result<()> {
        self.put(ANSWERS, mark.to_owned(), None, Some(ticket.to_string().into_bytes())).await
    }

    /// `None` unless the message with this mark has answered a question.
    pub(super) async fn response_to_answer(&self, mark: &str) -> Result<Option<Response>> {
        let project = self.service.project();
        let Some(stored) = project.internals().workspace.store.kv_get(ANSWERS, mark).await? else {
            return Ok(None);
        };
        let ticket: Ticket = String::from_utf8_lossy(&stored).parse()?;
        let has_counted = project.internals().workspace.store.summary(&ticket.run_id).await?.is_some()
            && project.internals().history(&ticket.run_id).await?.pauses.was_answered_by(&ticket.pause, mark);
        Ok(has_counted.then(|| Response::to(&ticket)))
    }

    pub(super) fn key(&self) -> String {
        let (sort, name) = match &self.runnable {
            Runnable::Workflow(name) => ("workflow", name),
            Runnable::Agent(name) => ("agent", name),
        };
        digest(json!([sort, name, self.thread]).to_string())
    }

    /// Fails if a newer message has come meanwhile.
    async fn amend(&self, latest: Latest) -> Result<()> {
        let value = serde_json::to_vec(&latest).ok();
        self.put(CHATS, self.key(), Some(latest.stored), value).await
    }

    async fn put(
        &self,
        scope: &str,
        key: String,
        in_place_of: Option<Vec<u8>>,
        value: Option<Vec<u8>>,
    ) -> Result<()> {
        let write = KvWrite { scope: scope.to_owned(), key, expected: in_place_of.map(Some), value };
        Ok(self.service.project().internals().workspace.store.kv_put(write, Durability::Process).await?)
    }
}
