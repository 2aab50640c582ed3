//! A frame is one path through a workflow: the main path, a branch, or a child workflow.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tenon_base::{Fault, fault, lock};
use tenon_graph::{Action, NodeIndex};
use tenon_journal::{Failure, FrameLog, Progress, Round, Step};
use tenon_link::LinkedWorkflow;

use super::frame_memory::FrameMemory;
use super::visit::Visit;
use super::{CallContext, Conflict, Run, Stop};

/// A frame that has stopped can be run again, and then continues at the same node.
pub(super) struct Frame {
    pub run: Arc<Run>,
    pub flow: Arc<LinkedWorkflow>,
    /// The parent frame's path followed by `/VISIT:LABEL`. The main frame's path is empty.
    pub path: Arc<str>,
    pub progress: Progress,
    pub memory: FrameMemory,
    pub call_context: Arc<CallContext>,
    pub round: Round,
    /// The ends of the enclosing branches, such as `join` and `each` nodes. The frame ends at any of them.
    pub ends_at: Arc<[NodeIndex]>,
    /// The loops that the frame is in, outermost first, each with the number of passes begun.
    pub loops: Vec<(NodeIndex, u32)>,
    /// The nodes that may run branches, and that the frame has left since it last passed a `loop`.
    left_since_loop: Vec<NodeIndex>,
    pub recorded: FrameLog,
    next: Option<NodeIndex>,
    visits: u32,
    /// The visit under way, which is kept so that a later attempt knows what earlier attempts did.
    pub current: Option<Arc<Visit>>,
}

/// What a new frame begins with.
pub(super) struct FrameStart {
    pub flow: Arc<LinkedWorkflow>,
    pub first: Option<NodeIndex>,
    pub progress: Progress,
    pub call_context: Arc<CallContext>,
    pub ends_at: Arc<[NodeIndex]>,
}

impl Frame {
    pub fn main(run: &Arc<Run>) -> Self {
        let state = std::mem::take(&mut *lock(&run.first_state));
        let (flow, progress) = (run.program.main.clone(), Progress::at_start(state, &run.start));
        let start = FrameStart {
            first: flow.graph.first,
            flow,
            progress,
            call_context: Arc::new(CallContext {
                thread: run.start.thread.clone(),
                ..CallContext::default()
            }),
            ends_at: [].into(),
        };
        Self::new(run, "".into(), start)
    }

    pub fn new(
        run: &Arc<Run>,
        path: Arc<str>,
        FrameStart { flow, first, progress, call_context, ends_at }: FrameStart,
    ) -> Self {
        Self {
            recorded: lock(&run.recorded).remove(&*path).unwrap_or_default(),
            round: Round { resumes: run.resumes, outer_retries: 0 },
            memory: FrameMemory::new(run, !path.is_empty(), &progress),
            run: run.clone(),
            flow,
            path,
            progress,
            call_context,
            ends_at,
            loops: Vec::new(),
            left_since_loop: Vec::new(),
            next: first,
            visits: 0,
            current: None,
        }
    }

    pub fn run(&mut self) -> BoxFuture<'_, Result<(), Stop>> {
        Box::pin(async move {
            self.apply_recorded_steps()?;
            while let Some(visit) = self.visit() {
                self.check_cycle(visit.index)?;
                self.run.give_way(1 + visit.node().reads).await;
                let handle = self.run_step(&visit).await?;
                self.current = None;
                self.leave(visit.index, &handle);
                tokio::task::coop::consume_budget().await;
            }
            self.run.mode.check_frame_end(self)
        })
    }

    /// Runs the frame as the whole work of a task, sharing the processors fairly with other runs.
    pub async fn run_in_turns(&mut self) -> Result<(), Stop> {
        let run = self.run.clone();
        let Some(mocks) = run.mocks() else { return run.scheduler.run(self.run()).await };
        futures_util::FutureExt::boxed(mocks.clock().track(self.run())).await
    }

    /// Frees all the state that a finished branch did not write.
    pub fn keep_only_changes(&mut self) {
        self.progress.keep_only_changes();
        self.memory.count(&self.progress);
    }

    /// The linker accepts a cycle that may be a branch leading back, so a path that goes round it fails here.
    fn check_cycle(&self, index: NodeIndex) -> Result<(), Stop> {
        if !self.left_since_loop.contains(&index) {
            return Ok(());
        }
        let id = &self.flow.graph.nodes[index].id;
        let fault = fault!(LoopLimit,
            "the path came back to `{id}` by a cycle that passes no `loop`";
            "put a `loop` node on the cycle, so that it ends"
        );
        Err(Stop::Failed(Failure { node_id: Some(id.clone()), ..fault.into() }))
    }

    fn upcoming(&self) -> Option<NodeIndex> {
        self.next.filter(|next| !self.ends_at.contains(next))
    }

    /// Applies the steps that the journal holds, without running them.
    fn apply_recorded_steps(&mut self) -> Result<(), Fault> {
        let last_settled = self.run.mode.last_settled_step();
        let mut lost_node = None;
        while let Some(recorded) =
            self.recorded.steps.pop_front_if(|recorded| recorded.number <= last_settled)
        {
            let Step { visit, node, handle, writes, .. } = recorded.step;
            self.progress.apply(&writes)?;
            self.memory.count(&self.progress);
            self.recorded.visits.remove(&visit);
            let index = self.locate(&node);
            match index {
                Some(index) => self.leave(index, &handle),
                None => self.visits += 1,
            }
            lost_node = index.is_none().then(|| node.into_owned());
        }
        // After an edit, the run still goes on at the node that it had reached.
        let begun = self.recorded.visits.get(&self.visits).and_then(|visit| visit.node.clone());
        let adapts = self.run.mode.adapts_to_edits() || lost_node.is_some();
        let Some(node) = begun.filter(|_| adapts).or(lost_node) else { return Ok(()) };
        self.next = Some(self.locate(&node).ok_or_else(|| {
            self.run.mode.note_conflict(|| Conflict::Gone(node.clone()));
            fault!(Diverged,
                "the run had reached the node `{node}`, which is gone"; "put it back, or start a new run"
            )
        })?);
        Ok(())
    }

    fn locate(&self, id: &str) -> Option<NodeIndex> {
        let next = self.next.map(|next| &self.flow.graph.nodes[next].id);
        self.next.filter(|_| next.is_some_and(|next| next == id)).or_else(|| {
            let detour = || Conflict::Path { taken: id.to_owned(), instead: next.cloned() };
            self.flow.graph.find(id).inspect(|_| self.run.mode.note_conflict(detour))
        })
    }

    fn visit(&mut self) -> Option<Arc<Visit>> {
        if let (None, Some(index)) = (&self.current, self.upcoming()) {
            let log = self.recorded.visits.remove(&self.visits).unwrap_or_default();
            self.current = Some(Arc::new(Visit::new(self, self.visits, index, log)));
        }
        self.current.clone()
    }

    fn leave(&mut self, index: NodeIndex, handle: &str) {
        let node = &self.flow.graph.nodes[index];
        if let Action::Loop { .. } = node.action {
            // Inner loops start counting again at each pass of this loop.
            let passes = self.passes(index);
            self.loops.truncate(self.loops.iter().take_while(|(outer, _)| *outer != index).count());
            self.loops.extend((handle == "continue").then_some((index, passes + 1)));
            self.left_since_loop.clear();
        }
        self.left_since_loop.extend(node.may_branch.then_some(index));
        self.next = node.next(handle);
        self.visits += 1;
    }

    pub fn passes(&self, loop_index: NodeIndex) -> u32 {
        self.loops.iter().find(|(index, _)| *index == loop_index).map_or(0, |(_, passes)| *passes)
    }
}
