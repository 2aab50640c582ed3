//! Recognises calls that an earlier attempt had approved under other ids.
//!
//! A model that is asked again, as after an edit of its instructions, gives the same calls new ids. The ids are
//! part of an approval's request, so the calls take their earlier ids for that request. The request's hash
//! proves that nothing else differs.

use serde::Deserialize;
use serde_json::json;
use tenon_access::{EffectResult, Reply};

use crate::{Decision, PendingTool};

/// Whether `hash` is that of the request to approve `calls`.
pub(crate) fn is_hash_of(calls: &[PendingTool], hash: &str) -> bool {
    tenon_base::digest(json!({ "pending_tools": calls }).to_string()).starts_with(hash)
}

/// `calls` with their earlier ids, if the effect with this hash and outcome approved them all.
pub fn with_earlier_ids(
    calls: &[PendingTool],
    hash: &str,
    outcome: &EffectResult,
) -> Option<Vec<PendingTool>> {
    let Ok(Reply::Value(decision)) = outcome else { return None };
    let decision = Decision::deserialize(decision).ok().filter(|decision| !decision.rejects_any())?;
    let mut approved = Vec::from_iter(decision.arguments);
    if approved.len() != calls.len() {
        return None;
    }
    let renamed = Vec::from_iter(calls.iter().map(|call| {
        // An edited call has no equal. If the first id left is not its own, the hash differs.
        let place = approved.iter().position(|(_, arguments)| *arguments == call.arguments);
        let (call_id, _) = approved.remove(place.unwrap_or(0));
        let parent = call.parent_call_id.as_ref().and(call_id.rsplit_once('.'));
        let parent_call_id = parent.map(|(program, _)| program.to_owned());
        PendingTool { call_id, parent_call_id, ..call.clone() }
    }));
    is_hash_of(&renamed, hash).then_some(renamed)
}

impl Decision {
    /// The decision that approved all of `earlier`, for the same calls under their present ids.
    #[doc(hidden)]
    pub fn renamed(mut self, earlier: &[PendingTool], present: &[PendingTool]) -> Self {
        let arguments = earlier.iter().zip(present).filter_map(|(earlier, present)| {
            Some((present.call_id.clone(), self.arguments.remove(&earlier.call_id)?))
        });
        let arguments = arguments.collect();
        Self { approved: self.approved, arguments, feedback: self.feedback, ..Self::default() }
    }
}
