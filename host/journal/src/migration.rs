//! Reads the entries of format 1 as entries of the current format.
//!
//! A journal is never rewritten. Each `Start` and `Resumed` entry names the format of the entries that
//! follow, and older entries are migrated as they are read.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tenon_access::Reply;
use tenon_base::{Result, refused};

use super::{CallKey, EffectKind, Entry};
use crate::thread::{Bookmark, Recall, Recalled};
use crate::{Decision, PendingTool};

/// The version of a journal's format. The default is the current version.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Format(u32);

impl Format {
    /// Format 1 stored no version, so a missing version means 1.
    pub fn first() -> Self {
        Self(1)
    }
}

impl Default for Format {
    fn default() -> Self {
        Self(2)
    }
}

#[derive(Default)]
pub(super) struct Migration {
    is_format_1: bool,
    /// The requests of the unfinished steps' calls, in order, since a result does not say what it answers.
    intents: HashMap<CallKey, Vec<(EffectKind, Box<RawValue>)>>,
}

impl Migration {
    /// Takes a journal's entries in order.
    pub fn apply(&mut self, entry: &mut Entry) -> Result<()> {
        match entry {
            Entry::Start(start) => self.enter(start.format)?,
            Entry::Resumed(resumed) => self.enter(resumed.format)?,
            _ if !self.is_format_1 => {}
            Entry::Intent { at, kind, request, inexact, .. } => {
                *inexact = true;
                if let Some(migrated) = migrated_request(*kind, request) {
                    *request = migrated;
                }
                self.intents.entry(at.clone()).or_default().push((*kind, request.clone()));
            }
            Entry::Result { at, index, outcome, .. } => {
                let intent = self.intents.get(at).and_then(|intents| intents.get(*index));
                if let (Some((kind, request)), Ok(Reply::Value(result))) = (intent, &**outcome)
                    && let Some(result) = migrated_result(*kind, request, result)
                {
                    *outcome = Arc::new(Ok(Reply::Value(result)));
                }
            }
            // Every branch has ended by the time that a step of the main path does.
            Entry::Step(step) if step.frame.is_empty() => self.intents = HashMap::new(),
            _ => {}
        }
        Ok(())
    }

    fn enter(&mut self, format: Format) -> Result<()> {
        if format > Format::default() {
            return Err(refused!(Invalid,
                "this journal has format {}, and this Tenon reads {}", format.0, Format::default().0;
                "upgrade Tenon"
            ));
        }
        self.is_format_1 = format == Format::first();
        Ok(())
    }
}

/// In format 1, a model's request held the summary or the transcript of earlier turns. Now those are added
/// as the request leaves.
fn migrated_request(kind: EffectKind, request: &RawValue) -> Option<Box<RawValue>> {
    const SUMMARY: &str = "A summary of the conversation so far:";
    const SUMMARIZING: &str = "Summarize this conversation in one paragraph, in its own language.";
    if kind != EffectKind::Model || ![SUMMARY, SUMMARIZING].iter().any(|text| request.get().contains(text)) {
        return None;
    }
    let mut request: Value = serde_json::from_str(request.get()).ok()?;
    let system = request["system"].as_str()?;
    if system.starts_with(SUMMARIZING) {
        request["new_messages"] = json!([]);
    } else {
        let (before, _) = system.split_once(SUMMARY)?;
        request["system"] = json!(before.strip_suffix("\n\n"));
    }
    serde_json::value::to_raw_value(&request).ok()
}

/// `None` leaves the result as it is.
fn migrated_result(kind: EffectKind, request: &RawValue, result: &Value) -> Option<Value> {
    match kind {
        // A decision held only the edits, and now holds the calls that it allows.
        EffectKind::Approval => {
            let request: Value = serde_json::from_str(request.get()).ok()?;
            let calls = Vec::<PendingTool>::deserialize(&request["pending_tools"]).ok()?;
            let decision = Decision::deserialize(result).ok()?;
            let allowed = decision.allowed(&calls);
            Some(json!(decision.with_calls(allowed)))
        }
        // A recall held the earlier turns as text, and now holds where they end.
        EffectKind::Thread => {
            let recalled: Recalled = serde_json::from_str(result.as_str()?).ok()?;
            let last_number = recalled.turns.first().map_or(0, |turn| turn.number);
            Some(json!(Recall {
                bookmark: Bookmark { last_number, ended_us: None },
                tokens: recalled.tokens()
            }))
        }
        _ => None,
    }
}
