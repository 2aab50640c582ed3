//! Conversations that outlast a run. Each turn is one key, written once and never changed.

use serde::{Deserialize, Serialize};
use tenon_model::Message;
use tenon_store::{Durability, KvWrite, Store, StoreError};

const SCOPE: &str = "threads";
/// Ids hold no control characters.
const SEPARATOR: char = '\u{1f}';
const FIRST_PAGE: usize = 32;

/// A user's message and all that followed it, up to the answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    /// Its place in its conversation, from 1.
    pub number: u64,
    /// What was said.
    pub messages: Vec<Message>,
    /// The summary that was made for this turn, if one was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
}

/// What stands for the older turns in a prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The text.
    pub text: String,
    /// The last turn that it covers.
    pub through: u64,
}

/// All that one agent has said in a thread.
#[derive(Clone, Debug, Serialize)]
pub struct Conversation {
    /// The agent, or the name of a shared history.
    pub agent: String,
    /// Oldest first.
    pub turns: Vec<Turn>,
}

/// What listings show of a thread.
#[derive(Clone, Debug, Serialize)]
pub struct Thread {
    /// Its id.
    pub thread_id: String,
    /// Those that have a conversation in it.
    pub agents: Vec<String>,
}

/// The end of a conversation: as much as a window can hold, and one turn more.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Recalled {
    pub summary: Option<Summary>,
    /// Newest first.
    pub turns: Vec<Turn>,
    pub last_number: u64,
    #[serde(skip)]
    tokens: usize,
}

/// Providers count differently; this errs on the high side for most text.
pub(crate) fn tokens_of(messages: &[Message]) -> usize {
    let of = |message: &Message| {
        let extra = match message {
            Message::User { attachments, .. } => attachments.len() * 4 * 800,
            Message::Assistant { tool_calls, .. } => {
                tool_calls.iter().map(|call| call.name.len() + call.arguments.len() + 16).sum()
            }
            Message::Tool { call_id, .. } => call_id.len(),
        };
        (message.text().len() + extra).div_ceil(4) + 4
    };
    messages.iter().map(of).sum()
}

impl Recalled {
    /// Takes the next older turn. Returns whether more are wanted.
    pub fn add(&mut self, mut turn: Turn, window: usize) -> bool {
        self.last_number = self.last_number.max(turn.number);
        let own_summary = turn.summary.take();
        self.summary = self.summary.take().or(own_summary);
        if self.summary.as_ref().is_some_and(|summary| turn.number <= summary.through) {
            return false;
        }
        self.tokens += tokens_of(&turn.messages);
        self.turns.push(turn);
        self.tokens <= window
    }

    pub async fn read(
        store: &dyn Store,
        thread: &str,
        agent: &str,
        window: usize,
    ) -> Result<Self, StoreError> {
        let (prefix, mut recalled) = (format!("{thread}{SEPARATOR}{agent}{SEPARATOR}"), Self::default());
        let (mut after, mut page) = (None, FIRST_PAGE);
        loop {
            let mut entries = store.kv_entries(SCOPE, &prefix, after.as_deref(), page).await?;
            for (_, value) in &entries {
                if !recalled.add(decode(value)?, window) {
                    return Ok(recalled);
                }
            }
            if entries.len() < page {
                return Ok(recalled);
            }
            (after, page) = (entries.pop().map(|(key, _)| key), page * 2);
        }
    }
}

impl Turn {
    /// The write that stores it, unless another run has taken its number.
    pub(crate) fn write(&self, thread: &str, agent: &str) -> KvWrite {
        // Keys count down, so that a scan meets the newest first.
        let key = format!("{thread}{SEPARATOR}{agent}{SEPARATOR}{:016x}", u64::MAX - self.number);
        KvWrite { scope: SCOPE.to_owned(), key, expected: Some(None), value: serde_json::to_vec(self).ok() }
    }
}

pub(crate) async fn conversations(store: &dyn Store, thread: &str) -> Result<Vec<Conversation>, StoreError> {
    let mut conversations = Vec::<Conversation>::new();
    for (key, value) in
        store.kv_entries(SCOPE, &format!("{thread}{SEPARATOR}"), None, usize::MAX).await?.iter().rev()
    {
        let agent = key.split(SEPARATOR).nth(1).unwrap_or_default();
        match conversations.last_mut().filter(|last| last.agent == agent) {
            Some(conversation) => conversation.turns.push(decode(value)?),
            None => conversations.push(Conversation { agent: agent.to_owned(), turns: vec![decode(value)?] }),
        }
    }
    Ok(conversations)
}

/// Gives the number of turns. The oldest go first, so a crash leaves conversations that are only shorter.
pub(crate) async fn delete(store: &dyn Store, thread: &str) -> Result<usize, StoreError> {
    let keys = store.kv_keys(SCOPE, &format!("{thread}{SEPARATOR}"), None, usize::MAX).await?;
    for (left, key) in keys.iter().enumerate().rev() {
        let write = KvWrite { scope: SCOPE.to_owned(), key: key.clone(), expected: None, value: None };
        store.kv_put(write, if left == 0 { Durability::Disk } else { Durability::Process }).await?;
    }
    Ok(keys.len())
}

/// Reads one key of each conversation, however long it is.
pub(crate) async fn list(
    store: &dyn Store,
    after: Option<&str>,
    limit: usize,
) -> Result<Vec<Thread>, StoreError> {
    // The next character after the separator, so this sorts just after all keys with that prefix.
    let past = |prefix: &str| format!("{prefix} ");
    let (mut threads, mut cursor) = (Vec::<Thread>::new(), after.map(past));
    while let Some(key) = store.kv_keys(SCOPE, "", cursor.as_deref(), 1).await?.pop() {
        let conversation = key.rsplit_once(SEPARATOR).map_or(&*key, |(conversation, _)| conversation);
        let (thread_id, agent) = conversation.split_once(SEPARATOR).unwrap_or((conversation, ""));
        if threads.last().is_none_or(|last| last.thread_id != thread_id) {
            if threads.len() == limit {
                break;
            }
            threads.push(Thread { thread_id: thread_id.to_owned(), agents: Vec::new() });
        }
        threads.last_mut().into_iter().for_each(|thread| thread.agents.push(agent.to_owned()));
        cursor = Some(past(conversation));
    }
    Ok(threads)
}

fn decode(value: &[u8]) -> Result<Turn, StoreError> {
    serde_json::from_slice(value).map_err(|cause| {
        StoreError::Unavailable(format!("a thread cannot be read ({cause}); a newer Tenon may"))
    })
}
