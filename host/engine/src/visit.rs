//! A visit is one arrival at a node, with its attempts, their effects, and its child frames.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use tenon_base::{Fault, fault, lock};
use tenon_graph::{Node, NodeIndex, State, TemplateEnv, TemplateScope};
use tenon_journal::{Entry, EventKind, Round, VisitLog, now_us};
use tenon_link::{LinkedWorkflow, Target};

use super::frame::{Frame, FrameStart};
use super::{CallContext, Run};

const MAX_FRAME_DEPTH: usize = 64;

pub(super) type SharedFrame = Arc<tokio::sync::Mutex<Frame>>;

pub(super) struct Visit {
    pub run: Arc<Run>,
    pub flow: Arc<LinkedWorkflow>,
    pub frame: Arc<str>,
    /// The visit's position in its frame, from 0.
    pub number: u32,
    pub index: NodeIndex,
    pub call_context: Arc<CallContext>,
    /// The nodes at which the visit's frame ends.
    pub ends_at: Arc<[NodeIndex]>,
    pub began: u64,
    pub log: Mutex<VisitLog>,
    /// Whether this process has counted the step and emitted its start.
    is_entered: AtomicBool,
    /// The bytes of the run's memory that the visit's templates and effects have reserved.
    reserved: AtomicUsize,
    /// The branches and child workflows that the visit has opened, by label.
    children: Mutex<HashMap<String, SharedFrame>>,
}

impl Visit {
    pub fn new(frame: &Frame, number: u32, index: NodeIndex, log: VisitLog) -> Self {
        Self {
            run: frame.run.clone(),
            flow: frame.flow.clone(),
            frame: frame.path.clone(),
            number,
            index,
            call_context: frame.call_context.clone(),
            ends_at: frame.ends_at.clone(),
            began: now_us(),
            log: log.into(),
            is_entered: false.into(),
            reserved: 0.into(),
            children: Mutex::default(),
        }
    }

    pub fn node(&self) -> &Node {
        &self.flow.graph.nodes[self.index]
    }

    pub fn target(&self) -> &Target {
        &self.flow.targets[self.index]
    }

    pub fn enter(&self) -> Result<(), Fault> {
        if self.is_entered.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        self.run.count_step()?;
        let Node { id, kind, title, .. } = self.node();
        self.emit(|| EventKind::StepStarted {
            node_id: id.into(),
            node_type: kind.into(),
            node_title: title.as_deref().map(Into::into),
        });
        Ok(())
    }

    pub fn emit(&self, kind: impl FnOnce() -> EventKind) {
        self.run.emit(&self.frame, kind);
    }

    pub fn warn(&self, message: String) -> Result<(), Fault> {
        self.run.warn(&self.frame, &self.node().id, message)
    }

    /// Renders templates or tests rules, and warns of each value that was missing or could not be compared.
    pub fn read<T>(
        &self,
        state: &State,
        template_env: &dyn TemplateEnv,
        read: impl FnOnce(&mut TemplateScope) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut scope = TemplateScope::new(state, template_env);
        let value = read(&mut scope)?;
        let missing = scope.missing.into_iter().map(|path| format!("the state has nothing at `{path}`"));
        missing.chain(scope.warnings).try_for_each(|message| self.warn(message)).map(|()| value)
    }

    /// Reserves memory until the visit ends.
    pub fn reserve(&self, bytes: usize) -> Result<(), Fault> {
        self.run.memory.grow(bytes)?;
        self.reserved.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    /// Reserves memory that is already in use. A run over its limit fails at its next step or effect.
    pub fn force_reserve(&self, bytes: usize) {
        self.run.memory.force_reserve(bytes);
        self.reserved.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn spend(&self, model: String, usage: tenon_model::TokenUsage) {
        *lock(&self.run.usage) += usage;
        self.run
            .environment
            .meters
            .iter()
            .for_each(|meters| meters.spending.add(usage.total_tokens(), usage.cost));
        let (frame, model, time) = (self.frame.clone(), Some(model), Some(now_us()));
        self.record(&[Entry::Spent { frame, visit: self.number, usage, model, time }]);
    }

    /// Adds entries to the visit's log and to the journal, where they commit together.
    pub fn record(&self, entries: &[Entry]) {
        if self.run.mode.journal().is_none() {
            return;
        }
        let mut log = lock(&self.log);
        if log.node.is_none() {
            let (frame, Node { id, kind, .. }) = ((*self.frame).into(), self.node());
            let start = Entry::Visit {
                frame,
                visit: self.number,
                node: id.into(),
                node_type: kind.into(),
                time: self.began,
            };
            log.apply(&start);
            self.run.record(&[start]);
        }
        entries.iter().for_each(|entry| log.apply(entry));
        self.run.record(entries);
    }

    pub fn has_children(&self) -> bool {
        !lock(&self.children).is_empty()
    }

    /// Waits until no task is running any frame beneath this visit.
    pub fn wait_for_children(&self) -> BoxFuture<'_, ()> {
        let children: Vec<_> = lock(&self.children).values().cloned().collect();
        Box::pin(async move {
            for child in children {
                let current = child.lock().await.current.clone();
                if let Some(visit) = current {
                    visit.wait_for_children().await;
                }
            }
        })
    }

    /// Returns the child frame with this label as an earlier attempt left it, or else opens the frame.
    pub fn child(
        &self,
        label: &str,
        open: impl FnOnce() -> Result<FrameStart, Fault>,
    ) -> Result<SharedFrame, Fault> {
        if let Some(child) = lock(&self.children).get(label) {
            return Ok(child.clone());
        }
        let start = open()?;
        if start.call_context.frames > MAX_FRAME_DEPTH {
            return Err(fault!(DepthLimit,
                "branches nest more than {MAX_FRAME_DEPTH} deep";
                "look for one that leads back to its own fork"
            ));
        }
        self.record(&[]);
        let child =
            Arc::new(tokio::sync::Mutex::new(Frame::new(&self.run, self.path_of(label).into(), start)));
        lock(&self.children).insert(label.to_owned(), child.clone());
        Ok(child)
    }

    /// Whether the child frame with this label is open, or in the journal.
    pub fn has_child(&self, label: &str) -> bool {
        let is_open = lock(&self.children).contains_key(label);
        is_open || lock(&self.run.recorded).contains_key(&*self.path_of(label))
    }

    /// A label is the author's text, and must not pass for a deeper path.
    fn path_of(&self, label: &str) -> String {
        format!("{}/{}:{}", self.frame, self.number, label.replace('%', "%25").replace('/', "%2F"))
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.run.memory.release(*self.reserved.get_mut());
    }
}

/// One try at a visit.
#[derive(Clone)]
pub(super) struct Attempt {
    pub visit: Arc<Visit>,
    /// The attempt's number, from 0.
    pub number: usize,
    pub round: Round,
}

impl Attempt {
    /// The round of the attempt's child frames, whose nodes get their retries anew in each outer attempt.
    pub fn inner_round(&self) -> Round {
        Round { outer_retries: self.round.outer_retries + self.number, ..self.round }
    }
}
