//! `host.branch`: a custom node runs the paths behind its own handles, as `each` does.
//!
//! A branch is an effect of the node's call, and a child frame of its visit. The effect's request names the
//! frame, so a call that runs again, or a later attempt, continues the same branch.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::future::Shared;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::{Value, json};
use tenon_access::{EffectFuture, EffectResult, Halt, Reply};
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

/// The branches of one attempt. They outlive the guest's instance, which the sandbox frees during a long wait.
#[derive(Default)]
pub(in crate::call) struct Branches {
    /// Each branch by the position of its effect, where a guest that runs again finds it.
    started: Mutex<HashMap<usize, Shared<EffectFuture>>>,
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

fn is_suspended(ended: &Result<EffectResult, Halt>) -> bool {
    matches!(ended, Err(Halt::Suspended))
}

impl Call {
    /// Runs the branches that outlived their guest's instance until one ends or an answer comes, and returns
    /// the call in which the guest runs again. Returns `None` once no branch is running.
    pub(crate) async fn after_next_branch(&self, answered: &mut watch::Receiver<()>) -> Option<Arc<Self>> {
        let branches = self.branches.get()?;
        self.save_seen();
        let mut running: FuturesUnordered<_> =
            lock(&branches.started).values().filter(|branch| branch.peek().is_none()).cloned().collect();
        loop {
            tokio::select! {
                biased;
                ended = running.next() => if !is_suspended(&ended?) { break },
                _ = answered.changed() => break,
            }
        }
        let call = Self::of_node(&self.attempt);
        call.branches.get_or_init(|| branches.clone());
        Some(call)
    }

    /// Aborts the branches that are still running, and returns whether any had not ended. The branches
    /// refer to their call, so whoever owns the call must do this.
    pub(crate) fn stop_branches(&self) -> bool {
        self.branches.get().is_some_and(|branches| {
            let started = std::mem::take(&mut *lock(&branches.started));
            branches.ended.load(Relaxed) < started.len()
        })
    }

    /// Withdraws the questions of the branches that the guest left behind when it returned.
    pub(crate) async fn cancel_open_branches(&self) {
        if !self.stop_branches() {
            return;
        }
        let visit = self.visit();
        // Their tasks are aborted, but one may be in the middle of a poll and about to ask a question.
        visit.wait_for_children().await;
        self.save_seen();
        let entry = Entry::BranchesCancelled { at: self.place.clone(), time: now_us() };
        let mut pauses = lock(&visit.run.pauses);
        pauses.apply(&entry);
        visit.record(&[entry]);
    }
}

impl GuestHost {
    pub(super) fn branch(self: Arc<Self>, handle: String, state: Value) -> EffectFuture {
        let request = json!({ "handle": handle, "state": state });
        let branch = self.call.begin(EffectKind::Branch, EffectClass::Workflow, &request).map(|effect| {
            let (index, opened) = (effect.index, self.open_branch(handle, state));
            let is_refused = opened.is_err();
            let work = self.clone().perform_branch(effect, opened).boxed().shared();
            let mut started = lock(&self.branches().started);
            if let Some(earlier) = started.get(&index).filter(|it| !it.peek().is_some_and(is_suspended)) {
                return earlier.clone();
            }
            // A refused branch is not listed, so that a guest without branches can never cancel anything.
            started.extend((!is_refused).then(|| (index, work.clone())));
            work
        });
        Box::pin(async move {
            let outcome = branch?.await?;
            // Only whole entries count, since the text may be a model's or a server's.
            if let Ok(Reply::Value(result)) = &outcome {
                self.hand(&FileEntry::keys_in([result]));
            }
            Ok(outcome)
        })
    }

    async fn perform_branch(
        self: Arc<Self>,
        effect: PendingEffect,
        opened: Result<Branch, Fault>,
    ) -> Result<EffectResult, Halt> {
        // A cancelled branch never goes on. How far it got was a matter of timing, so a replay skips it.
        if effect.was_cancelled() {
            return Err(Halt::Suspended);
        }
        let (host, is_listed) = (&*self, opened.is_ok());
        let work = |nested: Arc<Call>| async move { host.run_branch(&nested, opened?).await };
        let outcome = Call::nested(Ok(effect), self.nested_context(), work).await?;
        self.branches().ended.fetch_add(is_listed.into(), Relaxed);
        Ok(outcome)
    }

    fn branches(&self) -> &Branches {
        self.call.branches.get_or_init(Arc::default)
    }

    fn open_branch(&self, handle: String, over: Value) -> Result<Branch, Fault> {
        let first = self.first_node(&handle)?;
        self.check_passed(&over)?;
        self.meter.write("", &over)?;
        let (state, branches) = (self.view.for_branch(self.access(), over)?, self.branches());
        let number = self.opened_branches.fetch_add(1, Relaxed);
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
        // Every node has this handle wired, so its edge does not show that the author meant a branch.
        if handle == "default" && self.component.is_plugin() {
            return Err(fault!(Denied,
                "a plugin may not run the path after `{}` as a branch", node.id;
                "give the branch a handle other than `default`"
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
        let others = || lock(&branches.started).len().saturating_sub(branches.ended.load(Relaxed) + 1);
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
