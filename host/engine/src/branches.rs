//! Running branches side by side, and the built-in nodes that do so: `fork` and `each`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Map, Value, json};
use tenon_base::{Fault, fault, lock};
use tenon_graph::{Action, Each, NodeIndex, SharedValue, State, Write, text_of};
use tenon_journal::{EventKind, Failure, Progress};
use tokio::task::JoinSet;

use super::frame::{Frame, FrameStart};
use super::nodes::PENDING_RESULTS;
use super::step::NodeOutput;
use super::visit::{Attempt, SharedFrame};
use super::{CallContext, Stop, is_fatal};

/// How the branches of one node are run.
pub(super) struct BranchGroup<'a> {
    attempt: &'a Attempt,
    labels: Vec<String>,
    concurrency: usize,
    /// Whether a failure keeps further branches from starting. Branches that have started always finish.
    stops_at_failure: bool,
    /// For a guest's branch, its id in events, and a count of the guest's other open branches.
    of_guest: Option<(String, &'a (dyn Fn() -> usize + Sync))>,
}

pub(super) type BranchResult = Result<SharedFrame, Failure>;

impl Frame {
    pub(super) async fn fork(&self, attempt: &Attempt, join: NodeIndex) -> Result<NodeOutput, Stop> {
        let (labels, firsts): (Vec<_>, Vec<_>) =
            attempt.visit.node().branches().map(|(id, first)| (id.to_owned(), first)).unzip();
        let group = BranchGroup {
            attempt,
            concurrency: labels.len(),
            labels,
            stops_at_failure: true,
            of_guest: None,
        };
        let open = |index: usize| {
            let call_context = CallContext {
                branches: format!("{}/{}", self.call_context.branches, group.labels[index]),
                ..self.call_context.within_frame()
            };
            Ok(self.branch(Some(firsts[index]), join, self.progress.state.branch(), call_context.into()))
        };
        let ended = group.run(open).await?;

        let (mut results, mut writes) = (Map::new(), Vec::new());
        let mut writers: BTreeMap<String, (&str, SharedValue)> = BTreeMap::new();
        for (label, branch) in group.labels.iter().zip(ended) {
            let branch = branch.map_err(Stop::Failed)?;
            let progress = &branch.lock().await.progress;
            results.insert(label.clone(), progress.clone().result());
            for Write(path, value) in progress.changes() {
                if let Some(other) = conflicting_branch(&writers, label, &path, &value)
                    .filter(|_| !tenon_graph::is_reserved(&path))
                {
                    attempt.visit.warn(format!("the branches `{other}` and `{label}` both wrote `{path}`; the value of `{label}` stands"))?;
                }
                // An earlier branch may have written a scalar at a parent of this path, so that write is undone.
                let above = path.match_indices('.').map(|(end, _)| &path[..end]);
                for holder in above
                    .filter(|holder| writers.get(*holder).is_some_and(|(other, _)| other != label))
                    .take(1)
                    .collect::<Vec<_>>()
                {
                    writes.push(Write(
                        holder.to_owned(),
                        self.progress.state.get_shared(holder).unwrap_or_default(),
                    ));
                    writers.remove(holder);
                }
                writers.insert(path.clone(), (label, value.clone()));
                writes.push(Write(path, value));
            }
        }
        writes.push(Write::new(PENDING_RESULTS, results));
        Ok(NodeOutput::write(writes))
    }

    pub(super) async fn each(&self, attempt: &Attempt, each: &Each) -> Result<NodeOutput, Stop> {
        let items = self.progress.state.get_shared(&each.items).unwrap_or_default();
        let Value::Array(items) = &*items else {
            let held = if items.is_null() { "nothing" } else { "something else" };
            let message = format!("`each` needs a list at `{}`, and the state has {held} there", each.items);
            return Err(fault!(InvalidInput, message).into());
        };
        attempt.visit.reserve(items.len() * size_of::<(String, String, BranchResult)>())?;
        let labels = (0..items.len()).map(|index| index.to_string()).collect();
        let group = BranchGroup {
            attempt,
            labels,
            concurrency: each.concurrency,
            stops_at_failure: each.fail_on_error,
            of_guest: None,
        };
        // Elements must not learn of each other through a thread.
        let call_context = Arc::new(CallContext { thread: None, ..self.call_context.within_frame() });
        let open = |index: usize| {
            let mut state = self.progress.state.branch();
            state.apply(&Write::new(&each.item_key, items[index].clone()))?;
            state.apply(&Write::new(&each.index_key, index))?;
            Ok(self.branch(
                attempt.visit.node().next("item"),
                attempt.visit.index,
                state,
                call_context.clone(),
            ))
        };
        let (mut results, mut errors) = (Vec::new(), Vec::new());
        for (index, ended) in group.run(open).await?.into_iter().enumerate() {
            results.push(match ended {
                Ok(branch) => branch.lock().await.progress.clone().result(),
                Err(Failure { kind, message, node_id }) => {
                    errors.push(
                        json!({ "index": index, "kind": kind, "message": message, "node_id": node_id }),
                    );
                    Value::Null
                }
            });
        }
        if let Some(first) = errors.first().map(|error| text_of(&error["message"])) {
            let (failed, key) = (errors.len(), &each.errors_key);
            attempt.visit.warn(format!(
                "{failed} of {} elements failed, as `{key}` lists; the first: {first}",
                items.len()
            ))?;
        }
        Ok(NodeOutput::write([Write::new(&each.output_key, results), Write::new(&each.errors_key, errors)]))
    }

    fn branch(
        &self,
        first: Option<NodeIndex>,
        end: NodeIndex,
        state: State,
        call_context: Arc<CallContext>,
    ) -> FrameStart {
        let ends_at = self.ends_at.iter().copied().chain([end]).collect();
        FrameStart { flow: self.flow.clone(), first, progress: Progress::new(state), call_context, ends_at }
    }
}

/// Another branch that wrote something else at, above or beneath `path`.
fn conflicting_branch<'a>(
    writers: &BTreeMap<String, (&'a str, SharedValue)>,
    label: &str,
    path: &str,
    value: &SharedValue,
) -> Option<&'a str> {
    let same = writers.get(path).filter(|(_, written)| written != value);
    let above = path.match_indices('.').filter_map(|(end, _)| writers.get(&path[..end]));
    let beneath = writers.range(format!("{path}.")..format!("{path}/")).map(|(_, writer)| writer);
    same.into_iter().chain(above).chain(beneath).map(|(other, _)| *other).find(|other| *other != label)
}

impl<'a> BranchGroup<'a> {
    /// A group of one branch, since a guest begins its branches one by one.
    pub fn single(
        attempt: &'a Attempt,
        label: String,
        id: String,
        others: &'a (dyn Fn() -> usize + Sync),
    ) -> Self {
        let (labels, of_guest) = (vec![label], Some((id, others)));
        Self { attempt, labels, concurrency: 1, stops_at_failure: false, of_guest }
    }

    fn branch_id(&self, index: usize) -> &str {
        self.of_guest.as_ref().map_or(&self.labels[index], |(id, _)| id)
    }

    /// The elements of an `each` that still wait for the same answers, and so are not run, and the other branches.
    fn split_dormant(&self) -> (Vec<usize>, Vec<usize>) {
        let (visit, pauses) = (&self.attempt.visit, lock(&self.attempt.visit.run.pauses));
        let may_skip = matches!(visit.node().action, Action::Each(_)) && visit.run.mode.performs_effects();
        let dormant = if may_skip { pauses.dormant_branches(&visit.frame, visit.number) } else { [].into() };
        (0..self.labels.len()).partition(|index| dormant.contains(&*self.labels[*index]))
    }

    /// Runs every branch as far as it goes. A paused branch frees its slot for the next branch.
    pub async fn run(
        &self,
        open: impl Fn(usize) -> Result<FrameStart, Fault>,
    ) -> Result<Vec<BranchResult>, Stop> {
        let (visit, round) = (&self.attempt.visit, self.attempt.inner_round());
        let fork_id = &visit.node().id;
        let mut answered = visit.run.answered.subscribe();
        let ((mut paused, waiting), mut running) = (self.split_dormant(), JoinSet::new());
        let mut waiting = VecDeque::from(waiting);
        let (mut ended, mut answers) = (BTreeMap::<usize, BranchResult>::new(), 0);
        let (mut decisive_failure, mut shortage) = (None::<usize>, None);
        loop {
            while running.len() < self.concurrency && decisive_failure.is_none() && shortage.is_none() {
                let Some(index) = waiting.pop_front() else { break };
                if let Err(fault) = visit.run.check_capacity() {
                    shortage = Some(Failure::from(fault));
                    break;
                }
                let branch = visit.child(&self.labels[index], || open(index))?;
                visit.emit(|| EventKind::BranchStarted {
                    fork_id: fork_id.into(),
                    branch_id: self.branch_id(index).into(),
                });
                // The guard comes back with the result, so that the run never looks idle in between.
                let (busy, starting) = (visit.run.activity.busy(), visit.run.hold_clock());
                running.spawn(async move {
                    let (began, mut frame) = (Instant::now(), branch.lock().await);
                    frame.round = round;
                    drop(starting);
                    let result = frame.run_in_turns().await.map(|()| frame.keep_only_changes());
                    drop(frame);
                    (index, answers, began.elapsed(), result.map(|()| branch), busy)
                });
            }
            let next = async {
                tokio::select! {
                    biased;
                    _ = answered.changed() => None,
                    joined = running.join_next() => Some(joined),
                }
            };
            // A guest may be busy beside its branches, so its node says when it is idle.
            let next = if self.of_guest.is_some() { next.await } else { visit.run.activity.idle(next).await };
            let Some(joined) = next else {
                answers += 1;
                paused.drain(..).rev().for_each(|index| waiting.push_front(index));
                continue;
            };
            let Some(joined) = joined else { break };
            let (index, answers_at_start, duration, result, _busy) =
                joined.map_err(|error| match error.try_into_panic() {
                    Ok(panic) => std::panic::resume_unwind(panic),
                    Err(_) => Stop::Suspended,
                })?;
            match result {
                Err(Stop::Suspended) if answers_at_start < answers => waiting.push_front(index),
                Err(Stop::Suspended) => paused.push(index),
                Err(Stop::Failed(failure)) => {
                    if self.stops_at_failure || is_fatal(failure.kind) {
                        decisive_failure = Some(decisive_failure.map_or(index, |earlier| earlier.min(index)));
                    }
                    ended.insert(index, Err(failure));
                }
                Ok(branch) => {
                    ended.insert(index, Ok(branch));
                    let others = self.of_guest.as_ref().map_or(0, |(_, others)| others());
                    let (duration_ms, remaining) =
                        (duration.as_secs_f64() * 1000.0, self.labels.len() - ended.len() + others);
                    visit.emit(|| EventKind::BranchCompleted {
                        fork_id: fork_id.into(),
                        branch_id: self.branch_id(index).into(),
                        duration_ms,
                        remaining,
                    });
                }
            }
        }
        visit.run.give_way(1).await;
        match decisive_failure.and_then(|index| ended.remove(&index)?.err()).or(shortage) {
            Some(failure) => Err(Stop::Failed(failure)),
            None if paused.is_empty() => Ok(ended.into_values().collect()),
            None => Err(Stop::Suspended),
        }
    }
}
