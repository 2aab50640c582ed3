//! Conversations that outlast a run. Each turn is one key, written once and never changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tenon_base::{MemoryReservation, StoreError};
use tenon_model::{BYTES_PER_TOKEN, Message};
use tenon_store::{Durability, KvWrite, Store};

const SCOPE: &str = "threads";
/// Ids hold no control characters.
const SEPARATOR: char = '\u{1f}';
const FIRST_PAGE: usize = 8;

/// A user's message and all that followed it, up to the answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    /// The turn's position in its conversation, from 1.
    pub number: u64,
    /// What was said.
    pub messages: Vec<Message>,
    /// The summary that was made for this turn, if one was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    /// When the turn was added, in microseconds since 1970. Turns from old releases have no time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_us: Option<u64>,
    /// The run that added the turn. Turns from old releases name none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
}

/// A summary that replaces the older turns in a prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The summary's text.
    pub text: String,
    /// The number of the last turn that the summary covers.
    pub through: u64,
}

/// All that one agent has said in a thread.
#[derive(Clone, Debug, Serialize)]
pub struct Conversation {
    /// The agent, or the name of a shared history.
    pub agent: String,
    /// The turns, oldest first.
    pub turns: Vec<Turn>,
}

/// What listings show of a thread.
#[derive(Clone, Debug, Serialize)]
pub struct Thread {
    /// The thread's id.
    pub thread_id: String,
    /// The agents that have a conversation in the thread.
    pub agents: Vec<String>,
}

/// Where a conversation ended at some moment. Turns never change, so a bookmark identifies everything that
/// was said until then.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Bookmark {
    pub last_number: u64,
    /// The last turn's time, which tells that turn from a turn that reused its number after the thread was
    /// deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_us: Option<u64>,
}

/// What a journal records of a recall.
#[derive(Serialize, Deserialize)]
pub struct Recall {
    pub bookmark: Bookmark,
    /// [`Recalled::tokens`], which decides whether a summary is due.
    pub tokens: usize,
}

/// How a thread stood when a run reached the step from which it was forked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForkPoint {
    /// For each conversation that the run added to later, the number of the last turn before the run's own.
    pub last_numbers: BTreeMap<String, u64>,
    /// The time at which the other conversations are cut off.
    pub time: u64,
}

/// The end of a conversation: as much text as a window can hold, and one turn more.
#[derive(Clone, Default, Deserialize)]
pub struct Recalled {
    pub summary: Option<Summary>,
    /// The turns, newest first.
    pub turns: Vec<Turn>,
    /// The tokens of the turns' text. Files are not counted, since a turn can be recalled without them.
    #[serde(skip)]
    pub text_tokens: usize,
    #[serde(skip)]
    is_complete: bool,
}

impl Bookmark {
    pub const NOW: Self = Self { last_number: u64::MAX, ended_us: Some(u64::MAX) };
}

impl ForkPoint {
    pub fn bookmark(&self, agent: &str) -> Bookmark {
        match self.last_numbers.get(agent) {
            Some(&last_number) => Bookmark { last_number, ..Bookmark::NOW },
            None => Bookmark { ended_us: Some(self.time), ..Bookmark::NOW },
        }
    }
}

impl Recalled {
    /// Takes the next older turn. Returns whether more are wanted.
    pub fn add(&mut self, mut turn: Turn, window: usize) -> bool {
        let own_summary = turn.summary.take();
        self.summary = self.summary.take().or(own_summary);
        self.is_complete = self.summary.as_ref().is_some_and(|summary| turn.number <= summary.through);
        if !self.is_complete {
            // A larger turn may be shortened in a prompt, which leaves room for those before it.
            self.text_tokens +=
                turn.messages.iter().map(Message::text_tokens).sum::<usize>().min(window.div_ceil(2));
            self.turns.push(turn);
            self.is_complete = self.text_tokens > window;
        }
        !self.is_complete
    }

    /// Adds the stored turns from `until` backwards, and says exactly where they end.
    pub async fn read(
        &mut self,
        store: &dyn Store,
        (thread, agent): (&str, &str),
        until: Bookmark,
        window: usize,
    ) -> Result<Bookmark, StoreError> {
        let prefix = format!("{thread}{SEPARATOR}{agent}{SEPARATOR}");
        let mut after = until.last_number.checked_add(1).map(|next| key_of(thread, agent, next));
        let (mut end, mut page) = (None, FIRST_PAGE);
        while !self.is_complete && until.last_number > 0 {
            let mut entries = store.kv_entries_lossy(SCOPE, &prefix, after.as_deref(), page).await?;
            for (key, value) in &entries {
                let turn = decode(key, value)?;
                if end.is_none() && turn.ended_us > until.ended_us {
                    continue;
                }
                end.get_or_insert(Bookmark { last_number: turn.number, ended_us: turn.ended_us });
                if !self.add(turn, window) {
                    break;
                }
            }
            self.is_complete |= entries.len() < page;
            // The next page is about what will fill the window, so that large turns are not read in vain.
            let missing = window.saturating_sub(self.text_tokens).saturating_mul(self.turns.len());
            page = (missing / self.text_tokens.max(1) + FIRST_PAGE / 2).min(page * 16);
            after = entries.pop().map(|(key, _)| key);
        }
        Ok(end.unwrap_or_default())
    }

    /// The tokens of the turns, their files and the summary.
    pub fn tokens(&self) -> usize {
        self.summary_tokens() + self.turns.iter().map(Turn::tokens).sum::<usize>()
    }

    pub fn summary_tokens(&self) -> usize {
        self.summary.as_ref().map_or(0, |summary| summary.text.len().div_ceil(BYTES_PER_TOKEN))
    }
}

impl Turn {
    pub fn tokens(&self) -> usize {
        self.messages.iter().map(Message::tokens).sum()
    }

    /// The write that stores the turn. It fails if another run has taken the turn's number.
    pub fn write(&self, thread: &str, agent: &str) -> KvWrite {
        let (key, value) = (key_of(thread, agent, self.number), serde_json::to_vec(self).ok());
        KvWrite { scope: SCOPE.to_owned(), key, expected: Some(None), value }
    }
}

/// The store's scope for the values that a thread's programs keep.
pub fn values_scope(thread: &str) -> String {
    format!("thread:{thread}")
}

/// Keys count down, so that a scan meets the newest first.
fn key_of(thread: &str, agent: &str, number: u64) -> String {
    format!("{thread}{SEPARATOR}{agent}{SEPARATOR}{:016x}", u64::MAX - number)
}

fn lost_turn(key: &str) -> Turn {
    let countdown = key.rsplit(SEPARATOR).next().and_then(|digits| u64::from_str_radix(digits, 16).ok());
    let notice = "(This message was lost to damage in the store.)";
    let messages = vec![Message::user(notice), Message::assistant(notice)];
    let number = u64::MAX - countdown.unwrap_or(u64::MAX);
    Turn { number, messages, summary: None, ended_us: None, run_id: None }
}

/// Reads a whole thread, and counts it against `memory` as it does.
pub async fn conversations(
    store: &dyn Store,
    thread: &str,
    memory: &MemoryReservation,
) -> tenon_base::Result<Vec<Conversation>> {
    let mut conversations = Vec::<Conversation>::new();
    let mut pages = store.kv_pages(SCOPE, &format!("{thread}{SEPARATOR}"), FIRST_PAGE);
    while let Some(page) = pages.next().await? {
        for (key, value) in page {
            // The turn is held once as it is read, and once more as it is sent.
            memory.reserve(2 * value.len())?;
            let (agent, turn) = (key.split(SEPARATOR).nth(1).unwrap_or_default(), decode(&key, &value)?);
            match conversations.last_mut().filter(|last| last.agent == agent) {
                Some(conversation) => conversation.turns.push(turn),
                None => conversations.push(Conversation { agent: agent.to_owned(), turns: vec![turn] }),
            }
        }
    }
    conversations.reverse();
    conversations.iter_mut().for_each(|conversation| conversation.turns.reverse());
    Ok(conversations)
}

/// Deletes a thread, and returns how many turns it had. The oldest turns go first, so a crash only leaves
/// shorter conversations.
pub async fn delete(store: &dyn Store, thread: &str) -> Result<usize, StoreError> {
    let keys = store.kv_keys(SCOPE, &format!("{thread}{SEPARATOR}"), None, usize::MAX).await?;
    for (left, key) in keys.iter().enumerate().rev() {
        let write = KvWrite::new(SCOPE, key, None);
        store.kv_put(write, if left == 0 { Durability::Disk } else { Durability::Process }).await?;
    }
    Ok(keys.len())
}

/// Lists threads. It reads one key of each conversation, however long the conversation is.
pub async fn list(store: &dyn Store, after: Option<&str>, limit: usize) -> Result<Vec<Thread>, StoreError> {
    // A space is the next character after the separator, so this key sorts just after all keys with the
    // prefix.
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

/// A damaged turn reads as empty. It becomes a notice, so that the other turns are not lost with it.
fn decode(key: &str, value: &[u8]) -> Result<Turn, StoreError> {
    if value.is_empty() {
        return Ok(lost_turn(key));
    }
    serde_json::from_slice(value).map_err(|cause| {
        StoreError::Unavailable(format!("a thread cannot be read ({cause}); a newer Tenon may"))
    })
}
