//! Where an agent's conversation is kept: what a turn recalls, and how it is added.

use std::sync::Arc;

use serde_json::json;
use tenon_base::digest;
use tenon_graph::{APPEND, State, Write};
use tenon_journal::thread::{Summary, Turn};
use tenon_journal::{EffectClass, EffectKind, now_us};
use tenon_link::Agent;
use tenon_model::{Message, Request};

use super::history::{ChatHistory, ThreadKey};
use super::summary;
use crate::Stop;
use crate::call::Call;

/// Each turn pays for its whole prompt, so a larger window than this must be asked for.
const DEFAULT_WINDOW: usize = 150_000;

#[derive(Default)]
pub(super) struct Memory {
    pub history: ChatHistory,
    target: MemoryTarget,
    new_summary: Option<Summary>,
}

/// Where the present turn goes.
#[derive(Default)]
enum MemoryTarget {
    #[default]
    Nowhere,
    /// The path of a list in the state, for a conversation that ends with its frame.
    State(String),
    Thread(ThreadKey),
}

impl Memory {
    /// `request` holds the opening of the present turn.
    pub async fn recall(
        call: &Arc<Call>,
        agent: &Agent,
        state: &State,
        remembers: bool,
        request: &Request,
    ) -> Result<Self, Stop> {
        let (settings, visit) = (&agent.settings.memory, call.visit());
        if !remembers || settings.persists == Some(false) {
            return Ok(Self::default());
        }
        let default_window = || {
            call.setting("context_window", || {
                Ok(tenon_link::config::studio_variable("CHAT_HISTORY_CONTEXT_WINDOW").unwrap_or_default())
            })
        };
        let mut history = ChatHistory::new(match settings.context_window {
            Some(window) => window as usize,
            None => default_window()?.parse().unwrap_or(DEFAULT_WINDOW),
        });
        let name = settings
            .shared
            .clone()
            .unwrap_or_else(|| format!("{}{}", agent.stored_name, call.call_context.branches))
            .replace(char::is_control, " ");
        let in_state =
            MemoryTarget::State(format!("__memory.{:.16}", digest(format!("{} {name}", visit.frame))));
        let thread = call.call_context.thread.clone();
        let address = thread.map(|thread| ThreadKey { thread, agent: visit.run.own_name(name).into() });
        // A forked run reads its thread, and keeps what it adds to itself.
        let target = address
            .clone()
            .filter(|_| visit.run.start.fork_point.is_none())
            .map_or(in_state, MemoryTarget::Thread);
        if let MemoryTarget::State(path) = &target {
            history.add_from_state(state, path)?;
        }
        if let Some(address) = &address {
            history.add_from_thread(call, address).await?;
        }
        let new_summary = match settings.summarizes {
            Some(true) => summary::summarize_if_due(call, agent, request, &mut history).await?,
            _ => None,
        };
        Ok(Self { history, target, new_summary })
    }

    /// Stores the present turn.
    pub async fn keep(self, call: &Arc<Call>, messages: Vec<Message>) -> Result<Vec<Write>, Stop> {
        let number = self.history.last_number + 1;
        let mut turn = Turn { number, messages, summary: self.new_summary, ended_us: None, run_id: None };
        match self.target {
            MemoryTarget::Nowhere => Ok(Vec::new()),
            MemoryTarget::State(path) => Ok(vec![Write::new(format!("{path}.{APPEND}"), json!(turn))]),
            MemoryTarget::Thread(ThreadKey { thread, agent }) => loop {
                // The digest leaves out the time, which differs in each attempt, and the id, which format 1 lacks.
                (turn.ended_us, turn.run_id) = (None, None);
                let content = digest(serde_json::to_vec(&turn).expect("keys are text"));
                let shown = json!({ "keep": turn.number, "agent": agent, "digest": content });
                let begun = call.begin(EffectKind::Thread, EffectClass::Idempotent, &shown)?;
                (turn.ended_us, turn.run_id) = (Some(now_us()), Some(call.visit().run.start.run_id.clone()));
                let stored =
                    begun.stored(Ok(turn.write(&thread, &agent)), [true.into(), false.into()]).await??;
                if stored.into_value() == true {
                    return Ok(Vec::new());
                }
                // Another run of the same thread has finished a turn meanwhile.
                turn.number += 1;
            },
        }
    }
}
