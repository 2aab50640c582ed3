//! The keys under which a journal files calls and their effects.

use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

/// Identifies a call within a run. A journal stores the key as an array of its four fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct CallKey {
    /// The path of the branch or child workflow, which is empty on the main path.
    pub frame: Arc<str>,
    /// The number of the visit to a node within the frame.
    pub visit: u32,
    /// The number of the attempt at the node, from 0.
    pub attempt: usize,
    /// The path of nested tool calls, which is empty for the node's own call.
    pub path: Arc<str>,
}

/// Identifies an effect within a run.
#[derive(Clone, Debug)]
pub struct EffectKey {
    pub call: CallKey,
    /// The effect's position among the effects of its call, from 0.
    pub index: usize,
}

impl CallKey {
    /// The key of the call at `path` in the same attempt.
    pub fn nested(&self, path: String) -> Self {
        Self { frame: self.frame.clone(), path: path.into(), ..*self }
    }

    /// Whether the call belongs to this visit, or to a frame that the visit began.
    pub(crate) fn is_within(&self, frame: &str, visit: u32) -> bool {
        (&*self.frame == frame && self.visit == visit) || self.frame.starts_with(&format!("{frame}/{visit}:"))
    }
}

impl Serialize for CallKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.frame, self.visit, self.attempt, &self.path).serialize(serializer)
    }
}

/// A nested call's path is this prefix, followed by how often the parent has made the same request before.
/// Unlike the call's position, that count is the same in every attempt.
pub fn nested_prefix(parent: &str, hash: &str) -> String {
    format!("{parent}>{hash:.16}.")
}
