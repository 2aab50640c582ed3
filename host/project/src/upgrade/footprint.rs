//! What a run's unfinished steps have done so far, which other definitions must do again.

use std::collections::HashSet;

use tenon_journal::{AttemptLog, CallKey, EffectClass, EffectKey, Entry, History, Pause};

pub(super) struct Footprint {
    pub calls: Vec<RecordedCall>,
    /// The pauses of the unfinished steps, closed ones included.
    pub pauses: Vec<RecordedPause>,
    /// The nodes of the unfinished steps.
    pub nodes: HashSet<String>,
    /// A node whose last attempt has yet to come to an unsafe request that an earlier attempt sent.
    pub retrying: Option<String>,
}

/// A call in the last attempt of a step.
pub(super) struct RecordedCall {
    pub key: CallKey,
    pub node: String,
    pub effects: usize,
}

pub(super) struct RecordedPause {
    pub pause: Pause,
    pub effect: EffectKey,
    pub is_open: bool,
}

impl Footprint {
    /// `history` is that of `batches`, read for resuming.
    pub fn of(history: &History, batches: &[Vec<u8>]) -> Self {
        let (mut calls, mut nodes, mut retrying) = (Vec::new(), HashSet::new(), None);
        for (frame, log) in &history.frames {
            for (visit, log) in &log.visits {
                let node = log.node.clone().unwrap_or_default();
                nodes.insert(node.clone());
                let Some((last, earlier)) = log.attempts.split_last() else { continue };
                if earlier.iter().any(|earlier| has_write_beyond(earlier, last)) {
                    retrying = Some(node.clone());
                }
                calls.extend(last.calls.iter().map(|(path, call)| RecordedCall {
                    key: CallKey {
                        frame: frame.as_str().into(),
                        visit: *visit,
                        attempt: earlier.len(),
                        path: path.clone(),
                    },
                    node: node.clone(),
                    effects: call.effects.len(),
                }));
            }
        }
        let is_unfinished = |at: &CallKey| {
            history.frames.get(&*at.frame).is_some_and(|frame| frame.visits.contains_key(&at.visit))
        };
        let pauses = tenon_journal::parse(batches).flatten().filter_map(|entry| match entry {
            Entry::Pause { at, index, pause, .. } if is_unfinished(&at) => Some(RecordedPause {
                is_open: history.pauses.is_open(&pause.id),
                pause,
                effect: EffectKey { call: at, index },
            }),
            _ => None,
        });
        Self { calls, pauses: pauses.collect(), nodes, retrying }
    }
}

/// A retry recognises such a request by its hash, so a changed one would be sent as a new request.
fn has_write_beyond(earlier: &AttemptLog, last: &AttemptLog) -> bool {
    earlier.calls.iter().any(|(path, call)| {
        let Some(again) = last.calls.get(path) else { return path.is_empty() && !call.effects.is_empty() };
        let mut beyond = call.effects.iter().skip(again.effects.len());
        beyond.any(|effect| matches!(effect.class, EffectClass::Write | EffectClass::Nested))
    })
}
