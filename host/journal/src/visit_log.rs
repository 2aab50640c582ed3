//! What is known of one visit to a node. A live run and a loaded journal build this log in the same way.

use std::collections::HashMap;
use std::sync::Arc;

use tenon_access::EffectResult;
use tenon_model::TokenUsage;

use super::{CallKey, EffectClass, Entry, Failed, InexactRequest, ObservationCounts, Observations};

#[derive(Default)]
pub struct VisitLog {
    /// The node's id, which is known once the visit has recorded anything.
    pub node: Option<String>,
    pub attempts: Vec<AttemptLog>,
    pub usage: Option<TokenUsage>,
}

#[derive(Default)]
pub struct AttemptLog {
    /// The calls, by their path of nested tool calls. The node's own call has the empty path.
    pub calls: HashMap<Arc<str>, CallLog>,
    pub failed: Option<Failed>,
}

#[derive(Default)]
pub struct CallLog {
    pub effects: Vec<EffectRecord>,
    pub seen: Observations,
    seen_counts: ObservationCounts,
    pub logs: usize,
    pub has_cancelled_branches: bool,
    /// How many effects the call has asked for in a replay, or `None` if the call has not run.
    replayed: Option<usize>,
}

#[derive(Clone)]
pub struct EffectRecord {
    pub hash: Arc<str>,
    pub inexact: Option<Arc<InexactRequest>>,
    pub class: EffectClass,
    pub time: u64,
    /// How much the call had observed when it asked for this effect.
    pub seen_before: ObservationCounts,
    /// Whether the request may have arrived although no outcome says so.
    pub in_doubt: bool,
    pub outcome: Option<Arc<EffectResult>>,
    pub is_reused: bool,
    /// How many effects the call had asked for when this one ended.
    pub ended_at: usize,
    pub pause: Option<String>,
}

impl VisitLog {
    /// The number, from 0, of the attempt that is under way or next.
    pub fn open_attempt(&self) -> usize {
        self.attempts.iter().take_while(|attempt| attempt.failed.is_some()).count()
    }

    pub fn call(&self, CallKey { attempt, path, .. }: &CallKey) -> Option<&CallLog> {
        self.attempts.get(*attempt)?.calls.get(path)
    }

    /// Whether any call of this attempt has made a read whose outcome was not copied from an earlier
    /// attempt.
    pub fn has_fresh_read(&self, attempt: usize) -> bool {
        let calls = self.attempts.get(attempt).into_iter().flat_map(|attempt| attempt.calls.values());
        calls
            .flat_map(|call| &call.effects)
            .any(|effect| effect.class == EffectClass::Read && effect.outcome.is_some() && !effect.is_reused)
    }

    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Visit { node, .. } => self.node = Some(node.clone().into_owned()),
            Entry::Failed(failed) => self.attempt_mut(self.open_attempt()).failed = Some(failed.clone()),
            Entry::Seen { at, seen } => {
                let call = self.call_mut(at);
                call.seen.extend(seen, &mut call.seen_counts);
            }
            Entry::Log { at, .. } | Entry::Note { at, .. } => self.call_mut(at).logs += 1,
            Entry::BranchesCancelled { at, .. } => self.call_mut(at).has_cancelled_branches = true,
            Entry::Spent { usage, .. } => *self.usage.get_or_insert_default() += *usage,
            Entry::Intent { at, kind, class, hash, request, inexact, time } => {
                let call = self.call_mut(at);
                let (hash, class, time, seen_before) = (hash.clone(), *class, *time, call.seen_counts);
                call.effects.push(EffectRecord {
                    hash,
                    inexact: inexact.then(|| InexactRequest { kind: *kind, request: request.clone() }.into()),
                    class,
                    time,
                    seen_before,
                    in_doubt: false,
                    outcome: None,
                    is_reused: false,
                    ended_at: usize::MAX,
                    pause: None,
                });
            }
            Entry::Sending { at, index } => self.update(at, *index, |effect| effect.in_doubt = true),
            Entry::Result { at, index, outcome, maybe_delivered, reused, .. } => {
                let asked = self.call_mut(at).effects.len();
                self.update(at, *index, |effect| {
                    (effect.outcome, effect.in_doubt) = (Some(outcome.clone()), *maybe_delivered);
                    (effect.is_reused, effect.ended_at) = (*reused, asked);
                });
            }
            Entry::Pause { at, index, pause, .. } => {
                self.update(at, *index, |effect| effect.pause = Some(pause.id.clone()))
            }
            Entry::Answer { at, index, .. } => {
                self.update(at, *index, |effect| (effect.pause, effect.in_doubt) = (None, false))
            }
            _ => {}
        }
    }

    /// After a restore, an unsafe effect that was yet to be sent may have been sent after all.
    pub fn doubt_unsent_writes(&mut self) {
        let calls = self.attempts.iter_mut().flat_map(|attempt| attempt.calls.values_mut());
        for effect in calls.flat_map(|call| &mut call.effects) {
            effect.in_doubt |= effect.class == EffectClass::Write && effect.outcome.is_none();
        }
    }

    pub fn note_replayed(&mut self, at: &CallKey, effects: usize) {
        self.call_mut(at).replayed = Some(effects);
    }

    /// How many effects a replay of this attempt asked for beyond the journal's, or if negative, left out.
    pub fn replayed_surplus(&self, attempt: usize) -> isize {
        let calls = self.attempts.get(attempt).into_iter().flat_map(|attempt| &attempt.calls);
        let surplus = |(path, call): (&Arc<str>, &CallLog)| {
            Some(
                call.replayed.or(path.is_empty().then_some(0))?.cast_signed()
                    - call.effects.len().cast_signed(),
            )
        };
        calls.filter_map(surplus).find(|surplus| *surplus != 0).unwrap_or(0)
    }

    /// Fails the attempt under way, because changed definitions would make other requests.
    pub fn supersede(&mut self, failed: impl FnOnce() -> Failed) {
        self.attempts.last_mut().map(|attempt| attempt.failed.get_or_insert_with(failed));
    }

    /// Attempts are numbered without gaps, so any higher number means the next attempt.
    fn attempt_mut(&mut self, attempt: usize) -> &mut AttemptLog {
        let attempt = attempt.min(self.attempts.len());
        if attempt == self.attempts.len() {
            self.attempts.push(AttemptLog::default());
        }
        &mut self.attempts[attempt]
    }

    fn call_mut(&mut self, CallKey { attempt, path, .. }: &CallKey) -> &mut CallLog {
        self.attempt_mut(*attempt).calls.entry(path.clone()).or_default()
    }

    fn update(&mut self, at: &CallKey, index: usize, change: impl FnOnce(&mut EffectRecord)) {
        self.call_mut(at).effects.get_mut(index).map(change);
    }
}
