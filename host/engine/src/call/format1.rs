//! Recognising the effects that a journal of format 1 holds.
//!
//! The release that wrote format 1 serialised some requests differently, so their hashes have changed.
//! Such an effect is recognised by its position and its target, such as a method and a route.

use std::sync::Arc;

use serde_json::value::RawValue;
use tenon_base::lock;
use tenon_journal::{EffectKind, EffectRecord, Similarity};

use super::Call;

/// How a request relates to the recorded request whose hash identifies it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RequestMatch {
    /// The request goes by its own hash.
    Exact,
    /// The request is the same, but format 1 serialised it differently.
    Reserialised,
    /// The request may be the same, or an edited definition or a fresh read may have changed it.
    Ambiguous,
}

impl Call {
    /// Returns the hash that identifies a request: `hash`, or the hash that format 1 recorded for it.
    pub(super) fn match_format1(
        &self,
        index: usize,
        kind: EffectKind,
        request: &RawValue,
        hash: Arc<str>,
    ) -> (Arc<str>, RequestMatch) {
        let run = &self.visit().run;
        let own = self.recorded(index);
        let earlier = own.as_ref().or_else(|| {
            self.earlier_attempts.inexact(index).filter(|_| !self.earlier_attempts.has_inexact(&hash))
        });
        let Some(EffectRecord { hash: recorded, inexact: Some(inexact), .. }) = earlier else {
            return (hash, RequestMatch::Exact);
        };
        let request_match = match inexact.similarity(kind, request) {
            _ if *recorded == hash => RequestMatch::Exact,
            Similarity::Different => RequestMatch::Exact,
            // A replay against edited definitions is there to show such a difference.
            Similarity::SameTarget if run.is_edited && !run.mode.adapts_to_edits() => RequestMatch::Exact,
            // Within an attempt, neither the definitions nor what was read can change.
            Similarity::SameTarget
                if own.is_none()
                    && (run.is_edited || lock(&self.visit().log).has_fresh_read(self.place.attempt)) =>
            {
                RequestMatch::Ambiguous
            }
            Similarity::SameTarget | Similarity::SameContent => RequestMatch::Reserialised,
        };
        if request_match == RequestMatch::Exact {
            return (hash, request_match);
        }
        run.mode.note_reserialised(&self.place, index, hash);
        (recorded.clone(), request_match)
    }
}
