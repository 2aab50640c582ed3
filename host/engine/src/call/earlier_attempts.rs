//! What a new attempt takes over from those that failed.
//!
//! An effect that did its work is never sent again. For a call to ask for it in the same words, it
//! must see the same clock, randomness and reads as before, so up to the last such effect it does.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tenon_access::{EffectResult, HttpResponse, Reply};
use tenon_base::FaultKind;
use tenon_journal::{
    AttemptLog, CallKey, CallLog, EffectClass, EffectRecord, ObservationCounts, Observations, Round,
    VisitLog, nested_prefix,
};

const MAX_ASKED_WAIT: Duration = Duration::from_secs(24 * 3600);

#[derive(Default)]
pub(super) struct EarlierAttempts {
    /// By the hash of the request, and its occurrence within the call.
    carried: HashMap<(Arc<str>, usize), EarlierOutcome>,
    /// The effects that an earlier release recorded, by position, and their hashes.
    inexact: HashMap<usize, EffectRecord>,
    inexact_hashes: HashSet<Arc<str>>,
    seen: Observations,
    seen_until: ObservationCounts,
}

#[derive(Clone)]
pub(super) enum EarlierOutcome {
    Done(Arc<EffectResult>),
    /// It may have done its work. Only a person can say.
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
            for (key, effect) in keyed(call) {
                match lasting(effect, by_person) {
                    Some(carried) => earlier_attempts.carried.insert(key, carried),
                    // An attempt that never got as far as sending it changes nothing.
                    None if effect.outcome.is_none() => None,
                    None => earlier_attempts.carried.remove(&key),
                };
            }
            let last = call.effects.iter().rposition(|effect| binds(earlier, path, effect, by_person));
            if let Some(last) = last.filter(|last| furthest.is_none_or(|(index, ..)| *last >= index)) {
                furthest = Some((last, call, by_person));
            }
        }
        if let Some((last, call, by_person)) = furthest {
            let known =
                keyed(call).filter(|(_, effect)| effect.ended_at <= last && steered(effect, by_person));
            earlier_attempts.carried.extend(
                known.filter_map(|(key, effect)| Some((key, EarlierOutcome::Done(effect.outcome.clone()?)))),
            );
            (earlier_attempts.seen, earlier_attempts.seen_until) =
                (call.seen.clone(), call.effects[last].seen_before);
        }
        earlier_attempts
    }

    pub fn carried(&self, hash: &Arc<str>, occurrence: usize) -> Option<EarlierOutcome> {
        self.carried.get(&(hash.clone(), occurrence)).cloned()
    }

    /// The effect that an earlier release made at this position.
    pub fn inexact(&self, index: usize) -> Option<&EffectRecord> {
        self.inexact.get(&index)
    }

    pub fn has_format1_effects(&self) -> bool {
        !self.inexact.is_empty()
    }

    /// Whether the hash alone finds an effect that an earlier release made.
    pub fn has_inexact(&self, hash: &Arc<str>) -> bool {
        self.inexact_hashes.contains(hash)
    }

    pub fn seen(&self) -> (&Observations, ObservationCounts) {
        (&self.seen, self.seen_until)
    }
}

fn keyed(call: &CallLog) -> impl Iterator<Item = ((Arc<str>, usize), &EffectRecord)> {
    let mut counts = HashMap::<&str, usize>::new();
    call.effects.iter().map(move |effect| {
        let count = counts.entry(&effect.hash).or_default();
        *count += 1;
        ((effect.hash.clone(), *count - 1), effect)
    })
}

/// What stays of an effect that changes something. `by_person` says that someone has since looked
/// at the failure and resumed the run, perhaps after correcting a credential.
fn lasting(effect: &EffectRecord, by_person: bool) -> Option<EarlierOutcome> {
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

/// Whether the outcome of an effect that changes nothing itself must be the same again, since what
/// the call sent next may have depended on it. What a person may have put right is tried anew.
fn steered(effect: &EffectRecord, by_person: bool) -> bool {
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

/// Whether a later attempt must reach this effect by the same way.
fn binds(attempt: &AttemptLog, path: &str, effect: &EffectRecord, by_person: bool) -> bool {
    match effect.class {
        EffectClass::Workflow => true,
        EffectClass::Nested => {
            let prefix = nested_prefix(path, &effect.hash);
            let nested = attempt.calls.iter().filter(|(path, _)| path.starts_with(&prefix));
            let mut effects = nested.flat_map(|(_, call)| &call.effects);
            effects
                .any(|effect| effect.class == EffectClass::Workflow || lasting(effect, by_person).is_some())
        }
        _ => lasting(effect, by_person).is_some(),
    }
}

fn succeeded(outcome: &EffectResult) -> bool {
    outcome.is_ok() && response(outcome).is_none_or(|response| response.status < 400)
}

fn response(outcome: &EffectResult) -> Option<&HttpResponse> {
    if let Ok(Reply::Http(response)) = outcome { Some(response) } else { None }
}

/// The longest wait that a server asked of the last attempt to fail.
pub(crate) fn asked_wait(log: &VisitLog) -> Duration {
    let last_failed = log.attempts.iter().rfind(|attempt| attempt.failed.is_some());
    let effects =
        last_failed.into_iter().flat_map(|attempt| attempt.calls.values()).flat_map(|call| &call.effects);
    let refusals = effects
        .filter_map(|effect| response(effect.outcome.as_deref()?))
        .filter(|response| response.is_refusal());
    refusals.filter_map(HttpResponse::retry_after).max().unwrap_or_default().min(MAX_ASKED_WAIT)
}
