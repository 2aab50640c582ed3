//! The outcomes that a new attempt reuses from the attempts that failed.
//!
//! An effect that succeeded is never sent again. The call must make the same request for that to work,
//! so up to the last such effect the call sees the same clock, random numbers and reads as before.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tenon_access::{EffectResult, HttpResponse, Reply};
use tenon_base::FaultKind;

use crate::{
    AttemptLog, CallKey, CallLog, EffectClass, EffectRecord, ObservationCounts, Observations, Round,
    VisitLog, nested_prefix,
};

const MAX_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);

#[derive(Default)]
pub struct EarlierAttempts {
    /// The reusable outcomes, by the request's hash and its occurrence within the call.
    outcomes: HashMap<(Arc<str>, usize), EarlierOutcome>,
    /// The effects that were recorded in format 1, by position.
    inexact: HashMap<usize, EffectRecord>,
    inexact_hashes: HashSet<Arc<str>>,
    seen: Observations,
    seen_until: ObservationCounts,
}

#[derive(Clone)]
pub enum EarlierOutcome {
    Done(Arc<EffectResult>),
    /// The request may have arrived, and only a person can tell.
    InDoubt,
}

impl EarlierAttempts {
    pub fn of(log: &VisitLog, CallKey { attempt, path, .. }: &CallKey, round: Round) -> Self {
        let mut earlier_attempts = Self::default();
        let mut furthest: Option<(usize, &CallLog, bool)> = None;
        for earlier in log.attempts.iter().take(*attempt) {
            let Some(call) = earlier.calls.get(path) else { continue };
            let by_person =
                earlier.failed.as_ref().is_some_and(|failed| failed.round.resumes != round.resumes);
            for (index, effect) in call.effects.iter().enumerate().filter(|(_, it)| it.inexact.is_some()) {
                earlier_attempts.inexact.insert(index, effect.clone());
                earlier_attempts.inexact_hashes.insert(effect.hash.clone());
            }
            for (key, effect) in by_request(call) {
                match kept_outcome(effect, by_person) {
                    Some(kept) => earlier_attempts.outcomes.insert(key, kept),
                    // This attempt never sent the request, so the earlier outcome stands.
                    None if effect.outcome.is_none() => None,
                    None => earlier_attempts.outcomes.remove(&key),
                };
            }
            let last =
                call.effects.iter().rposition(|effect| has_kept_outcome(earlier, path, effect, by_person));
            if let Some(last) = last.filter(|last| furthest.is_none_or(|(index, ..)| *last >= index)) {
                furthest = Some((last, call, by_person));
            }
        }
        if let Some((last, call, by_person)) = furthest {
            let known = by_request(call)
                .filter(|(_, effect)| effect.ended_at <= last && must_repeat_outcome(effect, by_person));
            earlier_attempts.outcomes.extend(
                known.filter_map(|(key, effect)| Some((key, EarlierOutcome::Done(effect.outcome.clone()?)))),
            );
            (earlier_attempts.seen, earlier_attempts.seen_until) =
                (call.seen.clone(), call.effects[last].seen_before);
        }
        earlier_attempts
    }

    pub fn outcome(&self, hash: &Arc<str>, occurrence: usize) -> Option<EarlierOutcome> {
        self.outcomes.get(&(hash.clone(), occurrence)).cloned()
    }

    /// The effect of format 1 at this position.
    pub fn inexact(&self, index: usize) -> Option<&EffectRecord> {
        self.inexact.get(&index)
    }

    pub fn has_format1_effects(&self) -> bool {
        !self.inexact.is_empty()
    }

    /// Whether an effect of format 1 has this hash.
    pub fn has_inexact(&self, hash: &Arc<str>) -> bool {
        self.inexact_hashes.contains(hash)
    }

    pub fn seen(&self) -> (&Observations, ObservationCounts) {
        (&self.seen, self.seen_until)
    }
}

/// Whether a person approved calls in an attempt before this one.
pub fn has_earlier_approval(log: &VisitLog, attempt: usize) -> bool {
    let calls = log.attempts.iter().take(attempt).flat_map(|attempt| attempt.calls.values());
    let lets_any_run = |effect: &EffectRecord| match effect.outcome.as_deref() {
        Some(Ok(Reply::Value(decision))) => {
            decision["arguments"].as_object().is_some_and(|calls| !calls.is_empty())
        }
        _ => false,
    };
    calls.flat_map(|call| &call.effects).any(|it| it.class == EffectClass::Approval && lets_any_run(it))
}

/// Whether a write that is new to this call, as after an edit of its tool, may take the place of one that an
/// earlier attempt sent on the same approval. Sending it could then pay twice.
pub fn replaces_approved_write(log: &VisitLog, at: &CallKey, hash: &str) -> bool {
    let earlier = log.attempts.iter().take(at.attempt).filter_map(|attempt| attempt.calls.get(&at.path));
    let earlier = Vec::from_iter(earlier.flat_map(by_request));
    if earlier.is_empty() || earlier.iter().any(|(_, effect)| *effect.hash == *hash) {
        return false;
    }
    let repeated: HashSet<_> = log.call(at).into_iter().flat_map(by_request).map(|(key, _)| key).collect();
    let was_sent =
        |effect: &EffectRecord| effect.class == EffectClass::Write && kept_outcome(effect, true).is_some();
    let calls = log.attempts.get(at.attempt).into_iter().flat_map(|attempt| attempt.calls.values());
    earlier.iter().any(|(key, effect)| was_sent(effect) && !repeated.contains(key))
        && calls.flat_map(|call| &call.effects).any(|it| it.class == EffectClass::Approval && it.is_reused)
}

fn by_request(call: &CallLog) -> impl Iterator<Item = ((Arc<str>, usize), &EffectRecord)> {
    let mut counts = HashMap::<&str, usize>::new();
    call.effects.iter().map(move |effect| {
        let count = counts.entry(&effect.hash).or_default();
        *count += 1;
        ((effect.hash.clone(), *count - 1), effect)
    })
}

/// The outcome that a new attempt keeps for an effect that changes something. `by_person` says that
/// a person has resumed the run since the failure, perhaps after correcting a credential.
fn kept_outcome(effect: &EffectRecord, by_person: bool) -> Option<EarlierOutcome> {
    let done = effect.outcome.clone().map(EarlierOutcome::Done);
    match (effect.class, effect.outcome.as_deref()) {
        (EffectClass::Approval, _) if by_person && !was_approved(effect) => None,
        (EffectClass::Write | EffectClass::Idempotent | EffectClass::Approval, Some(outcome))
            if succeeded(outcome) =>
        {
            done
        }
        (EffectClass::Write, Some(Ok(Reply::Http(response)))) => match response.status {
            _ if response.follows_delivery => done,
            _ if response.is_refusal() => None,
            ..500 if by_person => None,
            _ if by_person => Some(EarlierOutcome::InDoubt),
            _ => done,
        },
        (EffectClass::Write, _) if effect.in_doubt => Some(EarlierOutcome::InDoubt),
        _ => None,
    }
}

/// Whether a read or a nested call must give the same outcome again, because later requests may have
/// depended on that outcome. A failure that a person may have corrected is tried again.
fn must_repeat_outcome(effect: &EffectRecord, by_person: bool) -> bool {
    match (effect.class, effect.outcome.as_deref()) {
        (EffectClass::Read, Some(Ok(Reply::Http(response)))) => {
            !(response.is_refusal() || (by_person && matches!(response.status, 401 | 403 | 500..)))
        }
        (EffectClass::Read | EffectClass::Nested, Some(Err(fault))) => {
            !(by_person && matches!(fault.kind, FaultKind::Denied | FaultKind::Config))
        }
        (EffectClass::Read | EffectClass::Nested, Some(Ok(_))) => true,
        _ => false,
    }
}

/// A rejection that failed the run is asked about again when a person resumes it.
fn was_approved(effect: &EffectRecord) -> bool {
    matches!(effect.outcome.as_deref(), Some(Ok(Reply::Value(decision))) if decision["approved"] == true)
}

/// Whether the effect, or any effect nested in it, has an outcome that a later attempt must reuse.
fn has_kept_outcome(attempt: &AttemptLog, path: &str, effect: &EffectRecord, by_person: bool) -> bool {
    match effect.class {
        EffectClass::Workflow => true,
        EffectClass::Nested => {
            let prefix = nested_prefix(path, &effect.hash);
            let nested = attempt.calls.iter().filter(|(path, _)| path.starts_with(&prefix));
            let mut effects = nested.flat_map(|(_, call)| &call.effects);
            effects.any(|effect| {
                effect.class == EffectClass::Workflow || kept_outcome(effect, by_person).is_some()
            })
        }
        _ => kept_outcome(effect, by_person).is_some(),
    }
}

fn succeeded(outcome: &EffectResult) -> bool {
    outcome.is_ok() && response(outcome).is_none_or(|response| response.status < 400)
}

fn response(outcome: &EffectResult) -> Option<&HttpResponse> {
    if let Ok(Reply::Http(response)) = outcome { Some(response) } else { None }
}

/// The longest wait that a server asked of the last attempt to fail.
pub fn retry_after(log: &VisitLog) -> Duration {
    let last_failed = log.attempts.iter().rfind(|attempt| attempt.failed.is_some());
    let effects =
        last_failed.into_iter().flat_map(|attempt| attempt.calls.values()).flat_map(|call| &call.effects);
    let refusals = effects
        .filter_map(|effect| response(effect.outcome.as_deref()?))
        .filter(|response| response.is_refusal());
    refusals.filter_map(HttpResponse::retry_after).max().unwrap_or_default().min(MAX_RETRY_AFTER)
}
