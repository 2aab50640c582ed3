//! `host.branch`: a custom node runs the paths behind its own handles, as `each` does.
//!
//! A branch is an effect of the node's call, and a child frame of its visit. The effect's request names the
//! frame, so a call that runs again, or a later attempt, continues the same branch.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::{Value, json};
use tenon_access::{EffectFuture, Halt, Reply};
use tenon_base::{Fault, fault, lock};
use tenon_graph::{FileEntry, NodeIndex, State, suggest};
use tenon_journal::{EffectClass, EffectKind, Entry, Failure, Progress, now_us};
use tenon_link::Target;
use tokio::sync::watch;

use super::GuestHost;
use crate::branches::BranchGroup;
use crate::call::{Call, PendingEffect};
use crate::frame::FrameStart;
use crate::{CallContext, Stop};

/// The branches of one guest call.
#[derive(Default)]
pub(super) struct Branches {
    started: AtomicUsize,
    ended: AtomicUsize,
    /// The number of branches that have neither ended nor paused. Receivers wake only when it falls to 0.
    active: watch::Sender<usize>,
}

/// A branch that the guest may run.
struct Branch {
    handle: String,
    /// The branch's position among those of its call, from 0.
    number: usize,
    first: NodeIndex,
    state: State,
    active: Active,
}

/// Counts a branch as active until it is dropped.
struct Active(watch::Sender<usize>);

impl Active {
    fn new(branches: &Branches) -> Self {
        branches.active.send_if_modified(|count| {
            *count += 1;
            false
        });
        Self(branches.active.clone())
    }
}

impl Drop for Active {
    fn drop(&mut self) {
        self.0.send_if_modified(|count| {
            *count -= 1;
            *count == 0
        });
    }
}

impl GuestHost {
    pub(super) fn branch(self: Arc<Self>, handle: String, state: Value) -> EffectFuture {
        let request = json!({ "handle": handle, "state": state });
        let begun = self.call.begin(EffectKind::Branch, EffectClass::Workflow, &request);
        let opened = self.open_branch(handle, state);
        Box::pin(async move {
            // A cancelled branch never goes on. How far it got was a matter of timing, so a replay skips it.
            if begun.as_ref().is_ok_and(PendingEffect::was_cancelled) {
                return Err(Halt::Suspended);
            }
            let (host, is_counted) = (&*self, opened.is_ok());
            let work = |nested: Arc<Call>| async move { host.run_branch(&nested, opened?).await };
            let outcome = Call::nested(begun, self.nested_context(), work).await?;
            self.branches().ended.fetch_add(is_counted.into(), Relaxed);
            // Only whole entries count, since the text may be a model's or a server's.
            if let Ok(Reply::Value(result)) = &outcome {
                self.hand(&FileEntry::keys_in([result]));
            }
            Ok(outcome)
        })
    }

    /// Withdraws the questions of the branches that the guest left behind when it returned.
    pub(crate) async fn cancel_open_branches(&self) {
        let is_open = |branches: &Branches| branches.ended.load(Relaxed) < branches.started.load(Relaxed);
        if !self.branches.get().is_some_and(is_open) {
            return;
        }
        let visit = self.call.visit();
        // Their tasks are aborted, but one may be in the middle of a poll and about to ask a question.
        visit.wait_for_children().await;
        self.call.save_seen();
        let entry = Entry::BranchesCancelled { at: self.call.place.clone(), time: now_us() };
        let mut pauses = lock(&visit.run.pauses);
        pauses.apply(&entry);
        visit.record(&[entry]);
    }

    fn branches(&self) -> &Branches {
        self.branches.get_or_init(Branches::default)
    }

    /// A refused branch is not counted, so that a guest without branches can never cancel anything.
    fn open_branch(&self, handle: String, over: Value) -> Result<Branch, Fault> {
        let first = self.first_node(&handle)?;
        self.check_passed(&over)?;
        self.meter.write("", &over)?;
        let (state, branches) = (self.view.for_branch(self.access(), over)?, self.branches());
        let number = branches.started.fetch_add(1, Relaxed);
        Ok(Branch { handle, number, first, state, active: Active::new(branches) })
    }

    fn first_node(&self, handle: &str) -> Result<NodeIndex, Fault> {
        let (visit, node) = (self.call.visit(), self.call.visit().node());
        let (Target::NodeType(node_type), "") = (visit.target(), self.call.path()) else {
            return Err(fault!(InvalidInput,
                "`host.branch` works only in a node that is a step of a workflow, and a tool has no branches";
                "call a workflow with `host.tool` instead"
            ));
        };
        if !node_type.spec.handles.iter().any(|known| known == handle) {
            return Err(fault!(InvalidInput,
                "`{handle:.80}` is not one of the `handles` of `{}`", node_type.name;
                "{}", suggest(handle, &node_type.spec.handles)
            ));
        }
        node.next(handle).ok_or_else(|| {
            fault!(InvalidInput,
                "the handle `{handle}` of `{}` leads nowhere, so it has no branch", node.id; "add an edge for it"
            )
        })
    }

    /// Runs a branch to its end. A paused branch waits for its answer for as long as another is active.
    async fn run_branch(&self, nested: &Call, branch: Branch) -> Result<Value, Stop> {
        let Branch { handle, number, first, state, mut active } = branch;
        let (visit, branches) = (self.call.visit(), self.branches());
        // The path that follows the node is no part of a branch, so a branch may lead there as to a join.
        let after = visit.node().next("default").filter(|_| handle != "default");
        let open = |_| {
            Ok(FrameStart {
                flow: visit.flow.clone(),
                first: Some(first),
                progress: Progress::new(state.clone()),
                // Branches must not learn of each other through a thread.
                call_context: Arc::new(CallContext { thread: None, ..nested.call_context.within_frame() }),
                ends_at: visit.ends_at.iter().copied().chain(after).chain([visit.index]).collect(),
            })
        };
        let others = || branches.started.load(Relaxed).saturating_sub(branches.ended.load(Relaxed) + 1);
        let label = format!("{}>{handle}", nested.path());
        let group = BranchGroup::single(&self.call.attempt, label, format!("{handle}.{number}"), &others);
        let (mut answered, mut active_count) = (visit.run.answered.subscribe(), branches.active.subscribe());
        let ended = loop {
            answered.mark_unchanged();
            match group.run(open).await {
                Ok(mut ended) => break ended.remove(0),
                Err(Stop::Suspended) => drop(active),
                Err(failure) => return Err(failure),
            }
            tokio::select! {
                biased;
                _ = answered.changed() => active = Active::new(branches),
                _ = active_count.wait_for(|count| *count == 0) => return Err(Stop::Suspended),
            }
        };
        let frame = ended.map_err(|failure| self.explain(&handle, failure))?;
        let progress = frame.lock().await.progress.clone();
        Ok(self.access().result_of(progress)?)
    }

    /// A failure's message can quote the state, so only a guest that may read all the state gets it.
    fn explain(&self, handle: &str, failure: Failure) -> Stop {
        let place =
            format!("the branch `{handle}` failed at `{}`", failure.node_id.as_deref().unwrap_or("?"));
        let message = match self.access().reads_everything() {
            true => format!("{place}: {}", failure.message),
            false => format!("{place}; the run's trace says why"),
        };
        Stop::Failed(Failure { message, ..failure })
    }
}
