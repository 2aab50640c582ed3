//! The earlier turns of a conversation. A thread's turns are read only when a request needs them.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use tenon_access::{Halt, Reply};
use tenon_graph::State;
use tenon_journal::thread::{Bookmark, Recall, Recalled, Turn};
use tenon_journal::{EffectClass, EffectKind};
use tenon_model::BYTES_PER_TOKEN;
use tenon_store::Store;

use super::prompt::LearnedLimit;
use crate::call::Call;
use crate::{Stop, unreadable};

#[derive(Default)]
pub(super) struct ChatHistory {
    /// The most tokens of conversation that the agent wants in a prompt.
    pub window: usize,
    pub last_number: u64,
    /// [`Recalled::tokens`], which is known before the turns are loaded.
    pub tokens: usize,
    /// The turns, which are complete only after [`ChatHistory::load`].
    pub recalled: Recalled,
    /// What the provider's refusals have shown during this turn.
    pub limit: LearnedLimit,
    /// How many messages the trace says are left out.
    pub noted_count: usize,
    unread: Option<(ThreadKey, Bookmark)>,
}

/// A conversation in the store.
#[derive(Clone)]
pub(super) struct ThreadKey {
    pub thread: String,
    pub agent: String,
}

impl ChatHistory {
    pub fn new(window: usize) -> Self {
        Self { window, ..Self::default() }
    }

    /// Takes the turns of a list in the state.
    pub fn add_from_state(&mut self, state: &State, path: &str) -> Result<(), Stop> {
        let kept = state.get(path).unwrap_or_default();
        for turn in kept.as_array().into_iter().flatten().rev() {
            let turn = Turn::deserialize(turn).map_err(unreadable)?;
            self.last_number = self.last_number.max(turn.number);
            if !self.recalled.add(turn, self.window) {
                break;
            }
        }
        self.tokens = self.recalled.tokens();
        Ok(())
    }

    /// Takes a thread's turns, as an effect that records where they end and not their text.
    pub async fn add_from_thread(&mut self, call: &Arc<Call>, address: &ThreadKey) -> Result<(), Stop> {
        let request = json!({ "recall": address.thread, "agent": address.agent });
        let begun = call.begin(EffectKind::Thread, EffectClass::Read, &request)?;
        let is_due = begun.is_due();
        let read = async {
            let fork_point = call.visit().run.start.fork_point.as_ref();
            let until = fork_point.map_or(Bookmark::NOW, |point| point.bookmark(&address.agent));
            let bookmark = self.read(call, address.clone(), until).await?;
            Ok(Ok(Reply::Value(json!(Recall { bookmark, tokens: self.recalled.tokens() }))))
        };
        let result = begun.local(read).await??.into_value();
        let Recall { bookmark, tokens } = Recall::deserialize(result).map_err(unreadable)?;
        (self.last_number, self.tokens) = (self.last_number.max(bookmark.last_number), tokens);
        self.unread = (!is_due).then(|| (address.clone(), bookmark));
        Ok(())
    }

    /// Reads what an earlier process recalled. A replay sends nothing, and so needs none of it.
    pub async fn load(&mut self, call: &Call) -> Result<(), Halt> {
        match self.unread.take().filter(|_| call.visit().run.mode.performs_effects()) {
            Some((address, bookmark)) => self.read(call, address, bookmark).await.map(drop),
            None => Ok(()),
        }
    }

    async fn read(&mut self, call: &Call, address: ThreadKey, until: Bookmark) -> Result<Bookmark, Halt> {
        let (run, window) = (&call.visit().run, self.window);
        let mut recalled = std::mem::take(&mut self.recalled);
        let read = move |store: Arc<dyn Store>| async move {
            let end = recalled.read(&*store, (&address.thread, &address.agent), until, window).await?;
            Ok((recalled, end))
        };
        let (recalled, end) = run.read_store(read).await?;
        // What fits the window is copied into the request, and from there into its body.
        call.visit()
            .force_reserve((recalled.text_tokens + 2 * recalled.text_tokens.min(window)) * BYTES_PER_TOKEN);
        self.recalled = recalled;
        Ok(end)
    }
}
