//! `checkpoint: true` reuses a node's change when the run reaches the node again with the same state.

use std::borrow::Cow;

use serde_json::json;
use tenon_base::{digest, lock};
use tenon_journal::{EventKind, Step, now_us};

use super::frame::Frame;
use super::step::NodeOutput;
use super::visit::Visit;

impl Frame {
    /// The cache key leaves out the engine's own state keys, which hold the counters and the clock.
    pub(super) fn checkpoint_key(&self, visit: &Visit) -> Option<String> {
        // A loop's change is its counter, which must never come from a cache.
        visit.node().checkpoint.filter(|_| visit.node().kind != "loop")?;
        let mut state = self.progress.state.visible();
        state.sort_unstable_keys();
        let node = [self.flow.graph.stored_name(), &visit.node().id];
        Some(digest(json!([self.run.id, node, self.iteration(), state]).to_string()))
    }

    pub(super) fn cached_change(&self, visit: &Visit, key: &str) -> Option<NodeOutput> {
        let checkpoints = lock(&self.run.checkpoints);
        let step = checkpoints.get(key)?;
        let age = u128::from(now_us().saturating_sub(step.time + step.duration));
        let is_fresh = visit.node().checkpoint?.lifetime.is_none_or(|lifetime| age < lifetime.as_micros());
        // A visit that has begun effects of its own must finish them.
        let is_untouched = lock(&visit.log).node.is_none();
        (is_fresh && is_untouched)
            .then(|| NodeOutput { handle: step.handle.to_string().into(), writes: step.writes.to_vec() })
    }

    pub(super) fn announce_hit(&self, visit: &Visit, cached: &NodeOutput) -> NodeOutput {
        visit.emit(|| EventKind::CheckpointHit {
            node_id: visit.node().id.as_str().into(),
            iteration: self.iteration(),
        });
        cached.clone()
    }

    pub(super) fn keep_checkpoint(&self, step: &Step) {
        let Some(key) = step.checkpoint.clone().filter(|_| !step.cached) else { return };
        let text = |text: &str| Cow::Owned(text.to_owned());
        let kept = Step {
            frame: text(&step.frame),
            node: text(&step.node),
            node_type: text(&step.node_type),
            handle: text(&step.handle),
            writes: step.writes.to_vec().into(),
            checkpoint: None,
            ..*step
        };
        lock(&self.run.checkpoints).insert(key, kept);
    }

    /// The pass of the innermost loop.
    fn iteration(&self) -> u32 {
        self.loops.last().map_or(0, |(_, passes)| *passes)
    }
}
